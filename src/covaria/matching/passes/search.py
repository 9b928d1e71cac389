"""Try one pass after another, until a model is verified and strong."""

from collections.abc import Iterator
from functools import cached_property

from covaria.descriptors.histograms.sift import RootSift
from covaria.extraction.options import Extraction
from covaria.features import Features
from covaria.matching.correspondences import NO_ROW, Correspondences
from covaria.matching.fit_options import FitOptions
from covaria.matching.passes.attempts import Attempt, Judge
from covaria.matching.passes.circles import Circles, turned_matches, upright_matches
from covaria.matching.passes.nearest import (
    MIRROR_HANDICAP,
    Conditions,
    looks_mirrored,
    mirrored_matches,
    nearest_matches,
)
from covaria.matching.passes.tilted import tilted_matches
from covaria.matching.side import Side

PASSES = FIRST, UPRIGHT, MIRRORED, TILTED, TURNED = (
    "affine",
    "upright",
    "mirrored",
    "tilted",
    "turned",
)

# From the second pass on, such a model ends the search.
_ENOUGH_PLACES, _ENOUGH_EVIDENCE = 60, 6.0
_STANDARD_REGIONS = 4096


class Search:
    """The search for the geometry that two images share."""

    def __init__(
        self, a: Side, b: Side, options: FitOptions, conditions: Conditions, extraction: Extraction
    ) -> None:
        self._a, self._b, self._conditions, self._extraction = a, b, conditions, extraction
        self._has_pixels = a.scene is not None and b.scene is not None
        # No camera sees a mirror image.
        self._may_mirror = options.intrinsics is None and self._standard is not None
        self._judge = Judge(a, b, options, len(PASSES))

    def first_pass(self) -> Attempt:
        """The first pass alone. It fails on a mirror image, whose symmetric parts would match."""
        seeds = nearest_matches(self._a.features, self._b.features, self._conditions)
        return (
            Attempt(FIRST, seeds)
            if self._is_mirrored
            else self._judge.attempt(FIRST, seeds, growths=1)
        )

    def all_passes(self) -> Attempt:
        """The best attempt of as many passes as it takes."""
        best = self.first_pass()
        if best.is_ample:
            return best
        for attempt in self._later_attempts(best):
            if attempt.merit > best.merit:
                # A pass that only adds matches to a verified model has not found it.
                is_same = self._judge.confirms(attempt, best)
                best = attempt._replace(name=best.name) if is_same else attempt
            is_strong = best.places >= _ENOUGH_PLACES and best.evidence >= _ENOUGH_EVIDENCE
            if is_strong and best.concluded().is_verified:
                break
        return best

    def _later_attempts(self, first: Attempt) -> Iterator[Attempt]:
        a, b, judge = self._a, self._b, self._judge
        if self._is_mirrored:
            yield judge.attempt(MIRRORED, self._mirrored_matches(), growths=1)
        if not self._has_pixels:
            return
        assert self._standard is not None
        circles = Circles(a), Circles(b)
        # Windows that the first pass grew are left out: they will grow again.
        known = first.inliers[first.inliers.rows[:, 0] != NO_ROW] if first.is_verified else None
        yield judge.attempt(UPRIGHT, upright_matches(*circles), growths=2, known=known)
        yield judge.attempt(TILTED, tilted_matches(a, b, *self._standard), growths=2, known=known)
        if self._may_mirror and not self._is_mirrored:
            # Mirrored windows would grow over any symmetric façade, so descriptors must suffice.
            doubtful = judge.attempt(MIRRORED, self._mirrored_matches(_STANDARD_REGIONS), growths=0)
            yield doubtful._replace(evidence=doubtful.evidence / MIRROR_HANDICAP)
        yield judge.attempt(TURNED, turned_matches(*circles), growths=1)

    def _mirrored_matches(self, regions: int | None = None) -> Correspondences:
        assert self._standard is not None
        a, b = self._standard
        found = mirrored_matches(a[:regions], b[:regions], self._conditions)
        if a is self._a.features:
            return found
        # These regions have no rows in the first pass's features.
        return Correspondences.of_regions(
            found.regions_a, found.regions_b, is_distinctive=found.is_distinctive
        )

    @cached_property
    def _is_mirrored(self) -> bool:
        return self._may_mirror and self._standard is not None and looks_mirrored(*self._standard)

    @cached_property
    def _standard(self) -> tuple[Features, Features] | None:
        """Oriented affine regions with RootSIFT, which the mirrored and tilted passes need."""
        given = self._a.features, self._b.features
        if not self._has_pixels:
            identity = given[0].descriptor_identity
            is_rootsift = identity is not None and identity.name == RootSift.name
            return given if is_rootsift else None
        standard = Extraction(max_features=_STANDARD_REGIONS)
        if (
            self._extraction.cache_identity() == standard.cache_identity()
            and not self._extraction.upright
        ):
            return given
        first, second = (
            standard.features_of(side.pixels, side.allowed) for side in (self._a, self._b)
        )
        return first, second
