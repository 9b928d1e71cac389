"""The one search kernel: each query's two nearest candidates, and the distance of the third.

A panel of queries lies across the lanes of two vectors. Five candidates at a time pass by it, so
ten sums stay in registers. Distances are kept for one strip of candidates, in the fastest cache.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.dot import add_dots, filled, load_wide
from covaria.compiled.jit import inline, subroutine
from covaria.compiled.processor import WIDE
from covaria.compiled.vector import Vector, aligned_zeros, bits, maximum, minimum, select, store
from covaria.matching.kernels.encodings import TILE, Encoding

_STRIP = 32 * TILE
# What `_keep` tracks for each query: three squared distances, and the rows of the first two.
_FIRST, _SECOND, _THIRD, _NEAREST, _RUNNER_UP = range(5)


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
    def room(cls, encoding: Encoding, count: int) -> "Queries":
        """Room for up to `count` queries, in one panel at least."""
        dtype = encoding.terms.dtype
        lanes = WIDE * 4 // dtype.itemsize  # A vector has `WIDE` lanes of four bytes.
        width = 2 * lanes
        panels = max(math.ceil(count / width), 1)
        largest = (np.finfo if dtype.kind == "f" else np.iinfo)(dtype).max
        row_type = f"i{dtype.itemsize}"  # Row numbers share the distances' lanes.
        return cls(
            panels=aligned_zeros(
                (panels, encoding.words.shape[1], width), encoding.query_words.dtype
            ),
            strip=aligned_zeros((_STRIP, width), dtype),
            close=np.zeros(_STRIP, np.intp),
            far=np.full(lanes, largest, dtype),
            nearest=np.zeros(panels * width, row_type),
            runner_up=np.zeros(panels * width, row_type),
            third=np.zeros(panels * width, dtype),
        )


@subroutine
def arrange(encoding: Encoding, queries: Queries, rows: Array) -> None:
    """Make these rows the queries, by transposing them into panels."""
    _, length, width = queries.panels.shape
    for query in range(len(rows)):
        words, panel = encoding.query_words[rows[query]], queries.panels[query // width]
        for word in range(length):
            panel[word, query % width] = words[word]


@subroutine
def search(encoding: Encoding, queries: Queries, count: int, start: int, end: int) -> None:
    """Compare `count` arranged queries with the rows from `start` up to `end`."""
    strip, close = queries.strip, queries.close
    far = load_wide(queries.far, 0)
    zero = filled(load_wide(queries.nearest, 0), 0)
    half = len(far)  # of a panel: the left queries fill one vector, and the right ones another
    for first in range(0, count, 2 * half):
        panel = queries.panels[first // (2 * half)]
        left = right = far, far, far, zero, zero
        for top in range(start, end, _STRIP):
            rows = min(_STRIP, end - top)
            _measure(panel, encoding.words[top:], encoding.terms[top:], rows, strip)
            # Few late candidates are among any query's best. Listing them needs no branch.
            listed = 0
            for row in range(rows):
                to_left, to_right = _load_both(strip, row, half)
                improves = (to_left < left[_THIRD]) | (to_right < right[_THIRD])
                close[listed] = row
                listed += top == start or bits(improves) != 0
            for row in close[:listed]:
                to_left, to_right = _load_both(strip, row, half)
                number = filled(zero, top - start + row)
                left = _keep(left, to_left, number)
                right = _keep(right, to_right, number)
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
    store(queries.third, first, best[_THIRD])
    store(queries.nearest, first, best[_NEAREST])
    store(queries.runner_up, first, best[_RUNNER_UP])
