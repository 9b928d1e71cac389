"""Class similarity from a user's own vectors."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.descriptors.histograms.normalisation import unit_rows
from covaria.errors import CovariaError, look_up, require, require_count
from covaria.files.npz import open_npz
from covaria.files.sheets import Sheet, title_key
from covaria.files.writing import PathLike
from covaria.runtime.progress import Progress, silent
from covaria.sources.labels import composed, label_text, loose, tell_of_alike
from covaria.sources.layouts import LABEL_TITLES, PATH_TITLES
from covaria.taxonomy.audit.copies import first_equal_rows
from covaria.taxonomy.collection import Collection
from covaria.taxonomy.measures.vectors import DotProducts
from covaria.taxonomy.reference import ReferenceLike
from covaria.taxonomy.similarity import SELF_PAIRS, ClassSimilarity, fit_reference
from covaria.taxonomy.statistics.class_sums import Labelling, tally
from covaria.taxonomy.survey import copies_within_classes

_VECTOR_NAMES = ("vectors", "embeddings", "features", "x")
# Columns of numbers that are no dimensions. A label's number would make the classes look distinct.
_ASIDE = re.compile(r"|unnamed: 0|(.* )?(id|idx|index|fold|split|target|label|class)")


class Embeddings(NamedTuple):
    """(N, d) vectors, (N,) labels and, if known, each image's file."""

    vectors: Array
    labels: Array
    paths: Sequence[PathLike] | None


def embedding_similarity(
    vectors: ArrayLike,
    labels: ArrayLike,
    paths: Sequence[PathLike] | None = None,
    *,
    root: PathLike = ".",
    reference: "ReferenceLike | None" = None,
    protocol: str = "corrected",
    keep_copies: bool = False,
    seed: int = 0,
    progress: Progress = silent,
) -> ClassSimilarity:
    """As `class_similarity`, from one vector and one label an image. Equal vectors are copies.

    `paths` names each image's file, below `root`, for the report's pictures.
    """
    keep_copies = look_up("protocol", protocol, SELF_PAIRS) or keep_copies
    require_count("seed", seed, 0)
    values, names = np.asarray(vectors), np.asarray(labels)
    require(values.dtype.kind in "buif", f"vectors must be numbers, not {values.dtype}")
    require(values.ndim == 2 and values.size, f"vectors must be (n, d), not {values.shape}")
    require(names.shape == (len(values),), f"{len(values)} vectors need as many labels, in a row")
    finite = np.isfinite(values).all(axis=1)
    require(finite.all(), f"vector {finite.argmin() + 1} holds NaN or infinite values")
    files = [f"row {row + 1}" for row in range(len(values))] if paths is None else list(paths)
    require(len(files) == len(values), f"{len(values)} vectors do not fit {len(files)} paths")

    # Sorted as scikit-learn sorts its `classes_`: numbers by value.
    if names.dtype.kind in "OU":
        names = np.array([composed(name) for name in names.astype(str).tolist()])
    classes, members = np.unique(names, return_inverse=True)
    order = np.argsort(members, kind="stable")
    ordered = tuple(Path(root) / files[row] for row in order)
    collection = Collection(Path(root), tuple(map(label_text, classes)), members[order], ordered)
    tell_of_alike(collection.classes)
    categories = fit_reference(collection, reference)
    values = values[order]
    pictures = np.arange(len(values)) if keep_copies else first_equal_rows(values)
    collection = collection.skipping(copies_within_classes(collection, pictures))
    rows = collection.used
    comparison = DotProducts(unit_rows(values[rows].astype(np.float32)), collection.labels)
    labelling = Labelling(collection.labels, pictures[rows], seed)
    sums = tally(comparison, labelling, progress=progress)
    return ClassSimilarity(
        collection, comparison, labelling, sums, None, protocol, categories, keep_copies
    )


def read_embeddings(path: PathLike) -> Embeddings:
    """Read an .npz of `vectors`, `labels` and perhaps `paths`, or a CSV.

    The CSV has the columns `label` and perhaps `path`, and one column for each dimension.
    """
    suffix = Path(path).suffix.lower()
    require(suffix != ".npy", f"{path} holds no labels; save vectors and labels in one .npz file")
    return _read_archive(Path(path)) if suffix == ".npz" else _read_sheet(Path(path))


def _read_archive(path: Path) -> Embeddings:
    with open_npz(path) as archive:
        keys = {title_key(key): key for key in archive}
        vectors, labels, paths = (
            next((archive[keys[name]] for name in names if name in keys), None)
            for names in (_VECTOR_NAMES, (*LABEL_TITLES, "y"), PATH_TITLES)
        )
    if vectors is None or labels is None:
        raise CovariaError(
            f"{path} needs the arrays 'vectors' and 'labels'; it has {[*keys.values()]}"
        )
    return Embeddings(vectors, labels, None if paths is None else list(map(label_text, paths)))


def _read_sheet(path: Path) -> Embeddings:
    sheet = Sheet(path)
    label, file = sheet.column(LABEL_TITLES), sheet.column(PATH_TITLES)
    if label is None:
        raise CovariaError(f"{path} needs a header with the column 'label'")
    texts = [label] if file is None else [label, file]
    dimensions = [
        at
        for at, title in enumerate(sheet.header)
        if at not in texts and sheet.holds_numbers(at) and not _ASIDE.fullmatch(loose(title))
    ]
    require(dimensions, f"{path} has no column of numbers")
    cells, vectors = sheet.read_texts(texts, dimensions)
    empty = (cells == "").any(axis=1)
    require(not empty.any(), f"{path}: the label or path of vector {empty.argmax() + 1} is empty")
    labels = cells[:, 0].astype(str)
    return Embeddings(vectors, labels, None if file is None else cells[:, 1].tolist())
