"""The Gaussian scale space.

Patches are sampled from levels that are blurred by about one of their own pixels, and those are
kept. Detectors need four times as many pixels for each scale, so their levels are made a few rows
at a time, and dropped: see `octaves.py`.
"""

import math
from collections.abc import Callable, Iterator
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.imaging.filters import blur_flat, flat_copy
from covaria.imaging.levels import (
    SHARED_PIXELS,
    Level,
    LevelPlan,
    Levels,
    clear_end_of_row,
    rows_of,
)
from covaria.imaging.octaves import OCTAVE_SIGMAS, SCALE_STEP, TILE, Octaves, Tile
from covaria.imaging.stencils import CACHE_LINE, row_start
from covaria.runtime.tasks import map_tasks

CAMERA_BLUR = 0.5
"""The σ that an image is taken to have as it comes, in pixels."""

_BASE = OCTAVE_SIGMAS[0]
_FULL_SIZE_SIGMAS = CAMERA_BLUR, 1.0, _BASE
_REDUCED_SIGMAS = _BASE / 2, _BASE / SCALE_STEP**2, _BASE / SCALE_STEP, _BASE
_SMALLEST_SIDE = 4  # of the last level's longer side: coarse enough for any patch
_SMALLEST_SEARCHED_SIDE = 5

_DOUBLING_VARIANCE = 1 / 8  # px²: what linear interpolation adds, 1/4 at every second sample
_ENLARGED_BLUR = math.sqrt(_BASE**2 - (2 * CAMERA_BLUR) ** 2)
# Lowe's next octave comes from the enlarged one, so it has the interpolation's blur too.
# Without that, the two would disagree about the peaks where they meet.
_FULL_SIZE_BLUR = math.sqrt(_BASE**2 - _FULL_SIZE_SIGMAS[1] ** 2 + _DOUBLING_VARIANCE)

_TILE_SIZE = 896, 1536  # the most columns and rows, without the margins
_GROUP_PIXELS = 2**19  # Tiles are searched together until they have so many.
_MARGIN = 2 * CACHE_LINE  # px: over five times the largest blur that a detector adds up
_CACHED_SIZES = 512  # In a collection of small images, most have a size of their own.


class _Span(NamedTuple):
    """A tile along one axis."""

    offset: int  # of its first pixel in the octave
    length: int  # margins included
    first: int  # its own pixels, counted from that one
    end: int


class ScaleSpace(Levels):
    """An image at ever more blur, to sample patches from and to search for regions."""

    def __init__(self, grey: Array, mean: float, gain: float, workers: int = 1) -> None:
        """The first level is (grey − mean) · gain."""
        self._size = grey.shape[1], grey.shape[0]
        super().__init__(_kept_plan(*self._size), workers)
        tones = np.float32(mean), np.float32(gain)
        write = partial(_standardise, grey, tones, self.pixels, self.levels)
        if workers > 1 and grey.size >= SHARED_PIXELS:
            list(map_tasks(partial(write, workers), range(workers), workers))
        else:
            write(1, 0)
        self.derive()

    def map_octaves[T](self, search: Callable[[Octaves], T], doubled: bool = False) -> list[T]:
        """The results of `search` on groups of tiles that hold every octave's pixels once.

        With `doubled`, the first octave is that of the image at twice its size (Lowe 2004).
        """
        groups: list[Callable[[], Octaves]] = []
        if doubled:
            width, height = self._size
            enlarged = _tiles(0, 0, Level(2 * width - 1, 2 * height - 1, 0.5, CAMERA_BLUR))
            full_size = _tiles(0, 0, Level(width, height, 1.0, _FULL_SIZE_SIGMAS[1]))
            groups += [partial(self._blurred_tile, tile) for tile in (*enlarged, *full_size)]
        kept = _groups(*self._size, least_step=2 if doubled else 1)
        groups += [partial(Octaves, self.pixels, tiles) for tiles in kept]
        if len(groups) == 1:
            return [search(groups[0]())]
        return list(map_tasks(lambda group: search(group()), groups, self.workers))

    def _blurred_tile(self, tile: Tile) -> Octaves:
        """A tile of the two finest octaves of a doubled image, whose first levels are not kept."""
        shape = tile.height, tile.width
        if tile.step < 1:
            sharp, blur = np.empty(shape, np.float32), _ENLARGED_BLUR
            _double(self.pixels, self.levels, (tile.left, tile.top), sharp)
        else:
            sharp = self.view(1)[tile.top :, tile.left :][: tile.height, : tile.width]
            blur = _FULL_SIZE_BLUR
        source = flat_copy(sharp)
        pixels = np.zeros_like(source)
        blur_flat(source, pixels, shape, blur)
        return Octaves(pixels, np.array([tile._replace(start=0, stride=tile.width)], TILE))


@lru_cache(maxsize=_CACHED_SIZES)
def _kept_plan(width: int, height: int) -> LevelPlan:
    levels = [Level(width, height, 1.0, sigma) for sigma in _FULL_SIZE_SIGMAS]
    step = 1.0
    while max(width, height) >= 2 * _SMALLEST_SIDE:
        width, height, step = (width + 1) // 2, (height + 1) // 2, step * 2
        levels += [Level(width, height, step, step * sigma) for sigma in _REDUCED_SIGMAS]
    return LevelPlan(levels, pad=True)


@lru_cache(maxsize=_CACHED_SIZES)
def _groups(width: int, height: int, least_step: int) -> list[Array]:
    """The tiles that start from kept levels: one group for a small image, many for a large one."""
    groups: list[list[Tile]] = []
    pixels = _GROUP_PIXELS
    bases = _kept_plan(width, height).levels[len(_FULL_SIZE_SIGMAS) - 1 :: len(_REDUCED_SIGMAS)]
    for start, stride, *fields in bases.tolist():
        base = Level(*fields)
        is_too_small = base.step > 1 and min(base.width, base.height) < _SMALLEST_SEARCHED_SIDE
        if is_too_small or base.step < least_step:
            continue
        for tile in _tiles(start, stride, base):
            if pixels >= _GROUP_PIXELS:
                groups.append([])
                pixels = 0
            groups[-1].append(tile)
            pixels += tile.width * tile.height
    return [np.array(tiles, TILE) for tiles in groups]


def _tiles(start: int, stride: int, level: Level) -> Iterator[Tile]:
    most_columns, most_rows = _TILE_SIZE
    for top, height, first_row, end_row in _spans(level.height, most_rows):
        for left, width, first_column, end_column in _spans(level.width, most_columns):
            own = first_column, end_column, first_row, end_row
            corner = start + top * stride + left
            yield Tile(corner, stride, width, height, left, top, *own, level.step)


def _spans(length: int, longest: int) -> Iterator[_Span]:
    """Parts of about equal length, which start at whole cache lines."""
    count = math.ceil(length / longest)
    each = math.ceil(length / count / CACHE_LINE) * CACHE_LINE
    for first in range(0, length, each):
        end = min(first + each, length)
        offset = max(first - _MARGIN, 0)
        yield _Span(offset, min(end + _MARGIN, length) - offset, first - offset, end - offset)


@kernel
def _standardise(
    grey: Array,
    tones: tuple[np.float32, np.float32],
    pixels: Array,
    levels: Array,
    parts: int,
    part: int,
) -> None:
    """Write one of several equal parts of the first level."""
    mean, gain = tones
    rows = rows_of(levels[0])
    for y in range(rows.height * part // parts, rows.height * (part + 1) // parts):
        clear_end_of_row(pixels, rows, y)
        source, target = grey[y], pixels[row_start(rows, y) :]
        for x in range(rows.width):
            target[x] = (source[x] - mean) * gain


@kernel
def _double(pixels: Array, levels: Array, corner: tuple[int, int], enlarged: Array) -> None:
    """Fill a part of the first level at twice its size, by linear interpolation.

    Its corner lies in an even column.
    """
    left, top = corner
    rows, half = rows_of(levels[0]), np.float32(0.5)
    height, width = enlarged.shape
    for y in range(height):
        # For an even row these two are the same.
        above = pixels[row_start(rows, (top + y) // 2) + left // 2 :]
        below = pixels[row_start(rows, (top + y + 1) // 2) + left // 2 :]
        next_above, next_below, target = above[1:], below[1:], enlarged[y]
        for x in range(width // 2):
            here = half * (above[x] + below[x])
            target[2 * x] = here
            target[2 * x + 1] = half * (here + half * (next_above[x] + next_below[x]))
        if width % 2:
            target[-1] = half * (above[width // 2] + below[width // 2])
