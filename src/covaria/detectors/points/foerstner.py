"""Junctions and centres of circular features (Förstner and Gülch 1987; Förstner 1994)."""

import math
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.detectors.base import Detector
from covaria.detectors.cornerness import Cornerness
from covaria.detectors.extrema import map_peaks
from covaria.detectors.selection import Selection
from covaria.errors import require_range
from covaria.features import RADIUS_PER_SIGMA, Features, circular_frames
from covaria.imaging.filters import BLOCK, gaussian_blur
from covaria.imaging.scene import Scene


class _Lines(NamedTuple):
    """Sums over the lines n·p = c, where n is as long as the line's weight."""

    xx: float  # Σ n nᵀ
    xy: float
    yy: float
    x: float  # Σ c n
    y: float
    squares: float  # Σ c²


@dataclass(frozen=True, kw_only=True)
class Foerstner(Detector):
    """Windows that locate a point precisely, and then the point that they locate.

    Windows are the maxima of the precision w = det M / tr M, which is the response. Each is
    fitted as a junction, where the edges' tangents meet, and as a circular feature, where their
    normals meet. The fit with the smaller residual gives the point.

    Attributes:
        sigma: The σ of the derivatives, in pixels.
        window: The σ of the Gaussian window of M, in pixels. A region's radius is 3σ.
        roundness: The least q = 4 det M / (tr M)², which is 0 on an edge and at most 1.
        threshold: The least w, as a multiple of its mean over the image.
    """

    sigma: float = 0.7
    window: float = 2.0
    roundness: float = 0.5
    threshold: float = 0.5

    def __post_init__(self) -> None:
        require_range("sigma", self.sigma, 0.3, 100)
        require_range("window", self.window, 0.5, 100)
        require_range("roundness", self.roundness, 0.01, 1)
        require_range("threshold", self.threshold, 0, np.inf)

    def find(self, scene: Scene, selection: Selection) -> Features:
        smooth = gaussian_blur(scene.standardised(), self.sigma)
        planes = np.empty((2, smooth.size + BLOCK), np.float32)
        Cornerness(self.window, alpha=0).write(smooth, *planes)
        determinant, trace = planes[:, : smooth.size].reshape(2, *smooth.shape)
        precision = np.divide(determinant, np.maximum(trace, 1e-20, out=trace), out=determinant)
        centres, response = map_peaks(precision, self.threshold * max(precision.mean(), 1e-12))
        x, y = centres.T.round().astype(np.intp)
        # q = 4 det M / (tr M)² = 4w / tr M
        round_enough = 4 * precision[y, x] >= self.roundness * trace[y, x]
        frames = circular_frames(centres[round_enough], RADIUS_PER_SIGMA * self.window)
        refine = partial(self._located, smooth)
        return selection.choose(frames, response[round_enough], refine=refine)

    def _located(self, smooth: Array, windows: Array) -> tuple[Array, Array]:
        points = windows.copy()
        _locate(smooth, float(self.window), points)
        moved = np.hypot(*(points - windows)[:, :, 2].T)
        return points, moved < 2 * self.window


@kernel
def _locate(smooth: Array, window: float, frames: Array) -> None:
    height, width = smooth.shape
    reach = RADIUS_PER_SIGMA * window
    for frame in frames:
        x, y = frame[0, 2], frame[1, 2]
        # With d the offset of a pixel and g its gradient, a junction p minimises Σ (g·(d − p))².
        # For a circular feature g is turned by 90°.
        tangents = normals = _Lines(0.0, 0.0, 0.0, 0.0, 0.0, 0.0)
        for row in range(max(math.ceil(y - reach), 1), min(int(y + reach) + 1, height - 1)):
            for column in range(max(math.ceil(x - reach), 1), min(int(x + reach) + 1, width - 1)):
                dx, dy = column - x, row - y
                root_of_weight = math.exp(-(dx * dx + dy * dy) / (4 * window * window))
                gx = root_of_weight * (smooth[row, column + 1] - smooth[row, column - 1])
                gy = root_of_weight * (smooth[row + 1, column] - smooth[row - 1, column])
                tangents = _add_line(tangents, gx, gy, dx, dy)
                normals = _add_line(normals, -gy, gx, dx, dy)
        junction_residual, junction = _meet(tangents)
        circle_residual, circle = _meet(normals)
        dx, dy = junction if junction_residual <= circle_residual else circle
        frame[0, 2], frame[1, 2] = x + dx, y + dy


@inline
def _add_line(lines: _Lines, nx: float, ny: float, dx: float, dy: float) -> _Lines:
    """Add the line through d with the normal n."""
    c = nx * dx + ny * dy
    return _Lines(
        lines.xx + nx * nx,
        lines.xy + nx * ny,
        lines.yy + ny * ny,
        lines.x + c * nx,
        lines.y + c * ny,
        lines.squares + c * c,
    )


@inline
def _meet(lines: _Lines) -> tuple[float, tuple[float, float]]:
    """The residual, and the point p = (Σ n nᵀ)⁻¹ Σ c n that is nearest to all the lines."""
    determinant = max(lines.xx * lines.yy - lines.xy * lines.xy, 1e-300)
    x = (lines.yy * lines.x - lines.xy * lines.y) / determinant
    y = (lines.xx * lines.y - lines.xy * lines.x) / determinant
    return lines.squares - x * lines.x - y * lines.y, (x, y)
