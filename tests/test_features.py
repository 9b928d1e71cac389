import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pictures import rotation

from covaria import CovariaError, Features
from covaria.features import circular_frames, ellipses_from_frames, trusted_features, upright_frames

ELLIPSES = np.array([[5, 6, 1, 0.5, 1], [7, 8, 0.25, 0, 0.25], [1, 2, 0.1, -0.02, 0.03]])
angles, lengths = st.floats(-4, 4), st.floats(0.1, 50)


def described():
    return Features.from_ellipses(
        ELLIPSES, (20, 10), response=[3, 2, 1], descriptors=np.eye(3), descriptor_name="mine"
    )


def test_tilted_ellipses_survive_the_round_trip():
    assert_allclose(Features.from_ellipses(ELLIPSES).ellipses, ELLIPSES, atol=1e-12)


@given(angles, angles, lengths, lengths)
def test_a_frame_maps_the_unit_circle_onto_its_ellipse(before, after, long, short):
    shape = rotation(after) @ np.diag([long, short]) @ rotation(before)
    frames = np.column_stack([shape, [3, 4]])[None]
    _, _, a, b, c = ellipses_from_frames(frames)[0]
    x, y = shape @ [np.cos(np.arange(7)), np.sin(np.arange(7))]
    assert_allclose(a * x * x + 2 * b * x * y + c * y * y, 1, rtol=1e-8)
    upright = upright_frames(frames)
    assert upright[0, 0, 1] == 0
    assert_allclose(ellipses_from_frames(upright), ellipses_from_frames(frames), atol=1e-7)


@pytest.mark.parametrize(
    ("index", "rows"),
    [
        (1, [1]),
        (-1, [2]),
        (slice(1, None), [1, 2]),
        ([2, 0], [2, 0]),
        ([True, False, True], [0, 2]),
    ],
)
def test_indexing_selects_every_field(index, rows):
    part = described()[index]
    assert_allclose(part.ellipses, ELLIPSES[rows], atol=1e-12)
    assert_array_equal(part.descriptors, np.eye(3)[rows])
    assert_array_equal(part.response, np.array([3, 2, 1])[rows])
    assert (part.image_size, part.descriptor_name) == ((20, 10), "mine")


@pytest.mark.parametrize(
    "clone", [lambda f: f, copy.deepcopy, lambda f: pickle.loads(pickle.dumps(f))]
)
def test_features_cannot_be_changed(clone):
    features = clone(described())
    for array in (features.frames, features.response, features.descriptors, features.centres):
        with pytest.raises(ValueError, match="read-only"):
            array[0] = 0
    with pytest.raises(AttributeError):
        features.image_size = (1, 1)


def test_the_callers_arrays_stay_their_own():
    descriptors = np.ones((3, 4), np.uint8)
    features = Features.from_ellipses(ELLIPSES, descriptors=descriptors)
    descriptors[:] = 7
    assert (features.descriptors == 1).all()


def test_no_regions_is_an_ordinary_value():
    assert Features.from_ellipses([]).ellipses.shape == (0, 5)


@pytest.mark.parametrize(
    ("ellipses", "options", "message"),
    [
        ([[0, 0, 1, 2, 1]], {}, "row 0 is not an ellipse"),
        ([[0, 0, 1, 0, 1], [np.nan, 0, 1, 0, 1]], {}, "row 1 is not an ellipse"),
        ([[0, 0, 1]], {}, r"\(n, 5\)"),
        (ELLIPSES, {"descriptors": np.ones((2, 4))}, "2 descriptors do not fit 3"),
        (ELLIPSES, {"descriptors": np.full((3, 4), np.nan)}, "finite"),
        (ELLIPSES, {"image_size": (0, 5)}, "width"),
    ],
)
def test_bad_input_is_named(ellipses, options, message):
    with pytest.raises(CovariaError, match=message):
        Features.from_ellipses(ellipses, **options)


def test_trusted_features_equal_checked_ones_and_are_as_immutable():
    frames, response = circular_frames(np.eye(2), [2, 3]), np.ones(2, np.float32)
    parts = frames, response, (9, 9), np.ones((2, 4), np.uint8), "orb", None
    checked, trusted = Features(*parts), trusted_features(*parts)
    np.testing.assert_equal(list(vars(trusted).items()), list(vars(checked).items()))
    assert not any(a.flags.writeable for a in (trusted.frames, response, trusted.descriptors))
    with pytest.raises(CovariaError, match="finite"):
        trusted_features(frames, response, (9, 9), np.full((2, 4), np.nan))
