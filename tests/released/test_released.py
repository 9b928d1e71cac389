"""What version 0.1.0 stored opens whole, and what it named is still there. See write.py."""

import inspect
import json
import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import covaria
from covaria import CovariaError, extract, match, read_features
from covaria.descriptors import Gloh, Projection, Reduced, RootSift, SteerableFilters
from covaria.formats import open_colmap, open_hloc

RELEASE = Path(__file__).with_name("0.1.0")
IMAGE = RELEASE / "images/ash/0.png"
METHODS = {
    "rootsift": lambda: "rootsift",
    "gloh": lambda: "gloh",
    "gloh-own": lambda: Gloh(projection=Projection.load(RELEASE / "projection.npz")),
    "sift-to32": lambda: Reduced("sift", 32),
    "steerable-13": lambda: SteerableFilters(length=13),
}


@pytest.fixture
def stored(tmp_path):
    """A copy that a test may change."""
    return shutil.copytree(RELEASE, tmp_path / "stored")


def matched_in_place(old, new):
    pairs = match(old, new).pairs
    return (np.hypot(*(old.centres[pairs[:, 0]] - new.centres[pairs[:, 1]]).T) < 0.5).sum()


@pytest.mark.parametrize("name", METHODS)
def test_features_open_whole_and_match_new_ones(name):
    old = read_features(RELEASE / f"{name}.npz")
    with np.load(RELEASE / f"{name}.npz") as arrays:
        for field in ("frames", "response", "image_size", "descriptors", "descriptor_name"):
            assert_array_equal(getattr(old, field), arrays[field])
    new = extract(IMAGE, descriptor=METHODS[name]())
    assert old.descriptor_identity == new.descriptor_identity
    assert matched_in_place(old, new) >= 28


def test_features_have_the_identity_of_the_defaults():
    other = extract(IMAGE, descriptor=RootSift(magnification=1.5))
    with pytest.raises(CovariaError, match=r"rootsift\(magnification=1.5\)"):
        match(read_features(RELEASE / "rootsift.npz"), other)


@pytest.mark.parametrize("name", ["format1.txt", "format2.txt"])
def test_oxford_files(name):
    old, exact = read_features(RELEASE / name), read_features(RELEASE / "rootsift.npz")
    assert_allclose(old.ellipses, exact.ellipses, rtol=1e-4, atol=1e-7)
    assert_array_equal(old.descriptors, exact.descriptors)
    assert matched_in_place(old, extract(IMAGE)) >= 28


def test_a_projection():
    projection = Projection.load(RELEASE / "projection.npz")
    with np.load(RELEASE / "projection.npz") as arrays:
        assert_array_equal(projection.matrix, arrays["matrix"])
        assert_array_equal(projection.mean, arrays["mean"])
    assert projection.source == "gloh"


@pytest.mark.parametrize(("name", "extra"), [("colmap.db", "pycolmap"), ("hloc.h5", "h5py")])
def test_a_store_keeps_what_it_holds_and_takes_more(stored, name, extra):
    pytest.importorskip(extra)
    photos, path = stored / "images/ash", stored / name

    def descriptors():
        with (open_colmap if name == "colmap.db" else open_hloc)(path, photos) as store:
            return [store.descriptors(image) for image in ("0.png", "1.png")]

    before = descriptors()
    shutil.copy(IMAGE, photos / "again.png")
    export = covaria.extract_files(photos, path, pairing=covaria.Pairing())
    assert export.kept == ["0.png", "1.png"]
    assert set(export.matches) == {("0.png", "again.png"), ("1.png", "again.png")}
    assert export.matches["0.png", "again.png"] >= 28
    assert_array_equal(descriptors(), before)


def test_similarities_still_give_costs():
    file = RELEASE / "taxonomy/similarity.csv"
    # In the file, birch and cedar are the most alike pair, and ash and cedar the least.
    pairs = ("birch", "cedar"), ("ash", "birch"), ("ash", "cedar")
    costs = [covaria.mistake_severity([true], [said], file) for true, said in pairs]
    assert costs == pytest.approx([1 / 3, 2 / 3, 1])


def test_a_new_run_knows_the_old_results_for_its_own(stored, command):
    images = stored / "images"
    old = json.loads((stored / "match/model.json").read_text())
    done = command("match", images / "ash/0.png", images / "ash/1.png", "--out", stored / "match")
    assert done.status == 0, done.err
    new = json.loads((stored / "match/model.json").read_text())
    assert set(old) <= set(new)
    assert_allclose(new["matrix"], old["matrix"], atol=0.01, rtol=0.03)

    old = json.loads((stored / "taxonomy/summary.json").read_text())
    done = command("taxonomy", images, "--out", stored / "taxonomy", "--measure", "pooled")
    assert done.status == 0, done.err
    new = json.loads((stored / "taxonomy/summary.json").read_text())
    assert set(old) <= set(new)
    assert new["objects"]["intra"] == pytest.approx(old["objects"]["intra"], abs=0.002)


def test_every_public_name_is_still_there():
    missing = []
    for path, parts in json.loads((RELEASE / "names.json").read_text()).items():
        package, _, name = path.rpartition(".")
        value = getattr(import_module(package), name)
        if inspect.isclass(value):
            present = {*dir(value), *getattr(value, "__dataclass_fields__", ())}
        else:
            present = set(inspect.signature(value).parameters)
        missing += [f"{path}: {part}" for part in parts if part not in present]
    assert not missing
