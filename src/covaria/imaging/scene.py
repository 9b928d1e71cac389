"""An image together with what detectors and descriptors derive from it."""

import math

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.errors import require, require_count
from covaria.features import Features
from covaria.imaging.levels import SHARED_PIXELS
from covaria.imaging.reading import ImageLike, read_image
from covaria.imaging.scale_space import ScaleSpace
from covaria.runtime.tasks import map_tasks

# A deviation of a float32 step or two is rounding, not a picture.
_FLAT_DEVIATION = 2e-7


class Scene:
    """An image, read once. Pass it in place of the image and calls share one scale space.

    Attributes:
        workers: How many threads share the work on this image. Results do not depend on it.
        grey: (height, width) float32 in 0..1, as `read_image` gives it.
        size: (width, height).
        mean: The mean of `grey`.
        gain: 1 over the standard deviation of `grey`, or 0 for a flat image.
    """

    def __init__(self, image: ImageLike, workers: int = 1) -> None:
        require_count("workers", workers)
        self.workers = workers
        self.grey = read_image(image)
        self.size = (self.grey.shape[1], self.grey.shape[0])
        self.mean, deviation = _mean_and_deviation(self.grey.ravel())
        self.gain = 1 / deviation if deviation > _FLAT_DEVIATION * self.mean else 0.0
        self._scale_space: ScaleSpace | None = None

    @classmethod
    def of(cls, image: "ImageLike | Scene") -> "Scene":
        """The scene itself, or a new one for any other image argument."""
        return image if isinstance(image, Scene) else cls(image)

    @classmethod
    def showing(cls, image: "ImageLike | Scene", regions: Features) -> "Scene":
        """As `of`, checked to be the image that the regions came from."""
        require(isinstance(regions, Features), "regions must be Features: see from_ellipses")
        scene = cls.of(image)
        require(
            regions.image_size in (None, scene.size),
            f"the regions belong to an image of size {regions.image_size}, not {scene.size}",
        )
        return scene

    def standardised(self, out: Array | None = None) -> Array:
        """The image with mean 0 and deviation 1, on which thresholds follow its own contrast."""
        out = np.empty_like(self.grey) if out is None else out
        parts = self.workers if self.grey.size >= SHARED_PIXELS else 1

        def write(part: int) -> None:
            rows = slice(len(out) * part // parts, len(out) * (part + 1) // parts)
            np.subtract(self.grey[rows], np.float32(self.mean), out=out[rows])
            out[rows] *= np.float32(self.gain)

        list(map_tasks(write, range(parts), parts))
        return out

    @property
    def scale_space(self) -> ScaleSpace:
        """The Gaussian scale space of the standardised image, built on first use."""
        # Not functools.cached_property: on Python 3.11 it holds one lock for all instances.
        if self._scale_space is None:
            self._scale_space = ScaleSpace(self.size, self.standardised, self.workers)
        return self._scale_space


@kernel
def _mean_and_deviation(grey: Array) -> tuple[float, float]:
    # Sums about the first pixel are exactly 0 for a flat image.
    origin, linear, square = np.float64(grey[0]), 0.0, 0.0
    for at in range(len(grey)):
        offset = grey[at] - origin
        linear += offset
        square += offset * offset
    shift = linear / grey.size
    return origin + shift, math.sqrt(max(square / grey.size - shift * shift, 0.0))
