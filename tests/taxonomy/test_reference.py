import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covaria import CovariaError
from covaria.taxonomy import Tree, read_reference
from covaria.taxonomy.newick import leaf_paths

PATHS = {"007": ("animal", "pet"), "NA": ("animal", "pet"), "wild cat": ("animal",), "a,b": ("x",)}
CLEAN = 'class,category\n007,animal/pet\nNA,animal/pet\nwild cat,animal\n"a,b",x\n'


def read(tmp_path, text, name="reference.csv"):
    (tmp_path / name).write_bytes(text.encode())
    return read_reference(tmp_path / name)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeffMy classes;\r\n;\r\nCLASS;Category \r\n007;animal / pet\r\n;\r\nNA;Animal/pet/\r\n"
        "wild cat ;animal\r\na,b;x\r\n",
        "note\tcategory\tclass\n\tanimal/pet\t007\n\tanimal/pet\tNA\n\tanimal\twild_cat\n!\tx\ta,b",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text).fitted(list(PATHS)).paths == PATHS


def test_newick_and_folders_give_the_same_reference(tmp_path):
    text = "[a comment](((007:1e-2, NA)pet:0.5,\n wild_cat)animal,('a,b')x)root;\n"
    assert read(tmp_path, text, "tree.nwk").fitted(list(PATHS)).paths == PATHS
    for name, path in PATHS.items():
        tmp_path.joinpath("folders", *path, name).mkdir(parents=True)
    assert read_reference(tmp_path / "folders").paths == PATHS


@given(st.lists(st.text("a7_ ,:;'\"()[]é\n", min_size=1), min_size=2, max_size=6, unique=True))
def test_any_name_survives_newick(names):
    matrix = np.random.default_rng(0).random((len(names),) * 2)
    text = Tree.from_matrix(names, matrix).supported_by([matrix]).newick()
    assert sorted(name for name, _ in leaf_paths(text)) == sorted(names)


def test_nodes_of_one_name_or_support_stay_distinct(tmp_path):
    for text in "((a,b)1.00,(c,d)1.00);", "((a,b)x,(c,d)x);", "(((a,b)x)p,((c,d)x)q);":
        reference = read(tmp_path, text, "tree.nwk")
        assert len(reference.categories(reference.depth)[0]) == 2


def test_a_tree_deeper_than_the_recursion_limit_is_read():
    text = "(" * 1500 + "first" + "".join(f",c{n})" for n in range(1500)) + ";"
    assert len(dict(leaf_paths(text))["first"]) == 1499


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("r.csv", "", "is empty"),
        ("r.csv", "dog,animal\ncat,animal\n", "needs a header"),
        ("r.csv", "class,category\ndog,animal\ndog,food\n", "'dog' in both"),
        ("r.csv", "class,category\n,animal\n", "names no class"),
        ("r.csv", "class,category\ndog,animal,pet\n", "3 cells"),
        ("r.csv", "class,category\ndgo,animal\n", "'dgo'; the closest to the first is 'dog'"),
        ("r.nwk", "((dog,cat);", "unexpected ';'"),
        ("r.nwk", "((dog,cat)", "never closed"),
        ("r.nwk", "(dog,,cat);", "no name"),
        ("r.nwk", "(dog,cat);(dog,cat);", "unexpected"),
    ],
)
def test_faults_are_named(tmp_path, name, text, cause):
    with pytest.raises(CovariaError, match=cause):
        read(tmp_path, text, name).fitted(["cat", "dog"])


def test_the_papers_table_fits_part_of_caltech_256(caplog):
    table = read_reference("hemery")
    assert np.bincount(table.categories(1)[1]).tolist() == [10] * 5
    fitted = table.fitted(["001.ak47", "009.bear", "056.dog"])
    assert fitted.paths == {"009.bear": ("Animal",), "056.dog": ("Animal",)}
    assert "001.ak47" in caplog.text
