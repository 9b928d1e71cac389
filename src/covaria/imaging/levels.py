"""Several blurred copies of an image in one flat array, which a kernel can take whole."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import accumulate, pairwise

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.imaging.filters import BLOCK, blur_rows, gaussian_taps, row_buffers
from covaria.runtime.tasks import map_tasks

LEVEL = np.dtype(
    [("start", "i8"), ("width", "i8"), ("height", "i8"), ("step", "f8"), ("sigma", "f8")]
)
"""Where a level lies in the flat array; its pixel spacing and blur, both in image pixels."""

SHARED_PIXELS = 2**19
"""A smaller image is worked through sooner than threads are started."""

_MOST_TAPS = 10
_GAP = np.arange(1, BLOCK + 1)


class Layout:
    """The place of each level, and the blur that makes it from the one before.

    A level is (width, height, step, σ). One with the step of the level before and a larger σ is
    that level blurred. One with twice the step and the same σ takes every second pixel, starting
    with the first. So pixel (x, y) always lies at (x, y) · step, with no half-pixel shift.
    Any other level is the caller's to fill.
    """

    def __init__(self, levels: Sequence[tuple[int, int, float, float]]) -> None:
        starts = [0, *accumulate(width * height + BLOCK for width, height, _, _ in levels)]
        self.levels = np.array(
            [(at, *level) for at, level in zip(starts, levels, strict=False)], LEVEL
        )
        self.gaps = (np.array(starts[1:])[:, None] - _GAP).ravel()
        self.width = max(level[0] for level in levels)
        self.size = starts[-1] + self.width
        self.taps = _taps_of(tuple(level[2:] for level in levels))


@lru_cache(maxsize=256)
def _taps_of(levels: tuple[tuple[float, float], ...]) -> Array:
    """For each (step, σ), the taps that lead to it from the one before, or zeros."""
    taps = np.zeros((len(levels), _MOST_TAPS), np.float32)
    for index, ((step_before, sigma_before), (step, sigma)) in enumerate(pairwise(levels), 1):
        if step == step_before and sigma > sigma_before:
            taps[index] = _taps_between(sigma_before / step, sigma / step)
    return taps


def _taps_between(finer: float, coarser: float) -> Array:
    variance = coarser**2 - finer**2
    taps = gaussian_taps(math.sqrt(variance)).copy()
    # Sampling a narrow Gaussian, or cutting off a wide one, loses a little of its variance.
    lost = variance - 2 * taps @ np.arange(len(taps)) ** 2
    taps[:2] += [-lost, lost / 2]
    return np.pad(taps, (0, _MOST_TAPS - len(taps)))


class Levels:
    """The levels of a `Layout`.

    Attributes:
        pixels: All levels, flat, with spare elements after each that vector loads may touch.
        levels: One `LEVEL` for each.
    """

    def __init__(self, layout: Layout, copies: int = 1) -> None:
        self._layout, self.levels = layout, layout.levels
        self._copies = np.empty((copies, layout.size), np.float32)
        self.pixels = self._blank(0)

    def _blank(self, copy: int) -> Array:
        pixels = self._copies[copy]
        # Loads that run past a level discard or weigh by 0 what they read, so it must be finite.
        pixels[self._layout.gaps] = pixels[-self._layout.width :] = 0
        return pixels

    def view(self, index: int, pixels: Array | None = None) -> Array:
        """One level as a (height, width) array, of `pixels` or of an array laid out like it."""
        start, width, height, _, _ = self.levels[index].item()
        flat = self.pixels if pixels is None else pixels
        return flat[start : start + width * height].reshape(height, width)

    def derive(self, workers: int = 1) -> None:
        """Compute every level that follows from the one before it. Threads share a large one."""
        index = 1
        while workers > 1 and index < len(self.levels) and _is_large(self.view(index)):
            shares = [(part, workers) for part in range(workers)]
            list(map_tasks(partial(self._derive_share, (index, index + 1)), shares, workers))
            index += 1
        self._derive_share((index, len(self.levels)), (0, 1))

    def _derive_share(self, span: tuple[int, int], share: tuple[int, int]) -> None:
        rows = row_buffers(2, self._layout.width, _MOST_TAPS)
        _derive(self.pixels, self.levels, self._layout.taps, span, share, rows)


def _is_large(level: Array) -> bool:
    return level.size >= SHARED_PIXELS and level.shape[1] >= BLOCK


@kernel
def _derive(
    pixels: Array,
    levels: Array,
    taps: Array,
    span: tuple[int, int],
    share: tuple[int, int],
    rows: Array,
) -> None:
    """Of a span of levels, make the rows of one of several equal parts."""
    part, parts = share
    for index in range(span[0], span[1]):
        before, level = levels[index - 1], levels[index]
        source, target = pixels[before["start"] :], pixels[level["start"] :]
        width, height, count = level["width"], level["height"], 0
        first, end = height * part // parts, height * (part + 1) // parts
        while count < _MOST_TAPS and taps[index, count] > 0:
            count += 1
        if count:
            blur_rows(source, target, (height, width), (first, end), taps[index, :count], rows)
        elif level["step"] == 2 * before["step"] and level["sigma"] == before["sigma"]:
            for y in range(first, end):
                source_row, target_row = source[2 * y * before["width"] :], target[y * width :]
                for x in range(width):
                    target_row[x] = source_row[2 * x]
