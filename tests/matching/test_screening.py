import numpy as np
import pytest
from scipy.spatial.distance import cdist
from threadpoolctl import threadpool_info

from covaria.compiled.dot import add_dots
from covaria.matching.kernels.packing import pack
from covaria.matching.kernels.ratio_test import NO_TEST, OPEN, not_failing
from covaria.matching.kernels.screening import screen_for
from covaria.runtime.serial_blas import serial_blas


def searched_distances(layout, count):
    """All distances as the search computes them, with its overflow and saturation."""
    zeros, queries = np.zeros(count, layout.terms.dtype), layout.query_words[:count].T.copy()
    keys = []
    for words, term in zip(layout.words[:count], layout.terms, strict=False):
        dots = sum(add_dots(zeros, *each) for each in zip(queries, words, strict=True))
        keys.append(term - 2 * dots)
    return np.sqrt(np.array(keys, float) + layout.query_terms[:count])


def awkward_rows(kind, length):
    random = np.random.default_rng(length)
    rows = random.normal(size=(1100, length)) * 0.9 ** np.arange(length)
    if kind == "opposite":  # As far apart as rows can be, and most on one or two axes.
        rows[:, 2:] *= 0.01
        rows /= np.linalg.norm(rows, axis=1, keepdims=True)
    if kind == "outliers":  # The sample takes every second row, and misses these.
        rows[1:40:2] *= 1e6
    return (rows + (5000 if kind == "shifted" else 0)).astype(np.float32)


@pytest.mark.parametrize("limit", [NO_TEST, 0.49])
@pytest.mark.parametrize("length", [2, 15, 64])
@pytest.mark.parametrize("kind", ["opposite", "outliers", "shifted"])
def test_coarse_distances_bound_the_true_ones_from_below(kind, length, limit):
    rows = awkward_rows(kind, length)
    screen = screen_for(rows, limit, 150)
    bounds = (searched_distances(screen, 60) - screen.margin) * screen.unit
    distances = cdist(rows[:60], rows[:60])
    assert (bounds <= distances).all()
    assert bounds[40:, 40:].mean() > 0.8 * distances[40:, 40:].mean()


@pytest.mark.parametrize("limit", [NO_TEST, 0.49])
def test_the_screen_settles_nearly_every_query(limit):
    packed = pack(np.split(awkward_rows("plain", 64)[:300], 2))
    screen, rows = screen_for(packed.values, limit, 150), np.arange(150, dtype=np.int32)
    found = not_failing(packed, screen, limit, rows, np.array([[0, 150, 1]]))
    assert np.sum(found["nearest"] == OPEN) < 8


def test_blas_gets_its_threads_back_when_the_last_holder_leaves():
    before, first, second = threadpool_info(), serial_blas(), serial_blas()
    first.__enter__()
    with second:
        first.__exit__(None, None, None)
        assert min((library["num_threads"] for library in threadpool_info()), default=1) == 1
    assert threadpool_info() == before
