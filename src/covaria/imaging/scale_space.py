"""The Gaussian scale space: octaves of ever more blurred levels, in one flat array.

Each octave takes every second pixel of the one before, starting with the first, so pixel
(x, y) of a level lies at (x, y) · step in the image, with no half-pixel shift.
"""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from covaria.compiled.jit import kernel
from covaria.features import Array
from covaria.imaging.filters import BLOCK, blur_into, gaussian_taps, row_buffer

LEVELS_PER_DOUBLING = 3
LEVELS_PER_OCTAVE = LEVELS_PER_DOUBLING + 2  # A peak needs a level above and one below it.
SCALE_STEP = 2 ** (1 / LEVELS_PER_DOUBLING)
OCTAVE_SIGMAS = tuple(1.6 * SCALE_STEP**level for level in range(LEVELS_PER_OCTAVE))
"""The blur of each level of an octave, in that octave's pixels."""

FINE_SIGMAS = (0.5, 1.0)
"""The levels before the first octave: the image as a camera leaves it, and one for sampling."""

FIRST_OCTAVE = len(FINE_SIGMAS)

LEVEL = np.dtype(
    [("start", "i8"), ("width", "i8"), ("height", "i8"), ("step", "f8"), ("sigma", "f8")]
)
"""Where a level lies in the flat array; its pixel spacing and blur, both in image pixels."""

_SMALLEST_SIDE = 4  # of the last octave's longer side: coarse enough for any patch
_GAP = np.arange(1, BLOCK + 1)


class ScaleSpace:
    """An image at every scale.

    Attributes:
        pixels: All levels, flat, with spare elements at the end that vector loads may touch.
        levels: One `LEVEL` a level: those of `FINE_SIGMAS`, then `LEVELS_PER_OCTAVE` an octave.
        ladder: The levels to sample from: one for each blur, in rising order, each the smallest.
    """

    def __init__(self, size: tuple[int, int], write_image: Callable[[Array], object]) -> None:
        """`write_image` fills the (height, width) array that it is given, which saves a copy."""
        self.levels, self.ladder = _layout(*size)
        self.pixels = self.allocate()
        write_image(self.view(0))
        _build(self.pixels, self.levels, _TAPS, _TAP_ENDS, row_buffer(size[0], len(_TAPS)))

    @property
    def octaves(self) -> range:
        """The index of each octave's first level."""
        return range(FIRST_OCTAVE, len(self.levels), LEVELS_PER_OCTAVE)

    def allocate(self) -> Array:
        """An array laid out as `pixels` is, whose levels are still to be filled."""
        start, width, height, _, _ = self.levels[-1].item()
        end = start + width * height
        pixels = np.empty(end + width + BLOCK, np.float32)
        # Loads that run past a level discard or weigh by 0 what they read, so it must be finite.
        pixels[self.levels["start"][1:, None] - _GAP] = 0
        pixels[end:] = 0
        return pixels

    def view(self, index: int, pixels: Array | None = None) -> Array:
        """One level as a (height, width) array, of `pixels` or of an array laid out like it."""
        start, width, height, _, _ = self.levels[index].item()
        flat = self.pixels if pixels is None else pixels
        return flat[start : start + width * height].reshape(height, width)


@lru_cache(maxsize=16)
def _layout(width: int, height: int) -> tuple[Array, Array]:
    rows = [(0, width, height, 1.0, sigma) for sigma in FINE_SIGMAS]
    ladder = list(range(FIRST_OCTAVE))
    step = 1.0
    while step == 1 or max(width, height) >= _SMALLEST_SIDE:
        ladder += range(len(rows), len(rows) + LEVELS_PER_DOUBLING)
        rows += [(0, width, height, step, step * sigma) for sigma in OCTAVE_SIGMAS]
        width, height, step = (width + 1) // 2, (height + 1) // 2, step * 2
    levels = np.array(rows, LEVEL)
    levels["start"][1:] = np.cumsum(levels["width"] * levels["height"] + BLOCK)[:-1]
    return levels, levels[ladder]


def _blur_steps() -> tuple[Array, Array]:
    """The taps from each level to the next, up to the first octave's last, and where each ends."""
    variances = np.diff(np.square([*FINE_SIGMAS, *OCTAVE_SIGMAS]))
    taps = [gaussian_taps(math.sqrt(variance)) for variance in variances]
    return np.concatenate(taps), np.cumsum([0, *map(len, taps)])


_TAPS, _TAP_ENDS = _blur_steps()


@kernel
def _build(pixels: Array, levels: Array, taps: Array, tap_ends: Array, row: Array) -> None:
    place = 0  # of the level's twin in the first octave, which needs the same taps
    for index in range(1, len(levels)):
        level = levels[index]
        width, height, target = level["width"], level["height"], pixels[level["start"] :]
        if level["step"] == levels[index - 1]["step"]:
            source = pixels[levels[index - 1]["start"] :]
            blur_into(
                source, target, width, height, taps[tap_ends[place] : tap_ends[place + 1]], row
            )
            place += 1
        else:
            doubled = levels[index - LEVELS_PER_OCTAVE + LEVELS_PER_DOUBLING]
            for y in range(height):
                source = pixels[doubled["start"] + 2 * y * doubled["width"] :]
                target_row = target[y * width :]
                for x in range(width):
                    target_row[x] = source[2 * x]
            place = FIRST_OCTAVE
