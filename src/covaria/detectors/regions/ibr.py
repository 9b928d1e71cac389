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
_NEIGHBOURS = 3  # rays on either side, whose first choices guide a ray's own
_X, _Y, _INTENSITY = range(3)  # the columns of the extrema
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
        enlargement: Of the ellipse. The paper doubles it.
    """

    sigma: float = 1.2
    max_radius: int = 48
    least_contrast: float = 0.1
    threshold: float = 0.3
    enlargement: float = 1.0

    def __post_init__(self) -> None:
        require_range("sigma", self.sigma, 0.3, 100)
        require_range("max_radius", self.max_radius, 4, 2000)
        require_range("least_contrast", self.least_contrast, 1e-6, 10)
        require_range("threshold", self.threshold, 0, np.inf)
        require_range("enlargement", self.enlargement, 0.1, 10)

    def find(self, scene: Scene, selection: Selection) -> Features:
        smooth = gaussian_blur(scene.standardised(), self.sigma)
        bright, highs = map_peaks(smooth, -np.inf)
        dark, lows = map_peaks(-smooth, -np.inf)
        extrema = np.column_stack([np.vstack([bright, dark]), np.concatenate([highs, -lows])])
        rays = _Rays(
            smooth,
            _DIRECTIONS,
            least_mean=float(self.least_contrast),
            profiles=np.zeros((int(self.max_radius) + 1, _RAYS), np.float32),
            offsets=np.empty(LANES, np.int32),
            first_choice=np.empty(_RAYS + 2 * LANES, np.float32),
        )
        batches = np.array_split(extrema, len(extrema) // _BATCH + 1)
        found = [_regions(rays, batch) for batch in batches]
        frames, response = map(np.concatenate, zip(*found, strict=True))
        frames[:, :, :2] *= self.enlargement
        strong = response > self.threshold
        return selection.choose(frames[strong], response[strong])


def _regions(rays: _Rays, extrema: Array) -> tuple[Array, Array]:
    lengths, peaks = np.empty((2, len(extrema), _RAYS), np.float32)
    _cast_rays(rays, extrema, lengths, peaks)
    cos, sin = _DIRECTIONS
    moments = _polygon_moments(lengths * cos, lengths * sin)
    moments[:, :2] += extrema[:, :_INTENSITY]  # The outline is measured from its extremum.
    roughness = np.abs(np.log(lengths / np.roll(lengths, 1, axis=1))).mean(axis=1)
    return equal_moment_frames(moments), peaks.mean(axis=1) / (1 + roughness / _ROUGH)


def _polygon_moments(x: Array, y: Array) -> Array:
    """Centroid and covariance of filled polygons, summed over triangles from the origin."""
    next_x, next_y = np.roll(x, -1, axis=1), np.roll(y, -1, axis=1)
    weights = x * next_y - next_x * y  # each triangle's area
    weights /= weights.sum(axis=1, keepdims=True)
    sum_x, sum_y = x + next_x, y + next_y
    terms = (  # the means of x, y, x², xy and y² over a triangle
        sum_x / 3,
        sum_y / 3,
        (sum_x * sum_x - x * next_x) / 6,
        (sum_x * sum_y + x * y + next_x * next_y) / 12,
        (sum_y * sum_y - y * next_y) / 6,
    )
    mx, my, xx, xy, yy = (np.vecdot(weights, term).astype(float) for term in terms)
    return np.column_stack([mx, my, xx - mx * mx, xy - mx * my, yy - my * my])


@kernel
def _cast_rays(rays: _Rays, extrema: Array, lengths: Array, peaks: Array) -> None:
    """Write the length of each ray, and f at its end."""
    choice = rays.first_choice
    for index in range(len(extrema)):
        own_lengths, own_peaks = lengths[index], peaks[index]
        # Each ray first chooses its highest peak.
        for ray in range(0, _RAYS, LANES):
            length, peak = _profile(rays, extrema[index], ray)
            store(choice, LANES + ray, length)
            store(own_peaks, ray, peak)
        # The last rays come before the first, and the first after the last.
        store(choice, 0, load(choice, _RAYS))
        store(choice, LANES + _RAYS, load(choice, LANES))
        # Then it takes the rival peak that suits its neighbours best.
        for ray in range(0, _RAYS, LANES):
            neighbours = splat(0.0)
            for apart in range(1, _NEIGHBOURS + 1):
                neighbours += load(choice, LANES + ray - apart) + load(choice, LANES + ray + apart)
            expected = neighbours / (2.0 * _NEIGHBOURS)
            length, peak = _nearest_peak(rays, ray, expected, load(own_peaks, ray))
            store(own_lengths, ray, length)
            store(own_peaks, ray, peak)


@subroutine
def _profile(rays: _Rays, extremum: Array, ray: int) -> tuple[Vector, Vector]:
    """Record f(t) for `LANES` rays. Return where it is largest, and its value there."""
    along_x, along_y = load(rays.directions, ray), load(rays.directions, _RAYS + ray)
    integral = largest = splat(0.0)
    length = splat(1.0)
    least_mean = rays.least_mean * max(1.0, abs(extremum[_INTENSITY]) / 2)
    for t in range(1, len(rays.profiles)):
        value = _sample(rays, extremum[_X] + t * along_x, extremum[_Y] + t * along_y)
        change = absolute(value - extremum[_INTENSITY])
        integral += change
        mean_change = (integral - 0.5 * change) * (1 / t)  # by the trapezium rule
        f = change / maximum(mean_change, least_mean)
        store(rays.profiles, t * _RAYS + ray, f)
        length = select(f > largest, t, length)
        largest = maximum(f, largest)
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
        is_rival = (here > before) & (here >= after) & (here >= _RIVAL * largest)
        better = is_rival & (distance < nearest)
        bend = maximum((here - before) + (here - after), 1e-12)
        top_of_parabola = t + 0.5 * (after - before) / bend
        length = select(better, top_of_parabola, length)
        height = select(better, here, height)
        nearest = select(better, distance, nearest)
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
