"""Which kind of Python object a source is; arrays with labels; data frames."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from covaria.errors import require
from covaria.files.tables import read_table
from covaria.runtime.progress import Progress
from covaria.sources.catalogue import Catalogue
from covaria.sources.containers.sequences import SequenceImages
from covaria.sources.file_tree import File
from covaria.sources.layouts.finding import ImageFinder
from covaria.sources.layouts.given_labels import one_label_each
from covaria.sources.layouts.table_rows import add_rows, image_column, label_columns, stored_images
from covaria.sources.layouts.tables import read_tables
from covaria.sources.objects.data_sets import catalogue_of, read_hugging_face, read_pairs


def read_object(source: Any, labels: Any, progress: Progress) -> Catalogue:
    """The examples of a Python object. `labels` are given labels, or the title of their column."""
    title = labels if isinstance(labels, str) else None
    if hasattr(source, "to_pandas") and not hasattr(source, "cast_column"):
        source = source.to_pandas()  # a table of Arrow or Polars
    if hasattr(source, "iloc") and source.ndim == 2:
        require(labels is None or title, "give the title of a data frame's column as labels")
        return _read_frame(source, title)
    has_items = hasattr(source, "__len__") and hasattr(source, "__getitem__")
    advice = "give its .dataset" if hasattr(source, "dataset") else "make a list of it"
    require(has_items, f"a {type(source).__name__} is no sequence of labelled images; {advice}")
    if labels is not None and title is None:
        return _read_images(source, labels)
    if hasattr(source, "cast_column") and hasattr(source, "features"):
        return read_hugging_face(source, title)
    # As Keras' (x_train, y_train). Two pairs could never be two classes of two images.
    if isinstance(source, tuple) and len(source) == 2:
        return _read_images(*source)
    return read_pairs(source, title, progress)


def _read_images(images: Any, labels: Any) -> Catalogue:
    images = images.to_numpy() if hasattr(images, "iloc") else images
    shape = tuple(getattr(images, "shape", ()))
    advice = "for vectors, use embedding_similarity"
    require(len(shape) != 2, f"an array of the shape {shape} holds no images; {advice}")
    names = one_label_each(labels, len(images))
    if len(images) and isinstance(images[0], str | os.PathLike):
        return catalogue_of("a list of files", names, files=list(images))
    return catalogue_of("an array of images", names, container=SequenceImages(images))


def _read_frame(frame: Any, title: str | None) -> Catalogue:
    """Its paths start at the working folder. It may also hold the images themselves."""
    table, here = read_table(frame), Path()
    column = image_column(table)
    cells = np.empty(0) if column is None else table.values(column)
    if any(map(_is_an_image, cells)):
        catalogue = Catalogue(here, "a table")
        images = stored_images(table, SequenceImages(cells), here, ())
        add_rows(catalogue, table, label_columns(table, column, title), images)
        catalogue.sort_classes()
    else:
        stand_in = File(("",), Path(table.name))
        catalogue = read_tables({stand_in: table}, ImageFinder(here), title)
    catalogue.layout = catalogue.layout.replace("a table", "a data frame")
    return catalogue


def _is_an_image(cell: object) -> bool:
    is_pixels = hasattr(cell, "__array_interface__") or hasattr(cell, "detach")
    return isinstance(cell, bytes | dict) or (is_pixels and not np.isscalar(cell))
