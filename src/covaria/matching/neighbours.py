"""Nearest neighbours and matches between two sets of descriptors, in bounded memory."""

from dataclasses import dataclass

import numpy as np

from covaria.arrays import Array
from covaria.identity import HAMMING
from covaria.matches import Matches
from covaria.matching.kernels.matcher import Matcher
from covaria.matching.kernels.packing import Described, comparable_arrays, metric_of, pack
from covaria.matching.kernels.ratio_test import NO_TEST, squared_ratio
from covaria.matching.kernels.screening import repays_screen


@dataclass(frozen=True, eq=False)
class Neighbours:
    """For each query: its nearest candidate or −1, and the two smallest distances or infinity."""

    index: Array
    distance: Array
    second_distance: Array


def match(
    a: Described,
    b: Described,
    *,
    ratio: float | None = 0.8,
    mutual: bool = True,
    metric: str | None = None,
) -> Matches:
    """Match each descriptor of `a` to its nearest in `b`, by exact search.

    A row of zeros, which a flat patch gives, never matches. Of equally near rows the first wins.

    Args:
        a, b: Described `Features` of one kind, or (n, d) arrays.
        ratio: Keep a match only if its distance is at most this times the second smallest.
            The test needs two candidates and a second distance above 0. None turns it off.
        mutual: Keep a match only if it also holds from `b` to `a`, ratio test included.
        metric: For plain arrays: "euclidean", the default, or "hamming" for bytes that hold
            bits, as ORB's do. `Features` know their own.

    Returns:
        The matches, in the order of `a`.

    Example:
        >>> import covaria
        >>> from skimage.data import stereo_motorcycle
        >>> left, right, _ = stereo_motorcycle()
        >>> a, b = covaria.extract(left), covaria.extract(right)
        >>> matches = covaria.match(a, b)
        >>> shifts = a.centres[matches.pairs[:, 0]] - b.centres[matches.pairs[:, 1]]
        >>> bool((abs(shifts[:, 1]) < 2).mean() > 0.9)  # A stereo pair's matches share rows.
        True
    """
    metric = metric_of([a, b], metric)
    limit = squared_ratio(ratio, metric)
    first, second = comparable_arrays([a, b], metric)
    pairs, smallest, _ = _search(first, second, limit, mutual)
    return Matches(pairs, _distances(smallest, metric))


def nearest_neighbours(queries: Described, candidates: Described) -> Neighbours:
    """Return the nearest candidate of each query. Rows of zeros take no part."""
    metric = metric_of([queries, candidates])
    first, second = comparable_arrays([queries, candidates])
    pairs, smallest, next_smallest = _search(first, second, NO_TEST, mutual=False)
    found = Neighbours(
        index=np.full(len(first), -1),
        distance=np.full(len(first), np.inf, np.float32),
        second_distance=np.full(len(first), np.inf, np.float32),
    )
    rows = pairs[:, 0]
    found.index[rows] = pairs[:, 1]
    found.distance[rows] = _distances(smallest, metric)
    found.second_distance[rows] = _distances(next_smallest, metric)
    return found


def _search(first: Array, second: Array, limit: float, mutual: bool) -> tuple[Array, Array, Array]:
    """The pairs of rows, and the smallest and second smallest squared distance of each."""
    packed = pack([first, second])
    matcher = Matcher.of(packed, limit, repays_screen(len(first), *second.shape))
    found = matcher.matches(np.array([0]), np.array([1]), mutual)
    found = found.take(np.argsort(found["query"], kind="stable"))
    pairs = np.column_stack([packed.rows[found["query"]], packed.rows[found["nearest"]]])
    return pairs, found["smallest"], found["second"]


def _distances(squared: Array, metric: str) -> Array:
    return squared.copy() if metric == HAMMING else np.sqrt(squared)
