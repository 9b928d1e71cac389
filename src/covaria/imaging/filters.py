"""Gaussian smoothing. Beyond its border an image repeats its outermost pixels."""

import math
from functools import lru_cache

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel, subroutine
from covaria.compiled.vector import LANES, load, splat, store

BLOCK = 4 * LANES
"""The blur handles so many pixels at once, and may touch as many past the end of an image."""

_REACH = 3.5  # in σ; the taps beyond hold 0.05% of the weight


def gaussian_blur(image: Array, sigma: float) -> Array:
    """Smooth a (height, width) image; the result is float32."""
    pixels = np.empty(image.size + BLOCK, np.float32)
    pixels[: image.size].reshape(image.shape)[:] = image
    pixels[image.size :] = 0
    return blur_flat(pixels, np.empty_like(pixels), image.shape, sigma)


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
    blur_rows(source, target, shape, (0, shape[0]), taps, rows)


@subroutine
def blur_rows(
    source: Array,
    target: Array,
    shape: tuple[int, int],
    span: tuple[int, int],
    taps: Array,
    rows: Array,
) -> None:
    """`blur_flat` for kernels, of a span of rows: down the columns into two `rows`, then along."""
    height, width = shape
    first_row, end_row = span
    radius = len(taps) - 1
    for y in range(first_row, end_row, 2):
        for x in range(0, width, 2 * LANES):
            _blur_down(source, shape, y, x, taps, rows)
        for down in range(min(2, end_row - y)):
            row = rows[down]
            leftmost, rightmost = row[radius], row[radius + width - 1]
            for x in range(radius):
                row[x] = leftmost
                row[radius + width + x] = rightmost
            # The last block spills over, and the row after a span belongs to another thread.
            spills = y + down + 1 < end_row or end_row == height
            blur_along(row, width, taps, target[(y + down) * width :], spills)


@inline
def _blur_down(
    source: Array, shape: tuple[int, int], y: int, x: int, taps: Array, rows: Array
) -> None:
    """Blur two vectors, a and b, of rows y and y + 1, and store them after the rows' margin.

    Tap k weighs rows y − k and y + k for the upper result, and y + 1 − k and y + 1 + k for the
    lower. Two of those four were loaded for tap k − 1.
    """
    height, width = shape
    in_first_row, in_last_row = x, (height - 1) * width + x
    up = y * width + x
    down = min(up + width, in_last_row)
    above_a, above_b = load(source, up), load(source, up + LANES)
    below_a, below_b = load(source, down), load(source, down + LANES)
    tap = splat(taps[0])
    upper_a, upper_b = tap * above_a, tap * above_b
    lower_a, lower_b = tap * below_a, tap * below_b
    for weight in taps[1:]:
        tap = splat(weight)
        up = max(up - width, in_first_row)
        down = min(down + width, in_last_row)
        top_a, top_b = load(source, up), load(source, up + LANES)
        bottom_a, bottom_b = load(source, down), load(source, down + LANES)
        upper_a += tap * (top_a + below_a)
        upper_b += tap * (top_b + below_b)
        lower_a += tap * (above_a + bottom_a)
        lower_b += tap * (above_b + bottom_b)
        above_a, above_b = top_a, top_b
        below_a, below_b = bottom_a, bottom_b
    after_margin = len(taps) - 1 + x
    store(rows[0], after_margin, upper_a)
    store(rows[0], after_margin + LANES, upper_b)
    store(rows[1], after_margin, lower_a)
    store(rows[1], after_margin + LANES, lower_b)


@inline
def blur_along(row: Array, width: int, taps: Array, target: Array, spills: bool) -> None:
    """Blur the pixels that follow a margin of len(taps) − 1.

    If it `spills`, it writes up to a `BLOCK` past the width. If not, the width is at least that.
    """
    for block in range(0, width, BLOCK):
        x = block if spills else min(block, width - BLOCK)
        # Four independent sums hide the latency of a multiply-add.
        before = after = x + len(taps) - 1
        tap = splat(taps[0])
        a, b = tap * load(row, after), tap * load(row, after + LANES)
        c, d = tap * load(row, after + 2 * LANES), tap * load(row, after + 3 * LANES)
        for weight in taps[1:]:
            tap = splat(weight)
            before -= 1
            after += 1
            a += tap * (load(row, before) + load(row, after))
            b += tap * (load(row, before + LANES) + load(row, after + LANES))
            c += tap * (load(row, before + 2 * LANES) + load(row, after + 2 * LANES))
            d += tap * (load(row, before + 3 * LANES) + load(row, after + 3 * LANES))
        store(target, x, a)
        store(target, x + LANES, b)
        store(target, x + 2 * LANES, c)
        store(target, x + 3 * LANES, d)
