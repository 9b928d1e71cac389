"""Intersections of line segments (Horaud et al., ECCV 1990): the edge-based points."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.detectors.base import Detector
from covaria.detectors.contours import Contours, trace_contours
from covaria.detectors.selection import Selection
from covaria.errors import require_range
from covaria.features import Features, circular_frames
from covaria.imaging.filters import gaussian_blur
from covaria.imaging.scene import Scene

_RADIUS = 6.0  # px, as for the other points at their default scale
_ROUNDED = 2  # Smoothing bends so many points at each end of a segment, which the fit leaves out.


class _Segments(NamedTuple):
    middles: Array
    directions: Array
    ends: Array  # (n, 2, 2)
    weights: Array  # length × mean gradient


@dataclass(frozen=True, kw_only=True)
class Horaud(Detector):
    """Contours are cut into straight segments, and neighbouring segments are intersected.

    The response is the sine of their angle times the geometric mean of length × gradient.

    Attributes:
        sigma: The smoothing of Canny's operator, in pixels.
        edge_threshold: Canny's upper threshold, in standard deviations of the image a pixel.
        tolerance: How far a contour may stray from its segment, in pixels.
        min_length: The shortest segment, in pixels.
        min_angle: The smallest angle between two segments, in degrees.
        reach: How far an intersection may lie from an end of each segment, in pixels.
    """

    sigma: float = 1.5
    edge_threshold: float = 0.06
    tolerance: float = 1.5
    min_length: float = 8.0
    min_angle: float = 20.0
    reach: float = 5.0

    def __post_init__(self) -> None:
        require_range("sigma", self.sigma, 0.3, 100)
        require_range("edge_threshold", self.edge_threshold, 1e-6, 100)
        require_range("tolerance", self.tolerance, 0.1, 100)
        require_range("min_length", self.min_length, 1, 10_000)
        require_range("min_angle", self.min_angle, 1, 90)
        require_range("reach", self.reach, 0, 50)

    def find(self, scene: Scene, selection: Selection) -> Features:
        smooth = gaussian_blur(scene.standardised(), self.sigma)
        segments = self._segments(trace_contours(smooth, self.edge_threshold))
        ends = segments.ends.reshape(-1, 2)
        pairs = KDTree(ends).query_pairs(2 * self.reach, output_type="ndarray")
        pairs = pairs[np.lexsort(pairs.T)]
        sines = _cross(*segments.directions[pairs.T // 2])
        crossing = np.abs(sines) >= math.sin(math.radians(self.min_angle))
        pairs, sines = pairs[crossing], sines[crossing]
        first, second = pairs.T // 2
        gaps = segments.middles[second] - segments.middles[first]
        along = _cross(gaps, segments.directions[second]) / sines
        points = segments.middles[first] + along[:, None] * segments.directions[first]
        near = (np.linalg.norm(ends[pairs] - points[:, None], axis=2) <= self.reach).all(axis=1)
        response = np.abs(sines) * np.sqrt(segments.weights[first] * segments.weights[second])
        return selection.choose(circular_frames(points[near], _RADIUS), response[near])

    def _segments(self, contours: Contours) -> _Segments:
        points = contours.points
        spans, pending = np.empty((2, len(points) + 1, 2), np.intp)
        spans = spans[: _split(points, contours.bounds, float(self.tolerance), pending, spans)]
        lengths = np.linalg.norm(points[spans[:, 1]] - points[spans[:, 0]], axis=1)
        long = (lengths >= self.min_length) & (spans[:, 1] - spans[:, 0] > 2 * _ROUNDED)
        spans, lengths = spans[long], lengths[long]
        fits = np.empty((len(spans), 4))
        _fit_lines(points, contours.strength, spans, fits)
        directions = np.column_stack([np.cos(fits[:, 2]), np.sin(fits[:, 2])])
        return _Segments(fits[:, :2], directions, points[spans], lengths * fits[:, 3])


def _cross(first: Array, second: Array) -> Array:
    return first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]


@kernel
def _split(points: Array, bounds: Array, tolerance: float, pending: Array, spans: Array) -> int:
    """Cut each chain at its point farthest from the chord until all are near it (Ramer)."""
    count = 0
    for chain in range(len(bounds) - 1):
        pending[0, 0], pending[0, 1], waiting = bounds[chain], bounds[chain + 1] - 1, 1
        while waiting:
            waiting -= 1
            first, last = pending[waiting, 0], pending[waiting, 1]
            run, rise = points[last, 0] - points[first, 0], points[last, 1] - points[first, 1]
            per_length = 1 / max(run * run + rise * rise, 1e-12)
            cut, farthest = -1, tolerance * tolerance
            for point in range(first + 1, last):
                dx, dy = points[point, 0] - points[first, 0], points[point, 1] - points[first, 1]
                share = min(max((dx * run + dy * rise) * per_length, 0.0), 1.0)
                distance = (dx - share * run) ** 2 + (dy - share * rise) ** 2
                if distance > farthest:
                    cut, farthest = point, distance
            if cut < 0:
                spans[count, 0], spans[count, 1] = first, last
                count += 1
            else:
                pending[waiting, 1], pending[waiting + 1, 0], pending[waiting + 1, 1] = (
                    cut,
                    cut,
                    last,
                )
                waiting += 2
    return count


@kernel
def _fit_lines(points: Array, strength: Array, spans: Array, fits: Array) -> None:
    """Rows of the centroid, the angle of the total least squares line, and the mean gradient."""
    for segment in range(len(spans)):
        first, end = spans[segment, 0] + _ROUNDED, spans[segment, 1] + 1 - _ROUNDED
        x = y = gradient = xx = xy = yy = 0.0
        for point in range(first, end):
            x, y, gradient = x + points[point, 0], y + points[point, 1], gradient + strength[point]
        x, y = x / (end - first), y / (end - first)
        for point in range(first, end):
            dx, dy = points[point, 0] - x, points[point, 1] - y
            xx, xy, yy = xx + dx * dx, xy + dx * dy, yy + dy * dy
        fit = fits[segment]
        fit[0], fit[1], fit[3] = x, y, gradient / (end - first)
        fit[2] = math.atan2(2 * xy, xx - yy) / 2
