"""What a run on scenes and hard pairs gives: a row for each pair, and figures with intervals."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.benchmark.method_options import MethodOptions
from covaria.benchmark.pairs.figures import FIGURES, Interval, interval_of, resamples
from covaria.benchmark.pairs.sets import ImagePair, PairSet
from covaria.errors import look_up
from covaria.files.replacing import text_kind
from covaria.files.tables import write_table
from covaria.files.writing import PathLike, whole_file

Datasets = str | Iterable[str] | None


class PairRow(NamedTuple):
    """One method on one pair: a line of results.csv. What does not apply is None."""

    dataset: str
    image_a: str
    image_b: str
    angle: float | None
    method: str
    options: str
    seconds: float | None
    matches: int
    solved: bool
    wrong: bool
    right_matches: int | None
    epipolar_distance: float | None
    rotation_error: float | None
    translation_error: float | None
    pose_error: float | None
    marked_error: float | None


@dataclass(frozen=True, eq=False)
class PairExample:
    """One method's matched (k, 2) points on one pair of a set, to be drawn."""

    method: str
    dataset: PairSet
    pair: ImagePair
    points_a: Array = field(repr=False)
    points_b: Array = field(repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class PairResults:
    """The scores of a run. `pandas.DataFrame(results.rows)` takes them as they are.

    Attributes:
        sets: The scenes and the sets of hard pairs.
        options: Each method's options, under its label.
        rows: One for each method and pair. Every method has the pairs in the same order.
        examples: One pair for each method.
        notes: What a reader needs to know about this run.
    """

    sets: tuple[PairSet, ...]
    options: dict[str, MethodOptions]
    rows: tuple[PairRow, ...]
    examples: tuple[PairExample, ...] = ()
    notes: tuple[str, ...] = ()

    @property
    def methods(self) -> list[str]:
        """The methods' labels."""
        return list(self.options)

    @property
    def groups(self) -> dict[str, list[str]]:
        """The sets that are summed up together: "all scenes" and "all hard pairs", if any."""
        groups: dict[str, list[str]] = {}
        for pairs in self.sets:
            title = "all scenes" if pairs.has_cameras else "all hard pairs"
            groups.setdefault(title, []).append(pairs.name)
        return groups

    def select(self, method: str | None = None, dataset: Datasets = None) -> list[PairRow]:
        """Return the rows of one method, by default the first, on some sets, by default all."""
        label = self.methods[0] if method is None else method
        look_up("method", label, self.options)
        known = {pairs.name: [pairs.name] for pairs in self.sets} | self.groups
        asked = known if dataset is None else [dataset] if isinstance(dataset, str) else dataset
        names = {name for one in asked for name in look_up("data set", one, known)}
        return [row for row in self.rows if row.method == label and row.dataset in names]

    def figure(self, name: str, method: str | None = None, dataset: Datasets = None) -> Interval:
        """Return a figure over the pairs that `select` gives, with its 95% bootstrap interval.

        Args:
            name: "pose_auc_1", "pose_auc_5", "pose_auc_10", "pose_auc_20" (fractions),
                "right_matches", "epipolar_distance", "matches", "solved", "wrong" or "seconds".
            method, dataset: As for `select`.
        """
        return interval_of(resampled_figure(name, self.select(method, dataset)))

    def gain(self, name: str, method: str, over: str, dataset: Datasets = None) -> Interval:
        """Return one method's figure minus another's. Both get the same resampled pairs.

        The difference is more than noise if its interval does not hold 0. Two methods' own
        intervals may overlap even then, since both find the same pairs hard.
        """
        ours, theirs = (resampled_figure(name, self.select(one, dataset)) for one in (method, over))
        return interval_of(ours - theirs)

    def write_csv(self, path: PathLike) -> None:
        """Write all rows, under a header."""
        with whole_file(path, _RESULTS_TABLE) as draft:
            write_table(draft, [PairRow._fields, *self.rows])

    def write_summary(self, path: PathLike) -> None:
        """Write each figure as CSV, for each set and group, with its gain over the first method."""
        lines: list[tuple[object, ...]] = [_SUMMARY_COLUMNS]
        for dataset in (*self.groups, *(pairs.name for pairs in self.sets)):
            rows = {method: self.select(method, dataset) for method in self.methods}
            for name in FIGURES:
                drawn = {method: resampled_figure(name, rows[method]) for method in rows}
                for method, values in drawn.items():
                    gain = interval_of(values - drawn[self.methods[0]])
                    if not math.isnan(values[0]):
                        lines.append((dataset, method, name, *interval_of(values), *gain))
        with whole_file(path, _SUMMARY_TABLE) as draft:
            write_table(draft, lines)

    def __repr__(self) -> str:
        lines = [f"PairResults({len(self.select())} pairs)"]
        for method in self.methods:
            auc, solved = (self.figure(name, method).value for name in ("pose_auc_5", "solved"))
            pose = "" if math.isnan(auc) else f", pose AUC at 5° {auc:.1%}"
            lines.append(f"  {method}: {solved:.0f} solved{pose}")
        return "\n".join(lines)


_SUMMARY_COLUMNS = (
    "dataset",
    "method",
    "figure",
    *Interval._fields,
    "gain",
    "gain_low",
    "gain_high",
)
_RESULTS_TABLE = text_kind("a table of scored pairs", ",".join(PairRow._fields))
_SUMMARY_TABLE = text_kind("a summary of scored pairs", ",".join(_SUMMARY_COLUMNS))


def resampled_figure(name: str, rows: list[PairRow]) -> Array:
    """Return a figure of the rows, and then of each bootstrap sample of them."""
    figure = look_up("figure", name, FIGURES)
    values = np.array([getattr(row, figure.column) for row in rows], float)  # None becomes NaN.
    return figure.of(values[resamples([row.dataset for row in rows])])
