import numpy as np
import pytest

from covaria import CovariaError, Features, read_features, write_features

ELLIPSES = [[7, 9, 1, 0.5, 1], [1, 2, 3, 0, 4]]
FULL = Features.from_ellipses(
    ELLIPSES, (20, 10), response=[2, 1], descriptors=np.eye(2, 5), descriptor_name="mine"
)


@pytest.mark.parametrize("features", [FULL, FULL[:0], Features.from_ellipses(ELLIPSES)])
def test_every_field_comes_back(tmp_path, features):
    write_features(tmp_path / "a.npz", features)
    np.testing.assert_equal(vars(read_features(tmp_path / "a.npz")), vars(features))
    with np.load(tmp_path / "a.npz", allow_pickle=False) as arrays:
        assert dict(arrays)["covaria_features_version"] == 2


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"weights": [1]}, "no Covaria features"),
        ({"covaria_features_version": 3}, "format version 3"),
        ({"covaria_features_version": 1}, "frames"),
        ({"covaria_features_version": 1, "frames": np.array([{}])}, "Python objects"),
        ({"covaria_features_version": 1, "frames": [1], "response": [1]}, r"\(n, 2, 3\)"),
    ],
)
def test_other_files_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "a.npz", **arrays)
    with pytest.raises(CovariaError, match=rf"a\.npz: .*{message}"):
        read_features(tmp_path / "a.npz")


def test_a_damaged_file_is_refused_or_intact(tmp_path):
    path, random = tmp_path / "a.npz", np.random.default_rng(0)
    write_features(path, FULL)
    whole, refused = path.read_bytes(), 0
    for at in random.integers(len(whole), size=100):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x55]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            try:
                assert (read_features(path).frames == FULL.frames).all()
            except CovariaError:
                refused += 1
    assert refused > 150
