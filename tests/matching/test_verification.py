import numpy as np
import pytest
from scipy.spatial.transform import Rotation

import covaria
from covaria import CovariaError, Features, Matches
from covaria.benchmark.homographies import map_frames, map_points, points_inside, read_homography
from covaria.features import circular_frames
from covaria.matching.verification import verify

MODELS = {"homography": 4, "affine": 3, "similarity": 2, "fundamental": 7}
SIZE = (640, 480)
AFFINE = np.array([[0.8, 0.3, 20], [-0.2, 1.1, 5], [0, 0, 1]])
HOMOGRAPHY = np.vstack([AFFINE[:2], [4e-4, -2e-4, 1]])


def features(frames):
    return Features(frames, np.zeros(len(frames)), SIZE)


def scattered(count, seed):
    return circular_frames(np.random.default_rng(seed).random((count, 2)) * SIZE, 5)


def verified(first, second, *arguments, **options):
    rows = np.arange(len(first))
    matches = Matches(np.column_stack([rows, rows]), np.zeros(len(rows)))
    return verify(features(first), features(second), matches, *arguments, **options)


@pytest.mark.parametrize(("model", "truth"), [("homography", HOMOGRAPHY), ("affine", AFFINE)])
def test_a_plane_is_found_among_wrong_matches(model, truth):
    first = scattered(120, 0)
    second = np.concatenate([map_frames(first[:30], truth), scattered(90, 1)])
    found = verified(first, second, model)
    assert found.inliers.tolist() == [True] * 30 + [False] * 90
    centres = first[:, :, 2]
    assert map_points(centres, found.matrix) == pytest.approx(map_points(centres, truth), abs=0.01)
    near = centres[:30] + 0.5
    locally = np.einsum("nij,nj->ni", found.local_affines, np.column_stack([near, np.ones(30)]))
    assert locally == pytest.approx(map_points(near, truth), abs=0.01)


def test_a_scene_with_depth_needs_the_fundamental_matrix():
    first = scattered(100, 0)
    second = first.copy()
    second[:, 0, 2] += np.random.default_rng(1).uniform(0, 150, 100)  # disparities
    second[70:] = scattered(30, 2)
    found = verified(first, second, "fundamental")
    assert found.inliers[:70].all()
    assert found.inliers[70:].sum() <= 2
    lifted = [np.column_stack([frames[:70, :, 2], np.ones(70)]) for frames in (first, second)]
    lines = lifted[0] @ found.matrix.T
    assert np.abs((lifted[1] * lines).sum(axis=1) / np.hypot(*lines[:, :2].T)).max() < 1
    assert len(verified(first, second, "homography").matches) < 35


@pytest.mark.parametrize("model", MODELS)
@pytest.mark.parametrize("count", [0, 1, 4, 8, 30, 500])
def test_random_matches_are_unrelated(model, count):
    found = verified(scattered(count, 3), scattered(count, 4), model)
    assert not found.related
    assert (found.matrix, len(found.matches), found.local_affines.shape) == (None, 0, (0, 2, 3))
    assert found.inliers.tolist() == [False] * count


@pytest.mark.parametrize("model", MODELS)
def test_repeats_and_crowds_are_no_evidence(model):
    repeated = [scattered(MODELS[model], seed).repeat(20, axis=0) for seed in (5, 6)]
    assert not verified(*repeated, model).related
    crowd = scattered(200, 7)
    crowd[:150, :, 2] = 100 + crowd[:150, :, 2] / 30
    assert not verified(scattered(200, 8), crowd, model).related


def test_a_seed_repeats_its_result():
    first = scattered(100, 0)
    second = map_frames(first, HOMOGRAPHY)
    second[:, :, 2] += np.random.default_rng(0).normal(0, 1.5, (100, 2))
    assert (verified(first, second, seed=3).matrix == verified(first, second, seed=3).matrix).all()


def test_bad_arguments_are_named():
    frames = scattered(9, 0)
    with pytest.raises(CovariaError, match="unknown model 'rigid'"):
        verified(frames, frames, "rigid")
    with pytest.raises(CovariaError, match="threshold"):
        verified(frames, frames, threshold=0)
    with pytest.raises(CovariaError, match="do not belong"):
        verified(frames, frames[:5])


def test_every_graf_pair_registers_and_another_scene_does_not(data):
    graf = data / "oxford" / "graf"
    a = covaria.extract(graf / "img1.png")
    grid = np.mgrid[:800:10, :640:10].reshape(2, -1).T.astype(float)
    for view in range(2, 7):
        b = covaria.extract(graf / f"img{view}.png")
        truth = map_points(grid, read_homography(graf / f"H1to{view}p"))
        found = map_points(grid, verify(a, b, covaria.match(a, b)).matrix)
        assert np.hypot(*(found - truth)[points_inside(truth, b.image_size)].T).mean() < 5
    other = covaria.extract(data / "oxford" / "boat" / "img1.png")
    for model in MODELS:
        assert not verify(a, other, covaria.match(a, other, ratio=0.95), model).related


@pytest.mark.parametrize("baseline", [0, 0.3])
def test_a_pose_without_parallax_comes_with_a_warning(baseline, caplog):
    random = np.random.default_rng(0)
    camera = np.array([[600, 0, 320], [0, 600, 240], [0, 0, 1]])
    points = random.uniform([-2, -1.5, 4], [2, 1.5, 8], (200, 3))
    turn = Rotation.from_euler("y", 8, degrees=True)
    seen = [view @ camera.T for view in (points, turn.apply(points) + np.array([baseline, 0, 0]))]
    a, b = (view[:, :2] / view[:, 2:] + random.normal(0, 0.3, (200, 2)) for view in seen)
    found = verify(a, b, model="essential", intrinsics=camera)
    assert found.rotation == pytest.approx(turn.as_matrix(), abs=0.01)
    assert ("arbitrary" in caplog.text) == (baseline == 0)
