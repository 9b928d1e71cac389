"""A classifier's mistakes, and the figures that follow from them."""

from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from covaria.arrays import Array
from covaria.errors import require
from covaria.taxonomy.scoring.costs import MOST_CLASSES_IN_A_MATRIX, Costs
from covaria.taxonomy.scoring.plots import confusion_figure

if TYPE_CHECKING:
    import pandas
    from matplotlib.figure import Figure

Z_95 = 1.96
_COSTLIEST = 10
_MOST_BINS = 4_000_000  # Up to here, counting into a whole matrix beats sorting the examples.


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


class Cells(NamedTuple):
    """The cells of a confusion matrix that are not 0, row by row: positions and counts."""

    true: Array
    predicted: Array
    counts: Array

    @classmethod
    def of(cls, true: Array, predicted: Array, weights: Array | None = None) -> Self:
        """From (n,) positions. `weights` says how many examples each stands for."""
        width = int(max(true.max(initial=0), predicted.max(initial=0))) + 1
        keys = true * width + predicted
        if width**2 <= _MOST_BINS:
            cells, counts = np.arange(width**2), np.bincount(keys, weights, width**2)
        else:
            cells, members = np.unique(keys, return_inverse=True)
            counts = np.bincount(members, weights)
        filled = counts > 0
        return cls(*np.divmod(cells[filled], width), counts[filled].astype(np.int64))


@dataclass(frozen=True, eq=False)
class Answers:
    """The single examples behind the counts, for paired comparisons and for pictures.

    Attributes:
        true, predicted: (n,) positions in the costs.
        rows: (n,): each one's row in the input.
        input_rows: How many rows the input has, skipped ones included.
        names: Gives the id or the path of every row of the input. Most runs never need them.
        folder: Where those paths start.
    """

    true: Array
    predicted: Array
    rows: Array
    input_rows: int
    names: Callable[[], Array] | None = field(default=None, repr=False)
    folder: Path = Path()

    @cached_property
    def identifiers(self) -> Array | None:
        """(n,): each example's id or path, if the input has them."""
        return None if self.names is None else self.names()[self.rows]


@dataclass(init=False, eq=False, repr=False)
class Mistakes:
    """A classifier's first answers against the truth. Without mistakes, severities are NaN.

    Attributes:
        costs: What each mistake costs.
        cells: The confusion matrix without its zeros.
        top_k: Where there were ranked answers or probabilities.
        answers: The single examples, unless only counts were given.
        skipped: The rows of the input, from 0, that lack a true label or an answer.
    """

    costs: Costs
    cells: Cells
    top_k: TopK | None = None
    answers: Answers | None = None
    skipped: tuple[int, ...] = ()

    def __init__(
        self,
        costs: Costs,
        counts: "Array | Cells",
        top_k: TopK | None = None,
        answers: Answers | None = None,
        skipped: tuple[int, ...] = (),
    ) -> None:
        if not isinstance(counts, Cells):
            filled = np.nonzero(counts)
            counts = Cells(filled[0], filled[1], np.asarray(counts)[filled])
        self.costs, self.cells, self.top_k = costs, counts, top_k
        self.answers, self.skipped = answers, skipped

    @cached_property
    def counts(self) -> Array:
        """(C, C). The row is the true class, and the column the answer.

        Any categories that were given as answers follow the classes, as in `labels`.
        """
        size = len(self._positions)
        require(
            size <= MOST_CLASSES_IN_A_MATRIX,
            f"a matrix is limited to {MOST_CLASSES_IN_A_MATRIX:,} classes; use to_frame()",
        )
        counts = np.zeros((size, size), np.int64)
        rows, columns = (np.searchsorted(self._positions, side) for side in self.cells[:2])
        counts[rows, columns] = self.cells.counts
        return counts

    @property
    def labels(self) -> tuple[str, ...]:
        """The names of the rows and columns of `counts`."""
        return tuple(map(self.costs.name_of, self._positions.tolist()))

    @cached_property
    def _positions(self) -> Array:
        return np.union1d(np.arange(len(self.costs.classes)), self.cells[:2])

    @cached_property
    def cell_costs(self) -> Array:
        """What one example in each of `cells` costs."""
        return self.costs.between(self.cells.true, self.cells.predicted)

    @property
    def examples(self) -> int:
        """How many answers there are."""
        return int(self.cells.counts.sum())

    @property
    def mistakes(self) -> int:
        """How many are wrong."""
        return int(self.cells.counts[self.cell_costs > 0].sum())

    @property
    def error_rate(self) -> float:
        """The share that is wrong."""
        return _ratio(self.mistakes, self.examples)

    @property
    def mean_cost(self) -> float:
        """The mean over all examples: the error rate times the severity. Rank models by this."""
        return _ratio(self.cells.counts @ self.cell_costs, self.examples)

    @property
    def mistake_severity(self) -> float:
        """The mean cost of the mistakes alone. More cheap mistakes lower it."""
        return _ratio(self.cells.counts @ self.cell_costs, self.mistakes)

    @property
    def severity_interval(self) -> tuple[float, float]:
        """A 95% interval for the severity, for independent examples and these costs."""
        if not self.mistakes:
            return np.nan, np.nan
        # With a mistake of cost 0 and one of cost 1 added, a few equal ones cannot feign certainty.
        count = self.mistakes + 2
        mean = (self.cells.counts @ self.cell_costs + 1) / count
        mean_square = (self.cells.counts @ self.cell_costs**2 + 1) / count
        reach = Z_95 * np.sqrt((mean_square - mean**2) / (count - 1))
        return max(0.0, float(mean - reach)), min(1.0, float(mean + reach))

    @property
    def random_severity(self) -> float:
        """The severity if the same examples had got any wrong answer with equal chance."""
        wrong = self.cell_costs > 0
        by_chance = self.costs.of_random_mistakes(self.cells.true[wrong])
        return _ratio(self.cells.counts[wrong] @ by_chance, self.mistakes)

    def costliest_cells(self, count: int | None = None) -> Array:
        """Return the positions in `cells` of the confusions, by falling count × cost."""
        totals = self.cells.counts * self.cell_costs
        return np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)][:count]

    def costliest(self, count: int | None = _COSTLIEST) -> list[Confusion]:
        """Return the confusions with the highest count × cost, or with None all of them."""
        chosen, name_of = self.costliest_cells(count), self.costs.name_of
        columns = (values[chosen].tolist() for values in (*self.cells, self.cell_costs))
        return [
            Confusion(name_of(true), name_of(predicted), times, cost)
            for true, predicted, times, cost in zip(*columns, strict=True)
        ]

    def figures(self) -> dict[str, Any]:
        """Return the figures that are single numbers, by name."""
        names = ["examples", "mistakes", "error_rate", "mean_cost", "mistake_severity"]
        return {name: getattr(self, name) for name in [*names, "random_severity"]}

    def as_dict(self) -> dict[str, Any]:
        """Return all figures as plain data."""
        return self.figures() | {
            "severity_interval": self.severity_interval,
            "top_k": asdict(self.top_k) if self.top_k else None,
            "costliest": [asdict(confusion) for confusion in self.costliest()],
            "skipped": list(self.skipped),
        }

    def to_frame(self) -> "pandas.DataFrame":
        """Return the confusions, costliest first: true, predicted, count, cost, total_cost."""
        import pandas

        rows = [vars(confusion) for confusion in self.costliest(None)]
        frame = pandas.DataFrame(rows, columns=["true", "predicted", "count", "cost"])
        return frame.assign(total_cost=frame["count"] * frame["cost"])

    def plot(self) -> "Figure":
        """Return the confusions with the classes in tree order, as a Matplotlib figure."""
        return confusion_figure({"": self})

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({self.examples:,} examples, error rate {self.error_rate:.3f}, "
            f"mean cost {self.mean_cost:.3f}, severity {self.mistake_severity:.3f})"
        )

    def _repr_html_(self) -> str:
        import pandas

        figures = pandas.DataFrame([self.figures()])
        tables = [figures, self.to_frame().head(_COSTLIEST)] if self.mistakes else [figures]
        return "".join(map(html_table, tables))


def html_table(frame: "pandas.DataFrame", index: bool = False) -> str:
    """A frame for a notebook. pandas escapes its text."""
    return frame.to_html(index=index, float_format="{:.3f}".format, na_rep="–", border=0)


def _ratio(total: Any, count: int) -> float:
    return float(total / count) if count else np.nan
