import numpy as np
import pytest
from numpy.testing import assert_allclose
from pictures import rotation
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation

from covaria.matching.estimation import estimate, model_errors

K = np.array([[900.0, 0, 400], [0, 900, 300], [0, 0, 1]])
PLANAR = {
    "similarity": np.vstack([np.column_stack([1.4 * rotation(2.5), [900, 200]]), [0, 0, 1]]),
    "affine": np.array([[0.4, 0.7, 30], [-0.3, 1.2, 90], [0, 0, 1]]),
    "homography": np.array([[0.9, -0.4, 120], [0.3, 1.1, -60], [4e-4, -2e-4, 1]]),
}


def mapped(matrix, points):
    lifted = np.insert(points, 2, 1, axis=1) @ matrix.T
    return lifted[:, :2] / lifted[:, 2:]


def matches(transfer, right, wrong, random, noise=0.3, map_noise=0.08):
    """Points, and maps by finite differences. The right matches come last, the worst order."""
    a = random.uniform(0, [800, 600], (right, 2))
    b = transfer(a)
    maps = np.stack([transfer(a + step) - b for step in 1e-3 * np.eye(2)], axis=2) / 1e-3
    maps = maps @ (np.eye(2) + random.normal(0, map_noise, maps.shape))
    turns = np.array([rotation(angle) for angle in random.uniform(0, 7, wrong)]).reshape(-1, 2, 2)
    return (
        np.vstack([random.uniform(0, [800, 600], (wrong, 2)), a]),
        np.vstack(
            [random.uniform(b.min(0), b.max(0), (wrong, 2)), b + random.normal(0, noise, b.shape)]
        ),
        np.vstack([turns, maps]),
    )


def view(turn, shift, depth):
    """Where a second camera sees the surface that has this depth at each pixel of the first."""

    def transfer(points):
        rays = np.insert(points, 2, 1, axis=1) @ np.linalg.inv(K).T
        seen = (rays * depth(*points.T)[:, None] @ turn.T + shift) @ K.T
        return seen[:, :2] / seen[:, 2:]

    return transfer


def hills(x, y):
    return 6 + np.sin(x / 150) + np.cos(y / 110)


def random_pose(random):
    turn = Rotation.from_rotvec(random.normal(0, [0.2, 0.2, 1.5])).as_matrix()
    return turn, np.array([0, 0, 6]) - turn @ [0, 0, 6] + random.normal(0, 0.7, 3)


def degrees_apart(found, turn, shift):
    between_turns = Rotation.from_matrix(found.rotation @ turn.T).magnitude()
    between_shifts = np.arccos(min(found.translation @ shift / np.linalg.norm(shift), 1))
    return np.degrees(max(between_turns, between_shifts))


@pytest.mark.parametrize("model", PLANAR)
@pytest.mark.parametrize("mirror", [1, -1])
def test_one_frame_finds_a_plane_among_97_percent_wrong_matches(model, mirror):
    truth = np.diag([mirror, 1, 1]) @ PLANAR[model]
    a, b, maps = matches(lambda p: mapped(truth, p), 30, 970, np.random.default_rng(0))
    maps[:970] = np.diag([mirror, 1]) @ maps[:970]
    found = estimate(model, a, b, maps, threshold=3, seed=0)
    assert found.inliers[970:].all()
    assert model_errors(model, found.matrix, a[970:], mapped(truth, a[970:])).max() < 0.6


@pytest.mark.parametrize("model", PLANAR)
@pytest.mark.parametrize("frames", ["none", "wrong"])
def test_points_suffice(model, frames):
    a, b, maps = matches(lambda p: mapped(PLANAR[model], p), 100, 100, np.random.default_rng(1), 0)
    maps = None if frames == "none" else np.tile(maps[:100], (2, 1, 1))
    found = estimate(model, a, b, maps, threshold=1, seed=0)
    assert_allclose(found.matrix, PLANAR[model], atol=1e-6)


def test_the_final_fit_is_the_least_of_its_loss():
    """Against SciPy, under Cauchy's loss at the spread that the errors show."""
    a, b, maps = matches(
        lambda p: mapped(PLANAR["homography"], p), 300, 0, np.random.default_rng(2)
    )
    found = estimate("homography", a, b, maps, threshold=3, seed=0)

    spread = 2.5 * np.median(found.errors)

    def matrix_of(entries):
        return np.append(entries, 1).reshape(3, 3)

    def residuals(entries):
        """Offsets whose squared lengths are the losses."""
        offsets = mapped(matrix_of(entries), a) - b
        squares = (offsets**2).sum(axis=1, keepdims=True) / spread**2
        return (offsets * np.sqrt(np.log1p(squares) / squares)).ravel()

    start = PLANAR["homography"].ravel()[:8]
    best = least_squares(residuals, start, jac="cs", x_scale="jac", ftol=1e-14).x
    assert np.abs(mapped(matrix_of(best), a) - mapped(found.matrix, a)).max() < 1e-4


@pytest.mark.parametrize("seed", range(8))
def test_a_pose_among_wrong_matches(seed):
    random = np.random.default_rng(seed)
    turn, shift = random_pose(random)
    a, b, maps = matches(view(turn, shift, hills), 150, 350, random)
    found = estimate("essential", a, b, maps, threshold=2, seed=0, intrinsics=(K, K))
    # The noise in a translation's direction falls with the baseline's length.
    assert degrees_apart(found, turn, shift) < 0.4 / np.linalg.norm(shift)
    assert_allclose(found.rotation @ found.rotation.T, np.eye(3), atol=1e-9)
    essential = np.cross(np.eye(3), found.translation) @ found.rotation
    assert abs(np.corrcoef((K.T @ found.matrix @ K).ravel(), essential.ravel())[0, 1]) > 1 - 1e-9

    found = estimate("fundamental", a, b, maps, threshold=2, seed=0)
    assert found.inliers[350:].mean() > 0.97
    assert np.linalg.svd(K.T @ found.matrix @ K)[1][2] < 1e-9


@pytest.mark.parametrize("seed", range(4))
def test_a_dominant_plane_does_not_hide_the_epipole(seed):
    random = np.random.default_rng(seed)
    turn, shift = random_pose(random)
    wall, posts = (
        view(turn, shift, d) for d in (lambda x, y: 8 + 0 * x, lambda x, y: hills(x, y) - 1)
    )
    parts = matches(wall, 600, 60, random), matches(posts, 15, 0, random)
    found = estimate("fundamental", *map(np.vstack, zip(*parts, strict=True)), threshold=2, seed=0)
    unseen = random.uniform(0, [800, 600], (100, 2))
    assert np.median(model_errors("fundamental", found.matrix, unseen, posts(unseen))) < 0.6


def test_matches_behind_the_cameras_are_no_inliers():
    random = np.random.default_rng(0)
    turn, shift = np.eye(3), np.array([1.0, 0, 0])
    ahead = matches(view(turn, shift, hills), 80, 0, random)
    behind = matches(view(turn, shift, lambda x, y: -hills(x, y)), 20, 0, random)
    a, b, maps = map(np.vstack, zip(ahead, behind, strict=True))
    found = estimate("essential", a, b, maps, threshold=2, seed=0, intrinsics=(K, K))
    assert found.inliers.tolist() == [True] * 80 + [False] * 20


def test_exact_points_count_for_more():
    random = np.random.default_rng(3)
    truth = PLANAR["homography"]
    a, b, maps = matches(lambda p: mapped(truth, p), 400, 0, random, noise=0)
    deviations = np.where(np.arange(400) % 10, 1.0, 0.02)
    noisy = b + random.normal(size=b.shape) * deviations[:, None]
    plain, weighted = (
        estimate("homography", a, noisy, maps, threshold=3, seed=0, weights=weights).matrix
        for weights in (None, deviations**-2)
    )
    assert np.abs(mapped(weighted, a) - b).mean() < 0.3 * np.abs(mapped(plain, a) - b).mean()


@pytest.mark.parametrize("model", [*PLANAR, "fundamental", "essential"])
@pytest.mark.parametrize("count", [0, 1, 2, 5, 7, 9, 40])
def test_degenerate_matches_give_none_or_a_finite_model(model, count):
    line = np.arange(count)[:, None] * [3.0, 2.0]
    scattered = np.random.default_rng(count).uniform(0, 500, (count, 2))
    for a, b in [(line, line), (0 * line, 0 * line), (scattered, 0 * line), (scattered, scattered)]:
        maps = np.tile(np.eye(2), (count, 1, 1))
        options = {"threshold": 2, "seed": 0, "intrinsics": (K, K), "most_hypotheses": 100}
        found = estimate(model, a, b, maps, **options)
        assert found is None or np.isfinite(found.matrix).all()


def test_many_matches_to_one_point_are_no_homography():
    a = np.random.default_rng(0).uniform(0, 500, (60, 2))
    b = np.vstack([np.full((50, 2), 100.0), a[50:] + 7])
    found = estimate("homography", a, b, np.tile(np.eye(2), (60, 1, 1)), threshold=3, seed=0)
    assert np.flatnonzero(found.inliers).tolist() == list(range(50, 60))
