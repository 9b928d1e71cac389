"""A region in 30 bytes: enough to match it again and to verify with its frame.

Its descriptor is kept as a word and two bits for each component of the residual. With the best
four levels for a normal variable (Max 1960), they hold 88% of the residual's variance.
"""

import numpy as np

from covaria.arrays import Array
from covaria.features import Features
from covaria.matching.kernels.compact import ZERO, compact_rows
from covaria.search.vocabulary import DIMENSIONS, Vocabulary

REGION = np.dtype(
    [
        ("word", "<u2"),
        ("signs", "u1", DIMENSIONS // 8),
        ("is_large", "u1", DIMENSIONS // 8),
        ("centre", "<u2", 2),  # in steps across the image
        ("shape", "<f2", (2, 2)),  # the frame's A, in 1024ths of the image's longer side
    ]
)

_SMALL, _THRESHOLD, _LARGE = 0.4528, 0.9816, 1.5104  # in deviations
_STEPS = 2**16 - 1
_SHAPE_UNITS = 1024


def pack_regions(features: Features, vocabulary: Vocabulary, points: Array, words: Array) -> Array:
    """Return the `REGION` records of features whose reduced descriptors have these words."""
    size = np.array(features.image_size)
    residuals = points.astype(np.float32) - vocabulary.centres[words]
    regions = np.empty(len(features), REGION)
    regions["word"] = words
    regions["signs"] = np.packbits(residuals > 0, axis=1)
    regions["is_large"] = np.packbits(np.abs(residuals) > _THRESHOLD * vocabulary.spread, axis=1)
    regions["centre"] = np.rint(np.clip((features.centres + 0.5) / size, 0, 1) * _STEPS)
    regions["shape"] = features.frames[:, :, :2] * (_SHAPE_UNITS / size.max())
    return regions


def unpack_regions(regions: Array, vocabulary: Vocabulary, size: tuple[int, int]) -> Features:
    """Return nearly the features that were packed, with their descriptors reduced."""
    signs, is_large = (np.unpackbits(regions[part].ravel()) for part in ("signs", "is_large"))
    small, large = (np.int16(round(level * vocabulary.spread)) for level in (_SMALL, _LARGE))
    residuals = (2 * signs.view(np.int8) - 1) * (small + is_large * (large - small))
    centres = vocabulary.centres.take(regions["word"], axis=0, mode="clip")
    points = compact_rows(centres + (residuals.reshape(-1, DIMENSIONS) - ZERO))
    return Features(frames_of(regions, np.array([size])), np.zeros(len(points)), size, points)


def frames_of(regions: Array, sizes: Array) -> Array:
    """Return (n, 2, 3) frames, given the (width, height) of each region's image or of all."""
    frames = np.empty((2, 3, len(regions)))  # NumPy is quick only along the last axis.
    frames[:, :2] = regions["shape"].transpose(1, 2, 0)
    frames[:, :2] *= np.maximum(*sizes.T) / _SHAPE_UNITS
    frames[:, 2] = regions["centre"].T
    frames[:, 2] = frames[:, 2] / _STEPS * sizes.T - 0.5
    return frames.transpose(2, 0, 1)


def signatures_of(regions: Array) -> Array:
    """Return (n,) uint64: the signs of the residuals."""
    return regions["signs"].view("<u8")[:, 0]
