"""Descriptors as the words that the search multiplies. `compiled.dot` lists the kinds of word."""

import math
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.processor import HAS_UDOT, HAS_VNNI
from covaria.errors import require

TILE = 5  # The search reads this many rows at a time, so spare rows follow the last.
PAIR_NORM = 26_000  # 3 · 26,000² fits 32 bits with a sign.
SHORT_NORM, SHORT_VALUE = 127, 90  # 2 · 127² and 2 · (90 + 90) · 90 fit 16 bits with a sign.
MOST_SHORT_ROWS = 2**15  # The search counts candidates in lanes as wide as its sums.
_LARGEST_SQUARE = 1e36  # Squared distances of larger floats could overflow.
_SAMPLE = 512


class Encoding(NamedTuple):
    """Descriptors, or coarse copies of them, ready for the search.

    For a query q and a candidate c, ‖q − c‖² = query_terms[q] + terms[c] − 2 · dot, where dot is
    that of query_words[q] and words[c]. Between coarse copies, (‖q − c‖ − margin) · unit is a
    lower bound of the descriptors' distance.
    """

    words: Array
    terms: Array
    query_words: Array
    query_terms: Array
    unit: float = 1.0
    margin: float = -math.inf  # After an exact search, no third candidate can matter.


def exact_encoding(values: Array) -> Encoding:
    """The descriptors themselves: bytes, or float32."""
    if values.dtype != np.uint8:
        return _float_encoding(values)
    if not (HAS_VNNI or HAS_UDOT):
        return pair_encoding(values)
    unsigned = _padded(values, 4, np.uint8)
    norms = _squared_norms(unsigned)
    if HAS_UDOT:
        return Encoding(unsigned.view(np.int32), norms, unsigned.view(np.uint32), norms)
    # q · c = q · (c − 128) + 128 Σq, so the shift to signed bytes is exact.
    query_terms = norms - 256 * unsigned.sum(axis=1, dtype=np.int32)
    signed = unsigned ^ 128  # c − 128 in two's complement
    return Encoding(signed.view(np.int32), norms, unsigned.view(np.uint32), query_terms)


def pair_encoding(values: Array) -> Encoding:
    """Whole numbers, in rows no longer than `PAIR_NORM`."""
    parts = _padded(values, 2, np.int16)
    norms = _squared_norms(parts)
    return Encoding(parts.view(np.int32), norms, parts.view(np.int32), norms)


def short_encoding(values: Array) -> Encoding:
    """Whole numbers up to ±`SHORT_VALUE`, in rows no longer than `SHORT_NORM`, a byte each."""
    if HAS_UDOT:  # Its sums have 32 bits at no cost, and a shift changes no distance.
        return exact_encoding((values + SHORT_VALUE).astype(np.uint8))
    signed = _padded(values, 2, np.int8)
    floats = signed.astype(np.float32)  # They hold these sums exactly, and add them far faster.
    norms = np.einsum("ij,ij->i", floats, floats).astype(np.int32)
    sums = np.einsum("ij->i", floats).astype(np.int32)
    # Queries are shifted to be unsigned, which adds SHORT_VALUE · Σc to the dot product. Taking
    # off SHORT_NORM² centres the range of ‖c‖² − 2 q · c, so only sums on the way wrap around.
    unsigned = signed.view(np.uint8) + np.uint8(SHORT_VALUE)
    terms = norms + 2 * SHORT_VALUE * sums - SHORT_NORM**2
    # Each pair of bytes stands in both halves of a 32-bit word, which is broadcast to all lanes.
    twice = (signed.view(np.uint16) * np.uint32(0x0001_0001)).view(np.int32)
    return Encoding(twice, terms.astype(np.int16), unsigned.view(np.uint16), norms + SHORT_NORM**2)


def sample_of(values: Array) -> Array:
    """Some hundreds of evenly spread rows."""
    return values[:: max(len(values) // _SAMPLE, 1)]


def _float_encoding(values: Array) -> Encoding:
    # Far from the origin, ‖q‖² + ‖c‖² − 2 q · c would lose the distance in rounding. A shift by
    # whole numbers keeps the sums exact for bytes that come as floats, as OpenCV's do.
    words, sample = _padded(values, 1, np.float32), sample_of(values)
    centre = np.round(sample.sum(axis=0, dtype=np.float64) / max(len(sample), 1))
    words[: len(values)] -= centre.astype(np.float32)
    norms = np.einsum("ij,ij->i", words, words)
    require(norms.max() < _LARGEST_SQUARE, "descriptor values are too large to match")
    return Encoding(words, norms, words, norms)


def _padded(values: Array, per_word: int, dtype: type) -> Array:
    count, length = values.shape
    whole_words = math.ceil(length / per_word)
    parts: Array = np.zeros((count + TILE - 1, whole_words * per_word), dtype)
    parts[:count, :length] = values
    return parts


def _squared_norms(parts: Array) -> Array:
    return np.einsum("ij,ij->i", parts, parts, dtype=np.int32)
