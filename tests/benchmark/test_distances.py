import naive_protocols as naive
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from covaria.benchmark.protocols.distances import greedy_matches


@pytest.mark.parametrize("sizes", [(130, 170), (170, 130)])
def test_many_identical_descriptors_are_paired_as_the_greedy_choice_does(sizes):
    random = np.random.default_rng(0)
    a, b = (random.integers(1, 3, (size, 2), np.uint8) for size in sizes)
    b[:, 0] += random.integers(0, 2, len(b), np.uint8)
    pairs, distances = greedy_matches(a, b)
    assert list(map(tuple, pairs.tolist())) == list(naive.greedy(cdist(a, b)))
    np.testing.assert_allclose(distances, cdist(a, b)[tuple(pairs.T)], rtol=1e-6)
