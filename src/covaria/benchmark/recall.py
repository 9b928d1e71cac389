"""Descriptor recall against 1 − precision (Mikolajczyk and Schmid, PAMI 2005)."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from covaria.benchmark.assignment import among, one_to_one
from covaria.benchmark.distances import (
    closest_pairs,
    comparable_descriptors,
    greedy_matches,
    rival_distances,
)
from covaria.benchmark.homographies import as_homography, map_frames
from covaria.benchmark.overlap import overlapping_pairs, require_overlap_error, shapes_of
from covaria.benchmark.regions import is_oxford
from covaria.errors import look_up, require_count
from covaria.features import Array, Features

STRATEGIES = ("threshold", "nearest", "ratio")

_MEASUREMENT_SCALE = 3.0
# The threshold curve ends where 1 − precision must have passed 0.9.
_PAIRS_PER_CORRESPONDENCE = 10
_FEWEST_PAIRS = 4000


@dataclass(frozen=True)
class RecallCurve:
    """Matches ranked best first. Entry k of each curve is for the best k + 1 of them.

    Attributes:
        correspondences: The denominator of recall.
        pairs: (k, 2) rows of a and b.
        thresholds: (k,) rising: each match's distance, or its distance ratio.
        correct: (k,) whether the match's regions overlap.
    """

    correspondences: int
    pairs: Array = field(repr=False)
    thresholds: Array = field(repr=False)
    correct: Array = field(repr=False)

    @property
    def recall(self) -> Array:
        """(k,): correct matches / correspondences."""
        return self.correct.cumsum() / max(self.correspondences, 1)

    @property
    def one_minus_precision(self) -> Array:
        """(k,): false matches / all matches."""
        return (~self.correct).cumsum() / np.arange(1, len(self.correct) + 1)

    @property
    def average_precision(self) -> float:
        """The area under precision as a function of recall."""
        precision = 1 - self.one_minus_precision[self.correct]
        return float(precision.sum() / max(self.correspondences, 1))

    def correct_among_best(self, count: int = 400) -> int:
        """The number of correct matches among the best `count`."""
        require_count("count", count)
        return int(self.correct[:count].sum())


def recall_precision(
    a: Features,
    b: Features,
    homography: ArrayLike,
    protocol: str = "default",
    *,
    strategy: str = "nearest",
    overlap_error: float = 0.5,
) -> RecallCurve:
    """Rank the descriptor matches of two views, and mark those whose regions overlap.

    All regions take part. A match is correct if its measurement regions, three times the
    detected ones, have an overlap error below the threshold.

    Args:
        a, b: Described regions of each image.
        homography: 3 × 3, from the first image to the second.
        protocol: "oxford" keeps the 2005 script's raster and its limit on centre distance.
        strategy: "nearest" pairs one-to-one by rising distance. "ratio" ranks those pairs by
            their distance over that of the next nearest descriptor, up to 1. Both divide by
            the one-to-one correspondences. "threshold" ranks all pairs by distance, and
            divides by all overlapping pairs.
        overlap_error: The threshold on 1 − intersection / union.
    """
    look_up("strategy", strategy, dict.fromkeys(STRATEGIES))
    require_overlap_error(overlap_error)
    first, second = comparable_descriptors(a, b)
    mapped = map_frames(b.frames, np.linalg.inv(as_homography(homography)))
    scales = np.full(len(a), _MEASUREMENT_SCALE)
    overlapping, errors = overlapping_pairs(
        shapes_of(a.frames), shapes_of(mapped), scales, overlap_error, is_oxford(protocol)
    )
    if strategy == "threshold":
        correspondences = len(overlapping)
        count = max(_PAIRS_PER_CORRESPONDENCE * correspondences, _FEWEST_PAIRS)
        pairs, thresholds = closest_pairs(first, second, count)
    else:
        correspondences = len(one_to_one(overlapping, errors))
        pairs, thresholds = greedy_matches(first, second)
    if strategy == "ratio":
        rivals = rival_distances(first, second, pairs)
        distinct = thresholds < rivals
        ratios = thresholds[distinct] / rivals[distinct]
        order = np.argsort(ratios, kind="stable")
        pairs, thresholds = pairs[distinct][order], ratios[order]
    return RecallCurve(correspondences, pairs, thresholds, among(pairs, overlapping))
