"""`estimate`: from matches in pixels to a model in pixels."""

import math
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.errors import look_up, require
from covaria.matching.estimation.consensus import MOST_HYPOTHESES, Search
from covaria.matching.estimation.models import ESSENTIAL, MODELS, PLANAR
from covaria.matching.estimation.problem import Problem

_MIRROR = np.diag([-1.0, 1.0, 1.0])


class Estimate(NamedTuple):
    """A model, and how each match fits it."""

    matrix: Array  # (3, 3) in pixels; for "essential" the fundamental matrix K_b⁻ᵀ E K_a⁻¹
    inliers: Array  # (n,) booleans: errors ≤ threshold
    errors: Array  # (n,) as `model_errors` gives them, or infinite where no real scene could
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
    most_hypotheses: int = MOST_HYPOTHESES,
) -> Estimate | None:
    """Fit a model to matches, of which many may be wrong.

    Args:
        model: "similarity", "affine", "homography", "fundamental" or "essential".
        points_a, points_b: (n, 2) each, with the most trusted matches first.
        local_affines: (n, 2, 2) maps from around each point in `a` to `b`, or None. If most of
            them mirror, so does a planar model.
        threshold: The largest error of an inlier, in pixels.
        seed: One seed always gives the same result.
        intrinsics: The two cameras' matrices K, for "essential".
        weights: (n,) relative inverse variances of the points.
        most_hypotheses: Give up after so many.

    Returns:
        The model that most matches agree with, or None if there are too few to find one.
    """
    kind, count = look_up("model", model, MODELS), len(points_a)
    if count < kind.points_needed:
        return None
    if kind.family == ESSENTIAL:
        require(intrinsics is not None, "an essential matrix needs the cameras' intrinsics")
        to_a, to_b = np.linalg.inv(np.asarray(intrinsics, np.float64))
    else:
        to_a, to_b = _normalisation(points_a), _normalisation(points_b)
    maps = np.empty((0, 2, 2))
    if local_affines is not None:
        if kind.family == PLANAR and _mostly_mirror(local_affines):
            to_b = _MIRROR @ to_b
        # M ↦ B M A⁻¹ is one matrix product on the four entries, which is far quicker than n.
        change = np.kron(to_b[:2, :2], np.linalg.inv(to_a[:2, :2]).T)
        maps = (local_affines.reshape(count, 4) @ change.T).reshape(count, 2, 2)

    random = np.random.default_rng(seed)
    order = random.permutation(count)
    by_rank = np.empty(count, np.intp)
    by_rank[order] = np.arange(count)
    points = np.vstack([_moved(to_a, points_a), _moved(to_b, points_b)])
    problem = Problem(
        family=kind.family,
        generators=kind.generators,
        points=points.take(order, axis=1),
        maps=maps.take(order, axis=0) if len(maps) else maps,
        weights=np.ones(count) if weights is None else weights[order] / np.float64(weights.mean()),
        pixels_a=_pixels_a_unit(to_a),
        pixels_b=_pixels_a_unit(to_b),
        threshold=float(threshold),
    )
    found = Search(kind, problem, by_rank, random).run(most_hypotheses)
    if found is None:
        return None

    if kind.family == PLANAR:
        matrix = np.linalg.solve(to_b, found.matrix.reshape(3, 3) @ to_a)
        matrix /= matrix[2, 2] or 1
    else:
        matrix = to_b.T @ found.matrix.reshape(3, 3) @ to_a
        matrix /= np.linalg.norm(matrix)
    errors = model_errors(model, matrix, points_a, points_b)
    errors[~np.isfinite(found.squares[by_rank])] = np.inf  # behind a camera, or folded over
    if found.pose is None:
        return Estimate(matrix, errors <= threshold, errors)
    columns, translation = found.pose
    return Estimate(matrix, errors <= threshold, errors, np.array(columns).T, np.array(translation))


def model_errors(model: str, matrix: Array, points_a: Array, points_b: Array) -> Array:
    """Return (n,) distances in pixels of `b`: from the mapped point, or from the epipolar line."""
    x, y, w = matrix[:, :2] @ points_a.T + matrix[:, 2:]
    xb, yb = points_b.T
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        if MODELS[model].family == PLANAR:
            return np.sqrt((x / w - xb) ** 2 + (y / w - yb) ** 2)
        return np.abs(x * xb + y * yb + w) / np.sqrt(x * x + y * y)


def _normalisation(points: Array) -> Array:
    """Hartley's map: the points' mean goes to the origin, and their deviation becomes 1."""
    x, y = points.T
    deviation = math.sqrt(x.var() + y.var()) or 1.0
    return np.array([[1, 0, -x.mean()], [0, 1, -y.mean()], [0, 0, deviation]]) / deviation


def _moved(transform: Array, points: Array) -> Array:
    """(2, n) points after an affine map."""
    return transform[:2, :2] @ points.T + transform[:2, 2:]


def _pixels_a_unit(to_units: Array) -> float:
    return 1 / math.sqrt(abs(to_units[0, 0] * to_units[1, 1]))


def _mostly_mirror(maps: Array) -> bool:
    mirrors = maps[:, 0, 0] * maps[:, 1, 1] < maps[:, 0, 1] * maps[:, 1, 0]
    return bool(2 * mirrors.sum() > len(maps))
