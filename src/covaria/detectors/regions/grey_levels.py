"""Grey levels that follow an image's own contrast, for the detectors that count them."""

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.imaging.scene import Scene

LEVELS = 256
# In deviations. Without a limit, one hot pixel would squeeze the picture into a few levels.
_WIDEST_RANGE = 16.0


def grey_range(scene: Scene) -> tuple[float, float]:
    """The lowest grey value that is worth telling apart, and the span above it. Not if flat."""
    darkest, brightest = float(scene.grey.min()), float(scene.grey.max())
    span = min(brightest - darkest, _WIDEST_RANGE / scene.gain)
    centred_on_mean = scene.mean - span / 2
    return min(max(centred_on_mean, darkest), brightest - span), span


def quantise(scene: Scene) -> tuple[Array, float]:
    """The image's range as uint8 levels, and how many of them make one standard deviation."""
    levels = np.zeros(scene.grey.shape, np.uint8)
    if scene.gain == 0:
        return levels, 0.0
    low, span = grey_range(scene)
    scale = (LEVELS - 1) / span
    grey = np.require(scene.grey, np.float32, ["C", "W"])
    _round_levels(grey.ravel(), low, scale, scene.mean, levels.ravel())
    return levels, scale / scene.gain


@kernel
def _round_levels(grey: Array, low: float, scale: float, mean: float, levels: Array) -> None:
    for index in range(len(grey)):
        # Halves round towards the mean, so that a negative gets exactly the opposite levels.
        half = np.float32(0.499) if grey[index] > np.float32(mean) else np.float32(0.501)
        level = (grey[index] - np.float32(low)) * np.float32(scale) + half
        levels[index] = np.int32(min(max(level, np.float32(0)), np.float32(LEVELS - 1)))
