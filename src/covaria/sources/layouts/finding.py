"""From the name that a table or an annotation gives to the image that it means."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from covaria.errors import CovariaError, require
from covaria.files.folders import is_image
from covaria.sources.examples import Container
from covaria.sources.file_tree import File, FileTree, Parts, folder_tree
from covaria.sources.labels import composed
from covaria.sources.layouts.folder_names import (
    holds_annotations,
    may_hold_masks,
    original_of_mask,
    wraps_images,
)
from covaria.sources.splits import role_of, split_among

# As far as images/train/animal/cat, without walking a whole disk from a table near its top.
_SEARCH_DEPTH = 4
MISSING = "No such file or directory"


class ImageFinder:
    """Looks names up below one folder, or in a tree that is already listed.

    Attributes:
        root: Where the search starts.
    """

    def __init__(self, source: Path | FileTree) -> None:
        self._source = source
        self.root = source if isinstance(source, Path) else source.root

    @classmethod
    def around(cls, path: Path) -> tuple["ImageFinder", File]:
        """A finder for an annotation file on the disk, and that file in the finder's tree."""
        folder = path.absolute().parent
        climbs = holds_annotations(folder.name)
        root = Path(os.path.normpath(path.parent / "..")) if climbs else path.parent
        return cls(root), File((folder.name, path.name) if climbs else (path.name,), path)

    def find_all(
        self, names: Sequence[str], beside: File, splits: Sequence[str], labels: Sequence[str] = ()
    ) -> list[File | None]:
        """The image for each name of one annotation file, or None.

        Names are paths from that file's folder. If none is, each is looked up by `search`.
        """
        direct = [self._at(name, beside) for name in names]
        if any(direct):
            return direct
        rows = zip(names, splits, labels or [""] * len(names), strict=True)
        found = [self.search(name, beside, split, label) for name, split, label in rows]
        if any(found):
            return found
        # Perhaps the names start with folders of the machine on which they were written.
        rows = zip(names, splits, labels or [""] * len(names), strict=True)
        return [self.search(name, beside, split, label, loose=True) for name, split, label in rows]

    def search(
        self, name: str, beside: File, split: str, label: str = "", *, loose: bool = False
    ) -> File | None:
        """The image whose path ends in a name, which may lack its suffix.

        With `loose`, the name's first folders may be wrong. Among several images, the split, the
        label and the folder of the annotation file decide.
        """
        parts = tuple(part for part in composed(name).replace("\\", "/").split("/") if part != ".")
        ends = [parts[start:] for start in range(len(parts) if loose else 1)]
        for end in ends:
            found = self._by_end.get((label, *end)) or self._by_end.get(end, [])
            if found := _in_split(found, split):
                return _likeliest(found, name, beside, split)
        return None

    def _at(self, name: str, beside: File) -> File | None:
        name = name.replace("\\", "/")
        parts = tuple(posixpath.normpath(posixpath.join(*beside.folders, name)).split("/"))
        if beside.archive:  # Only the tree is asked, so no name leads out of the archive.
            return self._by_place.get(parts)
        path = beside.path.parent / name
        return File(parts, path) if os.path.isfile(path) else None  # noqa: PTH113

    @cached_property
    def _tree(self) -> FileTree:
        source = self._source
        return folder_tree(source, _SEARCH_DEPTH) if isinstance(source, Path) else source

    @cached_property
    def _by_place(self) -> dict[Parts, File]:
        return {file.parts: file for file in self._tree.files}

    @cached_property
    def _by_end(self) -> dict[Parts, list[File]]:
        """For a/b.jpg, the keys are b.jpg, b, a/b.jpg and a/b."""
        index = defaultdict(list)
        for image in self._tree.images:
            folders = tuple(map(composed, image.folders))
            for last in composed(image.name), composed(image.stem):
                for start in range(len(image.parts)):
                    index[*folders[start:], last].append(image)
        return dict(index)


class _Nowhere(Container):
    def fetch(self, position: int) -> bytes:
        raise CovariaError(MISSING)


_NOWHERE = _Nowhere()


def absent(name: str, beside: File) -> File:
    """Stands for an image that an annotation file names in vain. It is never read from the disk."""
    parts = tuple(name.replace("\\", "/").split("/"))
    return File(parts, beside.path.parent / "/".join(parts), _NOWHERE)


def is_absent(file: File) -> bool:
    """Whether `absent` made this file."""
    return file.archive is _NOWHERE


def _in_split(images: list[File], split: str) -> list[File]:
    """Those in the split's folder, or else those in the folder of no other split."""
    role = role_of(split)
    if role is None:
        return images
    roles = [role_of(split_among(image.folders)) for image in images]
    # Training and validation images often share a folder. Test images are numbered anew.
    for wanted in ([role], [None], ["train", "validation"] if role != "test" else []):
        if found := [image for image, own in zip(images, roles, strict=True) if own in wanted]:
            return found
    return []


def _likeliest(images: list[File], name: str, beside: File, split: str) -> File:
    if len(images) > 1:
        for preferred in _preferences(beside, split):
            images = list(filter(preferred, images)) or images
    hint = "its folder" if is_image(name) else "its folder and suffix"
    require(
        len(images) == 1,
        f"{beside.path}: {name!r} may be {images[0].path} or {images[-1].path}; add {hint}",
    )
    return images[0]


def _preferences(beside: File, split: str) -> Iterator[Callable[[File], object]]:
    yield (
        lambda image: not any(may_hold_masks(one) or original_of_mask(one) for one in image.folders)
    )
    yield lambda image: split in image.folders
    near = tuple(name for name in beside.folders if not holds_annotations(name))
    yield lambda image: set(near) <= set(image.folders)
    # A table that names no split labels the training images.
    yield lambda image: role_of(split_among(image.folders)) == "train"
    yield lambda image: any(map(wraps_images, image.folders))
    yield lambda image: image.folders == beside.folders
