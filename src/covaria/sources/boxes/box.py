"""A box around an object, and the pixels inside it."""

import math
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.errors import require

# For each EXIF orientation that swaps the sides: whether x and y then run backwards.
_REVERSED_AXES = {5: (False, False), 6: (True, False), 7: (True, True), 8: (False, True)}
# Resizing rounds each side to whole pixels, which changes the ratio of the sides a little.
_ASPECT_TOLERANCE = 0.02


class Box(NamedTuple):
    """Edges in pixels from the image's top left corner, so that the width is `right - left`.

    Attributes:
        frame: The image's (width, height) according to the annotation, or () if it does not say.
    """

    left: float
    top: float
    right: float
    bottom: float
    frame: tuple[int, ...] = ()

    @property
    def is_empty(self) -> bool:
        """Whether it has no area."""
        return self.right <= self.left or self.bottom <= self.top

    def crop(self, pixels: Array, orientation: int | None = None) -> Array:
        """The part of an upright image that the box covers. `orientation` is the file's EXIF code.

        The box is clipped to the image. It is an error if no pixel is left.
        """
        require(not self.is_empty, "its box is empty")
        height, width = pixels.shape[:2]
        box = self._fitted(width, height, orientation)
        left, right = (_nearest_edge(x, width) for x in (box.left, box.right))
        top, bottom = (_nearest_edge(y, height) for y in (box.top, box.bottom))
        inside = box.right > 0 and box.bottom > 0 and box.left < width and box.top < height
        require(inside, f"its box lies outside the image of {width} × {height} pixels")
        require(right > left and bottom > top, "its box is empty")
        return pixels[top:bottom, left:right]

    def _fitted(self, width: int, height: int, orientation: int | None) -> "Box":
        """The box on the upright image, where the annotation was made on another view of it."""
        if self.frame in ((), (width, height)):
            return self
        frame_width, frame_height = self.frame
        x_scale, y_scale = width / frame_width, height / frame_height
        if math.isclose(x_scale, y_scale, rel_tol=_ASPECT_TOLERANCE):
            return Box(
                self.left * x_scale, self.top * y_scale, self.right * x_scale, self.bottom * y_scale
            )
        require(
            orientation in _REVERSED_AXES and self.frame == (height, width),
            f"its annotation is for an image of {frame_width} × {frame_height} pixels, "
            f"and this one has {width} × {height}",
        )
        # The annotation tool showed the pixels as they are stored: its y is the viewer's x.
        x_reversed, y_reversed = _REVERSED_AXES[orientation or 0]
        xs = (width - self.bottom, width - self.top) if x_reversed else (self.top, self.bottom)
        ys = (height - self.right, height - self.left) if y_reversed else (self.left, self.right)
        return Box(xs[0], ys[0], xs[1], ys[1])


def _nearest_edge(position: float, size: int) -> int:
    # Not round(): it sends halves to the even side, so equal boxes would get unequal sizes.
    return min(max(math.floor(position + 0.5), 0), size)


def from_sizes(boxes: Array) -> Array:
    """(n, 4) edges for rows of left, top, width and height."""
    corners, sizes = boxes[:, :2], boxes[:, 2:]
    return np.hstack([corners, corners + sizes])


def from_centres(boxes: Array) -> Array:
    """(n, 4) edges for rows of the centre's x and y, width and height."""
    centres, sizes = boxes[:, :2], boxes[:, 2:]
    return np.hstack([centres - sizes / 2, centres + sizes / 2])
