import gzip

import numpy as np
import pandas as pd
import pytest

from covaria import CovariaError
from covaria.files.tables import headers, read_table, write_table

LABELS = ["007", "NA", "1.10", "wild cat"]
VALUES = [0.5, 1.25, -3.0, np.nan]
FRAME = pd.DataFrame({"label": LABELS, "value": VALUES})
CLEAN = "label,value\n007,0.5\nNA,1.25\n1.10,-3\nwild cat,\n"


def read(tmp_path, text, name="t.csv", **options):
    (tmp_path / name).write_bytes(text.encode())
    return read_table(tmp_path / name, **options)


def assert_is_the_frame(table):
    assert table.texts(table.column(headers.LABEL)).tolist() == LABELS
    np.testing.assert_array_equal(table.numbers([table.column(["value"])])[:, 0], VALUES)


def test_text_survives_and_is_no_formula(tmp_path):
    names = ["007", "NA", "=SUM(A1)", "'=x", "-1", "@a", 'a,"b";c', "'tis", "<b>é</b>", "\udce9"]
    write_table(tmp_path / "t.csv", [names, names, [-1.5, None, float("nan"), *range(7)]])
    table = read_table(tmp_path / "t.csv")
    rows = np.transpose([table.texts(column) for column in range(len(names))]).tolist()
    assert [table.header, *rows] == [names, names, ["-1.5", "", "", *"0123456"]]
    assert ",=" not in (tmp_path / "t.csv").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("\n", ",\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        CLEAN.replace("NA,", "label,value\nNA,"),
        "sep=;\n" + CLEAN.replace(",", ";"),
        "\ufeffTitle;\r\n;\r\nLABEL;Value \r\n007;0,5\r\n;\r\nNA;1,25\r\n1.10;-3\r\nwild cat\r\n",
    ],
)
def test_text_tables_as_people_save_them(tmp_path, text):
    assert_is_the_frame(read(tmp_path, text))


WRITERS = {
    "t.csv.gz": FRAME.to_csv,
    "t.csv.zip": FRAME.to_csv,
    "t.parquet": FRAME.set_index("label").to_parquet,
    "t.feather": FRAME.to_feather,
    "t.xlsx": lambda path: FRAME.to_excel(path, startrow=2, startcol=1),
    "t.jsonl": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "lines.json": lambda path: FRAME.to_json(path, orient="records", lines=True),
    "columns.json": FRAME.to_json,
    "split.json": lambda path: FRAME.to_json(path, orient="split"),
    "t.npz": lambda path: np.savez(path, label=LABELS, value=VALUES),
    "t.npy": lambda path: np.save(path, np.rec.fromarrays([LABELS, VALUES], names="label,value")),
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_format_gives_the_same_table(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert_is_the_frame(read_table(tmp_path / name))
    content = (tmp_path / name).read_bytes()
    assert_is_the_frame(read_table(f"archive/{name}", content))
    with pytest.raises(CovariaError, match=name):
        read_table(name, content[:20])


def test_labels_that_look_like_fractions_stay_text(tmp_path):
    assert read(tmp_path, "sign,x\n1.10,a\n\n1.1,b\n").texts(0).tolist() == ["1.10", "1.1"]


def test_a_workbook_with_several_tables_asks_which(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        FRAME[:1].to_excel(book, sheet_name="old")
        FRAME.to_excel(book, sheet_name="new")
    with pytest.raises(CovariaError, match=r"t\.xlsx#old"):
        read_table(tmp_path / "t.xlsx")
    assert_is_the_frame(read_table(tmp_path / "t.xlsx#new"))


def test_lists_in_cells(tmp_path):
    frame = pd.DataFrame(
        {"python": [[1.0, 2], [3, 4]], "numpy": list(np.array([[1.0, 2], [3, 4]]))}
    )
    for table in read_table(frame), read_table("t.csv.gz", gzip.compress(frame.to_csv().encode())):
        for column in map(table.column_called, frame):
            assert table.vectors(column).tolist() == [[1, 2], [3, 4]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("a,b\n", "no rows"),
        ('a,b\n"x\ny",1\n\nz,half\n', "line 5: 'half' is not a plain number"),
        ("a,b\n" + "x,1\n" * 60 + "x,1,2\n", "line 62: it has 3 cells"),
        ("a;b\nx;1.000\ny;7\n", "fraction or thousands"),
        ('a,b\nx,"1\n', "never closed"),
    ],
)
def test_faults_name_their_place(tmp_path, text, cause):
    with pytest.raises(CovariaError, match=cause):
        read(tmp_path, text).numbers([1])


def test_labels_stay_text_when_only_numbers_follow(tmp_path):
    table = read(tmp_path, "label,x\ncat,a\n" + "007,a\n" * 600_000)
    assert table.coded(0)[1] == ["cat", "007"]
