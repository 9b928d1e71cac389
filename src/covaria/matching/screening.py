"""Rules out most queries by a search on rounded descriptors, where that runs twice as fast.

Rounding moves no distance by more than a known margin. A query that fails the ratio test even
with the margin in its favour fails the exact test too, so no result changes.
"""

import math
from typing import NamedTuple

import numpy as np

from covaria.compiled.dot import HAS_SHORT_SUMS
from covaria.compiled.jit import kernel, subroutine
from covaria.features import Array
from covaria.matching.packing import Packed
from covaria.matching.search import Queries, search

_LARGEST_VALUE = 127
_LARGEST_NORM = 181  # Its square fits 16 bits with a sign.
_LOOSEST_RATIO = 0.75  # Beyond this, too many queries survive.
_FEWEST_WORDS = 32
_SLACK = 0.01  # for the rounding of the margin itself


class Screen(NamedTuple):
    """Rounded descriptors, and the test on them."""

    packed: Packed
    queries: Queries
    ratio: float
    margin: float


def screen_for(exact: Packed, limit: float, count: int) -> Screen | None:
    """A screen for up to `count` queries at the squared ratio `limit`, if one would save time."""
    rows, words = exact.words.shape
    suits = HAS_SHORT_SUMS and exact.words.dtype == np.int32 and rows and words >= _FEWEST_WORDS
    if not suits or limit > _LOOSEST_RATIO**2:
        return None
    values = exact.words.view(np.int16)
    room = _LARGEST_NORM - math.sqrt(values.shape[1]) / 2  # Rounding can add that much.
    scale = min(room / math.sqrt(exact.norms.max()), _LARGEST_VALUE / int(values.max()))
    rounded, norms = np.empty_like(exact.words), np.empty(rows, np.int16)
    error = _round(exact.words, np.float32(scale), rounded, norms)
    packed = exact._replace(words=rounded, norms=norms, query_terms=norms.astype(np.int32))
    return Screen(packed, Queries.room(packed, count), math.sqrt(limit), 2 * error + _SLACK)


@kernel
def _round(words: Array, scale: np.float32, rounded: Array, norms: Array) -> float:
    """Scale and round words of two 16-bit values. Return the farthest that a row moved."""
    half, worst = np.float32(0.5), 0.0
    for row in range(len(words)):
        source, target = words[row], rounded[row]
        norm = error = np.float32(0)
        for word in range(len(source)):
            low = np.float32(np.int32(source[word] & 0xFFFF)) * scale
            high = np.float32(np.int32(source[word] >> 16)) * scale
            near_low, near_high = np.floor(low + half), np.floor(high + half)
            target[word] = (np.int32(near_low) | np.int32(near_high) << 8) * 0x10001
            norm += near_low * near_low + near_high * near_high
            error += (low - near_low) * (low - near_low) + (high - near_high) * (high - near_high)
        norms[row], worst = norm, max(worst, float(error))
    return math.sqrt(worst)


@subroutine
def survivors(screen: Screen, count: int, start: int, end: int, rows: Array) -> int:
    """List the arranged queries that may pass among these candidates; return how many."""
    packed, queries, ratio, margin = screen
    search(packed, queries, count, start, end)
    found = 0
    for query in range(count):
        term = packed.query_terms[queries.rows[query]]
        # d₁ − margin ≤ ratio · (d₂ + margin)
        reach = ratio * math.sqrt(queries.second[query] + term) + (1 + ratio) * margin
        if queries.smallest[query] + term <= reach * reach:
            rows[found] = queries.rows[query]
            found += 1
    return found
