"""Affine salient regions (Kadir, Zisserman and Brady, ECCV 2004), by their local search.

A window is salient if its histogram P has a peak of entropy H over the scale s, and changes
fast with s. The saliency is H · W, with W = (s/2) Σ|∂P/∂s|. Circles are searched everywhere;
then the shape, the place and the scale of the best are adapted.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from covaria.compiled.jit import inline, kernel, subroutine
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
from covaria.detectors.levels import grey_range
from covaria.detectors.selection import Selection
from covaria.errors import require_range
from covaria.features import Array, Features, circular_frames
from covaria.imaging.patches import Affine, Sampler, sample_patch, scaled_frame
from covaria.imaging.scene import Scene

_BINS = 2 * LANES
_SIZE = 16
_RADIUS = 5.6  # of the middle window, in samples
_SCALE_STEP = 2 ** (1 / 3)
_GRID_STEP = 0.4  # between the centres of the circles that are tried, in radii
_ROUNDS = 10
_SHAPE_STEP = 0.15
_MOVE = 0.1  # in radii
_EDGE_POWER = 12  # A window is 1 / (1 + (distance / radius)^this).
_DAMPING = 0.8  # Steps that are taken together would otherwise overshoot.
_LEAST_BEND = 0.05  # A flatter parabola would turn rounding errors into whole steps.
_ONE = np.eye(4)  # one step in each parameter of `_varied`


class _Histograms(NamedTuple):
    """What `_measure` reads, and its scratch space."""

    sampler: Sampler
    patch: Array
    low: float  # The standardised value of bin 0, and bins to a unit of it.
    per_unit: float
    inside: Array  # The samples that have weight, and theirs in the three windows.
    weights: Array
    steps: Array


@dataclass(frozen=True)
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
        histograms = _histograms(scene)
        scales = int(math.log(self.max_radius / self.min_radius, _SCALE_STEP) + 1e-9) + 1
        radii = self.min_radius * _SCALE_STEP ** np.arange(scales)
        frames = np.concatenate([self._circles(histograms, scene.size, radius) for radius in radii])
        saliency = np.empty(len(frames))
        _adapt(histograms, float(self.max_axis_ratio), frames, saliency)
        salient = saliency > self.threshold
        return selection.choose(frames[salient], saliency[salient])

    def _circles(self, histograms: _Histograms, size: tuple[int, int], radius: float) -> Array:
        # The grid is centred on the image, so that a mirror image is searched at the same places.
        step, extent = _GRID_STEP * radius, np.subtract(size, 1)
        columns, rows = np.maximum((extent - radius) // step + 1, 1).astype(int)
        left, top = (extent - step * np.array([columns - 1, rows - 1])) / 2
        saliency = np.empty((rows, columns), np.float32)
        _scan(histograms, left, top, step, radius, saliency)
        places, _ = map_peaks(saliency, self.threshold)
        return circular_frames(places * step + (left, top), radius)


def _histograms(scene: Scene) -> _Histograms:
    distance = np.hypot(*np.indices((_SIZE, _SIZE)).reshape(2, -1) - (_SIZE - 1) / 2)
    radii = _RADIUS * _SCALE_STEP ** np.arange(-1, 2)
    weights = 1 / (1 + (distance[:, None] / radii) ** _EDGE_POWER)  # Soft edges keep P smooth in s.
    inside = np.flatnonzero(distance < _SIZE / 2)
    low, span = grey_range(scene)
    return _Histograms(
        Sampler.of(scene.scale_space, _SIZE),
        np.empty(_SIZE * _SIZE, np.float32),
        (low - scene.mean) * scene.gain,
        (_BINS - 1) / (span * scene.gain),
        inside.astype(np.uint32),
        (weights[inside] / weights[inside].sum(axis=0)).astype(np.float32),
        np.empty(len(_ONE)),
    )


@kernel
def _scan(
    histograms: _Histograms, left: float, top: float, step: float, radius: float, saliency: Array
) -> None:
    spacing = radius / _RADIUS
    for row in range(len(saliency)):
        for column in range(saliency.shape[1]):
            frame = spacing, 0.0, left + column * step, 0.0, spacing, top + row * step
            smaller, entropy, larger, weight = _measure(histograms, frame)
            saliency[row, column] = entropy * weight if smaller < entropy >= larger else 0.0


@kernel
def _adapt(histograms: _Histograms, max_axis_ratio: float, frames: Array, saliency: Array) -> None:
    steps = histograms.steps
    for index in range(len(frames)):
        frame = scaled_frame(frames[index], 1 / _RADIUS)
        for turn in range(_ROUNDS + 1):
            smaller, entropy, larger, weight = _measure(histograms, frame)
            if turn == _ROUNDS:
                saliency[index] = entropy * weight if smaller < entropy >= larger else 0.0
                break
            # All steps are judged from one window, so that no image axis goes first.
            for parameter in range(len(steps)):
                _, before, _, weight_before = _measure(
                    histograms, _varied(frame, -1.0, _ONE[parameter], 1.0)
                )
                _, after, _, weight_after = _measure(
                    histograms, _varied(frame, 1.0, _ONE[parameter], 1.0)
                )
                steps[parameter] = _best_step(
                    before * weight_before, entropy * weight, after * weight_after
                )
            zoom = _SCALE_STEP ** (_DAMPING * _best_step(smaller, entropy, larger))
            a, b, _, c, d, _ = _varied(frame, _DAMPING, steps, zoom)
            elongation = (a * a + b * b + c * c + d * d) / (a * d - b * c)
            if elongation > max_axis_ratio + 1 / max_axis_ratio:
                steps[0] = steps[1] = 0.0
            frame = _varied(frame, _DAMPING, steps, zoom)
        a, b, x, c, d, y = frame
        width, target = math.hypot(a, b), frames[index]
        target[0, 0], target[0, 2], target[1, 2] = width * _RADIUS, x, y
        target[1, 0] = (a * c + b * d) / width * _RADIUS
        target[1, 1] = (a * d - b * c) / width * _RADIUS


@subroutine
def _varied(frame: Affine, share: float, steps: Array, zoom: float) -> Affine:
    """The window stretched along its axes and its diagonals, moved along its axes, and zoomed."""
    a, b, x, c, d, y = frame
    stretch, shear = share * _SHAPE_STEP * steps[0], share * _SHAPE_STEP * steps[1]
    right, down = share * _MOVE * _RADIUS * steps[2], share * _MOVE * _RADIUS * steps[3]
    mean = math.sqrt(1 + stretch * stretch + shear * shear)  # keeps the area
    p, q, r = zoom * (mean + stretch), zoom * shear, zoom * (mean - stretch)
    x, y = x + a * right + b * down, y + c * right + d * down
    return a * p + b * q, a * q + b * r, x, c * p + d * q, c * q + d * r, y


@inline
def _best_step(before: float, here: float, after: float) -> float:
    """The top of the parabola through three values, at most one step from the middle one."""
    slope = (after - before) / 2
    return slope / max(2 * here - before - after, abs(slope), _LEAST_BEND * here + 1e-12)


@subroutine
def _measure(histograms: _Histograms, frame: Affine) -> tuple[float, float, float, float]:
    """H of a window one scale step smaller, of the window and of a larger one; and its W."""
    patch, weights = histograms.patch, histograms.weights
    sample_patch(histograms.sampler, frame, patch)
    for at in range(0, len(patch), LANES):
        level = (load(patch, at) - histograms.low) * histograms.per_unit
        store(patch, at, minimum(maximum(level, 0.0), _BINS - 1))
    # Each histogram is two vectors, its darker and its brighter half.
    dark_0 = dark_1 = dark_2 = bright_0 = bright_1 = bright_2 = splat(0.0)
    for index in range(len(weights)):
        offset = lane_numbers() - patch[histograms.inside[index]]
        dark = maximum(1.0 - absolute(offset), 0.0)
        bright = maximum(1.0 - absolute(offset + LANES), 0.0)
        inner, middle, outer = weights[index, 0], weights[index, 1], weights[index, 2]
        dark_0, bright_0 = dark_0 + inner * dark, bright_0 + inner * bright
        dark_1, bright_1 = dark_1 + middle * dark, bright_1 + middle * bright
        dark_2, bright_2 = dark_2 + outer * dark, bright_2 + outer * bright
    change = total(absolute(dark_2 - dark_0) + absolute(bright_2 - bright_0))
    return (
        np.float64(total(_information(dark_0) + _information(bright_0))),
        np.float64(total(_information(dark_1) + _information(bright_1))),
        np.float64(total(_information(dark_2) + _information(bright_2))),
        change / (4 * math.log(_SCALE_STEP)),
    )


@inline
def _information(share: Vector) -> Vector:
    """−p log₂ p, to within 0.001 bits: ln p = 8 artanh z, with z = (p^¼ − 1)/(p^¼ + 1)."""
    root = square_root(square_root(share))
    z = (1.0 - root) / (1.0 + root)
    square = z * z
    return share * z * (1 + square * (1 / 3 + square * (1 / 5 + square / 6))) * (8 / math.log(2))
