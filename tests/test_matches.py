import numpy as np
import pytest

from covaria import CovariaError, Matches
from covaria.matches import as_matches

MATCHES = Matches(np.array([[0, 4], [1, 2], [3, 0]]), np.array([5.0, 1.0, 3.0]))


def test_matches_behave_as_a_sequence():
    assert MATCHES[MATCHES.distances < 4].pairs.tolist() == [[1, 2], [3, 0]]
    assert MATCHES[-1].distances.tolist() == [3.0]
    assert list(MATCHES[:2]) == [(0, 4), (1, 2)]
    assert np.asarray(MATCHES).shape == (3, 2)
    assert not MATCHES[:0]
    assert repr(MATCHES) == "Matches(3 pairs, median distance 3)"


def test_plain_pairs_become_matches():
    assert list(as_matches([[0, 1]], 1, 2)) == [(0, 1)]
    assert as_matches([], 0, 0).pairs.shape == (0, 2)


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        ([[0, 2]], "do not belong"),
        ([[-1, 0]], "do not belong"),
        ([0, 1, 1], r"\(k, 2\)"),
        ([[0.5, 1]], "whole"),
    ],
)
def test_bad_pairs_are_named(pairs, message):
    with pytest.raises(CovariaError, match=message):
        as_matches(pairs, 2, 2)
