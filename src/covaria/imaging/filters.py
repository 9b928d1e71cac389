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
    radius = len(taps) - 1
    for y in range(span[0], span[1], 2):
        for x in range(0, width, 2 * LANES):
            last = (height - 1) * width + x
            _blur_down(source, y * width + x, width, x, last, taps, rows, radius + x)
        for index in range(min(2, span[1] - y)):
            row = rows[index]
            for x in range(radius):
                row[x], row[radius + width + x] = row[radius], row[radius + width - 1]
            # The last block spills over, and the row after a span belongs to another thread.
            spills = y + index + 1 < span[1] or span[1] == height
            blur_along(row, width, taps, target[(y + index) * width :], spills)


@inline
def _blur_down(
    source: Array, at: int, width: int, first: int, last: int, taps: Array, rows: Array, to: int
) -> None:
    """Two vectors of two rows. What one row loads for a tap, the other uses for the next."""
    up, down, tap = at, min(at + width, last), splat(taps[0])
    above_a, above_b = load(source, up), load(source, up + LANES)
    below_a, below_b = load(source, down), load(source, down + LANES)
    upper_a, upper_b, lower_a, lower_b = tap * above_a, tap * above_b, tap * below_a, tap * below_b
    for weight in taps[1:]:
        up, down, tap = max(up - width, first), min(down + width, last), splat(weight)
        top_a, top_b = load(source, up), load(source, up + LANES)
        bottom_a, bottom_b = load(source, down), load(source, down + LANES)
        upper_a += tap * (top_a + below_a)
        upper_b += tap * (top_b + below_b)
        lower_a += tap * (above_a + bottom_a)
        lower_b += tap * (above_b + bottom_b)
        above_a, above_b, below_a, below_b = top_a, top_b, bottom_a, bottom_b
    store(rows[0], to, upper_a)
    store(rows[0], to + LANES, upper_b)
    store(rows[1], to, lower_a)
    store(rows[1], to + LANES, lower_b)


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
            before, after, tap = before - 1, after + 1, splat(weight)
            a += tap * (load(row, before) + load(row, after))
            b += tap * (load(row, before + LANES) + load(row, after + LANES))
            c += tap * (load(row, before + 2 * LANES) + load(row, after + 2 * LANES))
            d += tap * (load(row, before + 3 * LANES) + load(row, after + 3 * LANES))
        store(target, x, a)
        store(target, x + LANES, b)
        store(target, x + 2 * LANES, c)
        store(target, x + 3 * LANES, d)
