"""similarity.csv: a square table with the classes in its first row and column.

The corner cell keeps what else decides the meaning of a whole-number label, so that the file stays
right when it is copied on its own. In `class {"positions": {"emu": 1}}`, emu, which has no column,
is class 1 of the source. "ids" gives the numbers by which the source called renamed classes.
"""

import csv
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.files.replacing import FileKind
from covaria.files.tables import read_table
from covaria.files.tables.text import write_matrix
from covaria.files.writing import PathLike, whole_file
from covaria.sources.labels import ClassIndex, listed, whole_number_in

_CORNER = re.compile(r"class (?P<notes>\{.*\})", re.IGNORECASE | re.DOTALL)


class StoredSimilarity(NamedTuple):
    """The classes that have a row, their (C, C) matrix, all classes of the source, and ids."""

    classes: list[str]
    matrix: Array
    source_classes: list[str]
    ids: dict[str, str]


def write_similarity(
    path: PathLike,
    classes: Sequence[str],
    matrix: Array,
    source_classes: Sequence[str],
    ids: Mapping[str, str] | None = None,
) -> None:
    """Write the matrix of `classes`, which are among `source_classes`."""
    measured = set(classes)
    in_order = [name for name in source_classes if name in measured] == list(classes)
    positions = {
        name: at for at, name in enumerate(source_classes) if not (in_order and name in measured)
    }
    numbers = [whole_number_in((ids or {}).get(name, "")) for name in source_classes]
    ids_matter = any(number not in (None, at) for at, number in enumerate(numbers))
    notes: dict[str, Any] = {"positions": positions, "ids": dict(ids or {}) if ids_matter else {}}
    notes = {key: value for key, value in notes.items() if value}
    corner = f"class {json.dumps(notes)}" if notes else "class"
    with whole_file(path, _CLASS_MATRIX) as draft:
        write_matrix(draft, corner, classes, matrix)


def _is_class_matrix(path: Path) -> bool:
    with path.open(encoding="utf-8", newline="") as file:
        rows = csv.reader(file)
        corner, *columns = next(rows, None) or [""]
        is_own = corner == "class" or _CORNER.fullmatch(corner)
        return bool(is_own) and columns == [name for row in rows for name in row[:1]]


_CLASS_MATRIX = FileKind("a matrix of class similarities", _is_class_matrix)


def read_similarity(path: PathLike) -> StoredSimilarity:
    """Read a square table of similarities, whose rows may be in any order."""
    table = read_table(path)
    columns = [at for at, title in enumerate(table.header) if at and title.strip()]
    classes = [table.header[at] for at in columns]
    if len({name.strip() for name in classes}) == len(classes):
        classes = [name.strip() for name in classes]
    require(
        len(classes) >= 2 and table.holds_numbers(columns[-1]),
        f"{path} is no square table of similarities; give a tree or categories as a reference",
    )
    require(len(set(classes)) == len(classes), f"{path} has two columns of one name")

    index, (codes, names) = ClassIndex(classes), table.coded(0)
    try:
        rows = np.array([index[name] for name in names])[codes]
    except CovariaError as error:
        raise CovariaError(f"{path}, first column: {error}") from None
    uses = np.bincount(rows, minlength=len(classes))
    odd = [name for name, count in zip(classes, uses, strict=True) if count != 1]
    require(not odd, f"{path} needs exactly one row for each column, but not so: {listed(odd)}")
    values = table.numbers(columns)
    require(np.isfinite(values).all(), f"{path} holds NaN or infinite values")
    try:
        stated = _CORNER.fullmatch(table.header[0].strip())
        notes = json.loads(stated["notes"]) if stated else {}
        source_classes = _source_classes(classes, notes.get("positions", {}))
        ids = {name: str(key) for name, key in notes.get("ids", {}).items()}
    except (ValueError, TypeError, IndexError, AttributeError) as error:
        raise CovariaError(f"{path}: the positions in its first cell do not fit") from error
    return StoredSimilarity(classes, values[rows.argsort()], source_classes, ids)


def _source_classes(columns: list[str], positions: dict[str, int]) -> list[str]:
    """Some classes at their positions, and the other columns in the places between."""
    at_position = {at: name for name, at in positions.items()}
    others = [name for name in reversed(columns) if name not in positions]
    count = len(positions) + len(others)
    return [at_position[at] if at in at_position else others.pop() for at in range(count)]
