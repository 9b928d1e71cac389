"""Nearest neighbours and matches between two sets of descriptors, in bounded memory."""

from dataclasses import dataclass

import numpy as np

from covaria.arrays import Array
from covaria.matches import Matches
from covaria.matching.kernels.matcher import Matcher
from covaria.matching.kernels.packing import Described, comparable_arrays, pack
from covaria.matching.kernels.ratio_test import NO_TEST, squared_ratio
from covaria.matching.kernels.screening import repays_screen


@dataclass(frozen=True, eq=False)
class Neighbours:
    """For each query: its nearest candidate or −1, and the two smallest distances or infinity."""

    index: Array
    distance: Array
    second_distance: Array


def match(a: Described, b: Described, *, ratio: float | None = 0.8, mutual: bool = True) -> Matches:
    """Match each descriptor of `a` to its nearest in `b`, by exact search.

    A row of zeros, which a flat patch gives, never matches. Of equally near rows the first wins.

    Args:
        a, b: Described `Features` of one kind, or (n, d) arrays.
        ratio: Keep a match only if its distance is at most this times the second smallest.
            The test needs two candidates and a second distance above 0. None turns it off.
        mutual: Keep a match only if it also holds from `b` to `a`, ratio test included.
    """
    limit = squared_ratio(ratio)
    first, second = comparable_arrays([a, b])
    return _matches(first, second, limit, mutual)[0]


def nearest_neighbours(queries: Described, candidates: Described) -> Neighbours:
    """The nearest candidate of each query. Rows of zeros take no part."""
    first, second = comparable_arrays([queries, candidates])
    matches, second_distances = _matches(first, second, NO_TEST, mutual=False)
    found = Neighbours(np.full(len(first), -1), *np.full((2, len(first)), np.inf, np.float32))
    rows = matches.pairs[:, 0]
    found.index[rows], found.distance[rows] = matches.pairs[:, 1], matches.distances
    found.second_distance[rows] = second_distances
    return found


def _matches(first: Array, second: Array, limit: float, mutual: bool) -> tuple[Matches, Array]:
    """The matches, and the second smallest distance of each."""
    packed = pack([first, second])
    matcher = Matcher.of(packed, limit, repays_screen(len(first), *second.shape))
    found = matcher.matches(np.array([0]), np.array([1]), mutual)
    found = found.take(np.argsort(found["query"], kind="stable"))
    pairs = np.column_stack([packed.rows[found["query"]], packed.rows[found["nearest"]]])
    return Matches(pairs, np.sqrt(found["smallest"])), np.sqrt(found["second"])
