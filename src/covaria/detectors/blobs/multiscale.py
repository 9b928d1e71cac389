"""What the detectors that search the scale space share: ranking, adaptation and suppression."""

import math
from abc import abstractmethod
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.detectors.base import Detector
from covaria.detectors.blobs.adaptation import ShapeAdaptation
from covaria.detectors.blobs.shape_measures import ShapeMeasure, gradient_lengths
from covaria.detectors.selection import Selection
from covaria.detectors.subpixel import DRIFT, RESPONSE, SIGMA, X, Y
from covaria.detectors.suppression import SuppressionLimits
from covaria.errors import require, require_range
from covaria.features import RADIUS_PER_SIGMA, Features
from covaria.imaging.octaves import Octaves
from covaria.imaging.scene import Scene

# One structure often peaks at several neighbouring scales, which then compete in matching.
_SAME_STRUCTURE = SuppressionLimits(offset=0.6, scale=1.5)
# Two levels may lead to the very same peak.
_SAME_PEAK = SuppressionLimits(offset=0.15, scale=1.15)
_RELIABLE_SIGMA = 3.4  # px
_DRIFT_COST = 1.5  # A peak that moves with the scale has no firm place.
# Two images that barely overlap share only a strip along their borders, where only small regions
# fit. So those are favoured there. A larger bonus would cost other pairs over 1% of their matches.
_STRIP = 6.0, 12.0, 26.0, 32.0  # px from the border: where the bonus rises, and where it falls
_SMALL = 3.0, 3.5  # the σ between which it fades


class _Discount(NamedTuple):
    width: int  # of the image
    height: int
    degree: int  # The response is multiplied by this power of the reliable share.
    border_margin: float
    border_bonus: float


@dataclass(frozen=True, kw_only=True)
class ScaleSpaceDetector(Detector):
    """A detector of peaks in position and scale. Its regions have a radius of 3σ.

    Attributes:
        threshold: The least peak, on the image scaled to a standard deviation of 1.
        adaptation: Adapt each region's shape, or with None keep circles.
        discount: Lower the response of regions that another view is unlikely to show again:
            those of only a few pixels (σ below about 4), those that the border cuts,
            and those whose centre moves with the scale.
        border_margin: The discount starts at this many σ from the border, which is most of what
            a descriptor sees.
        border_bonus: The share by which small regions that do fit near the border count for
            more, since a narrow overlap of two images holds no others.
        absolute: The threshold and the response are those of intensities from 0 to 1, so that
            a dim image gives fewer regions.
        doubled: Also search the image at twice its size. That finds regions down to σ = 0.9
            rather than 1.8, in four times the time.
        strict: A peak must beat all its 26 neighbours in position and scale or, where the
            Laplacian selects the scale, have the Laplacian's peak at its own level.
        suppress: Drop a region that is near a stronger one in position, size and shape. With
            False, a peak is dropped only if it was found twice.
    """

    version: ClassVar[int] = 3
    degree: ClassVar[int]
    """The response grows with this power of the contrast."""

    threshold: float
    adaptation: ShapeAdaptation | None = None
    discount: bool = True
    border_margin: float = 7.5
    border_bonus: float = 0.33
    absolute: bool = False
    doubled: bool = False
    strict: bool = False
    suppress: bool = True

    def __post_init__(self) -> None:
        require(self.threshold >= 0, "threshold must not be negative")
        require_range("border_margin", self.border_margin, 0.01, 100)
        require_range("border_bonus", self.border_bonus, 0, 100)

    @abstractmethod
    def peaks(self, octaves: Octaves) -> Array:
        """Return the peaks above the threshold, as rows of x, y, σ, response and drift."""

    def find(self, scene: Scene, selection: Selection) -> Features:
        space = scene.scale_space
        found = space.map_octaves(partial(self._peaks_of, scene), self.doubled)
        frames, response = self._candidates(found, scene.size)
        refine = None
        if self.adaptation is not None:
            refine = partial(self.adaptation.adapt, space, self._shape_measure())
        limits = _SAME_STRUCTURE if self.suppress else _SAME_PEAK
        return selection.choose(frames, response, refine=refine, suppression=limits)

    def _peaks_of(self, scene: Scene, octaves: Octaves) -> Array:
        if not self.absolute:
            return self.peaks(octaves)
        unit = scene.gain**self.degree  # The levels hold the image times its gain.
        peaks = replace(self, threshold=self.threshold * unit).peaks(octaves)
        peaks[:, RESPONSE] /= unit
        return peaks

    def _candidates(self, found: list[Array], size: tuple[int, int]) -> tuple[Array, Array]:
        """The circular frames and the discounted responses of several arrays of peaks."""
        count = sum(map(len, found))
        frames, response = np.empty((count, 2, 3)), np.empty(count, np.float32)
        degree = self.degree if self.discount else 0
        discount = _Discount(*size, degree, float(self.border_margin), float(self.border_bonus))
        first = 0
        for peaks in found:
            _write_candidates(peaks, discount, frames[first:], response[first:])
            first += len(peaks)
        return frames, response

    def _shape_measure(self) -> ShapeMeasure:
        return gradient_lengths()


@kernel
def _write_candidates(peaks: Array, discount: _Discount, frames: Array, response: Array) -> None:
    for index in range(len(peaks)):
        peak, frame = peaks[index], frames[index]
        radius = RADIUS_PER_SIGMA * peak[SIGMA]
        frame[0, 0], frame[0, 1], frame[0, 2] = radius, 0.0, peak[X]
        frame[1, 0], frame[1, 1], frame[1, 2] = 0.0, radius, peak[Y]
        share, discounted = _reliable_share(peak, discount), peak[RESPONSE]
        for _ in range(discount.degree):
            discounted *= share
        response[index] = discounted


@inline
def _reliable_share(peak: Array, discount: _Discount) -> float:
    """The share of a peak's contrast that counts."""
    rises_from, rises_to, falls_from, falls_to = _STRIP
    small, no_longer_small = _SMALL
    x, y, sigma = peak[X], peak[Y], peak[SIGMA]
    margin = min(x, discount.width - 1 - x, y, discount.height - 1 - y)
    # Each factor runs from 0 to 1. The first grows as σ³, and levels off at the reliable σ.
    cube = sigma * sigma * sigma
    share = cube / math.sqrt(cube * cube + _RELIABLE_SIGMA**6)
    share *= math.exp(np.float32(-_DRIFT_COST * peak[DRIFT]))
    if margin < discount.border_margin * sigma:
        share *= margin / (discount.border_margin * sigma)
    if margin < falls_to:
        in_strip = _ramp(margin, rises_from, rises_to) - _ramp(margin, falls_from, falls_to)
        share *= 1 + discount.border_bonus * in_strip * (1 - _ramp(sigma, small, no_longer_small))
    return share


@inline
def _ramp(value: float, start: float, end: float) -> float:
    """0 up to the start, 1 from the end on, and linear between."""
    return min(max((value - start) * (1 / (end - start)), 0.0), 1.0)
