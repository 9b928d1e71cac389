"""Every protocol on one pair of images, as named values."""

from collections.abc import Iterator
from typing import NamedTuple

from covaria.arrays import Array
from covaria.benchmark.protocols import hpatches
from covaria.benchmark.protocols.points import EPSILONS, point_repeatability
from covaria.benchmark.protocols.recall import recall_curves
from covaria.benchmark.protocols.regions import (
    OVERLAP_ERRORS,
    Repeatability,
    matching_score,
    repeatability,
)
from covaria.benchmark.results import Settings
from covaria.features import Features

BUDGETS = (100, 200, 500, 1000)
"""The region counts that Lenc and Vedaldi average over."""

_BEST = 400
# The numbers of best matches at which recall curves are recorded.
_RANKS = (10, 25, *range(50, 500, 50), 500, 600, 700, 850, 1000, 1250, 1500, 2000, 3000, 5000)
_RANKS += (10_000, 20_000, 50_000)


class Value(NamedTuple):
    """The last columns of a `Row`."""

    measure: str
    parameter: float | None
    value: float
    chance: float | None = None


def detector_values(
    a: Features, b: Features, homography: Array, settings: Settings, ranked: bool
) -> Iterator[Value]:
    """Yield the measures that need regions alone. `ranked` regions come strongest first."""
    yield Value("reference_regions", None, len(a))
    yield Value("regions", None, len(b))
    if "regions" in settings.evaluations:
        protocol, error = settings.protocol, settings.overlap_error
        result = repeatability(a, b, homography, protocol, overlap_error=error)
        yield Value("common_regions", None, result.possible)
        yield Value("correspondences", error, result.correspondences)
        yield _score("repeatability", error, result)
        for limit in OVERLAP_ERRORS:
            yield _score("repeatability_by_error", limit, result.at(limit))
            yield Value("correspondences_by_error", limit, result.at(limit).correspondences)
        for budget in BUDGETS if ranked else ():
            if budget == settings.budget:
                yield _score("repeatability_by_budget", budget, result)
            elif settings.budget is None or budget < settings.budget:
                best = repeatability(
                    a[:budget], b[:budget], homography, protocol, overlap_error=error
                )
                yield _score("repeatability_by_budget", budget, best)
    if "points" in settings.evaluations:
        result = point_repeatability(a, b, homography)
        yield _score("point_repeatability", result.threshold, result)
        for epsilon in EPSILONS:
            yield _score("point_repeatability_by_distance", epsilon, result.at(epsilon))


def descriptor_values(
    a: Features, b: Features, homography: Array, settings: Settings
) -> Iterator[Value]:
    """Yield the measures that need descriptors."""
    if "matching" in settings.evaluations:
        error = settings.overlap_error
        matched = matching_score(a, b, homography, settings.protocol, overlap_error=error)
        yield Value("matching_score", error, matched.score, matched.chance)
        yield Value("correct_matches", error, matched.correct)
    if "recall" in settings.evaluations:
        error = settings.descriptor_overlap_error
        curves = recall_curves(a, b, homography, settings.protocol, overlap_error=error)
        yield Value("correct_among_best", _BEST, curves["nearest"].correct_among_best(_BEST))
        for strategy, curve in curves.items():
            yield Value(f"correspondences_{strategy}", error, curve.correspondences)
            yield Value(f"average_precision_{strategy}", error, curve.average_precision)
            recall, false = curve.recall, curve.one_minus_precision
            for rank in _RANKS if len(recall) else ():
                last = min(rank, len(recall)) - 1
                yield Value(f"recall_{strategy}", rank, float(recall[last]))
                yield Value(f"one_minus_precision_{strategy}", rank, float(false[last]))
    if "hpatches" in settings.evaluations:
        accuracy = hpatches.matching_accuracy(a, b, homography)
        yield Value("mutual_matches", None, accuracy.matches)
        for pixels in hpatches.MATCH_DISTANCES:
            yield Value("matching_accuracy", pixels, accuracy.within(pixels))
        corner_error = hpatches.homography_error(a, b, homography)
        yield Value("homography_error", None, corner_error)
        for pixels in hpatches.CORNER_DISTANCES:
            yield Value("homography_accuracy", pixels, int(corner_error <= pixels))


def _score(measure: str, parameter: float, result: Repeatability) -> Value:
    return Value(measure, parameter, result.score, result.chance)
