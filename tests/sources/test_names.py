import numpy as np
import pandas as pd
import pytest

from covaria import CovariaError
from covaria.sources.labels import ClassIndex, class_names
from covaria.sources.names import read_names

LISTS = {
    "classes.txt": "no\r\nwild cat\r\n010\r\n\r\n",
    "numbered.txt": "1 wild cat\n0 no\n2 010\n",
    "tabs.txt": "0\tno\n1\twild cat\n2\t010\n",
    "list.yaml": "train: images/train\nnc: 3\nnames: [no, wild cat, 010]\n",
    "numbered.yaml": "names:\n  1: wild cat\n  0: no\n  2: 010\n",
    "printed.txt": "{0: 'no',\n 1: 'wild cat',\n 2: '010'}",
    "list.json": '["no", "wild cat", "010"]',
    "class_to_idx.json": '{"010": 2, "no": 0, "wild cat": 1}',
    "config.json": '{"model_type": "vit", "id2label": {"2": "010", "0": "no", "1": "wild cat"}}',
    "column.csv": "name\nno\nwild cat\n010\n",
    "table.csv": "Name;note;ID\n010;;2\nno;;0\nwild cat;;1\n",
}
WORDS = {
    "words.txt": "n02114367\ttimber wolf, grey wolf\nn02012849\tcrane\nn03126707\tcrane\n",
    "synsets.txt": "n02114367 timber wolf, grey wolf\nn02012849 crane\nn03126707 crane\n",
    "index.json": '{"0": ["n02114367", "timber wolf"], "1": ["n02012849", "crane"], '
    '"2": ["n03126707", "crane"]}',
    "words.csv": "wnid,words\nn02114367,timber wolf\nn02012849,crane\nn03126707,crane\n",
}


@pytest.mark.parametrize("name", LISTS)
def test_every_list_gives_the_same_order(name):
    names = read_names(name, LISTS[name].encode())
    assert list(names.order.items()) == [(0, "no"), (1, "wild cat"), (2, "010")]
    assert names.rename(["1", "other"]) == ["wild cat", "other"]


@pytest.mark.parametrize("name", WORDS)
def test_ids_become_distinct_words(name):
    names = read_names(name, WORDS[name].encode())
    words = ["timber wolf", "crane (n02012849)", "crane (n03126707)"]
    assert names.rename(names.order.values()) == words


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("a.txt", "", "names no class"),
        ("a.txt", "cat\n\ndog\n", "line 2"),
        ("a.txt", "1 cat\n1 dog\n", "two names"),
        ("a.yaml", "train: a\nval: b\n", "no list called 'names'"),
        ("a.json", "[", "cannot read"),
    ],
)
def test_faults_in_names_are_named(name, text, cause):
    with pytest.raises(CovariaError, match=cause):
        read_names(name, text.encode())


def test_a_label_that_a_spreadsheet_rewrote_is_found():
    index = ClassIndex(["007", "1.10", "true", "1e3", "NA"])
    assert [index[label] for label in ("7", "7.0", "1,1", "TRUE", "1000")] == [0, 0, 1, 2, 3]
    assert index.find("07") is None
    assert ClassIndex(["007", "07"]).find("7") is None
    assert [index.is_missing(label) for label in ("", "nan", "None", "NA")] == [1, 1, 1, 0]


def test_missing_labels_define_no_class():
    labels = [3, 3.0, "3.0", b"3", "NA", None, np.nan, pd.NA, "nan", " "]
    assert class_names(labels) == ["3"] * 4 + ["NA"] + [""] * 5
    assert class_names(pd.Series([1, None], dtype="Int64")) == ["1", ""]
