"""The intensity spin image (Lazebnik, Schmid and Ponce 2003).

Element ring · 10 + bin is the share of one of 5 rings that has one of 10 brightnesses.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.descriptors.histograms.pooling import (
    CODES,
    Pooling,
    add_votes,
    triangles,
    vote_buffers,
)
from covaria.descriptors.normalised import (
    DISC,
    DISTANCE,
    RADIUS,
    SIZE,
    NormalisedDescriptor,
    as_rows,
)

_RINGS = 5
_BINS = 10
_SPAN = 2.56  # The bins reach so many deviations from the mean.


def _pooling() -> Pooling:
    rings = triangles(DISTANCE, (np.arange(_RINGS) + 0.5) * RADIUS / _RINGS) * DISC
    shares = triangles(np.arange(CODES) + 0.5, (np.arange(_BINS) + 0.5) * CODES / _BINS).T
    return Pooling.of(rings / rings.sum(axis=(1, 2), keepdims=True), shares)


_POOLING = _pooling()


@dataclass(frozen=True, kw_only=True)
class Spin(NormalisedDescriptor):
    """50 floats: a histogram of brightness for each ring, with sum 1. It needs no orientation."""

    name: ClassVar[str] = "spin"

    def of_normalised(self, patches: Array) -> Array:
        histograms = _POOLING.histograms(len(patches))
        ones, codes = vote_buffers(SIZE)
        _pool(as_rows(patches), _POOLING, ones + 1, codes, histograms)
        return as_rows(histograms[:, :, :_BINS])


@kernel
def _pool(patches: Array, pooling: Pooling, ones: Array, codes: Array, histograms: Array) -> None:
    for index in range(len(patches)):
        patch, energy = patches[index], np.float32(0)
        for at in range(SIZE * SIZE):
            position = patch[at] * np.float32(CODES / (2 * _SPAN)) + np.float32(CODES / 2)
            codes[at] = np.int32(min(max(position, np.float32(0)), np.float32(CODES - 1)))
            energy += patch[at] * patch[at]
        if energy > 0:
            add_votes(pooling, ones, codes, histograms[index])
