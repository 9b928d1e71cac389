"""Reduce an image, and bring its regions back to the original pixels."""

from dataclasses import replace

import cv2
import numpy as np

from covaria.arrays import Array
from covaria.errors import require
from covaria.features import Features


def reduced(grey: Array, mask: Array | None, max_size: int) -> tuple[Array, Array | None]:
    """The image and its mask, at most `max_size` pixels on their longer side."""
    zoom = max_size / max(grey.shape)
    if zoom >= 1:
        return grey, mask
    size = tuple(max(1, round(side * zoom)) for side in grey.shape[::-1])
    if mask is not None:
        require(
            mask.shape == grey.shape, f"the mask's shape is {mask.shape}, the image's {grey.shape}"
        )
        # A small pixel is allowed only if all that it covers are.
        mask = cv2.resize((mask == 0).astype(np.float32), size, interpolation=cv2.INTER_AREA) == 0
    return cv2.resize(grey, size, interpolation=cv2.INTER_AREA).clip(0, 1), mask


def rescaled(features: Features, size: tuple[int, int], new_size: tuple[int, int]) -> Features:
    """The features of an image of `size`, in that image resized to `new_size`."""
    scale = np.divide(new_size, size)
    frames = features.frames * scale[:, None]
    frames[:, :, 2] += (scale - 1) / 2  # The corner (−0.5, −0.5) stays where it is.
    return replace(features, frames=frames, image_size=new_size)
