"""Several blurred copies of an image in one flat array, which a kernel can take whole."""

from collections.abc import Sequence
from functools import lru_cache, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import aligned_empty, aligned_zeros, splat, store
from covaria.imaging.filters import BLOCK
from covaria.imaging.stencils import (
    CACHE_LINE,
    STENCIL,
    WHOLE,
    Rows,
    blur_row,
    padded,
    row_start,
    stencil_between,
)
from covaria.runtime.tasks import map_tasks

SHARED_PIXELS = 2**19
"""A smaller image is worked through sooner than threads are started."""

_LEAST_PADDED = 2 * CACHE_LINE  # Padding a narrower level would multiply its memory.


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

    With `pad`, rows have a stride that suits the cache, and threads may share a level.

    Attributes:
        levels: One `LEVEL` for each.
        stencils: For each level, the `STENCIL` that leads to it from the one before, if any.
        gaps: The indices of the spare elements that follow each level.
        width: The largest stride. So many more spare elements follow the last gap.
        size: The length of the flat array.
    """

    def __init__(self, levels: Sequence[Level], pad: bool = False) -> None:
        rows, gaps, start = [], [], 0
        for level in levels:
            stride = padded(level.width) if pad and level.width >= _LEAST_PADDED else level.width
            rows.append((start, stride, *level))
            gaps.append(start + stride * level.height)
            start = gaps[-1] + BLOCK
        self.levels = np.array(rows, LEVEL)
        self.stencils = _stencils_of(tuple((level.step, level.sigma) for level in levels))
        self.gaps = np.add.outer(gaps, np.arange(BLOCK)).ravel()
        self.width = int(self.levels["stride"].max())
        self.size = start + self.width


@lru_cache(maxsize=256)
def _stencils_of(steps_and_sigmas: tuple[tuple[float, float], ...]) -> Array:
    stencils = np.zeros(len(steps_and_sigmas), STENCIL)
    for index, (before, level) in enumerate(pairwise(steps_and_sigmas), 1):
        (step_before, sigma_before), (step, sigma) = before, level
        if step == step_before and sigma > sigma_before:
            stencils[index] = stencil_between(sigma_before / step, sigma / step)
    return stencils


class Levels:
    """The pixels of a `LevelPlan`. Patches can be sampled from any whose blur never falls.

    Attributes:
        pixels: All levels, flat, with spare elements after each that vector loads may touch.
        levels: One `LEVEL` for each.
        workers: How many threads share the work on these levels.
    """

    def __init__(self, plan: LevelPlan, workers: int = 1) -> None:
        self._plan = plan
        self.pixels = aligned_empty((plan.size,), np.float32)
        # Loads that run past a level discard or weigh by 0 what they read, so it must be finite.
        self.pixels[plan.gaps] = 0
        self.pixels[-plan.width :] = 0
        self.levels = plan.levels
        self.workers = workers

    def flat(self, index: int) -> Array:
        """All pixels from the start of one level on."""
        return self.pixels[self.levels[index]["start"] :]

    def view(self, index: int) -> Array:
        """One level as a (height, width) array."""
        start, stride, width, height, _, _ = self.levels[index].item()
        return self.pixels[start : start + stride * height].reshape(height, stride)[:, :width]

    def derive(self) -> None:
        """Compute every level that follows from the one before it. Threads share a large one."""
        index, workers = 1, self.workers
        while workers > 1 and index < len(self.levels) and _can_be_shared(self.view(index)):
            derive_level = partial(self._derive_part, index, index + 1, workers)
            list(map_tasks(derive_level, range(workers), workers))
            index += 1
        self._derive_part(index, len(self.levels), parts=1, part=0)

    def _derive_part(self, first: int, end: int, parts: int, part: int) -> None:
        line = aligned_zeros((self._plan.width + 3 * CACHE_LINE,), np.float32)
        _derive(self.pixels, self.levels, self._plan.stencils, (first, end), (part, parts), line)


def _can_be_shared(level: Array) -> bool:
    """Without padding, the blur of one thread's last row would spill into the next thread's."""
    return level.size >= SHARED_PIXELS and level.shape[1] >= _LEAST_PADDED


@inline
def rows_of(level: Any) -> Rows:
    """Where a `LEVEL` lies."""
    return Rows(level["start"], level["stride"], WHOLE, level["width"], level["height"])


@inline
def clear_end_of_row(pixels: Array, rows: Rows, y: int) -> None:
    """Make the padding of row y finite. Call it before the row is written, and not after."""
    for x in range(rows.width - rows.width % CACHE_LINE, rows.stride - CACHE_LINE + 1, CACHE_LINE):
        store(pixels, row_start(rows, y) + x, splat(0.0, CACHE_LINE))


@kernel
def _derive(
    pixels: Array,
    levels: Array,
    stencils: Array,
    indices: tuple[int, int],
    share: tuple[int, int],
    line: Array,
) -> None:
    """Of the levels in a range of indices, make the rows of one of several equal parts."""
    first_level, end_level = indices
    part, parts = share
    for index in range(first_level, end_level):
        before, level, stencil = levels[index - 1], levels[index], stencils[index]
        source, target = rows_of(before), rows_of(level)
        is_halved = level["step"] == 2 * before["step"] and level["sigma"] == before["sigma"]
        for y in range(target.height * part // parts, target.height * (part + 1) // parts):
            if stencil["reach"]:
                clear_end_of_row(pixels, target, y)
                blur_row(pixels, source, y, stencil, line, row_start(target, y))
            elif is_halved:
                clear_end_of_row(pixels, target, y)
                source_row = pixels[row_start(source, 2 * y) :]
                target_row = pixels[row_start(target, y) :]
                for x in range(target.width):
                    target_row[x] = source_row[2 * x]
