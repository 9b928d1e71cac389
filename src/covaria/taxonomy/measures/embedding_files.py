"""Files of a user's own vectors: which columns are the dimensions, and which the labels."""

import logging
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.descriptors.histograms.normalisation import unit_rows
from covaria.errors import CovariaError, require
from covaria.files.names import as_unicode, from_unicode
from covaria.files.npz import npz_kind, stored_version
from covaria.files.tables import Table, headers, read_table
from covaria.files.writing import PathLike, whole_file
from covaria.sources.labels import class_names
from covaria.sources.splits import chosen_splits
from covaria.taxonomy.collection import Collection
from covaria.taxonomy.measures.vectors import DotProducts

_IMAGE_VECTORS = "image_vectors"
_VERSION_KEY = "covaria_embeddings"
_EMBEDDINGS = npz_kind("vectors that Covaria saved", _VERSION_KEY)
_NUMBERED = re.compile(r"(?P<stem>.*?)\d+\]?")
# Numbers that are never dimensions. A label's number would make the classes look distinct.
_BOOKKEEPING = re.compile(r"|unnamed: \d+|(.*[ _])?(id|idx|index|fold|split|target|label|class)")
_BOX_CORNERS = {"x0", "y0", "x1", "y1"}, {"x1", "y1", "x2", "y2"}
_WHOLE = re.compile(r"0|[1-9]\d{0,17}", re.ASCII)


class Embeddings(NamedTuple):
    """(N, d) vectors, (N,) labels and, if known, each image's file."""

    vectors: Array
    labels: Array
    paths: Sequence[PathLike] | None


@dataclass(frozen=True, eq=False)
class EmbeddingFile:
    """All that a file of vectors says.

    Attributes:
        rows: Its vectors, of all splits.
        splits: (N,) the name of each one's split, or None.
        columns: The titles that the vectors, labels, paths and splits came from.
        arrays: All arrays of an .npz file.
    """

    rows: Embeddings
    splits: Array | None = None
    columns: dict[str, str] = field(default_factory=dict)
    arrays: dict[str, Array] = field(default_factory=dict)

    @property
    def classes(self) -> list[str]:
        """All classes in the order in which whole numbers count them, if the file says."""
        return _listed_classes(self.arrays)

    @property
    def image_vectors(self) -> Array | None:
        """The second set of vectors, by which single images are compared, if the file has one."""
        vectors = self.arrays.get(_IMAGE_VECTORS)
        if vectors is not None:
            fits = vectors.ndim == 2 and vectors.size and len(vectors) == len(self.rows.vectors)
            is_finite = vectors.dtype.kind in "buif" and np.isfinite(vectors).all()
            require(fits and is_finite, f"{_IMAGE_VECTORS!r} must hold finite numbers, a row each")
        return vectors


def write_embeddings(path: PathLike, collection: Collection, comparison: DotProducts) -> None:
    """Write an .npz of `vectors`, `labels`, `classes`, `paths` and perhaps `image_vectors`."""
    require(Path(path).suffix.lower() == ".npz", f"vectors are saved as .npz, not as {path}")
    arrays: dict[str, Any] = {
        _VERSION_KEY: np.array(1),
        "vectors": unit_rows(comparison.for_classes.original()),
        "labels": np.array(collection.classes)[collection.labels],
        "classes": np.array(collection.source_classes),
        "paths": np.array([as_unicode(str(file.absolute())) for file in collection.paths]),
    }
    if comparison.for_images is not comparison.for_classes:
        arrays[_IMAGE_VECTORS] = unit_rows(comparison.for_images.original())
    with whole_file(path, _EMBEDDINGS) as draft, draft.open("wb") as file:
        np.savez(file, **arrays)


def read_embeddings(
    path: PathLike, *, dimensions: Sequence[str] | None = None, split: str | None = None
) -> Embeddings:
    """Read an .npz of `vectors`, `labels` and perhaps `paths`, or a table in any format.

    A table has the columns `label` and perhaps `path` and `split`. Its vectors are one column of
    lists, or a numbered run of columns such as `e0`, `e1`, and so on.

    Args:
        path: The file.
        dimensions: The titles of the vectors' columns, or patterns such as "clip_*".
        split: Which rows to take, or "all". By default those of the training split.

    Returns:
        The vectors, the labels and the paths, as `embedding_similarity` takes them.
    """
    file = read_embedding_file(path, dimensions)
    splits = np.full(len(file.rows.labels), "") if file.splits is None else file.splits
    chosen = chosen_splits(list(dict.fromkeys(splits.tolist())), split)
    kept = np.isin(splits, chosen)
    if kept.all():
        return file.rows
    if split is None:
        logging.getLogger("covaria").warning("Taken from %s: only %s.", path, " and ".join(chosen))
    vectors, labels, paths = file.rows
    kept_paths = None if paths is None else [paths[row] for row in np.flatnonzero(kept).tolist()]
    return Embeddings(vectors[kept], labels[kept], kept_paths)


def read_embedding_file(path: PathLike, dimensions: Sequence[str] | None = None) -> EmbeddingFile:
    """As `read_embeddings`, with every split."""
    table = read_table(path)
    if _VERSION_KEY in table.arrays:
        stored_version(table.arrays, _VERSION_KEY, 1, "vectors")
    label = table.column((*headers.LABEL, "target", "targets", *headers.LABEL_NUMBER))
    if label is None and table.arrays:
        label = table.column(["y"])
    if label is None:
        raise CovariaError(_without_labels(table))
    roles = {
        "label": label,
        "path": table.column(headers.PATH),
        "split": table.column(headers.SPLIT),
    }
    known = {role: column for role, column in roles.items() if column is not None}
    others = [column for column in range(len(table.header)) if column not in known.values()]
    columns = _named(table, others, dimensions) if dimensions else _dimensions(table, others)

    is_list = len(columns) == 1 and table.holds_lists(columns[0])
    vectors = table.vectors(columns[0]) if is_list else table.numbers(columns)
    paths = list(map(from_unicode, table.texts(known["path"]))) if "path" in known else None
    titles = {role: table.header[column] for role, column in known.items()}
    first, last = table.header[columns[0]], table.header[columns[-1]]
    return EmbeddingFile(
        Embeddings(vectors, _labels(table, label), paths),
        table.texts(known["split"]) if "split" in known else None,
        {"vectors": first if len(columns) == 1 else f"{first} … {last}", **titles},
        table.arrays,
    )


def _without_labels(table: Table) -> str:
    if Path(table.name).suffix.lower() == ".npy":
        return f"{table.name} holds no labels; save vectors and labels in one .npz file"
    if not table.arrays:
        return f"{table.name} needs a header with the column 'label'; it has {table.titles()}"
    shapes = ", ".join(f"{title!r} {array.shape}" for title, array in table.arrays.items())
    return (
        f"{table.name} needs the arrays 'vectors' and 'labels', "
        f"with as many labels as vectors; it has {shapes}"
    )


def _listed_classes(arrays: dict[str, Array]) -> list[str]:
    """An array `classes` lists each class once. Otherwise it holds the labels."""
    names = class_names(arrays["classes"].ravel()) if "classes" in arrays else []
    return names if len(set(names)) == len(names) else []


def _labels(table: Table, column: int) -> Array:
    """Whole numbers become integers, so that they sort by value as they did when saved."""
    if table.arrays:
        labels, classes = table.values(column), _listed_classes(table.arrays)
        if (
            not classes
            or labels.dtype.kind not in "iu"
            or table.arrays["classes"].dtype.kind in "iu"
        ):
            return labels
        in_range = 0 <= labels.min() <= labels.max() < len(classes)
        require(in_range, f"{table.name}: its labels are not all positions in its 'classes'")
        return np.array(classes)[labels]
    names = class_names(table.texts(column))
    if not all(map(_WHOLE.fullmatch, set(names) - {""})):
        return np.array(names)
    return np.array([int(name) if name else None for name in names])


def _named(table: Table, columns: list[int], patterns: Sequence[str]) -> list[int]:
    chosen = []
    for pattern in [patterns] if isinstance(patterns, str) else patterns:
        fitting = [column for column in columns if fnmatchcase(table.header[column], pattern)]
        chosen += fitting or [table.column_called(pattern)]
    return sorted(set(chosen))


def _dimensions(table: Table, columns: list[int]) -> list[int]:
    """The one column of lists, or the one numbered run. Width and height are no dimensions."""
    lists = [column for column in columns if table.holds_lists(column)]
    titled = table.column(headers.VECTORS)
    if titled in lists:
        return [titled]
    numeric = [
        column
        for column in columns
        if table.holds_numbers(column) and not _BOOKKEEPING.fullmatch(table.header[column].lower())
    ]
    candidates = [[column] for column in lists] + _runs(table, numeric)
    require(lists or numeric, f"{table.name} has no column of numbers")
    if len(candidates) != 1:
        listed = [run[0] for run in candidates] or numeric
        raise CovariaError(
            f"{table.name}: which columns are the dimensions? The candidates are "
            f"{table.titles(listed, 12)}; name them with --dimensions or dimensions=, as in 'e*'"
        )
    if ignored := sorted(set(numeric) - set(candidates[0])):
        logging.getLogger("covaria").warning(
            "Not taken as dimensions in %s: %s.", table.name, table.titles(ignored)
        )
    return candidates[0]


def _runs(table: Table, columns: list[int]) -> list[list[int]]:
    """Groups of columns whose titles differ only in a number, or are all single letters."""
    keys = {column: headers.title_key(table.header[column]) for column in columns}
    by_stem = defaultdict(list)
    for column in columns:
        if numbered := _NUMBERED.fullmatch(table.header[column].strip().lower()):
            by_stem[numbered["stem"]].append(column)
    if {keys[column] for column in by_stem["x"] + by_stem["y"]} in _BOX_CORNERS:
        del by_stem["x"], by_stem["y"]
    runs = [run for run in by_stem.values() if len(run) > 1]
    letters = set(keys.values())
    is_alphabet = all(len(key) == 1 for key in letters) and not letters & {"w", "h"}
    return runs or ([columns] if columns and is_alphabet else [])
