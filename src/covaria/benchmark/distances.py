"""The Oxford scripts' ways of pairing descriptors, in bounded memory."""

from collections.abc import Iterator

import numpy as np

from covaria.errors import require
from covaria.features import Array, Features

_BLOCK = 1 << 19


def comparable_descriptors(a: Features, b: Features) -> tuple[Array, Array]:
    """The descriptors of both, once they are known to be of one kind."""
    require(a.descriptors is not None and b.descriptors is not None, "this needs descriptors")
    assert a.descriptors is not None
    assert b.descriptors is not None
    lengths = a.descriptors.shape[1], b.descriptors.shape[1]
    require(len(set(lengths)) == 1, f"descriptors of lengths {lengths} cannot be compared")
    kinds = {a.descriptor_name, b.descriptor_name} - {None}
    require(len(kinds) < 2, f"{a.descriptor_name} cannot be compared with {b.descriptor_name}")
    return a.descriptors, b.descriptors


def greedy_matches(a: Array, b: Array) -> tuple[Array, Array]:
    """Pair descriptors one-to-one by rising distance: (k, 2) pairs and their (k,) distances."""
    # The greedy choice takes every mutually nearest pair, so take them all at once and repeat.
    rows, columns = _described(a), _described(b)
    found, squares = [np.empty((0, 2), np.intp)], [np.empty(0)]
    while len(rows) and len(columns):
        nearest, square = np.empty(len(rows), np.intp), np.empty(len(rows))
        least = np.full(len(columns), np.inf, np.float32)
        for part, block in _squared_distances(a[rows], b[columns]):
            nearest[part] = block.argmin(axis=1)
            square[part] = block[np.arange(len(block)), nearest[part]]
            np.minimum(least, block.min(axis=0), out=least)
        mutual = np.flatnonzero(square == least[nearest])
        mutual = mutual[np.unique(nearest[mutual], return_index=True)[1]]
        found.append(np.column_stack([rows[mutual], columns[nearest[mutual]]]))
        squares.append(square[mutual])
        rows, columns = np.delete(rows, mutual), np.delete(columns, nearest[mutual])
    return _ranked(np.concatenate(found), np.concatenate(squares))


def closest_pairs(a: Array, b: Array, count: int) -> tuple[Array, Array]:
    """The `count` closest of all pairs, many-to-many, and their distances, rising."""
    rows, columns = _described(a), _described(b)
    places, squares, limit = np.empty(0, np.intp), np.empty(0, np.float32), np.inf
    for part, block in _squared_distances(a[rows], b[columns]):
        close = np.flatnonzero(block < limit)
        places = np.concatenate([places, close + part.start * len(columns)])
        squares = np.concatenate([squares, block.ravel()[close]])
        if len(squares) > 2 * count:
            limit = np.partition(squares, count)[count]
            places, squares = places[squares <= limit], squares[squares <= limit]
    i, j = np.divmod(places, len(columns))
    pairs, distances = _ranked(np.column_stack([rows[i], columns[j]]), squares)
    return pairs[:count], distances[:count]


def rival_distances(a: Array, b: Array, pairs: Array) -> Array:
    """For each pair (i, j), the distance from a[i] to its nearest row of `b` other than j."""
    columns = _described(b)
    squares = np.empty(len(pairs))
    for part, block in _squared_distances(a[pairs[:, 0]], b[columns]):
        block[np.arange(len(block)), np.searchsorted(columns, pairs[part, 1])] = np.inf
        squares[part] = block.min(axis=1)
    return np.sqrt(np.maximum(squares, 0))


def _described(descriptors: Array) -> Array:
    """The rows that can match: a row of zeros stands for a patch with nothing to describe."""
    return np.flatnonzero(descriptors.any(axis=1))


def _ranked(pairs: Array, squares: Array) -> tuple[Array, Array]:
    order = np.lexsort((pairs[:, 1], pairs[:, 0], squares))
    return pairs[order], np.sqrt(np.maximum(squares[order], 0), dtype=np.float64)


def _squared_distances(a: Array, b: Array) -> Iterator[tuple[slice, Array]]:
    """Blocks of whole rows of ‖a − b‖², each as the one product [a ‖a‖² 1]·[−2b 1 ‖b‖²]ᵀ."""
    if not len(b):
        return
    # Centring keeps float32 precise, and a whole-numbered centre keeps bytes exact.
    centre = b.mean(axis=0).round() if b.dtype == np.uint8 else b.mean(axis=0)
    a, b = (np.subtract(side, centre, dtype=np.float32) for side in (a, b))
    left = np.column_stack([a, (a * a).sum(axis=1), np.ones(len(a), np.float32)])
    right = np.column_stack([-2 * b, np.ones(len(b), np.float32), (b * b).sum(axis=1)])
    step = max(_BLOCK // len(b), 64)
    for start in range(0, len(a), step):
        yield slice(start, start + step), left[start : start + step] @ right.T
