"""The HPatches measures: mean matching accuracy, and the accuracy of a fitted homography."""

import math
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.benchmark.homographies import as_homography, map_points
from covaria.benchmark.protocols.regions import size_of
from covaria.features import Features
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
        """The share of the matches with at most that error. It is 0 without matches."""
        return int((self.errors <= pixels).sum()) / max(self.matches, 1)


def matching_accuracy(a: Features, b: Features, homography: ArrayLike) -> MatchingAccuracy:
    """Check the mutual nearest neighbours of two views. Its mean over pairs is the MMA."""
    first, second = _matched_centres(a, b)
    mapped = map_points(first, as_homography(homography))
    return MatchingAccuracy(np.linalg.norm(mapped - second, axis=1))


def homography_error(a: Features, b: Features, homography: ArrayLike) -> float:
    """The mean error, in pixels at the image's four corners, of a homography fitted to matches.

    RANSAC fits it to the mutual nearest neighbours among the first 1,000 features of each
    side. The error is infinite where it finds none.
    """
    truth, (width, height) = as_homography(homography), size_of(a)
    first, second = _matched_centres(a[:_FITTED_POINTS], b[:_FITTED_POINTS])
    if len(first) < 4:
        return math.inf
    fitted, _ = cv2.findHomography(first, second, cv2.RANSAC, _INLIER_DISTANCE)
    if fitted is None:
        return math.inf
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * [width - 1.0, height - 1.0]
    errors = np.linalg.norm(map_points(corners, fitted) - map_points(corners, truth), axis=1)
    return float(errors.mean()) if np.isfinite(errors).all() else math.inf


def _matched_centres(a: Features, b: Features) -> tuple[Array, Array]:
    pairs = match(a, b, ratio=None, mutual=True).pairs
    return a.centres[pairs[:, 0]], b.centres[pairs[:, 1]]
