"""Reading scenes and hard pairs, and the geometry that they state."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

from covaria import CovariaError
from covaria.benchmark import read_pair_sets, rendered_scene
from covaria.benchmark.homographies import map_points, points_inside
from covaria.benchmark.pairs import scenes
from covaria.benchmark.pairs.scoring import sampson_distances
from covaria.formats.exif import Exif

SIZE = 64, 48
POINTS = np.random.default_rng(0).uniform(0.1, 0.5, (30, 3))


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    flat = [np.eye(4)] * 3
    return rendered_scene(tmp_path_factory.mktemp("scene"), views=3, size=SIZE, textures=flat)


@pytest.fixture
def folder(rendered, tmp_path):
    return shutil.copytree(rendered.folder, tmp_path / "corner")


def edit(folder, change):
    cameras = json.loads((folder / "cameras.json").read_text())
    change(cameras)
    (folder / "cameras.json").write_text(json.dumps(cameras))


def as_text_model(folder, camera="PINHOLE 64 48 76.8 76.8 32 24"):
    """Turn the scene into a COLMAP project, as people write one by hand."""
    model = folder / "sparse/0"
    model.mkdir(parents=True)
    (folder / "images").mkdir()
    lines = ["# images"]
    for number, (name, entry) in enumerate(
        json.loads((folder / "cameras.json").read_text()).items()
    ):
        x, y, z, w = Rotation.from_matrix(entry["R"]).as_quat()
        lines += [" ".join(map(str, [number + 1, w, x, y, z, *entry["t"], 1, name])), ""]
        (folder / name).rename(folder / "images" / name)
    (folder / "cameras.json").unlink()
    (model / "images.txt").write_text("\n".join(lines) + "\n")
    (model / "cameras.txt").write_text(f"1 {camera}\n")
    (model / "points3D.txt").touch()
    return model


def test_a_walls_point_shows_where_the_cameras_say(tmp_path):
    y, x = np.mgrid[:200, :200]
    spot = np.exp(-((x - 120) ** 2 + (y - 90) ** 2) / 32)
    dark = np.zeros_like(spot)
    scene = rendered_scene(tmp_path, views=2, size=(240, 180), textures=[dark, dark, spot])
    (pair,) = scene.pairs
    for name, camera in ((pair.a, pair.truth.a), (pair.b, pair.truth.b)):
        projected = camera.K @ (camera.R @ [120 / 300, 90 / 300, 0] + camera.t)
        expected = projected[:2] / projected[2]
        y, x = np.mgrid[:180, :240]
        weights = np.array(Image.open(tmp_path / name)) * (
            np.hypot(x - expected[0], y - expected[1]) < 12
        )
        found = np.average(x, weights=weights), np.average(y, weights=weights)
        assert found == pytest.approx(expected, abs=0.05)


def test_rendering_replaces_no_users_file(tmp_path):
    (tmp_path / "cameras.json").write_text("mine")
    with pytest.raises(CovariaError, match=r"cameras\.json"):
        rendered_scene(tmp_path, views=2, size=SIZE, textures=[np.eye(4)] * 3)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"R": np.diag([1, 1, -1]).tolist()}, "not a rotation: it mirrors"),
        ({"R": (1.01 * np.eye(3)).tolist()}, "not a rotation"),
        ({"R": [0.1, 0.2, 0.3]}, "R must be 3 × 3"),
        ({"t": [0, None, 1]}, "t must be 3 finite"),
        ({"K": [[70, 0, 0], [0, 70, 0], [32, 24, 1]]}, "not a camera matrix"),
        ({"width": 128, "height": 96}, "128 × 96, but the image has 64 × 48"),
        ({"dist": [0.1, 0]}, "dist cannot be used"),
    ],
)
def test_a_bad_camera_is_named(folder, change, message):
    edit(folder, lambda cameras: cameras["view1.png"].update(change))
    with pytest.raises(CovariaError, match=f"view1.png.*{message}"):
        read_pair_sets(folder)


@pytest.mark.parametrize("size", [(32, 24), (128, 96), (48, 64)])
def test_a_resized_image_is_noticed_without_a_stated_size(folder, size):
    edit(
        folder,
        lambda cameras: [one.pop(k) for one in cameras.values() for k in ("width", "height")],
    )
    read_pair_sets(folder)
    Image.new("L", size).save(folder / "view2.png")
    with pytest.raises(CovariaError, match=r"view2\.png.*another size"):
        read_pair_sets(folder)


def test_a_missing_camera_or_image_is_named(folder):
    edit(folder, lambda cameras: cameras.pop("view2.png"))
    assert "lack of a camera: view2.png" in read_pair_sets(folder)[0].notes[0]
    (folder / "pairs.txt").write_text("view0.png view2.png\n")
    with pytest.raises(CovariaError, match=r"no camera for view2\.png"):
        read_pair_sets(folder)
    (folder / "pairs.txt").write_text("view0.png view1.png\nview1.png view0.png\n")
    assert len(read_pair_sets(folder)[0].pairs) == 1
    (folder / "view1.png").unlink()
    with pytest.raises(CovariaError, match=r"view1\.png"):
        read_pair_sets(folder)


@pytest.mark.parametrize("origin", [0, 6e6])
def test_a_pair_without_a_baseline_is_left_out(folder, origin):
    def turn_on_the_spot(cameras):
        centres = [-np.transpose(one["R"]) @ one["t"] + origin for one in cameras.values()]
        for one, centre in zip(cameras.values(), [centres[0], *centres[::2]], strict=True):
            one["t"], one["R"] = (one["R"] @ -centre).tolist(), np.round(one["R"], 9).tolist()

    edit(folder, turn_on_the_spot)
    (scene,) = read_pair_sets(folder)
    assert [pair.b for pair in scene.pairs] == ["view2.png"] * 2
    assert scene.notes == ("corner: left out for having no baseline: view0.png with view1.png.",)
    (folder / "pairs.txt").write_text("view0.png view1.png")
    with pytest.raises(CovariaError, match=r"no pair to score.*no baseline"):
        read_pair_sets(folder)


def test_many_unlisted_pairs_are_sampled(folder, monkeypatch):
    monkeypatch.setattr(scenes, "MOST_PAIRS", 2)
    (scene,) = read_pair_sets(folder)
    assert len(scene.pairs) == 2
    assert "2 of its 3 pairs" in scene.notes[0]


def test_a_text_model_gives_the_same_cameras(rendered, folder):
    model = as_text_model(folder)
    listing = model / "images.txt"
    listing.write_text(listing.read_text().replace("\n\n", "\r\n").replace("view1", "view1 x"))
    (folder / "images/view1.png").rename(folder / "images/view1 x.png")
    for given in (folder.parent, folder, model):
        (scene,) = read_pair_sets(given)
        assert (scene.name, scene.images[1]) == ("corner", "view1 x.png")
        for pair, expected in zip(scene.pairs, rendered.pairs, strict=True):
            assert pair.truth.fundamental == pytest.approx(expected.truth.fundamental)
    (folder / "images").rename(folder / "photos")
    with pytest.raises(CovariaError, match="--images"):
        read_pair_sets(folder)
    assert read_pair_sets(folder, images=folder / "photos")[0].folder.name == "photos"


@pytest.mark.parametrize("orientation", [1, 3, 6, 8])
@pytest.mark.parametrize(
    "camera",
    [
        "SIMPLE_PINHOLE 64 48 70 30 25",
        "SIMPLE_RADIAL 64 48 70 30 25 -0.2",
        "RADIAL 64 48 70 30 25 -0.2 0.1",
        "OPENCV 64 48 70 75 30 25 -0.2 0.1 0.02 -0.03",
        "FULL_OPENCV 64 48 70 75 30 25 -0.2 0.1 0.02 -0.03 0.01 0.1 0.02 0.01",
        "OPENCV_FISHEYE 64 48 70 75 30 25 0 0 0 0",
    ],
)
def test_colmaps_own_projections_lie_on_the_epipolar_lines(folder, camera, orientation):
    pycolmap = pytest.importorskip("pycolmap")
    pytest.importorskip("poselib")
    model = as_text_model(folder, camera)
    reconstruction = pycolmap.Reconstruction(model)
    reconstruction.write_binary(model)
    (model / "images.txt").write_text("The binary files come first.")
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.new("L", SIZE).save(folder / "images/view0.png", exif=exif)

    truth = read_pair_sets(folder)[0].pairs[0].truth
    a, b = (
        np.array([reconstruction.images[number].project_point(X) for X in POINTS]) - 0.5
        for number in (1, 2)
    )
    upright_size = SIZE if orientation < 5 else SIZE[::-1]
    a = map_points(a, np.linalg.inv(Exif(orientation).to_stored(upright_size)))
    assert points_inside(a, upright_size).all()
    distances = sampson_distances(truth.fundamental, truth.a.undistorted(a), truth.b.undistorted(b))
    assert distances.max() < 1e-6


def test_a_model_with_points_gives_the_pairs_that_share_them(folder):
    listing = as_text_model(folder) / "images.txt"
    lines = listing.read_text().split("\n")
    for at, ids in ((2, range(20)), (4, range(40)), (6, [*range(20, 40), *[-1] * 20])):
        lines[at] = " ".join(f"1 2 {point}" for point in ids)
    listing.write_text("\n".join(lines))
    pairs = [(pair.a[4], pair.b[4]) for pair in read_pair_sets(folder)[0].pairs]
    assert pairs == [("0", "1"), ("1", "2")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("cameras.txt", "2 PINHOLE 64 48 70 70 32 24", "lacks camera 1, which is view0.png's"),
        ("cameras.txt", "1 PINHOLE 32 24 70 70 32 24", "view0.png.*32 × 24"),
        ("cameras.txt", "1 FOV 64 48 70 70 32 24 0.5", "FOV.*image_undistorter"),
        ("cameras.txt", "1 PINHOLE 64 48 70", "line 1: PINHOLE has 4 parameters"),
        ("images.txt", "1 1 0 0 0 0 0 0 view0.png", "line 1: expected"),
        (
            "images.txt",
            "1 2 0 0 0 0 0 0 1 view0.png\n2 1 0 0 0 1 0 0 1 view1.png",
            "not a rotation",
        ),
        (
            "images.txt",
            "1 0 0 0 0 0 0 0 1 view0.png\n2 1 0 0 0 1 0 0 1 view1.png",
            "not a rotation",
        ),
    ],
)
def test_a_bad_model_is_named(folder, name, text, message):
    (as_text_model(folder) / name).write_text(text)
    with pytest.raises(CovariaError, match=message):
        read_pair_sets(folder)


def test_a_cut_binary_model_is_named(folder):
    pycolmap = pytest.importorskip("pycolmap")
    model = as_text_model(folder)
    pycolmap.Reconstruction(model).write_binary(model)
    whole = (model / "images.bin").read_bytes()
    for length in (0, 20, 75, len(whole) - 1):
        (model / "images.bin").write_bytes(whole[:length])
        with pytest.raises(CovariaError, match=r"images\.bin is cut short"):
            read_pair_sets(folder)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model": "affine"}, "unknown model"),
        ({"limit": "5"}, "limit must be a number"),
        ({"points": [[1, 2, 3]]}, "four finite numbers"),
        ({"points": [[1, 2, 300, 4]]}, "outside view1.png"),
        ({"b": "absent.png"}, "absent.png"),
    ],
)
def test_a_bad_hard_pair_is_named(folder, change, message):
    (folder / "cameras.json").unlink()
    good = {"a": "view0.png", "b": "view1.png", "model": "homography", "limit": 5}
    good["points"] = [[1, 2, 3, 4]]
    (folder / "pairs.json").write_text(json.dumps([good, good | change]))
    with pytest.raises(CovariaError, match=f"pair 2: .*{message}"):
        read_pair_sets(folder)


def test_the_real_sets_are_read_whole(data):
    sets = read_pair_sets(data / "scenes") + read_pair_sets(data / "hard-pairs")
    assert [len(one.pairs) for one in sets] == [45, 45, 33, 45, 45, 8, 27, 17]
