"""Greedy one-to-one assignment of candidate pairs."""

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel


def one_to_one(pairs: Array, costs: Array) -> Array:
    """Return the positions of the (k, 2) pairs that are taken, cheapest first."""
    if not len(pairs):
        return np.empty(0, np.intp)
    order = cheapest_first(pairs, costs)
    taken = np.zeros(len(pairs), np.bool_)
    _take_free(pairs[order], np.zeros((pairs.max() + 1, 2), np.bool_), taken)
    return order[taken]


def cheapest_first(pairs: Array, costs: Array) -> Array:
    """Return the order of rising cost. Ties go by the first index, and then by the second."""
    return np.lexsort((_keys(pairs), costs))


def among(pairs: Array, others: Array) -> Array:
    """Return which of the (k, 2) index pairs are rows of `others`."""
    return np.isin(_keys(pairs), _keys(others))


def _keys(pairs: Array) -> Array:
    """One integer for each pair, which sorts as the pairs do."""
    return pairs[:, 0].astype(np.int64) << 32 | pairs[:, 1]


@kernel
def _take_free(pairs: Array, used: Array, taken: Array) -> None:
    for position in range(len(pairs)):
        i, j = pairs[position, 0], pairs[position, 1]
        if not (used[i, 0] or used[j, 1]):
            used[i, 0] = used[j, 1] = taken[position] = True
