import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from PIL import Image

SIMILARITY = "class,007,NA,'=SUM(A1)\n007,9,2,1\nNA,2,9,5.5\n'=SUM(A1),1,5.5,9\n"
LABELS = "true,predicted\n=SUM(A1),=SUM(A1)\n=SUM(A1),NA\n=SUM(A1),007\nNA,NA\n"
SCORES = "=SUM(A1),0,0.4,0.6\n=SUM(A1),0,0.6,0.4\n=SUM(A1),0.5,0.3,0.2\nNA,0.2,0.8,0\n"
TABLES = {
    "labels": LABELS,
    "ranked": "id,top2,top1,label\n1,NA,=SUM(A1),=SUM(A1)\n2,007,NA,=SUM(A1)\n"
    "3,NA,007,=SUM(A1)\n4,007,NA,NA\n",
    "probabilities": "y_true,007,NA,=SUM(A1)\n" + SCORES,
    "prefixed": "true,p_007,p_NA,p_=SUM(A1)\n" + SCORES,
    "confusion": ",=SUM(A1),007,NA\nNA,0,0,1\n=SUM(A1),1,1,1\n",
}


def with_decimal_commas(text):
    return text.replace(",", ";").replace(".", ",")


def as_a_spreadsheet_saves(text):
    header, *rows = with_decimal_commas(text).splitlines()
    blank = ";" * header.count(";")
    lines = ["\ufeffResults" + blank, blank, header.upper(), rows[0], blank, "", *rows[1:], blank]
    return "\r\n".join(lines)


@pytest.fixture
def score(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(text, *options, similarity=SIMILARITY):
        (tmp_path / "model.csv").write_bytes(text.encode())
        (tmp_path / "similarity.csv").write_bytes(similarity.encode())
        return command("score", "model.csv", "--similarity", "similarity.csv", *options)

    return run


@pytest.mark.parametrize("save", [str, with_decimal_commas, as_a_spreadsheet_saves])
@pytest.mark.parametrize("kind", TABLES)
def test_every_kind_of_table_gives_the_same_figures(score, kind, save):
    figures = json.loads(score(save(TABLES[kind]), "--json", similarity=save(SIMILARITY)).out)
    found = [figures[key] for key in ("error_rate", "mean_cost", "mistake_severity")]
    assert found == pytest.approx([1 / 2, 1 / 3, 2 / 3])
    assert figures["costliest"][0] == {
        "true": "=SUM(A1)",
        "predicted": "007",
        "count": 1,
        "cost": 1,
    }
    assert (figures["top_k"] is None) == (kind in ("labels", "confusion"))


def test_models_are_compared_in_one_call(score, tmp_path):
    (tmp_path / "more.csv").write_text("true,[b]right,$x^$\nNA,NA,007\n")
    records = json.loads(score(LABELS, "more.csv", "--json").out)
    severities = {record["model"]: record["mistake_severity"] for record in records}
    assert severities == pytest.approx({"model": 2 / 3, "[b]right": None, "$x^$": 2 / 3})
    assert "[b]right" in score(LABELS, "more.csv", "--plot", "plot.png").out
    with Image.open("plot.png") as plot:
        assert plot.width > 2 * plot.height


def test_least_cost_decisions_are_scored_beside_the_likeliest(score):
    text = "true,007,NA,=SUM(A1)\nNA,0.4,0.3,0.3\n"
    records = json.loads(score(text, "--least-cost", "--json").out)
    assert [record["error_rate"] for record in records] == [1, 0]


def test_costs_from_a_tree(command, tmp_path):
    (tmp_path / "tree.nwk").write_text("(007,(NA,'=SUM(A1)'));")
    (tmp_path / "model.csv").write_text(LABELS)
    done = command("score", tmp_path / "model.csv", "--reference", tmp_path / "tree.nwk", "--json")
    assert json.loads(done.out)["mistake_severity"] == (1 / 2 + 1) / 2


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("true,predicted\n", "no rows"),
        ("NA,NA\nNA,007\n", "needs a header"),
        ("true,note\nNA,fine\n", "needs a column 'predicted'"),
        (LABELS + "NA,07\n", "line 6: unknown class '07'; the closest is '007'"),
        (LABELS + "NA,NA,NA\n", "line 6: it has 3 cells"),
        ("true,007,NAA,=SUM(A1)\n" + SCORES, "'NAA'; the closest is 'NA'"),
        ("true,007,NA\nNA,0.5,half\nNA,0,1\n", "'half' is not a plain number"),
        ("true,007,NA\nNA,0.5,nan\nNA,0,1\n", "NaN"),
        ("true,007,NA\nNA,0.1,0.9\n007,0.7,0.3\n", "--probabilities"),
        (",007,NA\nNA,0.1,0.9\n007,0.7,0.3\n", "counts, not shares"),
        (";007;NA\nNA;1.000;9\n007;7;3\n", "fraction or thousands"),
    ],
)
def test_faults_get_one_line(score, text, cause):
    done = score(text)
    assert (done.status, done.out, done.err.count("\n")) == (1, "", 1)
    assert cause in done.err


@pytest.mark.parametrize(
    ("similarity", "cause"),
    [("class,a,b\na,1,2\n", "not so: 'b'"), ("class,category\na,x\nb,y\n", "as a reference")],
)
def test_a_table_that_is_not_square_is_refused(score, similarity, cause):
    assert cause in score(LABELS, similarity=similarity).err


PETS = "class,apple,cat,dog\napple,9,2,1\ncat,2,9,5\ndog,1,5,9\n"
# The mistakes dog → cat and dog → apple cost 1/3 and 1.
TRUE, PREDICTED = ["dog", "dog", "dog", "cat"], ["dog", "cat", "apple", "cat"]
FRAME = pd.DataFrame({"true": TRUE, "predicted": PREDICTED})
NUMBERS = np.array([[2, 2], [2, 1], [2, 0], [1, 1]])
ONE_HOT = np.eye(3)[NUMBERS[:, 1]]
COUNTS = np.array([[0, 0, 0], [0, 1, 0], [1, 1, 1]])
CLASSES = ["apple", "cat", "dog"]
WRITERS = {
    "p.parquet": FRAME.to_parquet,
    "p.xlsx": FRAME.to_excel,
    "p.csv.gz": FRAME.to_csv,
    "p.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "labels.npz": lambda path: np.savez(path, y_true=TRUE, y_pred=PREDICTED),
    "logits.npz": lambda path: np.savez(path, label_ids=NUMBERS[:, 0], predictions=ONE_HOT),
    "classes.npz": lambda path: np.savez(
        path, labels=2 - NUMBERS[:, 0], probs=ONE_HOT[:, ::-1], classes=CLASSES[::-1]
    ),
    "pairs.npy": lambda path: np.save(path, NUMBERS),
    "names.npy": lambda path: np.save(path, [TRUE, PREDICTED]),
    "counts.npy": lambda path: np.save(path, COUNTS),
    "counts.txt": lambda path: np.savetxt(path, COUNTS),
    "pairs.txt": lambda path: np.savetxt(path, NUMBERS, header="true predicted"),
    "floats.csv": pd.DataFrame(NUMBERS * 1.0, columns=["target", "pred"]).to_csv,
    "numbered.csv": pd.DataFrame(ONE_HOT).add_prefix("prob_").assign(y=NUMBERS[:, 0]).to_csv,
    "lists.parquet": pd.DataFrame({"label": TRUE, "logits": list(ONE_HOT)}).to_parquet,
    "lists.csv": pd.DataFrame({"true": TRUE, "top2": [[x, "dog"] for x in PREDICTED]}).to_csv,
    "long.csv": FRAME.value_counts().to_csv,
    "margins.csv": pd.crosstab(FRAME.true, FRAME.predicted, margins=True).to_csv,
    "turned.csv": pd.crosstab(FRAME.predicted, FRAME.true, margins=True).to_csv,
    "turned.xlsx": pd.crosstab(FRAME.predicted, FRAME.true).to_excel,
    "pivot.csv": FRAME.value_counts().unstack().to_csv,
    "prefixed.csv": pd.DataFrame(COUNTS, CLASSES, CLASSES)
    .add_prefix("pred_")
    .add_prefix("true_", axis=0)
    .to_csv,
    "background.csv": pd.DataFrame(
        np.pad(COUNTS.T, (0, 1), constant_values=2), *[[*CLASSES, "background"]] * 2
    )
    .rename_axis("Predicted")
    .to_csv,
    "default.csv": pd.DataFrame(COUNTS).to_csv,
    "reversed.csv": pd.DataFrame(COUNTS[::-1, ::-1], columns=CLASSES[::-1]).to_csv,
    "no_rows.csv": lambda path: pd.DataFrame(COUNTS, columns=CLASSES).to_csv(path, index=False),
}


@pytest.fixture
def pets(command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pets.csv").write_text(PETS)

    def run(*arguments):
        done = command("score", *arguments, "--similarity", "pets.csv", "--json")
        assert done.status == 0, done.err
        return json.loads(done.out)

    return run


def assert_has_the_two_mistakes(record):
    cases = [(case["true"], case["predicted"]) for case in record["costliest"]]
    assert (record["examples"], cases) == (4, [("dog", "apple"), ("dog", "cat")])


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_mistakes(pets, name):
    WRITERS[name](name)
    assert_has_the_two_mistakes(pets(name))


def test_a_list_of_classes_gives_numbers_their_meaning(pets, tmp_path):
    (tmp_path / "classes.txt").write_text("dog\ncat\napple\n")
    pd.DataFrame(2 - NUMBERS, columns=["true", "predicted"]).to_csv("p.csv")
    assert_has_the_two_mistakes(pets("p.csv", "--classes", "classes.txt"))


def test_the_truth_may_lie_in_another_file(pets):
    np.save("logits.npy", ONE_HOT)
    np.save("labels.npy", NUMBERS[:, 0])
    assert_has_the_two_mistakes(pets("logits.npy", "--truth", "labels.npy"))
    pd.DataFrame({"label": PREDICTED})[::-1].to_csv("submission.csv", index_label="id")
    pd.DataFrame({"label": TRUE}).to_csv("solution.csv", index_label="id")
    assert_has_the_two_mistakes(pets("submission.csv", "--truth", "solution.csv"))


def test_no_column_is_dropped_or_adopted_in_silence(pets, caplog):
    FRAME.assign(resnet=TRUE, age=[0, 1, 2, 1], confidence=0.5).to_csv("p.csv")
    assert [record["model"] for record in pets("p.csv")] == ["p", "resnet"]
    assert "Not used in p.csv: 'age'." in caplog.text
    FRAME.set_axis(["a", "b"], axis=1).to_csv("q.csv")
    assert_has_the_two_mistakes(pets("q.csv", "--true-column", "a", "--predicted-column", "b"))


def test_missing_labels_are_skipped_and_listed(pets, tmp_path, caplog):
    (tmp_path / "p.csv").write_text("true,predicted\n,1.0\n2.0,nan\n2,2\n2,1\n2,0\n1,1\n")
    record = pets("p.csv")
    assert_has_the_two_mistakes(record)
    assert record["skipped"] == [0, 1]
    assert "line 2, line 3" in caplog.text


def test_numbered_classes_ask_what_numbers_mean(score, tmp_path):
    similarity, text = PETS.replace("apple", "1").replace("cat", "10"), "true,predicted\n1,2\n"
    similarity = similarity.replace("dog", "2")
    assert "--classes" in score(text, similarity=similarity).err
    (tmp_path / "classes.txt").write_text("1\n10\n2\n")
    for options, true in (["--classes", "classes.txt"], "10"), (["--numbers", "names"], "1"):
        record = json.loads(score(text, "--json", *options, similarity=similarity).out)
        assert record["costliest"][0]["true"] == true


def test_the_report_shows_the_costliest_images_and_keeps_text_as_text(pets, tmp_path):
    for row in range(4):
        Image.new("RGB", (20, 30), (60 * row, 0, 0)).save(f"{row}.png")
    FRAME.assign(path=[f"{row}.png" for row in range(4)], **{"<b>": TRUE}).to_csv("p.csv")
    records = pets("p.csv", "--out", "out")
    page = (tmp_path / "out/report.html").read_text(encoding="utf-8")
    assert [f'title="{row}.png"' in page for row in range(4)] == [False, True, True, False]
    assert "Mistakes of &lt;b&gt;" in page
    assert "the same 4 examples, paired" in page
    assert json.loads((tmp_path / "out/scores.json").read_bytes())["models"] == records
    assert pd.read_csv("out/confusions.csv").total_cost.tolist() == pytest.approx([1, 1 / 3])


def test_scoring_imports_nothing_for_images():
    code = (
        "import sys, covaria.taxonomy.scoring.predictions, covaria.taxonomy.scoring.detections, "
        "covaria.taxonomy.scoring.tree_costs; print({'numba', 'PIL'} & sys.modules.keys())"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
