"""Class similarity from a user's own vectors."""

import zipfile
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from covaria.batch.progress import Progress, silent
from covaria.errors import CovariaError, look_up, require, require_count
from covaria.features import Array
from covaria.formats.output import PathLike
from covaria.formats.sheets import Sheet
from covaria.taxonomy.collection import Collection
from covaria.taxonomy.copies import first_equal_rows
from covaria.taxonomy.names import label_text, loose
from covaria.taxonomy.reference import ReferenceLike
from covaria.taxonomy.similarity import SELF_PAIRS, ClassSimilarity, fit_reference
from covaria.taxonomy.survey import usable_part
from covaria.taxonomy.tally import Labelling, tally
from covaria.taxonomy.vectors import DotProducts, unit_rows

_VECTOR_NAMES = ("vectors", "embeddings", "features", "x")
_LABEL_NAMES = ("label", "labels", "class", "classes", "y")
_PATH_NAMES = ("path", "paths", "file", "files", "filename", "image")
_ROW_NAMES = ("", "id", "index", "unnamed: 0")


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
    classes, members = np.unique(names.astype(str) if names.dtype == object else names, False, True)
    order = np.argsort(members, kind="stable")
    ordered = tuple(Path(root) / files[row] for row in order)
    collection = Collection(Path(root), tuple(map(label_text, classes)), members[order], ordered)
    categories = fit_reference(collection, reference)
    values = values[order]
    pictures = np.arange(len(values)) if keep_copies else first_equal_rows(values)
    collection, rows = usable_part(collection, pictures, {})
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
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
            keys = {key.lower(): key for key in archive.files}
            vectors, labels, paths = (
                next((archive[keys[name]] for name in names if name in keys), None)
                for names in (_VECTOR_NAMES, _LABEL_NAMES, _PATH_NAMES)
            )
    except FileNotFoundError:
        raise CovariaError(f"cannot read {path}: no such file") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError) as error:
        raise CovariaError(f"cannot read {path}: it is not a whole .npz file") from error
    except ValueError as error:
        raise CovariaError(f"cannot read {path}: {error}; save text with .astype(str)") from error
    if vectors is None or labels is None:
        raise CovariaError(f"{path} needs the arrays 'vectors' and 'labels'; it has {list(keys)}")
    return Embeddings(vectors, labels, None if paths is None else list(map(label_text, paths)))


def _read_sheet(path: Path) -> Embeddings:
    sheet = Sheet(path)
    # "x" and "y" are dimensions in a table.
    label, file = sheet.column(_LABEL_NAMES[:-1]), sheet.column(_PATH_NAMES)
    if label is None:
        raise CovariaError(f"{path} needs a header with the column 'label'")
    texts = [label] if file is None else [label, file]
    dimensions = [
        at
        for at, title in enumerate(sheet.header)
        if at not in texts and loose(title) not in _ROW_NAMES
    ]
    require(dimensions, f"{path} has no column of numbers")
    seen: dict[str, int] = {}

    def position(text: str) -> int:
        require(text.strip(), "a label or a path is empty")
        return seen.setdefault(text.strip(), len(seen))

    codes, vectors = sheet.read(texts, position, dimensions)
    cells = np.array(list(seen))[codes]
    return Embeddings(vectors, cells[:, 0], None if file is None else cells[:, 1].tolist())
