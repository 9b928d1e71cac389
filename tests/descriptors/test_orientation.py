import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from skimage.data import camera

from covaria import CovariaError, Features, describe, describe_each, detect, extract, match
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


def histogram_angles(image, **options):
    found = extract(image, lambda _: CIRCLE, "classic:sift", **options)
    return np.arctan2(found.frames[:, 1, 0], found.frames[:, 0, 0])


@given(st.floats(-np.pi, np.pi))
def test_the_histogram_of_an_edge_has_one_peak(angle):
    (found,) = histogram_angles((1 + np.tanh(along(angle) / 3)) / 2)
    assert degrees_apart(found, angle) < 2


@pytest.mark.parametrize(("weaker_side", "peaks"), [(0.93, 2), (0.7, 1)])
def test_each_peak_above_four_fifths_gives_a_region_in_extract_only(weaker_side, peaks):
    across = along(0.4)
    valley = np.where(across > 0, across, -weaker_side * across) / 120
    found = histogram_angles(valley)
    assert len(found) == peaks
    assert (degrees_apart(found, np.array([0.4, 0.4 + np.pi])[:peaks]) < 2).all()
    assert histogram_angles(valley, max_features=1).tolist() == [found[0]]
    assert histogram_angles(valley, upright=True).tolist() == [0]
    (frame,) = describe(valley, CIRCLE, "classic:sift").frames
    assert np.arctan2(frame[1, 0], frame[0, 0]) == found[0]


def test_descriptors_with_different_orientations_can_be_described_together():
    image, names = camera()[100:260, 150:310], ["classic:sift", "gloh", "classic:cc"]
    regions = detect(image, max_features=30)
    for name, together in zip(names, describe_each(image, regions, names), strict=True):
        alone = describe(image, regions, name)
        assert np.array_equal(together.frames, alone.frames)
        assert np.array_equal(together.descriptors, alone.descriptors)
    with pytest.raises(CovariaError, match="different descriptors"):
        match(describe(image, regions, "sift"), describe(image, regions, "classic:sift"))
