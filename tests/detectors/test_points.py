import numpy as np
import pytest
from scipy import ndimage
from scipy.spatial.distance import cdist
from shapes import drawn, ellipse, parallelogram
from skimage.data import camera

import covaria
from covaria import detectors
from covaria.benchmark import point_repeatability, synthetic_sequence

PHOTO = camera()[70:370, 130:430]
# How far each method places an L-corner from its tip. Harris's measure peaks inside it.
CORNER_ERRORS = {
    "harris": 2.5,
    "improved-harris": 2.5,
    "foerstner": 0.7,
    "cottier": 2.0,
    "heitger": 1.0,
    "horaud": 0.1,
}


@pytest.mark.parametrize("name", CORNER_ERRORS)
def test_the_strongest_points_of_a_parallelogram_are_its_corners(name):
    image, corners = parallelogram([[30, -9, 60.3], [10, 25, 49.6]])
    found = covaria.detect(image, name, max_features=4)
    assert cdist(corners, found.centres).min(axis=1).max() < CORNER_ERRORS[name]
    np.testing.assert_allclose(found.radii, 6)


@pytest.mark.parametrize("name", CORNER_ERRORS)
@pytest.mark.parametrize("slope", [0, 0.3, 1])
def test_a_straight_edge_has_no_points(name, slope):
    image = ndimage.gaussian_filter(drawn(lambda x, y: x - 60 > slope * (y - 50)), 0.7)
    centres = covaria.detect(image, name).centres
    assert not (np.abs(centres - [60, 50]) < 35).all(axis=1).any()


@pytest.mark.parametrize("name", ["harris", "improved-harris"])
def test_harris_is_its_formula(name):
    image = (PHOTO - PHOTO.mean()) / PHOTO.std()
    mask = np.arange(-2, 3) / 10
    if name == "improved-harris":
        image, mask = ndimage.gaussian_filter(image, 1), [-0.5, 0, 0.5]
    y, x = (ndimage.correlate1d(image, mask, axis) for axis in range(2))
    xx, xy, yy = (ndimage.gaussian_filter(product, 2) for product in (x * x, x * y, y * y))
    measure = xx * yy - xy**2 - 0.06 * (xx + yy) ** 2
    peaks = np.argwhere((measure == ndimage.maximum_filter(measure, 3)) & (measure > 1e-4))
    peaks = peaks[(np.abs(peaks - 150) < 135).all(axis=1)]
    found = covaria.detect(PHOTO, name)
    distances = cdist(peaks[:, ::-1], found.centres, "chebyshev")
    seen = distances.min(axis=1) < 0.75
    assert len(peaks) > 50
    assert seen.mean() > 0.93  # The rest are merged with a neighbour, or lie on a ridge.
    response = found.response[distances.argmin(axis=1)]
    assert response[seen] == pytest.approx(measure[*peaks[seen].T], rel=0.15)


def test_gaussian_derivatives_make_harris_repeat_under_rotation():
    sequence = synthetic_sequence(PHOTO, "rotation", [45])
    scores = {}
    for name in ("harris", "improved-harris"):
        found = [covaria.detect(image, name) for image in sequence.images]
        scores[name] = point_repeatability(*found, sequence.homographies[0]).score
    assert scores["improved-harris"] > max(scores["harris"] + 0.1, 0.8)


def test_foerstner_finds_the_centre_of_a_disc():
    found = covaria.detect(ellipse([[3, 0, 60.3], [0, 3, 49.6]]), "foerstner")
    np.testing.assert_allclose(found.centres, [[60.3, 49.6]], atol=0.05)


def test_cottier_points_lie_on_the_contour():
    frame = [[25, 0, 60], [0, 6, 50]]
    found = covaria.detect(ellipse(frame), detectors.Cottier(sigma=1), max_features=2)
    np.testing.assert_allclose(sorted(found.centres.tolist()), [[35, 50], [85, 50]], atol=0.7)


def test_heitger_finds_the_ends_of_a_line():
    line = drawn(lambda x, y: (abs(y - 50) < 1) & (abs(x - 60) < 30))
    found = covaria.detect(line, "heitger", max_features=2)
    np.testing.assert_allclose(sorted(found.centres.tolist()), [[30, 50], [90, 50]], atol=1.5)


@pytest.mark.parametrize(
    ("method", "option"),
    [
        (detectors.Harris, {"alpha": 0.3}),
        (detectors.ImprovedHarris, {"sigma": 0}),
        (detectors.Foerstner, {"roundness": 2}),
        (detectors.Cottier, {"window": -1}),
        (detectors.Heitger, {"threshold": np.nan}),
        (detectors.Horaud, {"min_angle": "20"}),
    ],
)
def test_bad_options_are_refused(method, option):
    with pytest.raises(covaria.CovariaError, match=next(iter(option))):
        method(**option)


def test_heitgers_bands_do_not_change_the_map(monkeypatch):
    image = np.random.default_rng(0).random((90, 41), np.float32)
    whole = detectors.Heitger().key_point_map(image)
    monkeypatch.setattr("covaria.detectors.points.heitger._BAND_PIXELS", 1)
    monkeypatch.setattr("covaria.detectors.points.heitger._BAND_REACHES", 2)
    np.testing.assert_allclose(detectors.Heitger().key_point_map(image), whole, atol=1e-6)
