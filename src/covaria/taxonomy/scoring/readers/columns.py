"""Which part each column of a table of predictions plays."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from covaria.errors import CovariaError, require
from covaria.files.tables import Table, headers
from covaria.sources.labels import reads_as_missing, whole_number_in
from covaria.taxonomy.scoring.confusion_matrix import is_extra
from covaria.taxonomy.scoring.numbering import Numbering

_CLASS_PREFIX = re.compile(
    r"^(?:p|prob|proba|probs|probability|score|logit|logits|class)(?:[_ :]|(?=\d+$))"
    r"|^pred(?:icted)?[_ :]+(?=[^\d_ :])",  # pred_1 is a rank, and no class.
    re.IGNORECASE,
)
_RANK = re.compile(r"(?P<model>.+top)(?P<rank>\d+)")
_NEVER_A_MODEL = frozenset((*headers.PATH, *headers.ID, *headers.BOOKKEEPING, *headers.CONFIDENCE))


@dataclass
class Columns:
    """The positions of a table's columns, by their part.

    Attributes:
        truth: The true labels, or the row titles of a confusion matrix.
        models: Each model's labels, the best first. One column of lists may hold them or scores.
        classes: The class of each column of numbers.
        count: How many examples each row stands for.
        identifier: The examples' paths or ids.
        unused: Those that have no part, and whose titles do not show it.
    """

    truth: int | None = None
    models: dict[str, list[int]] = field(default_factory=dict)
    classes: dict[int, str] = field(default_factory=dict)
    count: int | None = None
    identifier: int | None = None
    unused: list[int] = field(default_factory=list)


def model_name(table: Table) -> str:
    """What the only model of a file is called: "resnet" for resnet.csv.gz."""
    path = Path(table.name)
    return Path(path.stem).stem if path.suffix in (".gz", ".bz2", ".xz", ".zip") else path.stem


def find_columns(
    table: Table,
    numbering: Numbering,
    *,
    true_column: str | None = None,
    predicted_columns: Sequence[str] = (),
    wants_scores: bool = False,
    has_truth: bool = True,
) -> Columns:
    """Give each column its part, by the user's word, by its title or by its first cells."""
    named_truth = None if true_column is None else table.column_called(true_column)
    named = [table.column_called(title) for title in predicted_columns]
    classes = _class_columns(table, numbering, taken=[named_truth, *named])
    keys = {
        column: headers.title_key(title)
        for column, title in enumerate(table.header)
        if column not in classes and not (table.arrays and title in headers.CLASS_LIST)
    }

    def first_titled(titles: Sequence[str]) -> int | None:
        free = {at: key for at, key in keys.items() if at not in named and at != named_truth}
        return next((at for title in titles for at, key in free.items() if key == title), None)

    found = Columns(classes=classes, identifier=first_titled((*headers.PATH, *headers.ID)))
    if named_truth is not None:
        found.truth = named_truth
    elif has_truth:
        found.truth = first_titled((*headers.TRUTH, *headers.TRUTH_NUMBER))
        if found.truth is None and classes and 0 not in classes:
            is_id = found.identifier == 0 and _label_kind(table, numbering, 0) != "names"
            found.truth = None if is_id else 0
        if found.truth is None and not classes:
            raise CovariaError(
                f"{table.name} needs a header with the columns 'true' and 'predicted'; it has "
                f"{table.titles()}. Name them with --true-column and --predicted-column, "
                "or give the true labels with --truth"
            )
    keys = {at: key for at, key in keys.items() if at != found.truth}
    others = {at: key for at, key in keys.items() if key not in _NEVER_A_MODEL}

    if named:
        found.models, found.classes = {table.header[at].strip(): [at] for at in named}, {}
    else:
        found.models = _models(table, numbering, others, found, has_truth)
        _settle_between_labels_and_scores(table, numbering, found, others, wants_scores)
    if not found.classes:
        found.count = first_titled(headers.COUNT)
    used = {found.count, *found.classes, *(at for model in found.models.values() for at in model)}
    found.unused = [] if named else sorted({*others, *classes} - used)
    return found


def _class_columns(table: Table, numbering: Numbering, taken: list[int | None]) -> dict[int, str]:
    """The columns of numbers that are called after a class, or after its position."""
    classes = {}
    for column, title in enumerate(table.header):
        for name in title, _CLASS_PREFIX.sub("", title):
            is_class = not numbering.is_no_class(name) or name.strip().isdecimal()
            if is_class and column not in taken and _holds_no_text(table, column):
                classes[column] = name
                break
    return classes if len(classes) > 1 else {}


def _holds_no_text(table: Table, column: int) -> bool:
    return table.holds_numbers(column) or not table.sample(column)


def _models(
    table: Table, numbering: Numbering, others: dict[int, str], found: Columns, has_truth: bool
) -> dict[str, list[int]]:
    ranks: dict[str, dict[int, int]] = defaultdict(dict)
    for column, key in others.items():
        match = headers.PREDICTION.fullmatch(key) or _RANK.fullmatch(key)
        if match and not (table.holds_lists(column) and match["rank"]):
            stem, rank = key.removesuffix(match["rank"]), int(match["rank"] or 1)
            require(
                ranks[stem].setdefault(rank, column) == column,
                f"{table.name} has two columns of predictions; name each after its model",
            )
    groups = [[group[rank] for rank in sorted(group)] for group in ranks.values()]
    titled = {column for group in groups for column in group}

    # A column of whole numbers, such as an age, is a model only among labels of its own kind.
    untitled = {at: _label_kind(table, numbering, at) for at in others if at not in titled}
    labels = [at for at in (found.truth, *titled) if at is not None]
    has_others = groups or found.classes or {"names", "lists"} & set(untitled.values())
    takes_numbers = not has_others or any(_are_whole(table.sample(at)) for at in labels)
    for column, kind in untitled.items():
        is_label = others[column] in (*headers.TRUTH, *headers.TRUTH_NUMBER, *headers.COUNT)
        fits = kind in ("names", "lists") or (kind == "numbers" and takes_numbers)
        if fits and not (is_label and has_truth and (groups or found.classes)):
            groups.append([column])

    models: dict[str, list[int]] = {}
    is_alone = [bool(headers.PREDICTION.fullmatch(others[group[0]])) for group in groups]
    for group, is_plain in zip(groups, is_alone, strict=True):
        is_plain = sum(is_alone) == 1 if is_plain else others[group[0]] in headers.SCORES
        is_free = model_name(table) not in models
        name = model_name(table) if is_plain and is_free else _title_of(table, group)
        require(name not in models, f"{table.name} has two models called {name!r}")
        models[name] = group
    return models


def _title_of(table: Table, group: list[int]) -> str:
    """The model of the columns vit_top1 and vit_top2 is vit."""
    title = table.header[group[0]].strip()
    return (re.sub(r"(?i)[\W_]*top[\W_]*\d+$", "", title) or title) if len(group) > 1 else title


def _label_kind(table: Table, numbering: Numbering, column: int) -> str | None:
    """Whether a column's first cells are lists, names of classes, or numbers that may be labels."""
    if table.holds_lists(column):
        key = headers.title_key(table.header[column])
        return None if key in (*headers.VECTORS, *headers.NOT_SCORES) else "lists"
    cells = [cell for cell in table.sample(column) if not reads_as_missing(cell)]
    known = sum(map(numbering.knows, table.sample(column)))
    # A few misspelt names should be reported, but a few small numbers prove nothing.
    if known and known >= (len(cells) if _are_whole(cells) else len(cells) / 2):
        return "names"
    numbers = [whole_number_in(cell) for cell in cells]
    are_positions = all(at is not None and numbering.has_position(at) for at in numbers)
    return "numbers" if cells and are_positions else None


def _are_whole(cells: list[str]) -> bool:
    return all(whole_number_in(cell) is not None or reads_as_missing(cell) for cell in cells)


def _settle_between_labels_and_scores(
    table: Table, numbering: Numbering, found: Columns, others: dict[int, str], wants_scores: bool
) -> None:
    """A column `predicted` and the scores that it came from are one model, not two."""
    labels, scores = [], []
    for name, [column, *_] in found.models.items():
        if table.holds_lists(column):
            if others[column] in headers.SCORES or headers.PREDICTION.fullmatch(others[column]):
                scores.append(name)
        elif headers.PREDICTION.fullmatch(others[column]):
            labels.append(name)
    if labels and (found.classes or scores):
        for name in labels if wants_scores else scores:
            del found.models[name]
        found.classes = found.classes if wants_scores else {}
    require(
        found.classes or found.models,
        f"{table.name} needs a column 'predicted', or one column of numbers for each class; "
        f"it has {table.titles()}. Name one with --predicted-column",
    )
    if not found.classes:
        return
    # Among the classes, any other column of numbers is a misspelt class, to be refused later.
    in_models = {at for model in found.models.values() for at in model}
    first, last = min(found.classes), max(found.classes)
    is_complete = len(found.classes) >= numbering.class_count
    for column, key in others.items():
        title = _CLASS_PREFIX.sub("", table.header[column])
        is_known = headers.is_known(key) or column in in_models
        may_be_class = is_extra(title, numbering.costs) or first < column < last or not is_complete
        if table.holds_numbers(column) and may_be_class and not is_known:
            found.classes[column] = title
    found.classes = dict(sorted(found.classes.items()))
