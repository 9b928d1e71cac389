"""The class tree: average linkage, its Newick form, the support of its branches, and groups."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.cluster import hierarchy
from scipy.spatial.distance import squareform

from covaria.arrays import Array
from covaria.sources.labels import listed
from covaria.taxonomy.newick import quote
from covaria.taxonomy.statistics.labelling import membership
from covaria.taxonomy.statistics.scores import upper

# The most alike pair is joined at this height, so that no branch has length 0.
_LOWEST_JOIN = 0.05
_FIRM_SUPPORT = 0.5
LEAST_OVERLAP = 0.75
"""A group counts as stable from this mean Jaccard index (Hennig 2008)."""


@dataclass(frozen=True, repr=False)
class Group:
    """Classes that look alike.

    Attributes:
        support: The share of resampled trees with exactly this branch.
        overlap: The mean Jaccard index with the nearest group of each resampled tree, which
            one stray class in a large group hardly lowers.
    """

    classes: tuple[str, ...]
    support: float
    overlap: float

    def __repr__(self) -> str:
        return f"Group({listed(self.classes)}; overlap {self.overlap:.0%})"


@dataclass(frozen=True, eq=False, repr=False)
class Tree:
    """A binary tree over C classes. Nodes below C are leaves, and node C + i is join i.

    Attributes:
        classes: The leaves' names.
        linkage: (C − 1, 4), as `scipy.cluster.hierarchy` has it: two nodes, a height, a size.
        distances: What was clustered, for each pair of classes in SciPy's condensed order.
        support: (C − 1,). For each join, the share of resampled trees that hold its branch.
        resampled: The linkages of those trees.
        alike_pairs: (k, 2) classes that are significantly alike, if that was tested.
    """

    classes: tuple[str, ...]
    linkage: Array
    distances: Array
    support: Array | None = None
    resampled: tuple[Array, ...] = ()
    alike_pairs: Array | None = None

    @classmethod
    def from_matrix(cls, classes: Iterable[str], similarities: Array) -> Self:
        """Return the average-linkage tree, with distances from 0.05 to 1 for the least alike."""
        similarities = np.asarray(similarities)
        distances = _distances(upper(similarities) + upper(similarities.T))
        return cls(tuple(classes), hierarchy.linkage(distances, "average"), distances)

    @property
    def joins(self) -> list[list[int]]:
        """The two nodes of each join, lowest first."""
        return self.linkage[:, :2].astype(int).tolist()

    @property
    def heights(self) -> Array:
        """(2C − 1,): each node's height."""
        return np.concatenate([np.zeros(len(self.classes)), self.linkage[:, 2]])

    @property
    def order(self) -> Array:
        """The classes' positions in the order of the leaves."""
        return hierarchy.leaves_list(self.linkage)

    @property
    def rows(self) -> Array:
        """(2C − 1,): where to draw each node. The leaves are at 0, 1, ... in their order."""
        rows = np.empty(2 * len(self.classes) - 1)
        rows[self.order] = np.arange(len(self.classes))
        for node, (top, bottom) in enumerate(self.joins, len(self.classes)):
            rows[node] = (rows[top] + rows[bottom]) / 2
        return rows

    @property
    def firm(self) -> Array:
        """(C − 1,): whether at least half of the resampled trees hold each join's branch."""
        if self.support is None:
            return np.ones(len(self.linkage), bool)
        return self.support >= _FIRM_SUPPORT

    def branches(self) -> Iterator[tuple[Array, Array]]:
        """Yield the leaves on the two sides of each join."""
        leaves = {leaf: np.array([leaf]) for leaf in range(len(self.classes))}
        for node, (left, right) in enumerate(self.joins, len(self.classes)):
            sides = leaves.pop(left), leaves.pop(right)
            leaves[node] = np.concatenate(sides)
            yield sides

    def newick(self) -> str:
        """Return the tree with branch lengths, and each branch's support as its label."""
        heights, texts = self.heights, dict(enumerate(map(quote, self.classes)))
        for join, children in enumerate(self.joins):
            node = len(self.classes) + join
            parts = (f"{texts.pop(at)}:{heights[node] - heights[at]:.6g}" for at in children)
            is_root = node == len(heights) - 1
            label = "" if self.support is None or is_root else f"{self.support[join]:.2f}"
            texts[node] = f"({','.join(parts)}){label}"
        return texts.popitem()[1] + ";"

    def supported_by(self, resampled: Iterable[Array]) -> Self:
        """Return the tree with support from symmetric similarity matrices of resampled images."""
        own = _branch_keys(self.linkage)
        linkages = tuple(hierarchy.linkage(_distances(upper(one)), "average") for one in resampled)
        support = np.mean([np.isin(own, _branch_keys(other)) for other in linkages], axis=0)
        # Among equal distances the order of joins is arbitrary, however often it recurs.
        heights, above = self.heights, np.full(2 * len(self.classes) - 1, np.inf)
        above[self.joins] = self.linkage[:, 2:3]
        support[np.isclose(above, heights, rtol=1e-9)[len(self.classes) :]] = 0
        return replace(self, support=support, resampled=linkages)

    def cut(self, count: int) -> Array:
        """Return each class's cluster, from 0, when the tree is cut into at most `count`."""
        return hierarchy.fcluster(self.linkage, count, "maxclust") - 1

    def groups(self) -> list[Group]:
        """Return the branches of the cut with the best mean silhouette that the data supports.

        Where the tree has support, a group needs an overlap of 0.75 and a significantly alike pair.
        """
        return list(self._groups)

    @cached_property
    def _groups(self) -> list[Group]:
        count, cut = len(self.classes), self._best_cut()
        if cut is None:
            return []
        sizes, groups = np.bincount(cut), {}
        others = (hierarchy.fcluster(other, len(sizes), "maxclust") for other in self.resampled)
        overlaps = [_best_jaccard(cut, other) for other in others] or [np.full(len(sizes), np.nan)]
        for join, sides in enumerate(self.branches()):
            leaves = np.concatenate(sides)
            cluster = cut[leaves[0]]
            if len(leaves) == sizes[cluster] < count:
                groups[cluster] = Group(
                    tuple(self.classes[leaf] for leaf in leaves),
                    np.nan if self.support is None else float(self.support[join]),
                    float(np.mean([overlap[cluster] for overlap in overlaps])),
                )
        if self.alike_pairs is not None:
            first, second = cut[self.alike_pairs.T]
            groups = {at: groups[at] for at in groups.keys() & first[first == second].tolist()}
        found = (groups[cluster] for cluster in sorted(groups))
        return [group for group in found if not group.overlap < LEAST_OVERLAP]

    def _best_cut(self) -> Array | None:
        """Of the cuts into at most 2√C parts, that with the best silhouette, if it is above 0."""
        count = len(self.classes)
        cuts = [self.cut(parts) for parts in range(2, min(count - 1, round(2 * count**0.5)) + 1)]
        if not cuts:
            return None
        # Each cut joins parts of the finest, so the distances need to be summed only once.
        to_finest = membership(cuts[-1]) @ squareform(self.distances)
        one_of_each = np.unique(cuts[-1], return_index=True)[1]
        scores = [_silhouette(membership(cut[one_of_each]) @ to_finest, cut) for cut in cuts]
        return cuts[np.argmax(scores)] if max(scores) > 0 else None

    def __repr__(self) -> str:
        if self.support is None:
            return f"Tree({len(self.classes):,} classes)"
        firm = np.count_nonzero(self.firm[:-1])
        return f"Tree({len(self.classes):,} classes, {firm:,} branches with 50% support or more)"


def _distances(similarities: Array) -> Array:
    highest, span = float(similarities.max()), float(np.ptp(similarities)) or 1
    distances = np.subtract(highest, similarities, dtype=np.float64)
    distances *= (1 - _LOWEST_JOIN) / span
    distances += _LOWEST_JOIN
    return distances


def _branch_keys(linkage: Array) -> Array:
    """For each join, a number that depends only on the set of its leaves."""
    keys = np.random.default_rng(0).integers(2**62, size=len(linkage) + 1).tolist()
    for left, right in linkage[:, :2].astype(int).tolist():
        keys.append(keys[left] ^ keys[right])
    return np.array(keys[len(linkage) + 1 :])


def _best_jaccard(clusters: Array, others: Array) -> Array:
    shared = np.zeros((clusters.max() + 1, others.max() + 1))
    np.add.at(shared, (clusters, others), 1)
    return (shared / (shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared)).max(axis=1)


def _silhouette(sums: Array, clusters: Array) -> float:
    """Rousseeuw's mean silhouette. `sums[c, i]` is the sum of distances from i to cluster c."""
    sizes, everyone = np.bincount(clusters), np.arange(len(clusters))
    if len(sizes) < 2:
        return -1
    own = sums[clusters, everyone] / np.maximum(sizes[clusters] - 1, 1)
    sums[clusters, everyone] = np.inf
    other = (sums / sizes[:, None]).min(axis=0)
    return float(np.mean((other - own) / np.maximum(own, other) * (sizes[clusters] > 1)))
