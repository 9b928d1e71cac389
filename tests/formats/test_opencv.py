from dataclasses import replace
from operator import attrgetter

import cv2
import numpy as np
import pytest
from skimage.data import camera

from covaria import CovariaError, OpenCVMethod, Scene, detect, match, matching_score
from covaria.formats.opencv import from_keypoints, to_descriptors, to_keypoints

IMAGE = camera()[60:380, 120:440]


def test_keypoints_keep_their_size_and_clockwise_angle():
    features = from_keypoints([cv2.KeyPoint(5, 6, 4, 90, 0.5), cv2.KeyPoint(1, 2, 2)])
    expected = [[[0, -6, 5], [6, 0, 6]], [[3, 0, 1], [0, 3, 2]]]
    assert features.frames == pytest.approx(np.array(expected))
    back = to_keypoints(features)[0]
    assert (back.pt, back.size, back.angle, back.response) == ((5, 6), 4, 90, 0.5)


@pytest.mark.parametrize("create", [cv2.SIFT_create, cv2.ORB_create])
def test_a_quarter_turn_turns_the_frames_and_keeps_the_descriptors(create):
    a, b = (detect(i, OpenCVMethod(create()), max_features=100) for i in (IMAGE, np.rot90(IMAGE)))
    assert len(a) == 100
    assert (np.diff(a.response) <= 0).all()
    turn = np.array([[0, 1, 0], [-1, 0, 319], [0, 0, 1]])
    pairs = matching_score(a, b, turn).pairs
    assert len(pairs) > 60
    turned = turn[:2, :2] @ a.frames[pairs[:, 0], :, :2] - b.frames[pairs[:, 1], :, :2]
    assert np.median(np.abs(turned).max(axis=(1, 2)) / a.radii[pairs[:, 0]]) < 0.05


def test_binary_descriptors_are_compared_by_hamming_distance():
    first, second = cv2.ORB_create().detectAndCompute(IMAGE, None)[1][:2]
    a, b = OpenCVMethod(cv2.ORB_create())._as_vectors(np.array([first, second])).astype(int)
    assert np.square(a - b).sum() == cv2.norm(first, second, cv2.NORM_HAMMING)


@pytest.mark.parametrize("create", [cv2.SIFT_create, cv2.ORB_create])
def test_describing_a_methods_own_regions_gives_its_own_descriptors(create):
    method = OpenCVMethod(create())
    found = detect(IMAGE, method)
    found = found[found.radii > 6]
    again = method.describe(Scene(IMAGE), replace(found, descriptors=None))
    pairs = match(again, found, ratio=0.5).pairs
    assert (pairs[:, 0] == pairs[:, 1]).sum() > 0.9 * len(found) > 20


@pytest.mark.parametrize("name", ["SIFT", "ORB", "KAZE", "AKAZE"])
@pytest.mark.parametrize("side", [320, 100])
def test_keypoints_suit_the_method_that_computes(name, side):
    if not hasattr(cv2, name):
        pytest.skip(f"this OpenCV has no {name}")
    method, image = getattr(cv2, name).create(), np.ascontiguousarray(IMAGE[-side:, :side])
    kept, descriptors = method.compute(image, to_keypoints(detect(image), method=method))
    assert len(kept) == len(descriptors) > 0

    # The fields are those that the method gives its own keypoints.
    own = method.detect(IMAGE)
    regions = from_keypoints(own, (320, 320), radius_per_size=1.5 if name == "SIFT" else 0.5)
    field = attrgetter("class_id" if "KAZE" in name else "octave")
    pairs = zip(own, to_keypoints(regions, method=method), strict=True)
    if name != "SIFT":  # Its octaves overlap.
        errors = [field(a) - field(b) for a, b in pairs]
        assert np.abs(errors).max() <= (name == "KAZE")  # It interpolates `size` between levels.
        assert np.median(errors) == 0


def test_binary_descriptors_keep_their_bytes_and_their_metric():
    keypoints, descriptors = cv2.ORB_create().detectAndCompute(IMAGE, None)
    features = from_keypoints(keypoints, descriptors=descriptors)
    assert features.descriptor_identity.metric == "hamming"
    for binary in (features, replace(features, descriptors=np.unpackbits(descriptors, axis=1))):
        assert to_descriptors(binary).tobytes() == descriptors.tobytes()


def test_nothing_found_and_no_descriptor():
    flat = np.zeros((64, 64), np.uint8)
    assert detect(flat, OpenCVMethod(cv2.SIFT_create())).descriptors.shape == (0, 128)
    corners = OpenCVMethod(cv2.FastFeatureDetector_create())
    found = detect(IMAGE, corners, max_features=5)
    assert (found.descriptors, found.radii.tolist()) == (None, [3.5] * 5)
    with pytest.raises(CovariaError, match="has no descriptor"):
        corners.describe(Scene(IMAGE), found)
