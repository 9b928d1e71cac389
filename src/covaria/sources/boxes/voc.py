"""Pascal VOC: one XML file for each image, and perhaps lists of each split's images."""

import math
from typing import NamedTuple
from xml.etree import ElementTree

from covaria.errors import CovariaError, require
from covaria.files.tables.text import decoded
from covaria.sources.boxes.box import Box
from covaria.sources.catalogue import Catalogue
from covaria.sources.file_tree import File, FileTree, Parts, in_stored_order
from covaria.sources.folders.usual_names import holds_annotations
from covaria.sources.labels import class_name
from covaria.sources.layouts.finding import MISSING, ImageFinder, absent
from covaria.sources.splits import split_among

_EDGES = ("xmin", "ymin", "xmax", "ymax")
# An image of several lists belongs to the first of these.
_LISTS = ("train", "val", "valid", "validation", "test", "trainval")
_SAMPLED_FILES = 20


class _Annotation(NamedTuple):
    image_name: str
    objects: list[tuple[str, Box]]


def voc_files(tree: FileTree) -> list[File]:
    """The XML files of the folders that hold annotations, judged by their first few."""
    folders: dict[Parts, list[File]] = {}
    for file in in_stored_order(tree.with_suffix(".xml")):
        folders.setdefault(file.folders, []).append(file)
    sample = in_stored_order(file for files in folders.values() for file in files[:_SAMPLED_FILES])
    annotated = {file.folders for file in sample if b"<annotation" in file.read()}
    return [file for place, files in folders.items() if place in annotated for file in files]


def read_voc_set(files: list[File], tree: FileTree) -> Catalogue:
    """The boxes of some XML files. Their numbers are taken as edges, as annotation tools do."""
    catalogue, finder = Catalogue(tree.root, "Pascal VOC boxes"), ImageFinder(tree)
    listed_splits = _listed_splits(tree)
    for file in tree.reading(files):
        stated_name, objects = _parsed(file)
        homes = (file.folders[:length] for length in range(len(file.parts)))
        lists = next((listed_splits[home] for home in homes if home in listed_splits), {})
        split = split_among(file.folders)
        # The file's own name is surer than the one inside, which renaming leaves behind.
        near = [name for name in file.folders if not holds_annotations(name)]
        name = stated_name if stated_name.rpartition(".")[0] == file.stem else file.stem
        image = finder.search("/".join([*near, name]), file, split, loose=True)
        image = image or finder.search("/".join([*near, file.stem]), file, split, loose=True)
        image = image or finder.search(stated_name, file, split, loose=True)
        split = lists.get(file.stem) or split or split_among(image.folders if image else ())
        for label, box in objects:
            example = (image or absent(stated_name or file.stem, file)).example(label, split, box)
            catalogue.add(example, "" if image else MISSING)
    catalogue.sort_classes()
    catalogue.sort_by_path()
    return catalogue


def _listed_splits(tree: FileTree) -> dict[Parts, dict[str, str]]:
    """For each folder that has ImageSets/Main, the split of each image that is listed there."""
    lists = [
        file
        for file in tree.with_suffix(".txt")
        if file.stem.lower() in _LISTS and "imagesets" in map(str.lower, file.folders[-2:])
        if file.folders[-1].lower() in ("main", "imagesets")
    ]
    homes: dict[Parts, dict[str, str]] = {}
    for file in sorted(lists, key=lambda file: _LISTS.index(file.stem.lower())):
        home = file.folders[: -2 if file.folders[-1].lower() == "main" else -1]
        for line in decoded(file.read(), file.path).splitlines():
            homes.setdefault(home, {}).setdefault(line.strip().rpartition("/")[2], file.stem)
    return homes


def _parsed(file: File) -> _Annotation:
    try:
        top = ElementTree.fromstring(file.read())
    except CovariaError:
        raise
    except (ElementTree.ParseError, ValueError, LookupError) as error:
        raise CovariaError(f"cannot read {file.path}: it is not valid XML ({error})") from error
    size = [_number(top, f"size/{side}") for side in ("width", "height")]
    frame = tuple(map(int, size)) if all(1 <= side < math.inf for side in size) else ()
    objects = []
    # Only the objects themselves: their parts, such as hands, have boxes too.
    for number, element in enumerate(top.findall("object"), 1):
        left, top_edge, right, bottom = (_number(element, f"bndbox/{edge}") for edge in _EDGES)
        label = class_name(element.findtext("name"))
        if not math.isfinite(left + top_edge + right + bottom):
            raise CovariaError(
                f"{file.path}, object {number}: it needs the numbers {', '.join(_EDGES)}"
            )
        require(label, f"{file.path}, object {number}: it has no name")
        objects.append((label, Box(left, top_edge, right, bottom, frame)))
    return _Annotation((top.findtext("filename") or "").strip(), objects)


def _number(element: ElementTree.Element, place: str) -> float:
    try:
        return float(element.findtext(place, ""))
    except ValueError:
        return math.nan
