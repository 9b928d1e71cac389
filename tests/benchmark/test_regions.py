import pickle
from dataclasses import replace

import naive_protocols as naive
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from naive_protocols import HOMOGRAPHY, two_views

from covaria import CovariaError, Features, matching_score, recall_precision, repeatability
from covaria.benchmark import overlap_error
from covaria.benchmark.protocols.regions import OVERLAP_ERRORS

PROTOCOLS = pytest.mark.parametrize("protocol", ["default", "oxford"])


def ellipse(x, y, first, second, angle=0.0):
    cos, sin = np.cos(angle), np.sin(angle)
    frame = [[cos * first, -sin * second, x], [sin * first, cos * second, y]]
    return Features(np.array([frame]), np.zeros(1), (400, 400))


@pytest.mark.parametrize(
    ("first", "second", "percent"),
    [
        ((0, 0, 30, 30), (0, 0, 30, 30), 0),
        ((0, 0, 30, 30), (0, 0, 30 * 1.291, 30 * 1.291), 40),
        ((0, 0, 30, 30), (0, 0, 90, 90), 100 - 100 / 9),
        ((0, 0, 30, 30), (10, 0, 30, 30), 34.88),
        ((0, 0, 30, 30), (0, 11.859, 30, 30), 40),
        ((0, 0, 30, 30), (15.896 * 0.6, 15.896 * 0.8, 30, 30), 50),
        ((0, 0, 2, 1, 0.3), (0, 0, 1, 2, 0.3), 58.12),
        ((0, 0, 30, 30), (45, 45, 30, 30), 100),
    ],
)
def test_closed_form_overlaps(first, second, percent):
    assert 100 * overlap_error(ellipse(*first), ellipse(*second)) == pytest.approx(percent, abs=0.1)


@given(st.integers(0, 2**32))
def test_overlap_is_symmetric_and_agrees_with_a_fine_polygon(seed):
    random = np.random.default_rng(seed)
    for _ in range(25):
        a, b = (
            ellipse(*random.normal(0, 0.4, 2), *np.exp(random.normal(0, 0.9, 2)), angle)
            for angle in random.uniform(0, 7, 2)
        )
        assert overlap_error(a, b) == pytest.approx(overlap_error(b, a), abs=0.001)
        expected = naive.polygon_error(a.frames[0], b.frames[0])
        assert overlap_error(a, b) == pytest.approx(expected, abs=0.001)


@PROTOCOLS
@pytest.mark.parametrize("seed", range(2))
def test_repeatability_and_matching_score_equal_their_twins(protocol, seed):
    a, b = two_views(seed)
    oxford = protocol == "oxford"
    first, second = naive.common_parts(a, b, HOMOGRAPHY, oxford)
    errors = naive.error_matrix(first.frames, second.frames, HOMOGRAPHY, oxford)
    possible = min(errors.shape)
    result = repeatability(a, b, HOMOGRAPHY, protocol)
    expected = [len(naive.greedy(errors, limit)) / possible for limit in OVERLAP_ERRORS]
    assert result.curve(OVERLAP_ERRORS) == pytest.approx(expected)
    pairs = naive.greedy(errors, 0.4)
    assert 10 < result.correspondences == len(pairs) < possible
    assert result.errors[: len(pairs)] == pytest.approx([errors[p] for p in pairs], abs=1e-3)
    # A row's response is minus its index.
    assert set(map(tuple, result.pairs)) == {
        (-first.response[i], -second.response[j]) for i, j in pairs
    }
    nearest = naive.greedy(naive.distance_matrix(first.descriptors, second.descriptors))
    matched = matching_score(a, b, HOMOGRAPHY, protocol)
    assert 0 < matched.correct == len(set(pairs) & set(nearest)) < len(pairs)
    assert matched.score == matched.correct / possible


@PROTOCOLS
@pytest.mark.parametrize(("dtype", "limit"), [(np.uint8, 0.5), (np.float32, 0.7)])
def test_recall_curves_equal_their_twins(protocol, dtype, limit):
    a, b = two_views(3, 45, dtype)
    errors = naive.error_matrix(a.frames, b.frames, HOMOGRAPHY, protocol == "oxford", enlarge=3)
    distances = naive.distance_matrix(a.descriptors, b.descriptors)
    nearest, one_to_one = naive.greedy(distances), len(naive.greedy(errors, limit))
    ratios = {(i, j): distances[i, j] / np.delete(distances[i], j).min() for i, j in nearest}
    expected = {
        "nearest": (nearest, one_to_one),
        "ratio": (sorted((p for p in ratios if ratios[p] < 1), key=ratios.get), one_to_one),
        "threshold": (sorted(np.ndindex(errors.shape), key=distances.item), (errors < limit).sum()),
    }
    for strategy, (ranked, correspondences) in expected.items():
        curve = recall_precision(a, b, HOMOGRAPHY, protocol, strategy=strategy, overlap_error=limit)
        correct = np.cumsum([errors[pair] < limit for pair in ranked])
        assert curve.recall == pytest.approx(correct / correspondences)
        assert curve.one_minus_precision == pytest.approx(
            1 - correct / (np.arange(len(ranked)) + 1)
        )
        assert 0 < curve.correct_among_best(20) == correct[19]


def test_only_the_oxford_protocol_depends_on_the_reported_size():
    a, b = two_views(5)
    small = [replace(side, frames=side.frames * [0.1, 0.1, 1]) for side in (a, b)]
    assert repeatability(*small, HOMOGRAPHY).score == repeatability(a, b, HOMOGRAPHY).score
    full = repeatability(a, b, HOMOGRAPHY, "oxford").score
    assert repeatability(*small, HOMOGRAPHY, "oxford").score < 0.7 * full


@PROTOCOLS
def test_regions_listed_many_times_stay_one_to_one(protocol):
    a, _ = two_views(6)
    many = a[np.tile(np.arange(len(a)), 20)]
    result = repeatability(many, many, np.eye(3), protocol)
    assert result.score == 1
    assert len(set(result.pairs[:, 0])) == len(set(result.pairs[:, 1])) == result.correspondences
    assert matching_score(many, many, np.eye(3), protocol).score == 1


def test_chance_is_what_unrelated_regions_score():
    random = np.random.default_rng(1)
    a, b = (
        Features.from_ellipses(
            np.c_[random.uniform(0, 900, (2000, 2)), [[1, 0, 1]] * 2000], (900, 900)
        )
        for _ in range(2)
    )
    unrelated = pickle.loads(pickle.dumps(repeatability(a, b, np.eye(3))))
    assert 0.3 < unrelated.score == pytest.approx(unrelated.chance, abs=0.03)
    assert repeatability(a, a, np.eye(3)).chance == unrelated.chance
    assert unrelated.at(0.2).chance < unrelated.chance / 2


@PROTOCOLS
def test_no_regions_no_common_part_and_the_horizon_are_ordinary(protocol):
    a, b = two_views(7)
    apart = [[1, 0, 5000], [0, 1, 0], [0, 0, 1]]
    for views in [(a[:0], b, HOMOGRAPHY), (a, b[:0], HOMOGRAPHY), (a, b, apart)]:
        result = repeatability(*views, protocol)
        assert (result.score, result.chance, result.pairs.shape) == (0, 0, (0, 2))
        assert matching_score(*views, protocol).score == 0
        for strategy in ("threshold", "nearest", "ratio"):
            assert recall_precision(*views, protocol, strategy=strategy).average_precision == 0
    on_horizon = replace(ellipse(128, 50, 4, 4), descriptors=np.ones((1, 2)))
    for horizon in (-1 / 128, 1 / 128):
        views = on_horizon, on_horizon, [[1, 0, 0], [0, 1, 0], [horizon, 0, 1]]
        assert repeatability(*views, protocol).score == 0
        assert recall_precision(*views, protocol).correspondences == 0


def test_bad_arguments_are_named():
    a, b = two_views(8)
    for message, call in {
        "singular": lambda: repeatability(a, b, np.arange(9).reshape(3, 3) / 10),
        "3 × 3": lambda: repeatability(a, b, np.eye(2)),
        "default, oxford": lambda: repeatability(a, b, HOMOGRAPHY, "vgg"),
        "fraction": lambda: repeatability(a, b, HOMOGRAPHY, overlap_error=40),
        "image_size": lambda: repeatability(replace(a, image_size=None), b, HOMOGRAPHY),
        "descriptors": lambda: matching_score(replace(a, descriptors=None), b, HOMOGRAPHY),
        "nearest, ratio": lambda: recall_precision(a, b, HOMOGRAPHY, strategy="best"),
    }.items():
        with pytest.raises(CovariaError, match=message):
            call()
