from collections import Counter
from dataclasses import replace

import naive_protocols as naive
import numpy as np
import pytest
from naive_protocols import HOMOGRAPHY, two_views

from covaria import Features
from covaria.benchmark import (
    homography_error,
    information_content,
    matching_accuracy,
    point_repeatability,
)
from covaria.benchmark.protocols.points import EPSILONS, _entropy, jet_invariants
from covaria.features import circular_frames


def points(centres, size):
    return Features(circular_frames(np.array(centres), 3), np.zeros(len(centres)), size)


def distances(a, b):
    mapped = np.array([naive.project(centre, HOMOGRAPHY) for centre in a.centres])
    return naive.distance_matrix(mapped, b.centres)


def test_point_repeatability_equals_its_twin():
    a, b = two_views(0, 200)
    apart = distances(*naive.common_parts(a, b, HOMOGRAPHY, boxes=False))
    expected = [len(naive.greedy(apart, epsilon)) / min(apart.shape) for epsilon in EPSILONS]
    result = point_repeatability(a, b, HOMOGRAPHY)
    assert result.curve(EPSILONS) == pytest.approx(expected)
    assert 0 < result.score == expected[2]
    assert point_repeatability(a, a, np.eye(3)).score == 1
    assert point_repeatability(a[:0], b, HOMOGRAPHY).score == 0


def test_the_chance_level_of_points_follows_its_formula():
    a = points(np.zeros((3000, 2)), (600, 500))
    expected = 1 - np.exp(-3000 * np.pi * 1.5**2 / (600 * 500))
    assert point_repeatability(a, a, np.eye(3)).chance == pytest.approx(expected, rel=0.15)


def test_matching_accuracy_equals_its_twin():
    a, b = two_views(1, dtype=np.float32)
    between, apart = naive.distance_matrix(a.descriptors, b.descriptors), distances(a, b)
    errors = [apart[i, j] for i, j in enumerate(between.argmin(1)) if between[:, j].argmin() == i]
    result = matching_accuracy(a, b, HOMOGRAPHY)
    assert result.errors == pytest.approx(errors)
    assert 0 < result.within(3) == np.mean(np.less_equal(errors, 3))
    assert matching_accuracy(a[:0], b, HOMOGRAPHY).within(3) == 0


def test_homography_error_is_the_shift_of_the_corners_despite_outliers():
    a, _ = two_views(2)
    frames = np.array([naive.carry(frame, HOMOGRAPHY) for frame in a.frames])
    frames[:, :, 2] += [1.2, 1.6]
    frames[:20, :, 2] = frames[20:40, :, 2] + 15
    b = replace(a, frames=frames)
    assert homography_error(a, b, HOMOGRAPHY) == pytest.approx(2, abs=0.01)
    assert homography_error(a[:3], b, HOMOGRAPHY) == np.inf


def test_the_jet_invariants_of_a_quadratic():
    y, x = np.mgrid[-9:10, -9:10]
    gradient, hessian = np.array([2.0, -1]), np.array([[0.4, 0.3], [0.3, -1]])
    image = 2 * x - y + (0.4 * x * x + 0.6 * x * y - y * y) / 2
    expected = [5, gradient @ hessian @ gradient, -0.6, np.square(hessian).sum()]
    for turned in (image, np.rot90(image)):
        assert jet_invariants(turned, np.array([[9.0, 9]]))[0] == pytest.approx(expected)


def test_entropy_equals_its_twin():
    positions = np.random.default_rng(0).normal(0, 0.7, (500, 4))
    shares = np.array(list(Counter(tuple(map(round, row)) for row in positions).values())) / 500
    assert _entropy(positions) == pytest.approx(-(shares * np.log2(shares)).sum())


def test_varied_points_hold_more_information_than_repeated_ones():
    random = np.random.default_rng(0)
    image = np.kron(random.random((20, 20)), np.ones((8, 8)))
    image[:, 80:] = 0.5
    found = {
        "varied": [points(random.uniform(0, [70, 159], (256, 2)), (160, 160))],
        "two places": [points([[140, 80], [36, 36]] * 200, (160, 160))],
        "nothing": [points(np.empty((0, 2)), (160, 160))],
    }
    result = information_content([image], found)
    assert (result.points, result.bits["two places"], result.bits["nothing"]) == (256, 1, 0)
    assert 1 < result.chance < result.bits["varied"] <= 8
