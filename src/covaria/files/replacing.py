"""The one rule for replacing files: a file gives way only to output of its own kind."""

import csv
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from covaria.errors import require


@dataclass(frozen=True)
class FileKind:
    """A kind of output, such as a projection or a drawing.

    Attributes:
        name: Its words in a message.
        recognises: Whether a file is of this kind. Raising `ValueError` or `OSError` means no.
        verb: What stands between another file's path and `name` when that file is refused.
    """

    name: str
    recognises: Callable[[Path], bool]
    verb: str = "exists and does not hold"


def require_replaceable(path: Path, kind: FileKind) -> None:
    """Check that `path` is free, or is a writable file that is empty or of this kind."""
    if not exists(path):
        return
    require(not path.is_dir(), f"cannot write {path}: it is a folder")
    require(
        path.is_file() and (path.stat().st_size == 0 or _is_of_kind(path, kind)),
        f"{path} {kind.verb} {kind.name}; move it, or choose another name",
    )
    # Renaming would replace it all the same, but the user has asked to keep it.
    require(os.access(path, os.W_OK), f"cannot write {path}: it is read-only")


def exists(path: Path) -> bool:
    """As `Path.exists`, but False for a name that is too long to exist."""
    return os.path.exists(path)  # noqa: PTH110


def text_kind(name: str, mark: str) -> FileKind:
    """The kind of the files that hold `mark` in their first few lines."""

    def recognises(path: Path) -> bool:
        with path.open("rb") as file:
            return mark.encode() in file.read(1024)

    return FileKind(name, recognises)


def _is_of_kind(path: Path, kind: FileKind) -> bool:
    try:
        return kind.recognises(path)
    except (ValueError, OSError, csv.Error):
        return False
