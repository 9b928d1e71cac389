"""Greedy one-to-one assignment of candidate pairs."""

import numpy as np

from covaria.compiled.jit import kernel
from covaria.features import Array


def one_to_one(pairs: Array, costs: Array) -> Array:
    """The positions of the (k, 2) pairs that are taken, cheapest first. Ties go by index."""
    if not len(pairs):
        return np.empty(0, np.intp)
    order = np.lexsort((pairs[:, 1], pairs[:, 0], costs))
    taken = np.zeros(len(pairs), np.bool_)
    _take_free(pairs[order], np.zeros((pairs.max() + 1, 2), np.bool_), taken)
    return order[taken]


def among(pairs: Array, others: Array) -> Array:
    """Which of the (k, 2) index pairs are rows of `others`."""
    return np.isin(pairs[:, 0] << 32 | pairs[:, 1], others[:, 0] << 32 | others[:, 1])


@kernel
def _take_free(pairs: Array, used: Array, taken: Array) -> None:
    for position in range(len(pairs)):
        i, j = pairs[position, 0], pairs[position, 1]
        if not (used[i, 0] or used[j, 1]):
            used[i, 0] = used[j, 1] = taken[position] = True
