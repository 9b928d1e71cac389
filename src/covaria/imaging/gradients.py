"""Gradients of patches, for kernels."""

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline
from covaria.compiled.vector import Vector, absolute, load, maximum, minimum, select, square_root

_TINY = 1e-30


def gaussian_window(size: int, sigma: float) -> Array:
    """(size, size) float32 weights, zero on the outermost samples."""
    squared = np.square(np.indices((size, size)) - (size - 1) / 2).sum(axis=0)
    window = np.exp(-squared / (2 * sigma**2))
    return np.pad(window[1:-1, 1:-1], 1).astype(np.float32)


@inline
def gradient(image: Array, at: int, width: int) -> tuple[Vector, Vector]:
    """Twice the central differences in x and y, from the flat index `at` on."""
    along = load(image, at + 1) - load(image, at - 1)
    return along, load(image, at + width) - load(image, at - width)


@inline
def polar(x: Vector, y: Vector) -> tuple[Vector, Vector]:
    """Length, and direction from the x axis towards the y axis, in turns: 0 to 1 inclusive."""
    length, turns, is_steep = folded_polar(x, y)
    # From the first eighth of the circle to the right one: three reflections.
    turns = select(is_steep, 0.25 - turns, turns)
    turns = select(x < 0.0, 0.5 - turns, turns)
    turns = select(y < 0.0, 1.0 - turns, turns)
    return length, turns


@inline
def folded_polar(x: Vector, y: Vector) -> tuple[Vector, Vector, Vector]:
    """Length, the angle to the nearest axis in turns (0 to 1/8), and whether that is the y axis."""
    run, rise = absolute(x), absolute(y)
    slope = minimum(run, rise) / maximum(maximum(run, rise), _TINY)
    square = slope * slope
    # atan(s) / 2π on 0..1, to within 0.05°, and exact at both ends.
    turns = slope * (0.158394 + square * (-0.046020 + square * 0.012626))
    return square_root(x * x + y * y), turns, rise > run
