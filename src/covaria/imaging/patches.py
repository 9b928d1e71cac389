"""The one affine patch sampler. `patch_plans.py` says how a patch gets an even blur."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel, subroutine
from covaria.compiled.vector import (
    LANES,
    NARROW,
    Vector,
    aligned_empty,
    floor,
    load,
    load_pairs,
    maximum,
    minimum,
    prefetch,
    store,
    truncate,
)
from covaria.imaging.levels import Levels
from covaria.imaging.patch_plans import PLANS, PLANS_AT_ONCE, Affine, enter_frame, plan
from covaria.runtime.tasks import map_tasks

PATCH_BLUR = 0.75
"""The usual Gaussian blur of a patch, in samples. An image that is enlarged brings more."""

SMALLEST_PATCH = NARROW

_TILE = 32  # in a level's pixels
_TILE_BITS = 12
_FEW_REGIONS = 512
_REGIONS_A_TASK = 2048
_FETCHES_A_ROW = 4  # as many cache lines as most rows of a patch's box touch

# Some samples that follow one another. All fields have one size, so that all are aligned.
_VECTOR = np.dtype(
    [
        ("u", "f4", LANES),
        ("v", "f4", LANES),
        ("offset", "i4", LANES),  # the flat index of the pixel above and left of each
        ("right", "f4", LANES),  # how far right of that pixel
        ("down", "f4", LANES),  # and how far below it
        ("start", "i4", LANES),  # of which the first is their index in the samples
    ]
)


class _Box(NamedTuple):
    """Some rows of a level's pixels, as flat indices."""

    first: int  # the top left pixel
    end: int  # beyond the last row
    down: int  # from one row to the next
    across: int  # from one fetch to the next


class Regions(NamedTuple):
    """Regions whose patches are sampled one after another."""

    frames: Array  # (n, 2, 3) float64
    rows: Array  # those of the frames, in turn
    spacing: float  # from one sample to the next, in radii

    @classmethod
    def of(cls, frames: Array, spacing: float) -> "Regions":
        """All the rows, of a copy of the frames."""
        return cls(np.array(frames, np.float64, order="C"), np.arange(len(frames)), float(spacing))


class Sampler(NamedTuple):
    """What `sample_patch` reads, and its scratch space. One thread may use it at a time."""

    pixels: Array
    levels: Array
    size: int
    blur: float  # in samples
    vectors: Array  # of `_VECTOR`
    samples: Array  # the patch with a border of one, flat
    plans: Array  # one `PLANS`

    @classmethod
    def of(
        cls, space: Levels, size: int, blur: float = PATCH_BLUR, radius: float = math.inf
    ) -> "Sampler":
        """A sampler of `size` × `size` patches, at least `SMALLEST_PATCH` wide.

        Only the samples that the gradients within `radius` of the centre need are right. The
        others hold some finite value.
        """
        blank = _vectors_of_patch(size, radius)
        vectors = aligned_empty(blank.shape, np.uint8)
        vectors[:] = blank
        samples = np.zeros((size + 2) ** 2 + LANES, np.float32)
        plans = np.zeros(1, PLANS)
        return cls(
            space.pixels, space.levels, size, float(blur), vectors.view(_VECTOR), samples, plans
        )


@cache
def _vectors_of_patch(size: int, radius: float) -> Array:
    """The bytes of the `_VECTOR`s that cover each needed place once."""
    side = size + 2
    v, u = np.indices((side, side), np.float32).reshape(2, -1) - (side - 1) / 2
    # A gradient and its stencil reach two samples along one axis, and one along the other.
    far, near = np.maximum(abs(u), abs(v)), np.minimum(abs(u), abs(v))
    is_needed = np.hypot((far - 2).clip(0), (near - 1).clip(0)) < radius
    covered, starts = 0, []
    for place in np.flatnonzero(is_needed).tolist():
        if place >= covered:
            starts.append(place)
            covered = place + LANES
    # Narrow strips from top to bottom cross fewer of the image's rows at a time than rows do.
    starts.sort(key=lambda start: start % side // LANES)
    places = np.minimum(np.add.outer(starts, np.arange(LANES)), side * side - 1)
    vectors = np.zeros(len(starts), _VECTOR)
    vectors["u"], vectors["v"], vectors["start"][:, 0] = u[places], v[places], starts
    return vectors.view(np.uint8)


def sample_patches(space: Levels, frames: Array, size: int, magnification: float) -> Array:
    """(n, size, size) float32 patches of the standardised image.

    Sample (row, column) lies at centre + magnification · A · (u, v), where u runs from −1 at the
    left edge of the first column to 1 at the right edge of the last, and v likewise down.
    """
    patches = np.empty((len(frames), size, size), np.float32)
    spacing = 2 * magnification / size
    _sample_all(Sampler.of(space, size), Regions.of(frames, spacing), patches)
    return patches


def map_regions(
    space: Levels, work: Callable[[Array], Sequence[Array]], frames: Array, blur: float
) -> list[Array]:
    """Run `work` on some frames at a time, on the image's threads, and join the arrays it returns.

    Their rows are in the order of `frames`. Regions that read the same pixels go together, which
    depends on the `blur` of their patches, in radii.
    """
    if len(frames) <= _FEW_REGIONS:
        return list(work(frames))
    tiles = np.empty(len(frames), np.uint32)
    _number_tiles(Sampler.of(space, SMALLEST_PATCH), Regions.of(frames, blur / PATCH_BLUR), tiles)
    order = np.argsort(tiles)
    tasks = [order[at : at + _REGIONS_A_TASK] for at in range(0, len(order), _REGIONS_A_TASK)]
    results = map_tasks(lambda rows: work(frames.take(rows, axis=0)), tasks, space.workers)
    turn_of_row = np.empty_like(order)
    turn_of_row[order] = np.arange(len(order))
    return [np.concatenate(parts).take(turn_of_row, axis=0) for parts in zip(*results, strict=True)]


@kernel
def _number_tiles(sampler: Sampler, regions: Regions, tiles: Array) -> None:
    """Number the tile that each region is sampled from: level by level, and row by row."""
    plans = sampler.plans[0]
    for turn in range(len(tiles)):
        at = _planned(sampler, regions, turn)
        column = _index(plans["x"][at] / _TILE, 2**_TILE_BITS)
        row = _index(plans["y"][at] / _TILE, 2**_TILE_BITS)
        tiles[turn] = (int(plans["level"][at]) << _TILE_BITS | row) << _TILE_BITS | column


@kernel
def _sample_all(sampler: Sampler, regions: Regions, patches: Array) -> None:
    for turn in range(len(patches)):
        sample_in_turn(sampler, regions, turn, patches[turn])


@inline
def scaled_frame(frame: Array, factor: float) -> Affine:
    """A (2, 3) frame as a tuple, enlarged about its centre."""
    a, b, c, d = frame[0, 0], frame[0, 1], frame[1, 0], frame[1, 1]
    return a * factor, b * factor, frame[0, 2], c * factor, d * factor, frame[1, 2]


@subroutine
def sample_patch(sampler: Sampler, frame: Affine, patch: Array) -> None:
    """Fill one patch. The frame's A is the step in the image from one sample to the next."""
    enter_frame(sampler.plans[0], 0, frame)
    plan(sampler.plans[0], 0, sampler.levels, sampler.size, sampler.blur)
    _sample(sampler, 0, _Box(0, 0, 0, 0), patch)


@inline
def sample_in_turn(sampler: Sampler, regions: Regions, turn: int, patch: Array) -> None:
    """Fill the patch of the frame `regions.rows[turn]`, faster than `sample_patch` does.

    It prepares the later ones. So turns go 0, 1, 2, …, and only a frame that has had its turn may
    change.
    """
    at = _planned(sampler, regions, turn)
    has_next = at + 1 < PLANS_AT_ONCE and turn + 1 < len(regions.rows)
    _sample(sampler, at, _box(sampler, at + 1) if has_next else _Box(0, 0, 0, 0), patch)


@inline
def _planned(sampler: Sampler, regions: Regions, turn: int) -> int:
    """Where a turn's plan is. At 0, the plans are made anew."""
    at = turn % PLANS_AT_ONCE
    if at == 0:
        plans, rows = sampler.plans[0], regions.rows[turn : turn + PLANS_AT_ONCE]
        for later in range(len(rows)):
            enter_frame(plans, later, scaled_frame(regions.frames[rows[later]], regions.spacing))
        for first in range(0, len(rows), LANES):
            plan(plans, first, sampler.levels, sampler.size, sampler.blur)
    return at


@inline
def _box(sampler: Sampler, at: int) -> _Box:
    """The pixels around a planned patch."""
    plans = sampler.plans[0]
    level = sampler.levels[int(plans["level"][at])]
    start, stride, width, height = level["start"], level["stride"], level["width"], level["height"]
    x, y = plans["x"][at], plans["y"][at]
    reach_x, reach_y = plans["reach_x"][at], plans["reach_y"][at]
    left, right = _index(x - reach_x, width), _index(x + reach_x, width)
    top, bottom = _index(y - reach_y, height), _index(y + reach_y, height)
    across = (right - left) // (_FETCHES_A_ROW - 1)
    return _Box(start + top * stride + left, start + (bottom + 1) * stride, stride, across)


@inline
def _index(position: float, count: int) -> int:
    """⌊position⌋, within 0 to count − 1."""
    return int(min(position, count - 1.0)) if position > 0 else 0


@inline
def _sample(sampler: Sampler, at: int, ahead: _Box, patch: Array) -> None:
    """Fill a planned patch. Meanwhile, the pixels `ahead` are fetched from memory."""
    plans = sampler.plans[0]
    level, taps = sampler.levels[int(plans["level"][at])], int(plans["taps"][at])
    for tap in range(taps):
        # Two loops, so that the loads of the second do not wait for the arithmetic of the first.
        _locate(sampler.vectors, plans, at, tap - (taps - 1) / 2, level)
        ahead = _interpolate(sampler, level, tap > 0, ahead)
    _smooth(sampler.samples, sampler.size, plans, at, patch)


@inline
def _locate(vectors: Array, plans: Any, at: int, shift: float, level: Any) -> None:
    """Find the pixels of the tap that lies `shift` taps from each sample."""
    a, b, c, d = plans["a"][at], plans["b"][at], plans["c"][at], plans["d"][at]
    x, y = plans["x"][at] + shift * plans["tap_x"][at], plans["y"][at] + shift * plans["tap_y"][at]
    stride, last_column, last_row = level["stride"], level["width"] - 1, level["height"] - 1
    reach_x, reach_y = plans["reach_x"][at] + 1, plans["reach_y"][at] + 1  # to spare, for rounding
    is_inside = reach_x < x < last_column - reach_x and reach_y < y < last_row - reach_y
    for vector in vectors:
        u, v = load(vector["u"], 0), load(vector["v"], 0)
        xs, ys = a * u + (b * v + x), c * u + (d * v + y)
        if not is_inside:  # The border pixels repeat.
            xs, ys = minimum(maximum(xs, 0.0), last_column), minimum(maximum(ys, 0.0), last_row)
        column, row = floor(xs), floor(ys)
        store(vector["offset"], 0, truncate(row) * stride + truncate(column))
        store(vector["right"], 0, xs - column)
        store(vector["down"], 0, ys - row)


@inline
def _interpolate(sampler: Sampler, level: Any, add: bool, ahead: _Box) -> _Box:
    """Write each sample's bilinear value, or add it. Return the rows still to be fetched."""
    start, stride, row_ahead = level["start"], level["stride"], ahead.first
    for vector in sampler.vectors:
        if row_ahead < ahead.end:  # Only a row at a time, or the fetches would wait for each other.
            for fetch in range(_FETCHES_A_ROW):
                prefetch(sampler.pixels, row_ahead + fetch * ahead.across)
            row_ahead += ahead.down
        right, down = load(vector["right"], 0), load(vector["down"], 0)
        top, top_right = load_pairs(sampler.pixels, start, vector["offset"], 0)
        bottom, bottom_right = load_pairs(sampler.pixels, start + stride, vector["offset"], 0)
        top += right * (top_right - top)
        bottom += right * (bottom_right - bottom)
        value = top + down * (bottom - top)
        at = vector["start"][0]
        store(sampler.samples, at, value + load(sampler.samples, at) if add else value)
    return _Box(row_ahead, ahead.end, ahead.down, ahead.across)


@inline
def _smooth(samples: Array, size: int, plans: Any, at: int, patch: Array) -> None:
    """Apply a plan's stencil, and drop the border."""
    centre, sideways, upwards = plans["centre"][at], plans["sideways"][at], plans["upwards"][at]
    falling, rising = plans["falling"][at], plans["rising"][at]
    stride = size + 2
    for block in range(0, size, NARROW):
        column = min(block, size - NARROW)
        above, here = _three(samples, column), _three(samples, stride + column)
        for row in range(size):
            below = _three(samples, (row + 2) * stride + column)
            value = centre * here[1] + sideways * (here[0] + here[2])
            value += upwards * (above[1] + below[1])
            value += falling * (above[0] + below[2]) + rising * (above[2] + below[0])
            store(patch, row * size + column, value)
            above, here = here, below


@inline
def _three(samples: Array, at: int) -> tuple[Vector, Vector, Vector]:
    return load(samples, at, NARROW), load(samples, at + 1, NARROW), load(samples, at + 2, NARROW)
