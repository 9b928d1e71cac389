"""Warp an image by a homography or an affine map, without aliasing."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel, subroutine
from covaria.errors import look_up, require

MOST_SAMPLES = 16
"""A side of a result pixel gets at most this many samples."""

_REFLECT, _EDGE, _CONSTANT = range(3)
_BORDERS = {"reflect": _REFLECT, "edge": _EDGE}
_CUBIC_SLOPE = -0.75  # Keys' parameter a: the slope of the cubic at a distance of one pixel
_FAR = 1e9  # Positions near the horizon are cut here, so that they fit an integer.


def warp(
    image: Array,
    transform: Array,
    size: Sequence[int] | Array,
    *,
    border: str | float = "reflect",
    cubic: bool = False,
    samples: int | None = None,
) -> Array:
    """Resample an image. Like a sensor's, each new pixel is the mean over its own area.

    Args:
        image: (height, width) or (height, width, channels).
        transform: 3 × 3 or 2 × 3, from the image's pixels to the result's.
        size: The result's (width, height).
        border: What lies outside the image: its mirror image ("reflect"), its outermost pixels
            ("edge"), or a number.
        cubic: Interpolate by cubics, which is sharper, slower, and may overshoot.
        samples: How many samples a side of each new pixel gets. By default, as many as it needs
            to miss no pixel of the image, up to 16.

    Returns:
        float32 on the image's own scale, with its channels.

    Example:
        >>> warp(np.array([[0, 2, 4]]), np.array([[1, 0, 0.5], [0, 1, 0]]), (3, 1)).tolist()
        [[0.0, 1.0, 3.0]]
    """
    homography = np.eye(3)
    homography[: len(transform)] = transform
    invertible = np.isfinite(homography).all() and np.linalg.det(homography) != 0
    require(invertible, "a warp needs a finite, invertible matrix")
    inverse = np.linalg.inv(homography)
    rule = look_up("border", border, _BORDERS) if isinstance(border, str) else _CONSTANT
    outside = 0.0 if isinstance(border, str) else float(border)
    source = np.require(np.atleast_3d(image), np.float32, ["C", "W"])
    out = np.empty((size[1], size[0], source.shape[2]), np.float32)
    totals = np.zeros(source.shape[2])
    _warp(source, inverse, rule, outside, bool(cubic), int(samples or 0), totals, out)
    return out.reshape(out.shape[:2] + image.shape[2:])


@kernel
def _warp(
    source: Array,
    inverse: Array,
    rule: int,
    outside: float,
    cubic: bool,
    samples: int,
    totals: Array,
    out: Array,
) -> None:
    """`totals` holds a zero for each channel. The channels share the work of finding a sample."""
    affine = inverse[2, 0] == 0 and inverse[2, 1] == 0
    across = samples or _samples_needed(inverse, 0, 0, 0)
    down = samples or _samples_needed(inverse, 0, 0, 1)
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            if not (affine or samples):
                across = _samples_needed(inverse, column, row, 0)
                down = _samples_needed(inverse, column, row, 1)
            step_x, step_y = 1 / across, 1 / down
            for j in range(down):
                for i in range(across):
                    x, y, _ = _mapped(
                        inverse, column + (i + 0.5) * step_x - 0.5, row + (j + 0.5) * step_y - 0.5
                    )
                    if cubic:
                        _add_bicubic(source, x, y, rule, outside, totals)
                    else:
                        _add_bilinear(source, x, y, rule, outside, totals)
            for channel in range(len(totals)):
                out[row, column, channel] = totals[channel] * step_x * step_y
                totals[channel] = 0.0


@inline
def _mapped(matrix: Array, x: float, y: float) -> tuple[float, float, float]:
    """Where a homography takes a point, and 1 over its third coordinate."""
    depth = matrix[2, 0] * x + matrix[2, 1] * y + matrix[2, 2]
    scale = 1 / depth if abs(depth) > 1e-100 else 1e100
    new_x = (matrix[0, 0] * x + matrix[0, 1] * y + matrix[0, 2]) * scale
    new_y = (matrix[1, 0] * x + matrix[1, 1] * y + matrix[1, 2]) * scale
    return min(max(new_x, -_FAR), _FAR), min(max(new_y, -_FAR), _FAR), scale


@inline
def _samples_needed(inverse: Array, column: int, row: int, axis: int) -> int:
    """How many source pixels a step of one result pixel along an axis passes over."""
    x, y, scale = _mapped(inverse, column, row)
    # The quotient rule: ∂(u / w) = (∂u − (u / w) ∂w) / w.
    along_x = (inverse[0, axis] - x * inverse[2, axis]) * scale
    along_y = (inverse[1, axis] - y * inverse[2, axis]) * scale
    length = min(math.sqrt(along_x * along_x + along_y * along_y), MOST_SAMPLES)
    return max(1, math.ceil(length - 0.05))  # A turn or a slight zoom needs only one.


@inline
def _add_bilinear(
    source: Array, x: float, y: float, rule: int, outside: float, totals: Array
) -> None:
    height, width, channels = source.shape
    left, top = math.floor(x), math.floor(y)
    to_right, to_bottom = x - left, y - top
    right, bottom = left + 1, top + 1
    if not (0 <= left < width - 1 and 0 <= top < height - 1):
        left, right = _folded(left, width, rule), _folded(right, width, rule)
        top, bottom = _folded(top, height, rule), _folded(bottom, height, rule)
    for channel in range(channels):
        a = _pixel(source, left, top, channel, outside)
        b = _pixel(source, right, top, channel, outside)
        c = _pixel(source, left, bottom, channel, outside)
        d = _pixel(source, right, bottom, channel, outside)
        upper = a + (b - a) * to_right
        lower = c + (d - c) * to_right
        totals[channel] += upper + (lower - upper) * to_bottom


@subroutine
def _add_bicubic(
    source: Array, x: float, y: float, rule: int, outside: float, totals: Array
) -> None:
    height, width, channels = source.shape
    left, top = math.floor(x) - 1, math.floor(y) - 1
    across, down = _cubic_weights(x - left - 1), _cubic_weights(y - top - 1)
    columns = _four_folded(left, width, rule)
    rows = _four_folded(top, height, rule)
    for channel in range(channels):
        total = 0.0
        for j in range(4):
            for i in range(4):
                total += down[j] * across[i] * _pixel(source, columns[i], rows[j], channel, outside)
        totals[channel] += total


@inline
def _cubic_weights(t: float) -> tuple[float, float, float, float]:
    """Keys' weights of the pixels at −1, 0, 1 and 2, for a position t between 0 and 1."""
    a, rest = _CUBIC_SLOPE, 1 - t
    return (
        a * t * rest * rest,
        ((a + 2) * t - (a + 3)) * t * t + 1,
        ((a + 2) * rest - (a + 3)) * rest * rest + 1,
        a * rest * t * t,
    )


@inline
def _four_folded(first: int, length: int, rule: int) -> tuple[int, int, int, int]:
    return (
        _folded(first, length, rule),
        _folded(first + 1, length, rule),
        _folded(first + 2, length, rule),
        _folded(first + 3, length, rule),
    )


@inline
def _folded(index: int, length: int, rule: int) -> int:
    """The row or column of the image that stands for any other, or −1 for the constant."""
    if 0 <= index < length:
        return index
    if rule == _REFLECT:
        index %= 2 * length
        return min(index, 2 * length - 1 - index)
    return min(max(index, 0), length - 1) if rule == _EDGE else -1


@inline
def _pixel(source: Array, x: int, y: int, channel: int, outside: float) -> Any:
    return source[y, x, channel] if x >= 0 and y >= 0 else np.float32(outside)
