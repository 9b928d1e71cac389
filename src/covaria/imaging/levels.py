"""Several blurred copies of an image in one flat array, which a kernel can take whole."""

import math
from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.imaging.filters import BLOCK, blur_rows, gaussian_taps, row_buffers
from covaria.runtime.tasks import map_tasks

SHARED_PIXELS = 2**19
"""A smaller image is worked through sooner than threads are started."""

_MOST_TAPS = 10


class Level(NamedTuple):
    """One level's size in its own pixels, and its pixel spacing and blur in the image's."""

    width: int
    height: int
    step: float
    sigma: float


LEVEL = np.dtype([("start", "i8"), ("stride", "i8"), *Level.__annotations__.items()])
"""A `Level` for kernels. Its pixel (x, y) lies at start + y · stride + x in the flat array."""


class LevelPlan:
    """Where each level lies in the flat array, and the blur that makes it from the one before.

    A level with the step of the one before and a larger σ is that level blurred. One with twice
    the step and the same σ takes every second pixel, starting with the first. So pixel (x, y)
    always lies at (x, y) · step, with no half-pixel shift. Any other level is the caller's to fill.

    Attributes:
        levels: One `LEVEL` for each.
        taps: For each level, the taps that lead to it from the one before, or zeros.
        gaps: The indices of the `BLOCK` spare elements that follow each level.
        width: That of the widest level. So many more spare elements follow the last gap.
        size: The length of the flat array.
    """

    def __init__(self, levels: Sequence[Level]) -> None:
        ends = list(accumulate(level.width * level.height + BLOCK for level in levels))
        starts = [0, *ends[:-1]]
        rows = [(start, level.width, *level) for start, level in zip(starts, levels, strict=True)]
        self.levels = np.array(rows, LEVEL)
        self.taps = _taps_of(tuple((level.step, level.sigma) for level in levels))
        self.gaps = np.add.outer(ends, np.arange(-BLOCK, 0)).ravel()
        self.width = max(level.width for level in levels)
        self.size = ends[-1] + self.width


@lru_cache(maxsize=256)
def _taps_of(steps_and_sigmas: tuple[tuple[float, float], ...]) -> Array:
    taps = np.zeros((len(steps_and_sigmas), _MOST_TAPS), np.float32)
    for index, (before, level) in enumerate(pairwise(steps_and_sigmas), 1):
        (step_before, sigma_before), (step, sigma) = before, level
        if step == step_before and sigma > sigma_before:
            taps[index] = _taps_between(sigma_before / step, sigma / step)
    return taps


def _taps_between(finer: float, coarser: float) -> Array:
    variance = coarser**2 - finer**2  # The variances of successive blurs add up.
    taps = gaussian_taps(math.sqrt(variance)).copy()
    # Sampling a narrow Gaussian, or cutting off a wide one, loses a little of its variance.
    # Moving that much weight from the centre to its two neighbours puts it back.
    lost = variance - 2 * taps @ np.arange(len(taps)) ** 2
    taps[:2] += [-lost, lost / 2]
    return np.pad(taps, (0, _MOST_TAPS - len(taps)))


class Levels:
    """The pixels of a `LevelPlan`. Patches can be sampled from any whose blur never falls.

    Attributes:
        pixels: All levels, flat, with spare elements after each that vector loads may touch.
        levels: One `LEVEL` for each.
        workers: How many threads share the work on these levels.
    """

    def __init__(self, plan: LevelPlan, workers: int = 1, copies: int = 1) -> None:
        self._plan = plan
        self._copies = np.empty((copies, plan.size), np.float32)
        self.pixels = self._blank(0)
        self.levels = plan.levels
        self.workers = workers

    def _blank(self, copy: int) -> Array:
        pixels = self._copies[copy]
        # Loads that run past a level discard or weigh by 0 what they read, so it must be finite.
        pixels[self._plan.gaps] = 0
        pixels[-self._plan.width :] = 0
        return pixels

    def flat(self, index: int, pixels: Array | None = None) -> Array:
        """All from the start of one level on, of `pixels` or of an array laid out like it."""
        return (self.pixels if pixels is None else pixels)[self.levels[index]["start"] :]

    def view(self, index: int) -> Array:
        """One level as a (height, width) array."""
        start, _, width, height, _, _ = self.levels[index].item()
        return self.pixels[start : start + width * height].reshape(height, width)

    def derive(self) -> None:
        """Compute every level that follows from the one before it. Threads share a large one."""
        index, workers = 1, self.workers
        while workers > 1 and index < len(self.levels) and _is_large(self.view(index)):
            derive_level = partial(self._derive_part, index, index + 1, workers)
            list(map_tasks(derive_level, range(workers), workers))
            index += 1
        self._derive_part(index, len(self.levels), parts=1, part=0)

    def _derive_part(self, first: int, end: int, parts: int, part: int) -> None:
        rows = row_buffers(2, self._plan.width, _MOST_TAPS)
        _derive(self.pixels, self.levels, self._plan.taps, (first, end), (part, parts), rows)


def _is_large(level: Array) -> bool:
    return level.size >= SHARED_PIXELS and level.shape[1] >= BLOCK


@kernel
def _derive(
    pixels: Array,
    levels: Array,
    taps: Array,
    indices: tuple[int, int],
    share: tuple[int, int],
    rows: Array,
) -> None:
    """Of the levels in a range of indices, make the rows of one of several equal parts."""
    first_level, end_level = indices
    part, parts = share
    for index in range(first_level, end_level):
        before, level = levels[index - 1], levels[index]
        source, target = pixels[before["start"] :], pixels[level["start"] :]
        width, height = level["width"], level["height"]
        first_row, end_row = height * part // parts, height * (part + 1) // parts
        own_taps = taps[index, : _count_taps(taps[index])]
        if len(own_taps):
            blur_rows(source, target, (height, width), (first_row, end_row), own_taps, rows)
        elif level["step"] == 2 * before["step"] and level["sigma"] == before["sigma"]:
            for y in range(first_row, end_row):
                source_row, target_row = source[2 * y * before["width"] :], target[y * width :]
                for x in range(width):
                    target_row[x] = source_row[2 * x]


@inline
def _count_taps(taps: Array) -> int:
    count = 0
    while count < len(taps) and taps[count] > 0:
        count += 1
    return count
