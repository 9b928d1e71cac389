"""Robust estimation of the geometry that two views share."""

from contextlib import suppress
from typing import NamedTuple

import cv2
import numpy as np

from covaria.arrays import Array

_MOST_ITERATIONS = 50_000
_ATTEMPTS = 10
_CONFIDENCE = 0.9999


class Estimate(NamedTuple):
    """A model, and how each match fits it."""

    matrix: Array  # (3, 3) in pixels; for "essential" the fundamental matrix K_b⁻ᵀ E K_a⁻¹
    inliers: Array  # (n,) booleans: errors ≤ threshold
    errors: Array  # (n,) as `model_errors` gives them
    rotation: Array | None = None
    translation: Array | None = None


def estimate(
    model: str,
    points_a: Array,
    points_b: Array,
    local_affines: Array | None,
    *,
    threshold: float,
    seed: int,
    intrinsics: tuple[Array, Array] | None = None,
    weights: Array | None = None,
) -> Estimate | None:
    """Fit a model to matches, of which many may be wrong. The best matches come first.

    `local_affines` are (n, 2, 2), and `weights` relative inverse variances of the points.
    """
    matrix = None
    for attempt in range(_ATTEMPTS):
        # OpenCV's fundamental matrix fails an assertion on some samples from a flat scene.
        with suppress(cv2.error):
            matrix = _fit(model, points_a, points_b, threshold, seed + attempt)
            break
    if matrix is None:
        return None
    errors = model_errors(model, matrix, points_a, points_b)
    return Estimate(matrix, errors <= threshold, errors)


def model_errors(model: str, matrix: Array, points_a: Array, points_b: Array) -> Array:
    """(n,) distances in pixels of `b`: from the mapped point, or from the epipolar line."""
    lifted = points_a @ matrix[:, :2].T + matrix[:, 2]
    with np.errstate(divide="ignore", invalid="ignore"):
        if model in ("fundamental", "essential"):
            offsets = np.einsum("ij,ij->i", lifted[:, :2], points_b) + lifted[:, 2]
            return np.abs(offsets) / np.hypot(*lifted[:, :2].T)
        return np.hypot(*(lifted[:, :2] / lifted[:, 2:] - points_b).T)


def _fit(model: str, starts: Array, ends: Array, threshold: float, seed: int) -> Array | None:
    settings = cv2.UsacParams()
    settings.threshold, settings.randomGeneratorState = threshold, seed % 2**31
    settings.confidence, settings.maxIterations = _CONFIDENCE, _MOST_ITERATIONS
    settings.score, settings.loMethod = cv2.SCORE_METHOD_MAGSAC, cv2.LOCAL_OPTIM_SIGMA
    settings.loSampleSize, settings.loIterations = 75, 15
    settings.final_polisher = cv2.MAGSAC
    starts, ends = np.ascontiguousarray(starts), np.ascontiguousarray(ends)
    if model == "affine":
        matrix = cv2.estimateAffine2D(starts, ends, settings)[0]
        matrix = None if matrix is None else np.vstack([matrix, [0, 0, 1]])
    elif model == "homography":
        matrix = cv2.findHomography(starts, ends, settings)[0]
    else:
        matrix = cv2.findFundamentalMat(starts, ends, settings)[0]
    return matrix if matrix is not None and np.isfinite(matrix).all() else None
