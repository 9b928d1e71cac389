"""Files of predictions: labels, ranked labels, probabilities, or a confusion matrix."""

import re
from pathlib import Path

import numpy as np

from covaria.errors import CovariaError, require
from covaria.files.sheets import Sheet, title_key
from covaria.files.writing import PathLike
from covaria.sources.labels import ClassIndex
from covaria.taxonomy.scoring.costs import Costs
from covaria.taxonomy.scoring.decisions import least_cost_columns
from covaria.taxonomy.scoring.severity import (
    TOP,
    Mistakes,
    ranked_answers,
    score_counts,
    score_positions,
)

# Titles as `title_key` gives them.
_TRUTH = ["true", "ytrue", "truelabel", "trueclass", "truth", "groundtruth", "actual", "target"]
_TRUTH += ["label", "class", "y"]
_ANSWER = re.compile(r"(?:y?pred(?:icted|ictions?)?(?:label|class)?|yhat|top)(\d*)")
_ASIDE = re.compile(r"|unnamed0|(?:image|file|sample|row)?(?:id|index|name|path)?|fold|confidence")
_CLASS_PREFIX = re.compile(r"^(?:p|prob|proba|probability|score|logit)[_ :]", re.IGNORECASE)


def score_file(
    path: PathLike,
    costs: Costs,
    *,
    top: int = TOP,
    probabilities: bool = False,
    least_cost: bool = False,
) -> dict[str, Mistakes]:
    """Score each model in a CSV file, by name.

    Args:
        path: A column `true`, with either `predicted`, or `top1`, `top2` and so on, or one
            column of labels for each model, or one column of numbers for each class. Those
            numbers are a confusion matrix if they are whole and no true class recurs.
        costs: They name the classes.
        top: How many answers to take from probabilities.
        probabilities: The numbers are probabilities, whatever they look like.
        least_cost: Also score the decisions with the least expected cost.
    """
    sheet, index = Sheet(path), ClassIndex(costs.classes)
    classes = {
        at: name
        for at, title in enumerate(sheet.header)
        for name in (_CLASS_PREFIX.sub("", title), title)
        if index.find(name) is not None and sheet.holds_numbers(at)
    }
    keys = {at: title_key(title) for at, title in enumerate(sheet.header) if at not in classes}
    titled = [at for title in _TRUTH for at, key in keys.items() if key == title]
    require(
        titled or (len(classes) > 1 and index.find(sheet.header[0]) is None),
        f"{path} needs a header with the columns 'true' and 'predicted'; "
        f"it has {', '.join(map(repr, sheet.header[:6]))}",
    )
    truth = titled[0] if titled else 0
    others = {at: key for at, key in keys.items() if at != truth and not _ASIDE.fullmatch(key)}
    wanted = probabilities or least_cost
    if not classes or (any(map(_ANSWER.fullmatch, others.values())) and not wanted):
        require(not wanted, f"{path} holds no probabilities")
        return _score_labels(sheet, truth, others, costs)

    # Any other column of numbers is a misspelt class, and is refused below.
    for at, key in others.items():
        if sheet.holds_numbers(at) and not _ANSWER.fullmatch(key):
            classes[at] = _CLASS_PREFIX.sub("", sheet.header[at])
    require(len(classes) > 1, f"{path} has numbers for only one class")
    labels, values = sheet.read([truth], index.__getitem__, list(classes))
    rows, name = labels[:, 0], Path(path).stem
    try:
        values, columns = costs.columns(values, list(classes.values()))
        if not wanted and np.bincount(rows).max() == 1:
            if (values % 1 == 0).all() or not titled:
                return {name: score_counts(rows, columns, values, costs)}
            require(
                set(rows) != set(columns),
                "one row for each class may be a confusion matrix of shares, or probabilities; "
                "give the counts, or add --probabilities",
            )
        scored = {name: score_positions(rows, ranked_answers(values, columns, top), costs)}
        if least_cost:
            decisions = columns[least_cost_columns(values, columns, costs)]
            scored[f"{name}, least cost"] = score_positions(rows, decisions, costs)
    except CovariaError as error:
        raise CovariaError(f"{path}: {error}") from None
    return scored


def _score_labels(
    sheet: Sheet, truth: int, others: dict[int, str], costs: Costs
) -> dict[str, Mistakes]:
    index = ClassIndex(costs.classes)
    ranks = {at: int(m[1] or 1) for at, key in others.items() if (m := _ANSWER.fullmatch(key))}
    require(
        len(set(ranks.values())) == len(ranks),
        f"{sheet.path} has two columns of predictions; name each after its model",
    )
    models = {Path(sheet.path).stem: sorted(ranks, key=ranks.__getitem__)} if ranks else {}
    for at, key in others.items():
        known = any(index.find(cell) is not None for row in sheet.sample for cell in row[at:][:1])
        if at not in ranks and known and (not ranks or "pred" in key):
            name = sheet.header[at].strip()
            require(name not in models, f"{sheet.path} has two models called {name!r}")
            models[name] = [at]
    require(
        models,
        f"{sheet.path} needs a column 'predicted', or one column of numbers for each class",
    )
    columns = [truth, *(at for model in models.values() for at in model)]
    labels, _ = sheet.read(columns, index.__getitem__)
    return {
        name: score_positions(labels[:, 0], labels[:, [columns.index(at) for at in model]], costs)
        for name, model in models.items()
    }
