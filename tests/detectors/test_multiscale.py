import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pictures import blob, rotation, texture, warped
from scipy.spatial import KDTree

from covaria import Features, adapt_shapes, detect, extract, match, read_image, repeatability
from covaria.detectors import HessianAffine
from covaria.features import circular_frames

BLOB_DETECTORS = ["hessian-affine", "hessian-laplace", "log", "dog"]


@pytest.mark.parametrize("detector", BLOB_DETECTORS)
@pytest.mark.parametrize("sigma", [2.6, 3.7, 6, 9.5, 15])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_blob_gives_its_centre_and_scale(detector, sigma, sign):
    regions = detect(sign * blob((200, 220), (101.3, 97.8), (sigma, sigma)), detector)
    assert_allclose(regions.centres[0], [101.3, 97.8], atol=0.03 * sigma)
    assert_allclose(regions.radii[0], 3 * sigma, rtol=0.06)
    assert (np.linalg.norm(regions.centres[1:] - [101.3, 97.8], axis=1) > sigma).all()


@pytest.mark.parametrize("sigma", [3, 5, 9])
@pytest.mark.parametrize("angle", [0, 0.5, 2.2])
def test_a_two_to_one_blob_gives_a_two_to_one_region(sigma, angle):
    image = blob((200, 200), (99.4, 100.2), (sigma * 2**0.5, sigma / 2**0.5), angle)
    directions, axes, _ = np.linalg.svd(detect(image).frames[0, :, :2])
    assert 1.9 < axes[0] / axes[1] < 2.1
    assert abs(directions[:, 0] @ [np.cos(angle), np.sin(angle)]) > 0.999


def test_the_strongest_are_kept_not_the_largest():
    small, large = blob((240, 360), (70, 120), (3, 3)), blob((240, 360), (230, 120), (12, 12))
    assert_allclose(detect(small + 0.5 * large, max_features=1).centres, [[70, 120]], atol=0.5)
    assert_allclose(detect(0.5 * small + large, max_features=1).centres, [[230, 120]], atol=0.5)


def test_without_the_discount_the_response_is_the_determinant():
    image = blob((120, 120), (60, 60), (5, 5))
    regions = detect(image, HessianAffine(discount=False))
    assert_allclose(regions.response[0], 1 / 16 / image.var(), rtol=0.06)


@pytest.mark.parametrize("detector", ["hessian-affine", "harris-affine"])
def test_shapes_follow_an_affine_map(detector):
    image = texture(300, 300)
    linear = rotation(0.5) @ np.diag([1.3, 1 / 1.3])
    view, mapping = warped(image, linear)
    first, second = detect(image, detector), detect(view, detector)
    apart, partner = KDTree(second.centres).query(first.centres @ linear.T + mapping[:, 2])
    paired = apart < 1.5
    residual = np.linalg.solve(second.frames[partner, :, :2], linear @ first.frames[:, :, :2])
    assert paired.sum() > 30
    assert np.median(np.linalg.cond(residual[paired])) < 1.3  # Circles would leave 1.69.


def test_adaptation_takes_a_users_circles():
    image = blob((100, 260), (50, 50), (8, 4))
    circles = Features(circular_frames([[50, 50], [220, 50]], 17), [1, 2], (260, 100))
    adapted = adapt_shapes(image, circles)
    assert adapted.response.tolist() == [1]
    assert_allclose(np.diag(adapted.frames[0, :, :2]), [24, 12], rtol=0.04)
    assert_array_equal(adapt_shapes(image, circles, keep_failed=True).frames[1], circles.frames[1])


def test_more_peaks_than_the_first_guess_all_come_back():
    y, x = np.indices((120, 120))
    image = np.sin(x * 0.6) * np.sin(y * 0.6)
    assert len(detect(image, "log")) > 400


@pytest.mark.parametrize("radius", [6, 10, 20])
def test_a_disc_gives_its_scale(radius):
    distance = np.hypot(*np.indices((200, 200)) - 99.7)
    regions = detect((radius + 0.5 - distance).clip(0, 1))
    assert_allclose(regions.radii[0], 3 * radius / 2**0.5, rtol=0.06)


def test_the_fitted_measure_repeats_more_regions_of_a_tilted_view_and_inflates_none():
    image = texture(300, 300)
    view, mapping = warped(image, rotation(0.5) @ np.diag([1.4, 1 / 1.4]))
    scores, radii = [], []
    for fitted in (True, False):
        a, b = (
            detect(side, HessianAffine(fitted=fitted), max_features=400) for side in (image, view)
        )
        scores.append(repeatability(a, b, np.vstack([mapping, [0, 0, 1]])).score)
        radii.append(np.median(a.radii))
    assert scores[0] > scores[1] + 0.02
    assert_allclose(*radii, rtol=0.05)


def test_a_peak_that_drifts_with_scale_is_discounted():
    y, x = np.indices((240, 240)) - 120
    wedge = blob((240, 240), (120, 120), (14, 14)) * (np.abs(y) < x)

    def kept_share(image):
        raw, discounted = (detect(image, HessianAffine(discount=on)) for on in (False, True))
        return discounted.response[0] / raw.response[0]

    assert kept_share(blob((240, 240), (120, 120), (7, 7))) > 0.95
    assert kept_share(wedge) < 0.8


def test_tiles_with_a_narrow_overlap_share_regions(data):
    right_matches = 0
    for path in data.glob("oxford/*/img1.png"):
        image = read_image(path)
        cut = image.shape[1] // 2 - 21
        a, b = (extract(tile, max_features=500) for tile in (image[:, : cut + 40], image[:, cut:]))
        first, second = match(a, b).pairs.T
        errors = np.linalg.norm(a.centres[first] - b.centres[second] - [cut, 0], axis=1)
        right_matches += (errors < 3).sum()
    assert right_matches >= 42  # 27 without the bonus along the border
