"""The tables, as text for the terminal and the page. An interval is a cell's second line."""

import math
from typing import NamedTuple

from covaria.benchmark.pairs.figures import AUC_LIMITS, FEWEST_PAIRS, Interval
from covaria.benchmark.pairs.results import PairResults, PairRow
from covaria.report.benchmark_tables import Table


class _Column(NamedTuple):
    figure: str
    heading: str
    decimals: int
    scale: int = 1


_SOLVED, _SECONDS = _Column("solved", "Solved", 0), _Column("seconds", "Seconds", 2)
_POSE_COLUMNS = (
    *(_Column(f"pose_auc_{limit}", f"AUC {limit}°", 1, scale=100) for limit in AUC_LIMITS),
    _SOLVED,
)
_MATCH_COLUMNS = (
    _Column("right_matches", "Right", 0),
    _Column("epipolar_distance", "Distance (px)", 3),
    _SECONDS,
)
_HARD_COLUMNS = (_SOLVED, _Column("wrong", "Wrong", 0), _Column("matches", "Matches", 0), _SECONDS)


def summary_tables(results: PairResults, *, narrow: bool = False) -> list[Table]:
    """Return the figures over all scenes, and over all hard pairs.

    With `narrow`, the scenes' figures come as two tables, which fit 80 columns.
    """
    tables = []
    for group in results.groups:
        columns = _columns(results, group)
        parts = (
            (_POSE_COLUMNS, _MATCH_COLUMNS) if narrow and columns != _HARD_COLUMNS else [columns]
        )
        tables += [_table(results, group, part) for part in parts]
    return tables


def set_tables(results: PairResults) -> list[Table]:
    """Return the figures of each set that is not the only one of its kind."""
    names = [name for group in results.groups.values() if len(group) > 1 for name in group]
    return [_table(results, name, _columns(results, name)) for name in names]


def gain_tables(results: PairResults) -> list[Table]:
    """Return each further method's differences from the first, starred where they are no noise."""
    first, *others = results.methods
    tables = []
    for group in results.groups:
        if not others or len(results.select(dataset=group)) < FEWEST_PAIRS:
            continue
        columns = _columns(results, group)
        rows = [
            [method, *(_gain(results.gain(c.figure, method, first, group), c) for c in columns)]
            for method in others
        ]
        tables.append(Table(_title(results, group), _header(columns), rows, labels=1))
    return tables


def hard_pair_table(results: PairResults) -> Table | None:
    """Return each hard pair's error under each method, or None if there are no hard pairs."""
    names = [pairs.name for pairs in results.sets if not pairs.has_cameras]
    if not names:
        return None
    by_pair = zip(*(results.select(method, names) for method in results.methods), strict=True)
    rows = [[row[0].dataset, row[0].image_a, *map(_marked_error, row)] for row in by_pair]
    return Table("Median error (px)", ["Set", "First image", *results.methods], rows, labels=2)


def _columns(results: PairResults, dataset: str) -> tuple[_Column, ...]:
    has_cameras = results.select(dataset=dataset)[0].angle is not None
    return _POSE_COLUMNS + _MATCH_COLUMNS if has_cameras else _HARD_COLUMNS


def _table(results: PairResults, dataset: str, columns: tuple[_Column, ...]) -> Table:
    rows = [
        [method, *(_cell(results.figure(c.figure, method, dataset), c) for c in columns)]
        for method in results.methods
    ]
    return Table(_title(results, dataset), _header(columns), rows, labels=1)


def _title(results: PairResults, dataset: str) -> str:
    names = results.groups.get(dataset, [dataset])
    title = names[0] if len(names) == 1 else dataset.capitalize()
    count = len(results.select(dataset=dataset))
    return f"{title}: {count:,} pair{'s' * (count > 1)}"


def _header(columns: tuple[_Column, ...]) -> list[str]:
    return ["Method", *(column.heading for column in columns)]


def _cell(interval: Interval, column: _Column) -> str:
    if math.isnan(interval.value):
        return "–"
    value, low, high = (f"{column.scale * end:.{column.decimals}f}" for end in interval)
    return f"{value}\n{low}–{high}"


def _gain(interval: Interval, column: _Column) -> str:
    if math.isnan(interval.value):
        return "–"
    value, low, high = (f"{column.scale * end:+z.{column.decimals}f}" for end in interval)
    star = "* " if interval.low > 0 or interval.high < 0 else ""
    return f"{star}{value}\n{low} to {high}".replace("-", "−")


def _marked_error(row: PairRow) -> str:
    if row.marked_error is None or math.isinf(row.marked_error):
        return "no model"
    return f"{'✓ ' * row.solved}{row.marked_error:.1f}"
