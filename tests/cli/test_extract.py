import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from skimage.data import camera

import covaria
from covaria import read_features

PIXELS = camera()[60:220, 180:380]
NAMES = ["a.jpg", "a.png", "more/a.png"]


@pytest.fixture(autouse=True)
def images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("images/more").mkdir(parents=True)
    for turns, name in enumerate(NAMES):
        Image.fromarray(np.rot90(PIXELS, 2 * turns)[turns:]).save(f"images/{name}")


def files(folder="."):
    found = (path for path in Path(folder).rglob("[!.]*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


@pytest.mark.parametrize(("format", "suffix"), [("npz", ".npz"), ("oxford", ".txt")])
def test_each_image_of_a_tree_gets_its_own_file(command, format, suffix):
    for workers in (1, 3):
        done = command(
            "extract", "images", "--out", workers, "--format", format, "--workers", workers
        )
        assert done.status == 0
    assert sorted(files("1")) == [name + suffix for name in NAMES]
    for name in NAMES:
        expected = covaria.extract(f"images/{name}")
        for folder in "13":
            written = read_features(f"{folder}/{name}{suffix}")
            assert written.ellipses == pytest.approx(expected.ellipses)
            assert (written.descriptors == expected.descriptors).all()


def test_files_and_lists_are_named_from_a_common_folder(command):
    Path("images/list.txt").write_bytes(b"\xef\xbb\xbf# mine\r\nmore/a.png \r\n\r\nmore/a.png\r\n")
    command("extract", "images/list.txt", "--out", "listed")
    command("extract", "images/a.png", "images/more/a.png", "--out", "given")
    command("extract", "images/a.png", "--out", "rooted.v2/", "--root", ".")
    assert sorted(files("listed")) == ["more/a.png.npz"]
    assert sorted(files("given")) == ["a.png.npz", "more/a.png.npz"]
    assert sorted(files("rooted.v2")) == ["images/a.png.npz"]


def test_a_size_cap_and_a_mask_work_in_original_pixels(command):
    # Quarters are exact, so the reduced copy is the small image to the last bit.
    large = np.kron(PIXELS, np.ones((4, 4), np.uint8))
    Image.fromarray(large).save("large.png")
    Image.fromarray(np.indices(large.shape)[1] < 401).save("mask.png")
    command("extract", "large.png", "--out", "a.npz", "--max-size", 200, "--mask", "mask.png")
    found, small = (
        read_features("a.npz"),
        covaria.extract(PIXELS, mask=np.indices(PIXELS.shape)[1] < 100),
    )
    assert (found.image_size, len(found)) == ((800, 640), len(small))
    assert found.centres == pytest.approx(4 * small.centres + 1.5, abs=0.01)
    assert found.radii == pytest.approx(4 * small.radii, abs=0.01)


def test_a_folder_of_masks_and_drawings_are_not_taken_for_images(command):
    for turns, name in enumerate(["a.jpg.png", "a.png", "more/a.png.png"]):
        Path("images/masks", name).parent.mkdir(exist_ok=True)
        Image.fromarray(np.indices(PIXELS[turns:].shape)[1] < 50 * (turns + 1)).save(
            f"images/masks/{name}"
        )
    for _ in range(2):
        done = command("extract", "images", "--out", "images", "--mask", "images/masks", "--draw")
        assert "Images: 3." in done.out
    for turns, name in enumerate(NAMES):
        assert (
            50 * turns < read_features(f"images/{name}.npz").centres[:, 0].max() < 50 * (turns + 1)
        )
        with Image.open(f"images/{name}.regions.png") as drawing:
            assert np.ptp(np.asarray(drawing), axis=2).max() > 100  # Colour on a grey picture.


def test_unusable_files_are_reported_and_the_rest_is_written(command):
    Path("images/broken.jpg").write_bytes(Path("images/a.jpg").read_bytes()[:900])
    Image.fromarray(PIXELS).save("mask.png")
    done = command("extract", "images", "--out", "out", "--mask", "mask.png")
    assert (done.status, list(files("out"))) == (0, ["a.jpg.npz"])
    assert "broken.jpg: image file is truncated" in done.err
    assert "it is 200 × 159 pixels, but its mask is 200 × 160" in done.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("missing.png --out out", "missing.png: no such file"),
        ("empty --out out", "no images in"),
        ("notes.txt --out out", "notes.txt, line 1: no image"),
        ("notes.npz --out out.npz", "not an image"),
        ("images --out out.npz", "need a folder"),
        ("images --out empty --format hloc", "needs a file's name"),
        ("images --out out --format csv", "unknown format 'csv'"),
        ("images --out out --detector sift", "unknown detector 'sift'"),
        ("images --out out --match", "matches need"),
        ("images --out out --mask empty", "a.jpg has no mask"),
        ("images --out out --mask notes.txt", "notes.txt: not an image"),
        ("images --out out --root empty", "not below the root"),
        ("images --out out.db --pairs notes.txt", "line 1: expected two names"),
        ("images --out out.h5", "pip install h5py"),
        ("images --out notes.txt --format npz", "file"),
        ("images --out .", "a.png.npz is not an unchanged result"),
        ("images/a.png --out notes.txt", "does not hold oxford features"),
        ("images/a.png --out notes.npz", "does not hold npz features"),
        ("images/a.png --out images/a.png", "does not hold npz features"),
        ("images/a.png --out mine.npz --draw", "does not hold a drawing"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(command, monkeypatch, arguments, message):
    monkeypatch.setitem(sys.modules, "h5py", None)
    Path("empty").mkdir()
    for name in ("notes.txt", "notes.npz", "a.png.npz"):
        Path(name).write_text("mine")
    Image.fromarray(PIXELS).save("mine.regions.png")
    before = files()
    done = command("extract", *arguments.split())
    assert (done.status, done.err.count("covaria:")) == (1, 1)
    assert message in done.err.splitlines()[-1]
    assert files() == before
    assert not Path("out").exists()


def test_a_second_run_replaces_the_first_and_an_interrupted_one_does_not(command):
    for count in (20, 10):
        for out, source in [("one.npz", "images/a.png"), ("out", "images")]:
            assert not command(
                "extract", source, "--out", out, "--max-features", count, "--draw"
            ).status
    assert len(read_features("one.npz")) == len(read_features("out/more/a.png.npz")) == 10

    def interrupt(stage, done, total):
        if done == total:
            raise KeyboardInterrupt

    before = files()
    with pytest.raises(KeyboardInterrupt):
        covaria.extract_files("images", "out", progress=interrupt)
    assert files() == before


def test_options_for_matching_do_not_pass_in_silence_without_it(command):
    assert "--match" in command("extract", "images/a.png", "--out", "a.npz", "--ratio", 0.8).err
