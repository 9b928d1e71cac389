import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from pictures import texture
from scipy import ndimage
from scipy.spatial import KDTree

from covaria import Scene
from covaria.detectors import HessianAffine
from covaria.detectors.cornerness import Cornerness
from covaria.detectors.extrema import map_peaks
from covaria.imaging.octaves import LEVELS_PER_OCTAVE, OCTAVE_SIGMAS


@given(st.integers(1, 40), st.integers(1, 40), st.floats(0, 1))
def test_peaks_are_those_of_a_maximum_filter(height, width, threshold):
    response = np.random.default_rng(width).random((height, width), np.float32)
    highest = (response == ndimage.maximum_filter(response, 3)) & (response > threshold)
    expected = np.argwhere(highest[1:-1, 1:-1])[:, ::-1] + 1
    positions, values = map_peaks(response, threshold)
    assert positions.shape == expected.shape
    assert (np.abs(positions - expected) <= 1 + 1e-9).all()
    assert (values >= response[expected[:, 1], expected[:, 0]]).all()


@given(st.floats(4, 9), st.floats(4, 9))
def test_the_top_of_a_quadratic_is_exact(top_x, top_y):
    y, x = np.indices((14, 14)) - np.array([top_y, top_x])[:, None, None]
    positions, values = map_peaks(5 - x * x - 0.5 * x * y - 2 * y * y, 0)
    assert_allclose(positions, [[top_x, top_y]], atol=1e-4)
    assert_allclose(values, [5], atol=1e-4)


def test_harris_measure_equals_its_formula():
    image = np.random.default_rng(0).random((30, 45), np.float32)
    for mask, taps in [((0.5, 0), [-0.5, 0, 0.5]), ((1, 2), [-2, -1, 0, 1, 2])]:
        reach = len(taps) // 2
        inner = np.pad(np.ones((30 - 2 * reach, 45 - 2 * reach)), reach)
        y, x = (ndimage.correlate1d(image, taps, axis) * inner for axis in (0, 1))
        xx, xy, yy = (
            ndimage.gaussian_filter(product, 2, mode="nearest", radius=7)
            for product in (x * x, x * y, y * y)
        )
        measure = Cornerness(2.0, alpha=0.06, gain=3, mask=mask).of(image)
        assert_allclose(
            measure, 3 * (xx * yy - xy**2 - 0.06 * (xx + yy) ** 2), rtol=1e-3, atol=1e-7
        )


def test_every_second_row_of_a_smooth_image_gives_the_same_measure():
    errors = []
    for height, width in np.ndindex(50, 50):
        noise = np.random.default_rng(height + 1).random((height + 1, width + 1), np.float32)
        image = ndimage.gaussian_filter(np.pad(noise - 0.5, 14), 2.5)
        whole = Cornerness(2.5, 0.05).of(image)
        halved = Cornerness(2.5, 0.05, stride=2, first_row=(height + width) % 7 - 3).of(image)
        errors.append(np.abs(halved - whole).max() / np.abs(whole).max())
    # The measure is a difference, so in a few images its largest value is itself small.
    assert np.quantile(errors, 0.98) < 3e-3
    assert max(errors) < 1e-2


def test_the_streamed_search_finds_the_maxima_of_the_whole_levels():
    scene = Scene(texture(70, 150))
    (octaves,) = scene.scale_space.map_octaves(lambda octaves: octaves)
    whole = octaves.whole(LEVELS_PER_OCTAVE)
    responses = []
    for place, sigma in enumerate(OCTAVE_SIGMAS[:LEVELS_PER_OCTAVE]):
        level = whole.view(place).astype(float)
        xx, yy = (ndimage.correlate1d(level, [1, -2, 1], axis) for axis in (1, 0))
        xy = np.gradient(np.gradient(level, axis=0), axis=1)
        responses.append(sigma**4 * (xx * yy - xy**2))
    responses = np.array(responses)
    highest = (responses == ndimage.maximum_filter(responses, 3)) & (responses > 1e-3)
    place, y, x = np.argwhere(highest[1:-1, 2:-2, 2:-2]).T + np.array([[1], [2], [2]])
    found = HessianAffine(threshold=1e-3).peaks(octaves)
    distances, nearest = KDTree(found[:, :2]).query(np.column_stack([x, y]), k=3)
    same_height = np.isclose(found[nearest, 3], responses[place, y, x][:, None], rtol=0.2)
    assert len(x) > 20
    assert ((distances < 1.5) & same_height).any(axis=1).all()
