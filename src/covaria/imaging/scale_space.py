"""The Gaussian scale space.

Patches are sampled from levels that are blurred by about one of their own pixels, and those are
kept. Detectors need four times as many pixels for each scale, so their levels are made a band of
rows at a time, and dropped.
"""

from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple, TypeVar

import numpy as np

from covaria.arrays import Array
from covaria.imaging.levels import Layout, Levels
from covaria.runtime.tasks import map_tasks

T = TypeVar("T")

SCALE_STEP = 2 ** (1 / 3)
LEVELS_PER_OCTAVE = 5  # Three make a doubling; a peak needs a level above and one below it.
OCTAVE_SIGMAS = tuple(1.6 * SCALE_STEP**level for level in range(LEVELS_PER_OCTAVE))
"""The blur of each level that detectors search, in its octave's pixels."""

_BASE = OCTAVE_SIGMAS[0]
_FULL_SIZE_SIGMAS = 0.5, 1.0, _BASE  # A camera is taken to leave a blur of 0.5.
_REDUCED_SIGMAS = _BASE / 2, _BASE / SCALE_STEP**2, _BASE / SCALE_STEP, _BASE
_SMALLEST_SIDE = 4  # of the last level's longer side: coarse enough for any patch
_SMALLEST_SEARCHED_SIDE = 5
_BAND_ROWS = 384
_BAND_PIXELS = 2**20
_MARGIN = 28  # rows: five times the largest blur that a detector adds up


class Band(NamedTuple):
    """Some rows of one octave."""

    base: int  # the kept level that the octave starts from
    top: int  # the first row that is held, margin included
    bottom: int
    first: int  # the first row whose peaks belong to this band
    end: int


class Octaves(Levels):
    """`LEVELS_PER_OCTAVE` levels for each of some bands."""

    def __init__(self, space: "ScaleSpace", layout: Layout, bands: Array) -> None:
        # As one block, malloc keeps both for the next image, which saves their page faults.
        super().__init__(layout, copies=2)
        self.bands = bands
        for first, (base, top, bottom, _, _) in zip(self.firsts, bands.tolist(), strict=True):
            self.view(first)[:] = space.view(base)[top:bottom]
        self.derive()

    def spare(self) -> Array:
        """A second array laid out as `pixels` is. It takes memory only once it is filled."""
        return self._blank(1)

    @property
    def firsts(self) -> range:
        """The index of each band's first level."""
        return range(0, len(self.levels), LEVELS_PER_OCTAVE)


class ScaleSpace(Levels):
    """An image at ever more blur, to sample patches from and to search for regions.

    Attributes:
        workers: How many threads share the work on this image.
    """

    workers = 1

    def __init__(
        self, size: tuple[int, int], write_image: Callable[[Array], object], workers: int = 1
    ) -> None:
        """`write_image` fills the (height, width) array that it is given, which saves a copy."""
        layout, self._searches = _plan(*size)
        super().__init__(layout)
        self.workers = workers
        write_image(self.view(0))
        self.derive(workers)

    def map_octaves(self, search: Callable[[Octaves], T]) -> list[T]:
        """The results of `search` on groups of bands that hold every octave's rows once."""
        groups = self._searches
        return list(map_tasks(lambda group: search(Octaves(self, *group)), groups, self.workers))


@lru_cache(maxsize=64)
def _plan(width: int, height: int) -> tuple[Layout, list[tuple[Layout, Array]]]:
    """The kept levels, and the groups of bands: one for a small image, many for a large one."""
    kept = [(width, height, 1.0, sigma) for sigma in _FULL_SIZE_SIGMAS]
    bands, step = list(_bands(len(kept) - 1, width, height)), 1.0
    while max(width, height) >= 2 * _SMALLEST_SIDE:
        width, height, step = (width + 1) // 2, (height + 1) // 2, step * 2
        kept += [(width, height, step, step * sigma) for sigma in _REDUCED_SIGMAS]
        if min(width, height) >= _SMALLEST_SEARCHED_SIDE:
            bands += _bands(len(kept) - 1, width, height)

    searches, group, levels, pixels = [], [], [], 0
    for band in bands:
        width, _, step, _ = kept[band.base]
        group.append(band)
        levels += [(width, band.bottom - band.top, step, step * sigma) for sigma in OCTAVE_SIGMAS]
        pixels += width * (band.bottom - band.top)
        if pixels >= _BAND_PIXELS or band is bands[-1]:
            searches.append((Layout(levels), np.array(group)))
            group, levels, pixels = [], [], 0
    return Layout(kept), searches


def _bands(base: int, width: int, height: int) -> Iterator[Band]:
    count = max(height // max(_BAND_ROWS, _BAND_PIXELS // width), 1)
    for index in range(count):
        first, end = height * index // count, height * (index + 1) // count
        yield Band(base, max(first - _MARGIN, 0), min(end + _MARGIN, height), first, end)
