"""Soft histograms over any fixed layout of cells.

Each sample casts a vote: a strength, and a code that says how it divides among the bins. Samples
that feed the same four cells are listed together, so four histograms stay in registers.
"""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel, subroutine
from covaria.compiled.vector import LANES, Vector, load, splat, store, truncate
from covaria.imaging.gradients import gradient, polar

CODES = 256
_CELLS_AT_ONCE = 4
_BINS_AT_ONCE = 8


class Pooling(NamedTuple):
    """Which samples vote into which cells, and which codes into which bins."""

    starts: Array  # where each group of samples begins, and where the last one ends
    cells: Array  # (groups, 4)
    samples: Array  # flat indices into the patch
    weights: Array  # (samples, 4)
    shares: Array  # (1 or 2, CODES, _BINS_AT_ONCE)
    cell_count: int

    @classmethod
    def of(cls, weights: Array, shares: Array) -> "Pooling":
        """From each cell's (size, size) weights, and each code's shares: (CODES, up to 16 bins)."""
        weights = weights.reshape(len(weights), -1).T
        groups = defaultdict(list)
        for sample, row in enumerate(weights):
            fed = np.flatnonzero(row).tolist()
            for first in range(0, len(fed), _CELLS_AT_ONCE):
                groups[tuple(fed[first : first + _CELLS_AT_ONCE])].append(sample)
        starts = np.cumsum([0, *map(len, groups.values())])
        cells = np.zeros((len(groups), _CELLS_AT_ONCE), np.intp)
        listed = np.zeros((starts[-1], _CELLS_AT_ONCE), np.float32)
        for index, (group, samples) in enumerate(groups.items()):
            cells[index, : len(group)] = group
            listed[starts[index] : starts[index + 1], : len(group)] = weights[samples][:, group]
        all_samples = [sample for samples in groups.values() for sample in samples]
        padded = np.pad(shares, [(0, 0), (0, -shares.shape[1] % _BINS_AT_ONCE)])
        by_vector = padded.reshape(CODES, -1, _BINS_AT_ONCE).transpose(1, 0, 2)
        return cls(
            starts=starts.astype(np.uintp),
            cells=cells,
            samples=np.array(all_samples, np.uint32),
            weights=listed,
            shares=np.array(by_vector, np.float32, order="C"),
            cell_count=weights.shape[1],
        )

    def histograms(self, count: int) -> Array:
        """(count, cells, bins) zeros, with the bins padded to whole vectors."""
        return np.zeros((count, self.cell_count, len(self.shares) * _BINS_AT_ONCE), np.float32)


def triangles(positions: Array, centres: Array, period: float | None = None) -> Array:
    """(centres, *positions.shape): how each position divides between the two nearest centres."""
    return np.array(
        [np.interp(positions, centres, own, period=period) for own in np.eye(len(centres))]
    )


def direction_shares(bins: int, signed: bool = True) -> Array:
    """The shares of `gradient_votes`. Bin 0 is the x axis; unsigned bins span half a turn."""
    period = CODES if signed else CODES / 2
    return triangles(np.arange(CODES), np.arange(bins) * period / bins, period).T


def vote_buffers(size: int) -> tuple[Array, Array]:
    """Room for the strengths and the codes of one patch."""
    return np.zeros(size * size + LANES, np.float32), np.zeros(size * size + LANES, np.int32)


def pool_gradients(patches: Array, pooling: Pooling, histograms: Array) -> Array:
    """Add the patches' gradients to their histograms. The outermost samples must weigh 0."""
    _pool_gradients(patches, pooling, *vote_buffers(patches.shape[1]), histograms)
    return histograms


@kernel
def _pool_gradients(
    patches: Array, pooling: Pooling, lengths: Array, codes: Array, histograms: Array
) -> None:
    for index in range(len(patches)):
        gradient_votes(patches[index], lengths, codes)
        add_votes(pooling, lengths, codes, histograms[index])


@subroutine
def gradient_votes(patch: Array, lengths: Array, codes: Array) -> None:
    """The length and the direction code of the gradient at each inner sample."""
    size = len(patch)
    end = size * (size - 1)
    for block in range(size, end, LANES):
        at = min(block, end - LANES)
        length, turns = polar(*gradient(patch, at, size))
        store(lengths, at, length)
        nearest_code = truncate(turns * CODES + 0.5)
        store(codes, at, nearest_code & (CODES - 1))  # A whole turn is code 0 again.


@subroutine
def add_votes(pooling: Pooling, strengths: Array, codes: Array, histograms: Array) -> None:
    """Add one patch's votes to its (cells, padded bins) histograms."""
    shares, zero = pooling.shares, splat(0.0, _BINS_AT_ONCE)
    for group in range(len(pooling.cells)):
        # The first and the second vector of bins, for each of the group's four cells.
        low = high = zero, zero, zero, zero
        for entry in range(pooling.starts[group], pooling.starts[group + 1]):
            sample, weights = pooling.samples[entry], pooling.weights[entry]
            strength, at = strengths[sample], codes[sample] * _BINS_AT_ONCE
            low = _cast(low, weights, strength * load(shares, at, _BINS_AT_ONCE))
            if len(shares) > 1:
                high = _cast(high, weights, strength * load(shares[1], at, _BINS_AT_ONCE))
        _add(histograms, pooling.cells[group], 0, low)
        if len(shares) > 1:
            _add(histograms, pooling.cells[group], _BINS_AT_ONCE, high)


@inline
def _cast(sums: Vector, weights: Array, vote: Vector) -> Vector:
    a, b, c, d = sums
    return (
        a + weights[0] * vote,
        b + weights[1] * vote,
        c + weights[2] * vote,
        d + weights[3] * vote,
    )


@inline
def _add(histograms: Array, cells: Array, at: int, sums: Vector) -> None:
    for index in range(_CELLS_AT_ONCE):
        histogram = histograms[cells[index]]
        store(histogram, at, load(histogram, at, _BINS_AT_ONCE) + sums[index])
