import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pictures import rotation, texture
from scipy.ndimage import correlate, map_coordinates

from covaria import Scene
from covaria.imaging.patch_plans import PLANS_AT_ONCE
from covaria.imaging.patches import PATCH_BLUR, map_regions, sample_patches

SPACE = Scene(texture(90, 120)).scale_space


def random_frames(count):
    """Steps from sample to sample. Many patches cross the border."""
    random = np.random.default_rng(0)
    frames = np.zeros((count, 2, 3))
    frames[:, :, 2] = random.uniform(-5, [125, 95], (count, 2))
    for index, frame in enumerate(frames):
        short, ratio = 2 ** random.uniform([-1, 0], [3, 3])
        oblique = rotation(random.normal()) * [short, short * ratio] @ rotation(random.normal())
        frame[:, :2] = oblique if index % 3 else short * np.eye(2)
    return frames


def slow_patch(frame, size):
    steps, centre = frame[:, :2], frame[:, 2]
    _, (long, short), (axis, _) = np.linalg.svd(steps)
    most_blur = max(PATCH_BLUR * short, long / 24)
    index = max(np.searchsorted(SPACE.levels["sigma"], most_blur, "right") - 1, 0)
    step, sigma = SPACE.levels[index]["step"], SPACE.levels[index]["sigma"]
    variance = sigma**2 + step**2 / 6
    taps = min(int(long / (3 * np.sqrt(variance))) + 1, 8)
    shifts = (np.arange(taps) + 0.5) / taps - 0.5
    grid = np.dstack(np.indices((size + 2, size + 2))[::-1]) - (size + 1) / 2
    xs, ys = np.moveaxis((grid + shifts[:, None, None, None] * axis) @ steps.T + centre, -1, 0)
    samples = map_coordinates(SPACE.view(index), [ys / step, xs / step], order=1, mode="nearest")
    present = np.array([variance / long**2 + shifts.var(), variance / short**2])
    along, across = (PATCH_BLUR**2 - present).clip(0, 0.5)
    (xx, xy), (_, yy) = across * np.eye(2) + (along - across) * np.outer(axis, axis)
    stencil = np.outer([yy / 2, 1 - yy, yy / 2], [xx / 2, 1 - xx, xx / 2])
    stencil += xy / 4 * np.outer([-1, 0, 1], [-1, 0, 1])
    return correlate(samples.mean(axis=0), stencil)[1:-1, 1:-1]


@pytest.mark.parametrize("size", [8, 13, 22])
def test_patches_equal_their_slow_twin(size):
    frames = random_frames(PLANS_AT_ONCE + 3)
    expected = [slow_patch(frame, size) for frame in frames]
    assert_allclose(sample_patches(SPACE, frames, size, size / 2), expected, atol=1e-4)


def test_a_patch_depends_on_neither_the_other_regions_nor_their_order():
    def sample(frames):
        return [sample_patches(SPACE, frames, 8, 4)]

    frames = random_frames(600)
    (together,) = map_regions(SPACE, sample, frames, PATCH_BLUR)
    assert_array_equal(together, np.concatenate([sample(frame[None])[0] for frame in frames]))
