"""Each example's best answers from its scores, and the figures of such lists."""

from typing import Any

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require_count
from covaria.taxonomy.scoring.costs import Costs
from covaria.taxonomy.scoring.mistakes import TopK
from covaria.taxonomy.scoring.numbering import MISSING

_CACHED_SCORES = 50_000
_FEW_CLASSES = 16


def top_k_figures(truth: Array, ranked: Array, costs: Costs, weights: Array | None) -> TopK:
    """For (k, n) answers, in blocks that stay in the processor's cache."""
    sums, step = np.zeros(3), _CACHED_SCORES // len(ranked) + 1
    for start in range(0, len(truth), step):
        rows = slice(start, start + step)
        answers = ranked[:, rows]
        if answers.min() == MISSING:  # A list may end early. Its mean is over what it has.
            is_given = answers != MISSING
            each = costs.between(truth[rows], np.where(is_given, answers, answers[0]))
            mean = each.mean(axis=0, where=is_given)
        else:
            each = costs.between(truth[rows], answers)
            mean = each.mean(axis=0)
        least = each.min(axis=0)
        figures = np.array([least > 0, mean, least])
        sums += figures.sum(axis=1) if weights is None else figures @ weights[rows]
    return TopK(len(ranked), *(sums / (len(truth) if weights is None else weights.sum())).tolist())


def ranked_answers(scores: Array, columns: Array, top: int) -> Array:
    """(n, k): the classes of each row's highest scores. All classes would say nothing.

    A tie goes to the earlier column. −∞ is the logarithm of 0. A row of NaN has no answer.
    """
    require_count("top", top)
    count = max(1, min(top, len(columns) - 1))
    answers = np.empty((count, len(scores)), np.int32)
    kind = np.promote_types(scores.dtype, np.float32)
    take_best = _take_best_of_few if len(columns) <= _FEW_CLASSES else _take_best
    step = _CACHED_SCORES // len(columns) + 1
    for start in range(0, len(scores), step):
        block = scores[start : start + step]
        rest = np.array(block, kind, order="F" if take_best is _take_best_of_few else "C")
        is_empty = None if np.isfinite(rest).all() else _empty_rows(rest, start)
        for ranked in answers:  # Far quicker than sorting whole rows.
            ranked[start : start + step] = columns[take_best(rest)]
        if is_empty is not None:
            answers[:, start + np.flatnonzero(is_empty)] = MISSING
    return answers.T


def _take_best(scores: Array) -> Array:
    """Each row's best column, whose score is then set to −∞."""
    best = scores.argmax(axis=1)
    scores[np.arange(len(scores)), best] = -np.inf
    return best


def _take_best_of_few(scores: Array) -> Array:
    """The same for scores stored column by column, as `argmax` is slow on short rows."""
    by_column = scores.T
    last = len(by_column) - 1
    countdown = np.arange(last, -1, -1, dtype=np.uint8)[:, None]
    is_best = (by_column == by_column.max(axis=0)).view(np.uint8)
    best = last - (is_best * countdown).max(axis=0).astype(np.intp)
    by_column.reshape(-1)[best * len(scores) + np.arange(len(scores))] = -np.inf
    return best


def _empty_rows(scores: Array, first_row: int) -> Array:
    """Which rows are all NaN. It also lifts −∞ above the mark for answers already taken."""
    is_empty: Any = np.isnan(scores).all(axis=1)
    is_faulty = ~is_empty & ~np.isfinite(scores.max(axis=1))
    if is_faulty.any():
        raise CovariaError(f"row {first_row + is_faulty.argmax() + 1} holds NaN or infinite values")
    np.fmax(scores, np.finfo(scores.dtype).min, out=scores)
    return is_empty
