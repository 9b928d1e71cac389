"""Warp an image by a homography or an affine map, without aliasing."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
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
    planes = []
    for plane in np.moveaxis(np.atleast_3d(image), 2, 0):
        source = np.require(plane, np.float32, ["C", "W"])
        planes.append(np.empty((size[1], size[0]), np.float32))
        _warp(source, inverse, rule, outside, bool(cubic), int(samples or 0), planes[-1])
    return planes[0] if image.ndim == 2 else np.dstack(planes)


@kernel
def _warp(
    source: Array, inverse: Array, rule: int, outside: float, cubic: bool, samples: int, out: Array
) -> None:
    affine = inverse[2, 0] == 0 and inverse[2, 1] == 0
    across = samples or _samples_needed(inverse, 0, 0, 0)
    down = samples or _samples_needed(inverse, 0, 0, 1)
    for row in range(out.shape[0]):
        for column in range(out.shape[1]):
            if not (affine or samples):
                across = _samples_needed(inverse, column, row, 0)
                down = _samples_needed(inverse, column, row, 1)
            step_x, step_y = 1 / across, 1 / down
            total = 0.0
            for j in range(down):
                for i in range(across):
                    x, y, _ = _mapped(
                        inverse, column + (i + 0.5) * step_x - 0.5, row + (j + 0.5) * step_y - 0.5
                    )
                    if cubic:
                        total += _bicubic(source, x, y, rule, outside)
                    else:
                        total += _bilinear(source, x, y, rule, outside)
            out[row, column] = total * step_x * step_y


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
def _bilinear(source: Array, x: float, y: float, rule: int, outside: float) -> float:
    left, top = math.floor(x), math.floor(y)
    if 0 <= left < source.shape[1] - 1 and 0 <= top < source.shape[0] - 1:
        a, b = source[top, left], source[top, left + 1]
        c, d = source[top + 1, left], source[top + 1, left + 1]
    else:
        a = _pixel(source, left, top, rule, outside)
        b = _pixel(source, left + 1, top, rule, outside)
        c = _pixel(source, left, top + 1, rule, outside)
        d = _pixel(source, left + 1, top + 1, rule, outside)
    upper = a + (b - a) * (x - left)
    lower = c + (d - c) * (x - left)
    return upper + (lower - upper) * (y - top)


@inline
def _bicubic(source: Array, x: float, y: float, rule: int, outside: float) -> float:
    left, top = math.floor(x) - 1, math.floor(y) - 1
    across, down = _cubic_weights(x - left - 1), _cubic_weights(y - top - 1)
    total = 0.0
    if 0 <= left < source.shape[1] - 3 and 0 <= top < source.shape[0] - 3:
        for j in range(4):
            for i in range(4):
                total += down[j] * across[i] * source[top + j, left + i]
    else:
        for j in range(4):
            for i in range(4):
                total += down[j] * across[i] * _pixel(source, left + i, top + j, rule, outside)
    return total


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
def _pixel(source: Array, x: int, y: int, rule: int, outside: float) -> Any:
    height, width = source.shape
    if rule == _REFLECT:
        x, y = x % (2 * width), y % (2 * height)
        return source[min(y, 2 * height - 1 - y), min(x, 2 * width - 1 - x)]
    if rule == _EDGE or (0 <= x < width and 0 <= y < height):
        return source[min(max(y, 0), height - 1), min(max(x, 0), width - 1)]
    return np.float32(outside)
