import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covaria import Features, describe
from covaria.features import circular_frames

Y, X = np.indices((161, 161)) - 80.0
CIRCLE = Features(circular_frames([[80, 80]], 12), [1], (161, 161))


def orientation(image):
    frame = describe(image, CIRCLE).frames[0]
    return np.arctan2(frame[1, 0], frame[0, 0])


def along(angle):
    return X * np.cos(angle) + Y * np.sin(angle)


def degrees_apart(first, second, symmetry=1):
    return abs(np.angle(np.exp(1j * symmetry * (first - second)), deg=True)) / symmetry


@given(st.floats(-np.pi, np.pi))
def test_a_ramp_and_an_edge_point_up_their_gradient(angle):
    assert degrees_apart(orientation(along(angle)), angle) < 1
    assert degrees_apart(orientation(np.tanh(along(angle) / 3)), angle) < 1


@pytest.mark.parametrize("sides", [2, 3, 4])
@given(st.floats(-np.pi, np.pi))
def test_a_symmetric_shape_turns_with_the_image(sides, angle):
    def polygon(turn):
        distances = [along(turn + 2 * np.pi * side / sides) for side in range(sides)]
        return np.tanh(np.max(distances, axis=0) - 14)

    turned = orientation(polygon(0.3 + angle)) - orientation(polygon(0.3))
    assert degrees_apart(turned, angle, sides) < 8
