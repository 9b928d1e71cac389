"""Approximate nearest neighbours of short int8 keys, in a forest of random projection trees.

Each tree halves the keys along random lines until its leaves are small. A key is compared only
with those in its own leaves, so the time for a key grows with the logarithm of their number.
"""

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import LANES, Vector, load, splat, store
from covaria.taxonomy.audit.sketches import KEY_LENGTH

_LEAF_SIZE = 128
_FAR = 2**30


class Tree:
    """Keys in an order in which each run of at most 128 is a leaf."""

    def __init__(self, keys: Array, seed: int) -> None:
        self._keys = keys
        self._order = np.arange(len(keys), dtype=np.int32)
        random, heights = np.random.default_rng(seed), np.empty(len(keys), np.int32)
        self._bounds = np.array([0, len(keys)])
        while np.diff(self._bounds).max() > _LEAF_SIZE:
            starts, ends = self._bounds[:-1], self._bounds[1:]
            # The line through two of a part's own keys follows the way in which they spread.
            through = self._order[random.integers(starts, ends, (2, len(starts)))]
            lines = keys[through[0]].astype(np.int16) - keys[through[1]]
            _halve(keys, lines, self._bounds, heights, self._order)
            self._bounds = np.union1d(self._bounds, (starts + ends) // 2)

    def nearest(self, groups: Array, wanted: Array) -> tuple[Array, Array]:
        """Find, for each wanted key, the nearest one in its leaf that is of another group.

        Returns:
            Each key's neighbour or −1, and their squared distance.
        """
        neighbours = np.full(len(self._keys), -1, np.int32)
        distances = np.full(len(self._keys), _FAR, np.int32)
        leaf = np.zeros((KEY_LENGTH + 2, _LEAF_SIZE), np.float32)
        _search(self._keys, self._order, self._bounds, groups, wanted, leaf, neighbours, distances)
        return neighbours, distances


@kernel
def _halve(keys: Array, lines: Array, bounds: Array, heights: Array, order: Array) -> None:
    """Reorder each part, so that the keys that lie lower along its line come first."""
    for part in range(len(lines)):
        start, end = bounds[part], bounds[part + 1]
        for at in range(start, end):
            height, key = np.int32(0), order[at]
            for axis in range(KEY_LENGTH):
                height = np.int32(height + np.int32(keys[key, axis] * lines[part, axis]))
            heights[at] = height
        _partition_at_middle(heights, order, start, end)


@inline
def _partition_at_middle(heights: Array, order: Array, start: int, end: int) -> None:
    """Hoare's selection of the median, which moves `order` along with `heights`."""
    middle, low, high = (start + end) // 2, start, end - 1
    while low < high:
        pivot, left, right = heights[middle], low, high
        while left <= right:
            while heights[left] < pivot:
                left += 1
            while heights[right] > pivot:
                right -= 1
            if left <= right:
                heights[left], heights[right] = heights[right], heights[left]
                order[left], order[right] = order[right], order[left]
                left += 1
                right -= 1
        if right < middle:
            low = left
        if middle < left:
            high = right


@kernel
def _search(
    keys: Array,
    order: Array,
    bounds: Array,
    groups: Array,
    wanted: Array,
    leaf: Array,
    neighbours: Array,
    distances: Array,
) -> None:
    """`leaf` is scratch space: a column a key, then a row of groups and one of distances.

    All its values are whole numbers below 2²⁴, so the sums are exact on any processor.
    """
    leaf_groups, squares = leaf[KEY_LENGTH], leaf[KEY_LENGTH + 1]
    for part in range(len(bounds) - 1):
        members = order[bounds[part] : bounds[part + 1]]
        if not _any_wanted(members, wanted):
            continue
        for at in range(len(members)):
            leaf_groups[at] = groups[members[at]]
            for axis in range(KEY_LENGTH):
                leaf[axis, at] = keys[members[at], axis]
        for query in range(len(members)):
            if wanted[members[query]]:
                _squared_distances(leaf, query, squares)
                least, nearest = np.float32(_FAR), -1
                for at in range(len(members)):
                    if squares[at] < least and leaf_groups[at] != leaf_groups[query]:
                        least, nearest = squares[at], members[at]
                neighbours[members[query]], distances[members[query]] = nearest, least


@inline
def _any_wanted(members: Array, wanted: Array) -> bool:
    count = 0
    for member in members:
        count += wanted[member]
    return count > 0


@inline
def _squared_distances(leaf: Array, query: int, squares: Array) -> None:
    for at in range(0, _LEAF_SIZE, 4 * LANES):
        # Four sums at once hide the latency of each.
        first = second = third = fourth = splat(0)
        for axis in range(KEY_LENGTH):
            row, value = leaf[axis], splat(leaf[axis, query])
            first += _square(load(row, at) - value)
            second += _square(load(row, at + LANES) - value)
            third += _square(load(row, at + 2 * LANES) - value)
            fourth += _square(load(row, at + 3 * LANES) - value)
        store(squares, at, first)
        store(squares, at + LANES, second)
        store(squares, at + 2 * LANES, third)
        store(squares, at + 3 * LANES, fourth)


@inline
def _square(values: Vector) -> Vector:
    return values * values
