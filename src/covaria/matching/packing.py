"""Descriptors laid out for the search kernel."""

from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from covaria.compiled.dot import BYTES_PER_WORD
from covaria.errors import require
from covaria.features import Array, Features, as_descriptors

Described: TypeAlias = Features | ArrayLike

_LONGEST_BYTES = 8192  # Squared distances of longer byte vectors could overflow 32 bits.
_LARGEST_SQUARE = 1e36  # The same for floats.


class Packed(NamedTuple):
    """Several sets of descriptors, end to end, without their all-zero rows.

    For a query q and a candidate c, ‖q − c‖² = query_terms[q] + norms[c] − 2 · dot(q, c), where
    q enters the dot product as words[q] ^ `query_flip`, and c as words[c].
    """

    words: Array  # (rows, words a row), int32 or float32
    norms: Array
    query_terms: Array
    starts: Array  # where each set begins, and where the last one ends
    rows: Array  # each row's index in its own set


QUERY_FLIP = int(np.uint32(0x80808080).view(np.int32)) if BYTES_PER_WORD == 4 else 0
"""Turns a word of signed bytes, x − 128, back into the unsigned x that VNNI takes as a query."""


def comparable_arrays(described: Sequence[Described]) -> list[Array]:
    """The descriptor arrays, checked to be of one kind and length, in one type."""
    named = {item.descriptor_name for item in described if isinstance(item, Features)} - {None}
    require(len(named) < 2, f"cannot match different descriptors: {' and '.join(sorted(named))}")  # type: ignore[arg-type]
    arrays = []
    for item in described:
        values = item.descriptors if isinstance(item, Features) else item
        require(values is not None, "these features have no descriptors: call describe first")
        arrays.append(as_descriptors(values))  # type: ignore[arg-type]
    lengths = sorted({array.shape[1] for array in arrays})
    require(len(lengths) < 2, f"cannot match descriptors of different lengths: {lengths}")
    all_bytes = all(array.dtype == np.uint8 for array in arrays if len(array))
    fits = all_bytes and max(lengths, default=0) <= _LONGEST_BYTES
    return [array.astype(np.uint8 if fits else np.float32, copy=False) for array in arrays]


def pack(arrays: Sequence[Array]) -> Packed:
    """Lay out arrays from `comparable_arrays`."""
    values = np.concatenate(arrays)
    given_starts = np.cumsum([0, *map(len, arrays)])
    # A flat patch gives zeros. It shows nothing, so it must not match another flat patch.
    kept = np.flatnonzero(values.any(axis=1))
    starts = np.searchsorted(kept, given_starts)
    rows = kept - np.repeat(given_starts[:-1], np.diff(starts))
    values = values[kept] if len(kept) < len(values) else values
    packer = _pack_bytes if values.dtype == np.uint8 else _pack_floats
    return Packed(*packer(values), starts, rows)


def _pack_bytes(values: Array) -> tuple[Array, Array, Array]:
    parts = np.zeros((len(values), values.shape[1] + -values.shape[1] % BYTES_PER_WORD), np.int16)
    parts[:, : values.shape[1]] = values
    norms = np.einsum("ij,ij->i", parts, parts, dtype=np.int32)
    if BYTES_PER_WORD == 2:
        return parts.view(np.int32), norms, norms
    # q · c = q · (c − 128) + 128 Σq, so the shift to signed bytes is exact.
    signed = (parts - 128).astype(np.int8)
    return signed.view(np.int32), norms, norms - 256 * parts.sum(axis=1, dtype=np.int32)


def _pack_floats(values: Array) -> tuple[Array, Array, Array]:
    # Far from the origin, ‖q‖² + ‖c‖² − 2 q · c would lose the distance in rounding. A shift by
    # whole numbers keeps the sums exact for bytes that come as floats, as OpenCV's do.
    centre = np.round(values.sum(axis=0, dtype=np.float64) / max(len(values), 1))
    words = np.subtract(values, centre.astype(np.float32), order="C")
    norms = np.einsum("ij,ij->i", words, words)
    require(norms.max(initial=0) < _LARGEST_SQUARE, "descriptor values are too large to match")
    return words, norms, norms
