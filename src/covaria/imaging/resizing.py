"""Resize an image, and bring its regions back to the original pixels."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.errors import require
from covaria.features import Features


def resize(image: Array, size: Sequence[int], extent: Sequence[float] | None = None) -> Array:
    """Resample an image so that its outline stays in place.

    Along an axis that shrinks, a new pixel is the exact mean over its area. Along one that
    grows, it is interpolated linearly.

    Args:
        image: (height, width) or (height, width, channels).
        size: The result's (width, height).
        extent: The (width, height) of the part that the result shows, from the top left corner.
            By default the whole image.

    Returns:
        A new float32 array on the image's own scale, with its channels.

    Example:
        >>> resize(np.array([[0, 2, 4, 8]]), (2, 1)).tolist()
        [[1.0, 6.0]]
    """
    height, width = image.shape[:2]
    new_width, new_height = map(int, size)
    require(image.size and new_width > 0 and new_height > 0, "an image needs at least one pixel")
    shown_width, shown_height = (width, height) if extent is None else extent
    kind = np.uint8 if image.dtype in (np.uint8, np.bool_) else np.float32
    rows = np.ascontiguousarray(image, kind).reshape(height, -1)
    rows.flags.writeable = False  # Numba compiles once more for each kind of array.
    channels = rows.shape[1] // width
    result = np.empty((new_height, new_width * channels), np.float32)
    _resize(
        rows,
        *_taps(height, new_height, shown_height),
        *_taps(width, new_width, shown_width),
        np.empty(rows.shape[1], np.float32),
        result,
    )
    return result.reshape(new_height, new_width, *image.shape[2:])


@lru_cache(maxsize=256)
def _taps(length: int, new_length: int, extent: float) -> tuple[Array, Array]:
    """For each new pixel: the first old pixel that it reads, and the weights from there on."""
    step = extent / new_length
    # A box one old pixel wide overlaps two of them in the proportions of linear interpolation.
    box = max(step, 1.0)
    starts = (np.arange(new_length) + 0.5) * step - box / 2
    count = min(length, int(box) if step == int(step) else math.ceil(box) + 1)
    first = np.clip(np.floor(starts), 0, length - count).astype(np.uint32)
    pixels = first[:, None] + np.arange(count)
    overlaps = np.minimum(pixels + 1, starts[:, None] + box) - np.maximum(pixels, starts[:, None])
    overlaps[overlaps < 1e-9] = 0
    return first, (overlaps / overlaps.sum(axis=1, keepdims=True)).astype(np.float32)


@kernel
def _resize(
    rows: Array,
    first_row: Array,
    row_weights: Array,
    first_column: Array,
    column_weights: Array,
    line: Array,
    out: Array,
) -> None:
    """Down the columns into one `line`, then along it. Channels are interleaved in a row."""
    # Unsigned indices spare Numba's test for negative ones.
    channels = np.uint64(out.shape[1] // len(first_column))
    taps = np.uint64(column_weights.shape[1])
    for y in range(len(out)):
        for at in range(len(line)):
            line[at] = 0
        for tap in range(row_weights.shape[1]):
            row, weight = rows[first_row[y] + tap], row_weights[y, tap]
            for at in range(len(line)):
                line[at] += weight * np.float32(row[at])
        target = out[y]
        for channel in range(channels):
            for x in range(np.uint64(len(first_column))):
                source = np.uint64(first_column[x]) * channels + channel
                total = np.float32(0)
                for offset in range(taps):
                    total += column_weights[x, offset] * line[source + offset * channels]
                target[x * channels + channel] = total


def rescaled(features: Features, size: tuple[int, int], new_size: tuple[int, int]) -> Features:
    """The features of an image of `size`, in that image resized to `new_size`."""
    if size == new_size:
        return features
    scale = np.divide(new_size, size)
    frames = features.frames * scale[:, None]
    frames[:, :, 2] += (scale - 1) / 2  # The corner (−0.5, −0.5) stays where it is.
    return replace(features, frames=frames, image_size=new_size)
