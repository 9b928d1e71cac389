"""`match_images`: each pass on a view that needs it, and what must not count as related."""

import json

import numpy as np
import pytest
from pictures import rotation, warped
from PIL import Image, ImageDraw, ImageFont, ImageOps
from skimage import data as photos

import covaria
from covaria import CovariaError
from covaria.benchmark import rendered_scene
from covaria.benchmark.homographies import map_points
from covaria.imaging.warping import warp
from covaria.matching.passes.nearest import Conditions, nearest_matches
from covaria.matching.passes.tilted import tilted_matches
from covaria.matching.side import Side

PHOTO = covaria.read_image(photos.astronaut())[:320, 60:380]
GRID = np.mgrid[100:221:30, 100:221:30].reshape(2, -1).T.astype(float)


def error(found, truth, points=GRID):
    """The mean distance from where an affine map puts some points."""
    expected = points @ truth[:2, :2].T + truth[:2, 2]
    return np.hypot(*(map_points(points, found.matrix) - expected).T).mean()


def seen(linear, image=PHOTO):
    middle = (np.array(image.shape[::-1]) - 1) / 2
    truth = np.column_stack([linear, middle - linear @ middle])
    return warp(image, truth, image.shape[::-1], border=0.5), truth


def picture(name, size=(320, 240)):
    return Image.fromarray(getattr(photos, name)()).convert("L").resize(size)


def stamped(image, text="CAM01  2024-05-01 12:07", left=5):
    image = image.copy()
    pen, (width, height) = ImageDraw.Draw(image), image.size
    pen.rectangle((0, height - 22, width, height), fill=0)
    pen.text((left, height - 20), text, fill=255, font=ImageFont.load_default(16))
    return image


@pytest.mark.parametrize(
    ("linear", "tone", "name", "tolerance"),
    [
        (rotation(2.0) * 0.8, lambda grey: grey, "affine", 0.05),
        (np.diag([0.9, 0.9]), lambda grey: 1 - grey**0.5, "upright", 0.2),
        (rotation(0.4) @ np.diag([-0.9, 0.9]), lambda grey: grey, "mirrored", 0.05),
        (rotation(2.0), lambda grey: 1 - grey, "turned", 0.2),
    ],
    ids=["plain", "inverted", "mirrored", "inverted and turned"],
)
def test_each_pass_solves_its_kind_of_pair(linear, tone, name, tolerance):
    view, truth = seen(linear)
    found = covaria.match_images(PHOTO, tone(view.clip(0, 1)), "affine")
    assert found.pass_name == name
    assert error(found, truth) < tolerance
    assert f"{len(found.matches)} of {len(found.candidates)} matches" in repr(found)

    # Every field describes the same matches.
    rows_a, rows_b = found.matches.pairs.T
    assert (found.candidates.pairs[found.inliers] == found.matches.pairs).all()
    assert found.points_a == pytest.approx(found.a.centres[rows_a])
    assert np.median(np.hypot(*(found.points_b - found.b.centres[rows_b]).T)) < 2
    misses = map_points(found.points_a, found.matrix) - found.points_b
    assert found.errors == pytest.approx(np.hypot(*misses.T))
    assert np.median(found.local_affines[:, :, :2], axis=0) == pytest.approx(linear, abs=0.05)
    assert np.isfinite(found.matches.distances).all()


def test_simulated_tilts_match_a_plane_that_is_oblique_in_both_images():
    photo = covaria.read_image(photos.astronaut())
    (narrow, to_narrow), (flat, to_flat) = (
        seen(np.diag(squeeze), photo) for squeeze in ([1 / 5, 1], [1, 1 / 5])
    )
    a, b = (Side(covaria.extract(view), covaria.Scene(view)) for view in (narrow, flat))

    def right_matches(found):
        in_photo = (found.points_a - to_narrow[:, 2]) * (5, 1)
        return (np.hypot(*(in_photo * (1, 1 / 5) + to_flat[:, 2] - found.points_b).T) < 5).sum()

    plain = right_matches(nearest_matches(a.features, b.features, Conditions()))
    assert right_matches(tilted_matches(a, b, a.features, b.features)) > max(50, 10 * plain)


def test_an_extreme_view_is_solved_by_the_tilted_pass(data):
    folder = data / "hard-pairs" / "evd"
    (pair,) = (one for one in json.loads((folder / "pairs.json").read_text()) if "girl" in one["a"])
    found = covaria.match_images(folder / pair["a"], folder / pair["b"])
    points_a, points_b = np.hsplit(np.array(pair["points"]), 2)
    assert found.pass_name == "tilted"
    assert np.median(np.hypot(*(map_points(points_a, found.matrix) - points_b).T)) < 3


@pytest.mark.parametrize("view", [1 - PHOTO, PHOTO[:, ::-1]], ids=["inverted", "mirrored"])
def test_the_quick_effort_stops_after_the_first_pass(view):
    found = covaria.match_images(PHOTO, view, effort="quick")
    assert not found
    assert (found.pass_name, found.points_a.shape, found.rotation) == (None, (0, 2), None)


def test_a_symmetric_scene_is_not_taken_for_its_mirror_image():
    symmetric = np.hstack([PHOTO[:, :160], PHOTO[:, 159::-1]])
    view, truth = warped(symmetric, rotation(0.2))
    assert error(covaria.match_images(symmetric, view.clip(0, 1)), truth) < 0.1


def test_refined_points_are_far_more_exact_than_the_regions_centres():
    view, truth = seen(rotation(0.3) @ np.diag([0.9, 0.7]))
    found = covaria.match_images(PHOTO, view, effort="quick")
    features = [covaria.extract(image) for image in (PHOTO, view)]
    plain = covaria.match_images(*features)
    assert plain.a is features[0]
    assert (plain.points_b == features[1].centres[plain.matches.pairs[:, 1]]).all()
    refined, unrefined = (
        np.median(np.hypot(*(one.points_a @ truth[:, :2].T + truth[:, 2] - one.points_b).T))
        for one in (found, plain)
    )
    assert refined < 0.08 < unrefined / 2


def test_intrinsics_give_the_pose(tmp_path):
    truth = rendered_scene(tmp_path, views=2, sweep=15).pairs[0].truth
    views, cameras = (tmp_path / "view0.png", tmp_path / "view1.png"), (truth.a.K, truth.b.K)
    found = covaria.match_images(*views, "essential", intrinsics=cameras)
    translation = truth.b.t - truth.rotation @ truth.a.t
    assert found.rotation == pytest.approx(truth.rotation, abs=0.002)
    assert found.translation == pytest.approx(translation / np.linalg.norm(translation), abs=0.005)
    rays_a, rays_b = (
        np.c_[points, np.ones(len(points))] @ np.linalg.inv(camera).T
        for points, camera in zip((found.points_a, found.points_b), cameras, strict=True)
    )
    assert np.median(np.abs(np.einsum("ni,ij,nj->n", rays_b, found.matrix, rays_a))) < 2e-4
    shared = covaria.match_images(*views, "essential", intrinsics=truth.a.K, workers=4)
    assert (shared.matrix == found.matrix).all()


@pytest.mark.parametrize("as_features", [False, True])
def test_masks_choose_between_two_motions(as_features):
    view = np.vstack([np.roll(PHOTO[:200], 10, axis=1), np.roll(PHOTO[200:], -25, axis=1)])
    mask = np.zeros(PHOTO.shape, bool)
    mask[210:] = True
    images = [covaria.extract(one) if as_features else one for one in (PHOTO, view)]
    for masks in (mask, None), (None, mask):
        found = covaria.match_images(*images, "similarity", masks=masks)
        assert found.matrix[:2] @ [160, 260, 1] == pytest.approx([135, 260], abs=0.2)
        assert (found.points_b if masks[0] is None else found.points_a)[:, 1].min() >= 209.5


@pytest.mark.parametrize(
    ("model", "size", "left"),
    [("homography", (320, 240), 5), ("fundamental", (280, 260), 5), ("affine", (320, 240), 60)],
)
def test_a_caption_does_not_relate_two_photographs(model, size, left):
    first = stamped(picture("coffee"))
    second = stamped(picture("chelsea", size), "CAM01  2024-05-01 12:52", left)
    assert not covaria.match_images(first, second, model)


def test_a_caption_does_not_relate_features_either():
    a, b = (covaria.extract(stamped(picture(name))) for name in ("coffee", "chelsea"))
    matches = covaria.match(a, b)
    assert covaria.verify(a.centres, b.centres, matches)  # Points alone do not show a frame.
    assert not covaria.verify(a, b, matches)
    assert not covaria.match_images(a, b)


@pytest.mark.parametrize("shift", [0, 40])
def test_a_caption_does_not_hide_a_true_relation(shift):
    scene = picture("chelsea", (360, 240))
    first, second = scene.crop((shift, 0, 320 + shift, 240)), scene.crop((0, 0, 320, 240))
    found = covaria.match_images(stamped(first), stamped(ImageOps.invert(second)), "similarity")
    assert error(found, np.array([[1, 0, shift], [0, 1, 0]])) < 0.3


@pytest.mark.parametrize("corner", [(100, 60), (10, 110)], ids=["same place", "elsewhere"])
def test_a_picture_hung_in_another_room_stays_related(corner):
    rooms, hung = [picture("coffee"), picture("chelsea")], picture("astronaut", (110, 110))
    rooms[0].paste(hung, (100, 60))
    rooms[1].paste(hung, corner)
    found = covaria.match_images(*rooms, "similarity")
    assert found.matrix[:2] @ [100, 60, 1] == pytest.approx(corner, abs=0.5)


def test_a_narrow_overlap_stays_related():
    whole = photos.astronaut()[100:400]
    found = covaria.match_images(whole[:, :270], whole[:, 230:], "similarity")
    assert found.matrix[:2] @ [250, 150, 1] == pytest.approx([20, 150], abs=0.3)


@pytest.mark.parametrize("shape", [(1, 1), (3, 200), (40, 40)])
def test_tiny_and_flat_images_are_unrelated(shape):
    noise = np.random.default_rng(0).random(shape)
    assert not covaria.match_images(noise, np.zeros(shape))
    assert not covaria.match_images(PHOTO[:80, :80], noise, "fundamental")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"effort": "more"}, "unknown effort"),
        ({"model": "essential"}, "needs the cameras' intrinsics"),
        ({"intrinsics": np.eye(3)}, "are for the model 'essential'"),
        ({"model": "essential", "intrinsics": (np.eye(3), None)}, "3 × 3"),
        ({"model": "essential", "intrinsics": [[9, 0, 0], [0, 9, 0], [4, 4, 1]]}, "fx"),
        ({"masks": PHOTO}, "masks must be a pair"),
        ({"masks": (PHOTO[1:], None)}, "mask's shape"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(CovariaError, match=message):
        covaria.match_images(PHOTO, PHOTO, **options)


@pytest.mark.parametrize("name", ["bikes", "ubc"])
def test_a_building_and_its_mirror_image_get_the_mirroring_map(data, name):
    photo = covaria.read_image(data / "oxford" / name / "img1.png")
    found = covaria.match_images(photo, photo[:, ::-1], max_features=2000)
    assert error(found, np.array([[-1, 0, photo.shape[1] - 1], [0, 1, 0]])) < 0.05


@pytest.mark.parametrize(
    ("first", "second", "model"),
    [("obj49_3", "obj48_3", "fundamental"), ("obj49_t1", "obj6_1", "homography")],
)
def test_rows_of_like_windows_do_not_relate_two_buildings(data, first, second, model):
    a, b = (next(data.glob(f"search/buildings/*/{name}.jpg")) for name in (first, second))
    assert not covaria.match_images(a, b, model)
