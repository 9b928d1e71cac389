"""Costs at work in training, model selection and prediction."""

from collections.abc import Mapping
from functools import partial
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array, to_numpy
from covaria.errors import require, require_range
from covaria.sources.labels import label_array, listed, number_in
from covaria.sources.names import Names, NamesLike
from covaria.taxonomy.scoring.costs import MOST_CLASSES_IN_A_MATRIX, Costs, CostsLike, as_costs
from covaria.taxonomy.scoring.numbering import MISSING, Numbering
from covaria.taxonomy.scoring.readers.labels import Labels
from covaria.taxonomy.scoring.severity import score_positions

_PAIRS_AT_ONCE = 4_000_000
_ROUNDING_OF_PROBABILITIES = 0.05


def cost_scorer(similarity: CostsLike, *, classes: "NamesLike | None" = None) -> "partial[float]":
    """A `scoring=` for scikit-learn. `classes` is as in `score_predictions`.

    Returns:
        A scorer that gives minus the mean cost, so that greater is better. It is not the
        severity, which a model could lower by making more cheap mistakes.
    """
    return partial(_negative_mean_cost, Numbering(as_costs(similarity), classes))


def least_cost_labels(
    probabilities: ArrayLike, similarity: CostsLike, *, classes: "NamesLike | None" = None
) -> Array:
    """Decide by expected cost, for (n, C) probabilities whose columns `classes` names.

    Returns:
        (n,): for each row, the class with the least expected cost. Where `classes` is a list or
        an array, the answers are taken from it.

    Example:
        >>> tree = {"apple": "fruit", "cat": "animal", "dog": "animal"}
        >>> least_cost_labels([[0.38, 0.32, 0.3]], tree).tolist()
        ['cat']
    """
    numbering = Numbering(as_costs(similarity), classes)
    values, columns, _ = numbering.scores(probabilities)
    choices = least_cost_columns(values, columns, numbering.costs)
    if classes is None or isinstance(classes, str | PathLike | Mapping | Names):
        return np.array([numbering.costs.name_of(at) for at in columns.tolist()])[choices]
    # A frame's own columns may be in another order than `classes`.
    own = np.array(label_array(list(classes)).tolist())
    by_position = dict(zip(numbering.listed_columns().tolist(), own, strict=True))
    return np.array([by_position.get(at, numbering.costs.name_of(at)) for at in columns])[choices]


def least_cost_columns(probabilities: Array, columns: Array, costs: Costs) -> Array:
    """argmin over k of Σ_j p_j · cost(j, k), among the classes that have a column."""
    require(
        (probabilities >= 0).all()
        and np.allclose(probabilities.sum(axis=1), 1, atol=_ROUNDING_OF_PROBABILITIES),
        "least-cost decisions need probabilities, with rows that sum to 1; apply softmax to logits",
    )
    require(
        len(columns) <= MOST_CLASSES_IN_A_MATRIX,
        f"least-cost decisions are limited to {MOST_CLASSES_IN_A_MATRIX:,} classes",
    )
    blocks = np.array_split(columns, 1 + len(columns) ** 2 // _PAIRS_AT_ONCE)
    expected = [probabilities @ costs.between(columns[:, None], block) for block in blocks]
    return np.hstack(expected).argmin(axis=1)


def soft_labels(
    labels: ArrayLike,
    similarity: CostsLike,
    *,
    classes: "NamesLike | None" = None,
    smoothing: float = 0.1,
    sharpness: float = 10,
) -> Array:
    """Training targets that give some weight to the classes that are like the true one.

    The true class gets 1 − smoothing. The others share the rest in proportion to
    exp(−sharpness · cost), so a sharpness of 0 is ordinary label smoothing.

    Returns:
        (n, C) float32. The columns are `classes`, or else all classes of the similarity's source.

    Example:
        >>> tree = {"cat": "animal", "dog": "animal", "apple": "fruit"}
        >>> soft_labels([0], tree, classes=["dog", "cat", "apple"]).round(2)
        array([[0.9, 0.1, 0. ]], dtype=float32)
    """
    require_range("smoothing", smoothing, 0, 0.5)
    require_range("sharpness", sharpness, 0, 500)
    numbering, given = Numbering(as_costs(similarity), classes), Labels.of(labels, is_truth=True)
    columns = numbering.listed_columns([given])
    require(len(columns) >= 2, "soft labels need at least two classes")
    [truth] = numbering.positions([given])
    require((truth != MISSING).all(), "soft labels need a label for each example; one is missing")
    distinct, rows = np.unique(truth, return_inverse=True)
    outside = map(numbering.costs.name_of, np.setdiff1d(distinct, columns).tolist())
    require(not (names := listed(outside)), f"classes= has no column for {names}")

    is_true = distinct[:, None] == columns
    weights = np.exp(-sharpness * numbering.costs.between(distinct[:, None], columns)) * ~is_true
    shares = smoothing * weights / weights.sum(axis=1, keepdims=True)
    return np.where(is_true, 1 - smoothing, shares).astype(np.float32)[rows.reshape(truth.shape)]


def _negative_mean_cost(
    numbering: Numbering,
    estimator: Any,
    inputs: Any,
    y_true: ArrayLike,
    sample_weight: ArrayLike | None = None,
) -> float:
    if type(estimator).__name__ == "_IdentityClassifier":
        # It then passes 0 as every true label, so that any score would be wrong.
        require(
            np.size(inputs) > len(inputs),
            "with two classes RidgeClassifierCV hides the labels from its scorer; give it cv=5",
        )
        truth, answers = _from_leave_one_out(numbering, to_numpy(inputs), to_numpy(y_true))
    else:
        # One fold may be too small to show what whole numbers mean. All classes seen will.
        seen = Labels.of(getattr(estimator, "classes_", []))
        arrays = [Labels.of(y_true, is_truth=True), Labels.of(estimator.predict(inputs)), seen]
        truth, answers, _ = numbering.positions(arrays)
    scored = score_positions(truth, answers, numbering.costs).answers
    assert scored is not None
    weights = None if sample_weight is None else to_numpy(sample_weight)[scored.rows]
    each = numbering.costs.between(scored.true, scored.predicted)
    return -float(np.average(each, weights=weights))


def _from_leave_one_out(numbering: Numbering, scores: Array, truth: Array) -> tuple[Array, Array]:
    """RidgeClassifierCV hides its labels: it passes positions among them, in sorted order."""
    columns = numbering.listed_columns([Labels.of([])])
    names = [numbering.costs.name_of(at) for at in columns.tolist()]
    is_numbered = all(number_in(name) is not None for name in names)
    by_value = sorted(names, key=lambda name: number_in(name) or 0) if is_numbered else names
    require(
        scores.shape[1:] == columns.shape
        and (numbering.has_classes or names == sorted(names) == by_value),
        "RidgeClassifierCV does not pass its classes to a scorer; give them, sorted, "
        "as in cost_scorer(similarity, classes=numpy.unique(y))",
    )
    return columns[truth], columns[scores.argmax(axis=1)]
