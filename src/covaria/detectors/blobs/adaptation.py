"""Affine shape adaptation (Baumberg 2000; Mikolajczyk and Schmid 2004).

A region's shape is right when the gradients in its normalised patch are equally strong in every
direction. With M their second moment matrix, each round sets A ← A · M^(−1/2), scaled to keep
the area. M is measured in the patch, so it multiplies on the right. `shape_measures.py` says how.
"""

import math
from dataclasses import dataclass
from functools import partial

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.detectors.blobs.shape_measures import ShapeMeasure, baumberg
from covaria.errors import require, require_count
from covaria.features import Features, upright_frames
from covaria.imaging.harmonics import sum_gradients
from covaria.imaging.patches import Sampler, map_regions, sample_patch, scaled_frame
from covaria.imaging.reading import ImageLike
from covaria.imaging.scale_space import ScaleSpace
from covaria.imaging.scene import Scene

# The share of the gradients that run radially in the core: 0.4 on a lone blob, 0.1 in clutter.
_CLEAR_BLOB = 0.3
_LARGEST_GROWTH = 0.5  # in log size; a patch that asks for more is unlike those of the fit


@dataclass(frozen=True)
class ShapeAdaptation:
    """When shape adaptation stops. A region that does not converge is dropped.

    Attributes:
        tolerance: Converged once a round changes the axis ratio by less than about this share.
        max_rounds: Give up after so many rounds.
        max_axis_ratio: Give up on a longer region: it lies on an edge, and grows for ever.
    """

    tolerance: float = 0.35
    max_rounds: int = 16
    max_axis_ratio: float = 6.0

    def __post_init__(self) -> None:
        require(self.tolerance > 0, "tolerance must be positive")
        require_count("max_rounds", self.max_rounds)
        require(self.max_axis_ratio > 1, "max_axis_ratio must be above 1")

    def adapt(self, space: ScaleSpace, measure: ShapeMeasure, frames: Array) -> tuple[Array, Array]:
        """The adapted frames of upright ones, and which of them converged."""
        adapted, converged = map_regions(space, partial(self._adapt_some, space, measure), frames)
        return adapted, converged

    def _adapt_some(
        self, space: ScaleSpace, measure: ShapeMeasure, frames: Array
    ) -> tuple[Array, Array]:
        adapted = np.array(frames, np.float64, order="C")
        converged = np.zeros(len(frames), np.bool_)
        limits = float(self.tolerance), int(self.max_rounds), float(self.max_axis_ratio)
        patch = np.empty((measure.size, measure.size), np.float32)
        _adapt_all(Sampler.of(space, measure.size), measure, limits, patch, adapted, converged)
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
    adaptation = adaptation or ShapeAdaptation()
    frames, converged = adaptation.adapt(scene.scale_space, baumberg(), given)
    frames[~converged] = given[~converged]
    adapted = Features(frames, regions.response, scene.size)
    return adapted if keep_failed else adapted[converged]


@kernel
def _adapt_all(
    sampler: Sampler,
    measure: ShapeMeasure,
    limits: tuple[float, int, float],
    patch: Array,
    frames: Array,
    converged: Array,
) -> None:
    tolerance, max_rounds, max_axis_ratio = limits
    spacing = 2 * measure.magnification / measure.size
    for index in range(len(frames)):
        frame = frames[index]
        for _ in range(max_rounds):
            sample_patch(sampler, scaled_frame(frame, spacing), patch)
            even, odd = sum_gradients(patch, measure.table)
            whole, polarity = even[0], math.copysign(1, odd[0])
            if not whole > 0:
                break
            growth = (even[1] + polarity * odd[1]) / whole
            u, v = (even[2] + polarity * odd[2]) / whole, (even[3] + polarity * odd[3]) / whole
            width, shear, height = frame[0, 0], frame[1, 0], frame[1, 1]
            clutter = max(1 - abs(odd[0]) / whole / _CLEAR_BLOB, 0.0)
            _reshape(frame, u, v, measure.pull * clutter)
            if _elongation(frame, 1.0, 0.0, 1.0) > max_axis_ratio + 1 / max_axis_ratio:
                break
            if _elongation(frame, width, shear, height) < 2 + tolerance**2:
                # Only once: repeated steps would let the regions of one corner drift together.
                factor = math.exp(min(max(growth, -_LARGEST_GROWTH), _LARGEST_GROWTH))
                frame[0, 0] *= factor
                frame[1, 0] *= factor
                frame[1, 1] *= factor
                converged[index] = True
                break


@inline
def _reshape(frame: Array, u: float, v: float, pull: float) -> None:
    """Take one step for M ∝ [[1 + u, v], [v, 1 − u]]. The frame is upright before and after."""
    # Dividing by the root keeps M positive definite.
    gain = 1 / math.sqrt(1 + u * u + v * v)
    u, v = u * gain, v * gain
    width, shear, height = frame[0, 0], frame[1, 0], frame[1, 1]
    area = width * height
    # The new A Aᵀ is A M⁻¹ Aᵀ plus a little of the circle; its Cholesky factor is the new A.
    pull *= area * gain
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
