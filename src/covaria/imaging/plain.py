"""A short cut for the images that most jobs hold: bytes, or grey floats from 0 to 1."""

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.imaging.tones import LUMA

_RED, _GREEN, _BLUE = map(int, LUMA)
_WHITE = 255


def plain_grey(pixels: Array) -> Array | None:
    """What `read_grey` makes of (height, width, channels) pixels, or None if they need its care."""
    if type(pixels) is not np.ndarray:  # A subclass may mark pixels without data.
        return None
    height, width, channels = pixels.shape
    if pixels.dtype == np.uint8 and channels == 1:
        return np.divide(pixels[..., 0], np.float32(_WHITE), order="C")
    if pixels.dtype == np.uint8 and channels == len(LUMA):
        grey = np.empty((height, width), np.float32)
        colours = pixels.ravel()
        colours.flags.writeable = False  # Numba compiles once more for each kind of array.
        _luma(colours, grey.ravel())
        return grey
    if pixels.dtype == np.float32 and channels == 1 and 0 <= pixels.min() <= pixels.max() <= 1:
        return pixels[..., 0].copy()
    return None


@kernel
def _luma(colours: Array, grey: Array) -> None:
    for at in range(len(grey)):
        red, green, blue = colours[3 * at], colours[3 * at + 1], colours[3 * at + 2]
        luma = np.int32(_RED * red + _GREEN * green + _BLUE * blue)
        grey[at] = np.float32(luma) / np.float32(_WHITE * (_RED + _GREEN + _BLUE))
