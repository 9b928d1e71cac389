"""One rule says which class a whole number means, in every function."""

import numpy as np
import pytest

import covaria
from covaria import Costs, CovariaError, score_confusion, score_predictions, soft_labels
from covaria.taxonomy.scoring.costs import as_costs
from covaria.taxonomy.scoring.similarity_file import write_similarity

TREE = {"cat": "animal", "dog": "animal", "apple": "fruit"}
FOLDERS = sorted(map(str, range(12)))  # 0, 1, 10, 11, 2 and so on, as torchvision lists them
NUMBERED = Costs(FOLDERS, 1 - np.eye(12))


def true_class(*arguments, **options):
    return score_predictions(*arguments, **options).costliest()[0].true


@pytest.mark.parametrize(
    "classes",
    [["dog", "cat", "apple"], {"cat": 1, "dog": 0, "apple": 2}, {0: "dog", 1: "cat", 2: "apple"}],
)
def test_whole_numbers_index_the_classes(classes):
    assert score_predictions([0, 1, 2], np.eye(3), TREE, classes=classes).error_rate == 0
    assert true_class([0], [1], TREE, classes=classes) == "dog"
    assert soft_labels([0, 1, 2], TREE, classes=classes).argmax(axis=1).tolist() == [0, 1, 2]
    assert covaria.least_cost_labels([[1, 0, 0]], TREE, classes=classes).tolist() == ["dog"]


@pytest.mark.parametrize(
    "call",
    [
        lambda **options: score_predictions(range(12), np.eye(12), NUMBERED, **options).counts,
        lambda **options: score_predictions(range(12), range(12), NUMBERED, **options).counts,
        lambda **options: score_confusion(np.eye(12), NUMBERED, **options).counts,
        lambda **options: soft_labels(range(12), NUMBERED, **options),
    ],
)
def test_where_names_and_positions_disagree_the_classes_decide(call):
    with pytest.raises(CovariaError, match="classes="):
        call()
    for classes in FOLDERS, np.arange(12):
        assert call(classes=classes).argmax(axis=1).tolist() == list(range(12))


def test_which_class_a_number_means():
    assert true_class([2], [0], NUMBERED, classes=FOLDERS) == "10"
    assert true_class([2], [0], NUMBERED, classes=np.arange(12)) == "2"
    assert true_class(["2"], ["0"], NUMBERED) == "2"
    assert true_class([1], [0], NUMBERED) == "1"
    from_one = Costs(["1", "2", "3"], 1 - np.eye(3))
    assert true_class([1], [3.0], from_one) == "1"
    assert true_class([1], [0], from_one) == "2"
    with pytest.raises(CovariaError, match="pass it as text"):
        true_class([1], [3], from_one, classes=["1", "2", "3"])
    with pytest.raises(CovariaError, match="'cat' twice"):
        true_class([0], [1], TREE, classes=["cat", "Cat"])


def test_positions_count_a_class_that_was_left_out(tmp_path, caplog):
    vectors = np.random.default_rng(0).random((7, 4))
    similarity = covaria.embedding_similarity(vectors, list("aabccdd"))
    similarity.write_csv(tmp_path / "similarity.csv")
    similarity.save_embeddings(tmp_path / "vectors.npz")
    again = covaria.embedding_similarity(tmp_path / "vectors.npz")
    for costs in similarity, tmp_path / "similarity.csv", again:
        assert true_class([2], [3], costs) == "c"
        assert true_class(["a"], [[0.1, 0.1, 0.8]], costs) == "a"
        assert soft_labels([3], costs).argmax() == 3
        assert score_predictions([1], np.eye(4)[:1], costs).mean_cost == 1
        with pytest.raises(CovariaError, match="the source has 4 classes"):
            score_predictions([1], np.eye(3)[:1], costs)
    assert "left out 'b'" in caplog.text


def test_readable_names_do_not_hide_that_a_number_has_two_readings(tmp_path):
    vectors, words = np.random.default_rng(0).random((24, 4)), list("abcdefghijkl")
    similarity = covaria.embedding_similarity(vectors, FOLDERS * 2, names=words)
    similarity.write_csv(tmp_path / "similarity.csv")
    for costs in similarity, tmp_path / "similarity.csv":
        with pytest.raises(CovariaError, match="classes="):
            true_class([2], [3], costs)
        assert true_class([2], [3], costs, classes=words) == "c"
        assert true_class([2], [3], costs, classes=FOLDERS) == "k"


def test_a_file_keeps_the_order_of_its_source(tmp_path):
    write_similarity(tmp_path / "s.csv", ["a", "b"], np.eye(2), ["b", '"é,', "a"])
    assert as_costs(tmp_path / "s.csv").classes == ("b", '"é,', "a")
