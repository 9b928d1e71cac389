"""SIFT (Lowe 2004) and RootSIFT (Arandjelović and Zisserman 2012).

Element (row · 4 + column) · 8 + bin is the gradient of one of 4 × 4 cells, in the direction
bin · 45° from the patch's x axis towards its y axis.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import LANES, Vector, load, select, splat, store, truncate
from covaria.descriptors.base import Descriptor
from covaria.descriptors.histograms.normalisation import normalised_bytes
from covaria.descriptors.linear import LinearMap
from covaria.errors import require, require_range
from covaria.imaging.filters import gaussian_taps
from covaria.imaging.gradients import folded_polar, gaussian_window, gradient
from covaria.imaging.patches import PATCH_BLUR

_CELLS = 4
_CELL = 4  # samples from one cell's centre to the next
_BINS = 8  # One vector holds a cell's histogram.
_SIZE = (_CELLS + 1) * _CELL + 2  # Votes reach half a cell beyond the grid, gradients one more.
_END = _SIZE * (_SIZE - 1)  # of the samples that have a row below
_WINDOW = gaussian_window(_SIZE, sigma=_CELLS * _CELL / 2)
_LEAST_GRADIENT_SCALE = PATCH_BLUR / _CELL
_DIRECTIONS = 256  # A gradient's direction is rounded to one of so many.
# A direction's code is its angle to the nearest axis, in those steps, plus a flag for each
# reflection that leads from the first eighth of the circle to its own.
_STEEP, _LEFTWARDS, _UPWARDS, _CODES = 64, 128, 256, 512


def _bin_shares() -> Array:
    """For each direction code, how a vote divides between the two nearest bins."""
    codes = np.arange(_CODES)
    turns = codes % _STEEP / _DIRECTIONS
    for flag, mirror in (_STEEP, 1 / 4), (_LEFTWARDS, 1 / 2), (_UPWARDS, 1):
        turns = np.where(codes & flag, mirror - turns, turns)
    in_bins = turns * _BINS
    apart = np.abs(in_bins[:, None] - np.arange(_BINS))
    around_the_circle = np.minimum(apart, _BINS - apart)
    return np.maximum(1 - around_the_circle, 0).astype(np.float32)


_BIN_SHARES = _bin_shares()


@dataclass(frozen=True, kw_only=True)
class Sift(Descriptor):
    """128 bytes: histograms of gradient directions, as a unit vector times 512.

    Attributes:
        clip: No element of the unit vector exceeds this before it is normalised again.
        gradient_scale: The blur under which gradients are taken, in cell widths. Patches come
            with 3/16; Lowe has 1/3.
    """

    name: ClassVar[str] = "sift"
    patch_size: ClassVar[int] = _SIZE
    root: ClassVar[bool] = False

    clip: float = 0.2
    gradient_scale: float = _LEAST_GRADIENT_SCALE

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.clip > 0, "clip must be positive")
        require_range("gradient_scale", self.gradient_scale, _LEAST_GRADIENT_SCALE, 1)

    def of_patches(self, patches: Array) -> Array:
        if self.gradient_scale > _LEAST_GRADIENT_SCALE:
            patches = _blurred(patches, self.gradient_scale * _CELL)
        return normalised_bytes(sift_histograms(patches), self.clip, self.root)


@dataclass(frozen=True, kw_only=True)
class RootSift(Sift):
    """SIFT's square root, on which Euclidean distance is the Hellinger distance."""

    name: ClassVar[str] = "rootsift"
    root: ClassVar[bool] = True


def _blurred(patches: Array, sigma: float) -> Array:
    """The patches with a total blur of σ samples."""
    return np.ascontiguousarray(_further_blur(sigma).on_both_axes(patches))


@lru_cache(maxsize=8)
def _further_blur(sigma: float) -> LinearMap:
    """From a row of a patch to that row at a blur of σ, with its ends repeated."""
    taps = gaussian_taps(math.sqrt(sigma**2 - PATCH_BLUR**2))
    matrix, samples = np.zeros((_SIZE, _SIZE)), np.arange(_SIZE)
    for shift in range(1 - len(taps), len(taps)):
        matrix[(samples + shift).clip(0, _SIZE - 1), samples] += taps[abs(shift)]
    return LinearMap(matrix)


def sift_histograms(patches: Array) -> Array:
    """(n, 128) float32 histograms, not normalised."""
    require(patches.shape[1:] == (_SIZE, _SIZE), f"SIFT needs {_SIZE} × {_SIZE} patches")
    histograms = np.empty((len(patches), _CELLS * _CELLS * _BINS), np.float32)
    _pool(patches, np.empty(_SIZE**2, np.float32), np.empty(_SIZE**2, np.int32), histograms)
    return histograms


@kernel
def _pool(patches: Array, lengths: Array, directions: Array, histograms: Array) -> None:
    for index in range(len(patches)):
        patch, cells = patches[index], histograms[index]
        for at in range(0, len(cells), _BINS):
            store(cells, at, splat(0.0, _BINS))
        for block in range(_SIZE, _END, LANES):
            at = min(block, _END - LANES)
            x, y = gradient(patch, at, _SIZE)
            length, turns, is_steep = folded_polar(x, y)
            store(lengths, at, length * load(_WINDOW, at))
            flags = _flag(is_steep, _STEEP) + _flag(x < 0.0, _LEFTWARDS) + _flag(y < 0.0, _UPWARDS)
            code = truncate(turns * _DIRECTIONS + (flags + 0.5)) & (_CODES - 1)  # also for NaN
            store(directions, at, code * _BINS)  # where its row of `_BIN_SHARES` starts
        for row in range(_CELLS + 1):
            for column in range(_CELLS + 1):
                _pool_square(lengths, directions, row, column, cells)


@inline
def _flag(mask: Vector, flag: int) -> Vector:
    return select(mask, splat(flag), 0.0)


@inline
def _pool_square(lengths: Array, directions: Array, row: int, column: int, cells: Array) -> None:
    """Share the votes that lie between four cell centres among them, bilinearly."""
    # A sample's share for the left cells is (i + ½) / 4, where i counts the samples to its right.
    # Adding up a running sum weighs each vote by that i. Likewise j, for the upper cells.
    whole = by_i = by_j = by_ij = splat(0.0, _BINS)
    for y in range(_CELL):
        line = line_by_i = splat(0.0, _BINS)
        for x in range(_CELL):
            at = np.uintp((1 + row * _CELL + y) * _SIZE + 1 + column * _CELL + x)
            line_by_i += line
            line += lengths[at] * load(_BIN_SHARES, directions[at], _BINS)
        by_j += whole
        by_ij += by_i
        whole += line
        by_i += line_by_i
    left = (by_i + 0.5 * whole) * (1 / _CELL)
    upper = (by_j + 0.5 * whole) * (1 / _CELL)
    upper_left = (by_ij + 0.5 * (by_i + by_j) + 0.25 * whole) * (1 / _CELL**2)
    _add_to_cell(cells, row - 1, column - 1, upper_left)
    _add_to_cell(cells, row - 1, column, upper - upper_left)
    _add_to_cell(cells, row, column - 1, left - upper_left)
    _add_to_cell(cells, row, column, (whole - left) - (upper - upper_left))


@inline
def _add_to_cell(cells: Array, row: int, column: int, votes: Vector) -> None:
    if 0 <= row < _CELLS and 0 <= column < _CELLS:
        at = (row * _CELLS + column) * _BINS
        store(cells, at, load(cells, at, _BINS) + votes)
