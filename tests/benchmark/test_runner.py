import csv
from dataclasses import replace

import cv2
import numpy as np
import pytest
from PIL import Image
from skimage.data import camera

import covaria
from covaria import CovariaError, Features
from covaria.benchmark import RegionFiles, Sequence, evaluate, synthetic_sequence
from covaria.benchmark.protocols.hpatches import OVERSIZED
from covaria.extraction.resolver import as_detector
from covaria.report.benchmark_plots import plot_by_transformation, plot_recall

PHOTO = camera()[60:260, 140:380]


@pytest.fixture(scope="module")
def sequence():
    return synthetic_sequence(PHOTO, "viewpoint", [20, 40], name="tilt")


@pytest.fixture
def folder(tmp_path, sequence):
    """The sequence in the Oxford layout, with 80 described regions beside each image."""
    folder = tmp_path / "<b>$tilt$"
    folder.mkdir()
    for number, image in enumerate(sequence.images, 1):
        Image.fromarray(image).save(folder / f"img{number}.pgm")
        features = covaria.extract(image, descriptor="sift", max_features=80)
        covaria.write_features(folder / f"img{number}.pgm.mine", features)
    for number, homography in enumerate(sequence.homographies, 2):
        np.savetxt(folder / f"H1to{number}p", homography)
    return folder


def test_the_runner_gives_the_functions_values_and_detects_once(sequence):
    calls = []

    def counted(grey):
        calls.append(grey.shape)
        return covaria.detect(grey)

    results = evaluate(sequence, counted, ["sift", "rootsift"], max_features=120)
    assert len(calls) == 3
    a, b = (covaria.extract(sequence.images[k], max_features=120) for k in (0, 2))
    views = a, b, sequence.homographies[1]
    (row,) = results.select("repeatability", image=3)
    expected = covaria.repeatability(*views)
    assert (row.detector, row.amount) == ("counted", 40)
    assert (row.value, row.chance) == (expected.score, expected.chance)
    assert row.value > 0.4
    where = {"image": 3, "descriptor": "rootsift"}
    assert results.mean("matching_score", **where) == covaria.matching_score(*views).score
    curve = covaria.recall_precision(*views, strategy="ratio")
    assert results.mean("recall_ratio", parameter=25, **where) == curve.recall[24]
    best = covaria.repeatability(a[:100], b[:100], views[2]).score
    assert [r.value for r in results.select("repeatability_by_budget", image=3)] == [best]
    threaded = evaluate(sequence, counted, ["sift", "rootsift"], max_features=120, workers=3)
    assert threaded.rows == results.rows


def test_files_score_as_the_method_that_wrote_them(folder):
    methods = {"files": RegionFiles("mine", ranked=True), "direct": "hessian-affine"}
    results = evaluate(folder, methods, "sift", max_features=60)
    for measure in ("repeatability", "matching_score"):
        direct = results.mean(measure, detector="direct")
        assert results.mean(measure, detector="files") == pytest.approx(direct)
    assert len(results.select("matching_score", descriptor="own")) == 2
    unranked = evaluate(folder, "files:.mine", max_features=60)
    assert unranked.mean("regions") == 80
    assert "no responses" in unranked.notes[0]


def test_region_files_work_wherever_a_name_does(folder):
    image = folder / "img1.pgm"
    written = covaria.read_features(folder / "img1.pgm.mine")
    found = covaria.detect(image, "files:.mine(magnification=2)", max_features=10)
    assert found.radii == pytest.approx(written.radii[:10] / 2)
    reduced = covaria.extract(image, "files:.mine", max_size=120)
    assert reduced.centres == pytest.approx(written.centres)
    with pytest.raises(CovariaError, match="needs images on disk"):
        covaria.detect(PHOTO, "files:.mine")


def test_the_results_state_each_methods_options(sequence, tmp_path):
    results = evaluate(sequence, ["dog", "classic:dog"], "sift(clip=0.3)", evaluations="matching")
    results.write_csv(tmp_path / "results.csv")
    with (tmp_path / "results.csv").open(encoding="utf-8") as file:
        last = {row["detector"]: row for row in csv.DictReader(file)}
    assert [last["dog"][f"{kind}_options"] for kind in ("detector", "descriptor")] == [
        "defaults",
        "clip=0.3",
    ]
    stated = f"dog({last['classic:dog']['detector_options']})"
    assert as_detector(stated) == as_detector("classic:dog")
    assert len(repr(results).splitlines()) == 3


def test_regions_without_responses_are_not_cut_to_the_budget(sequence):
    results = evaluate(sequence, cv2.MSER_create(), max_features=5, evaluations="points")
    assert results.mean("regions") > 5
    assert "no responses" in results.notes[0]


def test_opencv_objects_detect_and_describe(sequence):
    results = evaluate(sequence, [cv2.SIFT_create(), "hessian-affine"], [cv2.SIFT_create()])
    scores = {
        (r.detector, r.descriptor): r.value for r in results.select("matching_score", image=2)
    }
    assert len(scores) == 3
    assert scores["opencv:SIFT", "own"] > 0.3
    assert min(scores.values()) > 0.3
    assert "of a budget of 1000" in results.notes[0]


def test_an_image_without_regions_scores_zero(sequence, folder):
    dark = Sequence("dark", (PHOTO, PHOTO * 0), (np.eye(3),))
    results = evaluate(dark, ["hessian-affine", "opencv:ORB"], "sift")
    for measure in ("repeatability", "matching_score", "homography_accuracy", "regions"):
        assert results.mean(measure) == 0
    (folder / "img2.pgm.mine").write_text("1.0\n0\n")
    assert evaluate(folder, "files:.mine").mean("matching_score", image=2) == 0


def test_a_whole_hpatches_set_is_averaged_by_transformation():
    names = [*OVERSIZED, *(f"v_{number}" for number in range(10))]
    pair = Sequence("", (PHOTO[:40, :40],) * 2, (np.eye(3),))
    sequences = [replace(pair, name=name, transformation=name[0]) for name in names]
    found = Features.from_ellipses([[9, 9, 1, 0, 1]], descriptors=[[1.0, 2.0]])
    results = evaluate(sequences, lambda _: found, evaluations=["hpatches", "recall"])
    assert {row.sequence for row in results.select("matching_accuracy")} == set(names) - OVERSIZED
    panels = plot_recall(results).axes
    assert sorted(axes.get_title() for axes in panels) == ["i (mean), 1→2", "v (mean), 1→2"]


def test_plots_hold_the_results_values(sequence):
    results = evaluate(sequence, descriptors="sift", evaluations=["regions", "recall"])
    score, chance = plot_by_transformation(results, "repeatability").axes[0].lines
    rows = results.select("repeatability")
    assert score.get_xydata().tolist() == [[row.amount, row.value] for row in rows]
    assert list(chance.get_ydata()) == [row.chance for row in rows]
    (curve,) = plot_recall(results, image=3).axes[0].lines
    assert list(curve.get_ydata()) == [r.value for r in results.select("recall_nearest", image=3)]
    with pytest.raises(CovariaError, match="choose one with parameter"):
        plot_by_transformation(results, "repeatability_by_error")


def test_the_command_on_a_folder(command, folder, tmp_path):
    (tmp_path / "mine.py").write_text("def coarse(patches):\n    return patches[:, 4::8, 16]\n")
    out, described = tmp_path / "out", ["--descriptor", f"{tmp_path}/mine.py:coarse"]
    done = command(
        "bench", folder, "--detector", "files:.mine", "--ranked", *described, "--out", out
    )
    assert done.status == 0
    with (out / "results.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["measure"] == "repeatability"]
    assert f"{np.mean([float(row['value']) for row in rows]):.1%}" in done.out
    page = (out / "report.html").read_text(encoding="utf-8")
    assert (page.count("data:image/svg"), page.count("data:image/jpeg")) == (14, 1)
    assert "&lt;b&gt;$tilt$" in page
    assert "<b>$tilt$" not in page


def test_the_command_on_a_photograph(command, tmp_path):
    Image.fromarray(PHOTO).save(tmp_path / "photo.png")
    options = ["--transformation", "zoom", "--only", "points", "--figures", "pdf"]
    done = command("bench", tmp_path / "photo.png", *options, "--out", tmp_path / "out")
    assert done.status == 0
    assert (tmp_path / "out/point_repeatability.pdf").read_bytes().startswith(b"%PDF")
    assert "photo-zoom,zoom,,6,4," in (tmp_path / "out/results.csv").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--detector", "sobel"], "choose from"),
        (["--detector", "files:.other"], "img1.other is missing"),
        (["--detector", "opencv:Nothing"], "cannot create"),
        (["--detector", "absent.py:find"], "absent.py is missing"),
        (["--descriptor", "sift", "--descriptor", "sift"], "two methods"),
        (["--overlap-error", "40"], "fraction"),
        (["--only", "speed"], "unknown evaluation"),
        (["--figures", "gif"], "pdf, svg"),
        (["--transformation", "zoom"], "only folders"),
    ],
)
def test_mistakes_give_one_line_and_no_output(command, folder, tmp_path, options, message):
    done = command("bench", folder, *options, "--out", tmp_path / "out")
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert message in done.err
    assert not (tmp_path / "out").exists()


def test_hessian_affine_is_level_with_mikolajczyks_on_graf(data):
    results = evaluate(data / "oxford/graf", protocol="oxford", max_features=2454)
    scores = [100 * row.value for row in results.select("repeatability")]
    assert np.greater_equal(scores, [67.5, 59.4, 48.4, 35.6, 24.6]).all(), scores
