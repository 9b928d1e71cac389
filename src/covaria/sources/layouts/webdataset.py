"""WebDataset: each image beside a small file of the same name that holds its label."""

import json
from typing import Any

from covaria.errors import CovariaError, require
from covaria.files.tables import headers
from covaria.files.tables.text import decoded
from covaria.sources.catalogue import Catalogue
from covaria.sources.file_tree import File, FileTree, in_stored_order
from covaria.sources.labels import class_name
from covaria.sources.splits import split_among

_LABEL_FIELDS = ("cls", "cls.txt", "class", "label", "label.txt", "class.txt", "json")
_LABEL_KEYS = ("cls", *headers.IMAGE_LABEL)
_SAMPLED_FILES = 20

Samples = dict[File, File | None]
"""Each image's label file."""


def samples_of(tree: FileTree, label_title: str | None) -> Samples:
    """The samples of a tree, or none if its images have no label files."""
    fields = (label_title, "json") if label_title else _LABEL_FIELDS
    files = {(file.archive, file.parts): file for file in tree.with_suffix(*fields)}
    samples: Samples = {}
    for image in tree.images if files else ():
        # A sample's key ends at the first dot, so 1.mask.png and 1.jpg are of one sample.
        keys = dict.fromkeys([image.stem, image.name.partition(".")[0]])
        places = ((*image.folders, f"{key}.{field}") for key in keys for field in fields)
        found = (files.get((image.archive, place)) for place in places)
        samples[image] = next(filter(None, found), None)
    first = list(in_stored_order(filter(None, samples.values())))[:_SAMPLED_FILES]
    try:
        return samples if any(_label(file, label_title) for file in first) else {}
    except CovariaError:
        return samples if first[0].suffix != ".json" else {}


def read_webdataset(samples: Samples, tree: FileTree, label_title: str | None) -> Catalogue:
    """The examples of `samples_of`. Of a sample's images, the one with the plainest name counts."""
    catalogue = Catalogue(tree.root, "WebDataset samples")
    owners: dict[File, File] = {}
    for image, file in samples.items():
        if file and (file not in owners or image.name.count(".") < owners[file].name.count(".")):
            owners[file] = image
    labels = {owners[file]: _label(file, label_title) for file in tree.reading(owners)}
    for image, file in samples.items():
        if image in labels or not file:
            catalogue.add(image.example(labels.get(image) or None, split_among(image.folders)))
    catalogue.columns["label"] = label_title or next(iter(owners)).name.partition(".")[2]
    catalogue.sort_classes()
    return catalogue


def _label(file: File, title: str | None) -> str:
    value: Any = decoded(file.read(), file.path)
    if file.suffix == ".json":
        try:
            value = json.loads(value)
        except (ValueError, RecursionError) as error:
            raise CovariaError(f"cannot read {file.path}: it is not valid JSON ({error})") from None
        if isinstance(value, dict):
            record = {headers.title_key(key): one for key, one in value.items()}
            keys = [headers.title_key(title)] if title else _LABEL_KEYS
            value = next((record[key] for key in keys if key in record), None)
    is_one = not isinstance(value, list | dict) and "\n" not in str(value).strip()
    require(is_one, f"{file.path} must hold one label")
    label = class_name(value)
    return "" if label == "-1" else label
