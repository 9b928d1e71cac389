"""The verified matches of two images' features, in a few milliseconds.

The strongest regions decide whether the images overlap, and give the epipolar geometry. All other
regions are then sought only along its lines.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.features import Features
from covaria.matching.chance import (
    MOST_LOG10_FALSE_ALARMS,
    descriptor_false_alarms,
    distinct_places,
)
from covaria.matching.correspondences import Correspondences
from covaria.matching.estimation import estimate, model_errors
from covaria.matching.filtering import LEAST_SUPPORT
from covaria.matching.fit_options import FitOptions
from covaria.matching.local.support import count_support
from covaria.matching.many.bands import matches_in_bands
from covaria.matching.overlap import Overlays
from covaria.matching.passes.nearest import Conditions, nearest_matches
from covaria.matching.side import Side

VERSION = 3
"""Raise it when the matches of given features change. The cache keys on it."""

FEWEST_MATCHES = 15
"""COLMAP's mapper ignores a pair with fewer."""

# A match may lie this far from its epipolar line, which leaves room for a lens's distortion.
_LEAST_THRESHOLD = 3.0  # pixels
_THRESHOLD_PER_SIDE = 1 / 800  # of the longer side
_MOST_HYPOTHESES = 2000

# Matches that neighbours bear out are hints of overlap. Unrelated images rarely give even one.
_FIRST_REGIONS, _SECOND_REGIONS, _THIRD_REGIONS = 1024, 2560, 5120
_FEWEST_FIRST_HINTS, _FEWEST_HINTS, _FEWEST_HINTS_OF_ALL = 1, 12, 2
_AMPLE_HINTS, _AMPLE_INLIERS = 55, 50  # The first regions then fix the geometry well enough.
_DISTINCTIVE_A_HINT = 4
_FEWEST_PLACES = 20  # of inliers that are hints. With fewer, the descriptors must beat chance.
# A guided match's descriptors may be this much farther apart than most of the inliers' are.
_MOST_INLIERS, _DISTANCE_MARGIN = 0.9, 1.6
# The share of an image that a band covers. A matrix from few inliers is rough, and needs more.
_NARROW_BAND, _WIDE_BAND, _EXACT_INLIERS = 1 / 256, 1 / 100, 150


class _Seeds(NamedTuple):
    """The nearest neighbours among some of the regions, with their rows in all."""

    matches: Correspondences
    is_hint: Array

    @property
    def hints(self) -> int:
        """Regions without shapes find little support, so distinctive descriptors count too."""
        distinctive = int(self.matches.is_distinctive.sum())
        return max(int(self.is_hint.sum()), distinctive // _DISTINCTIVE_A_HINT)


class _Fit(NamedTuple):
    fundamental: Array
    inliers: Correspondences
    overlays: Overlays


def threshold_for(size: tuple[int, int]) -> float:
    """Return the largest error of a verified match in an image of this size, in pixels."""
    return max(_LEAST_THRESHOLD, _THRESHOLD_PER_SIDE * max(size))


def verified_pairs(conditions: Conditions, a: Features, b: Features) -> Array:
    """Return the (k, 2) rows of the matches that agree on one rigid scene, or none."""
    pairs = _search(conditions, a, b, threshold_for(Side(b).size))
    if pairs is None or len(pairs) < FEWEST_MATCHES:
        return np.empty((0, 2), np.int32)
    return pairs[np.argsort(pairs[:, 0], kind="stable")].astype(np.int32)


def _search(conditions: Conditions, a: Features, b: Features, threshold: float) -> Array | None:
    if min(len(a), len(b)) < FEWEST_MATCHES:
        return None
    seeds = _seeds(a, b, _FIRST_REGIONS)
    has_more = max(len(a), len(b)) > _FIRST_REGIONS
    if seeds.hints < (_FEWEST_FIRST_HINTS if has_more else _FEWEST_HINTS_OF_ALL):
        return None

    def searched_fully() -> Array | None:
        whole = _fit(a, b, _seeds(a, b, None, conditions), threshold)
        return whole and whole.inliers.rows

    if conditions != Conditions():  # A ratio is one among all of an image's regions.
        return searched_fully()
    fit = _fit(a, b, seeds, threshold) if seeds.hints >= _AMPLE_HINTS or not has_more else None
    if has_more and (fit is None or len(fit.inliers) < _AMPLE_INLIERS):
        seeds = _seeds(a, b, _SECOND_REGIONS)
        fit = _fit(a, b, seeds, threshold) if seeds.hints >= _FEWEST_HINTS else None
        is_near_miss = fit is None and seeds.hints >= _FEWEST_HINTS
        if is_near_miss and max(len(a), len(b)) > _SECOND_REGIONS:
            seeds = _seeds(a, b, _THIRD_REGIONS)
            fit = _fit(a, b, seeds, threshold)
    if fit is None:
        return None
    guided = _guided(a, b, fit, threshold)
    if len(guided) >= len(fit.inliers):
        return guided
    has_shapes = seeds.is_hint.sum() >= seeds.hints
    return fit.inliers.rows if has_shapes else searched_fully()


def _seeds(
    a: Features,
    b: Features,
    regions: int | None,
    conditions: Conditions = Conditions(),  # noqa: B008 (immutable)
) -> _Seeds:
    rows_a, rows_b = (np.argsort(-side.response, kind="stable")[:regions] for side in (a, b))
    found = nearest_matches(a[rows_a], b[rows_b], conditions)
    rows = np.column_stack([rows_a[found.rows[:, 0]], rows_b[found.rows[:, 1]]])
    support = count_support(found.points_a, found.points_b, found.maps)
    return _Seeds(replace(found, rows=rows), support >= LEAST_SUPPORT)


def _fit(a: Features, b: Features, seeds: _Seeds, threshold: float) -> _Fit | None:
    """The fundamental matrix, if it beats chance and does not rest on a caption or a logo."""
    matches, is_hint = seeds
    if len(matches) < FEWEST_MATCHES:
        return None
    overlays = Overlays(Side(a), Side(b))
    overlays.find_fixed(matches)
    is_open = ~overlays.covers(matches)
    matches, is_hint = matches[is_open], is_hint[is_open]
    trusted = matches[is_hint | matches.is_distinctive]
    fitted = estimate(
        "fundamental",
        trusted.points_a,
        trusted.points_b,
        trusted.maps,
        threshold=threshold,
        seed=0,
        weights=1 / trusted.variances,
        most_hypotheses=_MOST_HYPOTHESES,
    )
    if fitted is None:
        return None
    errors = model_errors("fundamental", fitted.matrix, matches.points_a, matches.points_b)
    agrees = errors <= threshold
    if agrees.sum() < FEWEST_MATCHES:
        return None
    if distinct_places(matches[agrees & is_hint], 2 * threshold) < _FEWEST_PLACES:
        options = FitOptions.checked("fundamental", threshold, 0, None)
        distinctive = matches[matches.is_distinctive]
        if descriptor_false_alarms(options, fitted.matrix, distinctive) >= MOST_LOG10_FALSE_ALARMS:
            return None
    return _Fit(fitted.matrix, matches[agrees], overlays)


def _guided(a: Features, b: Features, fit: _Fit, threshold: float) -> Array:
    """The matches along the epipolar lines that their neighbours bear out."""
    farthest = _DISTANCE_MARGIN * np.quantile(fit.inliers.distances, _MOST_INLIERS)
    share = _NARROW_BAND if len(fit.inliers) >= _EXACT_INLIERS else _WIDE_BAND
    in_bands = matches_in_bands(a, b, fit.fundamental, share)
    found = Correspondences.of_matches(a, b, in_bands[in_bands.distances <= farthest])
    errors = model_errors("fundamental", fit.fundamental, found.points_a, found.points_b)
    rows = np.flatnonzero((errors <= threshold) & ~fit.overlays.covers(found))
    support = count_support(found.points_a[rows], found.points_b[rows], found.maps[rows])
    return found.rows[rows[support >= LEAST_SUPPORT]]
