import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.distance import pdist
from skimage import data

from covaria import CovariaError, Extraction, Pairing, extract_files, reconstruct
from covaria.batch import resuming
from covaria.batch.models.writing import _pinhole, _undistorted
from covaria.batch.scenes import refining
from covaria.benchmark import rendered_scene
from covaria.formats.colmap.database import read_colmap
from covaria.formats.hloc.files import read_hloc
from covaria.matching.estimation import model_errors
from covaria.matching.many import pair

pycolmap = pytest.importorskip("pycolmap")

FEW = Extraction(max_features=400)


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rendered")
    return folder, rendered_scene(folder, views=4, sweep=40, size=(400, 300))


@pytest.fixture
def photos(rendered, tmp_path):
    return shutil.copytree(rendered[0], tmp_path / "photos")


def median_error(database, photos, truth, a="view0.png", b="view1.png"):
    with read_colmap(database, photos) as store:
        rows_a, rows_b = store.matches(a, b).T
        points = store.centres(a)[rows_a], store.centres(b)[rows_b]
    return np.median(model_errors("fundamental", truth.fundamental, *points))


def test_refinement_brings_keypoints_nearer_to_the_true_lines(rendered, tmp_path):
    photos, scene = rendered
    errors = []
    for name, pairing in ("a.db", Pairing()), ("b.db", Pairing(ratio=0.8, verify=False)):
        extract_files(photos, tmp_path / name, extraction=FEW, pairing=pairing)
        errors.append(median_error(tmp_path / name, photos, scene.pairs[0].truth))
    assert errors[0] < errors[1] / 2


@pytest.mark.parametrize(("suffix", "read"), [(".db", read_colmap), (".h5", read_hloc)])
def test_keypoints_are_refined_by_the_run_that_first_matches_them(photos, tmp_path, suffix, read):
    def centres(name, *pairings):
        path = (tmp_path / name).with_suffix(suffix)
        for pairing in pairings:
            extract_files(photos, path, extraction=FEW, pairing=pairing)
        with read(path, photos) as store:
            return np.array([store.centres(f"view{at}.png") for at in range(4)])

    found, at_once = centres("a", None), centres("b", Pairing())
    assert not np.array_equal(found, at_once)
    assert np.array_equal(centres("a", Pairing()), at_once)
    first_two = centres("c", Pairing(pairs=[("view0.png", "view1.png")]))
    later = centres("c", Pairing())
    assert np.array_equal(later[:2], first_two[:2])
    assert not np.array_equal(later[2:], found[2:])


def test_the_progress_of_matching_counts_refinement_in(rendered, tmp_path, monkeypatch):
    steps, cut = [], refining.cut_templates
    monkeypatch.setattr(refining, "cut_templates", lambda *given: steps.append(None) or cut(*given))

    def progress(stage, done, total):
        if stage != "Describing images":
            steps.append((stage, done, total))

    extract_files(
        rendered[0], tmp_path / "a.db", extraction=FEW, pairing=Pairing(), progress=progress
    )
    assert list(filter(None, steps)) == [("Matching pairs", done, 6) for done in range(7)]
    assert steps.index(None) < steps.index(("Matching pairs", 4, 6))


def test_colmap_reads_the_geometry_in_its_own_pixels_and_order(rendered, tmp_path):
    photos, database = rendered[0], tmp_path / "a.db"
    pairing = Pairing(pairs=[("view0.png", "view1.png"), ("view3.png", "view1.png")])
    extract_files(
        photos, database, extraction=FEW, pairing=pairing, intrinsics=photos / "cameras.json"
    )
    with pycolmap.Database.open(database) as opened:
        (camera,) = opened.read_all_cameras()
        for a, b in (1, 2), (2, 4):
            geometry = opened.read_two_view_geometry(a, b)
            rows_a, rows_b = geometry.inlier_matches.T
            points = opened.read_keypoints(a)[rows_a, :2], opened.read_keypoints(b)[rows_b, :2]
            to_rays = np.linalg.inv(camera.calibration_matrix())
            assert geometry.config == pycolmap.TwoViewGeometryConfiguration.CALIBRATED
            for matrix in geometry.F, to_rays.T @ geometry.E @ to_rays:
                assert np.median(model_errors("fundamental", matrix, *points)) < 0.1
    assert camera.params[2:].tolist() == [200, 150]


def test_a_database_of_colmaps_sift_is_matched_and_keeps_its_keypoints(rendered, tmp_path):
    (photos, scene), database = rendered, tmp_path / "a.db"
    options = pycolmap.FeatureExtractionOptions(num_threads=1)
    options.sift.first_octave = 0
    names = ["view0.png", "view1.png"]
    pycolmap.extract_features(database, photos, names, extraction_options=options)

    def keypoints():
        with closing(sqlite3.connect(database)) as tables:
            return tables.execute("SELECT * FROM keypoints").fetchall()

    before = keypoints()
    done = extract_files([photos / name for name in names], database, pairing=Pairing())
    assert (done.regions, keypoints()) == ({}, before)
    assert done.matches["view0.png", "view1.png"] > 100
    assert median_error(database, photos, scene.pairs[0].truth) < 0.3


def test_new_tags_on_a_refined_image_are_accepted(photos, tmp_path):
    extract_files(photos, tmp_path / "a.db", extraction=FEW, pairing=Pairing())
    tags = Image.Exif()
    tags[0x010F] = "Maker"
    with Image.open(photos / "view2.png") as picture:
        picture.copy().save(photos / "view2.png", exif=tags)
    assert len(extract_files(photos, tmp_path / "a.db", extraction=FEW).kept) == 4


def test_a_long_run_without_a_cache_resumes_and_then_tidies_up(rendered, tmp_path, monkeypatch):
    calls, search = [], pair._search
    monkeypatch.setattr(pair, "_search", lambda *given: calls.append(1) or search(*given))

    def run(last_step):
        def stop(stage, done, _):
            if stage == "Matching pairs" and done >= last_step:
                raise KeyboardInterrupt

        extract_files(
            rendered[0], tmp_path / "a.db", extraction=FEW, pairing=Pairing(), progress=stop
        )

    with pytest.raises(KeyboardInterrupt):
        run(5)
    assert not list(tmp_path.iterdir())
    monkeypatch.setattr(resuming, "_PATIENCE", 0)
    with pytest.raises(KeyboardInterrupt):
        run(5)
    monkeypatch.setattr(resuming, "_PATIENCE", 30)
    run(7)
    assert len(calls) == 2 * 6
    assert [path.name for path in tmp_path.iterdir()] == ["a.db"]


def test_the_command_places_mixed_images_and_explains_the_others(photos, tmp_path, command):
    tags = Image.Exif()
    tags[0x0112] = 6
    with Image.open(photos / "view1.png") as turned, Image.open(photos / "view2.png") as small:
        turned.rotate(90, expand=True).save(photos / "view1.png", exif=tags)
        small.resize((320, 240)).save(photos / "view2.tif")
    (photos / "view2.png").unlink()
    shutil.copy(photos / "view3.png", photos / "view3 copy.png")
    Image.fromarray(data.camera()).save(photos / "<b>other.png")
    Image.new("L", (60, 60)).save(photos / "blank.png")
    (photos / "broken.jpg").write_bytes(b"\xff\xd8\xff")

    out = photos / "result"
    done = command("reconstruct", photos, "--out", out, "--max-features", 400, "--workers", 1)
    assert done.status == 0, done.err
    assert "sparse/0: 5 images" in done.out
    page = (out / "report.html").read_text("utf-8")
    for words in "overlaps no other image", "little detail", "cannot be used", "&lt;b&gt;other.png":
        assert words in page
    assert "<b>other" not in page

    model = pycolmap.Reconstruction(out / "sparse/0")
    model.update_point_3d_errors()
    assert model.compute_mean_reprojection_error() < 0.2
    for image in model.images.values():
        with Image.open(out / "images" / image.name) as picture:
            assert picture.size == (image.camera.width, image.camera.height)
            assert (image.camera.model.name, dict(picture.getexif())) == ("PINHOLE", {})
            points = image.get_observation_points2D()
            seen = [
                picture.convert("RGB").getpixel(
                    tuple(point.xy.clip(0, np.subtract(picture.size, 1)).astype(int))
                )[0]
                for point in points
            ]
        colours = [model.point3D(point.point3D_id).color[0] for point in points]
        assert np.corrcoef(seen, colours)[0, 1] > 0.95
    header, vertices = (out / "points.ply").read_bytes().split(b"end_header\n", 1)
    assert f"vertex {model.num_points3D()}\n" in header.decode()
    assert len(vertices) == 15 * model.num_points3D()

    # A second run takes none of the results for photographs, and leaves none that is out of date.
    (photos / "view3 copy.png").unlink()
    assert len(reconstruct(photos, out, extraction=FEW).models[0].names) == 4
    assert len(list((out / "images").iterdir())) == 4


@pytest.mark.parametrize("mapper", ["incremental", "global"])
def test_known_intrinsics_stay_and_give_the_true_cameras(photos, tmp_path, mapper):
    tags = Image.Exif()
    tags[0x0112] = 8
    with Image.open(photos / "view1.png") as turned:
        turned.rotate(-90, expand=True).save(photos / "view1.png", exif=tags)
    truth = json.loads((photos / "cameras.json").read_text())
    known = {"intrinsics": truth["view0.png"]["K"], "mapper": mapper}
    (model,) = reconstruct(photos, tmp_path / "out", extraction=FEW, **known).models
    assert model.focal_lengths.tolist() == [480] * 4
    centres = [-np.transpose(truth[name]["R"]) @ truth[name]["t"] for name in model.names]
    ratios = pdist(model.centres) / pdist(centres)
    assert ratios.std() < 0.002 * ratios.mean()


def test_two_scenes_give_two_models(photos, tmp_path):
    rendered_scene(photos / "second", views=3, sweep=40, size=(400, 300), seed=1)
    done = reconstruct(photos, tmp_path / "out", extraction=FEW)
    assert [len(model.names) for model in done.models] == [4, 3]
    assert pycolmap.Reconstruction(tmp_path / "out/sparse/1").num_reg_images() == 3
    assert (tmp_path / "out/images/second/view0.png").exists()


@pytest.mark.parametrize(
    ("second", "cause"), [(data.camera, "no parallax"), (data.coins, "overlaps no other image")]
)
def test_images_without_a_model_get_a_cause_and_no_files(tmp_path, second, cause):
    Image.fromarray(data.camera()).save(tmp_path / "a.png")
    Image.fromarray(second()).save(tmp_path / "b.png")
    with pytest.raises(CovariaError, match=f"gives no model.*{cause}"):
        reconstruct(tmp_path, tmp_path / "out", extraction=FEW)
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("intrinsics", "message"),
    [
        ("480,480,200", "fx,fy,cx,cy"),
        ("absent.json", "neither a file"),
        ("-480,480,200,150", "above 0"),
        ("1900,1900,800,600", "another size"),
        ({"0.jpg": np.eye(3)}, "named like view0.png"),
    ],
)
def test_intrinsics_that_cannot_be_right_are_refused(rendered, tmp_path, intrinsics, message):
    with pytest.raises(CovariaError, match=message):
        reconstruct(rendered[0], tmp_path / "out", intrinsics=intrinsics)


def test_a_users_images_are_not_replaced(photos, tmp_path):
    photos.rename(tmp_path / "images")
    with pytest.raises(CovariaError, match=r"view0\.png"):
        reconstruct(tmp_path / "images", tmp_path)


def test_undistortion_moves_a_spot_to_where_a_pinhole_shows_it():
    camera = pycolmap.Camera(
        model="SIMPLE_RADIAL", width=400, height=300, params=[300, 200, 150, -0.2]
    )
    pinhole, ray = _pinhole(camera), np.array([0.5, -0.35, 1])
    x, y = camera.img_from_cam(ray) - 0.5
    rows, columns = np.indices((300, 400))
    spot = Image.fromarray(np.float32(np.exp(-((columns - x) ** 2 + (rows - y) ** 2) / 8)))
    moved = np.asarray(_undistorted(spot, camera, pinhole))
    middle = (np.indices(moved.shape)[::-1] * moved).sum(axis=(1, 2)) / moved.sum()
    assert middle + 0.5 == pytest.approx(pinhole.img_from_cam(ray), abs=0.1)
