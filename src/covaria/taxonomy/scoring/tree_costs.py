"""The costs that a tree of categories gives."""

import copy
from functools import cached_property
from typing import Self

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.sources.labels import listed, loose
from covaria.sources.names import NamesLike, read_names
from covaria.taxonomy.hierarchies.ancestry import Ancestry
from covaria.taxonomy.reference import Reference
from covaria.taxonomy.scoring.costs import MOST_CLASSES_IN_A_MATRIX, Costs

_PAIRS_AT_ONCE = 1_000_000
_FEW_PAIRS = 10_000


class TreeCosts(Costs):
    """Costs that a tree gives on demand, as the matrix of 20,000 classes would take gigabytes.

    An answer may be a category. It costs as much as a wrong class directly in that category.
    Position C + k stands for node k of the tree.
    """

    def __init__(self, reference: Reference) -> None:
        # By their ids, so that readable names do not change which class a number means.
        self.classes = tuple(
            sorted(reference.paths, key=lambda name: reference.ids.get(name, name))
        )
        require(len(self.classes) >= 2, "costs need at least two classes")
        self.ids = reference.ids
        self._of_nodes = reference.of_nodes
        self._tree = Ancestry([reference.paths[name] for name in self.classes])
        self._tree.names[0] = reference.root
        self._category_ids = [reference.ids.get(name, name) for name in self._tree.names]
        self.order = self._tree.order
        homes = self._tree.homes
        self._nodes = np.concatenate([homes, np.arange(len(self._tree.names))])
        self._leaf_depth = reference.depth + 1
        # In preorder, the first and the last class are as far apart as any two.
        first, last = homes.min(keepdims=True), homes.max(keepdims=True)
        self._highest = self._leaf_depth - self._tree.common_depth(first, last).item()

    @cached_property
    def matrix(self) -> Array:
        """(C, C), computed on first use."""
        count = len(self.classes)
        require(
            count <= MOST_CLASSES_IN_A_MATRIX,
            f"a matrix of costs is limited to {MOST_CLASSES_IN_A_MATRIX:,} classes, not {count:,}",
        )
        matrix, everyone = np.empty((count, count)), np.arange(count)
        for rows in np.array_split(everyone, 1 + count**2 // _PAIRS_AT_ONCE):
            matrix[rows] = self._computed(rows[:, None], everyone)
        return matrix

    def between(self, true: Array, answers: Array) -> Array:
        """The costs for positions, in arrays that broadcast together."""
        count = len(self.classes)
        repays_a_matrix = (
            count**2 <= _PAIRS_AT_ONCE and np.broadcast(true, answers).size > _FEW_PAIRS
        )
        if repays_a_matrix and max(true.max(), answers.max()) < count:
            return self.matrix.take(true * count + answers)
        return self._computed(true, answers)

    def _computed(self, true: Array, answers: Array) -> Array:
        common = self._tree.common_depth(self._nodes[true], self._nodes[answers])
        # A category above all classes is no worse than the worst class.
        heights = np.minimum(self._leaf_depth - common, self._highest)
        return np.where(true == answers, 0, heights / self._highest)

    def of_random_mistakes(self, true: Array) -> Array:
        """For each true position, the mean cost of all the other classes as answers."""
        nodes, is_class = self._nodes[true], true < len(self.classes)
        others = len(self.classes) - is_class
        common = self._tree.summed_common_depths()[nodes] - is_class * self._tree.depths[nodes]
        return np.minimum((self._leaf_depth - common / others) / self._highest, 1)

    def find_category(self, label: str, is_truth: bool) -> int | None:
        """The position of a category that is given by its name or by the end of its path."""
        parts = [loose(part) for part in label.split("/")]
        nodes = self._nodes_by_name.get(loose(label)) or [
            node
            for node in self._nodes_by_name.get(parts[-1], ())
            if list(map(loose, self._tree.path(node)))[-len(parts) :] == parts
        ]
        if len(nodes) > 1:
            paths = listed("/".join(self._tree.path(node)) for node in nodes)
            raise CovariaError(f"the category {label!r} may be {paths}; give its path")
        require(
            not (nodes and is_truth) or self._of_nodes,
            f"{label!r} is a category, but a true label must be a class",
        )
        return len(self.classes) + nodes[0] if nodes else None

    @cached_property
    def _nodes_by_name(self) -> dict[str, list[int]]:
        nodes: dict[str, list[int]] = {}
        for node, name in enumerate(self._tree.names):
            for spelling in {loose(name), loose(self._category_ids[node])} - {""}:
                nodes.setdefault(spelling, []).append(node)
        return nodes

    def name_of(self, position: int) -> str:
        """The class or category at a position."""
        if position < len(self.classes):
            return self.classes[position]
        return self._tree.names[position - len(self.classes)]

    def in_words(self, names: NamesLike) -> Self:
        """The same costs with ids replaced by a names file's words. Labels may then use either."""
        known = read_names(names)
        renamed = super().in_words(known)
        vars(renamed).pop("_nodes_by_name", None)
        renamed._tree = copy.copy(self._tree)
        renamed._tree.names = known.rename(self._tree.names)
        return renamed
