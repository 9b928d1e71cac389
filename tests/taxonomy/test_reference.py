import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from covaria import Costs, CovariaError, mistake_severity, score_predictions
from covaria.taxonomy import Tree, read_reference
from covaria.taxonomy.newick import read_newick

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
    assert sorted(name for name, _ in read_newick(text).entries) == sorted(names)


def test_nodes_of_one_name_or_support_stay_distinct(tmp_path):
    for text in "((a,b)1.00,(c,d)1.00);", "((a,b)x,(c,d)x);", "(((a,b)x)p,((c,d)x)q);":
        reference = read(tmp_path, text, "tree.nwk")
        assert len(reference.categories(reference.depth)[0]) == 2


def test_a_tree_deeper_than_the_recursion_limit_is_read():
    text = "(" * 1500 + "first" + "".join(f",c{n})" for n in range(1500)) + ";"
    assert len(dict(read_newick(text).entries)["first"]) == 1499


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("r.csv", "", "is empty"),
        ("r.csv", "dog,animal\ncat,animal\n", "needs a header"),
        ("r.csv", "class,category\ndog,animal\ndog,food\n", "'dog' in both"),
        ("r.csv", "class,category\n,animal\n", "names no class"),
        ("r.csv", "class,category\ndog,animal,pet\n", "3 cells"),
        ("r.csv", "class,category\ndgo,animal\n", "'dgo'; the closest to the first is 'dog'"),
        ("r.csv", "child,parent\ndog,pet\ndog,wild\npet,animal\n", "'dog' in both"),
        ("r.csv", "child,parent\ndog,a\na,b\nb,a\ncat,c\n", "circle"),
        ("r.txt", "a b\nb dog\n", "which column is the parent"),
        pytest.param("r.nwk", "(" * 6000, "limit of 5,000 levels", id="deep"),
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


TREE = {"cat": ("animal", "pet"), "dog": ("animal", "pet"), "wolf": ("animal",), "fig": ("food",)}
EDGES = pd.DataFrame(
    map(
        str.split,
        ["animal all", "food all", "pet animal", "cat pet", "dog pet", "wolf animal", "fig food"],
    ),
    columns=["child", "parent"],
)
LEVELS = pd.DataFrame([[*path, None][:2] for path in TREE.values()], list(TREE))
WRITERS = {
    "edges.csv": EDGES.to_csv,
    "edges.xlsx": EDGES[["parent", "child"]].to_excel,
    "edges.npy": lambda path: np.save(path, EDGES.to_numpy(str)),
    "is_a.txt": lambda path: np.savetxt(path, EDGES[["parent", "child"]], "%s"),
    "ids.csv": lambda path: path.write_text(
        "id,name,parent_id\n1,animal,\n2,pet,1.0\n3,cat,2.0\n4,dog,2.0\n5,wolf,1.0\n"
        "6,food,\n7,fig,6.0\n"
    ),
    "levels.parquet": LEVELS.set_axis(["level1", "level2"], axis=1).rename_axis("class").to_parquet,
    "ranks.csv": LEVELS.set_axis(["kingdom", "family"], axis=1).rename_axis("species").to_csv,
    "super.csv": LEVELS.set_axis(["supercategory", "category"], axis=1).rename_axis("name").to_csv,
    "paths.json": pd.Series(TREE).map("/".join).to_json,
}


@pytest.mark.parametrize("name", WRITERS)
def test_every_form_of_hierarchy_gives_the_same_tree(tmp_path, name):
    WRITERS[name](tmp_path / name)
    assert read_reference(tmp_path / name).paths == TREE


def test_a_larger_reference_is_cut_down_and_a_near_miss_is_named(caplog):
    assert read_reference(EDGES).fitted(["dog", "fig", "pet"]).paths == {
        "dog": ("animal", "pet"),
        "fig": ("food",),
        "pet": ("animal", "pet"),
    }
    assert not caplog.text
    assert read_reference(TREE).fitted(["cat", "dog", "wolff"]).classes == ("cat", "dog")
    assert "'wolf' for 'wolff'" in caplog.text


def test_words_change_no_position_and_ids_still_serve():
    tree = {"n1": "n8", "n2": "n8", "n3": "n9"}
    words = {"n1": "zebra, Equus", "n2": "horse", "n3": "fig", "n8": "equine"}
    for costs in read_reference(tree, words), Costs.from_reference(tree).in_words(words):
        result = score_predictions([0, "n1", "zebra"], ["n2", "equine", "n8"], costs)
        assert [vars(case) for case in result.costliest()] == [
            {"true": "zebra", "predicted": "equine", "count": 2, "cost": 0.5},
            {"true": "zebra", "predicted": "horse", "count": 1, "cost": 0.5},
        ]


def common_prefix(a, b):
    return next((at for at, (x, y) in enumerate(zip(a, b, strict=False)) if x != y), None) or (
        min(len(a), len(b)) if a[:1] == b[:1] else 0
    )


def assert_costs_follow_the_published_rule(reference):
    costs = Costs.from_reference(reference)
    paths = [reference.paths[name] for name in costs.classes]
    heights = reference.depth + 1 - np.array([[common_prefix(a, b) for a in paths] for b in paths])
    np.fill_diagonal(heights, 0)
    np.testing.assert_allclose(costs.matrix, heights / heights.max())
    by_chance = costs.of_random_mistakes(np.arange(len(paths)))
    np.testing.assert_allclose(by_chance, costs.matrix.sum(axis=1) / (len(paths) - 1))
    return heights


@given(st.lists(st.lists(st.sampled_from("ab"), max_size=4), min_size=2, max_size=12))
def test_unbalanced_trees_follow_the_published_rule(paths):
    reference = read_reference(dict(enumerate(paths)))
    assert_costs_follow_the_published_rule(reference)
    levels = [reference.categories(level + 1)[1] for level in range(reference.depth)]
    assert (reference.shared_levels() == sum(at[:, None] == at for at in levels)).all()


def test_imagenet_follows_the_published_rule(data):
    reference = read_reference(data / "imagenet-parents.txt")
    heights = assert_costs_follow_the_published_rule(reference)
    siblings = np.bincount(reference.categories(reference.depth)[1])
    assert (len(heights), (siblings * (siblings - 1) // 2).sum()) == (1000, 1733)


def test_a_category_as_an_answer_is_scored_by_the_tree():
    answers = "pet", "animal/pet", "animal", "food", "all"
    severities = [mistake_severity(["cat"], [answer], read_reference(EDGES)) for answer in answers]
    assert severities == pytest.approx([1 / 3, 1 / 3, 2 / 3, 1, 1])
    result = score_predictions(["cat"], ["pet"], TREE)
    assert (result.labels[-1], result.counts[0, -1]) == ("pet", 1)
    with pytest.raises(CovariaError, match="is a category"):
        score_predictions(["pet"], ["cat"], TREE)
    with pytest.raises(CovariaError, match="'x/bat', 'y/bat'"):
        score_predictions(["a"], ["bat"], {"a": "x/bat", "b": "y/bat"})


def test_a_large_tree_needs_no_matrix():
    tree = {f"c{n}": f"g{n // 1000}/h{n // 10}" for n in range(20_001)}
    result = score_predictions(["c0", "c0"], [["c1", "c0"], ["c20000", "c10"]], tree)
    assert (result.as_dict()["mean_cost"], result.top_k.least_cost) == pytest.approx((2 / 3, 1 / 3))
    with pytest.raises(CovariaError, match="limited to 20,000"):
        result.costs.matrix  # noqa: B018


def test_a_child_may_keep_its_deepest_parent(tmp_path, command):
    rows = ["animal pet", "animal carnivore", "carnivore canine", "pet dog", "canine dog"]
    rows += ["canine wolf", "pet cat", "carnivore cat", "pet hamster"]
    file, answers = tmp_path / "is_a.txt", tmp_path / "answers.csv"
    for ordered in rows, rows[::-1]:
        file.write_text("\n".join(ordered))
        paths = read_reference(file, deepest_parent=True).paths
        assert paths["dog"] == paths["wolf"] == ("carnivore", "canine")
        assert paths["cat"] == ("carnivore",)
    answers.write_text("true,predicted\ndog,wolf\n")
    assert "--deepest-parent" in command("score", answers, "--reference", file).err
    assert "0.333" in command("score", answers, "--reference", file, "--deepest-parent").out
    file.write_text("\n".join([*rows, "dog carnivore"]))
    with pytest.raises(CovariaError, match="circle"):
        read_reference(file, deepest_parent=True)


def test_a_data_frame_serves_for_costs():
    assert mistake_severity(["cat"], ["dog"], EDGES) == mistake_severity(
        ["cat"], ["dog"], read_reference(EDGES)
    )
    with pytest.raises(CovariaError, match="from_similarity"):
        mistake_severity(["cat"], ["dog"], Costs.from_reference(EDGES).to_frame())
