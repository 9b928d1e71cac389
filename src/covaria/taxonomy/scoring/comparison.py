"""Several models side by side, and whether their difference is more than chance."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from covaria.arrays import Array
from covaria.errors import require
from covaria.taxonomy.scoring.mistakes import Z_95, Answers, Mistakes, html_table
from covaria.taxonomy.scoring.plots import confusion_figure

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Difference:
    """One model's figures minus another's, with 95% intervals. Above 0, the first is worse.

    Attributes:
        pairs: On how many shared examples they were compared. With 0, nothing showed that they
            saw the same examples, and the intervals are the wider ones for independent samples.
    """

    model: str
    against: str
    mean_cost: float
    mean_cost_interval: tuple[float, float]
    error_rate: float
    error_rate_interval: tuple[float, float]
    pairs: int

    @property
    def is_clear(self) -> bool:
        """Whether the interval of the mean cost leaves out 0."""
        low, high = self.mean_cost_interval
        return low > 0 or high < 0


class Models(dict[str, Mistakes]):
    """Each model's `Mistakes` by its name, all under the same costs.

    Attributes:
        readings: For each file, a sentence on how it was read.
    """

    def __init__(self, models: Mapping[str, Mistakes], readings: Sequence[str] = ()) -> None:
        super().__init__(models)
        self.readings = list(readings)

    @property
    def best(self) -> str:
        """The model with the lowest mean cost."""
        return min(self, key=lambda name: np.nan_to_num(self[name].mean_cost, nan=np.inf))

    def difference(self, model: str, against: str) -> Difference:
        """Return how two models differ, on the same examples where they can be paired."""
        a, b = self[model], self[against]
        shared = _shared_examples(a.answers, b.answers) if a.answers and b.answers else None
        if shared is None or a.answers is None or b.answers is None:
            costs = _unpaired((a.cell_costs, a.cells.counts), (b.cell_costs, b.cells.counts))
            errors = _unpaired(*((one.cell_costs > 0, one.cells.counts) for one in (a, b)))
            return Difference(model, against, *costs, *errors, pairs=0)
        first, second = (
            a.costs.between(answers.true[rows], answers.predicted[rows])
            for answers, rows in zip((a.answers, b.answers), shared, strict=True)
        )
        costs, errors = _paired(first - second), _paired(np.sign(first) - np.sign(second))
        return Difference(model, against, *costs, *errors, pairs=len(first))

    @property
    def differences(self) -> list[Difference]:
        """Each other model against the best."""
        best = self.best
        return [
            self.difference(name, best) for name in self if name != best and self[name].examples
        ]

    def as_records(self) -> list[dict[str, Any]]:
        """Return all figures as plain data, with a record for each model."""
        against = {found.model: {"difference": asdict(found)} for found in self.differences}
        return [
            {"model": name, **model.as_dict(), **against.get(name, {})}
            for name, model in self.items()
        ]

    def to_frame(self) -> "pandas.DataFrame":
        """Return a row for each model: its figures, and its mean cost above the best one's."""
        import pandas

        rows = {name: model.figures() for name, model in self.items()}
        for found in self.differences:
            low, high = found.mean_cost_interval
            rows[found.model] |= {
                "above_best": found.mean_cost,
                "above_best_low": low,
                "above_best_high": high,
                "paired_examples": found.pairs,
            }
        return pandas.DataFrame(list(rows.values()), pandas.Index(list(rows), name="model"))

    def plot(self) -> "Figure":
        """Return each model's confusions with the classes in tree order, as a Matplotlib figure."""
        return confusion_figure(self)

    def __repr__(self) -> str:
        costs = [f"{name!r}: {model.mean_cost:.3f}" for name, model in list(self.items())[:6]]
        return f"Models(mean costs {', '.join(costs)}{', ...' if len(self) > len(costs) else ''})"

    def _repr_html_(self) -> str:
        return html_table(self.to_frame(), index=True)


def compare_models(models: Mapping[str, Mistakes]) -> Models:
    """Put the results of `score_predictions` for several models side by side.

    Examples are paired by their paths if both models have them, and else by their order if the
    true labels are the same.

    Returns:
        The `Models`, with `differences`, `to_frame()` and `plot()`.

    Example:
        >>> from covaria import score_predictions
        >>> tree, truth = {"cat": "pet", "dog": "pet", "apple": "fruit"}, ["cat"] * 50
        >>> mild = score_predictions(truth, ["dog"] * 50, tree)
        >>> wild = score_predictions(truth, ["apple"] * 50, tree)
        >>> models = compare_models({"mild": mild, "wild": wild})
        >>> models.best, models.differences[0].mean_cost, models.differences[0].is_clear
        ('mild', 0.5, True)
    """
    require(models, "give at least one model")
    first, *others = (model.costs for model in models.values())
    for costs in others:
        require(first.equals(costs), "models can be compared only under the same costs")
    return Models(models, getattr(models, "readings", ()))


def _shared_examples(a: Answers, b: Answers) -> tuple[Array, Array] | None:
    """The positions in each of the examples that both have, or None if that cannot be known."""
    import pandas

    keys = a.rows, b.rows
    if a.names is not b.names and a.identifiers is not None and b.identifiers is not None:
        if pandas.Index(a.identifiers).is_unique and pandas.Index(b.identifiers).is_unique:
            keys = a.identifiers, b.identifiers
        elif not np.array_equal(a.identifiers, b.identifiers):
            return None
    elif a.input_rows != b.input_rows:
        return None
    in_b = pandas.Index(keys[1]).get_indexer(keys[0])
    in_a = np.flatnonzero(in_b >= 0)
    is_same = len(in_a) and np.array_equal(a.true[in_a], b.true[in_b[in_a]])
    return (in_a, in_b[in_a]) if is_same else None


def _paired(differences: Array) -> tuple[float, tuple[float, float]]:
    """The mean of differences in −1..1, and its interval.

    As Agresti and Min (2005) do for paired proportions, two examples are added: half of one at
    −1, half of one at 1, and one at 0. Models that differ on few examples then feign no certainty.
    """
    count = len(differences) + 2
    mean_square = (differences @ differences + 1) / count
    variance = mean_square - (differences.sum() / count) ** 2
    return _around(differences.mean(), variance / count)


def _unpaired(*samples: tuple[Array, Array]) -> tuple[float, tuple[float, float]]:
    """The difference of two means of values in 0..1, each given with counts, and its interval.

    As Agresti and Caffo (2000) do for proportions, a 0 and a 1 are added to each sample.
    """
    means, variance_of_difference = [], 0.0
    for values, counts in samples:
        count = counts.sum() + 2
        variance = (counts @ values**2 + 1) / count - ((counts @ values + 1) / count) ** 2
        means.append(counts @ values / counts.sum())
        variance_of_difference += variance / count
    return _around(means[0] - means[1], variance_of_difference)


def _around(mean: float, variance: float) -> tuple[float, tuple[float, float]]:
    reach = Z_95 * np.sqrt(variance)
    return float(mean), (max(-1.0, float(mean - reach)), min(1.0, float(mean + reach)))
