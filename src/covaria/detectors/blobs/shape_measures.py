"""What shape adaptation measures in a patch.

A measure has four parts: the weight of all gradients, by which the others are divided; the step
in log size; and u and v of the anisotropy M ∝ [[1 + u, v], [v, 1 − u]]. Gradients count by their
length, not its square, so that one strong edge does not decide the shape.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.imaging.harmonics import RINGS, fitted_mixtures, harmonic, single_power, weight_table

BLOB_SIZE = 18
BLOB_MAGNIFICATION = 2.5

_RADII = np.arange(RINGS) / RINGS
WINDOW = np.exp(-2 * _RADII**2)
CORE = np.exp(-16 * _RADII**2)
"""The gradients here point inwards on a bright blob, and outwards on a dark one."""

_OVERSHOOT = 1.5  # M shows only a part of the error in shape, so longer steps arrive sooner.


class ShapeMeasure(NamedTuple):
    """The patch that one round samples, and how it weighs the gradients there."""

    size: int
    magnification: float
    table: Array
    pull: float  # towards the circle; it steadies shapes that the image barely determines


@cache
def baumberg() -> ShapeMeasure:
    """Baumberg's measure, with a derivative scale of σ/2. It suits any region."""
    shape = _OVERSHOOT * single_power(2, WINDOW)
    return ShapeMeasure(16, 16 / 9, _table(16, np.zeros_like(shape), shape), 0.05)


@cache
def blob_harmonics() -> ShapeMeasure:
    """The measure of size and shape that best brings two views of a Hessian peak together."""
    mixtures = fitted_mixtures()
    table = _table(BLOB_SIZE, mixtures["size"], mixtures["shape"])
    return ShapeMeasure(BLOB_SIZE, BLOB_MAGNIFICATION, table, 0.35)


def _table(size: int, growth: Array, shape: Array) -> Array:
    # The first part's odd terms tell dark from bright, so that the two share their weights.
    whole = harmonic(size, 0, single_power(0, WINDOW) + single_power(1, CORE))
    anisotropy = harmonic(size, 2, shape)
    return weight_table(
        [whole.real, harmonic(size, 0, growth).real, anisotropy.real, anisotropy.imag]
    )
