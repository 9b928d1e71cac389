from itertools import groupby

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage
from skimage.data import camera

import covaria
from covaria.detectors import Mser
from covaria.detectors.regions.component_tree import component_tree
from covaria.detectors.regions.lakes import transposed_bytes

PHOTO = camera()[70:370, 130:430]


def components(levels, threshold):
    """Brute force: the components of one threshold that keep off the border, as sets."""
    labels, count = ndimage.label(levels <= threshold)
    cut = {*labels[0], *labels[-1], *labels[:, 0], *labels[:, -1]}
    inland = set(range(1, count + 1)) - cut
    return [frozenset(np.flatnonzero(labels == label).tolist()) for label in inland]


def stable_components(levels, delta, options):
    """MSER by its definition: {pixels: variation}."""
    floor = options.min_area // 4
    layers = [[c for c in components(levels, t) if len(c) >= floor] for t in range(256)]
    born = {c: t for t in reversed(range(256)) for c in layers[t]}
    stable = {}
    for first, layer in enumerate(layers):
        for leaf in layer:
            if first and any(inner <= leaf for inner in layers[first - 1]):
                continue
            nest = [c for above in layers[first:] for c in above if leaf <= c]
            own = 1  # The nest ends where a larger or an older equal component absorbs it.
            while own < len(nest) and nest[own - 1] == max(
                (c for c in layers[first + own - 1] if c <= nest[own]),
                key=lambda c: (len(c), -born[c]),
            ):
                own += 1
            curve = {
                t: (len(nest[t + delta]) - len(nest[t - delta])) / len(nest[t])
                for t in range(delta, min(own, len(nest) - delta))
            }
            steps = [(value, next(run)) for value, run in groupby(curve, curve.get)]
            minima = [
                (value, t)
                for i, (value, t) in enumerate(steps)
                if value == min(steps[max(i - 1, 0) : i + 2])[0]
                and len(nest[t]) >= options.min_area
            ]
            for value, t in minima:
                growth = [sorted([len(nest[t]), len(nest[other])]) for _, other in minima]
                near = [
                    m
                    for m, (a, b) in zip(minima, growth, strict=True)
                    if b / a <= options.min_growth
                ]
                if value <= options.max_variation and (value, t) == min(near):
                    stable[nest[t]] = value
    return stable


@given(st.integers(0, 999), st.integers(1, 14), st.integers(1, 14), st.sampled_from([2, 5, 40]))
def test_the_tree_is_brute_force_thresholding(seed, height, width, count):
    levels = np.random.default_rng(seed).integers(256 - count, 256, (height, width), np.uint8)
    nodes, order = component_tree(levels)
    for threshold in range(256 - count, 256):
        alive = nodes[(nodes[:, 0] <= threshold) & (threshold < nodes[:, 1])]
        found = [sorted(order[start:stop]) for start, stop in alive[:, 2:]]
        assert sorted(found) == sorted(map(sorted, components(levels, threshold)))


@pytest.mark.parametrize("seed", range(4))
def test_the_regions_are_the_stable_components_by_brute_force(seed):
    field = ndimage.gaussian_filter(np.random.default_rng(seed).random((70, 80)), 2)
    levels = cv2.normalize(field, None, 0, 255, cv2.NORM_MINMAX, cv2.CV_8U)
    options = Mser(delta=4 / levels.std(), min_area=20, polarity="dark")
    expected = stable_components(levels, 4, options)
    (found,) = options._candidates(covaria.Scene(levels))
    pixels = [frozenset(found.order[start:stop].tolist()) for start, stop in found.spans]
    assert len(expected) > 10
    assert dict(zip(pixels, found.response, strict=True)) == pytest.approx(
        {region: np.sqrt(len(region)) / (value + 0.01) for region, value in expected.items()}
    )


def test_a_rectangle_and_its_round_hole():
    y, x = np.indices((100, 120))
    rectangle = (abs(x - 60) <= 45) & (abs(y - 50) <= 35)
    hole = np.hypot(x - 50, y - 45) <= 12
    image = np.where(rectangle & ~hole, 40, 220).astype(np.uint8)
    found = covaria.detect(image, "mser")
    outer, inner = Mser().pixels(image, found)
    assert (outer.bright, inner.bright) == (False, True)
    assert sorted(outer.pixels[:, ::-1].tolist()) == np.argwhere(rectangle & ~hole).tolist()
    assert sorted(inner.pixels[:, ::-1].tolist()) == np.argwhere(hole).tolist()
    np.testing.assert_allclose(found.frames[1], [[12, 0, 50], [0, 12, 45]], atol=0.15)


def test_each_ellipse_has_the_moments_of_its_pixels():
    found = covaria.extract(PHOTO, "mser")[::3]
    for frame, region in zip(found.frames, Mser().pixels(PHOTO, found), strict=True):
        np.testing.assert_allclose(frame[:, 2], region.pixels.mean(axis=0))
        covariance = np.cov(region.pixels.T, bias=True) + np.eye(2) / 12
        np.testing.assert_allclose(frame[:, :2] @ frame[:, :2].T, 4 * covariance, atol=1e-6)


def test_a_negative_swaps_the_polarities():
    image = PHOTO // 2  # An even range puts one grey value halfway between two levels.
    image[0, :2] = 0, 128
    for own, opposite in (("dark", "bright"), ("bright", "dark")):
        found = covaria.detect(image, Mser(polarity=own))
        assert len(found) > 10
        swapped = covaria.detect(255 - image, Mser(polarity=opposite))
        np.testing.assert_array_equal(found.frames, swapped.frames)


def test_no_region_nests_in_a_near_copy():
    regions = Mser().pixels(PHOTO, covaria.detect(PHOTO, "mser"))
    sets = [(region.bright, {*map(tuple, region.pixels)}) for region in regions]
    growth = [len(b) / len(a) for p, a in sets for q, b in sets if p == q and a < b]
    assert min(growth) > 1.2


def test_a_hot_pixel_leaves_the_regions():
    image = PHOTO.astype(np.uint16)
    clean = len(covaria.detect(image, "mser"))
    image[5, 5] = 10_000
    assert len(covaria.detect(image, "mser")) == pytest.approx(clean, rel=0.3)


def test_pixels_of_foreign_regions_are_refused():
    assert Mser().pixels(np.zeros((9, 9)), covaria.detect(np.zeros((9, 9)), "mser")) == []
    with pytest.raises(covaria.CovariaError, match="do not come from this image"):
        Mser().pixels(PHOTO.T, covaria.detect(PHOTO, "mser"))


@pytest.mark.parametrize("option", [{"delta": np.nan}, {"min_area": 0}, {"polarity": "light"}])
def test_bad_options_are_refused(option):
    with pytest.raises(covaria.CovariaError, match=next(iter(option))):
        Mser(**option)


def test_bytes_are_transposed_as_numpy_does():
    image = np.random.default_rng(0).integers(256, size=(24, 40), dtype=np.uint8)
    assert np.array_equal(transposed_bytes(image), image.T)
