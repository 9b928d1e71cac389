"""Affine salient regions (Kadir, Zisserman and Brady, ECCV 2004), by their local search.

A window is salient if its histogram P has a peak of entropy H over the scale s, and changes
fast with s. The saliency is H · W, with W = (s/2) Σ|∂P/∂s|. Circles are searched everywhere;
then the shape, the place and the scale of the best are adapted.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import (
    LANES,
    Vector,
    absolute,
    lane_numbers,
    load,
    maximum,
    minimum,
    splat,
    square_root,
    store,
    total,
)
from covaria.detectors.base import Detector
from covaria.detectors.extrema import map_peaks
from covaria.detectors.regions.grey_levels import grey_range
from covaria.detectors.selection import Selection
from covaria.errors import require_range
from covaria.features import Features, circular_frames, determinants, upright_frames
from covaria.imaging.patches import sample_patches
from covaria.imaging.scene import Scene


class _Entropies(NamedTuple):
    """What is measured in each of some windows."""

    smaller: Array  # H of the window one scale step smaller
    entropy: Array  # H
    larger: Array
    weight: Array  # W

    @property
    def product(self) -> Array:
        return self.entropy * self.weight

    @property
    def saliency(self) -> Array:
        """H · W where H peaks over scale, and 0 elsewhere."""
        return self.product * ((self.entropy > self.smaller) & (self.entropy >= self.larger))


type _Measure = Callable[[Array], _Entropies]

_BINS = 16
_SIZE = 16
_RADIUS = 5.6  # of the middle window, in samples
_SCALE_STEP = 2 ** (1 / 3)
_GRID_STEP = 0.4  # between the centres of the circles that are tried, in radii
_BATCH = 256  # patches that stay in the cache

_ROUNDS = 10
_STRETCH = 0.15
_MOVE = 0.1  # in radii
_LEAST_BEND = 0.05  # A flatter parabola would turn rounding errors into whole steps.


def _windows() -> tuple[Array, Array]:
    """The samples that count, and their weights in a smaller, the middle and a larger window."""
    distance = np.hypot(*np.indices((_SIZE, _SIZE)).reshape(2, -1) - (_SIZE - 1) / 2)
    inside = np.flatnonzero(distance < _SIZE / 2)
    radii = _RADIUS * _SCALE_STEP ** np.arange(-1, 2)
    weights = 1 / (1 + (distance[inside, None] / radii) ** 12)  # Soft edges keep P smooth in s.
    return inside.astype(np.uint32), (weights / weights.sum(axis=0)).astype(np.float32)


_INSIDE, _WEIGHTS = _windows()


@dataclass(frozen=True, kw_only=True)
class Salient(Detector):
    """Ellipses whose grey levels are most unpredictable, and most so at their own scale.

    Attributes:
        min_radius: The smallest circle that is tried, in pixels.
        max_radius: The largest.
        max_axis_ratio: How far a circle may stretch.
        threshold: The least saliency of a circle, with the entropy in bits.
    """

    min_radius: float = 6.0
    max_radius: float = 50.0
    max_axis_ratio: float = 4.0
    threshold: float = 0.5

    def __post_init__(self) -> None:
        require_range("min_radius", self.min_radius, 2, 10_000)
        require_range("max_radius", self.max_radius, self.min_radius, 10_000)
        require_range("max_axis_ratio", self.max_axis_ratio, 1, 20)
        require_range("threshold", self.threshold, 0, np.inf)

    def find(self, scene: Scene, selection: Selection) -> Features:
        if scene.gain == 0:
            return selection.choose(np.empty((0, 2, 3)), np.empty(0))
        measure = partial(_measure, scene, grey_range(scene))
        scales = int(math.log(self.max_radius / self.min_radius, _SCALE_STEP) + 1e-9) + 1
        radii = self.min_radius * _SCALE_STEP ** np.arange(scales)
        frames = np.concatenate([self._circles(measure, scene.size, radius) for radius in radii])
        for turn in range(_ROUNDS if len(frames) else 0):
            # Ever smaller steps settle where whole ones would swing.
            frames = self._adapted(measure, frames, share=1 - turn / _ROUNDS)
        saliency = measure(frames).saliency
        salient = saliency > self.threshold
        return selection.choose(upright_frames(frames[salient]), saliency[salient])

    def _circles(self, measure: _Measure, size: tuple[int, int], radius: float) -> Array:
        # The grid is centred on the image, so that a mirror image is searched at the same places.
        step, extent = _GRID_STEP * radius, np.subtract(size, 1)
        columns, rows = counts = np.maximum((extent - radius) // step + 1, 1).astype(int)
        origin = (extent - step * (counts - 1)) / 2
        down, across = np.indices((rows, columns)).reshape(2, -1)
        centres = origin + step * np.column_stack([across, down])
        saliency = measure(circular_frames(centres, radius)).saliency
        places, _ = map_peaks(saliency.reshape(rows, columns), self.threshold)
        return circular_frames(origin + step * places, radius)

    def _adapted(self, measure: _Measure, frames: Array, share: float) -> Array:
        """One step of shape and place towards more H · W, and of scale towards the peak of H."""
        here = measure(frames)
        # All steps are judged from one window, so that no image axis goes first.
        steps = np.empty((4, len(frames)))
        for parameter, one in enumerate(np.eye(4)):
            before, after = measure(_varied(frames, -one)), measure(_varied(frames, one))
            steps[parameter] = share * _best_step(before.product, here.product, after.product)
        varied = _varied(frames, steps)
        # ‖A‖² / det A is r + 1/r, for the axis ratio r.
        elongation = np.square(varied[:, :, :2]).sum(axis=(1, 2)) / determinants(varied)
        too_long = elongation > self.max_axis_ratio + 1 / self.max_axis_ratio
        varied[too_long, :, :2] = frames[too_long, :, :2]
        zoom = _SCALE_STEP ** (share * _best_step(here.smaller, here.entropy, here.larger))
        varied[:, :, :2] *= zoom[:, None, None]
        return varied


def _varied(frames: Array, steps: Array) -> Array:
    """Windows stretched along their axes and their diagonals, and moved along their axes."""
    stretch, shear = _STRETCH * steps[:2]
    mean = np.sqrt(1 + stretch**2 + shear**2)  # keeps the area
    right, down = _MOVE * steps[2:]
    change = np.array([[mean + stretch, shear], [shear, mean - stretch], [right, down]]).T
    varied = frames[:, :, :2] @ change
    varied[:, :, 2] += frames[:, :, 2]
    return varied


def _best_step(before: Array, here: Array, after: Array) -> Array:
    """The top of the parabola through three values, at most one step from the middle one."""
    slope = (after - before) / 2
    bend = np.maximum(2 * here - before - after, _LEAST_BEND * here + 1e-12)
    return np.clip(slope / bend, -1, 1)


def _measure(scene: Scene, grey: tuple[float, float], frames: Array) -> _Entropies:
    """Measure windows, with bins that span the range `grey`."""
    lowest, span = grey
    # Patches hold the standardised image.
    low, bins_a_unit = (lowest - scene.mean) * scene.gain, (_BINS - 1) / (span * scene.gain)
    measured = np.empty((len(_Entropies._fields), len(frames)))
    for start in range(0, len(frames), _BATCH):
        rows = slice(start, start + _BATCH)
        patches = sample_patches(scene.scale_space, frames[rows], _SIZE, _SIZE / 2 / _RADIUS)
        patches = patches.reshape(len(patches), -1)
        _entropies(patches, low, bins_a_unit, _INSIDE, _WEIGHTS, _Entropies(*measured[:, rows]))
    return _Entropies(*measured)


@kernel
def _entropies(
    patches: Array, low: float, bins_a_unit: float, inside: Array, weights: Array, out: _Entropies
) -> None:
    for row in range(len(patches)):
        patch = patches[row]
        for at in range(0, len(patch), LANES):
            in_bins = (load(patch, at) - low) * bins_a_unit
            store(patch, at, minimum(maximum(in_bins, 0.0), _BINS - 1))
        # Each window's histogram is one vector.
        smaller = middle = larger = splat(0.0, _BINS)
        for index in range(len(weights)):
            offset = lane_numbers(_BINS) - patch[inside[index]]
            vote = maximum(1.0 - absolute(offset), 0.0)
            smaller += weights[index, 0] * vote
            middle += weights[index, 1] * vote
            larger += weights[index, 2] * vote
        out.smaller[row] = total(_information(smaller))
        out.entropy[row] = total(_information(middle))
        out.larger[row] = total(_information(larger))
        # W = (s/2) Σ|∂P/∂s| = ½ Σ|∂P/∂ ln s|, and the outer windows are two scale steps apart.
        change = total(absolute(larger - smaller))
        out.weight[row] = change / (4 * math.log(_SCALE_STEP))


@inline
def _information(share: Vector) -> Vector:
    """−p log₂ p, to within 0.001 bits: ln p = 8 artanh z, with z = (p^¼ − 1)/(p^¼ + 1)."""
    root = square_root(square_root(share))
    z = (1.0 - root) / (1.0 + root)
    square = z * z
    return share * z * (1 + square * (1 / 3 + square * (1 / 5 + square / 6))) * (8 / math.log(2))
