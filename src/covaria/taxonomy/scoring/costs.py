"""What it costs to mistake one class for another."""

import copy
import os
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array, to_numpy
from covaria.errors import require
from covaria.sources.labels import ClassIndex, label_array, label_text
from covaria.sources.names import NamesLike, read_names
from covaria.taxonomy.reference import Reference, ReferenceLike, read_reference
from covaria.taxonomy.scoring.numbering import Numbering
from covaria.taxonomy.scoring.readers.labels import Labels
from covaria.taxonomy.scoring.similarity_file import read_similarity

if TYPE_CHECKING:
    import pandas

    from covaria.taxonomy.similarity import ClassSimilarity

type CostsLike = "Costs | ClassSimilarity | ReferenceLike"

MOST_CLASSES_IN_A_MATRIX = 20_000  # 3.2 GB as float64
_MOST_CLASSES_COMPARED = 2_000


class Costs:
    """The cost of each answer to each true class: 0 if it is right, else above 0 and at most 1.

    Attributes:
        classes: The names of the rows and columns.
        matrix: (C, C). The row is the true class, and the column the answer.
        order: The classes' positions in the order of their tree, where a tree gave the costs.
        left_out: The classes that their similarity lacks. A mistake with one of them costs 1.
        ids: The id of each class that a names file has put into words.
    """

    classes: tuple[str, ...] = ()
    order: Array | None = None
    left_out: tuple[str, ...] = ()
    ids: Mapping[str, str] = {}

    def __init__(self, classes: Sequence[str], matrix: ArrayLike, order: Array | None = None):
        self.classes = _distinct_names(classes)
        self.order = order
        self._matrix = _square(self.classes, matrix, "costs")
        is_free = self._matrix == 0
        require(
            np.diagonal(is_free).all()
            and is_free.sum() == len(is_free)
            and 0 <= self._matrix.min() <= self._matrix.max() <= 1,
            "costs must be 0 on the diagonal, and elsewhere above 0 and at most 1",
        )

    @classmethod
    def from_similarity(
        cls,
        classes: Sequence[str],
        similarities: ArrayLike,
        source_classes: Sequence[str] | None = None,
        ids: Mapping[str, str] | None = None,
    ) -> Self:
        """Return costs that are the share of all pairs of classes that are at least as alike.

        Only the order of the similarities matters, so every measure gives costs on one scale.
        `source_classes` lists the classes as labels count them, with any that were left out.
        `ids` gives the source's own name for each class that was renamed.
        """
        measured = _distinct_names(classes)
        matrix = _square(measured, similarities, "similarities")
        wrong = ~np.eye(len(matrix), dtype=bool)
        _, ranks, ties = np.unique(-matrix[wrong], return_inverse=True, return_counts=True)
        shares = np.zeros_like(matrix)
        shares[wrong] = ties.cumsum()[ranks] / wrong.sum()
        everything = measured if source_classes is None else _distinct_names(source_classes)
        index = ClassIndex(everything)
        positions = [index[name] for name in measured]
        complete = shares
        if everything != measured:
            complete = 1 - np.eye(len(everything))
            complete[np.ix_(positions, positions)] = shares
        costs = cls(everything, complete)
        costs.ids = dict(ids or {})
        costs.left_out = tuple(np.delete(np.array(everything, object), positions))
        return costs

    @classmethod
    def from_reference(cls, reference: ReferenceLike) -> "Costs":
        """Return costs that are the height of the lowest common ancestor, over the highest.

        As in Bertinetto et al. 2020, that height is the tree's depth + 1 − the length of the
        common prefix of the two category paths.
        """
        from covaria.taxonomy.scoring.tree_costs import TreeCosts  # It is a subclass.

        return TreeCosts(read_reference(reference))

    @property
    def matrix(self) -> Array:
        """(C, C). The row is the true class, and the column the answer."""
        return self._matrix

    def between(self, true: Array, answers: Array) -> Array:
        """Return the costs for positions, in arrays that broadcast together."""
        return self._matrix.take(true * len(self.classes) + answers)

    def of_random_mistakes(self, true: Array) -> Array:
        """Return, for each true position, the mean cost of all the other classes as answers."""
        return self._matrix.sum(axis=1)[true] / (len(self.classes) - 1)

    def find(self, label: str) -> int | None:
        """Return the position of a class by its name or its id, or None."""
        position = self.index.find(label)
        return self._by_id.find(label) if position is None and self.ids else position

    def find_category(self, label: str, is_truth: bool) -> int | None:
        """Return the position of a category, which follows those of the classes, or None."""
        return None

    def name_of(self, position: int) -> str:
        """Return the class or category at a position."""
        return self.classes[position]

    @cached_property
    def index(self) -> ClassIndex:
        """Each class's position by name."""
        return ClassIndex(self.classes)

    @cached_property
    def _by_id(self) -> ClassIndex:
        return ClassIndex([self.ids.get(name, name) for name in self.classes])

    def in_words(self, names: NamesLike) -> Self:
        """Return the costs with ids replaced by a names file's words. Labels may use either."""
        known = read_names(names)
        words = known.rename(self.classes)
        # If the classes are in words already, labels may still be ids.
        ids_and_words = ((key, self.index.find(name)) for key, name in known.words.items())
        ids = {
            words[at]: key for key, at in ids_and_words if at is not None and not key.isdecimal()
        }
        ids |= {new: old for old, new in zip(self.classes, words, strict=True) if new != old}
        renamed = copy.copy(self)
        for stale in "index", "_by_id":
            vars(renamed).pop(stale, None)
        renamed.classes, renamed.ids = tuple(words), {**self.ids, **ids}
        renamed.left_out = tuple(words[self.index[name]] for name in self.left_out)
        return renamed

    def equals(self, other: "Costs") -> bool:
        """Return whether both have the same classes in the same order, and the same costs."""
        if self is other or self.classes != other.classes:
            return self is other
        everyone = np.arange(len(self.classes))
        # Neighbours in the order of a tree fix all of it, so that its matrix is never needed.
        if self.order is not None and len(everyone) > _MOST_CLASSES_COMPARED:
            pairs = self.order[:-1], self.order[1:]
            return np.array_equal(self.between(*pairs), other.between(*pairs))
        return np.array_equal(self.matrix, other.matrix)

    def tree_order(self) -> Array:
        """Return the classes' positions, with those that are cheap to confuse side by side."""
        from scipy.cluster import hierarchy
        from scipy.spatial.distance import squareform

        if self.order is not None:
            return self.order
        distances = squareform(self.matrix + self.matrix.T)
        return hierarchy.leaves_list(hierarchy.linkage(distances, "average"))

    def positions(self, labels: ArrayLike, classes: "NamesLike | None" = None) -> Array:
        """Return labels of any shape as positions in `self.classes`, by the rule of `Numbering`."""
        [positions] = Numbering(self, classes).positions([Labels.of(labels)])
        require((positions >= 0).all(), "a label is missing")
        return positions

    def columns(self, table: ArrayLike, classes: "NamesLike | None") -> tuple[Array, Array]:
        """Return a table with one column for each class, as floats, and its columns' positions.

        The columns are `classes`, or a data frame's own, or else all classes in their order.
        """
        scores = Numbering(self, classes).scores(table)
        return scores.values.astype(np.float64, copy=False), scores.columns

    def to_frame(self) -> "pandas.DataFrame":
        """Return the matrix as a data frame: the true class by row, and the answer by column."""
        import pandas

        rows, columns = (pandas.Index(self.classes, name=name) for name in ("true", "predicted"))
        return pandas.DataFrame(self.matrix, rows, columns)

    def __repr__(self) -> str:
        return f"Costs({len(self.classes):,} classes)"


def as_costs(source: CostsLike) -> Costs:
    """The costs from a `ClassSimilarity`, the path of a similarity.csv, or a reference."""
    if isinstance(source, Costs):
        return source
    if isinstance(source, Reference | Mapping):
        return Costs.from_reference(source)
    if isinstance(source, str | os.PathLike):
        return Costs.from_similarity(*read_similarity(source))
    similarity: Any = source
    # A frame with the classes on both axes may hold similarities or costs. Any other is a tree.
    if hasattr(similarity, "iloc") and list(similarity.index) != list(similarity.columns):
        return Costs.from_reference(similarity)
    require(
        hasattr(similarity, "classes") and hasattr(similarity, "matrix"),
        "similarities need class names: use Costs.from_similarity(classes, matrix)",
    )
    collection = getattr(similarity, "collection", None)
    source_classes = getattr(collection, "source_classes", None)
    ids = {new: old for old, new in getattr(collection, "renamed", {}).items()}
    return Costs.from_similarity(similarity.classes, similarity.matrix, source_classes, ids)


def _distinct_names(classes: Sequence[str]) -> tuple[str, ...]:
    names = tuple(map(label_text, label_array(list(classes)).tolist()))
    require(len(set(names)) == len(names), "the class names must differ from each other")
    return names


def _square(classes: Sequence[str], values: ArrayLike, name: str) -> Array:
    count = len(classes)
    require(count >= 2, f"{name} need at least two classes")
    require(
        count <= MOST_CLASSES_IN_A_MATRIX,
        f"a matrix of {name} is limited to {MOST_CLASSES_IN_A_MATRIX:,} classes, not {count:,}",
    )
    matrix = np.array(to_numpy(values), np.float64, order="C")
    require(matrix.shape == (count, count), f"{name} must be {count} × {count}, not {matrix.shape}")
    require(np.isfinite(matrix).all(), f"{name} must be finite")
    return matrix
