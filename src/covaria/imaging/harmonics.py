"""Weighted sums of a patch's gradients that turn with the patch.

With a gradient g = |g| e^(iθ) at the place r e^(iφ), each term Σ w(r) |g| e^(i(pθ + (m − p)φ))
gains the factor e^(imα) when the patch turns by α. So does any real mixture of terms of one order
m. Order 0 measures size, 1 a direction, and 2 an elongation; m = p = 2 gives the second moments.
"""

import json
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline
from covaria.compiled.vector import LANES, Vector, aligned_zeros, load, splat, square_root, total
from covaria.imaging.gradients import gradient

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


def terms(size: int, order: int) -> Array:
    """(POWERS, RINGS, 5, size, size): each term's complex weight for each channel and sample."""
    y, x = np.indices((size, size)) - (size - 1) / 2
    radius = np.hypot(x, y) / ((size - 1) / 2) * RINGS  # in rings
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


def weight_table(measures: Sequence[Array]) -> Array:
    """`MEASURES` real (5, size, size) weights, in the order in which `sum_gradients` reads them."""
    inner_rows = np.array(measures, np.float32)[:, :, 1:-1]
    blocks = inner_rows.reshape(MEASURES, len(CHANNELS), -1, LANES).transpose(2, 1, 0, 3)
    table = aligned_zeros(blocks.shape, np.float32)
    table[:] = blocks
    return table


@inline
def sum_gradients(patch: Array, table: Array, squared: bool = False) -> tuple[Vector, Vector]:
    """Each measure's terms of even p, and those of odd p, which change sign in a negative.

    With `squared`, the even terms weigh by |g|² rather than |g|, as plain second moments do.
    """
    size, zero = len(patch), splat(0.0)
    even = odd = zero, zero, zero, zero
    for block in range(len(table)):
        weights = table[block]
        x, y = gradient(patch, size + block * LANES, size)
        # x² + y² = |g|², x² − y² = |g|² cos 2θ, and 2xy = |g|² sin 2θ.
        squared_length = x * x + y * y
        scale = splat(1.0) if squared else 1.0 / square_root(squared_length + _TINY)
        even = _add(even, weights[LENGTH], squared_length * scale)
        even = _add(even, weights[COS_2], (x * x - y * y) * scale)
        even = _add(even, weights[SIN_2], 2.0 * x * y * scale)
        odd = _add(odd, weights[COS_1], x)
        odd = _add(odd, weights[SIN_1], y)
    return _totals(even), _totals(odd)


@inline
def _add(sums: Vector, weights: Array, channel: Vector) -> Vector:
    """Add one channel to each measure's sum."""
    return (
        sums[0] + channel * load(weights, 0),
        sums[1] + channel * load(weights, LANES),
        sums[2] + channel * load(weights, 2 * LANES),
        sums[3] + channel * load(weights, 3 * LANES),
    )


@inline
def _totals(sums: Vector) -> Vector:
    return total(sums[0]), total(sums[1]), total(sums[2]), total(sums[3])
