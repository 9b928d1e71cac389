import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from covaria import Scene
from covaria.compiled.jit import kernel
from covaria.imaging.harmonics import (
    IMAGINARY,
    POWERS,
    REAL,
    RINGS,
    harmonic,
    sum_gradients,
    weight_table,
    weighted_radius,
)
from covaria.imaging.patches import Regions, Sampler, _sample_all


@kernel
def _sums(patch, table):
    return sum_gradients(patch, table, (REAL, IMAGINARY, REAL, IMAGINARY), False)


def measured(patch, order, mixture):
    """The even and the odd part of one harmonic, as complex numbers."""
    weights = harmonic(len(patch), order, mixture)
    table = weight_table([weights.real, weights.imag] * 2)
    return np.array([complex(*part[2:]) for part in _sums(np.ascontiguousarray(patch), table)])


def slow_measured(patch, order, mixture):
    size, parts = len(patch), np.zeros(2, complex)
    for y, x in np.argwhere(np.ones((size - 2, size - 2))) + 1:
        gradient = complex(patch[y, x + 1] - patch[y, x - 1], patch[y + 1, x] - patch[y - 1, x])
        place = complex(x, y) / ((size - 1) / 2) - (1 + 1j)
        for power, radial in zip(POWERS, mixture, strict=True):
            weight = np.interp(abs(place), np.linspace(0, 1, RINGS + 1), [*radial, 0])
            turn = power * np.angle(gradient) + (order - power) * np.angle(place)
            parts[power % 2] += weight * abs(gradient) * np.exp(1j * turn)
    return parts


def random_case(seed, size):
    random = np.random.default_rng(seed)
    return random.random((size, size), np.float32), random.normal(size=(len(POWERS), RINGS))


@pytest.mark.parametrize("order", range(5))
@pytest.mark.parametrize("size", [10, 14, 16, 18])
def test_sums_equal_their_formula(order, size):
    patch, mixture = random_case(order, size)
    assert_allclose(
        measured(patch, order, mixture), slow_measured(patch, order, mixture), atol=1e-3
    )


@given(st.integers(0, 999), st.integers(0, 4))
def test_a_harmonic_turns_mirrors_and_inverts_with_its_patch(seed, order):
    patch, mixture = random_case(seed, 14)
    parts = measured(patch, order, mixture)
    assert_allclose(measured(np.rot90(patch, -1), order, mixture), parts * 1j**order, atol=1e-3)
    assert_allclose(measured(patch[::-1], order, mixture), parts.conj(), atol=1e-3)
    assert_allclose(measured(-patch, order, mixture), parts * [1, -1], atol=1e-3)


@pytest.mark.parametrize("size", [14, 16, 18])
def test_the_samples_that_a_sampler_leaves_out_do_not_count(size):
    image, mixture = random_case(size, 80)
    space, frames = Scene(image).scale_space, np.array([[[3.0, -1, 40], [2, 1, 38]]])
    whole, disc = np.empty((2, 1, size, size), np.float32)
    _sample_all(Sampler.of(space, size), Regions.of(frames, 1), whole)
    _sample_all(Sampler.of(space, size, radius=weighted_radius(size)), Regions.of(frames, 1), disc)
    assert (disc != whole).any()
    assert_allclose(measured(disc[0], 2, mixture), measured(whole[0], 2, mixture), atol=1e-5)
