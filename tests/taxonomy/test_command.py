import csv
import json
import shutil

import numpy as np
import pytest
from PIL import Image

from covaria.taxonomy import read_reference

RESULTS = [
    "duplicates.csv",
    "images.csv",
    "report.html",
    "similarity.csv",
    "summary.json",
    "tree.nwk",
]


def summary(out):
    return json.loads((out / "summary.json").read_bytes(), parse_constant=pytest.fail)


def test_the_demo_recovers_its_categories_and_credits_its_photographs(command, tmp_path):
    done = command("demo", "--out", tmp_path)
    assert done.status == 0
    assert sorted(path.name for path in tmp_path.glob("[!.]*")) == RESULTS
    assert summary(tmp_path)["categories"]["auc"] > 0.85
    for text in done.out, (tmp_path / "report.html").read_text(encoding="utf-8"):
        assert "synthetic" in text
        assert "NASA" in text


@pytest.mark.parametrize("protocol", ["corrected", "paper"])
def test_the_four_files_agree(command, folder, tmp_path, protocol):
    (folder / "cup/[bold]broken.jpg").write_text("no image")
    (tmp_path / "r.csv").write_text("class,category\ncup,a\nspoon,a\ncamera,b\ngravel,b\n")
    out = tmp_path / "out"
    options = ["--measure", "associations", "--protocol", protocol, "--ratio", 0.8]
    done = command("taxonomy", folder, "--out", out, "--reference", tmp_path / "r.csv", *options)
    header, *rows = csv.reader((out / "similarity.csv").read_text().splitlines())
    matrix, figures = np.array([row[1:] for row in rows], float), summary(out)
    assert header[1:] == [row[0] for row in rows] == ["camera", "cup", "gravel", "spoon"]
    assert np.array_equal(matrix, matrix.T)
    assert sorted(read_reference(out / "tree.nwk").classes) == header[1:]
    assert figures["objects"]["intra"] == pytest.approx(np.diag(matrix).mean())
    assert figures["settings"]["ratio"] == 0.8
    keys = {"intra", "inter", "score", "auc", "p_value"}
    keys |= {"shuffled_score"} if protocol == "paper" else set()
    assert set(figures["objects"]) == set(figures["categories"]) == keys
    assert ("shuffled" in done.out) == (protocol == "paper")
    assert [case["file"] for case in figures["skipped"]] == ["cup/[bold]broken.jpg"]
    assert "Skipped cup/[bold]broken.jpg" in done.err
    assert "1 skipped" in done.out


@pytest.mark.parametrize("measure", ["associations", "pooled"])
def test_two_blank_classes_in_one_category_still_give_results(command, tmp_path, measure):
    for name in "a/1", "a/2", "b/1", "b/2":
        (tmp_path / "images" / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (40, 40)).save(tmp_path / "images" / f"{name}.png")
    (tmp_path / "r.csv").write_text("class,category\na,x\nb,x\n")
    options = ["--measure", measure, "--reference", tmp_path / "r.csv", "--out", tmp_path]
    assert command("taxonomy", tmp_path / "images", *options).status == 0
    assert summary(tmp_path)["objects"]["p_value"] == 1
    assert summary(tmp_path)["categories"]["auc"] is None


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("nowhere", "nowhere does not exist"),
        ("images/cup", "no subfolder with images"),
        ("single", "only 'cup'"),
        ("images --reference r.csv", "unknown classes: 'cupp', 'spon'"),
        ("images --reference none.csv", "none.csv"),
        ("images --measure best", "learned, pooled, associations"),
        ("images --protocol old", "corrected, paper"),
        ("images --ratio 0.8", "no option 'ratio'"),
        ("images --measure associations --ratio 8", "ratio must be"),
        ("images --measure associations --descriptor surf", "unknown descriptor"),
        ("images --out r.csv", "it is a file"),
        ("images --out .", "summary.json is not an unchanged result"),
        ("", "give a SOURCE"),
    ],
)
def test_bad_input_gets_one_line_before_any_work(command, folder, monkeypatch, arguments, cause):
    monkeypatch.chdir(folder.parent)
    monkeypatch.setattr("covaria.taxonomy.measuring.survey", None)
    shutil.copytree(folder / "cup", "single/cup")
    (folder.parent / "r.csv").write_text("class,category\ncupp,a\nspon,a\n")
    (folder.parent / "summary.json").write_text("mine")
    done = command("taxonomy", "--out", "out", *arguments.split())
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert cause in done.err
    assert not (folder.parent / "out").exists()
