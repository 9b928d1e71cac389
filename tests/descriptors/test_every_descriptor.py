"""What all descriptors promise: lengths, invariances, and safe answers to empty patches."""

import pickle

import numpy as np
import pytest
from scipy import ndimage
from skimage import data as photographs

import covaria
from covaria import CovariaError, Features
from covaria import descriptors as d
from covaria.descriptors import base
from covaria.descriptors.registry import DESCRIPTORS
from covaria.extraction.resolver import as_descriptor

LENGTHS = {
    **dict.fromkeys(["sift", "rootsift", "dsp-sift", "gloh"], 128),
    **dict.fromkeys(["pca-sift", "shape-context"], 36),
    "cross-correlation": 81,
    "steerable-filters": 14,
    "steerable-filters-13": 13,
    "differential-invariants": 12,
    "differential-invariants-8": 8,
    "complex-filters": 15,
    "moments": 10,
    "gradient-moments": 20,
    "spin": 50,
}
VARIANTS = [d.SteerableFilters(length=13), d.DifferentialInvariants(length=8)]
METHODS = [*map(as_descriptor, DESCRIPTORS), *VARIANTS]
every = pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)


@pytest.fixture(scope="module")
def scene():
    return covaria.Scene(photographs.astronaut()[:257, 100:357])


@pytest.fixture(scope="module")
def regions(scene):
    return covaria.detect(scene, max_features=100)


@pytest.fixture(scope="module")
def patches():
    return ndimage.gaussian_filter(np.random.default_rng(0).normal(size=(30, 65, 65)), (0, 5, 5))


def change(before, after):
    """The median distance between the two versions of a row, over that between different rows."""
    before, after = before.astype(float), after.astype(float)
    others = np.linalg.norm(before - np.roll(before, 1, axis=0), axis=1)
    return np.median(np.linalg.norm(before - after, axis=1)) / np.median(others)


@every
def test_lengths_hold_for_any_number_of_regions(scene, regions, method):
    found = covaria.describe(scene, regions, method)
    assert found.descriptors.shape == (100, LENGTHS[method.name])
    assert found.descriptor_name == method.name
    for rows in (slice(0), slice(41, 42), slice(3, 10)):
        part = covaria.describe(scene, regions[rows], method).descriptors
        assert part.dtype == found.descriptors.dtype
        np.testing.assert_allclose(part, found.descriptors[rows], atol=1e-5)
    assert covaria.describe_patches([], method).shape == (0, LENGTHS[method.name])
    assert pickle.loads(pickle.dumps(method)) == method


@every
def test_brightness_and_contrast_do_not_matter(scene, regions, method):
    # Beside a bright bar, the whole image's normalisation cannot undo the change.
    dim = np.pad(0.3 + 0.05 * scene.grey, [(0, 0), (0, 400)], mode="edge")
    dim[:, -50:] = 1
    anywhere = Features(regions.frames, regions.response, None)
    before, after = (covaria.describe(i, anywhere, method).descriptors for i in (scene, dim))
    assert change(before, after) < 0.01


@every
def test_an_affine_warp_of_image_and_regions_does_not_matter(scene, regions, method):
    warp = np.array([[1.1, 0.9, 10], [-0.7, 1.0, 190], [0, 0, 1]])
    swap = np.eye(3)[[1, 0, 2]]
    inverse = swap @ np.linalg.inv(warp) @ swap
    image = ndimage.affine_transform(scene.grey, inverse, output_shape=(460, 540), mode="nearest")
    frames = warp[:2, :2] @ regions.frames
    frames[:, :, 2] += warp[:2, 2]
    warped = Features(frames, regions.response, None)
    before, after = (
        covaria.describe(scene, regions, method),
        covaria.describe(image, warped, method),
    )
    assert change(before.descriptors, after.descriptors) < 0.2


@every
def test_own_patches_may_be_turned_resized_and_rescaled(patches, method):
    before = covaria.describe_patches(patches, method)
    turned = ndimage.rotate(patches, 35, (1, 2), reshape=False, mode="nearest")
    # PCA-SIFT, cross-correlation and the SIFTs see the corners, which a turn changes.
    assert change(before, covaria.describe_patches(turned, method)) < 0.35
    larger = ndimage.zoom(patches, (1, 2, 3), order=1, grid_mode=True, mode="nearest")
    assert change(before, covaria.describe_patches(larger * 1e-9 + 1e-8, method)) < 0.1


@every
def test_only_some_descriptors_need_no_orientation(patches, method):
    turned = ndimage.rotate(patches, 35, (1, 2), reshape=False, mode="nearest")
    before, after = (covaria.describe_patches(p, method, upright=True) for p in (patches, turned))
    invariant = method.name.startswith(("spin", "complex", "differential", "steerable-filters-13"))
    assert change(before, after) < 0.03 if invariant else change(before, after) > 0.4


@every
def test_flat_patches_give_zeros_and_never_match(method):
    image = np.full((300, 300), 0.8, np.float32)
    image[:3, :3] = 0
    flat = Features.from_ellipses([[200 + k, 200, 0.1, 0.01 * k, 0.2] for k in range(5)])
    found = covaria.describe(image, flat, method)
    assert not found.descriptors.any()
    assert not len(covaria.match(found, found, ratio=None))
    assert not covaria.describe_patches(np.full((2, 20, 20), 0.3), method).any()
    assert not covaria.describe_patches(np.ones((1, 1, 1), np.uint8), method).any()


def test_a_slope_has_no_edge():
    y, x = np.indices((41, 41), np.float32)
    slopes = np.array([x, y, x + y, 0.3 * x - y])
    assert not d.ShapeContext(low=0.01, high=0.02).of_patches(slopes).any()
    assert d.ShapeContext().of_patches(np.tanh(slopes - slopes[:, 20:21, 20:21])).any(axis=1).all()


@every
def test_regions_across_the_border_hardly_ever_match_by_chance(method):
    random = np.random.default_rng(1)
    textures = ndimage.gaussian_filter(random.random((10, 400, 400)), (0, 3, 3))
    along = np.linspace(0, 399, 10)
    across = [(a, b) for side in (2, 397) for t in along for a, b in ((t, side), (side, t))]
    across += [(-500, 200), (200, 1e6), (-80, -80)]
    inside = random.uniform(40, 360, (len(across), 2))

    def chance_associations(centres):
        circles = Features.from_ellipses([[*centre, 1 / 64, 0, 1 / 64] for centre in centres])
        found = [covaria.describe(texture, circles, method) for texture in textures]
        return np.triu(covaria.association_counts(found), 1).mean() * 100 / 45

    assert chance_associations(across) <= 2 * chance_associations(inside) + 0.5


def test_several_descriptors_share_their_patches(scene, regions, monkeypatch):
    def spoiler(patches):
        patches[:] = 0
        return np.ones((len(patches), 1))

    methods = [spoiler, *METHODS, d.Spin(magnification=2)]
    alone = [covaria.describe(scene, regions, method) for method in methods]
    sampled, sample = [], base.sample_patches
    monkeypatch.setattr(base, "sample_patches", lambda *a: sampled.append(a[2:]) or sample(*a))
    for together, single in zip(covaria.describe_each(scene, regions, methods), alone, strict=True):
        np.testing.assert_array_equal(together.descriptors, single.descriptors)
    assert len(sampled) == len(set(sampled))
    assert sampled.count((41, 3)) == 1


def test_own_patches_agree_with_the_regions_that_they_show(scene):
    corners = [(30 + 37 * k, 20 + 31 * k) for k in range(5)]
    cut = [scene.grey[top : top + 60, left : left + 60] for left, top in corners]
    circles = Features.from_ellipses([[x + 29.5, y + 29.5, 0.01, 0, 0.01] for x, y in corners])
    for method in (d.Sift(magnification=3), "gloh", "mom", d.DspSift(magnification=3)):
        in_image = covaria.describe(scene, circles, method, upright=True).descriptors
        assert change(in_image, covaria.describe_patches(cut, method, upright=True)) < 0.1


def test_own_patches_of_mixed_sizes_keep_their_order(patches):
    mixed = [patch[:size, :size] for patch, size in zip(patches, [30, 65, 30, 9, 65], strict=False)]
    singly = np.concatenate([covaria.describe_patches([patch], "gloh") for patch in mixed])
    np.testing.assert_allclose(covaria.describe_patches(mixed, "gloh"), singly, atol=2e-3)


def test_short_names_and_unknown_names():
    classes = [
        type(as_descriptor(name)) for name in ["pca", "sc", "cc", "jla", "koen", "cf", "mom"]
    ]
    assert classes == [
        *(d.PcaSift, d.ShapeContext, d.CrossCorrelation, d.SteerableFilters),
        *(d.DifferentialInvariants, d.ComplexFilters, d.GradientMoments),
    ]
    with pytest.raises(CovariaError, match=r"unknown descriptor 'surf'.*gloh.*spin.*koen"):
        as_descriptor("surf")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: covaria.describe_patches(np.zeros((32, 32))), r"grey \(height, width\)"),
        (lambda: covaria.describe_patches(np.zeros((32, 32, 3))), r"not \(32, 3\)"),
        (lambda: covaria.describe_patches(np.full((1, 9, 9), np.nan)), "NaN"),
        (lambda: covaria.describe_patches(np.full((1, 9, 9), "a")), "must be numbers"),
        (lambda: covaria.describe_each(np.eye(9), None, "sift"), "must be a list"),
        (lambda: d.Gloh(radii=(6, 5, 15)), "rising"),
        (lambda: d.Gloh(projection="mine.npz"), "Projection.load"),
        (lambda: d.ShapeContext(low=0.5), "low must be"),
        (lambda: d.SteerableFilters(length=12), "13 or 14"),
        (lambda: d.DifferentialInvariants(length=9), "8 or 12"),
        (lambda: d.DspSift(sizes=0), "sizes"),
        (lambda: d.Spin().of_patches(np.zeros((1, 32, 32), np.float32)), "41 × 41"),
    ],
)
def test_bad_input_names_its_cause(call, message):
    with pytest.raises(CovariaError, match=message):
        call()


@pytest.mark.parametrize("budget", [2454, None])
def test_graf_matches_reach_those_of_mikolajczyks_code(data, budget):
    # Correct matches among the best 400 for 1 → 4 and 1 → 5, on his 2,454 regions of image 1.
    theirs = {"gloh": (319, 165), "sift": (292, 163), "pca": (273, 118), "mom": (235, 113)}
    theirs |= {"cc": (234, 96), "jla": (175, 76), "spin": (154, 54), "koen": (115, 49)}
    theirs |= {"cf": (114, 37)}

    def described(number):
        scene = covaria.Scene(data / f"oxford/graf/img{number}.png")
        return covaria.describe_each(scene, covaria.detect(scene, max_features=budget), theirs)

    first = described(1)
    for column, number in enumerate((4, 5)):
        homography = np.loadtxt(data / f"oxford/graf/H1to{number}p")
        for name, a, b in zip(theirs, first, described(number), strict=True):
            curve = covaria.recall_precision(a, b, homography, "oxford")
            assert curve.correct_among_best(400) >= theirs[name][column], name
