"""Region repeatability and the matching score (Mikolajczyk et al., IJCV 2005)."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.benchmark.homographies import as_homography, boxes_inside, map_frames, points_inside
from covaria.benchmark.protocols.assignment import among
from covaria.benchmark.protocols.distances import greedy_matches
from covaria.benchmark.protocols.overlap import (
    corresponding_pairs,
    require_overlap_error,
    shapes_of,
)
from covaria.benchmark.protocols.overlap_kernels import RADIUS
from covaria.errors import CovariaError, look_up, require
from covaria.features import Features
from covaria.matching.kernels.packing import comparable_arrays

OVERLAP_ERRORS = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6)
"""The thresholds that the 2005 script reports."""

_NORMAL_RADIUS = 30.0
_CHANCE_DRAWS = 3


@dataclass(frozen=True, eq=False)
class Repeatability:
    """How many of two images' regions or points correspond.

    Attributes:
        threshold: A pair corresponds if its error is below this.
        common: The rows of each side that lie in the part which both images show.
        candidates: (k, 2) rows of a and b, assigned one-to-one, by rising error.
        errors: (k,) their errors. They run past `threshold`, up to `limit`.
        limit: The largest threshold that `at` and `curve` can answer for.
    """

    threshold: float
    common: tuple[Array, Array] = field(repr=False)
    candidates: Array = field(repr=False)
    errors: Array = field(repr=False)
    limit: float
    _scattered: "Scattered" = field(repr=False)

    @property
    def correspondences(self) -> int:
        """The number of corresponding pairs."""
        return int(np.searchsorted(self.errors, self.threshold))

    @property
    def pairs(self) -> Array:
        """(correspondences, 2): the rows of a and b that correspond."""
        return self.candidates[: self.correspondences]

    @property
    def possible(self) -> int:
        """The smaller of the two counts in the common part."""
        return min(map(len, self.common))

    @property
    def score(self) -> float:
        """correspondences / possible, in 0..1. It is 0 where nothing is possible."""
        return self.correspondences / max(self.possible, 1)

    @property
    def chance(self) -> float:
        """The score of the same regions at random places: a mean of seeded draws."""
        return float(np.mean([draw.at(self.threshold).score for draw in self._scattered.draws()]))

    def at(self, threshold: float) -> "Repeatability":
        """Return the same comparison at another threshold."""
        require(0 < threshold <= self.limit, f"the threshold must lie in 0..{self.limit}")
        return replace(self, threshold=threshold)

    def curve(self, thresholds: ArrayLike) -> Array:
        """Return the score at each threshold."""
        return np.array([self.at(threshold).score for threshold in np.ravel(thresholds)])

    def __repr__(self) -> str:
        counts = f"correspondences={self.correspondences}, possible={self.possible}"
        return f"Repeatability(score={self.score:.3f}, {counts}, chance={self.chance:.3f})"


@dataclass(frozen=True)
class MatchingScore:
    """How many corresponding regions their descriptors also pair.

    Attributes:
        score: correct / the smaller count in the common part, in 0..1.
        correct: The number of pairs that both assignments make.
        chance: The expected score of descriptors that pair the regions at random.
        pairs: (correct, 2) rows of a and b.
    """

    score: float
    correct: int
    chance: float
    pairs: Array = field(repr=False, compare=False)

    def __repr__(self) -> str:
        figures = f"score={self.score:.3f}, correct={self.correct}, chance={self.chance:.2g}"
        return f"MatchingScore({figures})"


def repeatability(
    a: Features,
    b: Features,
    homography: ArrayLike,
    protocol: str = "default",
    *,
    overlap_error: float = 0.4,
) -> Repeatability:
    """Compare the regions of two views of a plane.

    Regions of `b` are mapped into the first image. Both regions of a pair grow about their own
    centres until the first has a radius of 30 px. Pairs are then assigned by rising error.

    Args:
        a, b: The regions of each image, with `image_size` set.
        homography: 3 × 3, from the first image to the second.
        protocol: "oxford" is the 2005 script, rule for rule. "default" gives a score that does
            not change when a detector reports all its regions larger or smaller.
        overlap_error: A pair corresponds if 1 − intersection / union is below this.

    Returns:
        A `Repeatability`, with the `score`, its `chance` level and the corresponding `pairs`.

    Example:
        >>> import covaria
        >>> from skimage.data import camera
        >>> a = covaria.extract(camera()[:, :400], max_features=200)
        >>> b = covaria.extract(camera()[:, 32:], max_features=200)
        >>> shift = [[1, 0, -32], [0, 1, 0], [0, 0, 1]]
        >>> covaria.repeatability(a, b, shift).score > 0.8
        True
    """
    require_overlap_error(overlap_error)
    oxford, matrix = is_oxford(protocol), as_homography(homography)
    common = (
        common_rows(a, b, matrix, boxes=oxford),
        common_rows(b, a, np.linalg.inv(matrix), boxes=oxford),
    )
    first = shapes_of(a.frames[common[0]])
    second = shapes_of(map_frames(b.frames[common[1]], np.linalg.inv(matrix)))
    limit = max(overlap_error, OVERLAP_ERRORS[-1])
    scales = _NORMAL_RADIUS / first[:, RADIUS]
    pairs, errors = corresponding_pairs(first, second, scales, limit, oxford)
    again = partial(repeatability, protocol=protocol, overlap_error=overlap_error)
    scattered = Scattered(again, a, b, matrix)
    return Repeatability(overlap_error, common, rows_of(pairs, common), errors, limit, scattered)


def matching_score(
    a: Features,
    b: Features,
    homography: ArrayLike,
    protocol: str = "default",
    *,
    overlap_error: float = 0.4,
) -> MatchingScore:
    """Count the regions that both correspond and are paired by their descriptors.

    The regions of the common part are assigned one-to-one twice: by overlap error, as in
    `repeatability`, whose arguments these are, and by descriptor distance.

    Returns:
        A `MatchingScore`: their share of the common part's regions, and their rows.

    Example:
        >>> import covaria
        >>> from skimage.data import camera
        >>> a = covaria.extract(camera()[:, :400], max_features=200)
        >>> b = covaria.extract(camera()[:, 32:], max_features=200)
        >>> shift = [[1, 0, -32], [0, 1, 0], [0, 0, 1]]
        >>> covaria.matching_score(a, b, shift).score > 0.8
        True
    """
    first, second = comparable_arrays([a, b])
    regions = repeatability(a, b, homography, protocol, overlap_error=overlap_error)
    matched, _ = greedy_matches(first[regions.common[0]], second[regions.common[1]])
    pairs = regions.pairs[among(regions.pairs, rows_of(matched, regions.common))]
    # A random assignment makes any one pair with a probability of 1 over the larger count.
    chance = regions.score / max(*map(len, regions.common), 1)
    return MatchingScore(len(pairs) / max(regions.possible, 1), len(pairs), chance, pairs)


def is_oxford(protocol: str) -> bool:
    """Check a protocol's name, and return whether it is the 2005 script's."""
    return look_up("protocol", protocol, {"default": False, "oxford": True})


def size_of(features: Features) -> tuple[int, int]:
    """Return the image size, which a region file does not record."""
    if features.image_size is None:
        raise CovariaError("the common part needs features with image_size=(width, height)")
    return features.image_size


def common_rows(own: Features, other: Features, homography: Array, *, boxes: bool) -> Array:
    """Return the rows of `own` whose centres, or whole bounding boxes, lie in both images."""
    views = (own.frames, size_of(own)), (map_frames(own.frames, homography), size_of(other))
    inside = [
        boxes_inside(frames, size) if boxes else points_inside(frames[:, :, 2], size)
        for frames, size in views
    ]
    return np.flatnonzero(inside[0] & inside[1])


def rows_of(pairs: Array, common: tuple[Array, Array]) -> Array:
    """Return the rows of a and b for pairs of positions in the common part."""
    return np.column_stack([common[0][pairs[:, 0]], common[1][pairs[:, 1]]])


@dataclass(eq=False)
class Scattered:
    """A measure on copies of a and b whose centres are uniform over their images."""

    measure: Callable[[Features, Features, Array], Repeatability]
    a: Features
    b: Features
    homography: Array
    _drawn: list[Repeatability] | None = None

    def draws(self) -> list[Repeatability]:
        """Return the results of a few seeded draws, made on first use."""
        if self._drawn is None:
            scatter = partial(_scatter, np.random.default_rng(0))
            self._drawn = [
                self.measure(scatter(self.a), scatter(self.b), self.homography)
                for _ in range(_CHANCE_DRAWS)
            ]
        return self._drawn


def _scatter(random: np.random.Generator, features: Features) -> Features:
    frames = features.frames.copy()
    frames[:, :, 2] = random.random((len(frames), 2)) * size_of(features) - 0.5
    return Features(frames, features.response, features.image_size)
