"""Affine shape adaptation (Baumberg 2000; Mikolajczyk and Schmid 2004).

A region's shape is right when the gradients in its normalised patch are equally strong in every
direction. With M their second moment matrix, each round sets A ← A · M^(−1/2), scaled to keep
the area. M is measured in the patch, so it multiplies on the right. `shape_measures.py` says how.
"""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.detectors.blobs.shape_measures import (
    GROWTH,
    PARTS,
    WEIGHT,
    ShapeMeasure,
    U,
    V,
    gradient_lengths,
    second_moments,
)
from covaria.errors import require, require_count
from covaria.features import Features, upright_frames
from covaria.imaging.harmonics import sum_gradients, weighted_radius
from covaria.imaging.patches import Regions, Sampler, map_regions, sample_in_turn
from covaria.imaging.reading import ImageLike
from covaria.imaging.scale_space import ScaleSpace
from covaria.imaging.scene import Scene

# The share of the gradients that run radially in the core: 0.4 on a lone blob, 0.1 in clutter.
_CLEAR_BLOB = 0.3
_LARGEST_GROWTH = 0.5  # in log size; a patch that asks for more is unlike those of the fit


class _Limits(NamedTuple):
    """A `ShapeAdaptation` for the kernel. An axis ratio r is held as its elongation, r + 1/r."""

    rounds: int
    converged_elongation: float
    largest_elongation: float


class _Shape(NamedTuple):
    """The A of an upright frame: [[width, 0], [shear, height]]."""

    width: float
    shear: float
    height: float


class _Step(NamedTuple):
    """What one patch asks for."""

    u: float  # The second moments are M ∝ [[1 + u, v], [v, 1 − u]].
    v: float
    pull: float  # towards the circle
    growth: float  # in log size


@dataclass(frozen=True)
class ShapeAdaptation:
    """How shape adaptation steps, and when it stops. A region that does not converge is dropped.

    Attributes:
        tolerance: Converged once a round changes the axis ratio by less than about this share.
        max_rounds: Give up after so many rounds.
        max_axis_ratio: Give up on a longer region: it lies on an edge, and grows for ever.
        plain: Take the published step, M^(−1/2) of the plain second moments, for any detector.
            Otherwise gradients count by their length, steps are longer, and shapes in clutter
            are pulled towards the circle.
    """

    tolerance: float = 0.35
    max_rounds: int = 16
    max_axis_ratio: float = 6.0
    plain: bool = False

    def __post_init__(self) -> None:
        require(self.tolerance > 0, "tolerance must be positive")
        require_count("max_rounds", self.max_rounds)
        require(self.max_axis_ratio > 1, "max_axis_ratio must be above 1")

    def adapt(self, space: ScaleSpace, measure: ShapeMeasure, frames: Array) -> tuple[Array, Array]:
        """Adapt upright frames with a detector's own measure, unless this one is `plain`.

        Returns:
            The adapted frames, and which of them converged.
        """
        measure = second_moments() if self.plain else measure
        adapt_some = partial(self._adapt_some, space, measure)
        blur = measure.blur * measure.spacing
        adapted, converged = map_regions(space, adapt_some, frames, blur)
        return adapted, converged

    def _adapt_some(
        self, space: ScaleSpace, measure: ShapeMeasure, frames: Array
    ) -> tuple[Array, Array]:
        limits = _Limits(
            rounds=int(self.max_rounds),
            converged_elongation=2 + float(self.tolerance) ** 2,  # (1 + t) + 1/(1 + t) ≈ 2 + t²
            largest_elongation=float(self.max_axis_ratio + 1 / self.max_axis_ratio),
        )
        radius = math.inf if measure.plain else weighted_radius(measure.size)
        sampler = Sampler.of(space, measure.size, measure.blur, radius)
        patch = np.empty((measure.size, measure.size), np.float32)
        regions = Regions.of(frames, measure.spacing)
        converged = np.zeros(len(frames), np.bool_)
        _adapt_all(sampler, measure, limits, patch, regions, converged)
        return regions.frames, converged


def adapt_shapes(
    image: ImageLike | Scene,
    regions: Features,
    adaptation: ShapeAdaptation | None = None,
    *,
    keep_failed: bool = False,
) -> Features:
    """Give regions their affine shape.

    Args:
        image: A path, a Pillow image, an array or a `Scene`.
        regions: Circles, or ellipses to start from, with a radius of about 3σ.
        adaptation: How to step, and when to stop.
        keep_failed: Keep a region that does not converge as it was, so that row i stays row i.

    Returns:
        The regions that converged, upright and without descriptors. Centres, areas, responses
        and the order stay.

    Example:
        >>> import covaria
        >>> from skimage import data
        >>> circles = covaria.detect(data.camera(), "dog", max_features=100)
        >>> len(covaria.adapt_shapes(data.camera(), circles, keep_failed=True))
        100
    """
    scene = Scene.showing(image, regions)
    given = upright_frames(regions.frames)
    adaptation = adaptation or ShapeAdaptation()
    frames, converged = adaptation.adapt(scene.scale_space, gradient_lengths(), given)
    frames[~converged] = given[~converged]
    adapted = Features(frames, regions.response, scene.size)
    return adapted if keep_failed else adapted[converged]


@kernel
def _adapt_all(
    sampler: Sampler,
    measure: ShapeMeasure,
    limits: _Limits,
    patch: Array,
    regions: Regions,
    converged: Array,
) -> None:
    frames, pending, spacing = regions
    # All regions take each round together, so that the sampler knows the patches that follow.
    for _ in range(limits.rounds):
        unfinished = 0
        for turn in range(len(pending)):
            sample_in_turn(sampler, Regions(frames, pending, spacing), turn, patch)
            row = pending[turn]
            is_valid, converged[row] = _take_step(patch, measure, limits, frames[row])
            pending[unfinished] = row
            unfinished += is_valid and not converged[row]
        pending = pending[:unfinished]
        if not unfinished:
            break


@inline
def _take_step(
    patch: Array, measure: ShapeMeasure, limits: _Limits, frame: Array
) -> tuple[bool, bool]:
    """Reshape a frame as its patch asks. Return whether it is valid, and whether it converged."""
    has_shape, step = _measure_step(patch, measure)
    if not has_shape:
        return False, False
    before = _Shape(frame[0, 0], frame[1, 0], frame[1, 1])
    after = _reshaped(before, step)
    is_valid = _elongation(after, _Shape(1.0, 0.0, 1.0)) <= limits.largest_elongation
    has_converged = is_valid and _elongation(after, before) < limits.converged_elongation
    # The size changes only once: repeated steps would let the regions of one corner drift together.
    growth = min(max(step.growth, -_LARGEST_GROWTH), _LARGEST_GROWTH)
    zoom = math.exp(growth)
    _set_shape(frame, after, zoom if has_converged else 1.0)
    return is_valid, has_converged


@inline
def _measure_step(patch: Array, measure: ShapeMeasure) -> tuple[bool, _Step]:
    """Whether the patch has a shape, which a flat one or a perfect edge has not, and its step."""
    even, odd = sum_gradients(patch, measure.table, PARTS, measure.plain)
    weight = even[WEIGHT]
    radial = odd[WEIGHT]  # The core's gradients point outwards on a dark blob.
    # The odd terms change sign in a negative. The polarity undoes that, so that a bright blob is
    # measured as the dark one would be.
    polarity = math.copysign(1, radial)
    growth = (even[GROWTH] + polarity * odd[GROWTH]) / weight
    u = (even[U] + polarity * odd[U]) / weight
    v = (even[V] + polarity * odd[V]) / weight
    if measure.plain:
        return u * u + v * v < 1, _Step(u, v, 0.0, 0.0)  # det M ∝ 1 − u² − v²
    clutter = max(1 - abs(radial) / weight / _CLEAR_BLOB, 0.0)
    # Longer steps may leave the disc u² + v² < 1, in which M is positive definite.
    shrink = 1 / math.sqrt(1 + u * u + v * v)
    return weight > 0, _Step(u * shrink, v * shrink, measure.pull * clutter * shrink, growth)


@inline
def _reshaped(shape: _Shape, step: _Step) -> _Shape:
    """The upright form of A · M^(−1/2), with the area of A."""
    width, shear, height = shape
    u, v = step.u, step.v
    area = width * height
    # The new A Aᵀ is A M⁻¹ Aᵀ, with M⁻¹ ∝ [[1 − u, −v], [−v, 1 + u]], plus some of the circle.
    circle = step.pull * area
    xx = width * width * (1 - u) + circle
    xy = width * (shear * (1 - u) - height * v)
    yy = shear * (shear * (1 - u) - 2 * height * v) + height * height * (1 + u) + circle
    scale = area / math.sqrt(xx * yy - xy * xy)
    # Its Cholesky factor is the new A.
    new_width = math.sqrt(xx * scale)
    return _Shape(new_width, xy * scale / new_width, area / new_width)


@inline
def _set_shape(frame: Array, shape: _Shape, zoom: float) -> None:
    frame[0, 0] = zoom * shape.width
    frame[1, 0] = zoom * shape.shear
    frame[1, 1] = zoom * shape.height


@inline
def _elongation(shape: _Shape, seen_from: _Shape) -> float:
    """r + 1/r, where r is a shape's axis ratio in the frame in which another one is round."""
    # With B = seen_from⁻¹ · shape = [[a, 0], [c, d]], that is ‖B‖² / det B.
    a, d = shape.width / seen_from.width, shape.height / seen_from.height
    c = (shape.shear - seen_from.shear * a) / seen_from.height
    return (a * a + c * c + d * d) / (a * d)
