"""The HPatches measures: mean matching accuracy, and the accuracy of a fitted homography."""

import math
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.benchmark.homographies import as_homography, map_points
from covaria.benchmark.protocols.regions import size_of
from covaria.features import Features
from covaria.matches import Matches
from covaria.matching.estimation import estimate
from covaria.matching.neighbours import match

MATCH_DISTANCES = tuple(range(1, 11))
CORNER_DISTANCES = (1, 3, 5)
OVERSIZED = frozenset(
    {"i_contruction", "i_crownnight", "i_dc", "i_pencils", "i_whitebuilding"}
    | {"v_artisans", "v_astronautis", "v_talent"}
)
"""The sequences that published figures of matching accuracy leave out."""

_FITTED_POINTS = 1000
_INLIER_DISTANCE = 3.0


@dataclass(frozen=True)
class MatchingAccuracy:
    """How far mutual nearest neighbours lie from where the homography puts them.

    Attributes:
        errors: (k,) each match's distance in pixels of the second image.
    """

    errors: Array = field(repr=False)

    @property
    def matches(self) -> int:
        """The number of mutual nearest neighbours."""
        return len(self.errors)

    def within(self, pixels: float = 3) -> float:
        """Return the share of the matches with at most that error. It is 0 without matches."""
        return int((self.errors <= pixels).sum()) / max(self.matches, 1)

    def __repr__(self) -> str:
        return f"MatchingAccuracy({self.within(3):.1%} of {self.matches} matches within 3 px)"


def matching_accuracy(a: Features, b: Features, homography: ArrayLike) -> MatchingAccuracy:
    """Check the mutual nearest neighbours of two views against their homography.

    Returns:
        Each match's error. The mean of `within` over pairs is the mean matching accuracy.
    """
    first, second = _centres(a, b, match(a, b, ratio=None, mutual=True))
    mapped = map_points(first, as_homography(homography))
    return MatchingAccuracy(np.linalg.norm(mapped - second, axis=1))


def homography_error(a: Features, b: Features, homography: ArrayLike) -> float:
    """Fit a homography to the mutual nearest neighbours of each side's first 1,000 features.

    The estimator is that of `verify`, given the centres alone, so that no kind of region is
    favoured. Papers mostly use OpenCV's RANSAC, with the same threshold of 3 px.

    Returns:
        The mean error in pixels at the first image's four corners, or infinity if none fits.
    """
    truth, (width, height) = as_homography(homography), size_of(a)
    a, b = a[:_FITTED_POINTS], b[:_FITTED_POINTS]
    matches = match(a, b, ratio=None, mutual=True)
    first, second = _centres(a, b, matches[np.argsort(matches.distances, kind="stable")])
    fitted = estimate("homography", first, second, None, threshold=_INLIER_DISTANCE, seed=0)
    if fitted is None:
        return math.inf
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * [width - 1.0, height - 1.0]
    errors = np.linalg.norm(map_points(corners, fitted.matrix) - map_points(corners, truth), axis=1)
    return float(errors.mean()) if np.isfinite(errors).all() else math.inf


def _centres(a: Features, b: Features, matches: Matches) -> tuple[Array, Array]:
    rows_a, rows_b = matches.pairs.T
    return a.centres[rows_a], b.centres[rows_b]
