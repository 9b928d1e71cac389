"""Each compiled primitive against its NumPy twin, at both widths."""

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from covaria.compiled import vector as v


@pytest.mark.parametrize("lanes", [8, 16])
def test_compiled_primitives_equal_their_twins(lanes):
    def use_each(values, offsets, floats, integers, octets):
        x = v.load(values, 3, lanes)
        left, right = v.load_pairs(values, 2, offsets, 1, lanes)
        ramp = v.lane_numbers(lanes) - v.splat(2.5, lanes)
        v.store(floats[0], 0, v.select(x < left, right, 7.0))
        v.store(floats[1], 0, v.square_root(v.absolute(left)) * ramp)
        v.store(floats[2], 0, v.maximum(v.floor(x), v.minimum(right, 0.5)))
        v.store(integers, 0, v.truncate(x))
        v.store(octets, 0, v.as_bytes(v.truncate(v.absolute(x) + 130)))
        v.prefetch(values, 10**9)
        first_positive = v.trailing_zeros(v.bits(ramp > 0))
        return v.total(x), v.largest(x), v.bits(x > 0), first_positive, len(x)

    random = np.random.default_rng(lanes)
    values = random.normal(0, 9, 64).astype(np.float32)
    offsets = random.permutation(60).astype(np.int32)
    results = []
    for function in (use_each, numba.njit(use_each)):
        floats, integers = np.zeros((3, lanes), np.float32), np.zeros(lanes, np.int32)
        octets = np.zeros(lanes, np.uint8)
        numbers = function(values, offsets, floats, integers, octets)
        results.append([*numbers, *floats.ravel(), *integers, *octets])
    assert_allclose(*results, rtol=1e-6, atol=1e-5)
