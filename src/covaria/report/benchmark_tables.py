"""The benchmark's summary tables, as text for the terminal and the page."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from covaria.benchmark.results import Results, Row, grouped, mean_of
from covaria.report.page import number

_HPATCHES_PIXELS = 3

# Each column's measure, heading and number format.
_DETECTOR_COLUMNS = (
    ("regions", "Regions", ".0f"),
    ("repeatability", "Repeatability", ".1%"),
    ("correspondences", "Repeated", ".0f"),
    ("point_repeatability", "Within 1.5 px", ".1%"),
    ("information_content", "Bits", ".1f"),
)
_DESCRIPTOR_COLUMNS = (
    ("matching_score", "Matching", ".1%"),
    ("correct_among_best", "Best 400", ".0f"),
    ("mutual_matches", "Mutual", ".0f"),
    ("matching_accuracy", "MMA", ".1%"),
    ("homography_accuracy", "H 3 px", ".1%"),
)


@dataclass(frozen=True)
class Table:
    """Cells of text. The first `labels` columns name the row."""

    title: str
    header: list[str]
    rows: list[list[str]]
    labels: int


def summary_tables(results: Results) -> list[Table]:
    """Return the means over all pairs: one table of detectors, and one of descriptors."""
    tables = []
    for labels, columns in (
        (["detector"], _DETECTOR_COLUMNS),
        (["detector", "descriptor"], _DESCRIPTOR_COLUMNS),
    ):
        cells = {}
        for measure, heading, spec in columns:
            if measure in results:
                where = {"parameter": _HPATCHES_PIXELS} if measure.endswith("accuracy") else {}
                cells[heading] = _cells(results.select(measure, **where), spec)
        if cells:
            tables.append(_table(f"{labels[-1].capitalize()}s", labels, cells))
    return tables


def breakdown_tables(results: Results) -> list[Table]:
    """Return repeatability and matching score for each transformation and scene type."""
    tables = []
    for measure, title, labels in (
        ("repeatability", "Repeatability", ["detector"]),
        ("matching_score", "Matching score", ["detector", "descriptor"]),
    ):
        rows = results.select(measure) if measure in results else []
        groups = grouped(rows, "transformation") | grouped(rows, "scene_type")
        cells = {name: _cells(part, ".1%") for name, part in groups.items() if name}
        if len({row.sequence for row in rows}) > 1:
            tables.append(_table(title, labels, cells))
    return tables


def shows_chance(rows: list[Row]) -> bool:
    """Return whether a chance level is worth showing. A descriptor's is next to nothing."""
    return rows[0].chance is not None and not rows[0].descriptor


def _cells(rows: Iterable[Row], spec: str) -> dict[Any, str]:
    """Each method's mean, with its chance level in brackets."""
    cells = {}
    for method, part in grouped(rows, "detector", "descriptor").items():
        chance = f" ({mean_of(part, 'chance'):{spec}})" if shows_chance(part) else ""
        cells[method] = number(mean_of(part), spec) + chance.replace("%", "")
    return cells


def _table(title: str, labels: list[str], cells: dict[str, dict[Any, str]]) -> Table:
    methods = dict.fromkeys(method for column in cells.values() for method in column)
    rows = [
        [*method[: len(labels)], *(column.get(method, "–") for column in cells.values())]
        for method in methods
    ]
    return Table(title, [*map(str.capitalize, labels), *cells], rows, len(labels))
