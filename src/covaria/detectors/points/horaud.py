"""Intersections of line segments (Horaud et al., ECCV 1990): the edge-based points."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.detectors.base import Detector
from covaria.detectors.contours import Contours, trace_contours
from covaria.detectors.selection import Selection
from covaria.errors import require_range
from covaria.features import Features, circular_frames
from covaria.imaging.filters import gaussian_blur
from covaria.imaging.scene import Scene

_RADIUS = 6.0  # px, as for the other points at their default scale
_ROUNDED = 2  # Smoothing bends so many points at each end of a segment, which the fit leaves out.
_FIRST, _LAST = range(2)  # the columns of a span of points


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
        ends = segments.ends.reshape(-1, 2)  # End i belongs to segment i // 2.
        close_ends = KDTree(ends).query_pairs(2 * self.reach, output_type="ndarray")
        close_ends = close_ends[np.lexsort(close_ends.T)]
        sines = _cross(*segments.directions[close_ends.T // 2])
        steep_enough = np.abs(sines) >= math.sin(math.radians(self.min_angle))
        close_ends, sines = close_ends[steep_enough], sines[steep_enough]

        # m₁ + t d₁ lies on the second line where t = ((m₂ − m₁) × d₂) / (d₁ × d₂).
        first, second = close_ends.T // 2
        gaps = segments.middles[second] - segments.middles[first]
        along = _cross(gaps, segments.directions[second]) / sines
        points = segments.middles[first] + along[:, None] * segments.directions[first]
        to_both_ends = np.linalg.norm(ends[close_ends] - points[:, None], axis=2)
        near = (to_both_ends <= self.reach).all(axis=1)
        response = np.abs(sines) * np.sqrt(segments.weights[first] * segments.weights[second])
        return selection.choose(circular_frames(points[near], _RADIUS), response[near])

    def _segments(self, contours: Contours) -> _Segments:
        points = contours.points
        spans, pending = np.empty((2, len(points) + 1, 2), np.intp)
        spans = spans[: _split(points, contours.bounds, float(self.tolerance), pending, spans)]
        first, last = spans.T
        lengths = np.linalg.norm(points[last] - points[first], axis=1)
        long = (lengths >= self.min_length) & (last - first > 2 * _ROUNDED)
        spans, lengths = spans[long], lengths[long]
        middles, (angles, gradients) = np.empty((len(spans), 2)), np.empty((2, len(spans)))
        _fit_lines(points, contours.strength, spans, middles, angles, gradients)
        directions = np.column_stack([np.cos(angles), np.sin(angles)])
        return _Segments(middles, directions, points[spans], lengths * gradients)


def _cross(first: Array, second: Array) -> Array:
    return first[:, 0] * second[:, 1] - first[:, 1] * second[:, 0]


@kernel
def _split(points: Array, bounds: Array, tolerance: float, pending: Array, spans: Array) -> int:
    """Cut each chain at its point farthest from the chord until all are near it (Ramer)."""
    count = 0
    for chain in range(len(bounds) - 1):
        waiting = _append_span(pending, 0, bounds[chain], bounds[chain + 1] - 1)
        while waiting:
            waiting -= 1
            first, last = pending[waiting, _FIRST], pending[waiting, _LAST]
            cut = _farthest_from_chord(points, first, last, tolerance)
            if cut < 0:
                count = _append_span(spans, count, first, last)
            else:
                waiting = _append_span(pending, waiting, first, cut)
                waiting = _append_span(pending, waiting, cut, last)
    return count


@inline
def _append_span(spans: Array, count: int, first: int, last: int) -> int:
    spans[count, _FIRST], spans[count, _LAST] = first, last
    return count + 1


@inline
def _farthest_from_chord(points: Array, first: int, last: int, tolerance: float) -> int:
    """That point of a span, or −1 if all are within the tolerance."""
    run, rise = points[last, 0] - points[first, 0], points[last, 1] - points[first, 1]
    per_squared_length = 1 / max(run * run + rise * rise, 1e-12)
    farthest, largest = -1, tolerance * tolerance
    for point in range(first + 1, last):
        dx, dy = points[point, 0] - points[first, 0], points[point, 1] - points[first, 1]
        share = min(max((dx * run + dy * rise) * per_squared_length, 0.0), 1.0)  # of the chord
        squared_distance = (dx - share * run) ** 2 + (dy - share * rise) ** 2
        if squared_distance > largest:
            farthest, largest = point, squared_distance
    return farthest


@kernel
def _fit_lines(
    points: Array, strength: Array, spans: Array, middles: Array, angles: Array, gradients: Array
) -> None:
    """Each span's centroid, the angle of its total least squares line, and its mean gradient."""
    for segment in range(len(spans)):
        first, end = spans[segment, _FIRST] + _ROUNDED, spans[segment, _LAST] + 1 - _ROUNDED
        x = y = gradient = 0.0
        for point in range(first, end):
            x += points[point, 0]
            y += points[point, 1]
            gradient += strength[point]
        x, y = x / (end - first), y / (end - first)
        xx = xy = yy = 0.0
        for point in range(first, end):
            dx, dy = points[point, 0] - x, points[point, 1] - y
            xx += dx * dx
            xy += dx * dy
            yy += dy * dy
        middles[segment, 0], middles[segment, 1] = x, y
        angles[segment] = math.atan2(2 * xy, xx - yy) / 2  # the covariance's long axis
        gradients[segment] = gradient / (end - first)
