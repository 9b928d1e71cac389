"""From one pass's matches to a model that is judged: refine, grow, fit, and test."""

import math
from typing import NamedTuple

from covaria.matching.chance import (
    MOST_LOG10_FALSE_ALARMS,
    descriptor_false_alarms,
    distinct_places,
    pixel_false_alarms,
)
from covaria.matching.correspondences import Correspondences
from covaria.matching.estimation import Estimate
from covaria.matching.fit_options import FitOptions
from covaria.matching.overlap import Overlays
from covaria.matching.passes.growing import grow
from covaria.matching.refinement import refine
from covaria.matching.side import Side

STRONG = 300
"""A model with inliers at so many distinct places gains nothing from more."""

_TESTS_A_PASS = 2  # one on the descriptors, and one on the pixels
_FEWEST_SEEDS = 3
_LEAST_THRESHOLD = 1.5  # in samples of a grown window


class Attempt(NamedTuple):
    """What one pass came to."""

    name: str
    candidates: Correspondences
    fitted: Estimate | None = None  # only if it is better than chance
    log10_false_alarms: float = math.inf
    strength: int = 0  # the distinct places of its inliers

    @property
    def inliers(self) -> Correspondences:
        """The candidates that agree with the model."""
        return self.candidates[slice(0) if self.fitted is None else self.fitted.inliers]


class Judge:
    """Makes attempts on two images, and remembers the overlays that they reveal."""

    def __init__(self, a: Side, b: Side, options: FitOptions, pass_count: int) -> None:
        self._a, self._b, self._options = a, b, options
        self._has_pixels = a.scene is not None and b.scene is not None
        self._overlays = Overlays(a, b)
        # Every test is one more chance of a false alarm.
        self._log10_tests = math.log10(_TESTS_A_PASS * pass_count)

    def attempt(
        self, name: str, seeds: Correspondences, known: Correspondences | None = None
    ) -> Attempt:
        """Judge a pass's matches, together with those that an earlier pass has verified."""
        self._overlays.find_fixed(seeds)
        seeds = self._prepared(seeds)
        attempt = Attempt(name, seeds)
        if seeds.is_distinctive.sum() > self._options.sample_size:
            attempt = self._judged(name, seeds, self._options)
            seeds = seeds[~self._overlays.covers(seeds)]
        if known is not None:
            seeds = Correspondences.joined([known, seeds])
        if attempt.strength >= STRONG or len(seeds) < _FEWEST_SEEDS or not self._has_pixels:
            return attempt

        grown, windows_sought = grow(self._a, self._b, seeds)
        self._overlays.find_fixed(grown)
        matches = Correspondences.joined(
            [self._prepared(grown), seeds[~self._overlays.covers(seeds)]]
        )
        options = self._options.at_least(_LEAST_THRESHOLD * self._b.coarse_step)
        second = self._judged(name, matches, options, windows_sought)
        return max(attempt, second, key=lambda one: (one.strength, -one.log10_false_alarms))

    def _prepared(self, matches: Correspondences) -> Correspondences:
        matches = matches[~self._overlays.covers(matches)]
        return refine(self._a, self._b, matches)[0] if self._has_pixels else matches

    def _judged(
        self, name: str, matches: Correspondences, options: FitOptions, windows_sought: int = 0
    ) -> Attempt:
        fitted = options.fit(matches)
        if fitted is None:
            return Attempt(name, matches)
        inliers = matches[fitted.inliers]
        distinctive = matches[matches.is_distinctive]
        false_alarms = self._log10_tests + min(
            descriptor_false_alarms(options, fitted.matrix, distinctive),
            pixel_false_alarms(inliers, windows_sought),
        )
        if false_alarms >= MOST_LOG10_FALSE_ALARMS:
            return Attempt(name, matches, None, false_alarms)
        if self._overlays.find_strip(inliers):
            return self._judged(
                name, matches[~self._overlays.covers(matches)], options, windows_sought
            )
        places = distinct_places(inliers, 2 * self._options.threshold)
        return Attempt(name, matches, fitted, false_alarms, places)
