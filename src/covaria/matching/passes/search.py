"""Try one pass after another, until a model is verified and strong."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from covaria.descriptors.histograms.sift import RootSift
from covaria.extraction.options import Extraction
from covaria.features import Features
from covaria.matching.chance import (
    MOST_LOG10_FALSE_ALARMS,
    descriptor_false_alarms,
    distinct_places,
    pixel_false_alarms,
)
from covaria.matching.correspondences import Correspondences
from covaria.matching.estimation import Estimate
from covaria.matching.models import Fitting
from covaria.matching.overlap import Overlays
from covaria.matching.passes.circles import Circles, turned_matches, upright_matches
from covaria.matching.passes.growing import grow
from covaria.matching.passes.nearest import (
    Pairing,
    looks_mirrored,
    mirrored_matches,
    nearest_matches,
)
from covaria.matching.passes.tilted import tilted_matches
from covaria.matching.refinement import refine
from covaria.matching.side import Side

PASSES = FIRST, UPRIGHT, MIRRORED, TILTED, TURNED = (
    "affine",
    "upright",
    "mirrored",
    "tilted",
    "turned",
)

_TESTS_A_PASS = 2  # on the descriptors, and on the pixels
_STRONG = 300  # distinct places: more matches would not make the model better
_STRONG_ENOUGH = 60
_GROWN_THRESHOLD = 1.5  # in samples of a window
_FEWEST_SEEDS = 3


class Attempt(NamedTuple):
    """What one pass came to."""

    name: str
    candidates: Correspondences
    fitted: Estimate | None = None
    log10_false_alarms: float = math.inf
    places: int = 0  # the distinct places of the inliers

    @property
    def is_verified(self) -> bool:
        """Whether the model is better than chance."""
        return self.log10_false_alarms < MOST_LOG10_FALSE_ALARMS

    @property
    def inliers(self) -> Correspondences:
        """The matches of a verified model, or none."""
        if self.fitted is None or not self.is_verified:
            return Correspondences.none()
        return self.candidates[self.fitted.inliers]


@dataclass
class Search:
    """The search for the geometry of two images."""

    a: Side
    b: Side
    fitting: Fitting
    pairing: Pairing
    standard: tuple[Features, Features] | None
    is_quick: bool

    def __post_init__(self) -> None:
        self._overlays = Overlays(self.a, self.b)
        self._has_pixels = self.a.scene is not None and self.b.scene is not None
        self.log = []

    def run(self) -> Attempt:
        """The best attempt."""
        best = None
        for name, seeds in self._passes():
            carried = best.inliers if best and name == UPRIGHT else Correspondences.none()
            attempt = self._attempt(name, seeds, carried)
            if best is None or _merit(attempt) > _merit(best):
                best = attempt
            if best.is_verified and best.places >= (_STRONG if name == FIRST else _STRONG_ENOUGH):
                break
        return best

    def _passes(self) -> Iterator[tuple[str, Correspondences]]:
        a, b = self.a, self.b
        is_mirrored = looks_mirrored(*self.standard)
        if is_mirrored:
            yield MIRRORED, mirrored_matches(*self.standard, self.pairing)
        yield FIRST, nearest_matches(a.features, b.features, self.pairing)
        if self.is_quick:
            return
        circles = Circles(a), Circles(b)
        yield UPRIGHT, upright_matches(*circles)
        yield TILTED, tilted_matches(a, b, *self.standard)
        yield TURNED, turned_matches(*circles)

    def _attempt(self, name: str, seeds: Correspondences, carried: Correspondences) -> Attempt:
        self._overlays.find_fixed(seeds)
        seeds = seeds[~self._overlays.covers(seeds)]
        seeds = Correspondences.joined([carried, refine(self.a, self.b, seeds)[0]])
        attempt = Attempt(name, seeds)
        if seeds.is_distinctive.any() and name != UPRIGHT:
            attempt = self._judged(name, seeds, self.fitting, 0)
        if (attempt.is_verified and attempt.places >= _STRONG) or len(seeds) < _FEWEST_SEEDS:
            return attempt
        grown, windows = grow(self.a, self.b, seeds)
        grown = refine(self.a, self.b, grown[~self._overlays.covers(grown)])[0]
        fitting = self.fitting.at_least(_GROWN_THRESHOLD * self.b.coarse_step)
        second = self._judged(name, Correspondences.joined([grown, seeds]), fitting, windows)
        return max(attempt, second, key=_merit)

    def _judged(self, name: str, matches: Correspondences, fitting: Fitting, windows: int) -> Attempt:
        fitted = fitting.fit(matches)
        if fitted is None:
            return Attempt(name, matches)
        inliers = matches[fitted.inliers]
        if self._overlays.find_strip(inliers):
            return Attempt(name, matches)
        d = descriptor_false_alarms(fitting, fitted.matrix, matches[matches.is_distinctive])
        p = pixel_false_alarms(inliers, windows)
        false_alarms = min(d, p) + math.log10(_TESTS_A_PASS * len(PASSES))
        places = distinct_places(inliers, 2 * self.fitting.threshold)
        self.log.append((name, len(matches), places, d, p, windows, fitted, matches, fitting))
        return Attempt(name, matches, fitted, false_alarms, places)


def _merit(attempt: Attempt) -> tuple[bool, float]:
    return attempt.is_verified, attempt.places if attempt.is_verified else -attempt.log10_false_alarms
