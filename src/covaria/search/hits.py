"""An image that a search found, and whether its geometry bears that out."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from scipy.spatial import ConvexHull

from covaria.arrays import Array
from covaria.features import Features
from covaria.matches import Matches
from covaria.matching.correspondences import Correspondences
from covaria.matching.filtering import LEAST_SUPPORT, match_support
from covaria.matching.fit_options import FitOptions
from covaria.matching.neighbours import match
from covaria.matching.verification import Verification, verification, verify
from covaria.search.segments import Entry

_RATIO = 0.9
_FEWEST_SUPPORTED = 6
# An object is seldom flat, so a match may miss the homography by this share of the longer side.
_THRESHOLD_PER_SIDE = 0.012
_FEWEST_MATCHES = 12
_MARGIN = 0.02 * np.array([[1, 0], [0, 1], [-1, 0], [0, -1]])  # of the outline, by its extent


@dataclass(frozen=True, eq=False, repr=False)
class Hit:
    """One result of `ImageIndex.search`.

    Attributes:
        name: The image's path below the folder that was indexed.
        path: Where its file lay then.
        image_size: Its (width, height).
        similarity: That of its visual words to the query's, from 0 to below 1.
        verification: The homography from the query to this image, and the matches that agree.
            It is false if the image only looks similar.
    """

    name: str
    path: Path
    image_size: tuple[int, int]
    similarity: float
    verification: Verification

    @classmethod
    def of(cls, entry: Entry, similarity: float, verification: Verification) -> Self:
        """Return the hit for an entry of the index."""
        return cls(entry.name, Path(entry.path), entry.size, similarity, verification)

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
        """`matches` + `similarity`, by which hits are ranked. Verified ones come first."""
        return self.matches + self.similarity

    @property
    def outline(self) -> Array | None:
        """(k, 2) corners of a convex polygon around the matches in this image, if verified."""
        if not self.verified:
            return None
        points = self.verification.points_b
        padded = (points[:, None] + _MARGIN * np.ptp(points, axis=0).max()).reshape(-1, 2)
        return np.clip(padded[ConvexHull(padded).vertices], 0, np.subtract(self.image_size, 1))

    def __repr__(self) -> str:
        evidence = f"{self.matches} matches" if self.verified else "not verified"
        return f"Hit({self.name!r}, score {self.score:.3f}, {evidence})"


def verified(query: Features, image: Features) -> Verification:
    """Return the geometry that two images share. Each match's frames propose a map."""
    assert image.image_size is not None
    matches = match(query, image, ratio=_RATIO)
    # Most of a shortlist is wrong, and an estimator takes longest to find nothing.
    supported = np.count_nonzero(match_support(query, image, matches) >= LEAST_SUPPORT)
    if supported >= _FEWEST_SUPPORTED:
        threshold = np.clip(_THRESHOLD_PER_SIDE * max(image.image_size), 1, 1000)
        found = verify(query, image, matches, threshold=float(threshold))
        if len(found.matches) >= _FEWEST_MATCHES:
            return found
    return _unrelated(query, image, matches)


def _unrelated(query: Features, image: Features, matches: Matches) -> Verification:
    options = FitOptions.checked("homography", None, 0, None)
    candidates = Correspondences.of_matches(query, image, matches)
    return verification(options, None, candidates, matches, math.inf)
