"""Harris's measure on contours only (Cottier 1994)."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import map_coordinates

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.detectors.base import Detector
from covaria.detectors.contours import Contours, trace_contours
from covaria.detectors.cornerness import Cornerness
from covaria.detectors.selection import Selection
from covaria.errors import require_range
from covaria.features import RADIUS_PER_SIGMA, Features, circular_frames
from covaria.imaging.filters import gaussian_blur
from covaria.imaging.scene import Scene

_REACH = 3  # px: spans the gap that Canny's operator leaves at a junction


@dataclass(frozen=True, kw_only=True)
class Cottier(Detector):
    """The contour points where Harris's measure peaks. Both use Canny's derivatives.

    Attributes:
        sigma: The smoothing of Canny's operator, in pixels.
        edge_threshold: Canny's upper threshold, in standard deviations of the image a pixel.
        window, alpha, threshold: As in `Harris`.
    """

    sigma: float = 2.0
    edge_threshold: float = 0.04
    window: float = 2.0
    alpha: float = 0.06
    threshold: float = 1e-8

    def __post_init__(self) -> None:
        require_range("sigma", self.sigma, 0.3, 100)
        require_range("edge_threshold", self.edge_threshold, 1e-6, 100)
        require_range("window", self.window, 0.5, 100)
        require_range("alpha", self.alpha, 0, 0.25)
        require_range("threshold", self.threshold, 0, np.inf)

    def find(self, scene: Scene, selection: Selection) -> Features:
        smooth = gaussian_blur(scene.standardised(), self.sigma)
        contours = trace_contours(smooth, self.edge_threshold)
        measure = Cornerness(self.window, self.alpha).of(smooth)
        x, y = contours.points.T
        values = map_coordinates(measure, [y, x], order=1)

        rows, columns = y.round().astype(np.intp), x.round().astype(np.intp)
        on_contours = np.zeros_like(measure)
        np.maximum.at(on_contours, (rows, columns), values)
        is_peak = values > self.threshold
        _suppress_non_maxima(on_contours, rows, columns, values, is_peak)
        peaks = np.flatnonzero(is_peak)

        centres = _subpixel_centres(contours, values, peaks)
        frames = circular_frames(centres, RADIUS_PER_SIGMA * self.window)
        return selection.choose(frames, values[peaks])


@kernel
def _suppress_non_maxima(
    image: Array, rows: Array, columns: Array, values: Array, is_peak: Array
) -> None:
    """Unmark each point whose value some pixel within reach exceeds."""
    height, width = image.shape
    for point in range(len(values)):
        y, x = rows[point], columns[point]
        for row in range(max(y - _REACH, 0), min(y + _REACH + 1, height)):
            if not is_peak[point]:
                break
            highest = values[point]
            for column in range(max(x - _REACH, 0), min(x + _REACH + 1, width)):
                highest = max(highest, image[row, column])
            is_peak[point] = highest == values[point]


def _subpixel_centres(contours: Contours, values: Array, peaks: Array) -> Array:
    """The top of a parabola along the contour. At a chain's end the point stays."""
    before, after = contours.beside(peaks, -1), contours.beside(peaks, 1)
    bend = 2 * values[peaks] - values[before] - values[after]
    has_top = (before != peaks) & (after != peaks) & (bend > 0)
    shift = np.divide(values[after] - values[before], 2 * bend, np.zeros_like(bend), where=has_top)
    tangents = (contours.points[after] - contours.points[before]) / 2
    return contours.points[peaks] + shift[:, None] * tangents
