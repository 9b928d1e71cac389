import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from covaria import CovariaError
from covaria.imaging.resizing import resize
from covaria.imaging.warping import warp

IMAGE = np.random.default_rng(0).random((21, 30), np.float32)


def area_means(image, width, height):
    """Split each pixel so finely that both grids are whole, then average."""
    fine = image.repeat(height, axis=0).repeat(width, axis=1)
    return fine.reshape(height, len(image), width, *image.shape[1:]).mean(axis=(1, 3), dtype=float)


@pytest.mark.parametrize("size", [(30, 21), (15, 7), (13, 20), (29, 2), (1, 1)])
def test_shrinking_takes_the_mean_over_each_pixel(size):
    assert_allclose(resize(IMAGE, size), area_means(IMAGE, *size), atol=1e-6)
    colour = (255 * np.dstack([IMAGE, 1 - IMAGE, IMAGE**2])).astype(np.uint8)
    assert_allclose(resize(colour, size), area_means(colour, *size), atol=1e-3)


@pytest.mark.parametrize("image", [IMAGE, IMAGE[:1, :2]])
def test_growing_interpolates_linearly(image):
    zoom = np.divide((50, 61), image.shape)
    expected = ndimage.zoom(image, zoom, order=1, mode="nearest", grid_mode=True)
    assert_allclose(resize(image, (61, 50)), expected, atol=1e-6)


def test_an_extent_shows_part_of_the_last_pixels():
    finer = IMAGE.repeat(2, axis=0).repeat(2, axis=1)[:-1, :-1]
    assert_allclose(resize(IMAGE, (9, 8), (29.5, 20.5)), area_means(finer, 9, 8), atol=1e-6)


@pytest.mark.parametrize(
    ("border", "mode"), [("reflect", "reflect"), ("edge", "nearest"), (0.5, "grid-constant")]
)
def test_a_warp_reads_where_the_homography_says(border, mode):
    homography = np.array([[1.5, 0.4, 9], [-0.3, 1.6, 12], [0.002, -0.003, 1]])
    y, x = np.indices((60, 70))
    u, v, w = np.tensordot(np.linalg.inv(homography), [x, y, np.ones_like(x)], 1)
    expected = ndimage.map_coordinates(IMAGE, [v / w, u / w], order=1, mode=mode, cval=0.5)
    assert_allclose(warp(IMAGE, homography, (70, 60), border=border), expected, atol=1e-5)


@pytest.mark.parametrize("cubic", [False, True])
def test_a_warp_that_shrinks_does_not_alias(cubic):
    thirds = np.array([[1, 0, -1], [0, 1, -1]]) / 3
    colour = np.dstack([IMAGE, 1 - IMAGE])
    assert_allclose(warp(colour, thirds, (10, 7), cubic=cubic), resize(colour, (10, 7)), atol=1e-6)
    stripes = np.tile([0.0, 1.0], (200, 100))
    slanted = warp(stripes, np.array([[0.2, 0, 0], [0, 1, 0], [0.002, 0, 1]]), (25, 50))
    assert np.abs(slanted[:, 1:] - 0.5).max() < 0.11


def test_a_warp_survives_the_horizon_and_refuses_a_singular_matrix():
    assert np.isfinite(warp(IMAGE, np.array([[1, 0, 0], [0, 1, 0], [0.25, 0, 1]]), (9, 9))).all()
    with pytest.raises(CovariaError, match="invertible"):
        warp(IMAGE, np.zeros((2, 3)), (9, 9))
