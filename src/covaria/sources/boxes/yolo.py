"""YOLO: a text file for each image, with a class's number and a box on each line."""

import math
import posixpath
import re
from dataclasses import dataclass, field
from typing import Any, Self

from covaria.errors import CovariaError, require
from covaria.files.tables.text import decoded
from covaria.sources.boxes.box import Box
from covaria.sources.boxes.fractions import to_pixels
from covaria.sources.catalogue import Catalogue
from covaria.sources.file_tree import File, FileTree, Parts, in_stored_order
from covaria.sources.folders.usual_names import wraps_images
from covaria.sources.layouts.finding import absent
from covaria.sources.names import read_names
from covaria.sources.splits import role_of, split_among

_LINE = re.compile(rb"\W*\d+(\.0*)?([ \t]+[-+.\deE]+){4,}\s*$", re.MULTILINE)
_NAMES_FILES = ("classes.txt", "_darknet.labels", "labels.txt", "classes.names", "obj.names")
_SAMPLED_FILES = 50
# A box may pass its image a little. With all numbers beyond this, they are pixels.
_LARGEST_FRACTION = 2


def label_files(tree: FileTree) -> dict[File, File]:
    """Each label file's image, if the tree has YOLO's labels beside its images or in labels/."""
    texts = {_mirrored_place(file): file for file in tree.with_suffix(".txt")}
    if not texts:
        return {}
    places = ((_mirrored_place(image), image) for image in tree.images)
    pairs = {texts[place]: image for place, image in places if place in texts}
    sample = list(in_stored_order(pairs))[:: len(pairs) // _SAMPLED_FILES + 1]
    return pairs if any(_LINE.match(file.read()) for file in sample) else {}


def _mirrored_place(file: File) -> Parts:
    """The same for images/train/1.jpg and labels/train/1.txt."""
    shared = (name for name in file.folders if not wraps_images(name) and name.lower() != "labels")
    return (*shared, file.stem)


@dataclass
class Settings:
    """What Ultralytics' data.yaml says.

    Attributes:
        names: Each number's class.
        path: The data set's folder.
        splits: For each split, its folders or its lists of images.
        has_keypoints: Whether keypoints follow each box.
    """

    names: dict[int, str] = field(default_factory=dict)
    path: str = ""
    splits: dict[str, list[str]] = field(default_factory=dict)
    has_keypoints: bool = False

    @classmethod
    def read(cls, file: File) -> Self:
        """The settings of a YAML file."""
        import yaml

        content = file.read()
        names = _names(file, content)  # This reports a file that is no YAML.
        data: Any = yaml.load(content, yaml.BaseLoader)
        data = data if isinstance(data, dict) else {}
        splits = {
            key: [str(entry) for entry in (value if isinstance(value, list) else [value])]
            for key, value in data.items()
            if role_of(str(key)) and value
        }
        return cls(names, str(data.get("path", "")), splits, "kpt_shape" in data)

    @classmethod
    def found_in(cls, tree: FileTree) -> Self:
        """Those of the tree's one YAML file with names, or else the names of its classes.txt."""
        yamls = in_stored_order(tree.with_suffix(".yaml", ".yml"))
        files = [file for file in yamls if re.search(rb"^names\s*:", file.read(), re.MULTILINE)]
        files = [file for file in files if file.stem in ("data", "dataset")] or files
        if len(files) > 1:
            raise CovariaError(
                f"there are both {files[0].path} and {files[1].path}; give one of them"
            )
        if files:
            return cls.read(files[0])
        lists = (
            file for file in tree.files if file.name in _NAMES_FILES or file.suffix == ".names"
        )
        first = min(lists, key=lambda file: len(file.parts), default=None)
        return cls(_names(first, first.read()) if first else {})


def _names(file: File, content: bytes) -> dict[int, str]:
    names = read_names(file.path, content)
    return dict(zip(names.order, names.rename(map(str, names.order)), strict=True))


def read_yolo_set(pairs: dict[File, File], tree: FileTree, settings: Settings) -> Catalogue:
    """The boxes of `label_files`. A polygon stands for the box around it."""
    catalogue = Catalogue(tree.root, "YOLO boxes", declared=bool(settings.names))
    splits = _stated_splits(settings, tree)
    folders = {file.folders for file in pairs if file.folders != pairs[file].folders}
    orphans = [
        file
        for file in tree.with_suffix(".txt")
        if file.folders in folders and file not in pairs and file.name not in _NAMES_FILES
    ]
    for file in tree.reading([*pairs, *orphans]):
        image = pairs.get(file)
        split = splits.get(image or file) or split_among(file.folders)
        for label, box in _objects(file, settings):
            example = (image or absent(file.name, file)).example(label, split, box)
            catalogue.add(example, "" if image else "these labels have no image")
    to_pixels(catalogue, progress=tree.progress)
    if settings.names:
        catalogue.classes = list(settings.names.values())
    else:
        catalogue.sort_classes()
    catalogue.sort_by_path()
    return catalogue


def _stated_splits(settings: Settings, tree: FileTree) -> dict[File, str]:
    """The split of each image that the settings place. An image of two splits is in the first."""
    by_end: dict[Parts, list[File]] = {}
    for file in tree.files if settings.splits else ():
        ends = (
            file.parts[start:stop] for stop in range(len(file.parts) + 1) for start in range(stop)
        )
        for end in ends:
            by_end.setdefault(end, []).append(file)

    def files_at(entry: str) -> list[File]:
        # Entries start at folders of the machine on which they were written, or with "../".
        parts = tuple(posixpath.normpath(entry.strip().replace("\\", "/")).split("/"))
        ends = (parts[start:] for start in range(len(parts)))
        # A lone "images" at the end of a longer entry might belong to any split.
        telling = (
            end for end in ends if len(end) > 1 or len(parts) == 1 or not wraps_images(end[0])
        )
        return next((by_end[end] for end in telling if end in by_end), [])

    splits: dict[File, str] = {}
    for split in sorted(settings.splits, key=lambda split: role_of(split) != "train"):
        for entry in settings.splits[split]:
            files = files_at(entry)
            if files and entry.endswith(".txt"):
                lines = decoded(files[0].read(), files[0].path).splitlines()
                files = [file for line in lines for file in files_at(line)]
            for file in files:
                splits.setdefault(file, split)
    return splits


def _objects(file: File, settings: Settings) -> list[tuple[str, Box]]:
    objects = []
    for number, line in enumerate(decoded(file.read(), file.path).splitlines(), 1):
        if line.strip():
            try:
                objects.append(_object(line, settings))
            except CovariaError as error:
                raise CovariaError(f"{file.path}, line {number}: {error}") from None
    return objects


def _object(line: str, settings: Settings) -> tuple[str, Box]:
    try:
        number, *values = map(float, line.split())
    except ValueError:
        number, values = math.nan, []
    is_whole = len(values) >= 4 and number.is_integer() and math.isfinite(sum(values))
    require(is_whole and number >= 0, "expected a class's number, x, y, width and height")
    known = not settings.names or int(number) in settings.names
    require(known, f"there is no class {int(number)} among the {len(settings.names)} names")
    require(min(values[:4]) < _LARGEST_FRACTION, "expected fractions of the image's sides")
    label = settings.names.get(int(number), str(int(number)))
    if len(values) > 4 and len(values) % 2 == 0 and not settings.has_keypoints:
        xs, ys = values[::2], values[1::2]
        return label, Box(min(xs), min(ys), max(xs), max(ys))
    x, y, width, height = values[:4]  # A confidence or keypoints may follow.
    return label, Box(x - width / 2, y - height / 2, x + width / 2, y + height / 2)
