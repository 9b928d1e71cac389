"""What a mapper wants to know of two views: their inliers, and which model explains them."""

import numpy as np

from covaria.arrays import Array
from covaria.formats.two_views import TwoViews
from covaria.matching.estimation import Estimate, estimate, model_errors
from covaria.matching.many.pair import FEWEST_MATCHES

VERSION = 2
"""Raise it when the geometry of given points changes. The cache keys on it."""

_MOST_FITTED = 400  # matches, evenly spread
# Nearly all matches are right by now, and only a plane that holds most of them matters.
_MOST_HYPOTHESES = {"fundamental": 24, "essential": 200, "homography": 16}
_MEDIANS_AN_OUTLIER = 6
_LEAST_LIMIT = 0.4  # of the threshold
# COLMAP's limits, as shares of the fundamental matrix's inliers.
_CALIBRATED_SHARE, _PLANAR_SHARE = 0.95, 0.8


def two_view_geometry(
    points_a: Array, points_b: Array, threshold: float, intrinsics: tuple[Array, Array] | None
) -> tuple[Array, TwoViews] | None:
    """Return which of the matches are inliers and their geometry, or None if they are too few.

    `intrinsics` are the two camera matrices, where both are known.
    """
    sample = slice(None, None, len(points_a) // _MOST_FITTED + 1)

    def fitted(model: str) -> Estimate | None:
        found = estimate(
            model,
            points_a[sample],
            points_b[sample],
            None,
            threshold=threshold,
            seed=0,
            intrinsics=intrinsics if model == "essential" else None,
            most_hypotheses=_MOST_HYPOTHESES[model],
        )
        if found is None:
            return None
        errors = model_errors(model, found.matrix, points_a, points_b)
        return found._replace(inliers=errors <= threshold, errors=errors)

    epipolar, planar = fitted("fundamental"), fitted("homography")
    # Exact copies and pure turns may leave no fundamental matrix to find.
    main = max(filter(None, (epipolar, planar)), key=_count, default=None)
    if main is None or _count(main) < FEWEST_MATCHES:
        return None
    calibrated = None if intrinsics is None else fitted("essential")
    essential = None
    if calibrated is not None and _count(calibrated) >= _CALIBRATED_SHARE * _count(main):
        assert calibrated.rotation is not None
        assert calibrated.translation is not None
        essential = np.cross(np.eye(3), calibrated.translation) @ calibrated.rotation
    geometry = TwoViews(
        fundamental=epipolar and epipolar.matrix,
        essential=essential,
        homography=planar and planar.matrix,
        is_planar=_count(planar) > _PLANAR_SHARE * _count(main),
    )
    # A mapper weighs all matches alike, so the few that fit far worse than the rest must go.
    usual = _MEDIANS_AN_OUTLIER * np.median(main.errors[main.inliers])
    inliers = main.errors <= np.clip(usual, _LEAST_LIMIT * threshold, threshold)
    return inliers if inliers.sum() >= FEWEST_MATCHES else main.inliers, geometry


def _count(fitted: Estimate | None) -> int:
    return 0 if fitted is None else int(fitted.inliers.sum())
