"""What the detectors that search the scale space share: ranking, adaptation and merging."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.detectors.base import Detector
from covaria.detectors.blobs.adaptation import ShapeAdaptation
from covaria.detectors.blobs.shape_measures import ShapeMeasure, baumberg
from covaria.detectors.duplicates import Separation
from covaria.detectors.selection import Selection
from covaria.errors import require
from covaria.features import RADIUS_PER_SIGMA, Features, circular_frames
from covaria.imaging.scale_space import Octaves
from covaria.imaging.scene import Scene

# One structure often peaks at several neighbouring scales, which then compete in matching.
_SEPARATION = Separation(offset=0.6, scale=1.5)
_RELIABLE_SIGMA = 3.4
_DRIFT_COST = 1.5  # A peak that moves with the scale has no firm place.
_RELIABLE_MARGIN = 8.0  # in σ: most of what a descriptor sees


@dataclass(frozen=True, kw_only=True)
class ScaleSpaceDetector(Detector):
    """A detector of peaks in position and scale. Its regions have a radius of 3σ.

    Attributes:
        threshold: The least peak, on the image scaled to a standard deviation of 1.
        adaptation: Adapt each region's shape, or with None keep circles.
        discount: Lower the response of regions that another view is unlikely to show again:
            those of only a few pixels (σ below about 4), those within 8σ of the border,
            and those whose centre moves with the scale.
    """

    degree: ClassVar[int]
    """The response grows with this power of the contrast."""

    threshold: float
    adaptation: ShapeAdaptation | None = None
    discount: bool = True

    def __post_init__(self) -> None:
        require(self.threshold >= 0, "threshold must not be negative")

    @abstractmethod
    def peaks(self, octaves: Octaves) -> Array:
        """The peaks above the threshold, as rows of x, y, σ, response and drift."""

    def find(self, scene: Scene, selection: Selection) -> Features:
        space = scene.scale_space
        found = space.map_octaves(partial(self._candidates, scene.size))
        frames, response = map(np.concatenate, zip(*found, strict=True))
        refine = None
        if self.adaptation is not None:
            refine = partial(self.adaptation.adapt, space, self._shape_measure())
        return selection.choose(frames, response, refine=refine, separation=_SEPARATION)

    def _candidates(self, size: tuple[int, int], octaves: Octaves) -> tuple[Array, Array]:
        peaks = self.peaks(octaves)
        response = np.empty(len(peaks), np.float32)
        _weigh_peaks(peaks, size, self.degree if self.discount else 0, response)
        return circular_frames(peaks[:, :2], RADIUS_PER_SIGMA * peaks[:, 2]), response

    def _shape_measure(self) -> ShapeMeasure:
        return baumberg()


@kernel
def _weigh_peaks(peaks: Array, size: tuple[int, int], degree: int, response: Array) -> None:
    """Each peak's response, for the share of its contrast that is reliable."""
    for index in range(len(peaks)):
        peak = peaks[index]
        x, y, sigma, height, drift = peak[0], peak[1], peak[2], peak[3], peak[4]
        coarse = sigma**3 / math.sqrt(sigma**6 + _RELIABLE_SIGMA**6)
        inside = min(min(x, size[0] - 1 - x, y, size[1] - 1 - y) / (_RELIABLE_MARGIN * sigma), 1)
        response[index] = height * (coarse * inside * math.exp(-_DRIFT_COST * drift)) ** degree
