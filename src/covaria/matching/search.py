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

PANEL = 2 * WIDE
_TILE = 5


class Queries(NamedTuple):
    """Room for some queries, and what the search finds for each."""

    rows: Array  # which packed rows they are
    panels: Array  # (panels, words a row, PANEL)
    panel_bits: Array  # the same memory, and that of the packed words, as int32
    word_bits: Array
    flip: int
    far: Array  # one vector of a value beyond every distance
    nearest: Array  # the packed row of the nearest candidate
    smallest: Array  # the two smallest squared distances, less the query's term
    second: Array

    @classmethod
    def room(cls, packed: Packed, count: int) -> "Queries":
        """Room for up to `count` queries."""
        panel_count, dtype = -(-count // PANEL), packed.words.dtype
        panels = _aligned_zeros((panel_count, packed.words.shape[1], PANEL), dtype)
        floats = dtype == np.float32
        rows, nearest = np.zeros((2, panel_count * PANEL), np.int32)
        smallest, second = np.zeros((2, panel_count * PANEL), dtype)
        far = np.full(WIDE, np.finfo(dtype).max if floats else np.iinfo(dtype).max, dtype)
        bits = panels.view(np.int32), packed.words.view(np.int32)
        return cls(rows, panels, *bits, 0 if floats else QUERY_FLIP, far, nearest, smallest, second)


def _aligned_zeros(shape: tuple[int, int, int], dtype: Any) -> Array:
    """No vector load from such an array straddles two cache lines."""
    size = shape[0] * shape[1] * shape[2]
    padded = np.zeros(size + 16, dtype)
    first = -padded.ctypes.data % 64 // 4
    return padded[first : first + size].reshape(shape)


@subroutine
def arrange(queries: Queries, count: int) -> None:
    """Transpose the first `count` of `queries.rows` into panels."""
    for query in range(count):
        words, panel = queries.word_bits[queries.rows[query]], queries.panel_bits[query // PANEL]
        for word in range(len(words)):
            panel[word, query % PANEL] = words[word] ^ queries.flip


@subroutine
def search(packed: Packed, queries: Queries, count: int, start: int, end: int) -> None:
    """Compare `count` arranged queries with the packed rows from `start` up to `end`."""
    words, norms, far = packed.words, packed.norms, load_wide(queries.far, 0)
    for first in range(0, count, PANEL):
        panel = queries.panels[first // PANEL]
        left = right = far, far, filled(load_wide(queries.nearest, 0), start)
        for top in range(start, end, _TILE):
            # Past the end, the last row stands in, and is ignored below.
            last = end - 1
            row_0, row_1, row_2 = words[top], words[min(top + 1, last)], words[min(top + 2, last)]
            row_3, row_4 = words[min(top + 3, last)], words[min(top + 4, last)]
            dots_0 = dots_1 = dots_2 = dots_3 = dots_4 = filled(far, 0), filled(far, 0)
            for word in range(len(row_0)):
                lanes = load_wide(panel, word * PANEL), load_wide(panel, word * PANEL + WIDE)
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
        _save(queries, first + WIDE, right)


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
