"""The one search kernel: each query's two nearest candidates, and the distance of the third.

A panel of queries lies across the lanes of two vectors. Five candidates at a time pass by it, so
ten sums stay in registers. Distances are kept for one strip of candidates, in the fastest cache.
"""

from typing import Any, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.dot import WIDE, add_dots, filled, load_wide
from covaria.compiled.jit import inline, subroutine
from covaria.compiled.vector import Vector, aligned_zeros, bits, maximum, minimum, select, store
from covaria.matching.kernels.layouts import TILE, Layout

_STRIP = 32 * TILE


class Queries(NamedTuple):
    """Room for some queries, and what the search finds. Distances lack the query's own term."""

    panels: Array  # (panels, words a row, the lanes of two vectors)
    strip: Array  # (candidates, the lanes of two vectors): squared distances
    close: Array  # the rows of the strip that may matter
    far: Array  # one vector of a value beyond every distance
    nearest: Array  # the two nearest candidates, counted from the first
    runner_up: Array
    third: Array  # the third smallest squared distance

    @classmethod
    def room(cls, layout: Layout, count: int) -> "Queries":
        """Room for up to `count` queries, in one panel at least."""
        dtype = layout.terms.dtype
        lanes, limits = WIDE * 4 // dtype.itemsize, np.finfo if dtype.kind == "f" else np.iinfo
        count = max(count + -count % (2 * lanes), 2 * lanes)
        shape = count // (2 * lanes), layout.words.shape[1], 2 * lanes
        return cls(
            aligned_zeros(shape, layout.query_words.dtype),
            aligned_zeros((_STRIP, 2 * lanes), dtype),
            np.zeros(_STRIP, np.intp),
            np.full(lanes, limits(dtype).max, dtype),
            np.zeros(count, f"i{dtype.itemsize}"),
            np.zeros(count, f"i{dtype.itemsize}"),
            np.zeros(count, dtype),
        )


@subroutine
def arrange(layout: Layout, queries: Queries, rows: Array) -> None:
    """Make these rows the queries, by transposing them into panels."""
    _, length, width = queries.panels.shape
    for query in range(len(rows)):
        words, panel = layout.query_words[rows[query]], queries.panels[query // width]
        for word in range(length):
            panel[word, query % width] = words[word]


@subroutine
def search(layout: Layout, queries: Queries, count: int, start: int, end: int) -> None:
    """Compare `count` arranged queries with the rows from `start` up to `end`."""
    strip, close, far = queries.strip, queries.close, load_wide(queries.far, 0)
    half, zero = len(far), filled(load_wide(queries.nearest, 0), 0)
    for first in range(0, count, 2 * half):
        panel = queries.panels[first // (2 * half)]
        left = right = far, far, far, zero, zero
        for top in range(start, end, _STRIP):
            rows, listed = min(_STRIP, end - top), 0
            _measure(panel, layout.words[top:], layout.terms[top:], rows, strip)
            # Few late candidates are among any query's best. Listing them needs no branch.
            for row in range(rows):
                close[listed], (to_left, to_right) = row, _load_both(strip, row, half)
                listed += top == start or bits((to_left < left[2]) | (to_right < right[2])) != 0
            for row in close[:listed]:
                to_left, to_right = _load_both(strip, row, half)
                number = filled(zero, top - start + row)
                left, right = _keep(left, to_left, number), _keep(right, to_right, number)
        _save(queries, first, left)
        _save(queries, first + half, right)


@subroutine
def _measure(panel: Array, words: Array, terms: Array, rows: int, strip: Array) -> None:
    """Fill the strip with the distances from a panel to the first rows, in whole tiles."""
    zero = filled(load_wide(strip, 0), 0)
    for tile in range((rows + TILE - 1) // TILE):
        top = tile * TILE
        dots_0 = dots_1 = dots_2 = dots_3 = dots_4 = zero, zero
        for word in range(words.shape[1]):
            lanes = _load_both(panel, word, len(zero))
            dots_0 = _add_both(dots_0, lanes, words[top, word])
            dots_1 = _add_both(dots_1, lanes, words[top + 1, word])
            dots_2 = _add_both(dots_2, lanes, words[top + 2, word])
            dots_3 = _add_both(dots_3, lanes, words[top + 3, word])
            dots_4 = _add_both(dots_4, lanes, words[top + 4, word])
        _store_both(strip, top, terms, dots_0)
        _store_both(strip, top + 1, terms, dots_1)
        _store_both(strip, top + 2, terms, dots_2)
        _store_both(strip, top + 3, terms, dots_3)
        _store_both(strip, top + 4, terms, dots_4)


@inline
def _load_both(array: Array, row: int, half: int) -> Vector:
    return load_wide(array, 2 * row * half), load_wide(array, (2 * row + 1) * half)


@inline
def _add_both(dots: Vector, lanes: Vector, word: Any) -> Vector:
    return add_dots(dots[0], lanes[0], word), add_dots(dots[1], lanes[1], word)


@inline
def _store_both(strip: Array, row: int, terms: Array, dots: Vector) -> None:
    half, term = len(dots[0]), terms[row]
    store(strip, 2 * row * half, term - 2 * dots[0])
    store(strip, (2 * row + 1) * half, term - 2 * dots[1])


@inline
def _keep(best: Any, distance: Vector, row: Vector) -> Any:
    """Update the three smallest distances and the rows of two. Of equals, the first wins."""
    first, second, third, nearest, runner_up = best
    return (
        minimum(first, distance),
        minimum(second, maximum(first, distance)),
        minimum(third, maximum(second, distance)),
        select(distance < first, row, nearest),
        select(distance < first, nearest, select(distance < second, row, runner_up)),
    )


@inline
def _save(queries: Queries, first: int, best: Any) -> None:
    store(queries.third, first, best[2])
    store(queries.nearest, first, best[3])
    store(queries.runner_up, first, best[4])
