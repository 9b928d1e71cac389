"""An image together with what detectors and descriptors derive from it."""

import math
import os
from functools import cached_property
from pathlib import Path

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.errors import require, require_count
from covaria.features import Features
from covaria.imaging.masks import read_mask
from covaria.imaging.no_data import with_no_data
from covaria.imaging.plain import plain_grey
from covaria.imaging.reading import ImageLike, read_grey, read_reduced, stored_pixels
from covaria.imaging.resizing import resize
from covaria.imaging.scale_space import ScaleSpace

# A deviation of a float32 step or two is rounding, not a picture.
_FLAT_DEVIATION = 2e-7


class Scene:
    """An image, read once. Pass it in place of the image and calls share one scale space.

    With `max_size`, a larger image is reduced to that many pixels on its longer side. `detect` and
    `describe` then work in the scene's own pixels; `extract` gives the original ones.

    Attributes:
        workers: How many threads share the work on this image. Results do not depend on it.
        path: The image's file, or None if it was not given by its path.
        grey: (height, width) float32 in 0..1, as `read_image` gives it.
        valid: (height, width) booleans, true where the image has data; None if it has everywhere.
        size: (width, height).
        original_size: The size before `max_size` reduced it.
        mean: The mean of `grey`, over the valid pixels.
        gain: 1 over their standard deviation, or 0 for a flat image.

    Example:
        >>> from skimage import data
        >>> Scene(data.coffee(), max_size=300)
        Scene(300 × 200, reduced from 600 × 400)
    """

    def __init__(
        self, image: "ImageLike | Scene", workers: int = 1, max_size: int | None = None
    ) -> None:
        require_count("workers", workers)
        self.workers = workers
        given = image.path if isinstance(image, Scene) else image
        self.path: Path | None = Path(given) if isinstance(given, str | os.PathLike) else None
        grey, size = _read(image.masked if isinstance(image, Scene) else image, max_size)
        self.original_size: tuple[int, int] = (
            image.original_size if isinstance(image, Scene) else size
        )
        self.valid: Array | None = None
        if isinstance(grey, np.ma.MaskedArray):
            if np.ma.is_masked(grey):
                self.valid = np.ascontiguousarray(~np.ma.getmaskarray(grey))
            grey = grey.data
        self.grey: Array = np.ascontiguousarray(grey)
        self.size = (self.grey.shape[1], self.grey.shape[0])
        values = self.grey.ravel() if self.valid is None else self.grey[self.valid]
        self.mean, deviation = _mean_and_deviation(values) if len(values) else (0.0, 0.0)
        self.gain = 1 / deviation if deviation > _FLAT_DEVIATION * self.mean else 0.0

    def __repr__(self) -> str:
        reduced = self.original_size != self.size
        origin = f", reduced from {_shown(self.original_size)}" if reduced else ""
        return f"Scene({_shown(self.size)}{origin})"

    @property
    def masked(self) -> Array:
        """`grey`, as a masked array if some pixels have no data."""
        return with_no_data(self.grey, None if self.valid is None else ~self.valid)

    def allowed(self, mask: ImageLike | None = None) -> Array | None:
        """Where regions may have their centres: on data, and inside a mask of the original size.

        Returns:
            (height, width) booleans in the scene's own pixels, or None for everywhere.
        """
        if mask is None:
            return self.valid
        inside = read_mask(mask)
        if inside.shape[::-1] != self.size:
            require(
                inside.shape[::-1] == self.original_size,
                f"the mask's shape is {inside.shape}, the image's {self.original_size[::-1]}",
            )
            inside = resize(~inside, self.size) == 0  # All that a small pixel covers is inside.
        return np.ascontiguousarray(inside if self.valid is None else inside & self.valid)

    @classmethod
    def of(
        cls, image: "ImageLike | Scene", workers: int = 1, max_size: int | None = None
    ) -> "Scene":
        """Return the scene itself if it is within `max_size`, or else a new one."""
        if isinstance(image, Scene) and (max_size is None or max(image.size) <= max_size):
            return image
        return cls(image, workers, max_size)

    @classmethod
    def showing(cls, image: "ImageLike | Scene", regions: Features) -> "Scene":
        """Return what `of` does, checked to be the image that the regions came from."""
        require(isinstance(regions, Features), "regions must be Features: see from_ellipses")
        scene = cls.of(image)
        require(
            regions.image_size in (None, scene.size),
            f"the regions belong to an image of size {regions.image_size}, not {scene.size}",
        )
        return scene

    def standardised(self, out: Array | None = None) -> Array:
        """Return the image with mean 0 and deviation 1, so that thresholds follow its contrast."""
        out = np.subtract(self.grey, np.float32(self.mean), out=out)
        out *= np.float32(self.gain)
        return out

    @cached_property
    def scale_space(self) -> ScaleSpace:
        """The Gaussian scale space of the standardised image, built on first use."""
        return ScaleSpace(self.grey, self.mean, self.gain, self.workers)


def _read(image: ImageLike, max_size: int | None) -> tuple[Array, tuple[int, int]]:
    """The grey image, and its original (width, height)."""
    if max_size is not None:
        require_count("max_size", max_size)
        return read_reduced(image, max_size)
    pixels = stored_pixels(image)
    grey = plain_grey(pixels)
    return read_grey(pixels) if grey is None else grey, (pixels.shape[1], pixels.shape[0])


def _shown(size: tuple[int, int]) -> str:
    return f"{size[0]} × {size[1]}"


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
