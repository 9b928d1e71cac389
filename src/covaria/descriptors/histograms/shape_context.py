"""Shape context (Belongie, Malik and Puzicha 2002), as Mikolajczyk and Schmid adapted it.

Element cell · 4 + bin is the strength of the Canny edges in one of 9 log-polar cells, whose
normals lie bin · 45° from the patch's x axis, in either sense.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import (
    LANES,
    NARROW,
    Vector,
    absolute,
    bits,
    load,
    maximum,
    minimum,
    select,
    splat,
    store,
)
from covaria.descriptors.histograms.log_polar import Radii, checked_radii, log_polar_cells
from covaria.descriptors.histograms.normalisation import normalised_floats
from covaria.descriptors.histograms.pooling import direction_shares, gradient_votes, vote_buffers
from covaria.descriptors.normalised import DISTANCE, RADIUS, SIZE, NormalisedDescriptor, as_rows
from covaria.errors import require_range
from covaria.imaging.gradients import gradient

_BINS = 4
_SECTORS = 4
_RING_CELLS = 2 * _SECTORS  # One vector holds them.
# Where all eight neighbours have a gradient.
_SEARCHED = (DISTANCE < RADIUS - 1).astype(np.float32).ravel()
_BLOCKS = np.unique(np.flatnonzero(_SEARCHED) // LANES * LANES)
_SHARES = np.pad(direction_shares(_BINS, signed=False), [(0, 0), (0, _RING_CELLS - _BINS)])
_SHARES = np.array(_SHARES, np.float32, order="C")
# For each mask's bits, the lanes that are set, first; and how many they are.
_MASKS = np.arange(2**NARROW)[:, None] >> np.arange(NARROW) & 1
_SET_LANES = np.argsort(-_MASKS, axis=1, kind="stable").astype(np.int32)
_SET_COUNTS = _MASKS.sum(axis=1)
# An even slope has no edge, so a ridge must stand out by more than rounding.
_RIDGE = 0.999
_NEIGHBOURS = np.array([-SIZE - 1, -SIZE, -SIZE + 1, -1, 1, SIZE - 1, SIZE, SIZE + 1])


@dataclass(frozen=True, kw_only=True)
class ShapeContext(NormalisedDescriptor):
    """36 floats of unit length, or zeros for a patch with no edge.

    Attributes:
        radii: Of the central disc and the two rings, in samples of the 41 × 41 patch.
        low, high: Canny's thresholds on the difference across two samples, in deviations of
            the patch. An edge stays above `low` and somewhere exceeds `high`.
        clip: No element of the unit histogram exceeds this before it is normalised again.
    """

    name: ClassVar[str] = "shape-context"

    radii: Radii = (6, 11, 15)
    low: float = 0.1
    high: float = 0.3
    clip: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "radii", checked_radii(self.radii))
        require_range("high", self.high, 0, 100)
        require_range("low", self.low, 0, self.high)
        require_range("clip", self.clip, 0.001, 1)

    def of_normalised(self, patches: Array) -> Array:
        # By bin the rings' cells, and then the central cell's bins: one vector each.
        sums = np.empty((len(patches), _BINS + 1, _RING_CELLS), np.float32)
        lengths, codes = vote_buffers(SIZE)
        weak, edges = vote_buffers(SIZE)
        central, rings = _cells(self.radii)
        scratch = _Scratch(lengths, codes, weak, edges)
        _pool(patches, central, rings, float(self.low), float(self.high), scratch, sums)
        normalised_floats(as_rows(sums), self.clip)
        of_centre = sums[:, _BINS, :_BINS]
        of_rings = as_rows(sums[:, :_BINS].transpose(0, 2, 1))
        return np.hstack([of_centre, of_rings])


class _Scratch(NamedTuple):
    """Room for one patch's edges."""

    lengths: Array  # of each sample's gradient
    codes: Array  # of its direction
    weak: Array  # its length where it is a weak edge that is not yet listed, or else 0
    edges: Array  # the flat indices of the edge samples


@lru_cache(maxsize=8)
def _cells(radii: Radii) -> tuple[Array, Array]:
    """Each sample's weight in the central cell, and in the eight cells of the rings."""
    weights = as_rows(log_polar_cells(radii, sectors=_SECTORS)).astype(np.float32)
    return weights[0], weights[1:].T.copy()


@kernel
def _pool(
    patches: Array,
    central: Array,
    rings: Array,
    low: float,
    high: float,
    scratch: _Scratch,
    sums: Array,
) -> None:
    lengths, codes = scratch.lengths, scratch.codes
    for index in range(len(patches)):
        gradient_votes(patches[index], lengths, codes)
        edge_count = _canny(patches[index], low, high, scratch)
        bin_0 = bin_1 = bin_2 = bin_3 = middle = splat(0.0, _RING_CELLS)
        for at in scratch.edges[:edge_count]:
            votes = lengths[at] * load(rings, at * _RING_CELLS, _RING_CELLS)
            shares = _SHARES[codes[at]]
            bin_0 += shares[0] * votes
            bin_1 += shares[1] * votes
            bin_2 += shares[2] * votes
            bin_3 += shares[3] * votes
            middle += lengths[at] * central[at] * load(shares, 0, _RING_CELLS)
        for row, vector in enumerate((bin_0, bin_1, bin_2, bin_3, middle)):
            store(sums[index], row * _RING_CELLS, vector)


@inline
def _canny(patch: Array, low: float, high: float, scratch: _Scratch) -> int:
    """List the edge samples in `scratch.edges`, and return how many there are."""
    weak, edges = scratch.weak, scratch.edges
    count = 0
    for at in _BLOCKS:
        ridge = _ridge(patch, scratch.lengths, at) * load(_SEARCHED, at)
        store(weak, at, select((ridge > low) & (ridge <= high), ridge, 0.0))
        strong = bits(ridge > high)
        for lane in range(0, LANES, NARROW):
            mask = (strong >> lane) & (2**NARROW - 1)
            store(edges, count, load(_SET_LANES, mask * NARROW, NARROW) + (at + lane))
            count += _SET_COUNTS[mask]
    # Hysteresis: weak edges join the list if they touch one that is on it.
    done = 0
    while done < count:
        left = edges[done] - 1
        above, below = load(weak, left - SIZE, NARROW), load(weak, left + SIZE, NARROW)
        around = above + load(weak, left, NARROW) + below
        if bits(around > 0.0) & 0b111:  # the three columns of the 3 × 3 square
            for step in _NEIGHBOURS:
                at = edges[done] + step
                if weak[at] > 0:
                    weak[at], edges[count] = 0, at
                    count += 1
        done += 1
    return count


@inline
def _ridge(patch: Array, lengths: Array, at: int) -> Vector:
    """The gradient's length where it peaks along its own direction, and 0 elsewhere."""
    x, y = gradient(patch, at, SIZE)
    run, rise = absolute(x), absolute(y)
    slope = minimum(run, rise) / maximum(maximum(run, rise), 1e-30)
    steep, falling = rise > run, x * y > 0.0
    ahead = _beside(lengths, at, 1, steep, falling, slope)
    behind = _beside(lengths, at, -1, steep, falling, slope)
    length = load(lengths, at)
    peak = (length >= maximum(ahead, behind)) & (length * _RIDGE > minimum(ahead, behind))
    return select(peak, length, 0.0)


@inline
def _beside(
    lengths: Array, at: int, side: int, steep: Vector, falling: Vector, slope: Vector
) -> Vector:
    """The length where the gradient's line leaves the 3 × 3 square, in the row `side` below."""
    row = at + side * SIZE
    level = select(falling, load(lengths, at + side), load(lengths, at - side))
    straight = select(steep, load(lengths, row), level)
    diagonal = select(falling, load(lengths, row + side), load(lengths, row - side))
    return straight + slope * (diagonal - straight)
