import tracemalloc
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive_matching import related_sets, slow_match
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

from covaria import CovariaError, Features, association_counts, match
from covaria.matching import associations, neighbours
from covaria.matching.neighbours import nearest_neighbours

sizes = st.integers(0, 50)


def screening(is_on):
    return mock.patch.object(neighbours, "repays_screen", return_value=is_on)


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
@given(
    sizes=st.tuples(sizes, sizes),
    length=st.sampled_from([1, 3, 14, 81, 128]),
    top=st.sampled_from([3, 256]),
    ratio=st.sampled_from([None, 0.5, 0.7, 1]),
    mutual=st.booleans(),
    screened=st.booleans(),
)
def test_match_equals_brute_force(dtype, sizes, length, top, ratio, mutual, screened):
    a, b = related_sets(sum(sizes), sizes, length, top)
    with screening(screened):
        matches = match(a.astype(dtype), b.astype(dtype), ratio=ratio, mutual=mutual)
    assert matches.pairs.shape == (len(matches), 2)
    assert matches.pairs.tolist() == slow_match(a, b, ratio, mutual)
    assert_allclose(matches.distances, cdist(a, b)[tuple(matches.pairs.T)], rtol=1e-6)


@pytest.mark.parametrize("workers", [1, 8])
def test_association_counts_equal_brute_force_across_blocks(monkeypatch, workers):
    monkeypatch.setattr(associations, "DESCRIPTORS_PER_SIDE", 70)
    arrays = related_sets(0, [30, 0, 1, 2, 47, 16, 33, 5], 128)
    arrays[4][::5] = 0
    expected = [[len(slow_match(a, b, 0.7)) for b in arrays] for a in arrays]
    assert np.triu(expected, 1).sum() > 20
    assert_array_equal(association_counts(arrays, workers=workers), expected)
    assert association_counts([]).shape == (0, 0)


def test_a_distance_of_exactly_the_ratio_passes():
    a, b = np.array([[100]], np.uint8), np.array([[107], [90]], np.uint8)
    assert len(match(a, b, ratio=0.7, mutual=False)) == 1
    assert len(match(a, b, ratio=0.699, mutual=False)) == 0


@pytest.mark.parametrize("top", [12, 90, 255])
def test_close_calls_are_decided_on_the_exact_bytes(top):
    random = np.random.default_rng(top)
    queries = random.integers(top // 4, top - top // 4, (200, 128))
    steps = random.choice([-1, 1], (2, 200, 128)) * max(top // 40, 1)
    # Two candidates for each query, at distances in a ratio of about √0.49.
    steps[0] *= random.random((200, 128)) < 0.49
    a, b = queries.astype(np.uint8), np.concatenate(queries + steps).astype(np.uint8)
    expected = slow_match(a, b, 0.7, mutual=False)
    assert 40 < len(expected) < 190
    with screening(True):
        assert match(a, b, ratio=0.7, mutual=False).pairs.tolist() == expected


@pytest.mark.parametrize("ratio", [None, 0.8])
@pytest.mark.parametrize("candidates", [700, 33_000], ids=["several strips", "over 16 bits"])
def test_screened_search_among_many_equals_brute_force(candidates, ratio):
    random = np.random.default_rng(0)
    b = random.integers(1, 200, (candidates, 8)).astype(np.float32)
    a = b[-20:] + random.integers(-30, 30, (20, 8)).astype(np.float32)
    with screening(True):
        assert match(a, b, ratio=ratio).pairs.tolist() == slow_match(a, b, ratio) != []


def test_screened_neighbours_have_the_true_two_distances():
    a, b = np.random.default_rng(0).standard_t(2, (2, 1200, 10)).astype(np.float32)
    found, distances = nearest_neighbours(a, b), cdist(a, b)
    assert neighbours.repays_screen(1200, 1200, 10)
    assert_array_equal(found.index, distances.argmin(axis=1))
    assert_allclose([found.distance, found.second_distance], np.sort(distances)[:, :2].T, rtol=1e-6)


def test_identical_descriptors_are_ambiguous():
    same = np.full((4, 16), 0.3, np.float32)
    assert len(match(same, same)) == 0
    assert match(same, same, ratio=None).pairs.tolist() == [[0, 0]]


def test_floats_far_from_the_origin_keep_their_order():
    a, b = np.random.default_rng(0).normal(5000, 0.5, (2, 40, 20)).astype(np.float32)
    found, distances = nearest_neighbours(a, b), np.sort(cdist(a, b), axis=1)
    assert_array_equal(found.index, cdist(a, b).argmin(axis=1))
    assert_allclose([found.distance, found.second_distance], distances[:, :2].T, rtol=1e-4)


def test_neighbours_that_do_not_exist_are_marked():
    found = nearest_neighbours(np.array([[0, 0], [3, 4]]), np.array([[3, 0]]))
    assert found.index.tolist() == [-1, 0]
    assert found.distance.tolist() == [np.inf, 4]
    assert found.second_distance.tolist() == [np.inf, np.inf]


def test_memory_grows_with_the_sets_not_their_product():
    a = np.random.default_rng(0).integers(1, 256, (20_000, 16), np.uint8)
    match(a[:5], a[:5])
    tracemalloc.start()
    pairs = match(a, a[::-1]).pairs
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert_array_equal(pairs.sum(axis=1), np.full(20_000, 19_999))
    assert peak < 20e6


def named(name):
    return Features.from_ellipses([[0, 0, 1, 0, 1]], descriptors=[[1.0]], descriptor_name=name)


@pytest.mark.parametrize(
    ("a", "b", "options", "message"),
    [
        (named("sift"), named("rootsift"), {}, "rootsift and sift"),
        (named("sift"), Features.from_ellipses([]), {}, "no descriptors"),
        (np.ones((2, 3)), np.ones((2, 4)), {}, "different lengths"),
        (np.ones((2, 3)), np.full((2, 3), np.nan), {}, "finite"),
        (np.ones((2, 3)), np.full((2, 3), 1e30), {}, "too large"),
        (np.ones((2, 3)), np.ones((2, 3)), {"ratio": 1.25}, "ratio"),
    ],
)
def test_bad_input_is_named(a, b, options, message):
    with pytest.raises(CovariaError, match=message):
        match(a, b, **options)
