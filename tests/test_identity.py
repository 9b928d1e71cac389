from dataclasses import replace

import numpy as np
import pytest
from pictures import texture

import covaria
from covaria import CovariaError, DescriptorIdentity, Features, extract, match
from covaria.descriptors import Gloh, Reduced, Sift
from covaria.descriptors.projections import fitted

IMAGE = texture()


def binary(values):
    frames = np.tile(np.eye(2, 3), (len(values), 1, 1))
    identity = DescriptorIdentity(metric="hamming")
    return Features(frames, np.ones(len(values)), None, values, "mine", identity)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        (Sift(), Sift(magnification=1.5)),
        (Gloh(), Gloh(clip=0.2)),
        (Reduced("sift", 16), Reduced(Sift(clip=0.3), 16)),
    ],
)
def test_other_options_are_refused_also_from_a_file(one, other, tmp_path):
    a, b = (extract(IMAGE, descriptor=method, max_features=20) for method in (one, other))
    covaria.write_features(tmp_path / "b.npz", b)
    for second in (b, b[:5], covaria.read_features(tmp_path / "b.npz")):
        with pytest.raises(CovariaError, match="cannot match different descriptors"):
            match(a, second)
    with pytest.raises(CovariaError, match="cannot match different descriptors"):
        covaria.association_counts([a, b])
    assert len(match(a, replace(b, descriptor_identity=None), ratio=None))


def test_equal_options_agree_however_they_are_written():
    assert Sift(magnification=3).identity == Sift().identity
    assert Sift(magnification=2).identity == Sift(magnification=np.float32(2)).identity


def test_a_refitted_basis_is_refused(monkeypatch):
    old = extract(IMAGE, descriptor="gloh", max_features=20)
    shipped = fitted.shipped_projection("gloh")
    monkeypatch.setattr(
        fitted, "shipped_projection", lambda _: replace(shipped, matrix=-shipped.matrix)
    )
    with pytest.raises(CovariaError, match="with weights"):
        match(old, extract(IMAGE, descriptor="gloh", max_features=20))


@pytest.mark.parametrize("ratio", [None, 0.9])
def test_binary_descriptors_match_as_counting_their_bits_says(ratio):
    random = np.random.default_rng(0)
    a, b = random.integers(1, 256, (2, 200, 8), np.uint8)
    differing = np.unpackbits(a[:, None] ^ b, axis=2).sum(axis=2)
    smallest, second = np.sort(differing, axis=1)[:, :2].T
    rows = np.flatnonzero(smallest <= (ratio or 1) * second)
    for found in (
        match(binary(a), binary(b), ratio=ratio, mutual=False),
        match(a, b, ratio=ratio, mutual=False, metric="hamming"),
        match(
            binary(np.unpackbits(a, axis=1)), np.unpackbits(b, axis=1), ratio=ratio, mutual=False
        ),
    ):
        assert found.pairs.tolist() == [[row, differing[row].argmin()] for row in rows]
        assert found.distances.tolist() == smallest[rows].tolist()
    counts = covaria.association_counts([binary(a), binary(b)], 0.9)
    assert counts[0, 1] == len(match(binary(a), binary(b), ratio=0.9)) > 0


def test_orb_matches_as_in_opencv():
    cv2 = pytest.importorskip("cv2")
    from skimage.data import camera

    found = [cv2.ORB_create().detectAndCompute(view, None) for view in (camera(), camera()[9:, 5:])]
    theirs = cv2.BFMatcher(cv2.NORM_HAMMING).match(found[0][1], found[1][1])
    a, b = (covaria.formats.from_keypoints(points, None, values) for points, values in found)
    ours = match(a, b, ratio=None, mutual=False)
    assert ours.distances.tolist() == [one.distance for one in theirs]


def test_a_metric_that_does_not_fit_is_refused():
    bits = binary(np.full((2, 4), 7, np.uint8))
    with pytest.raises(CovariaError, match="compared by hamming distance"):
        match(bits, bits, metric="euclidean")
    with pytest.raises(CovariaError, match="needs uint8"):
        match([[0.5]], [[2.0]], metric="hamming")
    with pytest.raises(CovariaError, match="unknown metric"):
        match([[0.5]], [[2.0]], metric="cosine")
