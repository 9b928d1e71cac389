"""An image that a search found, and whether its geometry bears that out."""

import math
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.features import Features
from covaria.matches import Matches
from covaria.matching.chance import distinct_places
from covaria.matching.correspondences import Correspondences
from covaria.matching.fit_options import FitOptions
from covaria.matching.local.support import count_support
from covaria.matching.neighbours import match
from covaria.matching.verification import Verification, verification, verify
from covaria.search.segments import Entry
from covaria.search.shortlist import AGREEMENT

_PLACE_PER_SIDE = 1 / 70
_LEAST_VOTES = 3  # Among so many neighbours, two often agree by chance.
_LEAST_PLACES = 6  # One in two hundred of the wrong images that are examined has as many.
# An object is seldom flat, so a match may miss the homography by this share of the longer side.
_THRESHOLD_PER_SIDE = 0.012
_FEWEST_MATCHES = 16
_MARGIN = 0.02 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])  # of the outline, by its extent


@dataclass(frozen=True, eq=False, repr=False)
class Hit:
    """One result of `ImageIndex.search`.

    Attributes:
        name: The image's path below the folder that was indexed.
        path: Where its file lay then.
        image_size: Its (width, height).
        similarity: That of its visual words to the query's, from 0 to below 1.
        support: In how many places it has matches whose local maps agree with their neighbours'.
            Matches that lead here through the best hit count too.
        verification: The homography from the query to this image, and the matches that agree.
            It is false if the image only looks similar.
    """

    name: str
    path: Path
    image_size: tuple[int, int]
    similarity: float
    support: int
    verification: Verification

    @property
    def verified(self) -> bool:
        """Whether more matches agree on one map than chance explains."""
        return self.verification.related

    @property
    def matches(self) -> int:
        """How many matches agree, or 0 if the hit is not verified."""
        return len(self.verification.matches)

    @property
    def score(self) -> float:
        """What hits are ranked by: `matches`, plus below 1 for `support` and then `similarity`."""
        evidence = self.support + self.similarity
        return self.matches + evidence / (evidence + _LEAST_PLACES)

    @property
    def outline(self) -> Array | None:
        """(k, 2) corners of a convex polygon around the matches in this image, if verified."""
        from scipy.spatial import ConvexHull

        if not self.verified:
            return None
        points = self.verification.points_b
        padded = (points[:, None] + _MARGIN * np.ptp(points, axis=0).max()).reshape(-1, 2)
        return np.clip(padded[ConvexHull(padded).vertices], 0, np.subtract(self.image_size, 1))

    def __repr__(self) -> str:
        evidence = f"{self.matches} matches" if self.verified else "not verified"
        return f"Hit({self.name!r}, score {self.score:.3f}, {evidence})"


class Examined(NamedTuple):
    """A hit, and the (k, 2) rows of its verified matches or else of those with support."""

    hit: Hit
    pairs: Array


def examined(query: Features, entry: Entry, image: Features, similarity: float) -> Examined:
    """Match all regions of a shortlisted image. Each match's frames propose a map."""
    assert query.image_size is not None
    matches = match(query, image, ratio=None)
    candidates = Correspondences.of_matches(query, image, matches)
    votes = count_support(candidates.points_a, candidates.points_b, candidates.maps, AGREEMENT)
    supported = candidates[votes >= _LEAST_VOTES]
    spacings = (_PLACE_PER_SIDE * max(size) for size in (query.image_size, entry.size))
    hit = replace(unverified(entry, similarity), support=distinct_places(supported, *spacings))
    # Most of a shortlist is wrong, and an estimator takes longest to find nothing.
    if hit.support >= _LEAST_PLACES:
        threshold = np.clip(_THRESHOLD_PER_SIDE * max(entry.size), 1, 1000)
        found = verify(query, image, matches, threshold=float(threshold))
        if len(found.matches) >= _FEWEST_MATCHES:
            return Examined(replace(hit, verification=found), found.matches.pairs)
    return Examined(hit, supported.rows)


def unverified(entry: Entry, similarity: float) -> Hit:
    """Return the hit for an image that only looks similar."""
    return Hit(entry.name, Path(entry.path), entry.size, similarity, 0, _unrelated())


@cache
def _unrelated() -> Verification:
    options, none = FitOptions.checked("homography", None, 0, None), Correspondences.none()
    return verification(options, None, none, Matches(none.rows, none.distances), math.inf)
