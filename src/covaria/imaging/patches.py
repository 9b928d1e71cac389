"""The one affine patch sampler.

A patch should show its region with the same blur in every direction, while the scale space is
blurred evenly in the image. So the sampler takes the level that suits the region's short axis,
averages several taps along the long axis where that level would alias, and makes up the blur
that is still missing with a 3 × 3 stencil in the patch.
"""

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
    floor,
    load,
    load_pairs,
    maximum,
    minimum,
    store,
    truncate,
)
from covaria.imaging.levels import Levels
from covaria.runtime.tasks import map_tasks

type Affine = tuple[float, float, float, float, float, float]
"""a, b, x, c, d, y of the frame [[a, b, x], [c, d, y]]."""

PATCH_BLUR = 0.75
"""The usual Gaussian blur of a patch, in samples. An image that is enlarged brings more."""

SMALLEST_PATCH = NARROW

_WIDEST_TAP_SPACING = 3.0  # in units of the level's blur; wider taps alias
_MOST_TAPS = 8
_MOST_STENCIL_VARIANCE = 0.5  # beyond this, three taps no longer smooth
_BILINEAR_VARIANCE = 1 / 6  # of the triangle that linear interpolation convolves with, in pixels²
_TILE = 64  # px
_FEW_REGIONS = 512
_REGIONS_A_TASK = 2048


class Sampler(NamedTuple):
    """What `sample_patch` reads, and its scratch space. One thread may use it at a time."""

    pixels: Array
    levels: Array
    size: int
    blur: float  # in samples
    grid: Array  # (2, n): u and v of every sample, a border of one included
    offsets: Array  # (n,): the flat index of the pixel above and left of each sample
    fractions: Array  # (2, n): how far right of that pixel, and how far below it
    samples: Array  # (n,)

    @classmethod
    def of(cls, space: Levels, size: int, blur: float = PATCH_BLUR) -> "Sampler":
        """A sampler of `size` × `size` patches, at least `SMALLEST_PATCH` wide."""
        grid = _grid(size)
        return cls(
            space.pixels,
            space.levels,
            size,
            float(blur),
            grid,
            offsets=np.empty(grid.shape[1], np.int32),
            fractions=np.empty_like(grid),
            samples=np.empty_like(grid[0]),
        )


@cache
def _grid(size: int) -> Array:
    v, u = np.indices((size + 2, size + 2), np.float32).reshape(2, -1) - (size + 1) / 2
    to_whole_vectors = -len(u) % LANES
    return np.pad([u, v], [(0, 0), (0, to_whole_vectors)])


def sample_patches(space: Levels, frames: Array, size: int, magnification: float) -> Array:
    """(n, size, size) float32 patches of the standardised image.

    Sample (row, column) lies at centre + magnification · A · (u, v), where u runs from −1 at the
    left edge of the first column to 1 at the right edge of the last, and v likewise down.
    """
    patches = np.empty((len(frames), size, size), np.float32)
    spacing = 2 * magnification / size
    _sample_all(Sampler.of(space, size), np.array(frames, np.float64, order="C"), spacing, patches)
    return patches


def map_regions(
    space: Levels, work: Callable[[Array], Sequence[Array]], frames: Array
) -> list[Array]:
    """Run `work` on some frames at a time, on the image's threads, and join the arrays it returns.

    Their rows are in the order of `frames`. Neighbours go together, as they read the same pixels.
    """
    if len(frames) <= _FEW_REGIONS:
        return list(work(frames))
    order = _tile_by_tile(frames[:, :, 2])
    tasks = [order[at : at + _REGIONS_A_TASK] for at in range(0, len(order), _REGIONS_A_TASK)]
    results = map_tasks(lambda rows: work(frames.take(rows, axis=0)), tasks, space.workers)
    joined: list[Array] = []
    for rows, parts in zip(tasks, results, strict=True):
        if not joined:
            joined = [np.empty((len(order), *part.shape[1:]), part.dtype) for part in parts]
        for whole, part in zip(joined, parts, strict=True):
            whole[rows] = part
    return joined


def _tile_by_tile(centres: Array) -> Array:
    """The order that goes through the image's tiles row by row."""
    column, row = (centres.clip(0, 1e9) * (1 / _TILE)).astype(np.uint32).T
    # NumPy sorts 16 bits in linear time. Tiles that wrap around cost only some locality.
    tile = (row << 8) | (column & 255)
    return np.argsort(tile.astype(np.uint16), kind="stable")


@kernel
def _sample_all(sampler: Sampler, frames: Array, spacing: float, patches: Array) -> None:
    for index in range(len(frames)):
        sample_patch(sampler, scaled_frame(frames[index], spacing), patches[index])


@inline
def scaled_frame(frame: Array, factor: float) -> Affine:
    """A (2, 3) frame as a tuple, enlarged about its centre."""
    a, b, c, d = frame[0, 0], frame[0, 1], frame[1, 0], frame[1, 1]
    return a * factor, b * factor, frame[0, 2], c * factor, d * factor, frame[1, 2]


@subroutine
def sample_patch(sampler: Sampler, frame: Affine, patch: Array) -> None:
    """Fill one patch. The frame's A is the step in the image from one sample to the next."""
    a, b, x, c, d, y = frame
    long, short, u, v = _axes(a, b, c, d)
    blur_for_short_axis = sampler.blur * short
    blur_for_most_taps = long / (_MOST_TAPS * _WIDEST_TAP_SPACING)
    level = _coarsest_level(sampler.levels, max(blur_for_short_axis, blur_for_most_taps))
    variance = level["sigma"] ** 2 + _BILINEAR_VARIANCE * level["step"] ** 2  # in image pixels²
    taps = int(min(long / (_WIDEST_TAP_SPACING * math.sqrt(variance)) + 1, _MOST_TAPS))

    scale = 1 / level["step"]
    for tap in range(taps):
        shift = (tap + 0.5) / taps - 0.5  # The taps divide one sample evenly.
        tap_x, tap_y = x + shift * (a * u + b * v), y + shift * (c * u + d * v)
        in_level = a * scale, b * scale, tap_x * scale, c * scale, d * scale, tap_y * scale
        _interpolate(sampler, in_level, level, tap > 0)

    taps_variance = (1 - 1 / taps**2) / 12  # of equal weights at those shifts, in samples²
    along = _missing_variance(sampler.blur, variance / long**2 + taps_variance)
    across = _missing_variance(sampler.blur, variance / short**2)
    # across · I + (along − across) · (u, v)(u, v)ᵀ, as xx, xy and yy.
    excess = along - across
    covariance = across + excess * u * u, excess * u * v, across + excess * v * v
    _smooth(sampler.samples, sampler.size, covariance, 1 / taps, patch)


@inline
def _coarsest_level(levels: Array, most_blur: float) -> Any:
    index = 0
    while index + 1 < len(levels) and levels[index + 1]["sigma"] <= most_blur:
        index += 1
    return levels[index]


@inline
def _axes(a: float, b: float, c: float, d: float) -> tuple[float, float, float, float]:
    """The singular values of A = [[a, b], [c, d]], and the patch direction (u, v) of the larger."""
    # They are the roots of the eigenvalues of AᵀA = [[p, q], [q, r]], and their product is det A.
    p, q, r = a * a + c * c, a * b + c * d, b * b + d * d
    larger = (p + r) / 2 + math.sqrt((p - r) ** 2 / 4 + q * q)
    long = math.sqrt(larger)
    short = abs(a * d - b * c) / long
    # Of the eigenvector's two forms, take the one that does not cancel.
    u, v = (larger - r, q) if p > r else (q, larger - p)
    length = math.sqrt(u * u + v * v)
    u, v = (u / length, v / length) if length > 0 else (1.0, 0.0)
    return long, short, u, v


@inline
def _missing_variance(blur: float, present: float) -> float:
    return min(max(blur**2 - present, 0.0), _MOST_STENCIL_VARIANCE)


@inline
def _interpolate(sampler: Sampler, frame: Affine, level: Any, add: bool) -> None:
    """Write the bilinear value of each sample, or add it to the one that is there."""
    # Two loops, so that the loads of the second do not wait for the arithmetic of the first.
    a, b, x, c, d, y = frame
    grid, offsets, fractions = sampler.grid, sampler.offsets, sampler.fractions
    start, stride, width, height = level["start"], level["stride"], level["width"], level["height"]
    count = len(offsets)
    for at in range(0, count, LANES):
        u, v = load(grid, at), load(grid, count + at)
        xs = minimum(maximum(a * u + (b * v + x), 0.0), width - 1)
        ys = minimum(maximum(c * u + (d * v + y), 0.0), height - 1)
        column, row = floor(xs), floor(ys)
        store(offsets, at, truncate(row) * stride + truncate(column))
        store(fractions, at, xs - column)
        store(fractions, count + at, ys - row)
    for at in range(0, count, LANES):
        right, down = load(fractions, at), load(fractions, count + at)
        top, top_right = load_pairs(sampler.pixels, start, offsets, at)
        bottom, bottom_right = load_pairs(sampler.pixels, start + stride, offsets, at)
        top += right * (top_right - top)
        bottom += right * (bottom_right - bottom)
        value = top + down * (bottom - top)
        store(sampler.samples, at, value + load(sampler.samples, at) if add else value)


@inline
def _smooth(
    samples: Array, size: int, covariance: tuple[float, float, float], gain: float, patch: Array
) -> None:
    """Apply the 3 × 3 stencil with the given covariance, and drop the border."""
    xx, xy, yy = covariance
    # [xx/2, 1 − xx, xx/2] times the same for yy, with xy/4 moved between the two diagonals.
    centre = gain * (1 - xx) * (1 - yy)
    sideways, upwards = gain * xx * (1 - yy) / 2, gain * yy * (1 - xx) / 2
    falling, rising = gain * (xx * yy + xy) / 4, gain * (xx * yy - xy) / 4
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
