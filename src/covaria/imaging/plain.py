"""A short cut for the images that most jobs hold: bytes, or grey floats from 0 to 1."""

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.imaging.tones import LUMA

_RED, _GREEN, _BLUE = map(int, LUMA)
_WHITE = 255
_ONE = np.float32(1).view(np.uint32)


def plain_grey(pixels: Array) -> Array | None:
    """What `read_grey` makes of (height, width, channels) pixels, or None if they need its care."""
    if type(pixels) is not np.ndarray:  # A subclass may mark pixels without data.
        return None
    height, width, channels = pixels.shape
    if pixels.dtype == np.uint8 and channels in (1, len(LUMA)):
        grey, values = np.empty((height, width), np.float32), pixels.ravel()
        values.flags.writeable = False  # Numba compiles once more for each kind of array.
        _from_bytes(values, grey.ravel())
        return grey
    # As an unsigned integer, a float that is negative or NaN exceeds all those from 0 to 1.
    if pixels.dtype == np.float32 and channels == 1 and pixels.view(np.uint32).max() <= _ONE:
        return pixels[..., 0].copy()
    return None


@kernel
def _from_bytes(values: Array, grey: Array) -> None:
    if len(values) == len(grey):
        for at in range(len(grey)):
            grey[at] = np.float32(values[at]) / np.float32(_WHITE)
        return
    for at in range(len(grey)):
        red, green, blue = values[3 * at], values[3 * at + 1], values[3 * at + 2]
        luma = np.int32(_RED * red + _GREEN * green + _BLUE * blue)
        grey[at] = np.float32(luma) / np.float32(_WHITE * (_RED + _GREEN + _BLUE))
