"""Harris's measure on contours only (Cottier 1994)."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from covaria.detectors.base import Detector
from covaria.detectors.contours import trace_contours
from covaria.detectors.cornerness import Cornerness
from covaria.detectors.selection import Selection
from covaria.errors import require_range
from covaria.features import RADIUS_PER_SIGMA, Features, circular_frames
from covaria.imaging.filters import gaussian_blur
from covaria.imaging.scene import Scene

_RIVALS = np.ones((7, 7), np.uint8)  # spans the gap that Canny's operator leaves at a junction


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
        values = map_coordinates(measure, contours.points.T[::-1], order=1)
        pixels = tuple(contours.points.T[::-1].round().astype(np.intp))
        on_contours = np.zeros_like(measure)
        np.maximum.at(on_contours, pixels, values)
        highest = cv2.dilate(on_contours, _RIVALS)[pixels]
        peaks = np.flatnonzero((values >= highest) & (values > self.threshold))

        # The top of a parabola along the contour. At a chain's end the point stays.
        before, after = contours.beside(peaks, -1), contours.beside(peaks, 1)
        bend = 2 * values[peaks] - values[before] - values[after]
        inner = (before != peaks) & (after != peaks) & (bend > 0)
        shift = np.divide(
            values[after] - values[before], 2 * bend, np.zeros_like(bend), where=inner
        )
        tangents = (contours.points[after] - contours.points[before]) / 2
        centres = contours.points[peaks] + shift[:, None] * tangents
        frames = circular_frames(centres, RADIUS_PER_SIGMA * self.window)
        return selection.choose(frames, values[peaks])
