"""A result folder's record of its files, for those whose content does not tell who wrote them."""

import hashlib
import json
from collections.abc import Iterable
from pathlib import Path

from covaria.files.replacing import FileKind

RECORD_NAME = ".covaria-results.json"
_VERSION = 1

type Entries = dict[str, dict[str, str]]
"""For each file's name, the command that wrote it and the hash of its content."""


def read_record(folder: Path, part: str = "files") -> Entries:
    """The present "files", or the "replaced" ones of a run that was killed among its moves."""
    try:
        return parse_record((folder / RECORD_NAME).read_bytes(), part)
    except OSError:
        return {}


def parse_record(content: bytes, part: str = "files") -> Entries:
    """As `read_record`, from the record's bytes."""
    try:
        return {**json.loads(content)[part]}
    except (ValueError, KeyError, TypeError):
        return {}


def write_record(path: Path, **parts: Entries) -> None:
    """Write the parts that `read_record` gives back."""
    path.write_text(json.dumps({"version": _VERSION, **parts}))


def entries_of(folder: Path, names: Iterable[str], command: str) -> Entries:
    """The entries that these files have as results of the command."""
    return {name: _entry(folder / name, command) for name in names}


def recorded_kind(folder: Path, command: str) -> FileKind:
    """The kind of the files that the command wrote into the folder, and nobody changed since."""
    parts = read_record(folder), read_record(folder, "replaced")

    def recognises(path: Path) -> bool:
        name = path.relative_to(folder).as_posix()
        recorded = [part[name] for part in parts if name in part]
        return bool(recorded) and _entry(path, command) in recorded

    return FileKind("an unchanged result of this command", recognises, verb="is not")


def _entry(path: Path, command: str) -> dict[str, str]:
    with path.open("rb") as file:
        return {"kind": command, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
