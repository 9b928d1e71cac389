"""From files, folders and lists to named images, with their masks and pairs."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from covaria.errors import require
from covaria.files.folders import images_below
from covaria.files.replacing import exists
from covaria.files.tables import read_text
from covaria.files.writing import PathLike

DRAWING_SUFFIX = ".regions.png"
LIST_SUFFIXES = (".txt", ".lst", ".list")


@dataclass(frozen=True)
class Sources:
    """Images, each known by its whole path below one folder, so that no two names collide.

    Attributes:
        root: That folder.
        names: The paths from there, with slashes.
        single: Whether the user named one image file, and nothing else.
    """

    root: Path
    names: list[str]
    single: bool


def find_sources(
    inputs: Iterable[PathLike], root: PathLike | None = None, masks: PathLike | None = None
) -> Sources:
    """Gather image files, folder trees, and lists with one path a line.

    `root` is by default the deepest folder that holds them all. The paths in a list start from
    `root` if it is given, and otherwise from the list's folder. Masks and drawings that lie in
    a tree are not images.
    """
    given = [_absolute(path) for path in inputs]
    stated_root = None if root is None else _absolute(root)
    mask_path = None if masks is None else _absolute(masks)
    paths: list[Path] = []
    starts: set[Path] = set()  # folders that the user names, and so sees as part of the root
    for path in given:
        require(exists(path), f"cannot read {path}: no such file or folder")
        if path.is_dir():
            starts.add(path)
            paths += [found for found in images_below(path) if _is_data(found, path, mask_path)]
        elif path.suffix.lower() in LIST_SUFFIXES:
            start = stated_root or path.parent
            for number, line in _lines(path):
                image = _absolute(start / line)
                require(
                    exists(image) and image.is_file(), f"{path}, line {number}: no image {image}"
                )
                paths.append(image)
                if not Path(line).is_absolute():
                    starts.add(start)
        else:
            paths.append(path)
    require(paths, f"no images in {', '.join(map(str, given)) or 'an empty list'}")

    top = stated_root or Path(os.path.commonpath([*starts, *(path.parent for path in paths)]))
    for path in paths:
        require(path.is_relative_to(top), f"{path} is not below the root, {top}")
    names = [path.relative_to(top).as_posix() for path in dict.fromkeys(paths)]
    return Sources(top, names, single=len(given) == 1 and paths == given)


def mask_of(name: str, masks: PathLike | None) -> Path | None:
    """Return the one mask of all images, or from a folder a.jpg.png or a.png for a.jpg."""
    if masks is None:
        return None
    if not Path(masks).is_dir():
        return Path(masks)
    path = Path(masks, name)
    candidates = [Path(f"{path}.png"), path.with_suffix(".png"), path]
    found = next((mask for mask in candidates if exists(mask) and mask.is_file()), None)
    require(found, f"{name} has no mask: there is no {candidates[0]} or {candidates[1]}")
    return found


def read_pairs(path: PathLike) -> list[tuple[str, str]]:
    """Return two image names for each line, as hloc and COLMAP list them.

    A tab between them lets the names hold spaces.
    """
    pairs = []
    for number, line in _lines(Path(path)):
        names = line.split("\t" if "\t" in line else None)
        names = [name.strip() for name in names if name.strip()]
        require(
            len(names) == 2,
            f"{path}, line {number}: expected two names, without spaces or with a tab between them",
        )
        pairs.append((names[0], names[1]))
    require(pairs, f"{path} lists no pairs")
    return pairs


def _lines(path: Path) -> list[tuple[int, str]]:
    numbered = enumerate(map(str.strip, read_text(path).splitlines()), 1)
    return [(number, line) for number, line in numbered if line and not line.startswith("#")]


def _is_data(path: Path, folder: Path, masks: Path | None) -> bool:
    # Masks count only if they lie inside the tree, and not if the tree lies among them.
    subfolders = path.parents[: -len(folder.parts)]
    is_mask = masks == path or masks in subfolders
    return not (is_mask or path.name.endswith(DRAWING_SUFFIX))


def _absolute(path: PathLike) -> Path:
    # Not Path.resolve: a linked image keeps the name that the user gave it.
    return Path(os.path.abspath(path))  # noqa: PTH100
