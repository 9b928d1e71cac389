"""Features and matches in COLMAP's database.

Its keypoints are x, y, a11, a12, a21, a22 in units of σ, in the pixels as they are stored, with
the first pixel's centre at (0.5, 0.5).
"""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import cast

import numpy as np
from numpy.typing import DTypeLike

from covaria.arrays import Array
from covaria.errors import require
from covaria.features import RADIUS_PER_SIGMA
from covaria.files.writing import PathLike
from covaria.formats.colmap.cameras import FIRST_CENTRE, ImageImporter, known_camera_matrix
from covaria.formats.colmap.geometry import geometry_columns
from covaria.formats.colmap.notes import Notes, identity_of_values
from covaria.formats.colmap.schema import MOST_IMAGES, open_tables, read_tables
from covaria.formats.intrinsics import IntrinsicsLike, read_calibration
from covaria.formats.sift_order import SIFT_KINDS, SIFT_LENGTH, swap_convention
from covaria.formats.store import NewImage, Store, turned_circles
from covaria.formats.two_views import TwoViews
from covaria.identity import DescriptorIdentity
from covaria.matches import Matches

_OPENCV_SIFT = "opencv:SIFT"  # whole numbers up to 255, as floats, in COLMAP's order
_DESCRIPTORS = (*SIFT_KINDS, _OPENCV_SIFT)
_SIFT_TYPE = 0  # COLMAP's code; before 4.0 it had no other descriptor.
_SAMPLED_IMAGES = 5
_MATCH_TABLES = ("matches", "two_view_geometries")


@contextmanager
def open_colmap(
    path: PathLike,
    root: PathLike,
    *,
    single_camera: bool = False,
    intrinsics: IntrinsicsLike | None = None,
) -> Iterator[Store]:
    """Open a new or existing COLMAP database. It changes only if the block succeeds.

    It takes one of sift, rootsift, dsp-sift and opencv:SIFT, or regions without descriptors.
    Cameras, rigs, frames and GPS positions are set up as COLMAP's own import does. An existing
    database keeps its schema, and a new one opens in every COLMAP since 3.8.

    Args:
        path: The database.
        root: The folder that COLMAP will get as its image path.
        single_camera: Give new images of one size one camera, whatever their EXIF data says.
        intrinsics: The known cameras of new images, as for `reconstruct`.

    Returns:
        A context that gives the `Store`. Meanwhile no other program can write to the database.

    Example:
        >>> import covaria, skimage
        >>> from PIL import Image
        >>> Image.fromarray(skimage.data.camera()).save("camera.png")
        >>> with open_colmap("scene.db", ".") as database:
        ...     database.add("camera.png", covaria.extract("camera.png", max_features=50))
        ...     database.descriptors("camera.png").shape
        (50, 128)
    """
    calibration = read_calibration(intrinsics)
    with open_tables(Path(path)) as tables:
        yield _Database(Path(root), Path(path), ImageImporter(tables, single_camera, calibration))


@contextmanager
def read_colmap(path: PathLike, root: PathLike) -> Iterator[Store]:
    """Return a context that gives an existing database's `Store`, for reading only."""
    with read_tables(Path(path)) as tables:
        yield _Database(Path(root), Path(path), ImageImporter(tables))


class _Database(Store):
    def __init__(self, root: Path, path: Path, importer: ImageImporter) -> None:
        self._importer, tables = importer, importer.tables
        self._tables, self._notes = tables, Notes(tables)
        self._match_tables = [table for table in _MATCH_TABLES if table in tables.columns]
        names = tables.run("SELECT CAST(name AS BLOB), image_id FROM images")
        self._ids: dict[str, int] = {os.fsdecode(name): image_id for name, image_id in names}
        self._counts: dict[int, int] = dict(tables.run("SELECT image_id, rows FROM keypoints"))
        super().__init__(root, path, self._stored_identity())

    def require_descriptor(self, identity: DescriptorIdentity) -> None:
        require(
            identity.name in _DESCRIPTORS,
            f"COLMAP takes {', '.join(_DESCRIPTORS)}, not {identity.name}; hloc takes any",
        )
        super().require_descriptor(identity)

    def has_features(self, name: str) -> bool:
        return self._ids.get(name) in self._counts

    def has_matches(self, a: str, b: str) -> bool:
        pair_id = _pair_id(self._id(a), self._id(b))
        return any(
            self._tables.one(f"SELECT 1 FROM {table} WHERE pair_id = ?", pair_id)
            for table in self._match_tables
        )

    def descriptors(self, name: str) -> Array:
        values = self._sift_of(self._id(name))
        require(values is not None, f"the database holds no SIFT descriptors for {name}")
        return cast(Array, values)

    def matches(self, a: str, b: str) -> Array | None:
        id_a, id_b = self._id(a), self._id(b)
        # Imported matches may stand only among the verified ones.
        for table in self._match_tables:
            pairs = self._read_matrix(table, _pair_id(id_a, id_b), np.uint32, key="pair_id")
            if pairs is not None:
                pairs = pairs.reshape(-1, 2).astype(np.intp)
                return pairs if id_a < id_b else pairs[:, ::-1]
        return None

    def _id(self, name: str) -> int:
        require(name in self._ids, f"{name} is not in the database")
        return self._ids[name]

    def count(self, name: str) -> int:
        return self._counts[self._id(name)]

    def centres(self, name: str) -> Array:
        keypoints = cast(Array, self._read_matrix("keypoints", self._id(name), np.float32))
        return keypoints[:, :2] - FIRST_CENTRE

    def camera_matrix(self, name: str) -> Array | None:
        return known_camera_matrix(self._tables, self._id(name))

    def move_keypoints(self, name: str, rows: Array, centres: Array) -> None:
        image_id = self._id(name)
        note = self._notes.read(image_id)
        keypoints = cast(Array, self._read_matrix("keypoints", image_id, np.float32))
        keypoints[rows, :2] = centres + FIRST_CENTRE
        query = "UPDATE keypoints SET data = ? WHERE image_id = ?"
        self._tables.run(query, [keypoints.tobytes(), image_id])
        if note:
            self._notes.write(image_id, DescriptorIdentity.from_json(note.identity), note.checksum)

    def _matched_among(self, names: Sequence[str]) -> set[str]:
        matched: set[int] = set()
        for table in self._match_tables:
            for (pair_id,) in self._tables.run(f"SELECT pair_id FROM {table} WHERE rows > 0"):
                matched.update(divmod(pair_id, MOST_IMAGES))
        return {name for name in names if self._id(name) in matched}

    def _frames(self, name: str) -> Array:
        """COLMAP's keypoints have 2, 4 (with a scale and an angle) or 6 columns."""
        keypoints = cast(Array, self._read_matrix("keypoints", self._id(name), np.float32))
        count, columns = keypoints.shape
        if not count:
            return np.empty((0, 2, 3))
        require(columns in (2, 4, 6), f"the keypoints of {name} are damaged")
        centres = keypoints[:, :2] - FIRST_CENTRE
        if columns == 6:
            return np.dstack([RADIUS_PER_SIGMA * keypoints[:, 2:].reshape(-1, 2, 2), centres])
        scales, angles = keypoints[:, 2:].T if columns == 4 else np.zeros((2, count))
        return turned_circles(centres, RADIUS_PER_SIGMA * scales, angles)

    def image_size(self, name: str) -> tuple[int, int] | None:
        query = "SELECT width, height FROM cameras JOIN images USING (camera_id) WHERE image_id = ?"
        return self._tables.one(query, self._id(name))

    def _checksum(self, name: str) -> str | None:
        note = self._notes.read(self._id(name))
        return note.checksum if note else None

    def _write(self, image: NewImage) -> None:
        name, features = image.name, image.features
        size = cast(tuple[int, int], features.image_size)
        descriptors = features.descriptors
        if descriptors is not None:
            if features.descriptor_name == _OPENCV_SIFT:
                descriptors = descriptors.astype(np.uint8)
            require(descriptors.dtype == np.uint8, "COLMAP takes descriptors as bytes (uint8)")
            descriptors = swap_convention(descriptors, features.descriptor_name)
        if name in self._ids:
            known = self.image_size(name)
            require(known == size, f"{name} has the size {size}, but its camera has {known}")
        else:
            self._ids[name] = self._importer.add(name, size, image.exif)

        image_id = self._ids[name]
        shapes = features.frames[:, :, :2].reshape(-1, 4) / RADIUS_PER_SIGMA
        keypoints = np.hstack([features.centres + FIRST_CENTRE, shapes], dtype=np.float32)
        self._write_matrix("keypoints", keypoints, image_id=image_id)
        if descriptors is not None:
            self._write_matrix("descriptors", descriptors, image_id=image_id, type=_SIFT_TYPE)
        self._notes.write(image_id, features.descriptor_identity, image.checksum)
        self._counts[image_id] = len(features)

    def _write_matches(self, a: str, b: str, matches: Matches, geometry: TwoViews | None) -> None:
        id_a, id_b = self._id(a), self._id(b)
        # The first column belongs to the image with the lower number.
        pairs = matches.pairs if id_a < id_b else matches.pairs[:, ::-1]
        pairs, pair_id = pairs.astype(np.uint32), _pair_id(id_a, id_b)
        self._write_matrix("matches", pairs, pair_id=pair_id)
        if geometry is not None and "two_view_geometries" in self._match_tables:
            columns = geometry_columns(geometry if id_a < id_b else geometry.reversed())
            self._write_matrix("two_view_geometries", pairs, pair_id=pair_id, **columns)

    def _stored_identity(self) -> DescriptorIdentity:
        """Mixtures are refused, so the first images speak for all."""
        query = "SELECT image_id FROM descriptors WHERE rows > 0 LIMIT ?"
        unnoted = [np.empty((0, SIFT_LENGTH), np.uint8)]
        for (image_id,) in self._tables.run(query, [_SAMPLED_IMAGES]).fetchall():
            if note := self._notes.read(image_id):
                return DescriptorIdentity.from_json(note.identity)
            values = self._sift_of(image_id)
            if values is None:
                return DescriptorIdentity("another tool's")
            unnoted.append(values)
        return identity_of_values(np.concatenate(unnoted))

    def _sift_of(self, image_id: int) -> Array | None:
        if "type" in self._tables.columns["descriptors"]:
            kind = self._tables.one("SELECT type FROM descriptors WHERE image_id = ?", image_id)
            if kind != (_SIFT_TYPE,):
                return None
        values = self._read_matrix("descriptors", image_id, np.uint8)
        if values is None or (len(values) and values.shape[1] != SIFT_LENGTH):
            return None
        return values.reshape(-1, SIFT_LENGTH)

    def _read_matrix(
        self, table: str, number: int, dtype: DTypeLike, key: str = "image_id"
    ) -> Array | None:
        row = self._tables.one(f"SELECT rows, cols, data FROM {table} WHERE {key} = ?", number)
        if row is None:
            return None
        rows, columns, data = row
        content = bytearray(data or b"")
        is_whole = len(content) == rows * columns * np.dtype(dtype).itemsize
        require(
            is_whole,
            f"the {table} of the database's {key.removesuffix('_id')} {number} are damaged",
        )
        return np.frombuffer(content, dtype).reshape(rows, columns)

    def _write_matrix(self, table: str, values: Array, **keys: object) -> None:
        rows, columns = values.shape
        self._tables.insert(
            table, {**keys, "rows": rows, "cols": columns, "data": values.tobytes()}
        )


def _pair_id(id_a: int, id_b: int) -> int:
    return MOST_IMAGES * min(id_a, id_b) + max(id_a, id_b)
