"""An .npz file with arrays of images and of labels, as Keras and MedMNIST write it."""

import re
from pathlib import Path

from covaria.errors import CovariaError, require
from covaria.files.npz import open_npz
from covaria.files.tables import headers
from covaria.sources.catalogue import Catalogue
from covaria.sources.containers.npz import Header, NpzImages, read_headers
from covaria.sources.examples import Example
from covaria.sources.labels import class_names, listed
from covaria.sources.layouts.given_labels import numbered_classes, one_label_each
from covaria.sources.splits import split_within

_IMAGE_TITLES = ("x", "data", *headers.PATH, "imgs")
_CLASS_LISTS = (*headers.CLASS_LIST, "labelnames", "targetnames")


def holds_images(path: Path) -> bool:
    """Whether an .npz file has an array of images."""
    return any(map(_is_images, read_headers(path).values()))


def read_npz_set(path: Path, label_title: str | None) -> Catalogue:
    """The images of each split, such as x_train, with its labels, such as y_train."""
    arrays = read_headers(path)
    splits: dict[str, list[str]] = {}
    for name in arrays:
        splits.setdefault(split_within(name), []).append(name)
    catalogue = Catalogue(path, "arrays")
    listing = next((name for name in arrays if headers.title_key(name) in _CLASS_LISTS), None)
    chosen: dict[str, list[str]] = {"image": [], "label": []}
    for split, names in splits.items():
        images = _one_of([name for name in names if _is_images(arrays[name])], _IMAGE_TITLES, path)
        if images is None:
            continue
        count = arrays[images].shape[0]
        fitting = [
            name
            for name in names
            if name != listing
            and arrays[name].shape[:1] == (count,)
            and len(arrays[name].shape) < 3
        ]
        titles = [headers.title_key(label_title)] if label_title else (*headers.IMAGE_LABEL, "y")
        title = _one_of(fitting, tuple(titles), path)
        with open_npz(path) as stored:
            labels = one_label_each(stored[title], count) if title else [""] * count
            classes = class_names(stored[listing]) if listing else []
        if classes and not set(labels) <= {*classes, ""}:
            labels = numbered_classes(labels, classes, str(path))
        catalogue.classes, catalogue.declared = classes, bool(classes)
        container = NpzImages(path, images)
        for row, label in enumerate(labels):
            catalogue.add(
                Example(path / images / str(row), label or None, split, None, container, row)
            )
        chosen["image"].append(images)
        chosen["label"] += [title] if title else []
    require(chosen["label"], f"{path} needs an array 'labels' as long as {listed(chosen['image'])}")
    catalogue.columns = {role: ", ".join(names) for role, names in chosen.items()}
    catalogue.sort_classes()
    return catalogue


def _is_images(header: Header) -> bool:
    return header.dtype.kind in "buif" and len(header.shape) in (3, 4)


def _one_of(names: list[str], titles: tuple[str, ...], path: Path) -> str | None:
    """The array whose name, without its split, is the first of the titles, or the only array."""
    keys = {
        headers.title_key(re.sub(re.escape(split_within(name)), "", name, count=1)): name
        for name in names
    } | {headers.title_key(name): name for name in names}
    found = next((keys[title] for title in titles if title in keys), None)
    if found is None and len(names) > 1:
        advice = "call the images 'images', and name the labels with --label-column"
        raise CovariaError(f"{path} has the arrays {listed(names)}; {advice}")
    return found or next(iter(names), None)
