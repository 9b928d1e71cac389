"""What shape adaptation measures in a patch.

A measure is four weighted sums of the gradients: the weight of them all, by which the others are
divided; the step in log size; and u and v of the second moments M ∝ [[1 + u, v], [v, 1 − u]].
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.features import RADIUS_PER_SIGMA
from covaria.imaging.gradients import gaussian_window
from covaria.imaging.harmonics import (
    CHANNELS,
    COS_2,
    IMAGINARY,
    LENGTH,
    MEASURES,
    REAL,
    RINGS,
    SIN_2,
    WeightTable,
    fitted_mixtures,
    harmonic,
    single_power,
    weight_table,
)
from covaria.imaging.patches import PATCH_BLUR

WEIGHT, GROWTH, U, V = range(MEASURES)
"""The four sums of a measure."""
PARTS = REAL, REAL, REAL, IMAGINARY

BLOB_SIZE = 18
BLOB_MAGNIFICATION = 2.5

_RADII = np.arange(RINGS) / RINGS
WINDOW = np.exp(-2 * _RADII**2)
CORE = np.exp(-16 * _RADII**2)
"""The gradients here point inwards on a bright blob, and outwards on a dark one."""

_OVERSHOOT = 1.5  # M shows only a part of the error in shape, so longer steps arrive sooner.

_PLAIN_SIZE = 14
_INTEGRATION_SCALE = 1.4  # σ_I, in units of the detection scale σ
_DERIVATIVE_SCALE = 0.6  # σ_D, likewise. Central differences widen it to about 0.7.
_WINDOWS_IN_PATCH = 6  # The patch is so many σ_I wide.


class ShapeMeasure(NamedTuple):
    """The patch that one round samples, and how it weighs the gradients there."""

    size: int
    magnification: float
    table: WeightTable
    pull: float  # towards the circle; it steadies shapes that the image barely determines
    plain: bool = False  # Gradients count by their square, and the step is exactly M^(−1/2).
    blur: float = PATCH_BLUR  # in samples

    @property
    def spacing(self) -> float:
        """From one sample to the next, in radii of the region."""
        return 2 * self.magnification / self.size


@cache
def second_moments() -> ShapeMeasure:
    """The published measure: M = G(σ_I) ∗ ∇L ∇Lᵀ, with derivatives at σ_D."""
    window_in_samples = _PLAIN_SIZE / _WINDOWS_IN_PATCH
    samples_per_sigma = window_in_samples / _INTEGRATION_SCALE
    # tr M = Σ w |g|², M₁₁ − M₂₂ = Σ w |g|² cos 2θ, and 2 M₁₂ = Σ w |g|² sin 2θ.
    weights = np.zeros((MEASURES, len(CHANNELS), _PLAIN_SIZE, _PLAIN_SIZE))
    window = gaussian_window(_PLAIN_SIZE, window_in_samples)
    weights[WEIGHT, LENGTH] = weights[U, COS_2] = weights[V, SIN_2] = window
    return ShapeMeasure(
        _PLAIN_SIZE,
        magnification=_PLAIN_SIZE / 2 / samples_per_sigma / RADIUS_PER_SIGMA,
        table=weight_table(list(weights)),
        pull=0.0,
        plain=True,
        blur=_DERIVATIVE_SCALE * samples_per_sigma,
    )


@cache
def gradient_lengths() -> ShapeMeasure:
    """Second moments in which gradients count by their length, at a derivative scale of σ/2.

    One strong edge then does not decide the shape. It suits any region.
    """
    size, shape = 16, _OVERSHOOT * single_power(2, WINDOW)
    table = _table(size, growth=np.zeros_like(shape), shape=shape)
    return ShapeMeasure(size, magnification=16 / 9, table=table, pull=0.05)


@cache
def blob_harmonics() -> ShapeMeasure:
    """The measure of size and shape that best brings two views of a Hessian peak together."""
    mixtures = fitted_mixtures()
    table = _table(BLOB_SIZE, growth=mixtures["size"], shape=mixtures["shape"])
    return ShapeMeasure(BLOB_SIZE, BLOB_MAGNIFICATION, table, pull=0.35)


def _table(size: int, growth: Array, shape: Array) -> WeightTable:
    # The weight has only even terms. Its odd half is free to carry the core's radial gradients,
    # which tell dark from bright.
    weight = harmonic(size, 0, single_power(0, WINDOW) + single_power(1, CORE))
    anisotropy = harmonic(size, 2, shape)
    return weight_table(
        [weight.real, harmonic(size, 0, growth).real, anisotropy.real, anisotropy.imag]
    )
