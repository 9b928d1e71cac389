"""The Oxford scripts' ways of pairing descriptors, in bounded memory."""

import numpy as np

from covaria.arrays import Array
from covaria.benchmark.protocols.assignment import cheapest_first
from covaria.compiled.dot import squared_distance
from covaria.compiled.jit import kernel
from covaria.matches import Matches
from covaria.matching.kernels.packing import comparable_arrays, pack
from covaria.matching.neighbours import match, nearest_neighbours

_DISTANCES_A_BLOCK = 1 << 19
_FEWEST_ROWS_A_BLOCK = 64
_LEAST_SHARE = 0.05  # A round that pairs less of the rows is not worth repeating.
_FREE = -1


def greedy_matches(a: Array, b: Array) -> tuple[Array, Array]:
    """Pair descriptors one-to-one by rising distance. Return (k, 2) pairs and (k,) distances."""
    # The greedy choice takes every mutually nearest pair, so take them all at once and repeat.
    rows, columns = _described(a), _described(b)
    found, distances = [np.empty((0, 2), np.intp)], [np.empty(0)]
    while fewer := min(len(rows), len(columns)):
        matches = match(a[rows], b[columns], ratio=None)
        if len(matches) < _LEAST_SHARE * fewer:  # Of identical rows, a round takes only one.
            matches = _chained_matches(a[rows], b[columns])
        i, j = matches.pairs.T
        found.append(np.column_stack([rows[i], columns[j]]))
        distances.append(matches.distances)
        rows, columns = np.delete(rows, i), np.delete(columns, j)
    return _ranked(np.concatenate(found), np.concatenate(distances))


def _chained_matches(a: Array, b: Array) -> Matches:
    """All greedy pairs of rows that are not zero, at the cost of three passes over all pairs."""
    packed, size = pack(comparable_arrays([a, b])), len(a) + len(b)
    partners, squares = np.full(size, _FREE, np.intp), np.empty(size, np.float32)
    _follow_chains(packed.padded, len(a), np.empty(size, np.intp), partners, squares)
    i = np.flatnonzero(partners[: len(a)] != _FREE)
    return Matches(np.column_stack([i, partners[i] - len(a)]), np.sqrt(squares[i]))


@kernel
def _follow_chains(
    values: Array, count: int, chain: Array, partners: Array, squares: Array
) -> None:
    """Go from each row to its nearest free one of the other set, until two choose each other.

    This is the nearest-neighbour chain: distances fall along it, so its last two are mutually
    nearest in the end, and the rest stays a valid chain once they are gone. The first `count`
    rows of `values` are one set, and the others are the second.
    """
    for start_row in range(count):
        chain[0], length = start_row, 1
        while partners[start_row] == _FREE:
            row = chain[length - 1]
            nearest, smallest = _FREE, np.inf
            first_other, end = (count, len(values)) if row < count else (0, count)
            for other in range(first_other, end):
                is_free = partners[other] == _FREE
                square = squared_distance(values, row, other) if is_free else np.inf
                if square < smallest:
                    nearest, smallest = other, square
            if nearest == _FREE:  # The other set is used up.
                return
            if length > 1 and nearest == chain[length - 2]:
                partners[row], partners[nearest] = nearest, row
                squares[row] = squares[nearest] = smallest
                length -= 2
            else:
                chain[length] = nearest
                length += 1


def by_ratio(a: Array, b: Array, pairs: Array) -> tuple[Array, Array]:
    """Return the pairs (i, j) where b[j] alone is nearest to a[i], and their distance ratios."""
    found, (i, j) = nearest_neighbours(a, b), pairs.T
    distinct = (found.index[i] == j) & (found.distance[i] < found.second_distance[i])
    return _ranked(
        pairs[distinct], found.distance[i[distinct]] / found.second_distance[i[distinct]]
    )


def closest_pairs(a: Array, b: Array, count: int) -> tuple[Array, Array]:
    """Return the `count` closest of all pairs, many-to-many, and their distances, rising."""
    rows, columns = _described(a), _described(b)
    if not len(rows) or not len(columns):
        return np.empty((0, 2), np.intp), np.empty(0)
    left, right = _distance_factors(a[rows], b[columns])
    # The closest so far, by their places in the whole matrix of distances, which is never held.
    places, squares, limit = np.empty(0, np.intp), np.empty(0, np.float32), np.inf
    step = max(_DISTANCES_A_BLOCK // len(columns), _FEWEST_ROWS_A_BLOCK)
    for start in range(0, len(rows), step):
        block = (left[start : start + step] @ right.T).ravel()
        close = np.flatnonzero(block < limit)
        places = np.concatenate([places, close + start * len(columns)])
        squares = np.concatenate([squares, block[close]])
        if len(squares) > 2 * count:
            limit = np.partition(squares, count)[count]
            places, squares = places[squares <= limit], squares[squares <= limit]
    i, j = np.divmod(places, len(columns))
    pairs, squares = _ranked(np.column_stack([rows[i], columns[j]]), squares)
    return pairs[:count], np.sqrt(squares[:count].clip(0))


def _ranked(pairs: Array, costs: Array) -> tuple[Array, Array]:
    order = cheapest_first(pairs, costs)
    return pairs[order], costs[order]


def _described(descriptors: Array) -> Array:
    """The rows that can match: a row of zeros stands for a patch with nothing to describe."""
    return np.flatnonzero(descriptors.any(axis=1))


def _distance_factors(a: Array, b: Array) -> tuple[Array, Array]:
    """[a ‖a‖² 1] and [−2b 1 ‖b‖²], whose rows' products are the squared distances."""
    # Centring keeps float32 precise, and a whole-numbered centre keeps bytes exact.
    centre = b.mean(axis=0).round() if b.dtype == np.uint8 else b.mean(axis=0)
    a, b = (np.subtract(side, centre, dtype=np.float32) for side in (a, b))
    left = np.column_stack([a, (a * a).sum(axis=1), np.ones(len(a), np.float32)])
    return left, np.column_stack([-2 * b, np.ones(len(b), np.float32), (b * b).sum(axis=1)])
