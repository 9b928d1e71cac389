"""`classic:NAME` is the published algorithm."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pictures import blob, texture
from scipy import ndimage
from scipy.spatial import KDTree
from skimage.data import camera

import covaria
from covaria.detectors import DifferenceOfGaussians, Mser, ShapeAdaptation
from covaria.detectors.registry import CLASSIC_DETECTORS
from covaria.extraction.resolver import as_detector
from covaria.features import circular_frames
from covaria.imaging import scale_space

PHOTO = camera()[70:370, 130:430]
DEPARTING = [f"classic:{name}" for name, preset in CLASSIC_DETECTORS.items() if preset != name]


def rows(regions):
    return np.column_stack([regions.centres, regions.radii / 3])


def share_found(wanted, found):
    """Within 1 px, and a quarter in scale."""
    near = KDTree(found[:, :2]).query_ball_point(wanted[:, :2], 1)
    ratios = (found[some, 2] / sigma for some, sigma in zip(near, wanted[:, 2], strict=True))
    return np.mean([(np.abs(each - 1) < 0.25).any() for each in ratios])


def slow_first_octave(image):
    """Lowe's steps on the doubled image, one extremum at a time: rows of x, y, σ and |D|."""
    doubled = ndimage.map_coordinates(image, np.indices(2 * np.array(image.shape) - 1) / 2, order=1)
    sigmas = 1.6 * 2 ** (np.arange(6) / 3)
    levels = [ndimage.gaussian_filter(doubled, np.sqrt(s**2 - 1), mode="nearest") for s in sigmas]
    dog = np.abs(np.diff(levels, axis=0))
    is_extremum = (dog == ndimage.maximum_filter(dog, 3)) & (dog > 0.02)
    axes, found = np.eye(3, dtype=int), []
    for at in np.argwhere(is_extremum[1:-1, 20:-20, 20:-20]) + np.array([1, 20, 20]):
        d = dog[tuple(slice(index - 1, index + 2) for index in at)]
        slope = np.array([d[*1 + a] - d[*1 - a] for a in axes]) / 2
        hessian = np.diag([d[*1 + a] + d[*1 - a] - 2 * d[1, 1, 1] for a in axes])
        for i, j in (0, 1), (0, 2), (1, 2):
            both, opposed = axes[i] + axes[j], axes[i] - axes[j]
            mixed = d[*1 + both] + d[*1 - both] - d[*1 + opposed] - d[*1 - opposed]
            hessian[i, j] = hessian[j, i] = mixed / 4
        step, spatial = -np.linalg.solve(hessian, slope), hessian[1:, 1:]
        if np.trace(spatial) ** 2 < 11**2 / 10 * np.linalg.det(spatial):
            level, y, x = at + step
            found.append([x / 2, y / 2, 0.8 * 2 ** (level / 3), d[1, 1, 1] + slope @ step / 2])
    return np.array(found)


def test_dog_equals_lowes_steps_taken_slowly():
    image = PHOTO[40:200, 40:200] / 255
    expected, found = slow_first_octave(image), covaria.detect(image, "classic:dog")
    apart, nearest = KDTree(rows(found)).query(expected[:, :3])
    assert len(expected) > 40
    assert np.mean(apart < 0.02) > 0.9
    assert np.median(np.abs(found.response[nearest] / expected[:, 3] - 1)) < 0.005


def test_dog_and_sift_agree_with_opencvs():
    cv2 = pytest.importorskip("cv2")
    points = cv2.SIFT.create(enable_precise_upscale=True).detect(camera())
    theirs = np.array([(*point.pt, point.size / 2, np.radians(point.angle)) for point in points])
    places = np.unique(theirs[:, :3], axis=0)
    ours = covaria.detect(camera(), "classic:dog", max_features=2 * len(places))
    assert share_found(places, rows(ours)) > 0.93
    assert share_found(rows(ours[: len(places) // 2]), places) > 0.8

    frames = covaria.extract(camera(), "classic:dog", "classic:sift").frames
    directions = frames[:, :, 0] / np.linalg.norm(frames[:, :, 0], axis=1, keepdims=True)
    wanted = np.column_stack([theirs[:, :2], 4 * np.cos(theirs[:, 3]), 4 * np.sin(theirs[:, 3])])
    apart, _ = KDTree(np.hstack([frames[:, :, 2], 4 * directions])).query(wanted)
    assert np.mean(apart < 1) > 0.75  # 1 px, or 14°


def test_hessian_affine_agrees_with_mikolajczyks_regions(data):
    image = covaria.Scene(data / "oxford/graf/img1.png")
    his = covaria.read_features(data / "regions/graf-img1.hesaff", "oxford", image_size=image.size)
    ours = covaria.detect(image, "classic:hessian-affine", max_features=len(his))
    # pyhesaff has 0.25 and VLFeat 0.17: see benchmarks/results/classics.md.
    assert covaria.repeatability(his, ours, np.eye(3), "oxford").score > 0.3


def test_tiles_do_not_change_the_doubled_octave(monkeypatch):
    image = texture(150, 130)
    whole = covaria.detect(image, "classic:dog")
    monkeypatch.setattr(scale_space, "_groups", scale_space._groups.__wrapped__)
    monkeypatch.setattr(scale_space, "_TILE_SIZE", (100, 70))
    monkeypatch.setattr(scale_space, "_GROUP_PIXELS", 10_000)
    tiled = covaria.detect(image, "classic:dog")
    assert len(tiled) == len(whole) > 100
    assert KDTree(whole.centres).query(tiled.centres)[0].max() < 0.01


def test_the_doubled_octave_finds_a_blob_too_small_for_the_others():
    image = blob((60, 70), (31.3, 27.8), (1.3, 1.3))
    found = covaria.detect(image, DifferenceOfGaussians(doubled=True, discount=False))
    assert_allclose(rows(found)[0], [31.3, 27.8, 1.3], atol=0.1)


@pytest.mark.parametrize(
    ("name", "response"), [("log", 1 / 2), ("hessian-laplace", 1 / 16), ("dog", np.log(2) / 6)]
)
def test_the_response_is_the_formula_on_intensities_from_0_to_1(name, response):
    image = blob((120, 120), (60, 60), (5, 5))
    assert_allclose(covaria.detect(image, f"classic:{name}").response[0], response, rtol=0.06)
    assert len(covaria.detect(image / 100, f"classic:{name}")) == 0


@pytest.mark.parametrize("angle", [0, 0.5, 2.2])
def test_plain_second_moments_give_a_blobs_axes(angle):
    image = blob((200, 200), (99.4, 100.2), (10, 5), angle)
    frame = covaria.detect(image, "classic:hessian-affine").frames[0, :, :2]
    directions, (long, short), _ = np.linalg.svd(frame)
    assert long / short == pytest.approx(2, abs=0.15)
    assert abs(directions[:, 0] @ [np.cos(angle), np.sin(angle)]) > 0.999


def test_one_plain_round_is_the_inverse_root_of_the_second_moments():
    image = ndimage.gaussian_filter(np.random.default_rng(0).random((200, 200)), (5, 8))
    image, sigma = (image - image.min()) / np.ptp(image), 8
    down, along = np.gradient(ndimage.gaussian_filter(image, 0.7 * sigma))
    window = blob(image.shape, (100, 100), (1.4 * sigma, 1.4 * sigma))
    moments = np.einsum("iyx,jyx,yx->ij", [along, down], [along, down], window)
    circle = covaria.Features(circular_frames([[100, 100]], 3 * sigma), [1], None)
    one_round = ShapeAdaptation(plain=True, tolerance=100)
    shape = covaria.adapt_shapes(image, circle, one_round).frames[0, :, :2]
    assert np.linalg.cond(moments) > 3
    assert np.linalg.cond(shape.T @ moments @ shape) < 1.15  # The patch has few samples.


def test_mser_keeps_a_region_that_reaches_the_border():
    image = np.ones((60, 80))
    image[20:40, :30] = 0
    assert len(covaria.detect(image, Mser(polarity="dark"))) == 0
    method = as_detector("classic:mser(polarity=dark)")
    found = covaria.detect(image, method)
    assert_allclose(found.centres, [[14.5, 29.5]])
    x, y = method.pixels(image, found)[0].pixels.T
    assert len(x) == 600
    assert not image[y, x].any()


def test_ibr_doubles_its_ellipses_and_harris_follows_its_largest_response():
    assert (
        covaria.detect(PHOTO, "classic:ibr").radii[0] == 2 * covaria.detect(PHOTO, "ibr").radii[0]
    )
    response = covaria.detect(PHOTO, "classic:harris").response
    assert 0.01 <= response[-1] / response[0] < 0.011


@pytest.mark.parametrize("name", DEPARTING)
def test_budgets_masks_and_tiny_or_flat_images(name):
    everything = covaria.detect(PHOTO, name)
    assert (np.diff(everything.response) <= 0).all()
    assert_array_equal(covaria.detect(PHOTO, name, max_features=25).frames, everything.frames[:25])
    masked = covaria.detect(PHOTO, name, max_features=10, mask=np.indices(PHOTO.shape)[1] >= 100)
    assert len(masked) == 10
    assert masked.centres[:, 0].min() >= 99.5
    assert len(covaria.extract(np.full((40, 50), 0.3), name, "classic:sift")) == 0
    for height, width in (1, 1), (1, 9), (9, 1), (2, 2), (3, 17), (17, 5):
        found = covaria.extract(PHOTO[100 : 100 + height, 100 : 100 + width], name, "classic:sift")
        assert found.image_size == (width, height)


def test_options_override_the_papers_and_unknown_names_are_listed():
    method = as_detector("classic:dog(threshold=0.03)")
    assert (method.threshold, method.doubled) == (0.03, True)
    with pytest.raises(covaria.CovariaError, match=r"'classic:surf'.*classic:dog"):
        as_detector("classic:surf")
