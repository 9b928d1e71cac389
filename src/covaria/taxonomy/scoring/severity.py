"""A classifier's mistakes, weighed by how alike the classes are."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.errors import require, require_count
from covaria.taxonomy.scoring.costs import Costs, CostsLike, as_costs

TOP = 5
_Z = 1.96
_COSTLIEST = 10
_CACHED_SCORES = 50_000


@dataclass(frozen=True)
class Confusion:
    """How often one class was taken for another, and what each time costs."""

    true: str
    predicted: str
    count: int
    cost: float


@dataclass(frozen=True)
class TopK:
    """Of each example's first k answers: how often all are wrong, their mean and least cost."""

    k: int
    error_rate: float
    mean_cost: float
    least_cost: float


@dataclass(frozen=True, eq=False)
class Mistakes:
    """A classifier's first answers against the truth. Without mistakes, severities are NaN.

    Attributes:
        counts: (C, C). The row is the true class, and the column the answer.
        top_k: Where there were ranked answers or probabilities.
    """

    costs: Costs
    counts: Array = field(repr=False)
    top_k: TopK | None = None

    @property
    def examples(self) -> int:
        """How many answers there are."""
        return int(self.counts.sum())

    @property
    def mistakes(self) -> int:
        """How many are wrong."""
        return self.examples - int(np.trace(self.counts))

    @property
    def error_rate(self) -> float:
        """The share that is wrong."""
        return self.mistakes / self.examples

    @property
    def mean_cost(self) -> float:
        """The mean over all examples: the error rate times the severity. Rank models by this."""
        return self._total(1) / self.examples

    @property
    def mistake_severity(self) -> float:
        """The mean cost of the mistakes alone. More cheap mistakes lower it."""
        return self._total(1) / self.mistakes if self.mistakes else np.nan

    @property
    def severity_interval(self) -> tuple[float, float]:
        """A 95% interval for the severity, for independent examples and these costs."""
        if not self.mistakes:
            return np.nan, np.nan
        # With a cheapest and a dearest mistake added, a few equal ones cannot feign certainty.
        count = self.mistakes + 2
        mean = (self._total(1) + 1) / count
        reach = _Z * np.sqrt(((self._total(2) + 1) / count - mean**2) / (count - 1))
        return max(0.0, float(mean - reach)), min(1.0, float(mean + reach))

    @property
    def random_severity(self) -> float:
        """The severity if the same examples had got any wrong answer with equal chance."""
        by_class = self.counts.sum(axis=1) - np.diagonal(self.counts)
        expected = by_class @ self.costs.matrix.sum(axis=1) / (len(by_class) - 1)
        return float(expected / self.mistakes) if self.mistakes else np.nan

    def costliest(self, count: int = _COSTLIEST) -> list[Confusion]:
        """The confusions with the highest count × cost."""
        totals, names = self.counts * self.costs.matrix, self.costs.classes
        cells = np.argwhere(totals)[np.argsort(-totals[totals > 0], kind="stable")[:count]]
        return [
            Confusion(names[i], names[j], int(self.counts[i, j]), float(self.costs.matrix[i, j]))
            for i, j in cells
        ]

    def as_dict(self) -> dict[str, Any]:
        """All figures as plain data."""
        names = ["examples", "mistakes", "error_rate", "mean_cost", "mistake_severity"]
        names += ["severity_interval", "random_severity"]
        return {name: getattr(self, name) for name in names} | {
            "top_k": asdict(self.top_k) if self.top_k else None,
            "costliest": [asdict(confusion) for confusion in self.costliest()],
        }

    def _total(self, power: int) -> float:
        return float((self.counts * self.costs.matrix**power).sum())


def mistake_severity(
    y_true: ArrayLike, y_pred: ArrayLike, similarity: CostsLike, *, classes: ArrayLike | None = None
) -> float:
    """The mean cost, in 0..1, of the wrong answers; NaN without any. See `score_predictions`."""
    return score_predictions(y_true, y_pred, similarity, classes=classes).mistake_severity


def score_predictions(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    similarity: CostsLike,
    *,
    classes: ArrayLike | None = None,
    top: int = TOP,
) -> Mistakes:
    """Weigh a classifier's mistakes.

    Args:
        y_true: (n,) labels.
        y_pred: (n,) labels; (n, k) labels, the best first; or (n, C) floats, one for each class,
            such as probabilities or logits.
        similarity: A `ClassSimilarity`, the path of a similarity.csv, a reference, or `Costs`.
        classes: The columns of those floats, such as an estimator's `classes_`. By default a
            data frame's own, or else the similarity's classes.
        top: How many answers to take from probabilities for `Mistakes.top_k`.
    """
    costs = as_costs(similarity)
    truth = costs.positions(y_true)
    table = np.ndim(y_pred[0]) == 1 if isinstance(y_pred, list) and y_pred else np.ndim(y_pred) == 2
    if table and (classes is not None or np.asarray(_first_row(y_pred)).dtype.kind == "f"):
        answers = ranked_answers(*costs.columns(y_pred, classes), top)
    else:
        answers = costs.positions(y_pred)
        require(
            answers.shape[1:] != (len(costs.classes),)
            or not set(np.ravel(_first_row(y_pred))) <= {0, 1},
            "rows of 0 and 1 may be ranked labels or one-hot; give one-hot rows as floats",
        )
    return score_positions(truth, answers, costs)


def score_confusion(
    counts: ArrayLike, similarity: CostsLike, *, classes: ArrayLike | None = None
) -> Mistakes:
    """As `score_predictions`, from counts with the true class by row and the answer by column."""
    costs = as_costs(similarity)
    values, columns = costs.columns(counts, classes)
    frame: Any = counts
    labelled = classes is None and hasattr(frame, "columns")
    rows = costs.positions(frame.index) if labelled else columns
    require(len(values) == len(rows), f"a confusion matrix must be square, not {values.shape}")
    return score_counts(rows, columns, values, costs)


def score_counts(rows: Array, columns: Array, values: Array, costs: Costs) -> Mistakes:
    """`score_confusion` for rows and columns given as positions in `costs.classes`."""
    require(
        (values >= 0).all() and (values % 1 == 0).all() and values.any(),
        "a confusion matrix must hold counts, not shares, and at least one example",
    )
    counts = np.zeros(costs.matrix.shape, np.int64)
    np.add.at(counts, np.ix_(rows, columns), values.astype(np.int64))
    return Mistakes(costs, counts)


def score_positions(truth: Array, answers: Array, costs: Costs) -> Mistakes:
    """`score_predictions` for (n,) and (n,) or (n, k) positions in `costs.classes`."""
    require(truth.ndim == 1 and truth.size, f"true labels must be (n,), not {truth.shape}")
    require(
        answers.ndim in (1, 2) and len(answers) == len(truth) and answers.size,
        f"{len(truth)} true labels do not fit predictions of shape {answers.shape}",
    )
    answers, shape = answers.reshape(len(truth), -1), costs.matrix.shape
    cells = np.bincount(truth * shape[0] + answers[:, 0], minlength=costs.matrix.size)
    result = Mistakes(costs, cells.reshape(shape))
    if answers.shape[1] == 1:
        return result
    each = costs.matrix.take(answers.T + truth * shape[0])
    least = each.min(axis=0)
    top_k = TopK(len(each), float(np.mean(least > 0)), float(each.mean()), float(least.mean()))
    return replace(result, top_k=top_k)


def ranked_answers(scores: Array, columns: Array, top: int) -> Array:
    """(n, k): the classes of each row's highest scores. All classes would say nothing."""
    require_count("top", top)
    count = max(1, min(top, len(columns) - 1))
    answers = np.empty((count, len(scores)), np.intp)
    step = _CACHED_SCORES // len(columns) + 1
    for start in range(0, len(scores), step):
        rest = scores[start : start + step].copy()
        row_starts = np.arange(0, rest.size, len(columns))
        for ranked in answers:  # Far quicker than sorting whole rows.
            best = rest.argmax(axis=1)
            ranked[start : start + step] = columns[best]
            rest.put(row_starts + best, -np.inf)
    return answers.T


def _first_row(table: Any) -> Any:
    return table[0] if isinstance(table, list) else table[:1]
