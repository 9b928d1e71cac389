"""Corners at one scale (Harris and Stephens 1988; improved by Schmid, Mohr and Bauckhage 1998)."""

from dataclasses import dataclass

import numpy as np

from covaria.arrays import Array
from covaria.detectors.base import Detector
from covaria.detectors.cornerness import Cornerness
from covaria.detectors.extrema import map_peaks
from covaria.detectors.selection import Selection
from covaria.errors import require_range
from covaria.features import RADIUS_PER_SIGMA, Features, circular_frames
from covaria.imaging.filters import gaussian_blur
from covaria.imaging.scene import Scene


@dataclass(frozen=True, kw_only=True)
class Harris(Detector):
    """Maxima of det M − α (tr M)², with derivatives from the mask [−2 −1 0 1 2].

    Attributes:
        window: The σ of the Gaussian window of M, in pixels. A region's radius is 3σ.
        alpha: α. A larger one rejects more edges.
        threshold: The least response, on the image scaled to a standard deviation of 1.
        share_of_largest: Also drop what is below this share of the largest response. One
            highlight can then empty the image.
    """

    window: float = 2.0
    alpha: float = 0.06
    threshold: float = 1e-6
    share_of_largest: float = 0.0

    def __post_init__(self) -> None:
        require_range("window", self.window, 0.5, 100)
        require_range("alpha", self.alpha, 0, 0.25)
        require_range("threshold", self.threshold, 0, np.inf)
        require_range("share_of_largest", self.share_of_largest, 0, 1)

    def find(self, scene: Scene, selection: Selection) -> Features:
        centres, response = map_peaks(self.measure(scene), self.threshold)
        if self.share_of_largest:
            strong = response >= self.share_of_largest * response.max(initial=0)
            centres, response = centres[strong], response[strong]
        frames = circular_frames(centres, RADIUS_PER_SIGMA * self.window)
        return selection.choose(frames, response, suppression=None)

    def measure(self, scene: Scene) -> Array:
        """Return Harris's measure at each pixel of the standardised image."""
        # [−2 −1 0 1 2] / 10 gives a slope. With the gain in it, the image needs no copy.
        mask = 0.1 * scene.gain, 0.2 * scene.gain
        return Cornerness(self.window, self.alpha, mask=mask).of(scene.grey)


@dataclass(frozen=True, kw_only=True)
class ImprovedHarris(Harris):
    """Harris's detector with Gaussian derivatives, which treat all directions alike.

    Attributes:
        sigma: The σ of the derivatives, in pixels.
    """

    sigma: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("sigma", self.sigma, 0.3, 100)

    def measure(self, scene: Scene) -> Array:
        smooth = gaussian_blur(scene.standardised(), self.sigma)
        return Cornerness(self.window, self.alpha).of(smooth)
