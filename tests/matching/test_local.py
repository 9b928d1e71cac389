"""The kernels that look at a match's surroundings, and the public functions on top of them."""

import numpy as np
import pytest
from pictures import rotation, texture, warped

import covaria
from covaria import CovariaError, Features, Scene
from covaria.imaging.gradients import gaussian_window
from covaria.imaging.patches import sample_patches
from covaria.matching.local.correlation import SHIFTS, SIZE, find_peaks
from covaria.matching.local.maps import as_frames, refitted_maps, sampling_steps, transformed
from covaria.matching.local.support import Agreement, count_support

LINEAR = rotation(0.5) @ np.diag([1.1, 0.8])
IMAGE = texture(200, 200)
VIEW, TRUTH = warped(IMAGE, LINEAR)
POINTS = np.mgrid[70:131:12, 70:131:12].reshape(2, -1).T + 0.3
TRUE_POINTS = POINTS @ LINEAR.T + TRUTH[:, 2]


def naive_support(points_a, points_b, maps, agreement, votes):
    support = np.zeros(len(maps))
    for one, other in np.ndindex(len(maps), len(maps)):
        in_a, in_b = points_a[other] - points_a[one], points_b[other] - points_b[one]
        support[one] += votes[other] * (
            min(np.hypot(*in_a), np.hypot(*in_b)) >= agreement.least_distance
            and np.hypot(*(in_b - maps[one] @ in_a)) <= agreement.position * np.hypot(*in_b)
            and np.linalg.norm(np.linalg.solve(maps[one], maps[other]) - np.eye(2)) <= agreement.map
        )
    return support


@pytest.mark.parametrize(("count", "mirror"), [(0, 1), (1, 1), (9, 1), (61, 1), (61, -1)])
def test_support_equals_its_definition(count, mirror):
    random = np.random.default_rng(count)
    linear = LINEAR * [mirror, 1]
    points_a = random.random((count, 2)) * (90, 40)
    points_b = points_a @ linear.T + random.normal(0, 3, (count, 2))
    maps, votes = linear + random.normal(0, 0.2, (count, 2, 2)), random.random(count)
    matches, everyone = (points_a, points_b, maps), Agreement(neighbours=count)
    expected = naive_support(*matches, everyone, votes)
    assert count_support(*matches, everyone, votes) == pytest.approx(expected, abs=1e-4)
    assert count < 9 or expected.any()


@pytest.mark.parametrize("extent", [(500, 400), (5000, 0)])
def test_enough_neighbours_are_asked_however_the_points_lie(extent):
    points = np.random.default_rng(0).random((400, 2)) ** 3 * extent
    maps = np.tile(np.eye(2), (400, 1, 1))
    support = count_support(points, points, maps, Agreement(neighbours=20, least_distance=0))
    assert support.min() > 20
    assert np.median(support) < 200


def test_steps_are_one_pixel_in_the_image_with_less_detail():
    maps = np.random.default_rng(0).normal(size=(50, 2, 2))
    steps = sampling_steps(maps)
    stretch = np.linalg.svd(maps, compute_uv=False)
    assert np.linalg.svd(steps, compute_uv=False)[:, ::-1] == pytest.approx(
        np.maximum(1, 1 / stretch)
    )
    assert np.linalg.svd(maps @ steps, compute_uv=False) == pytest.approx(np.maximum(1, stretch))


def test_neighbours_correct_a_rough_map():
    rough = np.tile(LINEAR @ rotation(0.2), (len(POINTS), 1, 1))
    errors = np.abs(refitted_maps(POINTS, TRUE_POINTS, rough) - LINEAR)
    assert errors.max() < np.abs(rough - LINEAR).max() / 4


def naive_scores(window, searched):
    def field(patch):
        down, along = np.gradient(patch.astype(float))
        gradients = along + 1j * down
        return gradients**2 / (abs(gradients) ** 2 + 0.5 * np.mean(abs(gradients[1:-1]) ** 2))

    weights = gaussian_window(SIZE, 8.0) / gaussian_window(SIZE, 8.0).sum()
    template = field(window) - (weights * field(window)).sum()
    parts = np.lib.stride_tricks.sliding_window_view(field(searched), (SIZE, SIZE))[:-1, :-1]
    parts = parts - (weights * parts).sum(axis=(2, 3), keepdims=True)
    products = (weights * (parts * template.conj()).real).sum(axis=(2, 3))
    variances = (weights * abs(parts) ** 2).sum(axis=(2, 3)) * (weights * abs(template) ** 2).sum()
    return products / np.sqrt(variances)


def test_correlation_finds_the_shift_under_another_tone_curve():
    a, b = Scene(IMAGE).scale_space, Scene(1 - VIEW**2).scale_space
    frames_a = as_frames(np.tile(1.5 * np.eye(2), (len(POINTS), 1, 1)), POINTS)
    frames_b, shift = transformed(frames_a, TRUTH), np.array([3.3, -4.6])
    frames_b[:, :, 2] -= frames_b[:, :, :2] @ shift
    peaks = find_peaks(a, b, frames_a, frames_b)
    assert np.abs(peaks["shift"] - shift).max() < 0.25
    assert (peaks["rival"] < 0.8 * peaks["score"]).all()

    windows = sample_patches(a, frames_a, SIZE, SIZE / 2)
    searched = sample_patches(b, frames_b, SIZE + SHIFTS, (SIZE + SHIFTS) / 2)
    expected = [naive_scores(*both).max() for both in zip(windows[:5], searched, strict=False)]
    assert peaks["score"][:5] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("view", [VIEW, 0.9 - 0.3 * VIEW], ids=["plain", "inverted"])
@pytest.mark.parametrize("maps", ["given", "from neighbours"])
def test_refinement_recovers_points_and_maps(view, maps):
    start = TRUE_POINTS + np.random.default_rng(0).uniform(-1.2, 1.2, TRUE_POINTS.shape)
    rough = np.tile(LINEAR @ rotation(0.1), (len(POINTS), 1, 1)) if maps == "given" else None
    found = covaria.refine_matches(IMAGE, POINTS, view, start, local_affines=rough)
    assert repr(found) == "Refinement(36 of 36 matches refined)"
    assert (found.points_a == POINTS).all()
    assert np.median(np.hypot(*(found.points_b - TRUE_POINTS).T)) < 0.05
    assert np.median(np.abs(found.local_affines[:, :, :2] - LINEAR)) < 0.02
    centres = np.einsum("nij,nj->ni", found.local_affines, np.c_[POINTS, np.ones(len(POINTS))])
    assert centres == pytest.approx(found.points_b)


def test_refinement_on_a_reduced_scene_keeps_the_original_coordinates():
    found = covaria.refine_matches(Scene(IMAGE, max_size=120), POINTS, VIEW, TRUE_POINTS + 0.8)
    assert np.median(np.hypot(*(found.points_b - TRUE_POINTS).T)) < 0.1


def test_matches_that_cannot_be_refined_stay_as_they_are():
    noise = np.random.default_rng(0).random(IMAGE.shape)
    for other, points in (noise, POINTS), (0 * IMAGE, POINTS), (IMAGE, POINTS + 1e6):
        found = covaria.refine_matches(IMAGE, POINTS, other, points)
        assert not found.refined.any()
        assert (found.points_b == points).all()
    assert covaria.refine_matches(IMAGE, [], VIEW, []).points_b.shape == (0, 2)


@pytest.mark.parametrize("has_frames", [True, False])
def test_the_filter_keeps_two_surfaces_and_drops_the_rest(has_frames):
    random = np.random.default_rng(0)
    frames_a = as_frames(np.tile(5 * np.eye(2), (600, 1, 1)), random.random((600, 2)) * 800)
    is_left = frames_a[:, :1, 2:] < 400
    other = np.array([[1.4, 0, -300], [0, 1.3, 50]])
    frames_b = np.where(is_left, transformed(frames_a, TRUTH), transformed(frames_a, other))
    frames_b[360:] = frames_b[random.permutation(600)[:240]]
    a, b = (Features(frames, np.zeros(600), None) for frames in (frames_a, frames_b))
    kept = covaria.filter_matches(*((a, b) if has_frames else (a.centres, b.centres))).pairs[:, 0]
    assert (kept < 360).sum() > 350
    assert (kept >= 360).sum() < 30


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"b": POINTS[:3]}, "row i matches row i"),
        ({"b": POINTS.T}, r"b must be Features or \(n, 2\) points"),
        ({"b": POINTS * np.nan}, "finite"),
        ({"matches": [[0, 99]]}, "do not belong"),
        ({"local_affines": np.zeros((36, 2, 2))}, "invertible"),
        ({"local_affines": np.eye(2)}, r"\(36, 2, 2\)"),
        ({"least_support": 0}, "least_support"),
    ],
)
def test_bad_arguments_are_named(arguments, message):
    with pytest.raises(CovariaError, match=message):
        covaria.filter_matches(**{"a": POINTS, "b": POINTS} | arguments)
