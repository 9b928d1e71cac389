"""One of the two images, with what is known of it."""

import math
from dataclasses import dataclass

import numpy as np

from covaria.arrays import Array
from covaria.detectors.selection import Selection
from covaria.errors import require
from covaria.features import Features, circular_frames
from covaria.imaging.scene import Scene
from covaria.matching.local.maps import resizing_map, transformed

_COARSE_SIDE = 600


@dataclass(frozen=True, eq=False)
class Side:
    """An image's features, and its pixels if they were given.

    Attributes:
        features: In the pixels of the original image, as all coordinates are.
        scene: The pixels, which may be a reduced copy, or None.
        allowed: Booleans of the scene's shape that are true where matches may lie, or None.
    """

    features: Features
    scene: Scene | None = None
    allowed: Array | None = None

    def __post_init__(self) -> None:
        recorded = self.features.image_size
        require(
            recorded in (None, self.size),
            f"the regions belong to an image of size {recorded}, not {self.size}",
        )

    @property
    def pixels(self) -> Scene:
        """The scene of a side that has one."""
        assert self.scene is not None
        return self.scene

    @property
    def size(self) -> tuple[int, int]:
        """The original's (width, height). If features did not record it, their extent."""
        if self.scene is not None:
            return self.scene.original_size
        if self.features.image_size is not None:
            return self.features.image_size
        width, height = np.ceil(self.features.centres.max(axis=0, initial=0) + 1).astype(int)
        return width, height

    @property
    def fine_step(self) -> float:
        """The side of one of the scene's pixels, in pixels of the original."""
        return 1.0 if self.scene is None else max(self.size) / max(self.scene.size)

    @property
    def coarse_step(self) -> float:
        """The same for a copy of about 600 × 600 pixels, where detail has not yet hidden shape."""
        return max(self.fine_step, math.sqrt(math.prod(self.size)) / _COARSE_SIDE)

    def in_scene(self, frames: Array) -> Array:
        """(n, 2, 3) frames in the scene's pixels."""
        if self.pixels.size == self.size:
            return frames
        return transformed(frames, resizing_map(self.size, self.pixels.size))

    def in_original(self, frames: Array) -> Array:
        """The inverse of `in_scene`."""
        if self.pixels.size == self.size:
            return frames
        return transformed(frames, resizing_map(self.pixels.size, self.size))

    def admits(self, points: Array) -> Array:
        """Which of (n, 2) points lie in the image and in its mask."""
        frames = circular_frames(points, 1.0)
        if self.scene is None:
            return Selection(self.size).admits(frames)
        return Selection(self.scene.size, mask=self.allowed).admits(self.in_scene(frames))
