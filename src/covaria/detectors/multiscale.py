"""What the detectors that search the scale space share: ranking, adaptation and merging."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

import numpy as np

from covaria.detectors.adaptation import ShapeAdaptation
from covaria.detectors.base import Detector
from covaria.detectors.duplicates import Separation
from covaria.detectors.selection import Selection
from covaria.detectors.shape_measures import ShapeMeasure, second_moments
from covaria.errors import require
from covaria.features import RADIUS_PER_SIGMA, Array, Features, circular_frames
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
        peaks = np.concatenate(space.map_octaves(self.peaks))
        x, y, sigma, response, drift = peaks.T
        if self.discount:
            response = response * _reliability(x, y, sigma, drift, scene.size) ** self.degree
        frames = circular_frames(peaks[:, :2], RADIUS_PER_SIGMA * sigma)
        refine = None
        if self.adaptation is not None:
            refine = partial(self.adaptation.adapt, space, self._shape_measure())
        return selection.choose(frames, response, refine=refine, separation=_SEPARATION)

    def _shape_measure(self) -> ShapeMeasure:
        return second_moments()


def _reliability(x: Array, y: Array, sigma: Array, drift: Array, size: tuple[int, int]) -> Array:
    """The share of each peak's contrast that counts, in 0..1."""
    margin = np.minimum(np.minimum(x, size[0] - 1 - x), np.minimum(y, size[1] - 1 - y))
    cube = sigma * sigma * sigma
    coarse = cube / np.sqrt(cube * cube + _RELIABLE_SIGMA**6)
    steady = np.exp(-_DRIFT_COST * drift)
    return coarse * steady * np.minimum(margin / (_RELIABLE_MARGIN * sigma), 1)
