"""What it costs to mistake one class for another."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.files.sheets import Sheet
from covaria.files.writing import PathLike
from covaria.sources.labels import ClassIndex, label_text, listed
from covaria.taxonomy.reference import Reference, ReferenceLike, read_reference

if TYPE_CHECKING:
    from covaria.taxonomy.similarity import ClassSimilarity

CostsLike: TypeAlias = "Costs | ClassSimilarity | Reference | Mapping[str, str] | PathLike"


@dataclass(frozen=True, eq=False)
class Costs:
    """The cost of each answer to each true class: 0 if it is right, else above 0 and at most 1.

    Attributes:
        classes: The names of the rows and columns.
        matrix: (C, C). The row is the true class, and the column the answer.
        order: The classes' positions in the order of their tree, where a tree gave the costs.
    """

    classes: tuple[str, ...]
    matrix: Array = field(repr=False)
    order: Array | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        classes = tuple(map(label_text, self.classes))
        matrix = _square(classes, self.matrix, "costs")
        require(len(set(classes)) == len(classes), "the class names must differ from each other")
        wrong = matrix[~np.eye(len(matrix), dtype=bool)]
        require(
            not np.diagonal(matrix).any() and wrong.min() > 0 and wrong.max() <= 1,
            "costs must be 0 on the diagonal, and elsewhere above 0 and at most 1",
        )
        object.__setattr__(self, "classes", classes)
        object.__setattr__(self, "matrix", matrix)

    @classmethod
    def from_similarity(cls, classes: Sequence[str], similarities: ArrayLike) -> Self:
        """A mistake costs the share of all pairs of classes that are at least as alike.

        Only the order of the similarities matters, so every measure gives costs on one scale.
        """
        matrix = _square(classes, similarities, "similarities")
        wrong = ~np.eye(len(matrix), dtype=bool)
        _, positions, counts = np.unique(-matrix[wrong], return_inverse=True, return_counts=True)
        costs = np.zeros_like(matrix)
        costs[wrong] = counts.cumsum()[positions] / wrong.sum()
        return cls(tuple(classes), costs)

    @classmethod
    def from_reference(cls, reference: ReferenceLike) -> Self:
        """A mistake costs the height of the classes' lowest common ancestor, over the highest."""
        known = read_reference(reference)
        known = known.restricted(sorted(known.classes))
        heights = known.depth + 1 - known.shared_levels()
        np.fill_diagonal(heights, 0)
        paths = list(known.paths.values())
        order = np.array(sorted(range(len(paths)), key=paths.__getitem__))
        return cls(known.classes, heights / heights.max(initial=1), order)

    def tree_order(self) -> Array:
        """The classes' positions, with those that are cheap to confuse side by side."""
        from covaria.taxonomy.tree import Tree

        return (
            Tree.from_matrix(self.classes, -self.matrix).order if self.order is None else self.order
        )

    def positions(self, labels: ArrayLike) -> Array:
        """Labels of any shape as positions in `classes`.

        Labels are names. Whole numbers are positions already, unless some class is named by one.
        """
        index = ClassIndex(self.classes)
        # Not as NumPy's strings, which take several times as long to look up.
        array = labels if isinstance(labels, np.ndarray) else np.asarray(labels, dtype=object)
        flat, numbered = array.ravel().tolist(), any(name.isdigit() for name in self.classes)

        def position(label: object) -> int:
            if isinstance(label, str) or numbered or not label_text(label).isdigit():
                return index[label_text(label)]
            number = int(label_text(label))
            require(number < len(self.classes), f"there is no class at position {number}")
            return number

        try:
            known = {label: position(label) for label in dict.fromkeys(flat)}
        except TypeError:
            raise CovariaError("each example needs equally many labels") from None
        return np.fromiter(map(known.__getitem__, flat), np.intp, len(flat)).reshape(array.shape)

    def columns(self, table: ArrayLike, classes: ArrayLike | None) -> tuple[Array, Array]:
        """A table with one column for each class, as floats, and its columns' positions.

        The columns are `classes`, or a data frame's own, or else all classes in their order.
        """
        titles = getattr(table, "columns", None) if classes is None else classes
        positions = np.arange(len(self.classes)) if titles is None else self.positions(titles)
        values = np.asarray(table)
        require(
            values.dtype.kind in "buif" and values.shape[1:] == positions.shape,
            f"expected numbers in {len(positions)} columns, one for each class, "
            f"not {values.dtype} of shape {values.shape}; name the columns with classes=",
        )
        require(len(set(positions.tolist())) == len(positions), "a class has two columns")
        if not (finite := np.isfinite(values)).all():
            raise CovariaError(
                f"row {finite.all(axis=1).argmin() + 1} holds NaN or infinite values"
            )
        return values.astype(np.float64, copy=False), positions


def as_costs(source: CostsLike) -> Costs:
    """The costs from a `ClassSimilarity`, the path of a similarity.csv, or a reference."""
    if isinstance(source, Costs):
        return source
    if isinstance(source, Reference | Mapping):
        return Costs.from_reference(source)
    if isinstance(source, str) or hasattr(source, "__fspath__"):
        return Costs.from_similarity(*read_similarity(source))
    require(
        hasattr(source, "classes") and hasattr(source, "matrix"),
        "similarities need class names: use Costs.from_similarity(classes, matrix)",
    )
    return Costs.from_similarity(source.classes, source.matrix)


def read_similarity(path: PathLike) -> tuple[list[str], Array]:
    """The classes and matrix of a square table with names in its first row and column."""
    sheet = Sheet(path)
    columns = [at for at, title in enumerate(sheet.header) if at and title.strip()]
    classes = [sheet.header[at] for at in columns]
    if len({name.strip() for name in classes}) == len(classes):
        classes = [name.strip() for name in classes]
    require(
        len(classes) >= 2,
        f"{path} is no square table of similarities; give a tree or categories as a reference",
    )
    require(len(set(classes)) == len(classes), f"{path} has two columns of one name")
    rows, values = sheet.read([0], ClassIndex(classes).__getitem__, columns)
    uses = np.bincount(rows[:, 0], minlength=len(classes))
    odd = [name for name, count in zip(classes, uses, strict=True) if count != 1]
    require(not odd, f"{path} needs exactly one row for each column, but not so: {listed(odd)}")
    require(np.isfinite(values).all(), f"{path} holds NaN or infinite values")
    return classes, values[rows[:, 0].argsort()]


def _square(classes: Sequence[str], values: ArrayLike, name: str) -> Array:
    matrix, count = np.array(values, np.float64), len(classes)
    require(count >= 2, f"{name} need at least two classes")
    require(matrix.shape == (count, count), f"{name} must be {count} × {count}, not {matrix.shape}")
    require(np.isfinite(matrix).all(), f"{name} must be finite")
    return matrix
