"""A COCO annotation file: its images, categories and boxes, checked."""

import json
import math
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.files.writing import PathLike
from covaria.sources.labels import composed

# What a wrong type or a missing key raises while an entry is read.
_MALFORMED = KeyError, TypeError, ValueError, IndexError, AttributeError, OverflowError


class CocoImage(NamedTuple):
    """An image's file, and its (width, height) or () where the entry does not say."""

    file_name: str
    size: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class CocoFile:
    """The content of one annotation file. The last four fields have a row for each annotation.

    Attributes:
        images: By their ids, which are numbers or text.
        categories: Each id's name, by ascending id. No two names are equal.
        supercategories: The group of each name that has one.
        image_ids, category_ids: Keys of `images` and of `categories`.
        boxes: (n, 4): x, y, width and height in pixels.
        crowd: (n,): whether the box holds a crowd of objects.
    """

    images: dict[Any, CocoImage]
    categories: dict[Any, str]
    supercategories: dict[str, str]
    image_ids: list[Any]
    category_ids: list[Any]
    boxes: Array
    crowd: Array


def read_coco(path: PathLike, content: bytes | None = None) -> CocoFile:
    """Read COCO's object annotations from a file, or from its `content` if that is at hand.

    Returns:
        A `CocoFile`. An annotation without a `bbox` gets the box around its polygons.
    """
    try:
        data = json.loads(Path(path).read_bytes() if content is None else content)
    except OSError as error:
        raise CovariaError(f"cannot read {path}: {error.strerror}") from error
    except (ValueError, RecursionError) as error:
        raise CovariaError(f"cannot read {path}: it is not valid JSON ({error})") from error
    keys = ("images", "annotations", "categories")
    require(
        isinstance(data, dict) and all(isinstance(data.get(key), list) for key in keys),
        f"{path} is no COCO annotation file: it needs the lists {', '.join(keys)}",
    )
    images = _by_id(path, "image", _entries(path, "image", data["images"], _image))
    named = _by_id(path, "category", _entries(path, "category", data["categories"], _category))
    rows = _entries(path, "annotation", data["annotations"], _annotation)
    for number, (image_id, category_id, _, _) in enumerate(rows, 1):
        if image_id not in images:
            raise CovariaError(f"{path}, annotation {number}: no image has the id {image_id!r}")
        if category_id not in named:
            raise CovariaError(
                f"{path}, annotation {number}: no category has the id {category_id!r}"
            )
    category_ids = [row[1] for row in rows]
    categories = _distinct({key: name for key, (name, _) in named.items()}, set(category_ids))
    return CocoFile(
        images,
        categories,
        {categories[key]: group for key, (_, group) in named.items() if group},
        [row[0] for row in rows],
        category_ids,
        np.array([row[2] for row in rows], float).reshape(-1, 4),
        np.array([row[3] for row in rows], bool),
    )


def _entries(path: PathLike, kind: str, entries: list[Any], parse: Any) -> list[Any]:
    parsed: list[Any] = []
    try:
        for entry in entries:
            parsed.append(parse(entry))
    except _MALFORMED as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else "it is malformed"
        cause = str(error) if isinstance(error, CovariaError) else cause
        raise CovariaError(f"{path}, {kind} {len(parsed) + 1}: {cause}") from error
    return parsed


def _by_id(path: PathLike, kind: str, entries: list[tuple[Any, Any]]) -> dict[Any, Any]:
    found: dict[Any, Any] = {}
    for key, value in entries:
        if found.setdefault(key, value) != value:
            raise CovariaError(f"{path}: more than one {kind} has the id {key!r}")
    return found


def _id(value: object) -> object:
    require(isinstance(value, int | float | str), "its id is neither a number nor text")
    return value


def _image(entry: dict[str, Any]) -> tuple[object, CocoImage]:
    # LVIS gives only the address of each image, whose end is the file's name.
    name = entry.get("file_name") or "/".join(entry.get("coco_url", "").split("/")[-2:])
    size = int(entry.get("width") or 0), int(entry.get("height") or 0)
    return _id(entry["id"]), CocoImage(str(name), size if min(size) > 0 else ())


def _category(entry: dict[str, Any]) -> tuple[object, tuple[str, str]]:
    name = composed(str(entry.get("name", "")).strip()) or str(entry["id"])
    group = str(entry.get("supercategory") or "").strip()
    return _id(entry["id"]), (name, "" if group.lower() == "none" else group)


def _annotation(entry: dict[str, Any]) -> tuple[object, object, list[float], bool]:
    box = entry.get("bbox")
    if not box and isinstance(entry.get("segmentation"), list) and entry["segmentation"]:
        points = np.hstack(entry["segmentation"]).reshape(-1, 2)
        box = [*points.min(axis=0), *np.ptp(points, axis=0)]
    try:
        x, y, width, height = map(float, box if isinstance(box, list) else ())
    except (TypeError, ValueError):
        x = y = width = height = math.nan
    if not math.isfinite(x + y + width + height):
        raise CovariaError("its 'bbox' must be four numbers: x, y, width and height")
    crowd = bool(int(entry.get("iscrowd") or 0))
    return _id(entry["image_id"]), _id(entry["category_id"]), [x, y, width, height], crowd


def _distinct(names: dict[Any, str], annotated: set[Any]) -> dict[Any, str]:
    """The names by ascending id. Where one recurs, it gets its id, unless it alone has boxes."""
    uses = Counter(names.values())
    annotated_uses = Counter(names[key] for key in annotated)
    distinct = {}
    for key in sorted(names, key=lambda key: (isinstance(key, str), key)):
        name = names[key]
        is_clear = uses[name] == 1 or (key in annotated and annotated_uses[name] == 1)
        distinct[key] = name if is_clear else f"{name} ({key})"
    return distinct
