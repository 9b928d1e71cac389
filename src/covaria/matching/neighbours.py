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
    matcher = _matcher(first, second, limit)
    found = matcher.matches(np.array([0]), np.array([1]), mutual)
    found = found.take(np.argsort(found["query"], kind="stable"))
    pairs = matcher.packed.rows[np.column_stack([found["query"], found["nearest"]])]
    return Matches(pairs, _distances(found["smallest"], metric))


def nearest_neighbours(queries: Described, candidates: Described) -> Neighbours:
    """Return the nearest candidate of each query. Rows of zeros take no part."""
    return TwoWaySearch(queries, candidates).forward()


class TwoWaySearch:
    """Two sets of descriptors, prepared once for searches in either direction."""

    def __init__(self, a: Described, b: Described) -> None:
        self._metric = metric_of([a, b])
        first, second = comparable_arrays([a, b])
        self._counts = len(first), len(second)
        self._matcher = _matcher(first, second, NO_TEST)

    def forward(self) -> Neighbours:
        """Return the nearest in `b` of each row of `a`."""
        return self._nearest(0, np.arange(self._counts[0]))

    def backward(self, rows: Array) -> Neighbours:
        """Return the nearest in `a` of some distinct rows of `b`, which are in ascending order."""
        return self._nearest(1, rows)

    def _nearest(self, side: int, rows: Array) -> Neighbours:
        packed = self._matcher.packed
        start, end = packed.starts[side : side + 2]
        is_asked = np.zeros(self._counts[side], bool)
        is_asked[rows] = True
        queries = start + np.flatnonzero(is_asked[packed.rows[start:end]])
        matches = self._matcher.matches_of(queries, 1 - side)
        places = np.searchsorted(rows, packed.rows[queries[matches["query"]]])
        found = Neighbours(
            index=np.full(len(rows), -1),
            distance=np.full(len(rows), np.inf, np.float32),
            second_distance=np.full(len(rows), np.inf, np.float32),
        )
        found.index[places] = packed.rows[matches["nearest"]]
        found.distance[places] = _distances(matches["smallest"], self._metric)
        found.second_distance[places] = _distances(matches["second"], self._metric)
        return found


def _matcher(first: Array, second: Array, limit: float) -> Matcher:
    return Matcher.of(pack([first, second]), limit, repays_screen(len(first), *second.shape))


def _distances(squared: Array, metric: str) -> Array:
    return squared.copy() if metric == HAMMING else np.sqrt(squared)
