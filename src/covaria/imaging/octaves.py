"""The levels that detectors search, made row by row and dropped as the search moves on.

Each level holds only its latest rows, in a ring, and an octave is cut into tiles whose rings fit
in the processor's cache. So the time a pixel does not grow with the image.
"""

import math
from functools import cache, lru_cache
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline
from covaria.compiled.vector import aligned_zeros, load, prefetch, store
from covaria.imaging.levels import Level, LevelPlan, Levels
from covaria.imaging.stencils import (
    CACHE_LINE,
    STENCIL,
    Rows,
    blur_row,
    padded,
    row_start,
    stencil_between,
)

SCALE_STEP = 2 ** (1 / 3)
LEVELS_PER_OCTAVE = 5  # Three make a doubling; a peak needs a level above and one below it.
OCTAVE_SIGMAS = tuple(1.6 * SCALE_STEP**level for level in range(LEVELS_PER_OCTAVE + 1))
"""The blur of each level in its octave's pixels. Only differences of levels need the last."""

_ROW_PADDING = 4 * CACHE_LINE  # for the margins of a blur, and loads past the end
_ROWS_READ = 4  # A search reads the rows around a maximum, and around the response below it.


class Tile(NamedTuple):
    """A part of an octave, with margins in which no peak belongs to it."""

    start: int  # Pixel (x, y) of its first level lies at start + y · stride + x.
    stride: int
    width: int  # margins included
    height: int
    left: int  # where its first pixel lies in the octave
    top: int
    first_column: int  # its own columns and rows, counted from that pixel
    end_column: int
    first_row: int
    end_row: int
    step: float  # the octave's pixel spacing, in the image's pixels


TILE = np.dtype(list(Tile.__annotations__.items()))
"""A `Tile` for kernels."""

_RING = np.dtype([("first", "i8"), ("wrap", "i8"), ("lead", "i8"), ("sigma", "f8")])


class Stream(NamedTuple):
    """What `advance` needs to make a tile's levels."""

    source: Array  # the pixels that the tiles point into
    stencils: Array  # from each level to the next
    rings: Array  # each level's first row in `pixels`, its wrap, how many rows it leads by, and σ
    pixels: Array
    stride: int
    line: Array  # the scratch space of the blur
    first_spare: int  # the first row of `pixels` that is the caller's


class Octaves:
    """Some tiles, which are searched in one go.

    Attributes:
        pixels: The flat array that holds each tile's first level.
        tiles: One `TILE` for each.
        width: That of the widest tile.
        area: How many pixels the tiles have together.
    """

    def __init__(self, pixels: Array, tiles: Array) -> None:
        self.pixels, self.tiles = pixels, tiles
        widths, heights = tiles["width"].tolist(), tiles["height"].tolist()
        self.width, self.area = max(widths), int(math.sumprod(widths, heights))

    def stream(self, depth: int, spare_rows: int) -> Stream:
        """Rings for the first `depth` levels of one tile after another, and rows for the caller."""
        stencils, rings, ring_rows = _ring_plan(depth)
        stride = padded(self.width + _ROW_PADDING)
        # The blur's line comes first, so that loads may start left of any other row.
        pixels = aligned_zeros(((1 + ring_rows + spare_rows) * stride,), np.float32)
        return Stream(self.pixels, stencils, rings, pixels, stride, pixels[:stride], 1 + ring_rows)

    def whole(self, depth: int) -> Levels:
        """The first `depth` levels of each tile in turn, with all their rows."""
        levels = Levels(_whole_plan(tuple(self.tiles[["width", "height"]].tolist()), depth))
        itemsize = self.pixels.itemsize
        for index, tile in enumerate(map(Tile._make, self.tiles.tolist())):
            shape, strides = (tile.height, tile.width), (tile.stride * itemsize, itemsize)
            rows = np.ndarray(shape, np.float32, self.pixels[tile.start :], strides=strides)
            levels.view(index * depth)[:] = rows
        levels.derive()
        return levels


@cache
def _ring_plan(depth: int) -> tuple[Array, Array, int]:
    """The stencils, the rings, and how many rows those have together."""
    sigmas = OCTAVE_SIGMAS[:depth]
    stencils = [stencil_between(*step) for step in pairwise(sigmas)]
    reaches = [int(stencil["reach"]) for stencil in stencils] + [0]
    rings, rows = [], 0
    for place, sigma in enumerate(sigmas):
        lead = sum(reaches[place:])  # A level runs ahead of the next by the stencil's reach.
        needed = max(lead + _ROWS_READ, 2 * reaches[place] + 1)
        held = 1 << (needed - 1).bit_length()  # the next power of two
        rings.append((1 + rows, held - 1, lead, sigma))
        rows += held
    return np.array(stencils, STENCIL), np.array(rings, _RING), rows


@lru_cache(maxsize=64)
def _whole_plan(sizes: tuple[tuple[int, int], ...], depth: int) -> LevelPlan:
    sigmas = OCTAVE_SIGMAS[:depth]  # Each tile is measured in its own pixels.
    return LevelPlan([Level(*size, 1.0, sigma) for size in sizes for sigma in sigmas])


@inline
def level_rows(stream: Stream, tile: Any, place: int) -> Rows:
    """Where a level's latest rows lie in `stream.pixels`."""
    ring = stream.rings[place]
    start = ring["first"] * stream.stride
    return Rows(start, stream.stride, ring["wrap"], tile["width"], tile["height"])


@inline
def longest_lead(stream: Stream) -> int:
    """So many rows before a tile's first, `advance` has to begin."""
    return stream.rings[0]["lead"]


@inline
def advance(stream: Stream, tile: Any, y: int) -> None:
    """Make one more row of each level, so that all hold rows y − 3 to y."""
    for place in range(len(stream.rings)):
        row = y + stream.rings[place]["lead"]
        if not 0 <= row < tile["height"]:
            continue
        target = row_start(level_rows(stream, tile, place), row)
        if place:
            finer = level_rows(stream, tile, place - 1)
            blur_row(stream.pixels, finer, row, stream.stencils[place - 1], stream.line, target)
        else:
            source = tile["start"] + row * tile["stride"]
            for x in range(0, tile["width"], CACHE_LINE):
                prefetch(stream.source, source + x + 2 * tile["stride"])
                store(stream.pixels, target + x, load(stream.source, source + x, CACHE_LINE))
