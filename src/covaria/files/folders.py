"""The one walk through folders: what counts as data, and what becomes of unusable files."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from covaria.errors import CovariaError
from covaria.files.suffixes import IMAGE_SUFFIXES

_LITTER = frozenset(
    {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "lost+found"}
    | {"recycler", "#recycle", "@recycle", "#snapshot", "@recently-snapshot"}
    | {"thumbs.db", "desktop.ini"}
)


@dataclass(frozen=True)
class Skipped:
    """A file that was left out, and why."""

    path: Path
    reason: str


def is_litter(name: str) -> bool:
    """Whether a file or folder is hidden, or made by an operating system for its own use."""
    return name.startswith(".") or name.lower() in _LITTER


def suffix_of(name: str) -> str:
    """A file name's last suffix in lower case, such as ".jpg", or "" if it has none."""
    stem, dot, suffix = name.rpartition(".")
    return dot + suffix.lower() if stem else ""


def is_image(name: str) -> bool:
    """Whether a file is named as an image is."""
    return suffix_of(name) in IMAGE_SUFFIXES


def list_entries(folder: Path) -> tuple[list[str], list[str]]:
    """The sorted names of a folder's files and of its subfolders, without litter or link loops."""
    try:
        with os.scandir(folder) as entries:
            kept = sorted(
                (entry.name, _is_folder(entry))
                for entry in entries
                if not is_litter(entry.name)
                # Opening a pipe would wait for ever. A broken link stays, to be reported.
                if entry.is_symlink() or entry.is_file() or entry.is_dir()
            )
    except OSError as error:
        raise CovariaError(f"cannot read the folder {folder}: {error.strerror}") from error
    return (
        [name for name, is_folder in kept if not is_folder],
        [name for name, is_folder in kept if is_folder and not _leads_back(folder / name)],
    )


def list_folder(folder: Path) -> tuple[list[Path], list[Path]]:
    """A folder's images and its subfolders, as `list_entries` finds them."""
    files, folders = list_entries(folder)
    return [folder / name for name in files if is_image(name)], [folder / name for name in folders]


def walk(folder: Path, depth: int | None = None) -> Iterator[tuple[Path, list[str], list[str]]]:
    """Yield a folder and those below it, each with its `list_entries`.

    With `depth`, it is a search: it ends so many levels down, and passes by closed folders.
    """
    files, folders = list_entries(folder)
    yield folder, files, folders
    for name in folders:
        if depth is None:
            yield from walk(folder / name)
        elif depth and os.access(folder / name, os.R_OK | os.X_OK):
            yield from walk(folder / name, depth - 1)


def images_below(folder: Path) -> list[Path]:
    """The images of a folder and of all its subfolders."""
    return [place / name for place, files, _ in walk(folder) for name in files if is_image(name)]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    # DirEntry.is_dir raises on a link that leads to itself.
    return Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()


def _leads_back(folder: Path) -> bool:
    return folder.is_symlink() and any(
        map(folder.samefile, (*folder.absolute().parents, *folder.parent.resolve().parents))
    )
