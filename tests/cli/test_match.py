import json

import numpy as np
import pytest
from PIL import Image
from skimage.data import camera, gravel

import covaria
from covaria.benchmark import rendered_scene
from covaria.imaging.warping import warp

PIXELS = camera()[60:380, 120:440]
TRUTH = np.array([[0.55, 0.3, 20], [-0.25, 0.9, 60], [0, 0, 1]])


@pytest.fixture(autouse=True)
def images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Image.fromarray(PIXELS).save("a.png")
    Image.fromarray(warp(PIXELS, TRUTH, (300, 350), border=0).round().astype(np.uint8)).save(
        "b.png"
    )
    Image.fromarray(gravel()[:300, :300]).save("other.png")
    Image.new("L", (9, 9)).save("flat.png")


@pytest.mark.parametrize("model", ["homography", "affine"])
def test_a_sheared_copy_gives_its_map(command, tmp_path, model):
    done = command("match", "a.png", "b.png", "--out", "out", "--model", model)
    summary = json.loads((tmp_path / "out/model.json").read_text())
    table = np.genfromtxt("out/matches.csv", delimiter=",", names=True)
    assert f"Verified: {len(table)} " in done.out
    assert summary["inliers"] == len(table) > 100
    assert np.array(summary["matrix"])[:2, :2] == pytest.approx(TRUTH[:2, :2], abs=0.01)
    mapped = TRUTH[:2] @ [table["x_a"], table["y_a"], np.ones(len(table))]
    offsets = mapped - [table["x_b"], table["y_b"]]
    assert np.abs(offsets.mean(axis=1)).max() < 0.3
    assert np.median(np.abs(np.hypot(*offsets) - table["error"])) < 0.2
    local = [np.median(table[name]) for name in ("m11", "m12", "m21", "m22")]
    assert local == pytest.approx(TRUTH[:2, :2].ravel(), abs=0.08)
    assert summary["matrix"] == covaria.match_images("a.png", "b.png", model).matrix.tolist()
    with Image.open("out/matches.png") as picture:
        assert np.ptp(np.asarray(picture), axis=2).max() > 100


def test_a_plane_gives_a_warped_image_and_an_overlay_until_a_later_run_finds_none(
    command, tmp_path
):
    command("match", "a.png", "b.png", "--out", "out")
    summary = json.loads((tmp_path / "out/model.json").read_text())
    assert (summary["version"], summary["pass"], summary["rotation"]) == (2, "affine", None)
    warped, overlay, second = (
        np.asarray(Image.open(name), int) for name in ("out/warped.png", "out/overlay.png", "b.png")
    )
    is_covered = warped[..., 3] == 255
    assert 0.4 < is_covered.mean() < 0.6
    assert np.abs(warped[..., 0] - second)[is_covered].mean() < 1
    assert np.ptp(overlay, axis=2)[is_covered].mean() < 2  # grey, as both agree

    command("match", "a.png", "flat.png", "--out", "out")
    assert not {"warped.png", "overlay.png"} & {path.name for path in (tmp_path / "out").iterdir()}


def test_intrinsics_as_numbers_and_as_a_file_give_the_pose(command, tmp_path):
    truth = rendered_scene("views", views=2, sweep=15).pairs[0].truth
    np.savetxt("K.txt", truth.b.K)
    numbers = ",".join(map(str, truth.a.K.ravel()[[0, 4, 2, 5]]))
    options = "--model", "essential", "--intrinsics", numbers, "--intrinsics-b", "K.txt"
    command("match", "views/view0.png", "views/view1.png", "--out", "out", *options)
    summary = json.loads((tmp_path / "out/model.json").read_text())
    assert np.array(summary["rotation"]) == pytest.approx(truth.rotation, abs=0.002)
    assert np.linalg.norm(summary["translation"]) == pytest.approx(1)
    assert not (tmp_path / "out/warped.png").exists()


def test_a_mask_limits_the_matches(command):
    Image.fromarray(np.indices(PIXELS.shape)[1] >= 160).save("right.png")
    command("match", "a.png", "b.png", "--out", "out", "--mask-a", "right.png", "--effort", "quick")
    assert np.genfromtxt("out/matches.csv", delimiter=",", names=True)["x_a"].min() >= 159.5


def test_a_size_cap_keeps_the_original_coordinates():
    found = covaria.match_images("a.png", "b.png", "affine", max_size=200)
    assert found.matrix @ [160, 160, 1] == pytest.approx(TRUTH @ [160, 160, 1], abs=0.3)


@pytest.mark.parametrize("other", ["other.png", "flat.png"])
def test_unrelated_images_say_so(command, tmp_path, other):
    done = command("match", "a.png", other, "--out", "out", "--ratio", 0.95, "--no-mutual")
    summary = json.loads((tmp_path / "out/model.json").read_text())
    assert (done.status, summary["related"], summary["matrix"]) == (0, False, None)
    assert "unrelated" in done.out
    assert (tmp_path / "out/matches.csv").read_text().count("\n") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("c.png", "c.png"),
        ("b.png --model rigid", "'rigid'"),
        ("b.png --ratio 2", "ratio"),
        ("b.png --model essential", "needs --intrinsics"),
        ("b.png --model essential --intrinsics 9,9", "fx,fy,cx,cy"),
        ("b.png --model essential --intrinsics 3000,3000,2000,1500", "another size"),
        ("b.png --model essential --intrinsics 300,300,99,99,0.1,0,0,0", "undistort"),
        ("b.png --mask-b a.png", "mask"),
    ],
)
def test_a_mistake_is_one_line(command, tmp_path, arguments, message):
    done = command("match", "a.png", *arguments.split(), "--out", "out")
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert message in done.err
    assert not (tmp_path / "out").exists()
