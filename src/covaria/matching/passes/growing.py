"""Grow a few matches into many, on the pixels.

Each match predicts where the windows around it lie in the other image. Those that correlation
finds there become matches, and predict the next ring. A right seed spreads over its surface,
whether or not a detector found anything there. A wrong one dies out.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.features import determinants
from covaria.matching.correspondences import Correspondences
from covaria.matching.local.correlation import SHIFTS, SIZE, find_peaks
from covaria.matching.local.maps import as_frames, mapped_offsets, refitted_maps, sampling_steps
from covaria.matching.local.support import Agreement, count_support
from covaria.matching.side import Side

_MOST_SEEDS = 600
_ROUNDS = 8
_STRIDE = SIZE // 2  # in samples, between the centres of windows
# Where a match sends new windows, in strides, the nearest first.
_BESIDE = np.array([(1, 0), (-1, 0), (0, 1), (0, -1)])
_RING = np.vstack([_BESIDE, [(1, 1), (1, -1), (-1, 1), (-1, -1)], 2 * _BESIDE])
_LEAST_SCORE = 0.18
_LARGEST_RIVAL = 0.9  # as a share of the peak's score
_FIRM_LEAD = 0.1  # of a firm peak's score over its rival's
_AGREEMENT = Agreement(neighbours=24, position=0.15, map=0.5)
_LEAST_SUPPORT = 2
_PEAK_ERROR = 0.7  # in samples
_REGION_RADIUS = SIZE / 4  # in samples: of the region that stands for a window in the result


class _Windows(NamedTuple):
    """Places in `a`, where they lie or should lie in `b`, and the local maps."""

    points_a: Array
    points_b: Array
    maps: Array

    def take(self, rows: Array) -> "_Windows":
        return _Windows(*(column[rows] for column in self))


def grow(a: Side, b: Side, seeds: Correspondences) -> Correspondences:
    """New matches around the first seeds, the clearest first. Most seeds may be wrong."""
    seeds = seeds[:_MOST_SEEDS]
    maps = refitted_maps(seeds.points_a, seeds.points_b, seeds.maps)
    proposed = _Windows(seeds.points_a, seeds.points_b, maps)
    found = proposed.take(np.empty(0, np.intp))
    leads, taken, tried = np.empty(0), np.empty(0, np.int64), np.empty(0, np.int64)
    for ring in range(_ROUNDS):
        proposed, nodes, guesses = _on_grid(a, b, proposed)
        is_new = ~np.isin(nodes, taken) & ~np.isin(guesses, tried)
        rows = np.flatnonzero(is_new & a.admits(proposed.points_a) & b.admits(proposed.points_b))
        # Seeds may disagree about a node, and all get their try. Later, the nearest match decides.
        rows = rows[np.unique((nodes if ring else guesses)[rows], return_index=True)[1]]
        tried = np.concatenate([tried, guesses[rows]])
        moved, new_leads = _seek(a, b, proposed.take(rows))
        clear = _clearest_first(new_leads)
        if not len(clear):
            break

        first_new = len(leads)
        leads = np.concatenate([leads, new_leads[clear]])
        taken = np.concatenate([taken, nodes[rows[clear]]])
        found = _Windows(*map(np.concatenate, zip(found, moved.take(clear), strict=True)))
        found = found._replace(maps=refitted_maps(*found))
        spreads = count_support(*found, _AGREEMENT)[first_new:] >= min(ring, 1)
        proposed = _around(a, b, found.take(first_new + np.flatnonzero(spreads)))

    # The maps have improved since each window was found. That sharpens the right peaks only.
    found, leads = _seek(a, b, found.take(count_support(*found, _AGREEMENT) >= _LEAST_SUPPORT))
    clear = _clearest_first(leads)
    found = found.take(clear)
    return _as_matches(a, b, found._replace(maps=refitted_maps(*found)), leads[clear])


def sample_spacing(grown: Correspondences) -> float:
    """How many pixels of `b` the longer step of a typical firm window spans, or 0."""
    regions = grown.regions_b[grown.is_firm, :, :2]
    if not len(regions):
        return 0.0
    return float(np.median(np.linalg.norm(regions, 2, axis=(1, 2)))) / _REGION_RADIUS


def _steps(a: Side, b: Side, maps: Array) -> Array:
    """(n, 2, 2): the steps in `a` from one sample of a window to the next."""
    return a.coarse_step * sampling_steps(maps * (a.coarse_step / b.coarse_step))


def _on_grid(a: Side, b: Side, windows: _Windows) -> tuple[_Windows, Array, Array]:
    """Move windows to the nearest node of a grid, which is coarser for larger windows.

    Returns:
        The windows, a number for each one's node, and one for the node with its guess in `b`.
    """
    half_octaves = np.round(np.log2(determinants(_steps(a, b, windows.maps)) / a.coarse_step**2))
    strides = _STRIDE * a.coarse_step * 2 ** (half_octaves[:, None] / 2)
    nodes = np.round(windows.points_a / strides)
    points_a = nodes * strides
    points_b = windows.points_b + mapped_offsets(windows.maps, points_a - windows.points_a)
    searches = points_b // (SHIFTS * b.coarse_step)
    # Twelve bits for each of the five numbers.
    digits = np.column_stack([half_octaves, nodes, searches]).astype(np.int64) & 0xFFF
    guesses = digits @ 0x1000 ** np.arange(4, -1, -1, dtype=np.int64)
    return _Windows(points_a, points_b, windows.maps), guesses >> 24, guesses


def _seek(a: Side, b: Side, windows: _Windows) -> tuple[_Windows, Array]:
    """The windows at their peaks, and each peak's lead over its rival, or 0 if it is unclear."""
    steps_a = _steps(a, b, windows.maps)
    steps_b = windows.maps @ steps_a
    frames_a = a.in_scene(as_frames(steps_a, windows.points_a))
    frames_b = b.in_scene(as_frames(steps_b, windows.points_b))
    peaks = find_peaks(a.pixels.scale_space, b.pixels.scale_space, frames_a, frames_b)
    points_b = windows.points_b + mapped_offsets(steps_b, peaks["shift"])
    score, rival = peaks["score"], peaks["rival"]
    is_clear = (score > _LEAST_SCORE) & (rival < _LARGEST_RIVAL * score) & b.admits(points_b)
    return windows._replace(points_b=points_b), np.where(is_clear, score - rival, 0)


def _clearest_first(leads: Array) -> Array:
    return np.argsort(-leads, kind="stable")[: np.count_nonzero(leads)]


def _around(a: Side, b: Side, matches: _Windows) -> _Windows:
    """The ring of windows around each match."""
    offsets_a = _STRIDE * np.einsum("nij,rj->rni", _steps(a, b, matches.maps), _RING).reshape(-1, 2)
    centres = matches.take(np.tile(np.arange(len(matches.maps)), len(_RING)))
    offsets_b = mapped_offsets(centres.maps, offsets_a)
    return _Windows(centres.points_a + offsets_a, centres.points_b + offsets_b, centres.maps)


def _as_matches(a: Side, b: Side, found: _Windows, leads: Array) -> Correspondences:
    steps_a = _steps(a, b, found.maps)
    steps_b = found.maps @ steps_a
    matches = Correspondences.of_regions(
        as_frames(_REGION_RADIUS * steps_a, found.points_a),
        as_frames(_REGION_RADIUS * steps_b, found.points_b),
    )
    variances = _PEAK_ERROR**2 * np.abs(determinants(steps_b))
    return replace(matches, variances=variances, is_firm=leads > _FIRM_LEAD)
