"""Tables with a row for each image or box: files, or data frames."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from covaria.errors import CovariaError, require
from covaria.files.tables import Table, headers, is_table, read_table
from covaria.sources.boxes.columns import box_columns
from covaria.sources.boxes.fractions import to_pixels
from covaria.sources.catalogue import Catalogue
from covaria.sources.examples import Container
from covaria.sources.file_tree import File, FileTree, Parts, in_stored_order
from covaria.sources.labels import class_names
from covaria.sources.layouts.annotation_files import one_for_each_split, split_of_annotations
from covaria.sources.layouts.finding import MISSING, ImageFinder, absent, is_absent
from covaria.sources.layouts.given_labels import numbered_classes
from covaria.sources.splits import role_of, shared_splits

# As deep as data/annotations/train.csv.
_DEEPEST_TABLE = 3
_MOST_TABLES_A_FOLDER = 20
_TABLE_SUFFIXES = (".csv", ".tsv", ".gz", ".parquet", ".feather", ".xlsx", ".jsonl")


class LabelColumns(NamedTuple):
    """A table's labels and splits, "" where there are none, and the column of each role."""

    labels: list[str]
    splits: list[str]
    columns: dict[str, int]


def image_column(table: Table) -> int | None:
    """The column that names the images."""
    column = table.column(headers.PATH)
    return table.column(headers.IMAGE_ID) if column is None else column


def label_column(table: Table, images: int | None, title: str | None) -> int | None:
    """The column of that title, or one with a usual title, or else the only other column."""
    if title is not None:
        return table.column_called(title)
    column = table.column(headers.IMAGE_LABEL)
    if column is not None or images is None:
        return column
    aside = (
        images,
        table.column(headers.SPLIT),
        table.column(headers.ID),
        table.column(headers.PATH),
    )
    others = [at for at, title in enumerate(table.header) if at not in aside and title]
    return others[0] if len(others) == 1 else None


def label_columns(
    table: Table, images: int | None, title: str | None, names: dict[str, list[str]] | None = None
) -> LabelColumns:
    """Read the labels and splits. `names` has the classes of each column that holds numbers."""
    label = label_column(table, images, title)
    if images is None or label is None:
        advice = "" if images is None else "; name the labels' column with --label-column"
        raise CovariaError(
            f"{table.name} needs a header with the columns 'path' and 'label', "
            f"but has {table.titles()}{advice}"
        )
    labels, columns = class_names(table.texts(label)), {"image": images, "label": label}
    if names and table.header[label] in names:
        labels = numbered_classes(labels, names[table.header[label]], table.name)
    splits = [""] * len(table)
    if (column := table.column(headers.SPLIT)) is not None and column != label:
        texts = table.texts(column).tolist()
        # A column called "set" or "dataset" may as well say where an image came from.
        if "split" in table.header[column].lower() or any(map(role_of, set(texts))):
            splits, columns["split"] = texts, column
    elif (column := table.column(headers.IS_VALIDATION)) is not None:
        flags = (text.lower() in ("true", "1") for text in table.texts(column))
        splits, columns["split"] = ["valid" if flag else "train" for flag in flags], column
    return LabelColumns(labels, splits, columns)


def note_columns(catalogue: Catalogue, table: Table, columns: dict[str, list[int]]) -> None:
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
    columns = {role: [column] for role, column in found.columns.items()}
    note_columns(catalogue, table, columns | ({"box": boxes.columns} if boxes else {}))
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


def table_files(tree: FileTree, label_title: str | None) -> dict[File, Table]:
    """The tables near the top of a tree that give images their labels."""
    folders: dict[Parts, list[File]] = {}
    for file in tree.files:
        if len(file.parts) <= _DEEPEST_TABLE and file.suffix in _TABLE_SUFFIXES:
            folders.setdefault(file.folders, []).append(file)
    few = (
        file for files in folders.values() if len(files) <= _MOST_TABLES_A_FOLDER for file in files
    )
    tables = {}
    for file in in_stored_order(few):
        # Kaggle's sample_submission.csv gives every test image a dummy label.
        if is_table(file.name) and "submission" not in file.name.lower():
            try:
                table = read_table(file.path, file.read())
                images = image_column(table)
                if images is not None and label_column(table, images, label_title) is not None:
                    tables[file] = table
            except CovariaError:  # Any table may lie in a folder of images.
                continue
    titled = {
        file: table
        for file, table in tables.items()
        if table.column(headers.IMAGE_LABEL) is not None
    }
    return titled or tables


def read_tables(
    tables: dict[File, Table], finder: ImageFinder, label_title: str | None
) -> Catalogue:
    """The examples of some tables of paths and labels."""
    catalogue = Catalogue(finder.root, "a table")
    for file in one_for_each_split(list(tables), catalogue):
        table = tables[file]
        found = label_columns(table, image_column(table), label_title)
        names = table.texts(found.columns["image"]).tolist()
        if "" in names:
            row = names.index("")
            raise CovariaError(
                f"{table.where(row)} has the label {found.labels[row]!r} without a path"
            )
        split = "" if "split" in found.columns else split_of_annotations(file)
        images = finder.find_all(names, file, [own or split for own in found.splits], found.labels)
        require(
            any(images),
            f"no image of {table.name} exists, such as {file.path.parent / names[0]}; "
            "paths start at the table's folder",
        )
        if not split and "split" not in found.columns:
            # The class of trains may have a folder of that name.
            rows = zip(images, found.labels, strict=True)
            folders = [
                one and [name for name in one.folders if name != label] for one, label in rows
            ]
            found = found._replace(splits=shared_splits(folders))
        files = [image or absent(name, file) for image, name in zip(images, names, strict=True)]
        add_rows(catalogue, table, found, files, split)
    catalogue.sort_classes()
    catalogue.sort_by_path()
    return catalogue
