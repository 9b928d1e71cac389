from itertools import pairwise, product
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pictures import blob, rotation, texture
from scipy import ndimage
from scipy.spatial import KDTree

from covaria import Scene, extract
from covaria.imaging import levels, scale_space
from covaria.imaging.filters import gaussian_blur
from covaria.imaging.levels import Level, LevelPlan, Levels
from covaria.imaging.octaves import OCTAVE_SIGMAS
from covaria.imaging.patches import PATCH_BLUR, sample_patches


@given(st.integers(1, 70), st.integers(1, 70), st.floats(0.5, 5))
def test_blur_equals_scipys(height, width, sigma):
    image = np.random.default_rng(height).random((height, width), np.float32)
    expected = ndimage.gaussian_filter(
        image, sigma, mode="nearest", radius=int(np.ceil(3.5 * sigma))
    )
    assert_allclose(gaussian_blur(image, sigma), expected, atol=1e-5)


def test_every_level_is_the_image_at_its_stated_blur_and_place():
    # Flat at the border, where blurring in steps differs from blurring once.
    scene = Scene(np.pad(texture(91, 120), 60, constant_values=0.5))
    space, standardised = scene.scale_space, scene.standardised()
    kept = [(space.view(at), *level[-2:]) for at, level in enumerate(space.levels.tolist())]
    (octaves,) = space.map_octaves(lambda octaves: octaves)
    whole = octaves.whole(len(OCTAVE_SIGMAS))
    scales = product(octaves.tiles["step"], OCTAVE_SIGMAS)
    searched = [(whole.view(at), step, step * sigma) for at, (step, sigma) in enumerate(scales)]
    for level, step, sigma in kept + searched:
        if step <= 4:
            extra, step = np.sqrt(sigma**2 - 0.25), int(step)
            expected = ndimage.gaussian_filter(standardised, extra, mode="nearest")
            # A reduced level with a blur of about one pixel keeps a little aliasing at an edge.
            aliased = step > 1 and sigma < 1.5 * step
            assert_allclose(level, expected[::step, ::step], atol=0.025 if aliased else 0.01)


@pytest.mark.parametrize(("finer", "coarser"), list(pairwise(OCTAVE_SIGMAS)))
def test_a_few_taps_blur_a_smooth_level_as_the_whole_gaussian_does(finer, coarser):
    noise = np.random.default_rng(0).normal(size=(70, 90))
    levels = Levels(LevelPlan([Level(90, 70, 1.0, sigma) for sigma in (finer, coarser)]))
    levels.view(0)[:] = smooth = ndimage.gaussian_filter(noise, finer, truncate=6)
    levels.derive()
    expected = ndimage.gaussian_filter(smooth, np.sqrt(coarser**2 - finer**2), truncate=6)
    inner = np.s_[15:-15, 15:-15]
    assert_allclose(levels.view(1)[inner], expected[inner], atol=0.003 * expected.std())


@given(st.integers(1, 50), st.integers(1, 70))
def test_all_that_a_load_may_touch_is_finite(height, width):
    def dirty(shape, dtype):
        return np.full(shape, np.nan, dtype)

    with mock.patch.object(levels, "aligned_empty", dirty):
        space = Scene(np.random.default_rng(0).random((height, width))).scale_space
    assert np.isfinite(space.pixels).all()


@pytest.mark.parametrize("detector", ["hessian-affine", "dog", "classic:dog", "harris-laplace"])
def test_tiles_and_threads_do_not_change_the_features(monkeypatch, detector):
    image = texture(330, 260)
    whole = extract(image, detector)
    monkeypatch.setattr(scale_space, "_groups", scale_space._groups.__wrapped__)
    monkeypatch.setattr(levels, "SHARED_PIXELS", 1000)
    monkeypatch.setattr(scale_space, "SHARED_PIXELS", 1000)
    monkeypatch.setattr(scale_space, "_TILE_SIZE", (100, 70))
    monkeypatch.setattr(scale_space, "_GROUP_PIXELS", 20_000)
    assert len(Scene(image).scale_space.map_octaves(id)) > 3
    tiled, threaded = (extract(image, detector, workers=workers) for workers in (1, 3))
    assert_array_equal(threaded.descriptors, tiled.descriptors)
    assert len(tiled) == len(whole) > 300
    assert KDTree(whole.centres).query(tiled.centres)[0].max() < 0.01


def frame(shape, centre):
    return np.column_stack([shape, centre])[None]


@given(st.floats(-3, 3), st.floats(0.3, 4), st.floats(0.3, 4), st.sampled_from([8, 13, 32]))
def test_samples_lie_where_the_frame_puts_them(angle, long, short, size):
    y, x = np.indices((150, 170))
    scene = Scene((x + 2 * y) / 500)
    shape = rotation(angle) @ np.diag([long, short]) @ rotation(1.0)
    patch = sample_patches(scene.scale_space, frame(shape, [80.3, 70.6]), size, 3.0)[0]
    v, u = (np.indices((size, size)) + 0.5) * 2 / size - 1
    xs, ys = np.tensordot(3 * shape, [u, v], 1) + np.array([80.3, 70.6])[:, None, None]
    assert_allclose(patch / scene.gain + scene.mean, (xs + 2 * ys) / 500, atol=1e-5)


@pytest.mark.parametrize("steps", [(3, 3), (6, 3), (9, 3), (11, 7)])
def test_a_patch_is_blurred_alike_in_every_direction(steps):
    scene = Scene(blob((301, 301), (150.2, 149.7), (3, 3)))
    shape = rotation(0.4) @ np.diag(steps) @ rotation(1.1)
    patch = sample_patches(scene.scale_space, frame(shape, [150.2, 149.7]), 16, 8.0)[0]
    weights = patch.ravel() / scene.gain + scene.mean
    v, u = np.indices((16, 16)).reshape(2, -1)
    spread = np.cov([u, v], aweights=weights.clip(0), bias=True)
    # The blob's own width counts as the camera's blur of 0.5 px, and 3² − 0.5² more.
    added = spread - 8.75 * np.linalg.inv(shape.T @ shape)
    assert_allclose(np.sqrt(np.linalg.eigvalsh(added)), PATCH_BLUR, rtol=0.12)


@pytest.mark.parametrize("steps", [(8, 8), (8, 1.5), (12, 1)])
def test_stripes_finer_than_the_samples_do_not_alias(steps):
    scene = Scene(np.tile(np.sin(np.arange(500) * 2 * np.pi / (1.06 * steps[0])), (300, 1)))
    patch = sample_patches(scene.scale_space, frame(np.diag(steps), [250, 150]), 32, 16.0)
    assert patch.std() < 0.1  # of the stripes' own 1


@given(st.floats(-1e12, 1e12), st.floats(-12, 12), st.floats(-12, 12), st.integers(1, 40))
def test_any_frame_gives_a_finite_patch(x, log_width, log_height, side):
    scene = Scene(np.random.default_rng(0).random((side, 41 - side)))
    shape = rotation(0.3) @ np.diag([10**log_width, 10**log_height])
    assert np.abs(sample_patches(scene.scale_space, frame(shape, [x, 5]), 8, 3.0)).max() < 10
