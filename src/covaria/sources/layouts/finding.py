"""From the name that a table or an annotation gives to the image that it means."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path

from covaria.errors import CovariaError
from covaria.files.folders import is_image
from covaria.sources.examples import Container
from covaria.sources.file_tree import File, FileTree, Parts, folder_tree
from covaria.sources.folders.usual_names import (
    holds_annotations,
    is_of_masks,
    wraps_images,
)
from covaria.sources.labels import composed
from covaria.sources.splits import Role, role_of, split_among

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
        if any(file and (file.archive or os.path.isfile(file.path)) for file in direct):  # noqa: PTH113
            return direct
        rows = list(zip(names, splits, labels or [""] * len(names), strict=True))
        found = [self.search(name, beside, split, label) for name, split, label in rows]
        if any(found):
            return found
        # Perhaps the names start with folders of the machine on which they were written.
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
            if self._numbered_anew and not split_among(end[:-1]):
                # A missing train/5.jpg is not test/5.jpg. Splits without folders lie in train.
                role = role_of(split) if role_of(split) in self._numbered_anew else "train"
                found = [image for image in found if _role(image) in (role, None)]
            if found:
                return found[0] if len(found) == 1 else _likeliest(found, name, beside, split)
        return None

    def _at(self, name: str, beside: File) -> File | None:
        name = name.replace("\\", "/")
        parts = tuple(posixpath.normpath(posixpath.join(*beside.folders, name)).split("/"))
        if beside.archive:  # Only the tree is asked, so no name leads out of the archive.
            return self._by_place.get(parts)
        return File(parts, beside.path.parent / name)  # Reading it will tell if it is missing.

    @cached_property
    def _tree(self) -> FileTree:
        source = self._source
        return folder_tree(source, _SEARCH_DEPTH) if isinstance(source, Path) else source

    @cached_property
    def _numbered_anew(self) -> set[Role]:
        """The splits that have folders, if their images mostly share names with the training's."""
        stems: dict[Role, set[str]] = defaultdict(set)
        for image in self._tree.images:
            if role := _role(image):
                stems[role].add(image.stem)
        training = stems.get("train", set())
        others = (names for role, names in stems.items() if role != "train")
        return set(stems) if any(2 * len(one & training) >= len(one) for one in others) else set()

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


def _likeliest(images: list[File], name: str, beside: File, split: str) -> File:
    """The one of several images that a name means, or an error."""
    near = {folder for folder in beside.folders if not holds_annotations(folder)}
    preferences: list[Callable[[File], bool]] = [
        lambda image: not any(map(is_of_masks, image.folders)),
        lambda image: split in image.folders,
        lambda image: _role(image) == role_of(split),
        lambda image: near <= set(image.folders),
        lambda image: _role(image) == "train",
        lambda image: any(map(wraps_images, image.folders)),
        lambda image: image.folders == beside.folders,
    ]
    for preferred in preferences:
        images = list(filter(preferred, images)) or images
    if len(images) > 1:
        hint = "its folder" if is_image(name) else "its folder and suffix"
        both = f"{images[0].path} or {images[1].path}"
        raise CovariaError(f"{beside.path}: {name!r} may be {both}; add {hint}")
    return images[0]


def _role(image: File) -> Role | None:
    return role_of(split_among(image.folders))
