import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from pictures import rotation, texture

from covaria import CovariaError, Features, detect
from covaria.detectors.selection import strongest_first
from covaria.detectors.suppression import DistinctRegions, SuppressionLimits
from covaria.features import circular_frames

IMAGE = texture()


def slow_distinct(frames, limits):
    def coincide(first, second):
        seen = np.linalg.solve(first[:, :2], second - [[0, 0, 1]] * first)
        shape = (np.sum(seen[:, :2] ** 2) + np.sum(np.linalg.inv(seen[:, :2]) ** 2)) / 2 - 2
        offset = np.sum(seen[:, 2] ** 2) / limits.offset**2
        return offset + shape / (limits.scale - 1 / limits.scale) ** 2 < 1

    kept = []
    for index, frame in enumerate(frames):
        if not any(coincide(frame, frames[other]) for other in kept):
            kept.append(index)
    return kept


@pytest.mark.parametrize("seed", range(3))
def test_suppression_equals_comparing_all_pairs(seed):
    random = np.random.default_rng(seed)
    frames = circular_frames(random.uniform(0, 50, (80, 2)), 1)
    for frame in frames:
        frame[:, :2] = rotation(random.uniform(0, 3)) @ np.diag(random.uniform(10, 30, 2))
    limits = SuppressionLimits(0.4, 1.8)
    expected = slow_distinct(frames, limits)
    assert 10 < len(expected) < 75
    regions = DistinctRegions((50, 50), limits, capacity=80)
    first, others = regions.add(frames, np.arange(80), most=7)
    assert_array_equal(first, expected[:7])
    assert_array_equal(others, range(expected[6] + 1, 80))
    assert_array_equal(regions.add(frames, others, most=80)[0], expected[7:])


def test_suppression_has_room_for_a_crowded_cell_and_for_one_region_in_each():
    crowded = np.indices((10, 10)).reshape(2, -1).T
    for centres in (crowded, crowded * 100):
        frames = circular_frames(np.tile(centres, (2, 1)), 1)
        regions = DistinctRegions((1000, 1000), SuppressionLimits(0.4, 1.8), capacity=100)
        assert_array_equal(regions.add(frames, np.arange(200), most=200)[0], range(100))


@given(st.lists(st.floats(width=32, allow_nan=False) | st.sampled_from([0.0, -0.0, 1.0])))
def test_ranking_is_a_stable_sort(values):
    response = np.array(values, np.float32)
    order, admitted = np.argsort(-response, kind="stable"), np.arange(len(values)) % 3 != 1
    assert_array_equal(strongest_first(response, admitted), order[admitted[order]])


@given(st.integers(0, 800))
def test_a_budget_gives_exactly_the_first_rows(budget):
    everything = detect(IMAGE)
    assert 400 < len(everything) < 800
    assert (np.diff(everything.response) <= 0).all()
    assert_array_equal(detect(IMAGE, max_features=budget).frames, everything.frames[:budget])


def test_the_budget_counts_after_the_mask():
    mask = np.zeros(IMAGE.shape, np.uint8)
    mask[:, 100:] = 1
    regions = detect(IMAGE, max_features=40, mask=mask)
    assert len(regions) == 40
    assert regions.centres[:, 0].min() >= 99.5
    assert len(detect(IMAGE, mask=0 * mask)) == 0


def test_a_function_is_ranked_masked_and_cut_like_a_built_in():
    def three_circles(image):
        return Features(circular_frames([[10, 9], [50, 9], [90, 9]], 4), [1, 2, 3], None)

    mask = np.indices(IMAGE.shape)[1] < 80
    regions = detect(IMAGE, three_circles, max_features=1, mask=mask)
    assert regions.centres.tolist() == [[50, 9]]
    assert regions.image_size == (200, 160)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"detector": "hesaf"}, "unknown detector 'hesaf'.*hessian-affine"),
        ({"detector": lambda image: []}, "must return Features"),
        ({"max_features": -1}, "max_features"),
        ({"max_features": 2.5}, "max_features"),
        ({"mask": np.ones((5, 5))}, "mask's shape"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(CovariaError, match=message):
        detect(IMAGE, **options)
