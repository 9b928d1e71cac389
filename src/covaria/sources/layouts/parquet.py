"""Parquet files that hold the images themselves, as Hugging Face's data sets do."""

import re
from pathlib import Path, PurePosixPath

from covaria.errors import require
from covaria.files.tables import read_table
from covaria.runtime.progress import Progress, tracked
from covaria.sources.catalogue import Catalogue
from covaria.sources.containers.parquet import ParquetImages
from covaria.sources.file_tree import File
from covaria.sources.layouts.annotation_files import split_of_annotations
from covaria.sources.layouts.table_rows import add_rows, label_columns, stored_images

_SHARD = re.compile(r"(?P<split>\w+)-\d{5}-of-\d{5}.*")


def image_shards(files: list[File]) -> dict[File, ParquetImages]:
    """Those of some files on the disk that are Parquet with a column of images."""
    named = (file for file in files if file.suffix in (".parquet", ".pq") and not file.archive)
    shards = {file: ParquetImages(file.path) for file in named}
    return {file: shard for file, shard in shards.items() if shard.column}


def read_parquet_set(
    shards: dict[File, ParquetImages], root: Path, label_title: str | None, progress: Progress
) -> Catalogue:
    """The rows of some shards. Each one's split is in its name, as in train-00000.parquet."""
    catalogue = Catalogue(root, "Parquet with images")
    for file, shard in tracked(shards.items(), "Reading labels", len(shards), progress):
        frame = shard.other_columns()
        if not len(frame):
            continue
        table = read_table(frame)
        table.name = str(file.path)
        column = table.column_called(str(shard.column))
        found = label_columns(table, column, label_title, shard.class_names)
        if classes := shard.class_names.get(table.header[found.columns["label"][0]]):
            require(
                catalogue.classes in ([], classes),
                f"{file.path} has other classes than the shards before it; give one set's folder",
            )
            catalogue.classes, catalogue.declared = classes, True
        names = [PurePosixPath(name).name for name in table.texts(column)]
        images = stored_images(table, shard, file.path, names)
        named = _SHARD.fullmatch(file.stem)
        split = split_of_annotations(file) or (named["split"] if named else "")
        add_rows(catalogue, table, found, images, split)
    catalogue.sort_classes()
    return catalogue
