"""From the columns and rows of a table to examples."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from covaria.errors import CovariaError, require
from covaria.files.tables import Table, headers
from covaria.sources.boxes.columns import box_columns
from covaria.sources.boxes.fractions import to_pixels
from covaria.sources.catalogue import Catalogue
from covaria.sources.examples import Container
from covaria.sources.file_tree import File
from covaria.sources.labels import class_names, loose
from covaria.sources.layouts.finding import MISSING, is_absent
from covaria.sources.layouts.given_labels import numbered_classes
from covaria.sources.splits import role_of


class LabelColumns(NamedTuple):
    """A table's labels and splits, "" where there are none, and the columns of each role."""

    labels: list[str]
    splits: list[str]
    columns: dict[str, list[int]]


def image_column(table: Table) -> int | None:
    """The column that names the images."""
    column = table.column(headers.PATH)
    return table.column(headers.IMAGE_ID) if column is None else column


def label_candidates(table: Table, title: str | None) -> list[int]:
    """The column of that title or of a usual one, or the only other column, or one-hot columns."""
    column = table.column(headers.IMAGE_LABEL) if title is None else table.column_called(title)
    if column is not None:
        return [column]
    aside = image_column(table), *map(table.column, (headers.SPLIT, headers.ID, headers.PATH))
    others = [at for at, name in enumerate(table.header) if at not in aside and name]
    are_flags = all(set(table.sample(at)) <= {"0", "1", "0.0", "1.0"} for at in others)
    return others if len(others) == 1 or are_flags else []


def label_columns(
    table: Table, images: int | None, title: str | None, names: dict[str, list[str]] | None = None
) -> LabelColumns:
    """Read the labels and splits. `names` has the classes of each column that holds numbers."""
    candidates = [at for at in label_candidates(table, title) if at != images]
    if images is None or not candidates:
        advice = "" if images is None else "; name the labels' column with --label-column"
        raise CovariaError(
            f"{table.name} needs a header with the columns 'path' and 'label', "
            f"but has {table.titles()}{advice}"
        )
    if len(candidates) > 1:
        labels = _one_hot_labels(table, candidates)
    else:
        labels = class_names(table.texts(candidates[0]))
        if classes := (names or {}).get(table.header[candidates[0]]):
            labels = numbered_classes(labels, classes, table.name)
    columns = {"image": [images], "label": candidates}
    splits = [""] * len(table)
    if (column := table.column(headers.SPLIT)) is not None and column not in candidates:
        spellings: dict[str, str] = {}  # Train and train are one split.
        texts = [spellings.setdefault(loose(text), text) for text in table.texts(column)]
        # A column called "set" or "dataset" may as well say where an image came from.
        if "split" in table.header[column].lower() or any(map(role_of, set(texts))):
            splits, columns["split"] = texts, [column]
    elif (column := table.column(headers.IS_VALIDATION)) is not None:
        flags = (text.lower() in ("true", "1") for text in table.texts(column))
        splits, columns["split"] = ["valid" if flag else "train" for flag in flags], [column]
    return LabelColumns(labels, splits, columns)


def _one_hot_labels(table: Table, columns: list[int]) -> list[str]:
    flags = table.numbers(columns) > 0
    counts = flags.sum(axis=1)
    fullest = int(counts.argmax())
    require(counts[fullest] <= 1, f"{table.where(fullest)}: an image may have only one label")
    classes = class_names([table.header[at] for at in columns])
    return [classes[at] if count else "" for at, count in zip(flags.argmax(1), counts, strict=True)]


def _note_columns(catalogue: Catalogue, table: Table, columns: dict[str, list[int]]) -> None:
    """Record which columns played which role, and which played none."""
    for role, positions in columns.items():
        catalogue.columns[role] = ", ".join(table.header[at] for at in positions)
    used = {at for positions in columns.values() for at in positions}
    unused = [at for at, title in enumerate(table.header) if at not in used and title]
    note = f"Columns that were not used: {table.titles(unused)}."
    if unused and note not in catalogue.notes:
        catalogue.notes.append(note)


def add_rows(
    catalogue: Catalogue, table: Table, found: LabelColumns, images: Sequence[File], split: str = ""
) -> None:
    """Add an example for each distinct row. `split` is that of rows which state none."""
    boxes, first = box_columns(table), len(catalogue.examples)
    _note_columns(catalogue, table, found.columns | ({"box": boxes.columns} if boxes else {}))
    rows = zip(
        images,
        found.labels,
        found.splits,
        boxes.boxes if boxes else [None] * len(table),
        strict=True,
    )
    for image, label, own_split, box in dict.fromkeys(rows):
        problem = "it has no box" if boxes and label and not box else ""
        problem = MISSING if label and is_absent(image) else problem
        catalogue.add(image.example(label or None, own_split or split, box), problem)
    if boxes:
        catalogue.layout = "a table of boxes"
        if boxes.are_fractions:
            to_pixels(catalogue, first)


def stored_images(
    table: Table, container: Container, folder: Path, names: Sequence[str]
) -> list[File]:
    """A stand-in file for each row of a table that holds the images themselves."""
    are_distinct = all(names) and len(set(names)) == len(table)
    names = names if are_distinct else [f"row {row}" for row in range(len(table))]
    return [File((name,), folder / name, container, row) for row, name in enumerate(names)]
