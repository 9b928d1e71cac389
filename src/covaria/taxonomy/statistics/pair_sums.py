"""Class sums of any s(k, l), from blocks of image pairs. The time is quadratic in the images."""

from collections.abc import Iterable, Iterator

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.runtime.progress import Progress
from covaria.taxonomy.statistics.class_sums import SHUFFLED_MATRICES, ClassSums
from covaria.taxonomy.statistics.labelling import Labelling, p_value
from covaria.taxonomy.statistics.profiles import Factored, Profiles

type Block = tuple[slice, slice, Array]
"""Rows, columns, and s for each of their pairs. Together, blocks hold every pair k ≤ l once."""


class PairSums(ClassSums):
    """Takes everything that will be needed from each block as it passes."""

    def __init__(self, blocks: Iterable[Block], labelling: Labelling, progress: Progress) -> None:
        images, classes = len(labelling.labels), len(labelling.sizes)
        orders = np.stack([order.astype(np.int32) for order in labelling.permutations()], axis=1)
        to_classes = np.zeros((images, classes))
        copy_similarities = np.zeros(len(labelling.copy_pairs[0]))
        within = np.zeros(orders.shape[1])
        self._shuffled_sums = np.zeros((SHUFFLED_MATRICES, classes, classes))
        groups, weights = labelling.copy_groups, labelling.weights

        done, pairs = 0, images * (images + 1) // 2
        progress("Matching image pairs", done, pairs)
        for rows, columns, block in blocks:
            values = np.ascontiguousarray(block, float if block.dtype.kind == "f" else np.int32)
            corner, scratch = (rows.start, columns.start), np.empty(len(within), values.dtype)
            _add_sums(values, corner, orders, to_classes, self._shuffled_sums)
            _add_within(values, corner, orders, groups, weights, scratch, within)
            _pick_copy_pairs(values, corner, labelling, copy_similarities)
            done += (values.size + len(values)) // 2 if rows == columns else values.size
            progress("Matching image pairs", done, pairs)
        profiles = Profiles(labelling, Factored(to_classes), copy_similarities)
        super().__init__(profiles, p_value(within))

    def shuffled(self) -> Iterator[Array]:
        pairs = np.outer(self.labelling.sizes, self.labelling.sizes)
        return (sums / pairs for sums in self._shuffled_sums)


def _pick_copy_pairs(
    values: Array, corner: tuple[int, int], labelling: Labelling, out: Array
) -> None:
    row = np.minimum(*labelling.copy_pairs) - corner[0]
    column = np.maximum(*labelling.copy_pairs) - corner[1]
    inside = (row >= 0) & (row < values.shape[0]) & (column >= 0) & (column < values.shape[1])
    out[inside] = values[row[inside], column[inside]]


# In these kernels values[r, c] is s(k, m) with (k, m) = corner + (r, c), and only k ≤ m is read.
# orders[k, 0] is image k's label, and the rest of the row is its label in each permutation.


@kernel
def _add_sums(
    values: Array, corner: tuple[int, int], orders: Array, to_classes: Array, shuffled: Array
) -> None:
    for r in range(values.shape[0]):
        for c in range(values.shape[1]):
            k, m, value = corner[0] + r, corner[1] + c, values[r, c]
            if value == 0 or k > m:
                continue
            share = value / 2 if k == m else value  # The diagonal is added from both its sides.
            to_classes[k, orders[m, 0]] += share
            to_classes[m, orders[k, 0]] += share
            for order in range(len(shuffled)):
                i, j = orders[k, order + 1], orders[m, order + 1]
                shuffled[order, i, j] += share
                shuffled[order, j, i] += share


@kernel
def _add_within(
    values: Array,
    corner: tuple[int, int],
    orders: Array,
    copy_groups: Array,
    weights: Array,
    row_sums: Array,
    within: Array,
) -> None:
    """Add to each permutation's weighted sum of s within classes. `row_sums` is scratch space."""
    for r in range(values.shape[0]):
        k = corner[0] + r
        own = orders[k]
        for order in range(len(own)):
            row_sums[order] = 0
        for c in range(values.shape[1]):
            m, value = corner[1] + c, values[r, c]
            if value != 0 and k < m and copy_groups[k] != copy_groups[m]:
                other = orders[m]
                for order in range(len(own)):
                    row_sums[order] += value * (own[order] == other[order])
        for order in range(len(own)):
            within[order] += row_sums[order] * weights[own[order]]
