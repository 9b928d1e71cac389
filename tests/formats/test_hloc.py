"""hloc is on no package index, so its files are read here with h5py, by its key names."""

import numpy as np
import pytest
from PIL import Image
from skimage.data import camera

import covaria
from covaria import CovariaError, Extraction, Pairing, extract_files

h5py = pytest.importorskip("h5py")

PIXELS = camera()[60:260, 160:400]


@pytest.fixture
def images(tmp_path):
    for name, pixels in [("db/a.png", PIXELS), ("query/a.png", PIXELS[16:, 32:])]:
        (tmp_path / "images" / name).parent.mkdir(parents=True)
        Image.fromarray(pixels).save(tmp_path / "images" / name)
    return tmp_path / "images"


def test_features_and_matches_have_hlocs_layout(images, tmp_path, command):
    (tmp_path / "pairs.txt").write_text("query/a.png db/a.png\ndb/a.png query/a.png\n")
    done = command("extract", images, "--out", tmp_path / "f.h5", "--pairs", tmp_path / "pairs.txt")
    assert done.status == 0
    expected = covaria.extract(PIXELS)
    with h5py.File(tmp_path / "f.h5") as file, h5py.File(tmp_path / "f-matches.h5") as pairs:
        known, query = file["db/a.png"], file["query/a.png"]
        refined_by = np.abs(known["keypoints"][()] - expected.centres)
        assert np.median(refined_by) < 0.01
        assert refined_by.max() < 3
        assert known["scales"][()] == pytest.approx(expected.radii / 3)
        assert known["image_size"][()].tolist() == [240, 200]
        assert known["descriptors"].shape == (128, len(expected))
        assert np.linalg.norm(known["descriptors"], axis=0) == pytest.approx(1, abs=1e-3)
        assert list(pairs) == ["query-a.png"]
        partners, scores = (
            pairs["query-a.png/db-a.png"][name][()] for name in ("matches0", "matching_scores0")
        )
        matched = partners != -1
        assert matched.sum() > 100
        shifts = known["keypoints"][()][partners[matched]] - query["keypoints"][()][matched]
        assert np.median(shifts, axis=0) == pytest.approx([32, 16], abs=0.01)
        cosines = (query["descriptors"][()].T @ known["descriptors"][()])[matched]
        assert (cosines.argmax(axis=1) == partners[matched]).all()
        assert scores[matched] == pytest.approx((cosines.max(axis=1) + 1) / 2, abs=1e-3)
        assert not scores[~matched].any()


def test_an_existing_file_is_added_to(images, tmp_path):
    out, few = tmp_path / "f.h5", Extraction(max_features=9)
    extract_files(images / "db", out, root=images, extraction=few)
    with pytest.raises(CovariaError, match="holds rootsift descriptors, not sift"):
        extract_files(images, out, extraction=Extraction(descriptor="sift"))
    done = extract_files(images, out, pairing=Pairing())
    assert (done.kept, list(done.regions), len(done.matches)) == (["db/a.png"], ["query/a.png"], 1)
    with h5py.File(out) as file:
        assert len(file["db/a.png/keypoints"]) == 9
    assert not extract_files(images, out, pairing=Pairing()).matches
    out.unlink()
    with pytest.raises(CovariaError, match="matches of other features"):
        extract_files(images, out)


@pytest.mark.parametrize(("max_size", "uncertainty"), [(None, 1), (80, 3), (1000, 1)])
def test_the_uncertainty_grows_as_the_image_is_reduced(images, tmp_path, max_size, uncertainty):
    extract_files(images / "db", tmp_path / "f.h5", extraction=Extraction(max_size=max_size))
    with h5py.File(tmp_path / "f.h5") as file:
        assert file["a.png/keypoints"].attrs["uncertainty"] == uncertainty


def test_dot_products_of_binary_descriptors_give_hamming_distances(images, tmp_path):
    pytest.importorskip("cv2")
    orb = Extraction(detector="opencv:ORB", descriptor="opencv:ORB", max_features=100)
    done = extract_files(
        images, tmp_path / "f.h5", extraction=orb, pairing=Pairing(ratio=0.8, verify=False)
    )
    a, b = (orb.features_of(images / name) for name in done.regions)
    expected = covaria.match(a, b)
    rows, partners = expected.pairs.T
    with h5py.File(tmp_path / "f.h5") as file, h5py.File(tmp_path / "f-matches.h5") as pairs:
        cosines = file["db/a.png/descriptors"][()].T @ file["query/a.png/descriptors"][()]
        found = pairs["db-a.png/query-a.png/matches0"][()]
    assert len(rows) > 10
    assert (1 - cosines[rows, partners]) * 128 == pytest.approx(expected.distances, abs=1e-3)
    assert found[found != -1].tolist() == partners.tolist()


def test_no_time_of_writing_is_stored(images, tmp_path):
    extract_files(images, tmp_path / "f.h5", extraction=Extraction(max_features=9))
    with h5py.File(tmp_path / "f.h5") as file:
        objects = [file["db"], file["db/a.png"], *file["db/a.png"].values()]
        assert not any(h5py.h5g.get_objinfo(item.id).mtime for item in objects)


def test_other_files_are_refused(images, tmp_path):
    (tmp_path / "notes.h5").write_text("mine")
    with h5py.File(tmp_path / "model.h5", "w") as file:
        file["layer/weights"] = [1]
    for name, message in [("notes.h5", "not an HDF5 file"), ("model.h5", "not hloc's file")]:
        before = (tmp_path / name).read_bytes()
        with pytest.raises(CovariaError, match=message):
            extract_files(images, tmp_path / name)
        assert (tmp_path / name).read_bytes() == before


def test_names_that_share_a_match_key_and_unknown_names_are_refused(images, tmp_path):
    with pytest.raises(CovariaError, match=r"a pair names a\.png"):
        extract_files(images, tmp_path / "f.h5", pairing=Pairing(pairs=[("a.png", "db/a.png")]))
    Image.fromarray(PIXELS).save(images / "db-a.png")
    with pytest.raises(CovariaError, match="cannot tell"):
        extract_files(images, tmp_path / "f.h5", pairing=Pairing())
    assert list(tmp_path.iterdir()) == [images]


def test_pairs_that_do_not_overlap_read_as_unmatched_and_are_not_tried_again(tmp_path):
    for seed in range(3):
        noise = np.random.default_rng(seed).integers(256, size=(20, 20), dtype=np.uint8)
        Image.fromarray(noise).resize((100, 100)).save(tmp_path / f"{seed}.png")
    options = {"extraction": Extraction(max_features=30), "pairing": Pairing()}
    done = extract_files(tmp_path, tmp_path / "f.h5", **options)
    assert len(done.matches) == 3
    with h5py.File(tmp_path / "f-matches.h5") as pairs:
        for a, b in done.matches:
            assert pairs[a][b]["matches0"][()].tolist() == [-1] * 30
            assert pairs[a][b]["matching_scores0"][()].tolist() == [0] * 30
    assert not extract_files(tmp_path, tmp_path / "f.h5", **options).matches
