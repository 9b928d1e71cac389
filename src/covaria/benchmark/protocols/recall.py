"""Descriptor recall against 1 − precision (Mikolajczyk and Schmid, PAMI 2005)."""

from collections.abc import Collection
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.benchmark.homographies import as_homography, map_frames
from covaria.benchmark.protocols.assignment import among, one_to_one
from covaria.benchmark.protocols.distances import by_ratio, closest_pairs, greedy_matches
from covaria.benchmark.protocols.overlap import overlapping_pairs, require_overlap_error, shapes_of
from covaria.benchmark.protocols.regions import is_oxford
from covaria.errors import look_up, require_count
from covaria.features import Features
from covaria.matching.kernels.packing import comparable_arrays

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
        """Return the number of correct matches among the best `count`."""
        require_count("count", count)
        return int(self.correct[:count].sum())

    def __repr__(self) -> str:
        counts = f"{self.correct.sum()} of {len(self.correct)} matches correct"
        precision = f"average precision {self.average_precision:.3f}"
        return f"RecallCurve({counts}, {self.correspondences} correspondences, {precision})"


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

    Returns:
        A `RecallCurve`, with a point for each number of best matches.

    Example:
        >>> import covaria
        >>> from skimage.data import camera
        >>> a = covaria.extract(camera()[:, :400], max_features=200)
        >>> b = covaria.extract(camera()[:, 32:], max_features=200)
        >>> shift = [[1, 0, -32], [0, 1, 0], [0, 0, 1]]
        >>> covaria.recall_precision(a, b, shift).correct_among_best(100) > 90
        True
    """
    curves = recall_curves(a, b, homography, protocol, [strategy], overlap_error=overlap_error)
    return curves[strategy]


def recall_curves(
    a: Features,
    b: Features,
    homography: ArrayLike,
    protocol: str = "default",
    strategies: Collection[str] = STRATEGIES,
    *,
    overlap_error: float = 0.5,
) -> dict[str, RecallCurve]:
    """Return `recall_precision` for each of several strategies, which share their work."""
    for strategy in strategies:
        look_up("strategy", strategy, dict.fromkeys(STRATEGIES))
    require_overlap_error(overlap_error)
    first, second = comparable_arrays([a, b])
    mapped = map_frames(b.frames, np.linalg.inv(as_homography(homography)))
    scales = np.full(len(a), _MEASUREMENT_SCALE)
    overlapping, errors = overlapping_pairs(
        shapes_of(a.frames), shapes_of(mapped), scales, overlap_error, is_oxford(protocol)
    )

    def curve(correspondences: int, pairs: Array, thresholds: Array) -> RecallCurve:
        return RecallCurve(correspondences, pairs, thresholds, among(pairs, overlapping))

    curves = {}
    if "threshold" in strategies:
        count = max(_PAIRS_PER_CORRESPONDENCE * len(overlapping), _FEWEST_PAIRS)
        curves["threshold"] = curve(len(overlapping), *closest_pairs(first, second, count))
    if "nearest" in strategies or "ratio" in strategies:
        assigned = len(one_to_one(overlapping, errors))
        curves["nearest"] = curve(assigned, *greedy_matches(first, second))
    if "ratio" in strategies:
        curves["ratio"] = curve(assigned, *by_ratio(first, second, curves["nearest"].pairs))
    return {strategy: curves[strategy] for strategy in strategies}
