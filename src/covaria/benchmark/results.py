"""What a benchmark run is asked for, and what it gives."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from statistics import fmean
from typing import Any, NamedTuple

from covaria.arrays import Array
from covaria.benchmark.method_options import MethodOptions
from covaria.benchmark.protocols.overlap import require_overlap_error
from covaria.benchmark.protocols.regions import is_oxford
from covaria.benchmark.sequences import Sequence
from covaria.errors import look_up, require, require_count
from covaria.features import Features
from covaria.files.replacing import text_kind
from covaria.files.tables import write_table
from covaria.files.writing import PathLike, whole_file

EVALUATIONS = ("regions", "points", "information", "matching", "recall", "hpatches")

_DEFAULT_BUDGET = 1000


@dataclass(frozen=True)
class Settings:
    """The options of a run.

    Attributes:
        protocol: "default" or "oxford", as in `repeatability`.
        max_features: Each detector's budget for each image, or 0 for no limit. By default
            1,000, and no limit under the Oxford protocol.
        overlap_error: The threshold for repeatability and the matching score.
        descriptor_overlap_error: The threshold for recall and precision.
        evaluations: Which of `EVALUATIONS` to run.
    """

    protocol: str = "default"
    max_features: int | None = None
    overlap_error: float = 0.4
    descriptor_overlap_error: float = 0.5
    evaluations: tuple[str, ...] = EVALUATIONS

    def __post_init__(self) -> None:
        is_oxford(self.protocol)
        if self.max_features is not None:
            require_count("max_features", self.max_features, least=0)
        require_overlap_error(self.overlap_error)
        require_overlap_error(self.descriptor_overlap_error)
        require(self.evaluations, "choose at least one evaluation")
        for name in self.evaluations:
            look_up("evaluation", name, dict.fromkeys(EVALUATIONS))

    @property
    def budget(self) -> int | None:
        """How many regions a detector may give for an image, or None for any number."""
        if self.max_features is None:
            return None if is_oxford(self.protocol) else _DEFAULT_BUDGET
        return self.max_features or None


class Row(NamedTuple):
    """One measured value: a line of results.csv. Scores are fractions."""

    sequence: str
    transformation: str
    scene_type: str
    image: int | None
    amount: float | None
    protocol: str
    detector: str
    descriptor: str
    measure: str
    parameter: float | None
    value: float
    chance: float | None


@dataclass(frozen=True, eq=False)
class Example:
    """One detector's corresponding regions on one pair, to be drawn.

    Attributes:
        detector: Its label.
        sequence, image: The pair is the sequence's first image and the one of this number.
        a, b: The regions of each.
        pairs: (k, 2) rows of a and b that correspond.
    """

    detector: str
    sequence: Sequence
    image: int
    a: Features
    b: Features
    pairs: Array = field(repr=False)


@dataclass(frozen=True, eq=False, repr=False)
class Results:
    """A run's values, as a tidy table. `pandas.DataFrame(results.rows)` takes it as it is.

    Attributes:
        settings, sequences: What was run.
        rows: The values. Those of a detector alone have an empty `descriptor`.
        examples: One pair for each detector.
        notes: What a reader needs to know about this run.
        detector_options, descriptor_options: Each method's options, under its label.
    """

    settings: Settings
    sequences: tuple[Sequence, ...]
    rows: tuple[Row, ...]
    examples: tuple[Example, ...] = ()
    notes: tuple[str, ...] = ()
    detector_options: dict[str, MethodOptions] = field(default_factory=dict)
    descriptor_options: dict[str, MethodOptions] = field(default_factory=dict)

    @cached_property
    def _by_measure(self) -> dict[str, list[Row]]:
        return grouped(self.rows, "measure")

    def __contains__(self, measure: str) -> bool:
        return measure in self._by_measure

    def select(self, measure: str, **where: object) -> list[Row]:
        """Return a measure's rows whose columns have the given values, or one of a list."""
        rows = look_up("measure", measure, self._by_measure)
        for column, wanted in where.items():
            look_up("column", column, dict.fromkeys(Row._fields))
            allowed = wanted if isinstance(wanted, list | tuple | set) else [wanted]
            rows = [row for row in rows if getattr(row, column) in allowed]
        return list(rows)

    def mean(self, measure: str, column: str = "value", **where: object) -> float:
        """Return the mean "value" or "chance" of the selected rows, or NaN if there are none."""
        return mean_of(self.select(measure, **where), column)

    def write_csv(self, path: PathLike) -> None:
        """Write all rows under a header, each with its methods' chosen options."""
        detectors = {label: str(options) for label, options in self.detector_options.items()}
        descriptors = {label: str(options) for label, options in self.descriptor_options.items()}
        header = (*Row._fields, "detector_options", "descriptor_options")
        lines = [(*r, detectors.get(r.detector), descriptors.get(r.descriptor)) for r in self.rows]
        with whole_file(path, _RESULTS_TABLE) as draft:
            write_table(draft, [header, *lines])

    def __repr__(self) -> str:
        pairs = sum(len(sequence.homographies) for sequence in self.sequences)
        lines = [f"Results({pairs} pairs, {len(self.rows)} rows)"]
        for measure in ("repeatability", "matching_score"):
            rows = self._by_measure.get(measure, [])
            for method, part in grouped(rows, "detector", "descriptor").items():
                lines.append(f"  {' + '.join(filter(None, method))}: {measure} {mean_of(part):.1%}")
        return "\n".join(lines)


_RESULTS_TABLE = text_kind("a table of benchmark results", ",".join(Row._fields))


def mean_of(rows: Iterable[Row], column: str = "value") -> float:
    """Return the mean of a column over the rows that have it, or NaN."""
    values = [value for row in rows if (value := getattr(row, column)) is not None]
    return fmean(values) if values else math.nan


def grouped(rows: Iterable[Row], *columns: str) -> dict[Any, list[Row]]:
    """Return rows by their value in one column, or by a tuple for several, as they come."""
    groups, key = defaultdict(list), attrgetter(*columns)
    for row in rows:
        groups[key(row)].append(row)
    return dict(groups)
