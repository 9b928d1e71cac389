"""Class similarity from a user's own vectors."""

import logging
import os
from collections.abc import Sequence
from numbers import Real
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array, to_numpy
from covaria.descriptors.histograms.normalisation import unit_rows
from covaria.errors import look_up, require, require_count
from covaria.files.writing import PathLike
from covaria.runtime.progress import Progress, silent
from covaria.sources.catalogue import Catalogue
from covaria.sources.examples import Example
from covaria.sources.labels import class_name, distinct_labels, label_array, tell_of_alike
from covaria.sources.names import NamesLike
from covaria.taxonomy.audit.copies import copies_within_classes, first_equal_rows, precedence
from covaria.taxonomy.audit.evidence import Evidence, held_out_positions
from covaria.taxonomy.collection import read_collection
from covaria.taxonomy.measures.embedding_files import EmbeddingFile, Embeddings, read_embedding_file
from covaria.taxonomy.measures.vectors import DotProducts
from covaria.taxonomy.reference import ReferenceLike
from covaria.taxonomy.similarity import SELF_PAIRS, ClassSimilarity, fit_reference
from covaria.taxonomy.statistics.labelling import Labelling
from covaria.taxonomy.statistics.profiles import chunks


def embedding_similarity(
    vectors: ArrayLike | PathLike,
    labels: ArrayLike | None = None,
    paths: Sequence[PathLike] | None = None,
    *,
    root: PathLike = ".",
    reference: "ReferenceLike | None" = None,
    protocol: str = "corrected",
    keep_copies: bool = False,
    seed: int = 0,
    progress: Progress = silent,
    split: str | None = None,
    per_class: int | None = None,
    names: "NamesLike | None" = None,
    dimensions: Sequence[str] | None = None,
) -> ClassSimilarity:
    """As `class_similarity`, from one vector and one label an image. Equal vectors are copies.

    Args:
        vectors: (N, d) at any scale, or a file as `read_embeddings` takes it.
        labels: (N,), unless the file holds them. A vector without a label is skipped.
        paths: Each image's file, below `root`, for the report's pictures.
        dimensions: For a file, the titles of the vectors' columns.

    Returns:
        The `ClassSimilarity`. Its classes are sorted as scikit-learn sorts them.

    Example:
        >>> vectors = [[1, 0.1], [1, 0.2], [0.1, 1], [0.2, 1]]
        >>> embedding_similarity(vectors, ["dog", "dog", "cat", "cat"]).classes
        ('cat', 'dog')
    """
    keep_copies = look_up("protocol", protocol, SELF_PAIRS) or keep_copies
    require_count("seed", seed, 0)
    if isinstance(vectors, str | os.PathLike):
        require(labels is None and paths is None, "the file gives the labels and the paths")
        given = read_embedding_file(vectors, dimensions)
    else:
        require(labels is not None, "give one label for each vector")
        given = EmbeddingFile(Embeddings(to_numpy(vectors), label_array(labels), paths))
    catalogue = _catalogue(given, Path(root))
    collection = read_collection(catalogue, split=split, per_class=per_class, names=names)
    categories = fit_reference(collection, reference)

    # An example's position is its row among the vectors.
    rows = np.array([example.position for example in collection.everything])
    order, originals = np.array(precedence(collection)), np.arange(len(rows))
    originals[order] = order[first_equal_rows(given.rows.vectors[row] for row in rows[order])]
    if not keep_copies:
        collection = collection.skipping(copies_within_classes(collection, originals))
    used, held_out = collection.used, held_out_positions(collection, np.ones(len(rows), bool))
    comparison = _dot_products(given, rows[used], collection.labels)
    others = _dot_products(given, rows[held_out], 0 * held_out) if len(held_out) else None
    labelling = Labelling(collection.labels, used if keep_copies else originals[used], seed)
    sums = comparison.class_sums(labelling, progress=progress)
    evidence = Evidence(None, originals, held_out, others)
    return ClassSimilarity(
        collection,
        comparison,
        labelling,
        sums,
        None,
        protocol,
        categories,
        keep_copies,
        evidence=evidence,
    )


def _dot_products(given: EmbeddingFile, rows: Array, labels: Array) -> DotProducts:
    for_images = None if given.image_vectors is None else _unit_vectors(given.image_vectors, rows)
    return DotProducts(_unit_vectors(given.rows.vectors, rows), labels, for_images)


def _catalogue(given: EmbeddingFile, root: Path) -> Catalogue:
    """One example for each vector, once the vectors have been checked."""
    vectors, labels, paths = given.rows
    require(vectors.dtype.kind in "buif", f"vectors must be numbers, not {vectors.dtype}")
    require(vectors.ndim == 2 and vectors.size, f"vectors must be (n, d), not {vectors.shape}")
    count = len(vectors)
    require(labels.shape == (count,), f"{count} vectors need as many labels, in a row")
    finite = np.isfinite(vectors).all(axis=1)
    require(finite.all(), f"vector {finite.argmin() + 1} holds NaN or infinite values")
    files = [""] * count if paths is None else list(paths)
    require(len(files) == count, f"{count} vectors do not fit {len(files)} paths")

    codes, values = distinct_labels(labels)
    names = [class_name(value) for value in values]
    present = {name: value for name, value in zip(names, values, strict=True) if name}
    by_value = all(isinstance(value, Real) for value in present.values())
    classes = sorted(present, key=present.__getitem__ if by_value else None)
    tell_of_alike(classes)
    catalogue = Catalogue(root, "your own vectors", classes=classes, columns=given.columns)
    if set(classes) <= set(given.classes):
        catalogue.classes, catalogue.declared = given.classes, True
    splits = [""] * count if given.splits is None else given.splits.tolist()
    for row, (file, code, split) in enumerate(zip(files, codes.tolist(), splits, strict=True)):
        path = root / (file or f"row {row + 1}")
        catalogue.add(Example(path, names[code] or None, split, position=row))
    if catalogue.problems:
        logging.getLogger("covaria").warning(
            "Skipped %d vectors without a label, the first in row %d.",
            len(catalogue.problems),
            min(catalogue.problems) + 1,
        )
    return catalogue


def _unit_vectors(vectors: Array, rows: Array) -> Array:
    """Some rows at length 1. A part at a time, since each step makes a copy."""
    result = np.empty((len(rows), vectors.shape[1]), np.float32)
    for part in chunks(*result.shape):
        result[part] = _at_unit_length(vectors[rows[part]])
    return result


def _at_unit_length(vectors: Array) -> Array:
    """Rows of length 1, as float32, whose squares would overflow at 1e19 and vanish at 1e−23."""
    if vectors.dtype.kind != "f" or vectors.dtype == np.float16:
        vectors = vectors.astype(np.float32)
    # Dividing by a power of two brings the largest value of each row near 1, without rounding.
    _, exponents = np.frexp(np.abs(vectors).max(axis=1, keepdims=True))
    return unit_rows(np.ldexp(vectors, -exponents).astype(np.float32, copy=False))
