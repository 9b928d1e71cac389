"""Whether more matches agree with a model than chance explains.

Some model fits a few of any matches. So each test counts how many models this good unrelated
images would offer: the number of false alarms (Moisan and Stival 2004), as its logarithm.
"""

import math
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.features import determinants
from covaria.matching.correspondences import Correspondences
from covaria.matching.estimation import model_errors
from covaria.matching.fit_options import FitOptions
from covaria.matching.local.support import Agreement, count_support

MOST_LOG10_FALSE_ALARMS = -2.0
"""Images are related if their model is below this."""

LOG10_LOOK_ALIKES = 6.0
"""What a verdict adds to the false alarms of windows. Rows of like windows on two façades agree in
bulk, so large counts of witnesses are far commoner than a Poisson tail says. Of 250 pairs of
different buildings, eight passed without this term, and one passes with it."""

_WRONG_PAIRINGS = 20_000

_WINDOW_SIDE = 4  # in radii of a grown match's region


class _Witnessing(NamedTuple):
    """When a firm window counts as a witness, and how many do in unrelated images."""

    agreement: Agreement
    least_support: int
    # The mean of a Poisson count whose tail covers the rarest cases among the most deceptive
    # images: façades with like windows.
    by_chance: float


# A flat surface gives witnesses whose neighbours lie almost exactly where they predict.
_EXACT = _Witnessing(Agreement(neighbours=40, position=0.06, map=0.5), 8, by_chance=2.0)
# A rugged one gives looser ones. A freer model can join more patches that match by chance.
_ROUGH = _Witnessing(Agreement(neighbours=16, position=0.1, map=0.5), 3, by_chance=3.3)
_ROUGH_BY_CHANCE = {"essential": 4.0, "fundamental": 6.6}
# A broad, smooth surface hardly ever grows by chance, even when a model is tended.
_BROAD = _Witnessing(Agreement(neighbours=100, position=0.05, map=0.3), 16, by_chance=1.2)
_PROMISING_WITNESSES = 5


def descriptor_false_alarms(options: FitOptions, matrix: Array, matches: Correspondences) -> float:
    """Test a model on matches that were chosen by their descriptors alone.

    A filter that looks at positions would make wrong matches agree with each other.
    """
    points_a, points_b = matches.points_a, matches.points_b
    agrees = model_errors(options.model, matrix, points_a, points_b) <= options.threshold
    places = distinct_places(matches[agrees], 2 * options.threshold)
    if places <= options.sample_size:
        return math.inf
    trials = len(matches) - int(agrees.sum()) + places
    chance = _chance_of_agreeing(options, matrix, points_a, points_b)
    return _log10_false_alarms(trials, places, options.sample_size, chance)


def pixel_false_alarms(options: FitOptions, inliers: Correspondences, is_tended: bool) -> float:
    """Test a model on the windows that were found by correlation, and agree with it.

    A model is tended if its own inliers were grown again. That gives wrong ones more witnesses too.
    """
    rough = _ROUGH._replace(by_chance=_ROUGH_BY_CHANCE.get(options.model, _ROUGH.by_chance))
    kinds = (_BROAD,) if is_tended else (_BROAD, _EXACT, rough)
    tails = [_log10_poisson_tail(_witnesses(inliers, how), how.by_chance) for how in kinds]
    return min(tails) + math.log10(len(tails))


def is_promising(matches: Correspondences) -> bool:
    """Whether enough windows bear each other out for more work on them to be worth its time."""
    return _witnesses(matches, _ROUGH) >= _PROMISING_WITNESSES


def distinct_places(
    matches: Correspondences, spacing_a: float, spacing_b: float | None = None
) -> int:
    """How many grid cells hold a match. One spot found at several scales is one witness."""
    cells = matches.points_a // spacing_a, matches.points_b // (spacing_b or spacing_a)
    return min(len(np.unique(in_image @ [1, 1j])) for in_image in cells)


def _witnesses(inliers: Correspondences, how: _Witnessing) -> int:
    if not inliers.is_firm.any():
        return 0
    support = count_support(inliers.points_a, inliers.points_b, inliers.maps, how.agreement)
    firm = inliers[inliers.is_firm & (support >= how.least_support)]
    if not len(firm):
        return 0
    # Windows that overlap see the same thing, so they count once.
    side_a, side_b = (
        _WINDOW_SIDE * math.sqrt(np.median(np.abs(determinants(regions))))
        for regions in (firm.regions_a, firm.regions_b)
    )
    return distinct_places(firm, side_a, side_b)


def _log10_poisson_tail(count: int, mean: float) -> float:
    """The chance of exactly `count`, times a geometric series that bounds the chance of more."""
    if count <= mean:
        return 0.0
    log_exactly = count * math.log(mean) - mean - math.lgamma(count + 1)
    return (log_exactly - math.log(1 - mean / (count + 1))) / math.log(10)


def _chance_of_agreeing(
    options: FitOptions, matrix: Array, points_a: Array, points_b: Array
) -> float:
    """How often a wrong match would agree with the model."""
    threshold, count = options.threshold, len(points_a)
    width, height = np.maximum(np.ptp(points_b, axis=0), threshold)
    if options.is_epipolar:
        agreeing_area = 2 * threshold * math.hypot(width, height)
    else:
        agreeing_area = math.pi * threshold**2
    if_even = agreeing_area / (width * height)
    # Points crowd, and a model can aim at a crowd. Pairing them up wrongly measures that.
    random = np.random.default_rng(0)
    rows = random.integers(count, size=_WRONG_PAIRINGS)
    others = (rows + random.integers(1, count, size=_WRONG_PAIRINGS)) % count
    wrong_a, wrong_b = points_a.take(rows, axis=0), points_b.take(others, axis=0)
    measured = np.mean(model_errors(options.model, matrix, wrong_a, wrong_b) <= threshold)
    return min(max(if_even, float(measured)), 1.0)


def _log10_false_alarms(count: int, agreeing: int, sample_size: int, chance: float) -> float:
    """(n − s) · C(n, k) · C(k, s) · chance^(k − s), for k of n matches and samples of s."""
    outside, beyond = count - agreeing, agreeing - sample_size
    # C(n, k) · C(k, s) = n! / ((n − k)! · (k − s)! · s!)
    log_choices = math.lgamma(count + 1) - sum(
        math.lgamma(part + 1) for part in (outside, beyond, sample_size)
    )
    log_tests = math.log(count - sample_size) + log_choices
    return (log_tests + beyond * math.log(chance)) / math.log(10)
