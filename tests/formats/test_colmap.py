import shutil
import sqlite3
from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest
from PIL import Image
from PIL.TiffImagePlugin import IFDRational
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist
from skimage.data import camera

import covaria
from covaria import CovariaError, Extraction, Pairing, extract_files
from covaria.benchmark import rendered_scene
from covaria.formats import open_colmap

pycolmap = pytest.importorskip("pycolmap")

# With sides of 16k + 1, every octave samples a turned picture at the same points.
PICTURE = Image.fromarray(camera()[60:253, 160:401])
FEW = Extraction(max_features=20)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scene")
    pairs = rendered_scene(folder, views=5, sweep=37).pairs
    return folder, [np.linalg.norm(pair.truth.translation) for pair in pairs]


def rows(path, table):
    with closing(sqlite3.connect(path)) as database:
        return database.execute(f"SELECT * FROM {table}").fetchall()


def features_of(path, name):
    with pycolmap.Database.open(path) as database:
        image = database.read_image_with_name(name).image_id
        return database.read_keypoints(image), np.array(database.read_descriptors(image).data)


def colmap_extract(path, folder, names):
    options = pycolmap.FeatureExtractionOptions(num_threads=1)
    options.sift.first_octave = 0
    pycolmap.extract_features(path, folder, names, extraction_options=options)


@pytest.mark.parametrize("matcher", ["colmap", "covaria"])
def test_colmap_reconstructs_the_scene(scene, tmp_path, command, matcher):
    (folder, baselines), path = scene, tmp_path / "scene.db"
    flags = ["--single-camera", "--max-features", 500] + ["--match"] * (matcher == "covaria")
    assert command("extract", folder, "--out", path, *flags).status == 0
    if matcher == "covaria":
        assert len(rows(path, "matches")) == 10
        pycolmap.geometric_verification(path)
    else:
        pycolmap.match_exhaustive(path)
    assert all(inliers > 30 for _, inliers, *_ in rows(path, "two_view_geometries"))
    options = pycolmap.IncrementalPipelineOptions(random_seed=0, num_threads=1)
    (model,) = pycolmap.incremental_mapping(path, folder, tmp_path, options).values()
    assert (model.num_reg_images(), model.num_cameras()) == (5, 1)
    assert model.num_points3D() > 200
    assert model.compute_mean_reprojection_error() < 0.7
    images = sorted(model.images.values(), key=lambda image: image.name)
    ratios = pdist([image.projection_center() for image in images]) / baselines
    assert ratios.std() < 0.02 * ratios.mean()


def test_keypoints_and_descriptors_agree_with_colmaps_own(scene, tmp_path):
    shutil.copy(scene[0] / "view2.png", tmp_path / "a.png")
    colmap_extract(tmp_path / "theirs.db", tmp_path, ["a.png"])
    extract_files(tmp_path / "a.png", tmp_path / "ours.db", extraction=Extraction(detector="dog"))
    (ours, our_values), (theirs, their_values) = (
        features_of(tmp_path / name, "a.png") for name in ("ours.db", "theirs.db")
    )
    pairs = covaria.match(our_values, their_values).pairs
    assert len(pairs) > 40
    ours, theirs = ours[pairs[:, 0]], theirs[pairs[:, 1]]
    assert np.median(ours[:, :2] - theirs[:, :2], axis=0) == pytest.approx([0, 0], abs=0.1)
    change = np.linalg.solve(ours[:, 2:].reshape(-1, 2, 2), theirs[:, 2:].reshape(-1, 2, 2))
    # COLMAP gives a difference of Gaussians the smaller σ of the two, Covaria their mean.
    assert np.median(change, axis=0) == pytest.approx(np.eye(2) * 2 ** (-1 / 6), abs=0.06)


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_the_exif_orientation_leaves_the_stored_pixels_features(tmp_path, suffix):
    for orientation in range(1, 9):
        exif = Image.Exif()
        exif[274] = orientation
        PICTURE.save(tmp_path / f"{orientation}.{suffix}", exif=exif, compression="tiff_lzw")
    extract_files(tmp_path, tmp_path / "all.db", extraction=Extraction(max_features=100))
    assert {row[2:4] for row in rows(tmp_path / "all.db", "cameras")} == {PICTURE.size}
    plain, plain_values = features_of(tmp_path / "all.db", f"1.{suffix}")
    for orientation in range(2, 9):
        keypoints, values = features_of(tmp_path / "all.db", f"{orientation}.{suffix}")
        nearest = KDTree(plain[:, :2]).query(keypoints[:, :2])[1]
        assert np.median(np.abs(plain[nearest] - keypoints), axis=0).max() < 0.2
        assert np.median(np.abs(plain_values[nearest] - values.astype(int)).mean(axis=1)) < 2


def tagged(orientation=None, details=None, south=None, camera=("Maker", "Model")):
    exif = Image.Exif()
    exif.update(dict(zip((271, 272), camera, strict=True)))
    exif.update({274: orientation} if orientation else {})
    exif.get_ifd(0x8769).update(details or {})
    if south is not None:
        position = {1: "NS"[south], 2: (10.0, 30.0, 9.0), 3: "W", 4: (20.0, 15.0, 0.0)}
        exif.get_ifd(0x8825).update(position | {5: bytes([south]), 6: 12.5})
    return exif


FOCAL_PLANE = {0x920A: IFDRational(10), 0xA20E: IFDRational(762), 0xA210: 2}
KNOWN_SENSOR = {"details": {0x920A: IFDRational(50)}, "camera": ("Canon", "Canon EOS 450D")}


@pytest.mark.parametrize("made_by_colmap", [False, True])
def test_cameras_and_priors_are_those_of_colmaps_import(tmp_path, made_by_colmap):
    photographs = [
        tagged(1, {0xA405: 28}, south=0),
        tagged(3, {0xA405: 28}, south=1),
        tagged(6, {0xA405: 50}, south=0),
        tagged(8),
        tagged(),
        tagged(details=FOCAL_PLANE),
        tagged(**KNOWN_SENSOR),
    ]
    for index, exif in enumerate(photographs):
        PICTURE.save(tmp_path / f"{index}.jpg", exif=exif)
    ours, theirs = tmp_path / "ours.db", tmp_path / "theirs.db"
    for path in [theirs, ours] if made_by_colmap else [theirs]:
        pycolmap.Database.open(path).close()
    names = list(extract_files(tmp_path, ours, extraction=FEW).regions)
    pycolmap.import_images(theirs, tmp_path, image_names=names)

    for table in ["rigs", "frames", "frame_data"]:
        assert rows(ours, table) == rows(theirs, table)
    assert [row[:3] for row in rows(ours, "images")] == rows(theirs, "images")
    for mine, wanted in zip(rows(ours, "cameras"), rows(theirs, "cameras"), strict=True):
        assert mine[:4] + mine[5:] == wanted[:4] + wanted[5:]
        assert np.frombuffer(mine[4]) == pytest.approx(np.frombuffer(wanted[4]), rel=1e-4)
    with pycolmap.Database.open(ours) as a, pycolmap.Database.open(theirs) as b:
        mine, wanted = a.read_all_pose_priors(), b.read_all_pose_priors()
    if made_by_colmap:
        assert repr(mine) == repr(wanted)
    else:  # The older table has no column for gravity.
        assert [(prior.corr_data_id, *prior.position) for prior in mine] == [
            (prior.corr_data_id, *prior.position) for prior in wanted[:3]
        ]


@pytest.mark.parametrize("suffix", ["webp", "avif", "png"])
@pytest.mark.parametrize(
    "tags", [{"details": {0xA405: 28}}, {"details": FOCAL_PLANE}, KNOWN_SENSOR]
)
def test_every_format_gives_the_camera_of_a_jpeg_file(tmp_path, suffix, tags):
    for ending in ("jpg", suffix):
        PICTURE.resize((64, 48)).save(tmp_path / f"a.{ending}", exif=tagged(**tags))
        extract_files(tmp_path / f"a.{ending}", tmp_path / f"{ending}.db", extraction=FEW)
    (camera,) = rows(tmp_path / f"{suffix}.db", "cameras")
    assert [camera] == rows(tmp_path / "jpg.db", "cameras")
    assert camera[-1] == 1  # a known focal length


def test_a_focal_length_follows_a_reduced_copy(tmp_path):
    full_size = {0xA002: 241 * 4, 0xA003: 193 * 4}
    PICTURE.save(tmp_path / "a.jpg", exif=tagged(details=FOCAL_PLANE | full_size))
    extract_files(tmp_path, tmp_path / "a.db", extraction=FEW)
    assert np.frombuffer(rows(tmp_path / "a.db", "cameras")[0][4])[0] == pytest.approx(300 / 4)


@pytest.mark.parametrize("kind", ["sift", "rootsift", "dsp-sift"])
def test_descriptors_without_a_note_are_known_by_their_values(scene, tmp_path, kind):
    folder, path = scene[0], tmp_path / "a.db"
    same = Extraction(descriptor=kind, max_features=100)
    extract_files(folder / "view0.png", path, extraction=same)
    with closing(sqlite3.connect(path)) as database, database:
        assert database.execute("DELETE FROM sqlite_sequence WHERE name GLOB 'covaria*'").rowcount
    for other in {"sift", "rootsift", "dsp-sift"} - {kind}:
        with pytest.raises(CovariaError, match=f"holds {kind} descriptors, not {other}"):
            extract_files(folder / "view1.png", path, extraction=Extraction(descriptor=other))
    assert extract_files(folder / "view1.png", path, extraction=same).regions == {"view1.png": 100}


def test_a_note_is_void_once_colmap_has_extracted_the_image_again(scene, tmp_path):
    folder, path = scene[0], tmp_path / "a.db"
    extract_files(folder / "view0.png", path, extraction=replace(FEW, descriptor="sift"))
    with pycolmap.Database.open(path) as database:
        database.clear_keypoints()
        database.clear_descriptors()
    colmap_extract(path, folder, ["view0.png"])
    with open_colmap(path, folder) as database:
        assert database.identity.name == "rootsift"


def test_an_existing_database_loses_nothing(scene, tmp_path):
    folder, path = scene[0], tmp_path / "old.db"
    colmap_extract(path, folder, ["view1.png", "view2.png"])
    pycolmap.match_exhaustive(path)
    pycolmap.import_images(path, folder, image_names=["view0.png"])
    with closing(sqlite3.connect(path)) as database:
        database.executescript("CREATE TABLE notes (text); INSERT INTO notes VALUES ('mine')")
    tables = [name for kind, name, *_ in rows(path, "sqlite_master") if kind == "table"]
    before = {table: rows(path, table) for table in tables if table != "sqlite_sequence"}
    done = extract_files(folder, path, extraction=Extraction(detector="dog"), pairing=Pairing())
    assert (done.kept, len(done.matches)) == (["view1.png", "view2.png"], 9)
    assert done.matches["view0.png", "view1.png"] > 30  # Ours against COLMAP's.
    assert len(rows(path, "images")) == 5
    for table, old in before.items():
        assert set(old) <= set(rows(path, table))
    assert [file.name for file in tmp_path.iterdir()] == ["old.db"]


def test_a_failure_or_another_writer_leaves_the_database_alone(scene, tmp_path):
    folder, path = scene[0], tmp_path / "a.db"
    extract_files(folder / "view0.png", path)
    features = covaria.extract(folder / "view1.png")

    def add_then(action):
        with open_colmap(path, folder) as database:
            database.add("view1.png", features)
            action(database)

    def write_meanwhile(_):
        with closing(sqlite3.connect(path, timeout=0)) as other:
            other.execute("CREATE TABLE notes (text)")

    before = path.read_bytes()
    with pytest.raises(CovariaError, match="already has features"):
        add_then(lambda database: database.add("view0.png", features))
    with pytest.raises(CovariaError, match="another program is using"):
        add_then(write_meanwhile)
    assert path.read_bytes() == before


def test_other_files_and_descriptors_are_refused(scene, tmp_path):
    folder = scene[0]
    shutil.copy(folder / "view0.png", tmp_path / "picture.db")
    with closing(sqlite3.connect(tmp_path / "shop.db")) as database:
        database.execute("CREATE TABLE orders (item)")
    for name, message in [("picture.db", "not a database"), ("shop.db", "not a COLMAP database")]:
        before = (tmp_path / name).read_bytes()
        with pytest.raises(CovariaError, match=message):
            extract_files(folder, tmp_path / name)
        assert (tmp_path / name).read_bytes() == before
    with pytest.raises(CovariaError, match="COLMAP takes sift"):
        extract_files(folder, tmp_path / "new.db", extraction=Extraction(descriptor=np.sort))


def test_an_image_without_features_can_be_matched(tmp_path):
    PICTURE.save(tmp_path / "a.png")
    Image.new("L", (50, 50)).save(tmp_path / "flat.png")
    done = extract_files(tmp_path, tmp_path / "a.db", pairing=Pairing())
    assert done.matches == {("a.png", "flat.png"): 0}


def test_opencvs_sift_is_stored_as_it_comes(tmp_path):
    pytest.importorskip("cv2")
    PICTURE.save(tmp_path / "a.png")
    extraction = Extraction(detector="opencv:SIFT", descriptor="opencv:SIFT", max_features=20)
    extract_files([tmp_path / "a.png"], tmp_path / "scene.db", extraction=extraction)
    expected = covaria.extract(PICTURE, "opencv:SIFT", "opencv:SIFT", max_features=20)
    with open_colmap(tmp_path / "scene.db", tmp_path) as database:
        np.testing.assert_array_equal(database.descriptors("a.png"), expected.descriptors)
