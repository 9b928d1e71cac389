"""Confusion matrices: which way they lie, their margins, and their counts."""

import logging
import re
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.errors import require
from covaria.files.tables import headers
from covaria.sources.labels import label_text
from covaria.sources.names import NamesLike
from covaria.taxonomy.scoring.costs import Costs, CostsLike, as_costs
from covaria.taxonomy.scoring.mistakes import Cells, Mistakes
from covaria.taxonomy.scoring.numbering import MISSING, Numbering, is_default_axis
from covaria.taxonomy.scoring.readers.labels import Labels
from covaria.taxonomy.scoring.severity import tell_of_left_out

_BACKGROUND = "background"


def score_confusion(
    counts: ArrayLike, similarity: CostsLike, *, classes: "NamesLike | None" = None
) -> Mistakes:
    """As `score_predictions`, from counts with the true class by row and the answer by column.

    A data frame is read as the names of its axes say, and without margins such as `All`.

    Returns:
        The `Mistakes`.

    Example:
        >>> score_confusion([[9, 1], [0, 10]], {"cat": "pet", "dog": "pet"}).error_rate
        0.05
    """
    numbering = Numbering(as_costs(similarity), classes)
    frame: Any = counts
    if hasattr(frame, "columns"):
        is_turned = _rows_are_answers(label_text(frame.index.name), label_text(frame.columns.name))
        row_titles, column_titles = (list(map(label_text, axis)) for axis in frame.axes)
        rows, columns = _without_extras(row_titles, column_titles, numbering.costs)
        frame = frame.iloc[rows, columns].fillna(0)
        frame = frame.T if is_turned else frame
        if not is_default_axis(frame.index):
            values, answers, [true] = numbering.scores(frame, [Labels.of(frame.index, True)])
            return score_counts(true, answers, values, numbering.costs)
    values, answers, _ = numbering.scores(frame)
    require(len(values) == len(answers), f"a confusion matrix must be square, not {values.shape}")
    return score_counts(answers, answers, values, numbering.costs)


def score_titled_counts(
    corner: str, rows: list[str], columns: list[str], values: Array, numbering: Numbering
) -> Mistakes:
    """A confusion matrix from a file. A pivot table leaves its zeros empty."""
    # As in "true \ predicted", where the first word names the rows.
    sides = re.split(r"\s*(?:[\\/|]|\bvs\b\.?)\s*", corner, maxsplit=1)
    if _rows_are_answers(sides[0], sides[-1] if len(sides) > 1 else ""):
        rows, columns, values = columns, rows, values.T
    kept_rows, kept_columns = _without_extras(rows, columns, numbering.costs)
    true = Labels.of_cells(np.arange(len(kept_rows)), [rows[at] for at in kept_rows], is_truth=True)
    titles = Labels.of_cells(np.arange(len(kept_columns)), [columns[at] for at in kept_columns])
    counts = np.nan_to_num(values[np.ix_(kept_rows, kept_columns)], posinf=-1)
    _, answers, [truth] = numbering.titled_scores(counts, titles, [true])
    return score_counts(truth, answers, counts, numbering.costs)


def score_counts(rows: Array, columns: Array, values: Array, costs: Costs) -> Mistakes:
    """`score_confusion` for rows and columns given as positions in the costs."""
    require(
        np.isfinite(values).all()
        and (values >= 0).all()
        and not (values % 1).any()
        and values.any(),
        "a confusion matrix must hold counts, not shares, and at least one example",
    )
    require((rows != MISSING).all(), "a row of the confusion matrix has no class")
    in_row, in_column = np.nonzero(values)
    cells = Cells.of(rows[in_row], columns[in_column], values[in_row, in_column].astype(float))
    tell_of_left_out(cells, costs)
    return Mistakes(costs, cells)


def is_extra(title: str, costs: Costs) -> bool:
    """Whether a row or column is a margin, or a detector's background, and no class."""
    key = headers.title_key(title)
    return key in (*headers.MARGIN, _BACKGROUND) and costs.find(title) is None


def _without_extras(rows: list[str], columns: list[str], costs: Costs) -> tuple[Array, Array]:
    """The positions of the rows, and of the columns, that are classes."""
    extras = {title for title in {*rows, *columns} if is_extra(title, costs)}
    if _BACKGROUND in map(headers.title_key, extras):
        logging.getLogger("covaria").warning(
            "Not weighed: the background, which counts misses and false alarms."
        )
    kept_rows = np.flatnonzero([title not in extras for title in rows])
    return kept_rows, np.flatnonzero([title not in extras for title in columns])


def _rows_are_answers(row_title: str, column_title: str) -> bool:
    def side(title: str) -> int:
        """1 for the answers, −1 for the truth, and 0 where the title does not say."""
        key = headers.title_key(title)
        if "pred" in key or headers.PREDICTION.fullmatch(key):
            return 1
        return -1 if key in headers.TRUTH and key not in headers.LABEL else 0

    return side(row_title) > side(column_title)
