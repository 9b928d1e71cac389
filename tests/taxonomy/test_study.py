import csv
import shutil

import numpy as np
import pytest

import covaria
from covaria import CovariaError, taxonomy

CATEGORIES = {
    "cup": "kitchen/<b>$x",
    "spoon": "kitchen/<b>$x",
    "camera": "=tool",
    "gravel": "stone",
}


@pytest.fixture(scope="module")
def study(nested):
    images = taxonomy.read_collection(nested).subset(per_class=3)
    return covaria.descriptor_study(images, descriptors=["sift", "jla"], max_features=40)


@pytest.mark.parametrize("name", ["sift", "steerable-filters"])
def test_the_tables_are_the_papers_equations(study, name):
    images = study.first.collection
    classics = "classic:hessian-affine", f"classic:{name}"
    found = [covaria.extract(path, *classics, max_features=40) for path in images.paths]
    arrays = [features.descriptors for features in found]
    if name != "sift":
        arrays = [rows / np.linalg.norm(rows, axis=1, keepdims=True) for rows in arrays]
    classes = len(images.classes)
    counts = covaria.association_counts(arrays).reshape(classes, 3, classes, 3)
    means, same = counts.mean(axis=(1, 3)), np.eye(classes, dtype=bool)

    def score(intra, inter):
        return (intra.mean() - inter.mean()) / np.sqrt((intra.std() + inter.std()) / 2)

    paper, corrected = study.scores[name]["paper"], study.scores[name]["corrected"]
    assert paper.objects.score == pytest.approx(score(means[same], means[~same]), 1e-3)
    different = np.einsum("ikil->ikl", counts)[:, ~np.eye(3, dtype=bool)]
    assert corrected.objects.intra == pytest.approx(different.mean(), 1e-3)

    category = np.array(["/".join(images.nesting[each]) for each in images.classes])
    own = {each: category == each for each in paper.each_category}
    for each, inside in own.items():
        expected = score(means[inside][:, inside], means[inside][:, ~inside])
        assert paper.each_category[each].score == pytest.approx(expected, 1e-2)
    intra = {each: means[inside][:, inside].mean() for each, inside in own.items()}
    assert paper.categories.intra == pytest.approx(np.mean([*intra.values()]), 1e-3)
    del intra[study.left_out]
    assert paper.categories_without_one.intra == pytest.approx(np.mean([*intra.values()]), 1e-3)


def test_the_study_agrees_with_class_similarity(study):
    alone = covaria.class_similarity(
        study.first.collection, "classic:associations", descriptor="jla", max_features=40, workers=2
    )
    np.testing.assert_array_equal(alone.matrix, study.similarities["steerable-filters"].matrix)


def test_the_command_writes_every_table(command, folder, tmp_path):
    reference, out = tmp_path / "reference.csv", tmp_path / "out"
    reference.write_text("class,category\n" + "\n".join(map(",".join, CATEGORIES.items())))
    (folder / "cup" / "broken.png").write_text("no picture")
    done = command("study", folder, "--reference", reference, "--leave-out", "STONE", "--out", out)
    assert done.status == 0
    assert "Skipped cup/broken.png" in done.err
    assert "differential-invariants" in done.out
    rows = list(csv.DictReader((out / "results.csv").read_text().splitlines()))
    tables = {"objects", "each_category", "categories", "categories_without"}
    assert {(row["table"], row["protocol"]) for row in rows} == {
        ("time", ""),
        *((table, protocol) for table in tables for protocol in ("paper", "corrected")),
    }
    assert len({row["descriptor"] for row in rows}) == 8
    assert "'=tool" in {row["category"] for row in rows}
    page = (out / "report.html").read_text()
    assert "Without stone (Table 5)" in page
    assert "kitchen/&lt;b&gt;$x" in page


def test_without_categories_the_object_tables_remain(command, folder, tmp_path):
    done = command("study", folder, "--descriptor", "cf", "--per-class", 2, "--out", tmp_path / "o")
    assert "4 classes, 8 images" in done.out
    assert "need a reference" in (tmp_path / "o" / "report.html").read_text()


def test_the_papers_subset_is_picked_from_caltech_256(tmp_path):
    wanted = taxonomy.read_reference("hemery").classes
    for name in [*wanted, "001.ak47", "257.clutter"]:
        (tmp_path / "256_ObjectCategories" / name).mkdir(parents=True)
        for number in range(1, 23):
            (tmp_path / "256_ObjectCategories" / name / f"{name[:3]}_{number:04}.jpg").touch()
    subset = taxonomy.paper_subset(tmp_path)
    assert set(subset.classes) == set(wanted)
    assert [path.stem[-2:] for path in subset.paths] == [f"{n:02}" for n in range(1, 21)] * 50
    shutil.rmtree(tmp_path / "256_ObjectCategories" / wanted[3])
    with pytest.raises(CovariaError, match=f"lacks 20 images of '{wanted[3]}'"):
        taxonomy.paper_subset(tmp_path)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--descriptor", "surf"], "unknown descriptor 'surf'; choose from sift"),
        (["--descriptor", "cf", "--descriptor", "complex-filters"], "listed twice"),
        (["--leave-out", "cats"], "unknown category 'cats'; choose from"),
        (["--ratio", "2"], "ratio must be"),
        (["--per-class", "1"], "at least 2"),
        (["--paper-subset"], "needs Caltech-256"),
    ],
)
def test_a_mistake_is_one_line_before_any_work(command, nested, tmp_path, arguments, message):
    done = command("study", nested, "--out", tmp_path / "out", *arguments)
    assert (done.status, len(done.err.splitlines())) == (1, 1)
    assert message in done.err
    assert not (tmp_path / "out").exists()


def test_the_study_and_the_taxonomy_give_one_figure_for_the_papers_protocol(nested, tmp_path):
    for index, path in enumerate(taxonomy.read_collection(nested).subset(per_class=3).paths[:9]):
        folder = tmp_path / f"class{index // 3}"
        folder.mkdir(exist_ok=True)
        shutil.copy(path, folder / f"{index}{path.suffix}")
    shutil.copy(path, folder / f"copy{path.suffix}")
    (folder / "broken.png").write_text("no image")
    study = covaria.descriptor_study(tmp_path, descriptors=["sift", "gloh"], max_features=40)
    assert len(study.first.collection.paths) == 9
    for name, scores in study.scores.items():
        alone = covaria.class_similarity(
            tmp_path, "associations", protocol="paper", descriptor=name, max_features=40
        )
        assert len(alone.collection.paths) == 10
        assert alone.settings == study.under_paper[name].settings
        assert alone.settings["descriptor"] == f"classic:{name}"
        assert vars(alone.objects) == pytest.approx(vars(scores["paper"].objects))
