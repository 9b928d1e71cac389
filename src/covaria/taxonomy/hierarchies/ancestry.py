"""Common ancestors in a tree of categories, for any number of pairs at once."""

from collections.abc import Sequence

import numpy as np

from covaria.arrays import Array

type Category = tuple[str, ...]
"""The names that lead from the root, which is left out, to a category."""


class Ancestry:
    """The categories of some classes as nodes, numbered in preorder. Node 0 is the root.

    Attributes:
        names, parents, depths: Of each node.
        homes: Each class's own category.
        order: The classes' positions, sorted by their paths.
    """

    def __init__(self, paths: Sequence[Category]) -> None:
        self.order = np.array(sorted(range(len(paths)), key=paths.__getitem__), np.intp)
        self.homes = np.empty(len(paths), np.intp)
        self.names, self.parents, depths = [""], [0], [0]
        line, previous = [0], paths[0][:0]  # `line` holds the nodes along the previous path.
        for position in self.order.tolist():
            path = paths[position]
            kept = _common_length(previous, path)
            del line[kept + 1 :]
            for name in path[kept:]:
                self.names.append(name)
                self.parents.append(line[-1])
                depths.append(len(line))
                line.append(len(depths) - 1)
            self.homes[position], previous = line[-1], path
        self.depths = np.array(depths, np.int32)
        self._least_depths = _range_minima(self.depths)

    def path(self, node: int) -> Category:
        """The path of a node."""
        names = []
        while node:
            names.append(self.names[node])
            node = self.parents[node]
        return tuple(reversed(names))

    def common_depth(self, a: Array, b: Array) -> Array:
        """The depth of two nodes' lowest common ancestor: the length of their common prefix."""
        # Walking in preorder from one node to the other, the shallowest node after the first is
        # a child of their common ancestor. Two spans of 2^k nodes cover that walk.
        first, last = np.minimum(a, b), np.maximum(a, b)
        start = np.minimum(first + 1, last)
        k = np.frexp(last - start + 1)[1] - 1
        least = np.minimum(self._least_depths[k, start], self._least_depths[k, last + 1 - (1 << k)])
        return least - (first != last)

    def summed_common_depths(self) -> Array:
        """For each node, the sum of `common_depth` with the homes of all classes."""
        # Each category on the node's path adds 1 for every class below it.
        below = np.bincount(self.homes, minlength=len(self.names)).tolist()
        for node in reversed(range(1, len(below))):
            below[self.parents[node]] += below[node]
        sums = [0] * len(below)
        for node in range(1, len(below)):
            sums[node] = sums[self.parents[node]] + below[node]
        return np.array(sums)


def _common_length(a: Category, b: Category) -> int:
    shorter = min(len(a), len(b))
    if a[:shorter] == b[:shorter]:
        return shorter
    return next(at for at in range(shorter) if a[at] != b[at])


def _range_minima(values: Array) -> Array:
    """A sparse table: row k holds the least of the 2^k values from each position on."""
    rows = [values]
    for k in range(len(values).bit_length() - 1):
        row, span = rows[-1].copy(), 1 << k
        row[:-span] = np.minimum(row[:-span], row[span:])
        rows.append(row)
    return np.array(rows)
