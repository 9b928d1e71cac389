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
# The flat indices of its top left pixel and of the end of its rows, and steps down and across.
_BOX = np.dtype([("first", "i8"), ("end", "i8"), ("down", "i8"), ("across", "i8")])


class Sampler(NamedTuple):
    """What `sample_patch` reads, and its scratch space. One thread may use it at a time."""

    pixels: Array
    levels: Array
    size: int
    blur: float  # in samples
    vectors: Array  # of `_VECTOR`
    samples: Array  # the patch with a border of one, flat
    ahead: Array  # one `_BOX`: the pixels to fetch into the cache meanwhile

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
        ahead = np.zeros(1, _BOX)
        return cls(
            space.pixels, space.levels, size, float(blur), vectors.view(_VECTOR), samples, ahead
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
    _sample_all(Sampler.of(space, size), np.array(frames, np.float64, order="C"), spacing, patches)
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
    frames, tiles = np.require(frames, np.float64, ["C", "W"]), np.empty(len(frames), np.uint32)
    _number_tiles(space.levels, frames, float(blur), tiles)
    order = np.argsort(tiles)
    tasks = [order[at : at + _REGIONS_A_TASK] for at in range(0, len(order), _REGIONS_A_TASK)]
    results = map_tasks(lambda rows: work(frames.take(rows, axis=0)), tasks, space.workers)
    joined: list[Array] = []
    for rows, parts in zip(tasks, results, strict=True):
        if not joined:
            joined = [np.empty((len(order), *part.shape[1:]), part.dtype) for part in parts]
        for whole, part in zip(joined, parts, strict=True):
            whole[rows] = part
    return joined


@kernel
def _number_tiles(levels: Array, frames: Array, blur: float, tiles: Array) -> None:
    """Number the tile that each region is sampled from: level by level, and row by row."""
    for index in range(len(frames)):
        a, b, x, c, d, y = scaled_frame(frames[index], blur)
        _, short, _, _ = _axes(a, b, c, d)
        level = _coarsest_level(levels, short)
        scale = 1 / (_TILE * levels[level]["step"])
        column, row = _index(x * scale, 2**_TILE_BITS), _index(y * scale, 2**_TILE_BITS)
        tiles[index] = (level << _TILE_BITS | row) << _TILE_BITS | column


@kernel
def _sample_all(sampler: Sampler, frames: Array, spacing: float, patches: Array) -> None:
    for index in range(len(frames)):
        if index + 1 < len(frames):
            look_ahead(sampler, scaled_frame(frames[index + 1], spacing))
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
    most_blur = max(blur_for_short_axis, blur_for_most_taps)
    level = sampler.levels[_coarsest_level(sampler.levels, most_blur)]
    variance = level["sigma"] ** 2 + _BILINEAR_VARIANCE * level["step"] ** 2  # in image pixels²
    taps = int(min(long / (_WIDEST_TAP_SPACING * math.sqrt(variance)) + 1, _MOST_TAPS))

    scale = 1 / level["step"]
    for tap in range(taps):
        shift = (tap + 0.5) / taps - 0.5  # The taps divide one sample evenly.
        tap_x, tap_y = x + shift * (a * u + b * v), y + shift * (c * u + d * v)
        in_level = a * scale, b * scale, tap_x * scale, c * scale, d * scale, tap_y * scale
        # Two loops, so that the loads of the second do not wait for the arithmetic of the first.
        _locate(sampler, in_level, level)
        _interpolate(sampler, level, tap > 0)

    taps_variance = (1 - 1 / taps**2) / 12  # of equal weights at those shifts, in samples²
    along = _missing_variance(sampler.blur, variance / long**2 + taps_variance)
    across = _missing_variance(sampler.blur, variance / short**2)
    # across · I + (along − across) · (u, v)(u, v)ᵀ, as xx, xy and yy.
    excess = along - across
    covariance = across + excess * u * u, excess * u * v, across + excess * v * v
    _smooth(sampler.samples, sampler.size, covariance, 1 / taps, patch)


@subroutine
def look_ahead(sampler: Sampler, frame: Affine) -> None:
    """Have the pixels of a later patch fetched from memory while the next one is sampled."""
    a, b, x, c, d, y = frame
    _, short, _, _ = _axes(a, b, c, d)
    level = sampler.levels[_coarsest_level(sampler.levels, sampler.blur * short)]
    reach_x, reach_y = _reach(sampler, frame)
    scale, width, height = 1 / level["step"], level["width"], level["height"]
    left, right = _index((x - reach_x) * scale, width), _index((x + reach_x) * scale + 1, width)
    top, bottom = _index((y - reach_y) * scale, height), _index((y + reach_y) * scale + 1, height)
    box = sampler.ahead[0]
    box["first"] = level["start"] + top * level["stride"] + left
    box["end"] = level["start"] + (bottom + 1) * level["stride"]
    box["down"], box["across"] = level["stride"], (right - left) // (_FETCHES_A_ROW - 1)


@inline
def _index(position: float, count: int) -> int:
    """⌊position⌋, within 0 to count − 1."""
    return int(min(max(0.0, position), count - 1.0))


@inline
def _reach(sampler: Sampler, frame: Affine) -> tuple[float, float]:
    """How far a patch, with its border, extends from its centre in x and in y."""
    a, b, _, c, d, _ = frame
    half_side = (sampler.size + 1) / 2
    return half_side * (abs(a) + abs(b)), half_side * (abs(c) + abs(d))


@inline
def _coarsest_level(levels: Array, most_blur: float) -> int:
    index = 0
    while index + 1 < len(levels) and levels[index + 1]["sigma"] <= most_blur:
        index += 1
    return index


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
def _locate(sampler: Sampler, frame: Affine, level: Any) -> None:
    """Find each sample's offset and fractions. Beyond the level, its border pixels repeat."""
    a, b, x, c, d, y = frame
    stride, last_column, last_row = level["stride"], level["width"] - 1, level["height"] - 1
    reach_x, reach_y = _reach(sampler, frame)
    is_inside = reach_x + 1 < min(x, last_column - x) and reach_y + 1 < min(y, last_row - y)
    for vector in sampler.vectors:
        u, v = load(vector["u"], 0), load(vector["v"], 0)
        xs, ys = a * u + (b * v + x), c * u + (d * v + y)
        if not is_inside:
            xs, ys = minimum(maximum(xs, 0.0), last_column), minimum(maximum(ys, 0.0), last_row)
        column, row = floor(xs), floor(ys)
        store(vector["offset"], 0, truncate(row) * stride + truncate(column))
        store(vector["right"], 0, xs - column)
        store(vector["down"], 0, ys - row)


@inline
def _interpolate(sampler: Sampler, level: Any, add: bool) -> None:
    """Write the bilinear value of each sample, or add it to the one that is there."""
    start, stride = level["start"], level["stride"]
    box = sampler.ahead[0]
    row_ahead, end, down_ahead, across = box["first"], box["end"], box["down"], box["across"]
    for vector in sampler.vectors:
        if row_ahead < end:  # Only a row at a time, or the fetches would wait for each other.
            for fetch in range(_FETCHES_A_ROW):
                prefetch(sampler.pixels, row_ahead + fetch * across)
            row_ahead += down_ahead
        right, down = load(vector["right"], 0), load(vector["down"], 0)
        top, top_right = load_pairs(sampler.pixels, start, vector["offset"], 0)
        low, low_right = load_pairs(sampler.pixels, start + stride, vector["offset"], 0)
        top += right * (top_right - top)
        low += right * (low_right - low)
        value = top + down * (low - top)
        at = vector["start"][0]
        store(sampler.samples, at, value + load(sampler.samples, at) if add else value)
    box["first"] = row_ahead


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
