"""Gaussian smoothing. Beyond its border an image repeats its outermost pixels."""

import math
from functools import lru_cache

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import LANES, load, store

BLOCK = 4 * LANES
"""The blur handles so many pixels at once, and may touch as many past the end of an image.

Four vectors hide the latency of a multiply-add.
"""

_PAIR = 2 * LANES
_REACH = 3.5  # in σ; the taps beyond hold 0.05% of the weight


def gaussian_blur(image: Array, sigma: float) -> Array:
    """Smooth a (height, width) image; the result is float32."""
    pixels = flat_copy(image)
    return blur_flat(pixels, np.empty_like(pixels), image.shape, sigma)


def flat_copy(image: Array) -> Array:
    """An image's pixels as flat float32, and then `BLOCK` zeros."""
    pixels = np.empty(image.size + BLOCK, np.float32)
    pixels[: image.size].reshape(image.shape)[:] = image
    pixels[image.size :] = 0
    return pixels


def blur_flat(source: Array, target: Array, shape: tuple[int, ...], sigma: float) -> Array:
    """Blur between flat float32 arrays with `BLOCK` spare elements; return the result's view."""
    height, width = shape
    taps = gaussian_taps(sigma)
    _blur(source, target, (height, width), taps, row_buffers(2, width, len(taps)))
    return target[: width * height].reshape(shape)


@lru_cache(maxsize=64)
def gaussian_taps(sigma: float) -> Array:
    """The centre and one side of a sampled Gaussian whose whole sum is 1. Never change them."""
    taps = np.exp(-0.5 * (np.arange(math.ceil(_REACH * sigma) + 1) / sigma) ** 2)
    return (taps / (2 * taps.sum() - 1)).astype(np.float32)


def row_buffers(count: int, width: int, taps: int) -> Array:
    """Rows of zeros with room for the taps on either side."""
    return np.zeros((count, width + 2 * taps + BLOCK), np.float32)


@kernel
def _blur(source: Array, target: Array, shape: tuple[int, int], taps: Array, rows: Array) -> None:
    """Down the columns into two `rows`, and then along each."""
    height, width = shape
    radius = len(taps) - 1
    for y in range(0, height, 2):
        for x in range(0, width, _PAIR):
            _blur_down(source, shape, y, x, taps, rows)
        for down in range(min(2, height - y)):
            row = rows[down]
            leftmost, rightmost = row[radius], row[radius + width - 1]
            for x in range(radius):
                row[x] = leftmost
                row[radius + width + x] = rightmost
            blur_along(row, width, taps, target[(y + down) * width :])


@inline
def _blur_down(
    source: Array, shape: tuple[int, int], y: int, x: int, taps: Array, rows: Array
) -> None:
    """Blur some columns of rows y and y + 1, and store them after the rows' margin.

    Tap k weighs rows y − k and y + k for the upper result, and y + 1 − k and y + 1 + k for the
    lower. Two of those four were loaded for tap k − 1.
    """
    height, width = shape
    in_first_row, in_last_row = x, (height - 1) * width + x
    up = y * width + x
    down = min(up + width, in_last_row)
    above, below = load(source, up, _PAIR), load(source, down, _PAIR)
    upper, lower = taps[0] * above, taps[0] * below
    for weight in taps[1:]:
        up = max(up - width, in_first_row)
        down = min(down + width, in_last_row)
        top, bottom = load(source, up, _PAIR), load(source, down, _PAIR)
        upper += weight * (top + below)
        lower += weight * (above + bottom)
        above, below = top, bottom
    after_margin = len(taps) - 1 + x
    store(rows[0], after_margin, upper)
    store(rows[1], after_margin, lower)


@inline
def blur_along(row: Array, width: int, taps: Array, target: Array) -> None:
    """Blur the pixels that follow a margin of len(taps) − 1. It writes whole blocks."""
    for x in range(0, width, BLOCK):
        before = after = x + len(taps) - 1
        total = taps[0] * load(row, after, BLOCK)
        for weight in taps[1:]:
            before -= 1
            after += 1
            total += weight * (load(row, before, BLOCK) + load(row, after, BLOCK))
        store(target, x, total)
