"""From one pair's matched points to its errors. PoseLib fits every method's model."""

import math
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from covaria.arrays import Array
from covaria.benchmark.homographies import map_points
from covaria.benchmark.pairs.cameras import CameraPair
from covaria.benchmark.pairs.sets import MarkedPoints
from covaria.runtime.extras import import_extra

VERSION = 1
"""Raise it when the scores of given points change. The cache keys on it."""

RIGHT_WITHIN = 2.0
"""A match is right if its Sampson distance under the true cameras is below so many pixels."""
SOLVED_WITHIN = 5.0
"""A pair with cameras is solved if its pose error is below so many degrees."""
NO_POSE = 180.0
"""The error, in degrees, of a pair for which no pose was found."""

_FEWEST_FOR_A_DISTANCE = 21  # Fewer right matches may be right by luck, and so far from the line.
_FEWEST_FOR_A_POSE = 6
_FEWEST_FOR_A_MATRIX = 8
_POSE_RANSAC = {
    "max_epipolar_error": 1.0,
    "min_iterations": 200,
    "max_iterations": 5000,
    "success_prob": 0.999,
}
# Hard pairs have coarser points, and fewer of them are right.
_MATRIX_RANSAC = {"max_epipolar_error": 1.5, "max_reproj_error": 4.0, "max_iterations": 10_000}


class Model(NamedTuple):
    """A pose for a pair with cameras, or a matrix for one with marked points. None if unfound."""

    matrix: Array | None = None
    rotation: Array | None = None
    translation: Array | None = None


class Found(NamedTuple):
    """What a method gives for one pair."""

    points_a: Array  # (k, 2)
    points_b: Array
    seconds: float | None  # None for stored matches
    own_model: Model | None = None  # to be scored in place of PoseLib's


class Scores(NamedTuple):
    """The measured columns of a `PairRow`."""

    matches: int
    solved: bool
    wrong: bool
    right_matches: int | None = None
    epipolar_distance: float | None = None
    rotation_error: float | None = None
    translation_error: float | None = None
    pose_error: float | None = None
    marked_error: float | None = None


def poselib_version() -> str:
    """Return PoseLib's version, or raise an error that names the extra."""
    _poselib()
    return version("poselib")


def score_pair(truth: CameraPair | MarkedPoints, found: Found) -> Scores:
    """Return the errors of a pair's matches, and of the model that they give."""
    if isinstance(truth, CameraPair):
        return _score_pose(truth, found)
    return _score_matrix(truth, found)


def sampson_distances(fundamental: Array, points_a: Array, points_b: Array) -> Array:
    """Return how far, to first order, each match must move in both images to fit, in pixels.

    That is |x_bᵀ F x_a| over the length of its gradient in the match's four coordinates.
    """
    lines_in_b = points_a @ fundamental[:, :2].T + fundamental[:, 2]
    lines_in_a = points_b @ fundamental[:2] + fundamental[2]
    residuals = (lines_in_b[:, :2] * points_b).sum(axis=1) + lines_in_b[:, 2]
    gradients = np.hstack([lines_in_a[:, :2], lines_in_b[:, :2]])
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.abs(residuals) / np.linalg.norm(gradients, axis=1)


def _score_pose(truth: CameraPair, found: Found) -> Scores:
    points_a, points_b = truth.a.undistorted(found.points_a), truth.b.undistorted(found.points_b)
    # Beyond a lens model's range, a point has no pinhole image.
    usable = np.isfinite(np.hstack([points_a, points_b])).all(axis=1)
    points_a, points_b = points_a[usable], points_b[usable]
    distances = sampson_distances(truth.fundamental, points_a, points_b)
    right = distances[distances < RIGHT_WITHIN]

    _, rotation, translation = found.own_model or _fitted_pose(truth, points_a, points_b)
    rotation_error = translation_error = NO_POSE
    if rotation is not None and translation is not None:
        rotation_error = math.degrees(Rotation.from_matrix(rotation.T @ truth.rotation).magnitude())
        translation_error = _angle_between_lines(translation, truth.translation)
    pose_error = max(rotation_error, translation_error)
    return Scores(
        matches=len(usable),
        solved=pose_error < SOLVED_WITHIN,
        wrong=rotation is not None and pose_error >= SOLVED_WITHIN,
        right_matches=len(right),
        epipolar_distance=float(np.median(right)) if len(right) >= _FEWEST_FOR_A_DISTANCE else None,
        rotation_error=rotation_error,
        translation_error=translation_error,
        pose_error=pose_error,
    )


def _angle_between_lines(first: Array, second: Array) -> float:
    """In degrees. As in the published pose benchmarks, the sign of a translation does not count."""
    return math.degrees(math.atan2(np.linalg.norm(np.cross(first, second)), abs(first @ second)))


def _fitted_pose(truth: CameraPair, points_a: Array, points_b: Array) -> Model:
    if len(points_a) < _FEWEST_FOR_A_POSE:
        return Model()
    poselib, cameras, unskewed = _poselib(), [], []
    for camera, points in ((truth.a, points_a), (truth.b, points_b)):
        (fx, skew, cx), (_, fy, cy), _ = camera.K
        cameras.append(poselib.Camera("PINHOLE", [fx, fy, cx, cy], 0, 0))
        x, y = points.T  # PoseLib's cameras have no skew, so the points lose theirs.
        unskewed.append(np.column_stack([x - skew * (y - cy) / fy, y]))
    pose, report = poselib.estimate_relative_pose(*unskewed, *cameras, _POSE_RANSAC, {})
    is_pose = report["num_inliers"] and np.isfinite(pose.Rt).all() and pose.t.any()
    return Model(None, pose.R, pose.t) if is_pose else Model()


def _score_matrix(truth: MarkedPoints, found: Found) -> Scores:
    matrix = (found.own_model or _fitted_matrix(truth.model, found.points_a, found.points_b)).matrix
    if matrix is None:
        return Scores(len(found.points_a), solved=False, wrong=False, marked_error=math.inf)
    marked_a, marked_b = truth.points[:, :2], truth.points[:, 2:]
    if truth.model == "homography":
        errors = np.linalg.norm(map_points(marked_a, matrix) - marked_b, axis=1)
    else:  # If one point makes the whole move, it goes √2 times as far.
        errors = math.sqrt(2) * sampson_distances(matrix, marked_a, marked_b)
    error = float(np.median(np.where(np.isnan(errors), np.inf, errors)))
    solved = error < truth.limit
    return Scores(len(found.points_a), solved=solved, wrong=not solved, marked_error=error)


def _fitted_matrix(model: str, points_a: Array, points_b: Array) -> Model:
    if len(points_a) < _FEWEST_FOR_A_MATRIX:
        return Model()
    estimate = getattr(_poselib(), f"estimate_{model}")
    matrix, report = estimate(points_a, points_b, _MATRIX_RANSAC, {})
    return Model(matrix) if report["num_inliers"] else Model()


def _poselib() -> Any:
    return import_extra("poselib", "bench")
