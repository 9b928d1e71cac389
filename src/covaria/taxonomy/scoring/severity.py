"""Weighing a classifier's answers by how alike the classes are."""

import logging
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.errors import require
from covaria.files.writing import PathLike
from covaria.sources.labels import label_array, listed
from covaria.sources.names import NamesLike
from covaria.taxonomy.scoring.costs import Costs, CostsLike, as_costs
from covaria.taxonomy.scoring.mistakes import Answers, Cells, Mistakes
from covaria.taxonomy.scoring.numbering import MISSING, Numbering
from covaria.taxonomy.scoring.ranking import ranked_answers, top_k_figures
from covaria.taxonomy.scoring.readers.labels import Labels

TOP = 5
_LISTED_ROWS = 5


def mistake_severity(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    similarity: CostsLike,
    *,
    classes: "NamesLike | None" = None,
) -> float:
    """How bad a classifier's mistakes are. The arguments are those of `score_predictions`.

    Returns:
        The mean cost, in 0..1, of the wrong answers; NaN without any.

    Example:
        >>> tree = {"cat": "animal", "dog": "animal", "apple": "fruit"}
        >>> mistake_severity(["cat", "dog"], ["dog", "dog"], tree)
        0.5
    """
    return score_predictions(y_true, y_pred, similarity, classes=classes).mistake_severity


def score_predictions(
    y_true: ArrayLike,
    y_pred: ArrayLike,
    similarity: CostsLike,
    *,
    classes: "NamesLike | None" = None,
    top: int = TOP,
    paths: Sequence[PathLike] | None = None,
) -> Mistakes:
    """Weigh a classifier's mistakes. An example with a missing label is skipped and listed.

    Args:
        y_true: (n,) labels: names, or whole numbers that count the classes.
        y_pred: (n,) labels; (n, k) labels, the best first; or (n, C) floats, one for each class,
            such as probabilities or logits.
        similarity: A `ClassSimilarity`, the path of a similarity.csv, a reference, or `Costs`.
        classes: The model's classes in its order, such as a data set's `classes`, an estimator's
            `classes_`, or a names file. Whole numbers index it, and it names the columns of
            floats. By default they count all classes of the similarity's source.
        top: How many answers to take from probabilities for `Mistakes.top_k`.
        paths: Each example's image, for the pictures of `write_scores`.

    Returns:
        The `Mistakes`, with all figures, `to_frame()` and `plot()`.

    Example:
        >>> tree = {"cat": "animal", "dog": "animal", "apple": "fruit"}
        >>> score_predictions([0, 1, 2], [1, 1, 2], tree, classes=["dog", "cat", "apple"])
        Mistakes(3 examples, error rate 0.333, mean cost 0.167, severity 0.500)
    """
    numbering = Numbering(as_costs(similarity), classes)
    true = Labels.of(y_true, is_truth=True)
    given = y_pred if hasattr(y_pred, "columns") else _as_array(y_pred)
    if are_scores(given, numbering):
        values, columns, [truth] = numbering.scores(given, [true])
        answers = ranked_answers(values, columns, top)
    else:
        truth, answers = numbering.positions([true, Labels.of(given)])
    require(paths is None or len(paths) == len(truth), "give one path for each true label")
    names = None if paths is None else partial(np.array, list(map(str, paths)), object)
    return score_positions(truth, answers, numbering.costs, names=names)


def _as_array(predictions: Any) -> Any:
    """Rows of numbers get their type. Other labels stay as they are, which is faster."""
    if hasattr(predictions, "iloc") and predictions.dtype != object:
        return predictions
    array = label_array(predictions)
    if array.dtype == object and array.ndim == 2 and array.size:
        first_row = np.array(array[0].tolist())
        if first_row.dtype.kind in "buif":
            return np.array(array.tolist())
    return array


def are_scores(predictions: Any, numbering: Numbering) -> bool:
    """Whether a table has a number for each class, rather than ranked labels."""
    if predictions.ndim != 2 or not len(predictions):
        return False
    first_rows = np.array(np.asarray(predictions[:100]).tolist())
    width = first_rows.shape[1]
    if first_rows.dtype.kind not in "buif" or width == 1:
        return False
    titles = getattr(predictions, "columns", [None])
    are_classes = all(isinstance(at, str) and not numbering.is_no_class(at) for at in titles)
    if first_rows.dtype.kind == "f" or are_classes:
        return True
    if width != numbering.class_count:
        return False
    # Ranked labels never repeat within a row. Votes, counts and one-hot rows mostly do.
    repeats = (np.diff(np.sort(first_rows.astype(np.int64)), axis=1) == 0).any()
    if repeats and numbering.has_classes:
        return True
    require(
        not np.isin(first_rows, (0, 1)).all(),
        "rows of 0 and 1 may be ranked labels or one-hot; give one-hot rows as floats",
    )
    require(
        not repeats, "whole numbers recur in a row, so they are no ranking; give scores as floats"
    )
    return False


def score_positions(
    truth: Array,
    answers: Array,
    costs: Costs,
    *,
    weights: Array | None = None,
    names: Callable[[], Array] | None = None,
    folder: Path = Path(),
    place_of: Callable[[int], str] = lambda row: f"row {row + 1}",
    source: str = "",
) -> Mistakes:
    """`score_predictions` for (n,) and (n,) or (n, k) positions in the costs.

    `weights` says how many examples each row stands for. `names` and `folder` are as in
    `Answers`. `place_of` and `source` word the notice about skipped rows.
    """
    truth = truth[:, 0] if truth.shape[1:] == (1,) else truth  # as Keras' data sets have it
    require(truth.ndim == 1 and truth.size, f"true labels must be (n,), not {truth.shape}")
    require(
        answers.ndim in (1, 2) and len(answers) == len(truth) and answers.size,
        f"{len(truth)} true labels do not fit predictions of shape {answers.shape}",
    )
    ranked = answers.reshape(len(truth), -1).T  # (k, n), as sums down a few long rows are fast
    is_missing = (truth == MISSING) | (ranked[0] == MISSING)
    rows, skipped = np.flatnonzero(~is_missing), np.flatnonzero(is_missing).tolist()
    if skipped:
        require(len(rows), f"every example{source} lacks its true label or its answer")
        _tell_of_skipped(skipped, place_of, source)
        truth, ranked = truth[rows], ranked[:, rows]
        weights = None if weights is None else weights[rows]
    first = ranked[0].astype(np.intp)
    cells = Cells.of(truth, first, weights)
    tell_of_left_out(cells, costs)
    top_k = top_k_figures(truth, ranked, costs, weights) if len(ranked) > 1 else None
    single = Answers(truth, first, rows, len(is_missing), names, folder)
    return Mistakes(costs, cells, top_k, single if weights is None else None, tuple(skipped))


def _tell_of_skipped(rows: list[int], place_of: Callable[[int], str], source: str) -> None:
    places = ", ".join(map(place_of, rows[:_LISTED_ROWS]))
    more = f" and {len(rows) - _LISTED_ROWS:,} more" if len(rows) > _LISTED_ROWS else ""
    logging.getLogger("covaria").warning(
        "Skipped%s, for a missing label: %s%s.", source, places, more
    )


def tell_of_left_out(cells: Cells, costs: Costs) -> None:
    """Log the classes without a similarity that take part in a mistake."""
    if not costs.left_out:
        return
    wrong = cells.true != cells.predicted
    involved = set(map(costs.name_of, np.union1d(cells.true[wrong], cells.predicted[wrong])))
    if names := [name for name in costs.left_out if name in involved]:
        logging.getLogger("covaria").warning(
            "The similarity left out %s, so each such mistake costs 1.", listed(names)
        )
