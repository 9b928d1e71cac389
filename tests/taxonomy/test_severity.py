import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import RidgeClassifierCV
from sklearn.model_selection import cross_val_score

import covaria
from covaria import Costs, CovariaError, mistake_severity, score_confusion, score_predictions
from covaria.taxonomy.scoring.ranking import ranked_answers

CLASSES = ["apple", "cat", "dog"]
# cat–dog costs 1/3, apple–cat 2/3 and apple–dog 1.
COSTS = Costs.from_similarity(CLASSES, [[9, 2, 1], [2, 9, 5], [1, 5, 9]])
TRUTH, ANSWERS = ["dog", "dog", "dog", "cat"], ["dog", "cat", "apple", "cat"]
PROBABILITIES = np.array([[0, 0.4, 0.6], [0, 0.6, 0.4], [0.5, 0.3, 0.2], [0.2, 0.8, 0]])


@given(arrays(float, (4, 4), elements=st.sampled_from([-3, 0, 1e-9, 0.5, 1, 80])))
def test_only_a_right_answer_is_free_and_alike_never_costs_more(similarities):
    costs, wrong = Costs.from_similarity("abcd", similarities).matrix, ~np.eye(4, dtype=bool)
    assert np.array_equal(costs > 0, wrong)
    assert costs.max() == 1
    assert (np.diff(costs[wrong][np.argsort(similarities[wrong])]) <= 0).all()


def test_a_reference_costs_the_height_of_the_common_ancestor():
    tree = {"dog": "animal/pet", "cat": "animal/pet", "wolf": "animal/wild", "apple": "food"}
    costs = Costs.from_reference(tree)
    assert costs.classes == ("apple", "cat", "dog", "wolf")
    assert costs.matrix[2] == pytest.approx([1, 1 / 3, 0, 2 / 3])
    assert mistake_severity(["dog"], ["wolf"], tree) == pytest.approx(2 / 3)


def test_every_form_of_input_gives_the_same_figures():
    ranked = [["dog", "cat"], ["cat", "dog"], ["apple", "cat"], ["cat", "apple"]]
    results = [
        score_predictions(TRUTH, ANSWERS, COSTS),
        score_predictions(pd.Series(TRUTH, index=[9, 8, 7, 6]), np.array(ANSWERS), COSTS),
        score_predictions([2, 2, 2, 1], np.array([2, 1, 0, 1]), COSTS),
        score_confusion([[0, 0, 0], [0, 1, 0], [1, 1, 1]], COSTS),
        score_confusion(pd.crosstab(pd.Series(TRUTH), pd.Series(ANSWERS)), COSTS),
        score_predictions(TRUTH, ranked, COSTS),
        score_predictions(TRUTH, PROBABILITIES.tolist(), COSTS),
        score_predictions(TRUTH, PROBABILITIES[:, ::-1], COSTS, classes=CLASSES[::-1]),
        score_predictions(TRUTH, pd.DataFrame(PROBABILITIES[:, ::-1], None, CLASSES[::-1]), COSTS),
    ]
    for result in results:
        figures = result.error_rate, result.mean_cost, result.mistake_severity
        assert figures == pytest.approx((1 / 2, 1 / 3, 2 / 3))
        assert result.random_severity == pytest.approx(2 / 3)
        assert [case.predicted for case in result.costliest()] == ["apple", "cat"]
    for result in results[5:]:
        assert list(vars(result.top_k).values()) == pytest.approx([2, 1 / 4, 1 / 3, 1 / 12])


@pytest.mark.parametrize("count", [2, 7, 40])
def test_ranking_equals_a_stable_sort(count):
    scores = np.random.default_rng(0).choice([-np.inf, -1, 0, 0.5, 2], (9000, count))
    scores[:, -1] = 0
    expected = np.argsort(-scores, axis=1, kind="stable")[:, : min(5, count - 1)]
    scores[8000], expected[8000] = np.nan, -1
    assert np.array_equal(ranked_answers(scores, np.arange(count), 5), expected)


def test_without_mistakes_severity_is_undefined():
    result = score_predictions(TRUTH, TRUTH, COSTS)
    assert (result.error_rate, result.mean_cost, result.costliest()) == (0, 0, [])
    assert np.isnan([result.mistake_severity, *result.severity_interval]).all()


@pytest.mark.parametrize("count", [1, 5, 200])
def test_the_interval_covers_the_true_severity(count):
    draws = np.random.default_rng(0).binomial(count, 0.1, 300)
    results = [score_confusion([[0] * 3, [0] * 3, [n, count - n, 0]], COSTS) for n in draws]
    low, high = np.transpose([result.severity_interval for result in results])
    assert np.mean((low <= 0.4) & (high >= 0.4)) >= 0.92
    assert all(low <= [result.mistake_severity for result in results])
    assert (high - low).mean() < 1.2 / np.sqrt(count)


@pytest.mark.parametrize(
    ("truth", "answers", "cause"),
    [
        (["dog"], ["dgo"], "unknown class 'dgo'; the closest is 'dog'"),
        (["dog"], [None], "lacks its true label or its answer"),
        (["dog"], [3], "no class at position 3"),
        (["dog"], ["dog", "cat"], "do not fit"),
        ([], [], "true labels must be"),
        (["dog", "cat"], [["dog"], ["cat", "dog"]], "equally many"),
        (["dog"], [[0.5, 0.5]], "3 columns"),
        (["dog"], [[0.5, np.nan, 0.5]], "NaN"),
        (["dog"], [[0, 0, 1]], "one-hot"),
    ],
)
def test_faults_are_named(truth, answers, cause):
    with pytest.raises(CovariaError, match=cause):
        mistake_severity(truth, answers, COSTS)


def test_the_scorer_works_in_cross_validation():
    scorer = pickle.loads(pickle.dumps(covaria.cost_scorer(COSTS)))
    labels = ["dog", "dog", "cat"] * 2
    scores = cross_val_score(DummyClassifier(), np.zeros((6, 1)), labels, scoring=scorer, cv=2)
    assert scores == pytest.approx([-1 / 9] * 2)


def test_the_scorer_takes_weights_and_serves_ridge_regression():
    inputs, labels = np.random.default_rng(0).random((12, 2)), CLASSES * 4
    model = DummyClassifier(strategy="constant", constant="cat").fit(inputs, labels)
    scorer = covaria.cost_scorer(COSTS)
    assert scorer(model, inputs, labels, sample_weight=[0, 1, 3] * 4) == pytest.approx(-1 / 4)
    flat = covaria.cost_scorer(Costs(CLASSES, 1 - np.eye(3)))
    ours, theirs = (RidgeClassifierCV(scoring=by).fit(inputs, labels) for by in (flat, "accuracy"))
    assert ours.best_score_ == pytest.approx(theirs.best_score_ - 1)


def test_two_class_ridge_regression_gets_no_made_up_score():
    inputs, labels = np.random.default_rng(0).random((12, 2)), ["cat", "dog"] * 6
    flat = covaria.cost_scorer(Costs(("cat", "dog"), 1 - np.eye(2)))
    with pytest.raises(CovariaError, match="cv=5"):
        RidgeClassifierCV(scoring=flat).fit(inputs, labels)
    ours, theirs = (RidgeClassifierCV(scoring=by, cv=3) for by in (flat, "accuracy"))
    expected = theirs.fit(inputs, labels).best_score_ - 1
    assert ours.fit(inputs, labels).best_score_ == pytest.approx(expected)


def test_tensors_are_labels_and_scores():
    torch = pytest.importorskip("torch")
    truth, logits = torch.tensor([2, 2, 2, 1]), torch.tensor(PROBABILITIES).log()
    for case in [
        (truth, logits.bfloat16()),
        (truth, logits.clone().requires_grad_()),
        (list(truth), list(logits)),
        (list(truth), list(logits.argmax(1))),
    ]:
        assert mistake_severity(*case, COSTS) == pytest.approx(2 / 3)


def test_a_frame_of_counts_is_read_as_its_axes_say():
    truth, answers = pd.Series(TRUTH, name="Actual"), pd.Series(ANSWERS, name="Predicted")
    expected = score_predictions(TRUTH, ANSWERS, COSTS).counts
    for rows, columns in (truth, answers), (answers, truth):
        frame = pd.crosstab(rows, columns, margins=True)
        assert np.array_equal(score_confusion(frame, COSTS).counts, expected)


def test_a_crosstab_of_numbers_may_lack_classes():
    frame = pd.crosstab(np.array([0, 2, 2]), np.array([0, 1, 1]))
    assert score_confusion(frame, COSTS).counts.tolist() == [[1, 0, 0], [0, 0, 0], [0, 2, 0]]


def test_results_show_themselves():
    result = score_predictions(["<a>", "b"], ["b", "b"], {"<a>": "x", "b": "y"})
    assert repr(result) == "Mistakes(2 examples, error rate 0.500, mean cost 0.500, severity 1.000)"
    assert result.to_frame().to_numpy().tolist() == [["<a>", "b", 1, 1, 1]]
    assert "&lt;a&gt;" in result._repr_html_()
    assert result.plot().axes[0].collections[0].get_offsets().tolist() == [[1, 0]]


def test_the_paired_interval_covers_the_difference_and_is_the_narrower():
    random, truth, found = np.random.default_rng(0), np.full(200, 2), []
    for _ in range(200):
        first = random.choice(3, 200, p=[0.3, 0.3, 0.4])
        second = np.where(
            random.random(200) < 0.1, 2, first
        )  # The mean cost falls from 0.4 by 10%.
        a, b = (score_predictions(truth, answers, COSTS) for answers in (first, second))
        models = covaria.compare_models({"a": a, "b": b, "c": score_confusion(b.counts, COSTS)})
        found.append([models.difference("a", other).mean_cost_interval for other in "bc"])
    low, high = np.transpose(found)
    assert 0.92 <= np.mean((low[0] <= 0.04) & (high[0] >= 0.04)) < 0.99
    assert (high - low)[0].mean() < (high - low)[1].mean() / 2
    assert models.to_frame().paired_examples["a"] == 200


def test_models_are_paired_by_their_paths():
    a = score_predictions(["dog"] * 3, ["dog", "cat", "apple"], COSTS, paths=list("xyz"))
    b = score_predictions(["dog"] * 2, ["apple", "cat"], COSTS, paths=list("zy"))
    found = covaria.compare_models({"a": a, "b": b}).difference("a", "b")
    assert (found.pairs, found.mean_cost, found.is_clear) == (2, 0, False)
    with pytest.raises(CovariaError, match="same costs"):
        covaria.compare_models(
            {"a": a, "b": score_confusion(a.counts, Costs(CLASSES, 1 - np.eye(3)))}
        )


def test_least_cost_decisions_hedge():
    assert covaria.least_cost_labels([[0.4, 0.3, 0.3], [1, 0, 0]], COSTS).tolist() == [
        "cat",
        "apple",
    ]
    assert covaria.least_cost_labels([[0.3, 0.3, 0.4]], COSTS, classes=[2, 1, 0]).tolist() == [1]
    with pytest.raises(CovariaError, match="softmax"):
        covaria.least_cost_labels([[-2.0, 3.0, 1.0]], COSTS)


def test_soft_labels_favour_alike_classes():
    [[apple, cat, dog]] = covaria.soft_labels(["dog"], COSTS, sharpness=3)
    assert (dog, apple + cat, cat / apple) == pytest.approx((0.9, 0.1, np.exp(2)))


def test_the_worked_example(data):
    example = runpy.run_path(Path(__file__).parents[2] / "examples/compare_classifiers.py")
    nearest, logistic, hedged = example["compare"](data / "caltech101").values()
    assert hedged.mean_cost < logistic.mean_cost < nearest.mean_cost
    assert logistic.severity_interval[1] < logistic.random_severity
