"""The files of a folder or of archives, in one list, so that every layout reads from both."""

from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, cast

from covaria.errors import CovariaError
from covaria.files.folders import is_image, is_litter, suffix_of, walk
from covaria.files.pictures import is_own_picture
from covaria.files.record import RECORD_NAME, parse_record, read_record
from covaria.files.tables.text import read_bytes
from covaria.runtime.progress import Progress, silent, tracked
from covaria.sources.boxes.box import Box
from covaria.sources.containers.archives import archive_stem, open_archive
from covaria.sources.examples import Container, Example, reason_of
from covaria.sources.listing import DRAWING_SUFFIX
from covaria.sources.splits import split_within

type Parts = tuple[str, ...]
"""The names of the folders that lead to a file or folder, and then its own."""


class File(NamedTuple):
    """A file on the disk, or a member of an archive.

    Attributes:
        parts: Its place in the tree.
        path: Where it is. For a member, that is the archive's path and then the member's.
    """

    parts: Parts
    path: Path
    archive: Container | None = None
    position: int = 0

    @property
    def name(self) -> str:
        """The last of its parts."""
        return self.parts[-1]

    @property
    def suffix(self) -> str:
        """In lower case, with the dot."""
        return suffix_of(self.name)

    @property
    def stem(self) -> str:
        """The name without its suffix."""
        return self.name[: len(self.name) - len(self.suffix)]

    @property
    def folders(self) -> Parts:
        """The place of its folder."""
        return self.parts[:-1]

    def read(self) -> bytes:
        """The whole content."""
        if self.archive is None:
            return read_bytes(self.path)
        try:
            return cast(bytes, self.archive.fetch(self.position))
        except CovariaError as error:
            raise CovariaError(f"cannot read {self.path}: {reason_of(error)}") from error

    def example(self, label: str | None, split: str, box: Box | None = None) -> Example:
        """An example that has this file as its image."""
        return Example(self.path, label, split, box, self.archive, self.position)


@dataclass(eq=False)
class FileTree:
    """The files below a root, by place, without litter and without Covaria's own output.

    Attributes:
        empty_folders: The folders that hold nothing at all.
        refused: The members of archives that must not be read, each with the reason.
        progress: Told of long work on the files.
    """

    root: Path
    files: list[File] = field(default_factory=list)
    empty_folders: list[Parts] = field(default_factory=list)
    refused: list[tuple[File, str]] = field(default_factory=list)
    progress: Progress = silent

    @cached_property
    def images(self) -> list[File]:
        """The files that are named as images are."""
        return [file for file in self.files if is_image(file.name)]

    def reading(self, files: Collection[File]) -> Iterator[File]:
        """Some annotation files `in_stored_order`, each reported as progress."""
        return tracked(in_stored_order(files), "Reading labels", len(files), self.progress)

    def with_suffix(self, *suffixes: str) -> list[File]:
        """The files that have one of these suffixes."""
        return [file for file in self.files if file.name.lower().endswith(suffixes)]


def folder_tree(root: Path, depth: int | None = None, progress: Progress = silent) -> FileTree:
    """The tree of a folder on the disk. `depth` is as in `walk`."""
    tree = FileTree(root, progress=progress)
    results: set[Path] = set()
    for folder, names, subfolders in walk(root, depth):
        place = folder.parts[len(root.parts) :]
        results.update(folder / name for name in read_record(folder))
        if not names and not subfolders:
            tree.empty_folders.append(place)
        for name in names:
            path = folder / name
            if not (results and path in results) and not _is_drawing(path):
                tree.files.append(File((*place, name), path))
    return tree


def _is_drawing(path: Path) -> bool:
    with suppress(OSError, ValueError):  # Reading it as an image will say what is wrong.
        return path.name.endswith(DRAWING_SUFFIX) or is_own_picture(path)
    return False


def archive_tree(path: Path, progress: Progress = silent) -> FileTree:
    """The tree of one archive."""
    tree = FileTree(path, progress=progress)
    _add_archive(tree, File((path.name,), path), is_alone=True)
    return _sorted(tree)


def with_archives_opened(tree: FileTree) -> FileTree:
    """A tree in which the members of each archive stand in its place."""
    opened = FileTree(tree.root, empty_folders=list(tree.empty_folders), progress=tree.progress)
    for file in tracked(tree.files, "Listing archives", len(tree.files), tree.progress):
        if archive_stem(file.name) is None:
            opened.files.append(file)
        else:
            _add_archive(opened, file, is_alone=False)
    return _sorted(opened)


def _add_archive(tree: FileTree, file: File, is_alone: bool) -> None:
    archive, members = open_archive(file.path, tree.progress if is_alone else silent)
    results = {
        (*parts[:-1], *name.split("/"))
        for parts, position, problem in members
        if parts[-1:] == (RECORD_NAME,) and position is not None and not problem
        for name in parse_record(File(parts, file.path.joinpath(*parts), archive, position).read())
    }
    members = [
        member
        for member in members
        if member.parts and not any(map(is_litter, member.parts))
        if member.parts not in results and not member.parts[-1].endswith(DRAWING_SUFFIX)
    ]
    tops = {member.parts[:-1][:1] for member in members if member.position is not None}
    start = () if is_alone else (*file.folders, *_folder_for(file.name, tops))
    filled = {member.parts[:-1] for member in members} | {parts[:-1] for parts in results}
    # Of members with one name, the last counts, as it would when they are unpacked.
    latest = {member.parts: member for member in members if not member.problem}
    for parts, position, problem in [*latest.values(), *(one for one in members if one.problem)]:
        if position is None:
            tree.empty_folders += [] if parts in filled or problem else [(*start, *parts)]
            continue
        member = File((*start, *parts), file.path.joinpath(*parts), archive, position)
        if not problem:
            tree.files.append(member)
        elif is_image(member.name):
            tree.refused.append((member, problem))


def _folder_for(archive_name: str, tops: set[Parts]) -> Parts:
    """Which folder, if any, one of several archives stands for. `tops` are the folders in it."""
    stem = archive_stem(archive_name) or ""
    if split := split_within(stem):  # such as train.zip and train-0001.tar
        return () if any(split_within(name) for top in tops for name in top) else (split,)
    return (stem,) if tops == {()} else ()  # cat.tar holds files, and part-1.tar holds classes.


def _sorted(tree: FileTree) -> FileTree:
    tree.files.sort(key=lambda file: (file.folders, file.name))
    return tree


def in_stored_order(files: Iterable[File]) -> Iterator[File]:
    """The files in the order in which reading them never goes back in an archive."""
    archives: dict[Container | None, list[File]] = {}
    for file in files:
        archives.setdefault(file.archive, []).append(file)
    for members in archives.values():
        yield from sorted(members, key=lambda file: file.position)
