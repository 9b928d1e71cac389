"""Which entries of a folder are images, and what becomes of those that cannot be used."""

import os
from dataclasses import dataclass
from pathlib import Path

from covaria.files.suffixes import IMAGE_SUFFIXES

_LITTER = frozenset(
    {"__macosx", "__pycache__", "@eadir", "$recycle.bin", "system volume information", "lost+found"}
    | {"recycler", "#recycle", "@recycle", "#snapshot", "@recently-snapshot"}
)


@dataclass(frozen=True)
class Skipped:
    """A file that was left out, and why."""

    path: Path
    reason: str


def list_folder(folder: Path) -> tuple[list[Path], list[Path]]:
    """A folder's images and subfolders by name, without hidden entries, litter or link loops."""
    with os.scandir(folder) as entries:
        kept = sorted(
            (entry.name, _is_folder(entry))
            for entry in entries
            if not entry.name.startswith(".") and entry.name.lower() not in _LITTER
            # Opening a pipe would wait for ever. A broken link stays, to be reported.
            if entry.is_symlink() or entry.is_file() or entry.is_dir()
        )
    files = [folder / name for name, is_folder in kept if not is_folder]
    folders = [folder / name for name, is_folder in kept if is_folder]
    return (
        [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES],
        [path for path in folders if not _leads_back(path)],
    )


def images_below(folder: Path) -> list[Path]:
    """The images of a folder and of all its subfolders."""
    images, folders = list_folder(folder)
    return images + [path for child in folders for path in images_below(child)]


def _is_folder(entry: os.DirEntry[str]) -> bool:
    # DirEntry.is_dir raises on a link that leads to itself.
    return Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()


def _leads_back(folder: Path) -> bool:
    return folder.is_symlink() and any(
        map(folder.samefile, (*folder.absolute().parents, *folder.parent.resolve().parents))
    )
