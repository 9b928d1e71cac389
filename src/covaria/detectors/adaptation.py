"""Affine shape adaptation (Baumberg; Mikolajczyk and Schmid).

A region's shape is right when the gradients in its normalised patch have the same energy in
every direction. With M their second moment matrix, each round sets A ← A · M^(−1/2), scaled
to keep the area. M is measured in the patch, so it multiplies on the right.
"""

import math
from dataclasses import dataclass

import numpy as np

from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import LANES, load, splat, total
from covaria.errors import require, require_count
from covaria.features import RADIUS_PER_SIGMA, Array
from covaria.imaging.gradients import gaussian_window, gradient
from covaria.imaging.patches import PATCH_BLUR, Sampler, sample_patch, scaled_frame
from covaria.imaging.scale_space import ScaleSpace

_SIZE = 16
_DERIVATIVE_SCALE = 0.7  # σ_D, in units of the detection scale
_SPACING = _DERIVATIVE_SCALE / PATCH_BLUR / RADIUS_PER_SIGMA
_WINDOW = gaussian_window(_SIZE, sigma=3.0, radius=(_SIZE - 1) / 2)


@dataclass(frozen=True)
class ShapeAdaptation:
    """When shape adaptation stops. A region that does not converge is dropped.

    Attributes:
        tolerance: Converged once M's eigenvalues differ by less than about twice this share.
        max_rounds: Give up after so many rounds.
        max_axis_ratio: Give up on a longer region: it lies on an edge, and grows for ever.
    """

    tolerance: float = 0.05
    max_rounds: int = 16
    max_axis_ratio: float = 6.0

    def __post_init__(self) -> None:
        require(self.tolerance > 0, "tolerance must be positive")
        require_count("max_rounds", self.max_rounds)
        require(self.max_axis_ratio > 1, "max_axis_ratio must be above 1")

    def adapt(self, space: ScaleSpace, frames: Array) -> tuple[Array, Array]:
        """Upright adapted frames, and which of them converged."""
        adapted = np.array(frames, np.float64, order="C")
        converged = np.zeros(len(frames), np.bool_)
        limits = float(self.tolerance), int(self.max_rounds), float(self.max_axis_ratio)
        patch = np.empty((_SIZE, _SIZE), np.float32)
        _adapt_all(Sampler.of(space, _SIZE), limits, patch, adapted, converged)
        return adapted, converged


@kernel
def _adapt_all(
    sampler: Sampler,
    limits: tuple[float, int, float],
    patch: Array,
    frames: Array,
    converged: Array,
) -> None:
    tolerance, max_rounds, max_axis_ratio = limits
    for index in range(len(frames)):
        frame = frames[index]
        for _ in range(max_rounds):
            sample_patch(sampler, scaled_frame(frame, _SPACING), patch)
            xx, xy, yy = _second_moments(patch)
            determinant = xx * yy - xy * xy
            if not determinant > 0:
                break
            root = math.sqrt(determinant)
            elongation = _reshape(frame, yy / root, -xy / root, xx / root)
            if not elongation <= max_axis_ratio + 1 / max_axis_ratio:
                break
            if (xx + yy) / root - 2 < tolerance**2:
                converged[index] = True
                break


@inline
def _second_moments(patch: Array) -> tuple[float, float, float]:
    xx = xy = yy = splat(0.0)
    for at in range(_SIZE, _SIZE * (_SIZE - 1), LANES):
        x, y = gradient(patch, at, _SIZE)
        weight = load(_WINDOW, at)
        xx += weight * x * x
        xy += weight * x * y
        yy += weight * y * y
    return np.float64(total(xx)), np.float64(total(xy)), np.float64(total(yy))


@inline
def _reshape(frame: Array, xx: float, xy: float, yy: float) -> float:
    """Make A the upright root of A · W · Aᵀ. Return r + 1/r, where r is its axis ratio."""
    a, b, c, d = frame[0, 0], frame[0, 1], frame[1, 0], frame[1, 1]
    area = a * d - b * c
    p, q = a * xx + b * xy, a * xy + b * yy
    width = math.sqrt(p * a + q * b)
    shear, height = (p * c + q * d) / width, area / width
    frame[0, 0], frame[0, 1], frame[1, 0], frame[1, 1] = width, 0.0, shear, height
    return (width * width + shear * shear + height * height) / area
