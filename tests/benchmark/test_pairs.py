"""Scoring matchers on scenes and hard pairs."""

import csv
import json
import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from PIL import Image
from scipy.spatial.transform import Rotation

import covaria
from covaria import CovariaError, Features, benchmark
from covaria.benchmark import ImagePair, MarkedPoints, PairResults, PairRow, PairSet, evaluate_pairs
from covaria.benchmark.homographies import map_points
from covaria.benchmark.pairs import extractors, matchers
from covaria.benchmark.pairs.scoring import Found, Model, sampson_distances, score_pair
from covaria.report.pairs.plots import plot_by_angle, plot_pose_errors
from covaria.report.pairs.tables import gain_tables

pytest.importorskip("poselib")

POINTS = np.random.default_rng(0).uniform(0.05, 0.6, (60, 3))
FEW = 300


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scenes") / "corner"
    return benchmark.rendered_scene(folder, views=3, sweep=30, size=(240, 180))


@pytest.fixture(scope="module")
def direct(scene):
    return evaluate_pairs(scene, detectors="hessian-affine", max_features=FEW)


def seen(camera):
    projected = (POINTS @ camera.R.T + camera.t) @ camera.K.T
    return projected[:, :2] / projected[:, 2:]


def oracle(scene):
    truths = {(pair.a, pair.b): pair.truth for pair in scene.pairs}
    return lambda a, b: (seen(truths[a.name, b.name].a), seen(truths[a.name, b.name].b))


def scores_of(results, method=None):
    return [(row.matches, row.right_matches, row.solved) for row in results.select(method)]


def made_up(**errors):
    """Results in which each method has the given pose errors, at angles 0, 1, 2, …"""
    blank = PairRow(*[None] * len(PairRow._fields))
    rows = [
        blank._replace(dataset="s", angle=at, method=method, pose_error=error, solved=error < 5)
        for method, values in errors.items()
        for at, error in enumerate(values)
    ]
    camera = benchmark.Camera(np.eye(3), np.eye(3), np.zeros(3))
    one_set = PairSet("s", ".", [ImagePair("a", "b", benchmark.CameraPair(camera, camera))])
    return PairResults((one_set,), dict.fromkeys(errors), tuple(rows))


def test_exact_points_score_fully_and_none_score_nothing(scene):
    results = evaluate_pairs(scene, {"exact": oracle(scene), "none": lambda a, b: None})
    assert scores_of(results, "exact") == [(60, 60, True)] * 3
    assert results.figure("pose_auc_1", "exact").value > 0.9999
    assert results.figure("epipolar_distance", "exact").value < 1e-9
    assert results.figure("pose_auc_20", "none") == results.figure("wrong", "none") == (0, 0, 0)
    assert math.isnan(results.figure("epipolar_distance", "none").value)
    assert "exact: 3 solved, pose AUC at 5° 100.0%" in repr(results)


def test_skewed_cameras_are_fitted_exactly(scene):
    truth = scene.pairs[0].truth
    skewed = replace(truth.a, K=truth.a.K + 40 * np.outer([1, 0, 0], [0, 1, 0]))
    found = Found(seen(skewed), seen(truth.b), None)
    assert score_pair(replace(truth, a=skewed), found).pose_error < 1e-4


def test_the_pose_error_is_the_larger_of_the_two_angles(scene):
    truth = scene.pairs[0].truth
    axis = np.cross(truth.translation, [0, 1, 0])
    turn = [Rotation.from_rotvec(d * axis / np.linalg.norm(axis), degrees=True) for d in (3, 7)]
    model = Model(None, turn[0].as_matrix() @ truth.rotation, turn[1].apply(truth.translation))
    scores = score_pair(truth, Found(seen(truth.a), seen(truth.b), None, model))
    errors = scores.rotation_error, scores.translation_error, scores.pose_error
    assert errors == pytest.approx((3, 7, 7))
    assert (scores.solved, scores.wrong) == (False, True)


def test_the_sampson_distance_of_a_stereo_pair_shares_the_step_between_the_rows():
    sideways = np.cross(np.eye(3), [1.0, 0, 0])
    distances = sampson_distances(sideways, np.array([[5.0, 10]]), np.array([[9.0, 13]]))
    assert distances == pytest.approx([2 * 1.5 / math.sqrt(2)])


@pytest.mark.parametrize("model", ["homography", "fundamental"])
def test_a_hard_pair_is_solved_or_wrong_by_its_marked_points(scene, model):
    truth = scene.pairs[0].truth
    a, b = seen(truth.a), seen(truth.b)
    if model == "homography":
        b = map_points(a, np.array([[1.1, 0.2, 3], [0, 0.9, 5], [1e-4, 0, 1]]))
    marked = MarkedPoints(model, np.hstack([a, b])[:20], limit=3)
    right, moved, few = (
        score_pair(marked, Found(a[rows], b[rows] + [0, shift], None))
        for rows, shift in ((slice(20, None), 0), (slice(20, None), 6), (slice(7), 0))
    )
    assert [(s.solved, s.wrong) for s in (right, moved, few)] == [(1, 0), (0, 1), (0, 0)]
    assert moved.marked_error == pytest.approx(6, rel=0.1)


def test_the_auc_is_the_area_under_the_drawn_curve():
    results = made_up(one=np.random.default_rng(1).exponential(4, 50))
    (curve,) = plot_pose_errors(results).axes[0].lines
    x, y = curve.get_data()
    for limit in (1, 5, 10, 20):
        area = np.diff(np.minimum(x, limit)) @ y[:-1] / limit
        assert results.figure(f"pose_auc_{limit}").value == pytest.approx(area)


def test_the_interval_is_as_wide_as_the_standard_error_says():
    errors = np.random.default_rng(2).uniform(0, 5, 400)
    value, low, high = made_up(one=errors).figure("pose_auc_5")
    reach = 1.96 * errors.std() / 5 / math.sqrt(400)
    assert (value - low, high - value) == pytest.approx((reach, reach), rel=0.15)


def test_a_small_steady_gain_is_starred_and_noise_is_not():
    random = np.random.default_rng(3)
    errors = random.uniform(1, 4, 60)
    results = made_up(base=errors, steady=errors - 0.05, shuffled=random.permutation(errors) - 0.05)
    steady, shuffled = (results.gain("pose_auc_5", one, "base") for one in ("steady", "shuffled"))
    assert steady.value == pytest.approx(shuffled.value)
    assert shuffled.low < 0 < steady.low
    (table,) = gain_tables(results)
    assert [row[2].startswith("*") for row in table.rows] == [True, False]


def test_the_plot_bins_pairs_by_angle():
    (line,) = plot_by_angle(made_up(one=[0] * 9 + [90] * 9), "solved").axes[0].lines
    assert line.get_xydata().tolist() == [[2.5, 1], [8.5, 0.5], [14.5, 0]]


def test_an_extractor_scores_as_its_own_matches_do(scene, direct):
    def by_hand(path_a, path_b):
        a, b = (covaria.extract(path, max_features=FEW) for path in (path_a, path_b))
        rows_a, rows_b = covaria.match(a, b).pairs.T
        return a.centres[rows_a], b.centres[rows_b]

    expected = evaluate_pairs(scene.folder, by_hand).rows
    assert [row[7:] for row in direct.rows] == [row[7:] for row in expected]
    assert direct.figure("solved").value == 3
    assert all(row.seconds > 0 for row in (*direct.rows, *expected))


def test_a_method_keeps_its_own_descriptors(scene):
    cameras = iter(
        [scene.pairs[0].truth.a] * 2 + [scene.pairs[0].truth.b] + [scene.pairs[0].truth.a] * 2
    )

    def numbered(grey):
        circles = np.column_stack([seen(next(cameras)), np.tile([0.04, 0, 0.04], (60, 1))])
        return Features.from_ellipses(circles, descriptors=np.eye(60))

    one_pair = replace(scene, pairs=scene.pairs[:1])
    results = evaluate_pairs(one_pair, detectors=numbered, descriptors="sift")
    assert results.methods == ["numbered", "numbered + sift"]
    assert scores_of(results) == [(60, 60, True)]
    assert "descriptor='own'" in results.rows[0].options


def test_opencv_objects_and_region_files_are_extractors(scene, direct, tmp_path):
    cv2 = pytest.importorskip("cv2")
    copy = replace(scene, folder=shutil.copytree(scene.folder, tmp_path / "copy"))
    for image in copy.folder.glob("*.png"):
        covaria.write_features(image.with_suffix(".npz"), covaria.extract(image, max_features=FEW))
    results = evaluate_pairs(copy, detectors=["files:.npz", cv2.SIFT_create(nOctaveLayers=4)])
    assert scores_of(results) == scores_of(direct)
    assert results.rows[0].seconds is None
    assert results.figure("right_matches", "opencv:SIFT").value > 50
    assert "NOctaveLayers=4" in results.rows[-1].options


def test_match_images_is_scored_by_poselib_or_on_its_own_model(scene):
    (pair,) = (one_pair := replace(scene, pairs=scene.pairs[:1])).pairs
    methods = [partial(covaria.match_images, effort="quick"), "match_images(estimator=own)"]
    results = evaluate_pairs(one_pair, methods, max_features=FEW)
    found = covaria.match_images(
        scene.folder / pair.a,
        scene.folder / pair.b,
        "essential",
        intrinsics=pair.truth.a.K,
        max_features=FEW,
    )
    fitted, own = results.rows
    turn = Rotation.from_matrix(found.rotation.T @ pair.truth.rotation)
    assert own.rotation_error == pytest.approx(math.degrees(turn.magnitude()))
    assert (fitted.solved, fitted.options) == (True, f"effort='quick', max_features={FEW}")


@pytest.mark.parametrize("has_matches", [True, False])
@pytest.mark.parametrize(("suffix", "extra"), [("db", "sqlite3"), ("h5", "h5py")])
def test_stored_files_score_as_what_wrote_them(
    scene, direct, tmp_path, command, suffix, extra, has_matches
):
    pytest.importorskip(extra)
    photos = shutil.copytree(scene.folder, tmp_path / "photos")
    exif = Image.Exif()
    exif[0x0112] = 6
    with Image.open(scene.folder / "view1.png") as upright:
        upright.rotate(90, expand=True).save(photos / "view1.png", exif=exif)
    flags = ["--out", tmp_path / f"mine.{suffix}", "--max-features", FEW]
    flags += ["--match", "--no-verify", "--ratio", 0.8] * has_matches
    assert command("extract", photos, *flags).status == 0
    files = sorted(tmp_path.glob(f"*.{suffix}"), key=lambda path: len(path.name))
    before = {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}

    text = f"{'colmap' if suffix == 'db' else 'hloc'}:{','.join(path.name for path in files)}"
    backwards = [
        ImagePair(p.b, p.a, benchmark.CameraPair(p.truth.b, p.truth.a)) for p in scene.pairs
    ]
    for pairs in (scene.pairs, backwards):
        results = evaluate_pairs(PairSet("photos", photos, pairs), text)
        assert np.array(scores_of(results)) == pytest.approx(np.array(scores_of(direct)), rel=0.03)
    assert any("matched here" in note for note in results.notes) != has_matches
    assert before == {path: path.read_bytes() for path in tmp_path.iterdir() if path.is_file()}
    with pytest.raises(CovariaError, match="cannot tell"):
        evaluate_pairs(
            [PairSet("photos", photos, pairs), scene], text.replace("mine", f"{tmp_path}/mine")
        )


def test_the_cache_and_an_executor_change_nothing(scene, direct, tmp_path, monkeypatch):
    run = partial(evaluate_pairs, scene, "match_images", detectors="hessian-affine", cache=tmp_path)
    with ThreadPoolExecutor(2) as executor:
        first = run(max_features=FEW, workers=executor)
    assert scores_of(first, "hessian-affine") == scores_of(direct)
    for module in (matchers, extractors):
        monkeypatch.setattr(module, "timed", lambda *_, **__: pytest.fail("computed again"))
    assert run(max_features=FEW).rows == first.rows
    with pytest.raises(pytest.fail.Exception):
        run(max_features=FEW + 1)


@pytest.mark.parametrize(
    ("result", "message"),
    [
        (np.zeros((5, 4)), "two"),
        ((np.zeros((5, 2)), np.zeros((4, 2))), r"not \(5, 2\) and \(4, 2\)"),
        (([[np.nan, 0]], [[0, 0]]), "finite"),
    ],
)
def test_a_matchers_bad_result_is_named_with_its_pair(scene, result, message):
    with pytest.raises(CovariaError, match=f"mine: view0.png with view1.png: .*{message}"):
        evaluate_pairs(scene, {"mine": lambda a, b: result})


def test_an_extractor_and_a_matcher_are_not_mistaken_for_each_other(scene):
    with pytest.raises(CovariaError, match="must take two paths"):
        evaluate_pairs(scene, lambda grey: None)
    with pytest.raises(CovariaError, match="must take one image"):
        evaluate_pairs(scene, detectors=lambda a, b: None)


def test_the_command_on_a_scene_and_hard_pairs(scene, command, tmp_path):
    hard = tmp_path / "<b>hard"
    hard.mkdir()
    shutil.copy(scene.folder / "view0.png", hard)
    marked = {"model": "homography", "limit": 1, "points": [[9, 9, 9, 9]]}
    (hard / "pairs.json").write_text(json.dumps([{"a": "view0.png", "b": "view0.png", **marked}]))
    (tmp_path / "mine.py").write_text("def nothing(a, b, patience=3):\n    return [], []\n")
    methods = ["--matcher", f"{tmp_path}/mine.py:nothing", "--detector", "dog(threshold=0.02)"]
    out = tmp_path / "out"
    done = command("bench", scene.folder, hard, *methods, "--figures", "svg", "--out", out)
    assert done.status == 0, done.err
    assert "AUC 10°" in done.out

    with (out / "results.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert [row["solved"] for row in rows] == ["False"] * 4 + ["True"] * 4
    assert "detector.threshold=0.02" in rows[-1]["options"]
    assert "all hard pairs,dog(threshold=0.02),solved,1.0," in (out / "intervals.csv").read_text()
    page = (out / "report.html").read_text(encoding="utf-8")
    assert page.count("data:image/svg") == len(list(out.glob("*.svg"))) == 5
    assert "patience=3" in page
    assert "<b>hard" not in page.replace("</b>hard", "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--matcher", "superglue"], "unknown matcher"),
        (["--matcher", "match_images(model=affine)"], "unknown option"),
        (["--matcher", "match_images(effort=some)"], "unknown effort"),
        (["--matcher", "colmap:absent.db"], "absent.db is missing"),
        (["--matcher", f"colmap:{__file__}"], "not a database"),
        (["--protocol", "oxford"], "--protocol can be used only on planes"),
        ([__file__], "two runs"),
    ],
)
def test_mistakes_give_one_line_and_no_output(scene, command, tmp_path, options, message):
    done = command("bench", scene.folder, *options, "--out", tmp_path / "out")
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert message in done.err
    assert not (tmp_path / "out").exists()
