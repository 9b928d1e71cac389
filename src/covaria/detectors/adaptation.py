"""Affine shape adaptation (Baumberg 2000; Mikolajczyk and Schmid 2004).

A region's shape is right when the gradients in its normalised patch are equally strong in every
direction. With M their second moment matrix, each round sets A ← A · M^(−1/2), scaled to keep
the area. M is measured in the patch, so it multiplies on the right.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import LANES, load, splat, square_root, total
from covaria.errors import require, require_count
from covaria.features import RADIUS_PER_SIGMA, Array, Features, upright_frames
from covaria.imaging.gradients import gaussian_window, gradient
from covaria.imaging.patches import PATCH_BLUR, Sampler, map_regions, sample_patch, scaled_frame
from covaria.imaging.reading import ImageLike
from covaria.imaging.scale_space import ScaleSpace
from covaria.imaging.scene import Scene

_SIZE = 16
_DERIVATIVE_SCALE = 0.5  # σ_D, in units of the detection scale
_SPACING = _DERIVATIVE_SCALE / PATCH_BLUR / RADIUS_PER_SIGMA
_WINDOW = gaussian_window(_SIZE, sigma=4.0, radius=(_SIZE - 1) / 2)
_OVERSHOOT = 1.5  # M shows only a part of the error in shape, so longer steps arrive sooner.
_PULL_TO_CIRCLE = 0.03  # steadies the shapes that the image barely determines
_TINY = 1e-20


@dataclass(frozen=True)
class ShapeAdaptation:
    """When shape adaptation stops. A region that does not converge is dropped.

    Attributes:
        tolerance: Converged once a round changes the axis ratio by less than about this share.
        max_rounds: Give up after so many rounds.
        max_axis_ratio: Give up on a longer region: it lies on an edge, and grows for ever.
    """

    tolerance: float = 0.2
    max_rounds: int = 16
    max_axis_ratio: float = 6.0

    def __post_init__(self) -> None:
        require(self.tolerance > 0, "tolerance must be positive")
        require_count("max_rounds", self.max_rounds)
        require(self.max_axis_ratio > 1, "max_axis_ratio must be above 1")

    def adapt(self, space: ScaleSpace, frames: Array) -> tuple[Array, Array]:
        """The adapted frames of upright ones, and which of them converged."""
        adapted, converged = map_regions(space, partial(self._adapt_some, space), frames)
        return adapted, converged

    def _adapt_some(self, space: ScaleSpace, frames: Array) -> tuple[Array, Array]:
        adapted = np.array(frames, np.float64, order="C")
        converged = np.zeros(len(frames), np.bool_)
        limits = float(self.tolerance), int(self.max_rounds), float(self.max_axis_ratio)
        patch = np.empty((_SIZE, _SIZE), np.float32)
        _adapt_all(Sampler.of(space, _SIZE), limits, patch, adapted, converged)
        return adapted, converged


def adapt_shapes(
    image: ImageLike | Scene,
    regions: Features,
    adaptation: ShapeAdaptation | None = None,
    *,
    keep_failed: bool = False,
) -> Features:
    """Give regions their affine shape. Centres, areas, responses and the order stay.

    Args:
        image: A path, a Pillow image, an array or a `Scene`.
        regions: Circles, or ellipses to start from, with a radius of about 3σ.
        adaptation: When to stop.
        keep_failed: Keep a region that does not converge as it was, so that row i stays row i.
    """
    scene = Scene.showing(image, regions)
    given = upright_frames(regions.frames)
    frames, converged = (adaptation or ShapeAdaptation()).adapt(scene.scale_space, given)
    frames[~converged] = given[~converged]
    adapted = Features(frames, regions.response, scene.size)
    return adapted if keep_failed else adapted[converged]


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
            if not xx + yy > 0:
                break
            width, shear, height = frame[0, 0], frame[1, 0], frame[1, 1]
            _reshape(frame, (xx - yy) / (xx + yy), 2 * xy / (xx + yy))
            if _elongation(frame, 1.0, 0.0, 1.0) > max_axis_ratio + 1 / max_axis_ratio:
                break
            if _elongation(frame, width, shear, height) < 2 + tolerance**2:
                converged[index] = True
                break


@inline
def _second_moments(patch: Array) -> tuple[float, float, float]:
    """Σ window · g gᵀ / |g|. Dividing by |g| keeps one strong edge from deciding the shape."""
    xx = xy = yy = splat(0.0)
    for at in range(_SIZE, _SIZE * (_SIZE - 1), LANES):
        x, y = gradient(patch, at, _SIZE)
        weight = load(_WINDOW, at) / square_root(x * x + y * y + _TINY)
        xx += weight * x * x
        xy += weight * x * y
        yy += weight * y * y
    return total(xx), total(xy), total(yy)


@inline
def _reshape(frame: Array, u: float, v: float) -> None:
    """Take one step for M ∝ [[1 + u, v], [v, 1 − u]]. The frame is upright before and after."""
    # Dividing by the root keeps the exaggerated M positive definite.
    gain = _OVERSHOOT / math.sqrt(1 + _OVERSHOOT**2 * (u * u + v * v))
    u, v = u * gain, v * gain
    width, shear, height = frame[0, 0], frame[1, 0], frame[1, 1]
    area = width * height
    # The new A Aᵀ is A M⁻¹ Aᵀ plus a little of the circle; its Cholesky factor is the new A.
    pull = _PULL_TO_CIRCLE * area * math.sqrt(1 - u * u - v * v)
    xx = width * width * (1 - u) + pull
    xy = width * (shear * (1 - u) - height * v)
    yy = shear * (shear * (1 - u) - 2 * height * v) + height * height * (1 + u) + pull
    scale = area / math.sqrt(xx * yy - xy * xy)
    width = math.sqrt(xx * scale)
    frame[0, 0], frame[1, 0], frame[1, 1] = width, xy * scale / width, area / width


@inline
def _elongation(frame: Array, width: float, shear: float, height: float) -> float:
    """r + 1/r, where r is an upright frame's axis ratio as seen from another upright frame."""
    a, d = frame[0, 0] / width, frame[1, 1] / height
    c = (frame[1, 0] - shear * a) / height
    return (a * a + c * c + d * d) / (a * d)
