"""Tables with a row for each image or box: files, or data frames."""

import re

from covaria.errors import CovariaError, require
from covaria.files.tables import Table, headers, is_table, read_table
from covaria.sources.catalogue import Catalogue
from covaria.sources.file_tree import File, Parts, in_stored_order
from covaria.sources.layouts.annotation_files import one_for_each_split, split_of_annotations
from covaria.sources.layouts.finding import ImageFinder, absent
from covaria.sources.layouts.table_rows import (
    add_rows,
    image_column,
    label_candidates,
    label_columns,
)
from covaria.sources.splits import shared_splits

# As deep as data/annotations/train.csv.
_DEEPEST_TABLE = 3
_MOST_TABLES_A_FOLDER = 20
# Kaggle's sample_submission.csv gives every test image a dummy label.
_NO_TRUE_LABELS = re.compile("submission|predict|preds|embedding|feature", re.IGNORECASE)
_TABLE_SUFFIXES = (".csv", ".tsv", ".gz", ".parquet", ".feather", ".xlsx", ".jsonl")


def table_files(files: list[File], label_title: str | None) -> dict[File, Table]:
    """The tables near the top of a tree that give images their labels."""
    folders: dict[Parts, list[File]] = {}
    for file in files:
        if len(file.parts) <= _DEEPEST_TABLE and file.suffix in _TABLE_SUFFIXES:
            folders.setdefault(file.folders, []).append(file)
    few = (file for some in folders.values() if len(some) <= _MOST_TABLES_A_FOLDER for file in some)
    tables = {}
    for file in in_stored_order(few):
        if is_table(file.name) and not _NO_TRUE_LABELS.search(file.name):
            try:
                table = read_table(file.path, file.read())
                if image_column(table) is not None and label_candidates(table, label_title):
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
        names = table.texts(found.columns["image"][0]).tolist()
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
            folders = list(map(_folders_above_class, images, found.labels))
            found = found._replace(splits=shared_splits(folders))
        files = [image or absent(name, file) for image, name in zip(images, names, strict=True)]
        add_rows(catalogue, table, found, files, split)
    catalogue.sort_classes()
    catalogue.sort_by_path()
    return catalogue


def _folders_above_class(image: File | None, label: str) -> Parts | None:
    """The class of trains may have a folder of that name, which is no split."""
    if image is None:
        return None
    return image.folders[:-1] if image.folders[-1:] == (label,) else image.folders
