"""The tables of a new database, and transactions that leave an existing one's tables alone."""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from covaria.errors import CovariaError, require
from covaria.files.drafts import WriteError, require_room, sole_writer
from covaria.files.replacing import FileKind, exists, require_replaceable
from covaria.files.unfinished import if_abandoned, publishing
from covaria.files.writing import whole_file

MOST_IMAGES = 2**31 - 1

# Each COLMAP adds what it misses on opening a database, but cannot read later forms. So every
# table has its oldest form: that of 3.8, of 3.11 for pose priors, and of 3.12 for rigs and frames.
_KEY = "INTEGER PRIMARY KEY AUTOINCREMENT NOT NULL"
_NUMBER = "INTEGER NOT NULL"
_IMAGE = "image_id INTEGER PRIMARY KEY NOT NULL REFERENCES images(image_id) ON DELETE CASCADE"
_RIG = f"rig_id {_NUMBER} REFERENCES rigs(rig_id) ON DELETE CASCADE"
_PAIR = "pair_id INTEGER PRIMARY KEY NOT NULL"
_MATRIX = f"rows {_NUMBER}, cols {_NUMBER}, data BLOB"
_SENSOR = f"sensor_id {_NUMBER}, sensor_type {_NUMBER}"
_SCHEMA = f"""
CREATE TABLE cameras (camera_id {_KEY}, model {_NUMBER}, width {_NUMBER}, height {_NUMBER},
    params BLOB, prior_focal_length {_NUMBER});
CREATE TABLE images (image_id {_KEY} CHECK (image_id >= 0 AND image_id < {MOST_IMAGES}),
    name TEXT NOT NULL UNIQUE, camera_id {_NUMBER} REFERENCES cameras(camera_id),
    prior_qw REAL, prior_qx REAL, prior_qy REAL, prior_qz REAL,
    prior_tx REAL, prior_ty REAL, prior_tz REAL);
CREATE TABLE keypoints ({_IMAGE}, {_MATRIX});
CREATE TABLE descriptors ({_IMAGE}, {_MATRIX});
CREATE TABLE matches ({_PAIR}, {_MATRIX});
CREATE TABLE two_view_geometries ({_PAIR}, {_MATRIX}, config {_NUMBER},
    F BLOB, E BLOB, H BLOB, qvec BLOB, tvec BLOB);
CREATE TABLE pose_priors ({_IMAGE}, position BLOB, coordinate_system {_NUMBER},
    position_covariance BLOB);
CREATE TABLE rigs (rig_id {_KEY}, ref_sensor_id {_NUMBER}, ref_sensor_type {_NUMBER});
CREATE TABLE rig_sensors ({_RIG}, {_SENSOR}, sensor_from_rig BLOB);
CREATE TABLE frames (frame_id {_KEY}, {_RIG});
CREATE TABLE frame_data (frame_id {_NUMBER} REFERENCES frames(frame_id) ON DELETE CASCADE,
    data_id {_NUMBER}, {_SENSOR});
PRAGMA user_version = 3800
"""
_ESSENTIAL_TABLES = {"cameras", "images", "keypoints", "descriptors", "matches", "sqlite_sequence"}
_PATIENCE = 1.0  # seconds; Ctrl-C cannot interrupt SQLite's wait for a lock

# SQLite alone looks into an existing database: closing another handle would drop its locks.
_DATABASE = FileKind("a COLMAP database", lambda path: True, verb="is not")
_NOTHING = FileKind("this run's database", lambda path: False, verb="has appeared, and is not")


class Tables:
    """A database in a transaction.

    Attributes:
        columns: Each table's column names.
    """

    def __init__(self, connection: sqlite3.Connection) -> None:
        self.run = connection.execute
        tables = self.run("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        self.columns = {
            table: {name for (name,) in self.run("SELECT name FROM pragma_table_info(?)", [table])}
            for (table,) in tables
        }

    def one(self, query: str, *values: object) -> Any:
        """Return the first row of a query's result, or None."""
        return self.run(query, values).fetchone()

    def insert(self, table: str, row: Mapping[str, object]) -> int:
        """Add a row, without the values that this version has no column for. Returns its key."""
        names = [name for name in row if name in self.columns[table]]
        # COLMAP stores a file's name as text with the bytes that it has on disk, UTF-8 or not.
        places = ["CAST(? AS TEXT)" if name == "name" else "?" for name in names]
        query = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({', '.join(places)})"
        return self.run(query, [row[name] for name in names]).lastrowid or 0


@contextmanager
def open_tables(path: Path) -> Iterator[Tables]:
    """Yield a new or existing database, which changes only if the block succeeds."""
    require_replaceable(path, _DATABASE)
    try:
        with sole_writer(path):
            if exists(path) and path.stat().st_size:
                with _transaction(path, path) as tables:
                    yield tables
            else:
                with whole_file(path, _NOTHING) as draft, _transaction(draft, path) as tables:
                    yield tables
    except sqlite3.Error as error:
        cause = getattr(error, "sqlite_errorname", "")
        if cause.startswith("SQLITE_BUSY"):
            raise CovariaError(f"another program is using {path}, so nothing was added") from error
        if cause.startswith(("SQLITE_FULL", "SQLITE_IOERR")):
            raise WriteError(path, f"{error}; is there room for it?") from error
        raise CovariaError(f"cannot add to {path}: {error}") from error


@contextmanager
def read_tables(path: Path) -> Iterator[Tables]:
    """Yield an existing database for reading. No file changes or appears."""
    require(path.is_file(), f"{path} is missing")
    # Even a reader leaves a log beside the file, unless it may take the file as unchanging.
    has_log = any(exists(Path(f"{path}-{kind}")) for kind in ("wal", "journal"))
    address = f"{path.absolute().as_uri()}?{'mode=ro' if has_log else 'immutable=1'}"
    try:
        with closing(sqlite3.connect(address, timeout=_PATIENCE, uri=True)) as connection:
            tables = Tables(connection)
            require(tables.columns.keys() >= _ESSENTIAL_TABLES, f"{path} is not a COLMAP database")
            yield tables
    except sqlite3.Error as error:
        raise CovariaError(f"cannot read {path}: {error}") from error


@contextmanager
def _transaction(file: Path, shown: Path) -> Iterator[Tables]:
    """Closing the connection without a commit undoes everything, and so does a kill."""
    connection = sqlite3.connect(
        file, timeout=_PATIENCE, isolation_level=None, check_same_thread=False
    )
    with closing(connection), if_abandoned(connection.close):
        if file == shown:
            require_room(shown, file.stat().st_size)  # Undoing writes too.
        else:
            connection.execute("PRAGMA journal_mode = MEMORY")  # A draft is simply discarded.
        connection.execute("BEGIN IMMEDIATE")
        if not Tables(connection).columns:
            for statement in _SCHEMA.split(";"):
                connection.execute(statement)
        tables = Tables(connection)
        require(tables.columns.keys() >= _ESSENTIAL_TABLES, f"{shown} is not a COLMAP database")
        yield tables
        if tables.one("PRAGMA journal_mode") == ("wal",):
            # The new pages lie in a log beside the file. Copying them in follows the commit,
            # when a failure could no longer be undone.
            (pages,), (page_size,) = tables.one("PRAGMA page_count"), tables.one("PRAGMA page_size")
            require_room(shown, pages * page_size)
        with publishing(file):
            connection.execute("COMMIT")
