"""Weighted sums of a patch's gradients that turn with the patch.

With a gradient g = |g| e^(iθ) at the place r e^(iφ), each term Σ w(r) |g| e^(i(pθ + (m − p)φ))
gains the factor e^(imα) when the patch turns by α. So does any real mixture of terms of one order
m. Order 0 measures size, 1 a direction, and 2 an elongation; m = p = 2 gives the second moments.
"""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline
from covaria.compiled.vector import NARROW, Vector, aligned_zeros, load, splat, square_root, total

POWERS = 0, 2, 1, -1
"""The values of p."""

RINGS = 5
"""A radial weight w is linear between so many radii, and falls to 0 at the patch's edge."""

MEASURES = 4
"""`sum_gradients` takes so many weighted sums in one pass."""

FITTED = Path(__file__).with_name("harmonics.json")
"""The mixtures that `scripts/fit_harmonics.py` writes."""

LENGTH, COS_2, SIN_2, COS_1, SIN_1 = CHANNELS = range(5)
"""What a gradient is split into: |g|, |g| cos 2θ, |g| sin 2θ, |g| cos θ and |g| sin θ."""

# |g| e^(ipθ) for each p, as a sum of the channels.
_FROM_CHANNELS = np.array([[1, 0, 0, 0, 0], [0, 1, 1j, 0, 0], [0, 0, 0, 1, 1j], [0, 0, 0, 1, -1j]])
_TINY = 1e-20

REAL, IMAGINARY = 1.0, -1.0
"""The parts of a harmonic, as the factor that each gains when its patch is turned upside down."""


class WeightTable(NamedTuple):
    """The weights in the upper half of a patch, for vectors that cover all that are not zero."""

    weights: Array  # (n, CHANNELS, MEASURES, NARROW)
    starts: Array  # (n, 2): the flat index of each vector, and of its mirror image below


def weighted_radius(size: int) -> float:
    """Where a patch's weights end, in samples from its centre."""
    return (size - 1) / 2


def terms(size: int, order: int) -> Array:
    """(POWERS, RINGS, 5, size, size): each term's complex weight for each channel and sample."""
    y, x = np.indices((size, size)) - (size - 1) / 2
    radius = np.hypot(x, y) / weighted_radius(size) * RINGS  # in rings
    rings = np.maximum(1 - np.abs(radius - np.arange(RINGS)[:, None, None]), 0)  # w(r)
    place_orders = order - np.array(POWERS)  # m − p
    place_phases = np.exp(1j * np.multiply.outer(place_orders, np.arctan2(y, x)))
    return np.einsum("pc,ryx,pyx->prcyx", _FROM_CHANNELS, rings, place_phases)


def harmonic(size: int, order: int, mixture: Array) -> Array:
    """The (5, size, size) complex weights of a (POWERS, RINGS) mixture of terms."""
    return np.tensordot(mixture, terms(size, order))


def single_power(power: int, radial: Array | list[float]) -> Array:
    """The mixture that has one p, with a weight for each ring."""
    return np.outer(np.equal(POWERS, power), radial)


@cache
def fitted_mixtures() -> dict[str, Array]:
    """The contents of `FITTED`, by name."""
    return {name: np.array(rows) for name, rows in json.loads(FITTED.read_bytes()).items()}


def weight_table(measures: Sequence[Array]) -> WeightTable:
    """`MEASURES` real (5, size, size) weights, for `sum_gradients`. The size must be even."""
    left = np.array(measures, np.float32).swapaxes(0, 1)
    size, vectors, starts = left.shape[-1], [], []
    left[..., [0, -1]] = 0  # The outermost samples have no gradient.
    for row in range(1, size // 2):
        while left[:, :, row].any():
            column = min(left[:, :, row].any(axis=(0, 1)).argmax(), size - 1 - NARROW)
            vectors.append(left[:, :, row, column : column + NARROW].copy())
            left[:, :, row, column : column + NARROW] = 0
            starts.append([row * size + column, (size - 1 - row) * size + column])
    weights = aligned_zeros(np.shape(vectors), np.float32)
    weights[:] = vectors
    return WeightTable(weights, np.array(starts, np.intp))


@inline
def sum_gradients(
    patch: Array, table: WeightTable, parts: tuple[float, ...], squared: bool
) -> tuple[Vector, Vector]:
    """Each measure's terms of even p, and those of odd p, which change sign in a negative.

    Args:
        patch, table: Of one size.
        parts: Whether each measure is `REAL` or `IMAGINARY`. So the lower half of the patch is
            mirrored onto the upper, and shares its weights.
        squared: The even terms weigh by |g|² rather than |g|, as plain second moments do.
    """
    size, zero = len(patch), splat(0.0, NARROW)
    even = odd = zero, zero, zero, zero
    for vector in range(len(table.starts)):
        weights = table.weights[vector]
        upper = _channels(patch, table.starts[vector, 0], size, squared)
        lower = _channels(patch, table.starts[vector, 1], -size, squared)
        odd = _add(odd, parts, weights[COS_1], upper[COS_1], lower[COS_1])
        odd = _add(odd, parts, weights[SIN_1], upper[SIN_1], lower[SIN_1])
        even = _add(even, parts, weights[LENGTH], upper[LENGTH], lower[LENGTH])
        even = _add(even, parts, weights[COS_2], upper[COS_2], lower[COS_2])
        even = _add(even, parts, weights[SIN_2], upper[SIN_2], lower[SIN_2])
    return _totals(even), _totals(odd)


@inline
def _channels(patch: Array, at: int, down: int, squared: bool) -> tuple[Vector, ...]:
    """The `CHANNELS` of twice the central differences. `down` leads to the next row."""
    x = load(patch, at + 1, NARROW) - load(patch, at - 1, NARROW)
    y = load(patch, at + down, NARROW) - load(patch, at - down, NARROW)
    # x² + y² = |g|², x² − y² = |g|² cos 2θ, and 2xy = |g|² sin 2θ.
    squared_length = x * x + y * y
    slope, least = (0.0, 1.0) if squared else (1.0, _TINY)  # no branch among the vectors
    scale = 1.0 / square_root(slope * squared_length + least)
    return squared_length * scale, (x * x - y * y) * scale, 2.0 * x * y * scale, x, y


@inline
def _add(
    sums: Vector, parts: tuple[float, ...], weights: Array, upper: Vector, lower: Vector
) -> Vector:
    """Add one channel to each measure's sum."""
    return (
        sums[0] + (upper + parts[0] * lower) * load(weights, 0, NARROW),
        sums[1] + (upper + parts[1] * lower) * load(weights, NARROW, NARROW),
        sums[2] + (upper + parts[2] * lower) * load(weights, 2 * NARROW, NARROW),
        sums[3] + (upper + parts[3] * lower) * load(weights, 3 * NARROW, NARROW),
    )


@inline
def _totals(sums: Vector) -> Vector:
    return total(sums[0]), total(sums[1]), total(sums[2]), total(sums[3])
