"""The one search kernel: each query's two nearest candidates, in bytes or in floats.

A panel of queries lies across the lanes of two vectors. Five candidates at a time pass by it,
so ten sums, and each query's two smallest distances, stay in registers. No distance is stored.
"""

from typing import Any, NamedTuple

import numpy as np

from covaria.compiled.dot import WIDE, add_dots, filled, load_wide
from covaria.compiled.jit import inline, subroutine
from covaria.compiled.vector import Vector, maximum, minimum, select, store
from covaria.features import Array
from covaria.matching.packing import QUERY_FLIP, Packed

_TILE = 5


class Queries(NamedTuple):
    """Room for some queries, and what the search finds for each."""

    rows: Array  # which packed rows they are
    panels: Array  # (panels, words a row, the lanes of two vectors)
    panel_bits: Array  # the same memory, and that of the packed words, as integers
    word_bits: Array
    flip: int
    far: Array  # one vector of a value beyond every distance
    nearest: Array  # the nearest candidate, counted from the first
    smallest: Array  # the two smallest squared distances, less the query's term
    second: Array

    @classmethod
    def room(cls, packed: Packed, count: int) -> "Queries":
        """Room for up to `count` queries."""
        dtype = packed.norms.dtype
        lanes, floats = WIDE * 4 // dtype.itemsize, dtype == np.float32
        count += -count % (2 * lanes)
        panels = _aligned_zeros((count // (2 * lanes), packed.words.shape[1], 2 * lanes), dtype)
        bits = np.dtype(f"i{dtype.itemsize}")
        return cls(
            np.zeros(count, np.int32),
            panels,
            panels.view(bits),
            packed.words.view(bits),
            0 if floats else QUERY_FLIP,
            np.full(lanes, np.finfo(dtype).max if floats else np.iinfo(dtype).max, dtype),
            np.zeros(count, bits),
            np.zeros(count, dtype),
            np.zeros(count, dtype),
        )


def _aligned_zeros(shape: tuple[int, int, int], dtype: np.dtype[Any]) -> Array:
    """No vector load from such an array straddles two cache lines."""
    size = shape[0] * shape[1] * shape[2] * dtype.itemsize
    padded = np.zeros(size + 64, np.uint8)
    first = -padded.ctypes.data % 64
    return padded[first : first + size].view(dtype).reshape(shape)


@subroutine
def arrange(queries: Queries, count: int) -> None:
    """Transpose the first `count` of `queries.rows` into panels."""
    _, length, width = queries.panels.shape
    step = queries.word_bits.shape[1] // length  # 2 where a word holds one lane's worth twice
    for query in range(count):
        words, panel = queries.word_bits[queries.rows[query]], queries.panel_bits[query // width]
        for word in range(length):
            panel[word, query % width] = words[word * step] ^ queries.flip


@subroutine
def arrange_set(packed: Packed, queries: Queries, index: int) -> None:
    """Make one packed set the queries."""
    start, end = packed.starts[index], packed.starts[index + 1]
    for query in range(end - start):
        queries.rows[query] = start + query
    arrange(queries, end - start)


@subroutine
def search(packed: Packed, queries: Queries, count: int, start: int, end: int) -> None:
    """Compare `count` arranged queries with the packed rows from `start` up to `end`."""
    words, norms = packed.words[start:end], packed.norms[start:end]
    end, far = len(words), load_wide(queries.far, 0)
    half, width = len(far), 2 * len(far)
    for first in range(0, count, width):
        panel = queries.panels[first // width]
        left = right = far, far, filled(load_wide(queries.nearest, 0), 0)
        for top in range(0, end, _TILE):
            # Past the end, the last row stands in, and is ignored below.
            last = end - 1
            row_0, row_1, row_2 = words[top], words[min(top + 1, last)], words[min(top + 2, last)]
            row_3, row_4 = words[min(top + 3, last)], words[min(top + 4, last)]
            dots_0 = dots_1 = dots_2 = dots_3 = dots_4 = filled(far, 0), filled(far, 0)
            for word in range(len(row_0)):
                lanes = load_wide(panel, word * width), load_wide(panel, word * width + half)
                dots_0 = _add_both(dots_0, lanes, row_0[word])
                dots_1 = _add_both(dots_1, lanes, row_1[word])
                dots_2 = _add_both(dots_2, lanes, row_2[word])
                dots_3 = _add_both(dots_3, lanes, row_3[word])
                dots_4 = _add_both(dots_4, lanes, row_4[word])
            left, right = _keep_both(left, right, dots_0, norms, top, end)
            left, right = _keep_both(left, right, dots_1, norms, top + 1, end)
            left, right = _keep_both(left, right, dots_2, norms, top + 2, end)
            left, right = _keep_both(left, right, dots_3, norms, top + 3, end)
            left, right = _keep_both(left, right, dots_4, norms, top + 4, end)
        _save(queries, first, left)
        _save(queries, first + half, right)


@inline
def _add_both(dots: Vector, lanes: Vector, word: Any) -> Vector:
    return add_dots(dots[0], lanes[0], word), add_dots(dots[1], lanes[1], word)


@inline
def _keep_both(left: Any, right: Any, dots: Vector, norms: Array, row: int, end: int) -> Any:
    if row >= end:
        return left, right
    return _keep(left, norms[row] - 2 * dots[0], row), _keep(right, norms[row] - 2 * dots[1], row)


@inline
def _keep(best: Any, distance: Vector, row: int) -> Any:
    """Update the smallest, the second smallest and the nearest row. Of equals, the first wins."""
    smallest, second, nearest = best
    second = minimum(second, maximum(smallest, distance))
    return minimum(smallest, distance), second, select(distance < smallest, row, nearest)


@inline
def _save(queries: Queries, first: int, best: Any) -> None:
    store(queries.smallest, first, best[0])
    store(queries.second, first, best[1])
    store(queries.nearest, first, best[2])
