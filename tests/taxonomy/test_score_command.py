import json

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


@pytest.fixture(params=["short", "long"])
def score(request, command, tmp_path, monkeypatch):
    if request.param == "long":
        monkeypatch.setattr("covaria.files.sheets._LONG_TEXT", 0)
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
        (LABELS + "NA\n", "line 6: it has 1 cells"),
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
