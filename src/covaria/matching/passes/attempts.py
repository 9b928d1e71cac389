"""From one pass's matches to a model that is judged: refine, grow, fit, and test."""

import math
from typing import NamedTuple

import numpy as np

from covaria.matching.chance import (
    LOG10_LOOK_ALIKES,
    MOST_LOG10_FALSE_ALARMS,
    descriptor_false_alarms,
    distinct_places,
    is_promising,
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
_CLEAR_EVIDENCE = 15.0
# Grown matches come in patches, and an epipolar geometry has a local optimum for each few.
_STARTS = 3
_EXACT_ERROR, _ENOUGH_EXACT = 0.6, 100  # pixels, and matches
_FEWEST_SEEDS = 3
_EXACT_STEP = 2.0  # Windows with samples this many pixels apart still meet the default threshold.


class Attempt(NamedTuple):
    """What one pass came to."""

    name: str
    candidates: Correspondences
    fitted: Estimate | None = None
    log10_false_alarms: float = math.inf
    evidence: float = 0.0  # for a verified model, the sum over both tests of −log₁₀ false alarms
    places: int = 0  # for a verified model, the distinct places of its inliers
    log10_by_descriptors: float = math.inf  # the false alarms by that test alone

    @property
    def is_verified(self) -> bool:
        """Whether the model is better than chance."""
        return self.log10_false_alarms < MOST_LOG10_FALSE_ALARMS

    @property
    def inliers(self) -> Correspondences:
        """The candidates that agree with the model, be it verified or not."""
        return self.candidates[slice(0) if self.fitted is None else self.fitted.inliers]

    def concluded(self) -> "Attempt":
        """Return the attempt with its final false alarms.

        Weak evidence from windows is enough to steer the search, but not to call images related.
        """
        if not self.is_verified:
            return self
        with_windows = max(self.log10_false_alarms, LOG10_LOOK_ALIKES - self.evidence)
        return self._replace(log10_false_alarms=min(self.log10_by_descriptors, with_windows))

    def sharpened(self, pixel: float) -> "Attempt":
        """Without its inexact inliers, if it has enough that are exact. The model stays.

        `pixel` is the side of a pixel that was refined on, in pixels of `b`.
        """
        if self.fitted is None:
            return self
        matches, inliers = self.candidates, self.fitted.inliers
        is_exact = matches.is_refined & (matches.variances < (_EXACT_ERROR * pixel) ** 2)
        if (inliers & is_exact).sum() < max(_ENOUGH_EXACT, inliers.sum() / 2):
            return self
        stays = is_exact | ~inliers
        fitted = self.fitted._replace(inliers=inliers[stays], errors=self.fitted.errors[stays])
        return self._replace(candidates=matches[stays], fitted=fitted)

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
        self, name: str, seeds: Correspondences, growths: int, known: Correspondences | None = None
    ) -> Attempt:
        """Judge a pass's matches.

        While they are few, they are grown up to `growths` times: first together with the `known`
        ones, and then from the inliers of the model alone.
        """
        seeds = self._prepared(seeds)
        best = self._judged(name, seeds, self._options)
        if best.is_ample or len(seeds) < _FEWEST_SEEDS or not (growths and self._has_pixels):
            return best

        seeds = Correspondences.joined([known, seeds]) if known else seeds
        # The others are placed too roughly to be fitted, and what is right in them will grow.
        exact = seeds[seeds.is_refined | seeds.is_distinctive | (seeds.rows[:, 0] != NO_ROW)]
        grown = self._grown(name, seeds, exact, is_tended=False)
        best = max(best, grown, key=lambda attempt: attempt.merit)
        if growths > 1 and best.evidence < _CLEAR_EVIDENCE and is_promising(grown.inliers):
            # A verified model is only being improved, so all of its witnesses count.
            tended = self._grown(name, grown.inliers, exact, is_tended=not grown.is_verified)
            best = max(best, tended, key=lambda attempt: attempt.merit)
        return best

    def confirms(self, later: Attempt, earlier: Attempt) -> bool:
        """Whether the earlier model was verified, and most of its inliers fit the later one."""
        if later.fitted is None or not earlier.is_verified:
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

    def _grown(
        self, name: str, seeds: Correspondences, kept: Correspondences, is_tended: bool
    ) -> Attempt:
        """Judge what grows from the seeds, together with the `kept` matches."""
        new = self._prepared(grow(self._a, self._b, self._uncovered(seeds)))
        options = self._options.widened(sample_spacing(new) / (_EXACT_STEP * self._b.fine_step))
        matches = self._uncovered(Correspondences.joined([new, kept]))
        return self._judged(name, matches, options, is_tended)

    def _judged(
        self, name: str, matches: Correspondences, options: FitOptions, is_tended: bool = False
    ) -> Attempt:
        distinctive = matches[matches.is_distinctive]
        has_promise = is_promising(matches)
        if len(distinctive) <= options.sample_size and not has_promise:
            return Attempt(name, matches)
        fitted = options.fit(matches, _STARTS if has_promise and options.is_epipolar else 1)
        if fitted is None:
            return Attempt(name, matches)

        inliers = matches[fitted.inliers]
        by_descriptors = descriptor_false_alarms(options, fitted.matrix, distinctive)
        by_pixels = pixel_false_alarms(options, inliers, is_tended)
        attempt = Attempt(name, matches, fitted, min(by_descriptors, by_pixels) + self._log10_tests)
        if not attempt.is_verified:
            return attempt
        if self._overlays.find_strip(inliers):
            return self._judged(name, self._uncovered(matches), options, is_tended)
        if is_tended:  # Verified models are compared on all their witnesses.
            by_pixels = pixel_false_alarms(options, inliers, is_tended=False)
        return attempt._replace(
            evidence=-min(by_descriptors, 0) - min(by_pixels, 0),
            places=distinct_places(inliers, 2 * self._options.threshold),
            log10_by_descriptors=by_descriptors + self._log10_tests,
        )
