"""Sequences of (image, label), as the data sets of torchvision and Hugging Face are."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from covaria.arrays import to_numpy
from covaria.errors import CovariaError, require
from covaria.files.tables import headers
from covaria.runtime.progress import Progress, tracked
from covaria.sources.catalogue import Catalogue
from covaria.sources.containers.sequences import UNREADABLE_ITEM, SequenceImages, one_line
from covaria.sources.examples import Container, Example
from covaria.sources.labels import class_names
from covaria.sources.layouts.given_labels import numbered_classes, one_label_each

_IMAGE_KEYS = ("image", "img", "pixelvalues", "jpg", "png", "x", *headers.PATH)
_LABEL_KEYS = (*headers.IMAGE_LABEL, "cls", "y")


def catalogue_of(
    layout: str,
    labels: list[str],
    *,
    files: Sequence[Any] = (),
    container: Container | None = None,
    classes: Sequence[str] = (),
) -> Catalogue:
    """Examples that are named by their files, or else by their positions, which count from 0.

    Labels that are all whole numbers are positions in `classes`, if that is given.
    """
    catalogue = Catalogue(Path(), layout, classes=list(classes), declared=bool(classes))
    if classes and all(label.lstrip("-").isdecimal() for label in set(labels) - {""}):
        labels = numbered_classes(labels, classes, "the data set")
    for row, label in enumerate(labels):
        path = Path(files[row] if files else f"item {row}")
        catalogue.add(Example(path, label or None, container=container, position=row))
    catalogue.sort_classes()
    return catalogue


def read_hugging_face(dataset: Any, title: str | None) -> Catalogue:
    """The labels come from their column and the images as files, so no image is decoded twice."""
    features = dataset.features
    kinds = {name: type(feature).__name__ for name, feature in features.items()}
    images = _only(kinds, "Image") or _key(features, _IMAGE_KEYS)
    if title:
        label = _key(features, [headers.title_key(title)])
    else:
        label = _key(features, _LABEL_KEYS) or _only(kinds, "ClassLabel")
    if images is None or label is None:
        raise CovariaError(
            f"the data set needs images and labels, but has the columns {', '.join(features)}; "
            "give the title of the labels' column as labels="
        )
    column = dataset.select_columns([label]).with_format(None)[:][label]
    files = dataset.select_columns([images]).with_format(None)
    if kinds[images] == "Image":
        files = files.cast_column(images, type(features[images])(decode=False))
    catalogue = catalogue_of(
        "a Hugging Face data set",
        one_label_each(column, len(dataset)),
        container=SequenceImages(files, images),
        classes=getattr(features[label], "names", ()),
    )
    catalogue.columns = {"image": images, "label": label}
    return catalogue


def read_pairs(dataset: Any, title: str | None, progress: Progress) -> Catalogue:
    """Items that are (image, label) or records. The data set's `classes` name the numbers."""
    require(len(dataset), "the sequence of images is empty")
    owner = dataset
    while not hasattr(owner, "classes") and hasattr(owner, "dataset"):  # as PyTorch's Subset
        owner = owner.dataset
    if getattr(owner, "target_transform", None) is not None:
        return _read_items(dataset, title, (), progress)  # It may give the numbers another meaning.
    classes = class_names(list(getattr(owner, "classes", ())))
    # A subclass may change the items, so only torchvision's own list of labels is trusted.
    is_torchvision = _is_of_torchvision(type(dataset).__getitem__)
    if is_torchvision and len(getattr(dataset, "targets", ())) == len(dataset):
        return _read_torchvision(dataset, classes)
    return _read_items(dataset, title, classes, progress)


def _read_torchvision(dataset: Any, classes: list[str]) -> Catalogue:
    """Its list of labels spares reading every image twice."""
    samples = getattr(dataset, "samples", ())
    labels = [label for _, label in samples] or dataset.targets
    gives_files = samples and dataset.transform is None and _is_of_torchvision(dataset.loader)
    catalogue = catalogue_of(
        "a torchvision data set",
        one_label_each(labels, len(dataset)),
        files=[path for path, _ in samples],
        container=None if gives_files else SequenceImages(dataset, 0),
        classes=classes,
    )
    if samples:
        catalogue.root = Path(dataset.root)
    return catalogue


def _is_of_torchvision(function: object) -> bool:
    return str(getattr(function, "__module__", "")).startswith("torchvision.datasets.")


def _read_items(
    dataset: Any, title: str | None, classes: Sequence[str], progress: Progress
) -> Catalogue:
    """Each item is read once for its label, and later for its image."""
    keys: tuple[Any, Any] | None = None
    labels: list[Any] = []
    files, problems = [], {}
    for row in tracked(range(len(dataset)), "Reading labels", len(dataset), progress):
        try:
            item = dataset[row]
        except UNREADABLE_ITEM as error:
            problems[row] = one_line(error)
            labels.append(None)
            continue
        keys = _keys_of(item, title)
        image, label = item[keys[0]], item[keys[1]]
        labels.append(to_numpy(label).tolist() if hasattr(label, "shape") else label)
        if isinstance(image, str | os.PathLike):
            files.append(image)
    if keys is None:
        raise CovariaError(f"no item of the sequence can be read: {problems[0]}")
    are_files = len(files) == len(labels)
    catalogue = catalogue_of(
        "a sequence of images and labels",
        one_label_each(labels, len(labels)),
        files=files if are_files else (),
        container=None if are_files else SequenceImages(dataset, keys[0]),
        classes=classes,
    )
    catalogue.problems |= problems
    return catalogue


def _keys_of(item: Any, title: str | None) -> tuple[Any, Any]:
    """Where an item has its image, and where its label."""
    if isinstance(item, Mapping):
        label_keys = [headers.title_key(title)] if title else _LABEL_KEYS
        keys = _key(item, _IMAGE_KEYS), _key(item, label_keys)
        require(all(keys), f"an item needs 'image' and 'label', but has {list(item)}")
        return keys
    is_pair = isinstance(item, tuple | list) and len(item) >= 2
    require(is_pair, "each item must be (image, label); or give the labels apart, as labels=")
    return 0, 1


def _key(keys: Iterable[Any], titles: Sequence[str]) -> Any:
    by_title = {headers.title_key(str(key)): key for key in keys}
    return next((by_title[title] for title in titles if title in by_title), None)


def _only(kinds: dict[str, str], kind: str) -> str | None:
    names = [name for name in kinds if kinds[name] == kind]
    return names[0] if len(names) == 1 else None
