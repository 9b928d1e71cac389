"""The Gaussian scale space.

Patches are sampled from levels that are blurred by about one of their own pixels, and those are
kept. Detectors need four times as many pixels for each scale, so their levels are made a band of
rows at a time, and dropped.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.imaging.filters import blur_flat
from covaria.imaging.levels import Level, LevelPlan, Levels
from covaria.runtime.tasks import map_tasks

SCALE_STEP = 2 ** (1 / 3)
LEVELS_PER_OCTAVE = 5  # Three make a doubling; a peak needs a level above and one below it.
OCTAVE_SIGMAS = tuple(1.6 * SCALE_STEP**level for level in range(LEVELS_PER_OCTAVE))
"""The blur of each level that detectors search, in its octave's pixels."""

CAMERA_BLUR = 0.5
"""The σ that an image is taken to have as it comes, in pixels."""

_BASE = OCTAVE_SIGMAS[0]
_FULL_SIZE_SIGMAS = CAMERA_BLUR, 1.0, _BASE
_REDUCED_SIGMAS = _BASE / 2, _BASE / SCALE_STEP**2, _BASE / SCALE_STEP, _BASE
_DOUBLING_VARIANCE = 1 / 8  # px²: what linear interpolation adds, 1/4 at every second sample
_SMALLEST_SIDE = 4  # of the last level's longer side: coarse enough for any patch
_SMALLEST_SEARCHED_SIDE = 5
_BAND_ROWS = 384
_BAND_PIXELS = 2**20
_MARGIN = 28  # rows: five times the largest blur that a detector adds up


class Band(NamedTuple):
    """Some rows of one octave."""

    base: int  # the kept level that the octave starts from
    blur: float  # what that level needs to become the octave's first, in the octave's pixels
    top: int  # the first row that is held, margin included
    bottom: int  # the row after the last that is held
    first: int  # the first row whose peaks belong to this band
    end: int  # the row after the last of those


BAND = np.dtype(list(Band.__annotations__.items()))
"""A `Band` for kernels."""


class Octaves(Levels):
    """`LEVELS_PER_OCTAVE` levels for each of some bands.

    Attributes:
        bands: One `BAND` for each.
    """

    def __init__(self, space: "ScaleSpace", plan: LevelPlan, bands: Array) -> None:
        # As one block, malloc keeps both for the next image, which saves their page faults.
        super().__init__(plan, copies=2)
        self.bands = bands
        for first, band in zip(self.firsts, map(Band._make, bands.tolist()), strict=True):
            # Before a blur, the rows wait in the second level, which is not made yet.
            rows = self.view(first + 1 if band.blur else first)
            if self.levels[first]["step"] < 1:
                _double(space.view(band.base), band.top, rows)
            else:
                rows[:] = space.view(band.base)[band.top : band.bottom]
            if band.blur:
                blur_flat(self.flat(first + 1), self.flat(first), rows.shape, band.blur)
        self.derive()

    def spare(self) -> Array:
        """A second array laid out as `pixels` is. It takes memory only once it is filled."""
        return self._blank(1)

    @property
    def firsts(self) -> range:
        """The index of each band's first level."""
        return range(0, len(self.levels), LEVELS_PER_OCTAVE)


class ScaleSpace(Levels):
    """An image at ever more blur, to sample patches from and to search for regions."""

    def __init__(
        self, size: tuple[int, int], write_image: Callable[[Array], object], workers: int = 1
    ) -> None:
        """`write_image` fills the (height, width) array that it is given, which saves a copy."""
        super().__init__(_kept_plan(*size), workers)
        self._size = size
        write_image(self.view(0))
        self.derive()

    def map_octaves[T](self, search: Callable[[Octaves], T], doubled: bool = False) -> list[T]:
        """The results of `search` on groups of bands that hold every octave's rows once.

        With `doubled`, the first octave is that of the image at twice its size (Lowe 2004).
        """
        groups = _search_plans(*self._size, doubled)
        return list(map_tasks(lambda group: search(Octaves(self, *group)), groups, self.workers))


def _kept_levels(width: int, height: int) -> list[Level]:
    levels = [Level(width, height, 1.0, sigma) for sigma in _FULL_SIZE_SIGMAS]
    step = 1.0
    while max(width, height) >= 2 * _SMALLEST_SIDE:
        width, height, step = (width + 1) // 2, (height + 1) // 2, step * 2
        levels += [Level(width, height, step, step * sigma) for sigma in _REDUCED_SIGMAS]
    return levels


@lru_cache(maxsize=64)
def _kept_plan(width: int, height: int) -> LevelPlan:
    return LevelPlan(_kept_levels(width, height))


def _octave_starts(width: int, height: int, doubled: bool) -> list[tuple[int, float, Level]]:
    """For each octave that is searched, the `base` and `blur` of its bands, and its first level."""
    starts = [
        (index, 0.0, level)
        for index, level in enumerate(_kept_levels(width, height))
        if level.sigma == level.step * _BASE
        and (level.step == 1 or min(level.width, level.height) >= _SMALLEST_SEARCHED_SIDE)
    ]
    if not doubled:
        return starts
    enlarged = Level(2 * width - 1, 2 * height - 1, 0.5, 0.5 * _BASE)
    enlarged_blur = math.sqrt(_BASE**2 - (2 * CAMERA_BLUR) ** 2)
    # Lowe's next octave comes from the enlarged one, so it has the interpolation's blur too.
    # Without that, the two would disagree about the peaks where they meet.
    (_, _, full_size), *reduced = starts
    full_size_blur = math.sqrt(_BASE**2 - _FULL_SIZE_SIGMAS[1] ** 2 + _DOUBLING_VARIANCE)
    return [(0, enlarged_blur, enlarged), (1, full_size_blur, full_size), *reduced]


@lru_cache(maxsize=64)
def _search_plans(width: int, height: int, doubled: bool) -> list[tuple[LevelPlan, Array]]:
    """The groups of bands, each with its levels: one for a small image, many for a large one."""
    groups, bands, levels, pixels = [], [], [], 0
    for base, blur, start in _octave_starts(width, height, doubled):
        for band in _bands(base, blur, start.width, start.height):
            rows = band.bottom - band.top
            bands.append(band)
            levels += [Level(start.width, rows, start.step, start.step * s) for s in OCTAVE_SIGMAS]
            pixels += start.width * rows
            if pixels >= _BAND_PIXELS:
                groups.append((bands, levels))
                bands, levels, pixels = [], [], 0
    if bands:
        groups.append((bands, levels))
    return [(LevelPlan(levels), np.array(bands, BAND)) for bands, levels in groups]


def _bands(base: int, blur: float, width: int, height: int) -> Iterator[Band]:
    least_rows = max(_BAND_ROWS, _BAND_PIXELS // width)
    count = max(height // least_rows, 1)
    for index in range(count):
        first, end = height * index // count, height * (index + 1) // count
        yield Band(base, blur, max(first - _MARGIN, 0), min(end + _MARGIN, height), first, end)


@kernel
def _double(image: Array, top: int, enlarged: Array) -> None:
    """Fill the rows from `top` on of the image at twice its size, by linear interpolation."""
    half = np.float32(0.5)
    for row in range(len(enlarged)):
        # For an even row these two are the same.
        above, below = image[(top + row) // 2], image[(top + row + 1) // 2]
        next_above, next_below, target = above[1:], below[1:], enlarged[row]
        for x in range(len(next_above)):
            here = half * (above[x] + below[x])
            target[2 * x] = here
            target[2 * x + 1] = half * (here + half * (next_above[x] + next_below[x]))
        target[-1] = half * (above[-1] + below[-1])
