"""Files of predictions: labels, ranked labels, probabilities, or a confusion matrix."""

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require, require_count
from covaria.files.tables import Table, headers, read_table
from covaria.files.writing import PathLike
from covaria.sources.labels import listed
from covaria.sources.names import NamesLike
from covaria.taxonomy.scoring.comparison import Models
from covaria.taxonomy.scoring.confusion_matrix import score_titled_counts
from covaria.taxonomy.scoring.costs import CostsLike, as_costs
from covaria.taxonomy.scoring.decisions import least_cost_columns
from covaria.taxonomy.scoring.mistakes import Mistakes
from covaria.taxonomy.scoring.numbering import Numbering, Reading, Scores
from covaria.taxonomy.scoring.ranking import ranked_answers
from covaria.taxonomy.scoring.readers.columns import Columns, find_columns, model_name
from covaria.taxonomy.scoring.readers.labels import Labels
from covaria.taxonomy.scoring.readers.truth import joined_truth
from covaria.taxonomy.scoring.readers.untitled import bare_array, with_titles
from covaria.taxonomy.scoring.severity import TOP, are_scores, score_positions

if TYPE_CHECKING:
    import pandas

_ROW_PREFIX = re.compile(r"^(?:true|actual)[_ :]+", re.IGNORECASE)


def score_file(
    path: "PathLike | pandas.DataFrame",
    costs: CostsLike,
    *,
    top: int = TOP,
    probabilities: bool = False,
    least_cost: bool = False,
    classes: "NamesLike | None" = None,
    numbers: Reading | None = None,
    truth: PathLike | None = None,
    true_column: str | None = None,
    predicted_columns: Sequence[str] = (),
) -> Models:
    """Score each model in a table of any format, or in a data frame.

    Args:
        path: A column `true`, with either `predicted`, or `top1`, `top2` and so on, or one
            column of labels for each model, or one column of numbers for each class. Those
            numbers are a confusion matrix if they are whole and no true class recurs.
        costs: As the `similarity` of `score_predictions`.
        top: How many answers to take from probabilities.
        probabilities: Read the numbers as probabilities, whatever they look like.
        least_cost: Also score the decisions with the least expected cost.
        classes: The model's classes in its order, as in `score_predictions`.
        numbers: Whether whole numbers are the classes' "names" or their "positions".
        truth: A table of the true labels, if the predictions have none. Rows are joined by their
            id or path where both tables have one, and else in their order.
        true_column, predicted_columns: The columns' titles, where they are not the usual ones.

    Returns:
        A dictionary of each model's `Mistakes` by its name, which can also compare them.
    """
    require_count("top", top)
    table, wants_scores = read_table(path), probabilities or least_cost
    if classes is None:
        classes = next(
            (table.arrays[key] for key in headers.CLASS_LIST if key in table.arrays), None
        )
    numbering = Numbering(as_costs(costs), classes, numbers)
    if (array := bare_array(table, path)) is not None:
        table = with_titles(table, array, numbering, has_truth=truth is None)
    columns = find_columns(
        table,
        numbering,
        true_column=true_column if truth is None else None,
        predicted_columns=predicted_columns,
        wants_scores=wants_scores,
        has_truth=truth is None,
    )
    if truth is None and not wants_scores and _is_confusion_matrix(table, columns):
        models = {model_name(table): _score_matrix(table, columns, numbering)}
    else:
        if truth is not None:
            true = joined_truth(table, columns, read_table(truth), true_column)
        elif columns.truth is not None:
            true = _labels(table, columns.truth, is_truth=True)
        else:
            raise CovariaError(f"{table.name} needs a column 'true', or its labels from --truth")
        models = _Examples(table, columns, numbering, true, top, least_cost).score(wants_scores)
    if columns.unused:
        logging.getLogger("covaria").warning(
            "Not used in %s: %s. --predicted-column and --probabilities choose what is scored.",
            table.name,
            table.titles(columns.unused),
        )
    reading = _reading(table, columns, truth)
    if numbering.took_positions:
        counted = "the given classes" if numbering.has_classes else listed(numbering.costs.classes)
        reading += f" Whole numbers are positions in {counted}."
    return Models(models, [reading])


@dataclass(frozen=True)
class _Examples:
    """A table with a row for each example."""

    table: Table
    columns: Columns
    numbering: Numbering
    true: Labels
    top: int
    least_cost: bool

    def score(self, wants_scores: bool) -> dict[str, Mistakes]:
        table, numbering = self.table, self.numbering
        labels: dict[str, list[Labels]] = {}
        scores: dict[str, tuple[Array, Labels | None]] = {}
        for name, model in self.columns.models.items():
            if not table.holds_lists(model[0]):
                labels[name] = [_labels(table, column) for column in model]
                continue
            lists = table.vectors(model[0])
            with _naming(table):
                if are_scores(lists, numbering):
                    scores[name] = lists, None
                else:
                    labels[name] = [_cells(table, column) for column in lists.T]
        if self.columns.classes:
            titles = list(self.columns.classes.values())
            values = table.numbers(list(self.columns.classes))
            scores[model_name(table)] = values, Labels.of_cells(np.arange(len(titles)), titles)
        require(scores or not wants_scores, f"{table.name} holds no probabilities")

        # All the table's labels decide together what whole numbers mean.
        arrays = [self.true, *(column for model in labels.values() for column in model)]
        results: dict[str, Mistakes] = {}
        with _naming(table):
            for name, (values, own_titles) in scores.items():
                found = numbering.titled_scores(values, own_titles, arrays)
                results |= self._from_scores(name, found)
            truth, *answers = found.labels if scores else numbering.positions(arrays)
            remaining = iter(answers)
            for name, model_labels in labels.items():
                ranked = np.array([next(remaining) for _ in model_labels], np.int32)
                results[name] = self._from_answers(name, truth, ranked.T)
        return results

    def _from_scores(self, name: str, scores: Scores) -> dict[str, Mistakes]:
        values, columns, [truth, *_] = scores
        answers = {name: ranked_answers(values, columns, self.top)}
        if self.least_cost:
            choices = least_cost_columns(values, columns, self.numbering.costs)
            answers[f"{name}, least cost"] = columns[choices]
        return {name: self._from_answers(name, truth, answers[name]) for name in answers}

    def _from_answers(self, name: str, truth: Array, answers: Array) -> Mistakes:
        table, columns, weights = self.table, self.columns, None
        if columns.count is not None:
            weights = table.numbers([columns.count])[:, 0]
            require(
                np.isfinite(weights).all() and (weights >= 0).all() and not (weights % 1).any(),
                f"the column {table.header[columns.count]!r} must hold counts of examples",
            )
        return score_positions(
            truth,
            answers,
            self.numbering.costs,
            weights=weights,
            names=None if columns.identifier is None else partial(table.texts, columns.identifier),
            folder=Path(table.name).parent,
            place_of=table.place,
            source=f" of {name!r} in {table.name}",
        )


@contextmanager
def _naming(table: Table) -> Iterator[None]:
    """Errors in the block name the file, if they do not yet."""
    try:
        yield
    except CovariaError as error:
        if table.name in str(error) or ", line " in str(error):
            raise
        raise CovariaError(f"{table.name}: {error}") from None


def _labels(table: Table, column: int, is_truth: bool = False) -> Labels:
    return Labels.of_cells(*table.coded(column), is_truth, table.where)


def _cells(table: Table, values: Array) -> Labels:
    return replace(Labels.of(values), where=table.where)


def _is_confusion_matrix(table: Table, columns: Columns) -> bool:
    if not columns.classes or columns.models:
        return False
    if columns.truth is None:
        return len(table) == len(columns.classes) and columns.identifier is None
    corner, (_, rows) = table.header[columns.truth], table.coded(columns.truth)
    if len(rows) < len(table):
        return False
    key = headers.title_key(corner)
    if key in ("", *headers.ID, *headers.PATH) and len(rows) > len(columns.classes) + 1:
        columns.truth = None  # These are the examples' numbers or names.
        return False
    values = np.nan_to_num(table.numbers(list(columns.classes)))
    if key not in headers.TRUTH or not (values % 1).any():
        return True
    require(
        len(rows) != len(columns.classes),
        f"{table.name}: one row for each class may be a confusion matrix of shares, or "
        "probabilities; give the counts, or add --probabilities",
    )
    return False


def _score_matrix(table: Table, columns: Columns, numbering: Numbering) -> Mistakes:
    titles, values = list(columns.classes.values()), table.numbers(list(columns.classes))
    corner, rows = "", titles
    if columns.truth is not None:
        corner, own = table.header[columns.truth], table.texts(columns.truth).tolist()
        # pandas numbers the rows of a frame that was given only its columns' names.
        is_default = not corner and own == list(map(str, range(len(titles))))
        rows = titles if is_default and set(own) != set(titles) else own
    rows = [_ROW_PREFIX.sub("", row) if numbering.is_no_class(row) else row for row in rows]
    with _naming(table):
        return score_titled_counts(corner, rows, titles, values, numbering)


def _reading(table: Table, columns: Columns, truth: PathLike | None) -> str:
    """How the table was read, as a sentence."""
    parts = {
        "labels": [] if columns.truth is None else [columns.truth],
        "answers": [column for model in columns.models.values() for column in model],
        "numbers for each class": list(columns.classes),
        "counts": [] if columns.count is None else [columns.count],
    }
    said = [f"{part} from {table.titles(found, 4)}" for part, found in parts.items() if found]
    said += [f"true labels from {truth}"] if truth else []
    used = {column for found in parts.values() for column in found}
    rest = [at for at, title in enumerate(table.header) if at not in used and title]
    return f"Read {table.name}: {'; '.join(said)}." + (
        f" Not scored: {table.titles(rest)}." if rest else ""
    )
