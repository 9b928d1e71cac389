"""Costs at work in training, model selection and prediction."""

from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.errors import require, require_range
from covaria.taxonomy.scoring.costs import Costs, CostsLike, as_costs
from covaria.taxonomy.scoring.severity import score_predictions


def cost_scorer(similarity: CostsLike) -> "partial[float]":
    """A `scoring=` for scikit-learn: minus the mean cost, so that greater is better.

    It is not the severity, which a model could lower by making more cheap mistakes.
    """
    return partial(_negative_mean_cost, as_costs(similarity))


def least_cost_labels(
    probabilities: ArrayLike, similarity: CostsLike, *, classes: ArrayLike | None = None
) -> Array:
    """For each row of (n, C) probabilities, the class with the least expected cost.

    `classes` names the columns, as in `score_predictions`. The answers are taken from it.
    """
    costs = as_costs(similarity)
    values, columns = costs.columns(probabilities, classes)
    choices = least_cost_columns(values, columns, costs)
    return (np.array(costs.classes)[columns] if classes is None else np.asarray(classes))[choices]


def least_cost_columns(probabilities: Array, columns: Array, costs: Costs) -> Array:
    """argmin over k of Σ_j p_j · cost(j, k), among the classes that have a column."""
    require(
        (probabilities >= 0).all() and np.allclose(probabilities.sum(axis=1), 1, atol=0.05),
        "least-cost decisions need probabilities, with rows that sum to 1; apply softmax to logits",
    )
    return (probabilities @ costs.matrix[np.ix_(columns, columns)]).argmin(axis=1)


def soft_labels(
    labels: ArrayLike, similarity: CostsLike, *, smoothing: float = 0.1, sharpness: float = 10
) -> Array:
    """(n, C) training targets, with columns in the order of the similarity's classes.

    The true class gets 1 − smoothing. The others share the rest in proportion to
    exp(−sharpness · cost), so a sharpness of 0 is ordinary label smoothing.
    """
    require_range("smoothing", smoothing, 0, 0.5)
    require_range("sharpness", sharpness, 0, 500)
    costs = as_costs(similarity)
    targets = np.exp(-sharpness * costs.matrix)
    np.fill_diagonal(targets, 0)
    targets *= smoothing / targets.sum(axis=1, keepdims=True)
    np.fill_diagonal(targets, 1 - smoothing)
    return targets.astype(np.float32)[costs.positions(labels)]


def _negative_mean_cost(costs: Costs, estimator: Any, inputs: Any, truth: ArrayLike) -> float:
    return -score_predictions(truth, estimator.predict(inputs), costs).mean_cost
