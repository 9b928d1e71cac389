"""The ways in which people lay out labelled images: folders, splits, and tables of paths."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from covaria.errors import CovariaError, require
from covaria.files.folders import Skipped, images_below, list_folder
from covaria.files.sheets import Sheet
from covaria.sources.labels import composed, file_text, tell_of_alike

Place: TypeAlias = tuple[str, ...]
"""A class's name, after those of its categories."""
Layout: TypeAlias = tuple[dict[Place, list[Path]], list[Skipped]]
"""Each class's images, and the images that have no class."""

_SPLIT = re.compile(
    r"(\w+[_-])?(train(ing|val)?|val(id(ation)?)?|test(ing)?|dev|eval|pred|unlabell?ed)"
    r"([_ -]?(set|data|images))?[_-]?\d*",
    re.IGNORECASE,
)
_WRAPPERS = ("images", "imgs")
PATH_TITLES = (
    *("path", "paths", "filepath", "filepaths", "imagepath", "imgpath"),
    *("file", "files", "filename", "image", "images", "imagename", "img"),
)
LABEL_TITLES = ("label", "labels", "class", "classes", "classname", "category", "species")


def folder_layout(root: Path) -> Layout:
    """The classes below a folder, with its splits joined."""
    members: dict[Place, list[Path]] = defaultdict(list)
    strays = []
    spellings: dict[Place, Place] = {}
    for place, images in _walk(root, (), is_class=False):
        members[spellings.setdefault(tuple(map(composed, place)), place)] += images
    # Beside cat/train and cat/val, dog/train is a class that lacks a split.
    split_within = {
        place[:-1]
        for place, images in members.items()
        if place and _SPLIT.fullmatch(images[0].parent.name) and not _SPLIT.fullmatch(place[-1])
    }
    for place in list(members):
        if len(place) > 1 and place[:-2] in split_within and _SPLIT.fullmatch(place[-1]):
            members[place[:-1]] += members.pop(place)
    # Such as an unlabelled test split beside the classes of the training split.
    categories = {place[:length] for place in members for length in range(len(place))}
    for place in sorted(members.keys() & {(), *categories}):
        strays += members.pop(place)
    require(members, f"{root} has no subfolder with images; each class needs its own")
    return members, [Skipped(path, "it lies in no class's folder") for path in strays]


def _walk(folder: Path, place: Place, is_class: bool) -> Iterator[tuple[Place, list[Path]]]:
    """`is_class` says whether images in this very folder would make it a class."""
    images, folders = list_folder(folder)
    if images and is_class:
        yield place, images_below(folder)
        return
    if images:
        yield place, images
    splits = _splits(folders, inside_class=bool(place))
    for child in folders:
        if child in splits or (len(folders) == 1 and child.name.lower() in _WRAPPERS):
            yield from _walk(child, place, is_class=False)
        else:
            yield from _walk(child, (*place, file_text(child.name)), is_class=True)


def _splits(folders: list[Path], inside_class: bool) -> list[Path]:
    """Those of one folder's subfolders that are splits. A train may also be a vehicle."""
    named = [folder for folder in folders if _SPLIT.fullmatch(folder.name)]
    others = [folder for folder in folders if folder not in named]
    alone = bool(named) and not any(map(images_below, others))
    # Names such as bullet_train and steam_train end alike. Splits begin alike.
    beginnings = {match[1] for folder in named if (match := _SPLIT.fullmatch(folder.name))}
    if len(beginnings) > 1:
        return []
    if any(list_folder(folder)[1] for folder in named):
        return named if alone or len(named) > 1 else []
    return named if alone and inside_class and len(named) > 1 else []


def table_layout(path: Path) -> Layout:
    """The classes of a CSV with a column of paths, which start at its folder, and one of labels."""
    sheet = Sheet(path)
    file, label = sheet.column(PATH_TITLES), sheet.column(LABEL_TITLES)
    if file is None or label is None:
        raise CovariaError(f"{path} needs a header with the columns 'path' and 'label'")
    members, strays = defaultdict(list), []
    for name, text in sorted(set(map(tuple, sheet.read_texts([file, label])[0].tolist()))):
        require(name, f"{path} has the label {text!r} without a path")
        image = path.parent / name.replace("\\", "/")
        if text:
            members[(composed(text),)].append(image)
        else:
            strays.append(Skipped(image, "it has no label"))
    require(members, f"{path} gives no image a label")
    tell_of_alike([name for (name,) in members])
    files = [image for images in members.values() for image in images]
    require(
        any(map(os.path.isfile, files)),
        f"no image of {path} exists, such as {files[0]}; paths start at the table's folder",
    )
    return {place: sorted(images) for place, images in members.items()}, strays
