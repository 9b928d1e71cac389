"""From one pass's matches to a model that is judged: refine, grow, fit, and test."""

import math
from typing import NamedTuple

import numpy as np

from covaria.matching.chance import (
    MOST_LOG10_FALSE_ALARMS,
    descriptor_false_alarms,
    distinct_places,
    pixel_false_alarms,
)
from covaria.matching.correspondences import NO_ROW, Correspondences
from covaria.matching.estimation import Estimate, model_errors
from covaria.matching.fit_options import FitOptions
from covaria.matching.overlap import Overlays
from covaria.matching.passes.growing import grow, sample_spacing
from covaria.matching.refinement import refine
from covaria.matching.side import Side

_AMPLE_PLACES = 300  # A model with inliers at so many distinct places gains little from more.
_TESTS_A_PASS = 2  # one on the descriptors, and one on the pixels
_FEWEST_SEEDS = 3
_EXACT_STEP = 2.0  # Windows with samples this many pixels apart still meet the default threshold.


class Attempt(NamedTuple):
    """What one pass came to."""

    name: str
    candidates: Correspondences
    fitted: Estimate | None = None  # only if it is better than chance
    log10_false_alarms: float = math.inf
    evidence: float = 0.0  # for a verified model, the sum over both tests of −log₁₀ false alarms
    places: int = 0  # the distinct places of its inliers

    @property
    def inliers(self) -> Correspondences:
        """The candidates that agree with the model."""
        return self.candidates[slice(0) if self.fitted is None else self.fitted.inliers]

    @property
    def is_ample(self) -> bool:
        """Whether there are matches enough."""
        return self.places >= _AMPLE_PLACES

    @property
    def merit(self) -> tuple[float, float]:
        """What ranks attempts. A count would not do: repeated patterns give many wrong inliers."""
        return self.evidence, -self.log10_false_alarms


class Judge:
    """Makes attempts on two images, and remembers the overlays that they reveal."""

    def __init__(self, a: Side, b: Side, options: FitOptions, pass_count: int) -> None:
        self._a, self._b, self._options = a, b, options
        self._has_pixels = a.scene is not None and b.scene is not None
        self._overlays = Overlays(a, b)
        # Every test is one more chance of a false alarm.
        self._log10_tests = math.log10(_TESTS_A_PASS * pass_count)

    def attempt(
        self,
        name: str,
        seeds: Correspondences,
        known: Correspondences | None = None,
        grows: bool = True,
    ) -> Attempt:
        """Judge a pass's matches. If they are few, grow them and the `known` ones first."""
        seeds = self._prepared(seeds)
        ungrown = self._judged(name, seeds, self._options)
        if ungrown.is_ample or len(seeds) < _FEWEST_SEEDS or not (grows and self._has_pixels):
            return ungrown

        seeds = self._uncovered(Correspondences.joined([known, seeds]) if known else seeds)
        new = self._prepared(grow(self._a, self._b, seeds))
        # Other seeds are placed too roughly, and what was right in them has grown.
        trusted = seeds.is_refined | (seeds.rows[:, 0] != NO_ROW)
        matches = Correspondences.joined([new, seeds[trusted]])
        coarseness = sample_spacing(new) / (_EXACT_STEP * self._b.fine_step)
        grown = self._judged(name, self._uncovered(matches), self._options.widened(coarseness))
        return max(ungrown, grown, key=lambda attempt: attempt.merit)

    def confirms(self, later: Attempt, earlier: Attempt) -> bool:
        """Whether both have a model, and most inliers of the earlier one fit the later one."""
        if later.fitted is None or earlier.fitted is None:
            return False
        points = earlier.inliers.points_a, earlier.inliers.points_b
        errors = model_errors(self._options.model, later.fitted.matrix, *points)
        return bool(np.median(errors) <= self._options.threshold)

    def _prepared(self, matches: Correspondences) -> Correspondences:
        self._overlays.find_fixed(matches)
        matches = self._uncovered(matches)
        return refine(self._a, self._b, matches) if self._has_pixels else matches

    def _uncovered(self, matches: Correspondences) -> Correspondences:
        return matches[~self._overlays.covers(matches)]

    def _judged(self, name: str, matches: Correspondences, options: FitOptions) -> Attempt:
        limit = MOST_LOG10_FALSE_ALARMS - self._log10_tests
        distinctive = matches[matches.is_distinctive]
        # No model is sought where even one that all matches agreed with would fail both tests.
        too_few = len(distinctive) <= options.sample_size
        if too_few and pixel_false_alarms(options, matches) >= limit:
            return Attempt(name, matches)
        fitted = options.fit(matches)
        if fitted is None:
            return Attempt(name, matches)

        inliers = matches[fitted.inliers]
        tests = (
            descriptor_false_alarms(self._options, fitted.matrix, distinctive),
            pixel_false_alarms(options, inliers),
        )
        false_alarms = min(tests) + self._log10_tests
        if min(tests) >= limit:
            return Attempt(name, matches, None, false_alarms)
        if self._overlays.find_strip(inliers):
            return self._judged(name, self._uncovered(matches), options)
        evidence = -sum(min(test, 0) for test in tests)
        places = distinct_places(inliers, 2 * options.threshold)
        return Attempt(name, matches, fitted, false_alarms, evidence, places)
