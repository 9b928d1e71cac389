"""Gaussian smoothing. Beyond its border an image repeats its outermost pixels."""

import math

import numpy as np

from covaria.compiled.jit import inline, kernel, subroutine
from covaria.compiled.vector import LANES, load, splat, store
from covaria.features import Array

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
    _blur(source, target, width, height, taps, row_buffer(width, len(taps)))
    return target[: width * height].reshape(shape)


def gaussian_taps(sigma: float) -> Array:
    """The centre and one side of a sampled Gaussian whose whole sum is 1."""
    taps = np.exp(-0.5 * (np.arange(math.ceil(_REACH * sigma) + 1) / sigma) ** 2)
    return (taps / (2 * taps.sum() - 1)).astype(np.float32)


def row_buffer(width: int, taps: int) -> Array:
    """The scratch space that `blur_into` needs."""
    return np.zeros(width + 2 * taps + BLOCK, np.float32)


@kernel
def _blur(source: Array, target: Array, width: int, height: int, taps: Array, row: Array) -> None:
    blur_into(source, target, width, height, taps, row)


@subroutine
def blur_into(
    source: Array, target: Array, width: int, height: int, taps: Array, row: Array
) -> None:
    """`blur_flat` for kernels: a row at a time, down the columns and then along."""
    radius = len(taps) - 1
    inner = row[radius:]
    for y in range(height):
        for x in range(0, width, BLOCK):
            last = (height - 1) * width + x
            _convolve_block(source, y * width + x, width, x, last, taps, inner, x)
        for x in range(radius):
            row[x], inner[width + x] = inner[0], inner[width - 1]
        for x in range(0, width, BLOCK):
            _convolve_block(row, radius + x, 1, 0, len(row), taps, target, y * width + x)


@inline
def _convolve_block(
    source: Array, at: int, step: int, first: int, last: int, taps: Array, target: Array, to: int
) -> None:
    # Four independent sums hide the latency of a multiply-add.
    tap = splat(taps[0])
    a, b = tap * load(source, at), tap * load(source, at + LANES)
    c, d = tap * load(source, at + 2 * LANES), tap * load(source, at + 3 * LANES)
    before = after = at
    for weight in taps[1:]:
        before, after, tap = max(before - step, first), min(after + step, last), splat(weight)
        a += tap * (load(source, before) + load(source, after))
        b += tap * (load(source, before + LANES) + load(source, after + LANES))
        c += tap * (load(source, before + 2 * LANES) + load(source, after + 2 * LANES))
        d += tap * (load(source, before + 3 * LANES) + load(source, after + 3 * LANES))
    store(target, to, a)
    store(target, to + LANES, b)
    store(target, to + 2 * LANES, c)
    store(target, to + 3 * LANES, d)
