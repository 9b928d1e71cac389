import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pictures import rotation, texture, warped

from covaria import CovariaError, Features, describe, detect, extract, match
from covaria.descriptors import RootSift, Sift
from covaria.features import circular_frames

IMAGE = texture()


def slow_sift(patch):
    """Trilinear voting, one sample at a time."""
    histogram = np.zeros((4, 4, 8))
    size = len(patch)
    cell, middle = (size - 2) / 5, (size - 1) / 2
    for y in range(1, size - 1):
        for x in range(1, size - 1):
            dx, dy = patch[y, x + 1] - patch[y, x - 1], patch[y + 1, x] - patch[y - 1, x]
            u, v = (x - middle) / cell, (y - middle) / cell
            vote = np.hypot(dx, dy) * np.exp(-(u * u + v * v) / 8)
            turn = (np.arctan2(dy, dx) * 4 / np.pi - np.arange(8) + 4) % 8 - 4
            shares = [
                1 - abs(offset) for offset in (v + 1.5 - np.arange(4), u + 1.5 - np.arange(4), turn)
            ]
            histogram += vote * np.einsum("i,j,k", *(share.clip(0) for share in shares))
    clipped = np.minimum(histogram.ravel() / np.linalg.norm(histogram), 0.2)
    return clipped / np.linalg.norm(clipped)


def test_sift_and_rootsift_equal_their_slow_twin():
    patches = np.array([texture(Sift.patch_size, Sift.patch_size, seed) for seed in range(3)])
    expected = np.array([slow_sift(patch) for patch in patches])
    assert_allclose(Sift().of_patches(patches), 512 * expected, atol=1.5)
    roots = np.sqrt(expected / expected.sum(axis=1, keepdims=True))
    assert np.abs(RootSift().of_patches(patches) - 512 * roots).mean() < 0.5


@pytest.mark.parametrize("angle", np.linspace(-3, 3, 13))
def test_the_frame_turns_to_the_gradient(angle):
    y, x = np.indices((90, 90))
    circle = Features(circular_frames([[45, 45]], 6), [1], None)
    turned = describe(x * np.cos(angle) + y * np.sin(angle), circle).frames[0, :, :2]
    assert_allclose(turned / 6, rotation(angle), atol=0.005)


def test_row_i_describes_region_i():
    regions = detect(IMAGE)
    outside = Features(circular_frames([[-500, 9e6]], 5), [0], None)
    order = np.random.default_rng(0).permutation(len(regions))
    features = describe(IMAGE, regions)
    assert_allclose(features.ellipses, regions.ellipses, atol=1e-12)
    assert_array_equal(describe(IMAGE, regions[order]).descriptors, features.descriptors[order])
    assert_array_equal(extract(IMAGE).descriptors, features.descriptors)
    assert not describe(IMAGE, outside).descriptors.any()


def test_upright_frames_keep_the_vertical_and_given_ones_stay():
    oriented = extract(IMAGE)
    assert not describe(IMAGE, oriented, upright=True).frames[:, 0, 1].any()
    again = describe(IMAGE, oriented, keep_orientation=True)
    assert_array_equal(again.descriptors, oriented.descriptors)


def test_portrait_and_landscape_match():
    a, b = extract(IMAGE), extract(np.rot90(IMAGE))
    pairs = match(a, b).pairs
    x, y = a.centres[pairs[:, 0]].T
    errors = np.linalg.norm(
        np.column_stack([y, IMAGE.shape[1] - 1 - x]) - b.centres[pairs[:, 1]], axis=1
    )
    assert (errors < 1).sum() > 0.8 * len(a)


def test_a_slanted_and_turned_view_matches():
    image = texture(300, 300)
    view, mapping = warped(image, rotation(2.0) @ np.diag([1.1, 0.65]))
    a, b = extract(image), extract(0.3 * view + 0.2)
    pairs = match(a, b).pairs
    errors = a.centres[pairs[:, 0]] @ mapping[:, :2].T + mapping[:, 2] - b.centres[pairs[:, 1]]
    correct = np.linalg.norm(errors, axis=1) < 3
    assert correct.sum() > 40
    assert correct.mean() > 0.6


def test_a_function_of_patches_is_a_descriptor():
    def row_means(patches):
        return patches.mean(axis=2)

    features = extract(IMAGE, descriptor=row_means, max_features=5)
    assert (features.descriptors.shape, features.descriptor_name) == ((5, 32), "row_means")
    assert extract(np.zeros((9, 9)), descriptor=row_means).descriptors.shape == (0, 32)


def test_regions_of_another_image_are_refused():
    with pytest.raises(CovariaError, match="belong to an image of size"):
        describe(IMAGE.T, detect(IMAGE))


def test_quality_on_a_change_of_viewpoint(data):
    a, b = (extract(data / f"oxford/graf/img{n}.png", max_features=1000) for n in (1, 4))
    pairs = match(a, b, ratio=None).pairs
    mapped = (
        np.insert(a.centres[pairs[:, 0]], 2, 1, axis=1) @ np.loadtxt(data / "oxford/graf/H1to4p").T
    )
    errors = np.linalg.norm(mapped[:, :2] / mapped[:, 2:] - b.centres[pairs[:, 1]], axis=1)
    assert (errors < 3).sum() > 170
