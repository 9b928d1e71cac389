"""Intensity extrema-based regions (Tuytelaars and Van Gool, BMVC 2000)."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel, subroutine
from covaria.compiled.vector import (
    LANES,
    Vector,
    absolute,
    floor,
    load,
    load_pairs,
    maximum,
    minimum,
    select,
    splat,
    store,
    truncate,
)
from covaria.detectors.base import Detector
from covaria.detectors.extrema import map_peaks
from covaria.detectors.regions.moments import equal_moment_frames
from covaria.detectors.selection import Selection
from covaria.errors import require_range
from covaria.features import Features
from covaria.imaging.filters import gaussian_blur
from covaria.imaging.scene import Scene

_RAYS = 64
_ANGLES = np.arange(_RAYS) * (2 * np.pi / _RAYS)
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)], np.float32)
_RIVAL = 0.6  # A peak of f with this share of its ray's largest may stand in for it.
_ROUGH = 0.05  # Rays that differ by this share from one to the next halve the response.
_BATCH = 2048  # extrema whose outlines are in memory at once


class _Rays(NamedTuple):
    """An image, and the scratch space for one extremum's rays."""

    pixels: Array
    directions: Array
    least_mean: float
    profiles: Array  # (steps, rays): f(t)
    offsets: Array
    first_choice: Array  # (rays + 2 · LANES,): wraps around at both ends


@dataclass(frozen=True, kw_only=True)
class Ibr(Detector):
    """Regions around intensity extrema, bounded where the intensity suddenly changes.

    Along each ray from an extremum I₀, the outline lies at the peak of
    f(t) = |I(t) − I₀| / max(mean of |I − I₀| up to t, d). The region is the outline's
    equal-moment ellipse. The response is the mean of those peaks, less for a ragged outline.

    Attributes:
        sigma: The smoothing before extrema are sought, in pixels.
        max_radius: The length of the rays, in pixels.
        least_contrast: d, in standard deviations of the image. It grows in proportion for an
            extremum more than two from the mean, as a smooth blob has no other bound.
        threshold: The least response.
    """

    sigma: float = 1.2
    max_radius: int = 48
    least_contrast: float = 0.1
    threshold: float = 0.3

    def __post_init__(self) -> None:
        require_range("sigma", self.sigma, 0.3, 100)
        require_range("max_radius", self.max_radius, 4, 2000)
        require_range("least_contrast", self.least_contrast, 1e-6, 10)
        require_range("threshold", self.threshold, 0, np.inf)

    def find(self, scene: Scene, selection: Selection) -> Features:
        smooth = gaussian_blur(scene.standardised(), self.sigma)
        bright, highs = map_peaks(smooth, -np.inf)
        dark, lows = map_peaks(-smooth, -np.inf)
        extrema = np.column_stack([np.vstack([bright, dark]), np.concatenate([highs, -lows])])
        rays = _Rays(
            smooth,
            _DIRECTIONS,
            float(self.least_contrast),
            np.zeros((int(self.max_radius) + 1, _RAYS), np.float32),
            np.empty(LANES, np.int32),
            np.empty(_RAYS + 2 * LANES, np.float32),
        )
        batches = np.array_split(extrema, len(extrema) // _BATCH + 1)
        found = [_regions(rays, batch) for batch in batches]
        frames, response = map(np.concatenate, zip(*found, strict=True))
        strong = response > self.threshold
        return selection.choose(frames[strong], response[strong])


def _regions(rays: _Rays, extrema: Array) -> tuple[Array, Array]:
    outlines = np.empty((len(extrema), 2, _RAYS), np.float32)
    _cast_rays(rays, extrema, outlines)
    lengths, peaks = outlines.transpose(1, 0, 2)
    moments = _polygon_moments(lengths * _DIRECTIONS[0], lengths * _DIRECTIONS[1])
    moments[:, :2] += extrema[:, :2]
    roughness = np.abs(np.log(lengths / np.roll(lengths, 1, axis=1))).mean(axis=1)
    return equal_moment_frames(moments), peaks.mean(axis=1) / (1 + roughness / _ROUGH)


def _polygon_moments(x: Array, y: Array) -> Array:
    """Centroid and covariance of filled polygons, summed over triangles from the origin."""
    next_x, next_y = np.roll(x, -1, axis=1), np.roll(y, -1, axis=1)
    weights = x * next_y - next_x * y
    weights /= weights.sum(axis=1, keepdims=True)
    sum_x, sum_y = x + next_x, y + next_y
    terms = (
        sum_x / 3,
        sum_y / 3,
        (sum_x * sum_x - x * next_x) / 6,
        (sum_x * sum_y + x * y + next_x * next_y) / 12,
        (sum_y * sum_y - y * next_y) / 6,
    )
    mx, my, xx, xy, yy = (np.vecdot(weights, term).astype(float) for term in terms)
    return np.column_stack([mx, my, xx - mx * mx, xy - mx * my, yy - my * my])


@kernel
def _cast_rays(rays: _Rays, extrema: Array, outlines: Array) -> None:
    """Write the length of each ray, and f at its end."""
    choice = rays.first_choice
    for index in range(len(extrema)):
        outline = outlines[index]
        for ray in range(0, _RAYS, LANES):
            length, peak = _profile(rays, extrema[index], ray)
            store(choice, LANES + ray, length)
            store(outline, _RAYS + ray, peak)
        store(choice, 0, load(choice, _RAYS))
        store(choice, LANES + _RAYS, load(choice, LANES))
        for ray in range(0, _RAYS, LANES):
            expected = splat(0.0)
            for apart in range(1, 4):
                expected += load(choice, LANES + ray - apart) + load(choice, LANES + ray + apart)
            length, peak = _nearest_peak(rays, ray, expected / 6.0, load(outline, _RAYS + ray))
            store(outline, ray, length)
            store(outline, _RAYS + ray, peak)


@subroutine
def _profile(rays: _Rays, extremum: Array, ray: int) -> tuple[Vector, Vector]:
    """Record f(t) for `LANES` rays. Return where it is largest, and its value there."""
    along_x, along_y = load(rays.directions, ray), load(rays.directions, _RAYS + ray)
    integral = largest = splat(0.0)
    length = splat(1.0)
    least_mean = rays.least_mean * max(1.0, abs(extremum[2]) / 2)
    for t in range(1, len(rays.profiles)):
        value = _sample(rays, extremum[0] + t * along_x, extremum[1] + t * along_y)
        change = absolute(value - extremum[2])
        integral += change
        f = change / maximum((integral - 0.5 * change) * (1 / t), least_mean)
        store(rays.profiles, t * _RAYS + ray, f)
        length, largest = select(f > largest, t, length), maximum(f, largest)
    return length, largest


@subroutine
def _nearest_peak(
    rays: _Rays, ray: int, expected: Vector, largest: Vector
) -> tuple[Vector, Vector]:
    """Of the peaks of f that rival the largest, the one nearest to the neighbours' choice."""
    length, height, nearest = expected, splat(0.0), splat(np.inf)
    for t in range(1, len(rays.profiles) - 1):
        at = t * _RAYS + ray
        before, here = load(rays.profiles, at - _RAYS), load(rays.profiles, at)
        after = load(rays.profiles, at + _RAYS)
        distance = absolute(expected - t)
        better = (here > before) & (here >= after) & (here >= _RIVAL * largest)
        better &= distance < nearest
        bend = maximum((here - before) + (here - after), 1e-12)
        length = select(better, t + 0.5 * (after - before) / bend, length)
        height, nearest = select(better, here, height), select(better, distance, nearest)
    return length, height


@inline
def _sample(rays: _Rays, x: Vector, y: Vector) -> Vector:
    """Bilinear values. Beyond its border the image repeats its outermost pixels."""
    height, width = rays.pixels.shape
    x, y = minimum(maximum(x, 0.0), width - 1), minimum(maximum(y, 0.0), height - 1)
    column, row = minimum(floor(x), width - 2), minimum(floor(y), height - 2)
    store(rays.offsets, 0, truncate(row) * width + truncate(column))
    top, top_right = load_pairs(rays.pixels, 0, rays.offsets, 0)
    bottom, bottom_right = load_pairs(rays.pixels, width, rays.offsets, 0)
    top += (x - column) * (top_right - top)
    bottom += (x - column) * (bottom_right - bottom)
    return top + (y - row) * (bottom - top)
