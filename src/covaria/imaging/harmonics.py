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

FITTED = Path(__file__).with_name("harmonics.json")
"""The mixtures that `scripts/fit_harmonics.py` writes."""

# e^(ipθ) |g| for each p, from the five channels |g|, |g| cos 2θ, |g| sin 2θ, |g| cos θ, |g| sin θ.
_CHANNELS = np.array([[1, 0, 0, 0, 0], [0, 1, 1j, 0, 0], [0, 0, 0, 1, 1j], [0, 0, 0, 1, -1j]])
_TINY = 1e-20


def terms(size: int, order: int) -> Array:
    """(POWERS, RINGS, 5, size, size): each term's complex weight for each channel and sample."""
    y, x = np.indices((size, size)) - (size - 1) / 2
    radius = np.hypot(x, y) / ((size - 1) / 2) * RINGS
    rings = np.maximum(1 - np.abs(radius - np.arange(RINGS)[:, None, None]), 0)
    turns = np.exp(1j * np.multiply.outer(order - np.array(POWERS), np.arctan2(y, x)))
    return np.einsum("pc,ryx,pyx->prcyx", _CHANNELS, rings, turns)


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
    """Four real (5, size, size) weights, in the order in which `sum_gradients` reads them."""
    inner = np.array(measures, np.float32)[:, :, 1:-1].reshape(4, 5, -1, LANES)
    table = aligned_zeros((inner.shape[2], 5, 4, LANES), np.float32)
    table[:] = inner.transpose(2, 1, 0, 3)
    return table


@inline
def sum_gradients(patch: Array, table: Array) -> tuple[Vector, Vector]:
    """Each measure's terms of even p, and those of odd p, which change sign in a negative."""
    size, zero = len(patch), splat(0.0)
    even = odd = zero, zero, zero, zero
    for block in range(len(table)):
        x, y = gradient(patch, size + block * LANES, size)
        squared, weights = x * x + y * y, table[block]
        inverse = 1.0 / square_root(squared + _TINY)
        even = _add(even, weights[0], squared * inverse)
        even = _add(even, weights[1], (x * x - y * y) * inverse)
        even = _add(even, weights[2], 2.0 * x * y * inverse)
        odd = _add(_add(odd, weights[3], x), weights[4], y)
    return _totals(even), _totals(odd)


@inline
def _add(sums: Vector, weights: Array, channel: Vector) -> Vector:
    return (
        sums[0] + channel * load(weights, 0),
        sums[1] + channel * load(weights, LANES),
        sums[2] + channel * load(weights, 2 * LANES),
        sums[3] + channel * load(weights, 3 * LANES),
    )


@inline
def _totals(sums: Vector) -> Vector:
    return total(sums[0]), total(sums[1]), total(sums[2]), total(sums[3])
