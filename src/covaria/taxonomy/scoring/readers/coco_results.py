"""A detector's results in COCO's form."""

import json
import math
import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.files.tables.text import read_text
from covaria.sources.boxes.coco_file import CocoFile
from covaria.sources.labels import ClassIndex, label_text
from covaria.sources.names import NamesLike, read_names

_MALFORMED = KeyError, TypeError, ValueError, AttributeError, OverflowError


@dataclass(frozen=True)
class Detections:
    """For each detection: its image's id, its class, its x, y, width and height, and its score."""

    images: list[Any]
    classes: list[str]
    boxes: Array
    scores: Array


def read_detections(source: Any, coco: CocoFile, classes: "NamesLike | None") -> Detections:
    """A file or a list of results, with the image ids and class names of the annotations."""
    name, entries = "the detections", source
    if isinstance(source, str | os.PathLike):
        name, text = str(source), read_text(source)
        try:
            entries = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise CovariaError(f"cannot read {name}: it is not valid JSON ({error})") from error
    categories: Mapping[Any, str] = coco.categories
    if isinstance(entries, Mapping):  # A whole COCO file, which may number its classes anew.
        categories = read_names(entries).order if entries.get("categories") else categories
        entries = entries.get("annotations")
    if classes is not None:
        categories = read_names(classes).order
    require(
        isinstance(entries, Iterable) and not isinstance(entries, str),
        f"{name} must be a list of image_id, category_id, bbox and score",
    )
    own = ClassIndex(list(coco.categories.values()))
    class_of = {
        label_text(key): title if (at := own.find(title)) is None else own.classes[at]
        for key, title in categories.items()
    }
    image_of = _image_ids(coco)
    rows: list[tuple[Any, str, float, float, float, float, float]] = []
    try:
        for entry in entries:
            rows.append(_detection(entry, image_of, class_of))
    except _MALFORMED as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else "it is malformed"
        cause = str(error) if isinstance(error, CovariaError) else cause
        raise CovariaError(f"{name}, detection {len(rows) + 1}: {cause}") from error
    numbers = np.array([row[2:] for row in rows], float).reshape(-1, 5)
    return Detections(
        [row[0] for row in rows], [row[1] for row in rows], numbers[:, :4], numbers[:, 4]
    )


def _image_ids(coco: CocoFile) -> dict[Any, Any]:
    """Each image's id by its text. Where ids are numbers, a file's name or stem also serves."""
    names = [(PurePosixPath(image.file_name), key) for key, image in coco.images.items()]
    spellings = [(text, key) for path, key in names for text in {str(path), path.name, path.stem}]
    uses = Counter(text for text, _ in spellings)
    by_name = {text: key for text, key in spellings if uses[text] == 1 and not text.isdecimal()}
    return by_name | {label_text(key): key for key in coco.images}


def _detection(
    entry: Mapping[str, Any], image_of: Mapping[str, Any], class_of: Mapping[str, str]
) -> tuple[Any, str, float, float, float, float, float]:
    image, category = _key(entry["image_id"]), _key(entry["category_id"])
    if image not in image_of:
        raise CovariaError(f"the annotations have no image with the id {image}")
    if category not in class_of:
        raise CovariaError(
            f"no category has the id {category}; if the model numbers its classes in its own way, "
            "list them with classes= or --classes"
        )
    box: Sequence[Any] = entry["bbox"]
    numbers = [*map(float, box), float(entry["score"])]
    if len(numbers) != 5 or not math.isfinite(sum(numbers)) or min(numbers[2:4]) < 0:
        raise CovariaError("it needs a 'score', and a 'bbox' of x, y, width and height")
    x, y, width, height, score = numbers
    return image_of[image], class_of[category], x, y, width, height, score


def _key(value: Any) -> str:
    """An id as text. It may be a tensor that holds one number."""
    return str(value) if isinstance(value, int | str) else label_text(np.asarray(value).item())
