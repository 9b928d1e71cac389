"""Write results whole or not at all. Enter these contexts before long work, to fail early."""

import hashlib
import json
import os
import platform
import shutil
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeAlias

import psutil

from covaria.errors import CovariaError, require

PathLike: TypeAlias = str | os.PathLike[str]

_RECORD = ".covaria-results.json"
_RECORD_VERSION = 1
# Then the process's number, which means something on this machine only.
_DRAFTS = f".covaria-{zlib.crc32(platform.node().encode()):x}-"


@contextmanager
def whole_file(path: PathLike) -> Iterator[Path]:
    """Yield a draft path of the same name. If the block succeeds, the draft replaces `path`."""
    target = Path(path)
    require(not target.is_dir(), f"cannot write {path}: it is a folder")
    with draft_folder(target.parent) as drafts:
        yield drafts / target.name
        (drafts / target.name).replace(target)


@contextmanager
def result_folder(out: PathLike, kind: str, names: Iterable[str]) -> Iterator[Path]:
    """Yield a draft folder. If the block succeeds, its files called `names` move into `out`.

    A file in `out` gives way only if an earlier run of the same `kind` wrote it and nobody has
    changed it since. Such a file is removed if this run writes none of its name.
    """
    folder, names = Path(out), dict.fromkeys(names)
    with draft_folder(folder) as drafts:
        _require_replaceable(folder, kind, names)
        yield drafts
        replaced = _require_replaceable(folder, kind, names)
        recorded = _recorded(folder, "files")
        files = {name: entry for name, entry in recorded.items() if name not in names}
        written = [name for name in names if (drafts / name).exists()]
        files |= {name: _entry(drafts / name, kind) for name in written}
        for parent in {(folder / name).parent for name in written}:
            parent.mkdir(parents=True, exist_ok=True)
        # The record goes first and knows both sets, so that a run killed among the moves can
        # be repeated.
        record = {"version": _RECORD_VERSION, "files": files, "replaced": replaced}
        (drafts / _RECORD).write_text(json.dumps(record))
        (drafts / _RECORD).replace(folder / _RECORD)
        for name in set(names) - set(written):
            (folder / name).unlink(missing_ok=True)
        for name in written:
            (drafts / name).replace(folder / name)
        with suppress(OSError), whole_file(folder / _RECORD) as draft:
            draft.write_text(json.dumps({"version": _RECORD_VERSION, "files": files}))


def check_result_folder(out: PathLike, kind: str, names: Iterable[str]) -> None:
    """Raise what entering `result_folder` would raise, and change nothing."""
    with draft_folder(Path(out)):
        _require_replaceable(Path(out), kind, list(names))


def json_text(value: object) -> str:
    """Plain data as indented JSON, with null for NaN."""
    defined = json.loads(json.dumps(value), parse_constant=lambda _: None)
    return json.dumps(defined, indent=2, ensure_ascii=False) + "\n"


@contextmanager
def draft_folder(folder: Path) -> Iterator[Path]:
    """A hidden folder inside `folder`, so that moving a draft into place is one rename.

    Those that killed runs left there are removed.
    """
    require(folder.is_dir() or not folder.exists(), f"cannot write into {folder}: it is a file")
    with ExitStack() as stack:
        try:
            missing = [path for path in (folder, *folder.parents) if not path.exists()]
            stack.callback(_remove_if_empty, missing)
            folder.mkdir(parents=True, exist_ok=True)
            _remove_abandoned_drafts(folder.absolute())
            prefix = f"{_DRAFTS}{os.getpid()}-"
            drafts = stack.enter_context(TemporaryDirectory(prefix=prefix, dir=folder))
        except OSError as error:
            raise CovariaError(f"cannot write into {folder}: {error.strerror}") from error
        yield Path(drafts)


@lru_cache  # Listing a folder again for each file that is written there would take quadratic time.
def _remove_abandoned_drafts(folder: Path) -> None:
    for path in folder.glob(f"{_DRAFTS}*-*"):
        number = path.name.removeprefix(_DRAFTS).partition("-")[0]
        if number.isdecimal() and not psutil.pid_exists(int(number)):
            shutil.rmtree(path, ignore_errors=True)


def _remove_if_empty(folders: list[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _require_replaceable(folder: Path, kind: str, names: Iterable[str]) -> dict[str, Any]:
    """Also returns the entries of the files that exist."""
    files, replaced = _recorded(folder, "files"), _recorded(folder, "replaced")
    present = {}
    for name in names:
        path = folder / name
        if path.exists():
            present[name] = _entry(path, kind) if path.is_file() else {}
            require(
                present[name] in (files.get(name), replaced.get(name)),
                f"{path} is not an unchanged result of this command; "
                "move it, or choose another folder",
            )
    return present


def _recorded(folder: Path, part: str) -> dict[str, Any]:
    try:
        return dict(json.loads((folder / _RECORD).read_bytes())[part])
    except (FileNotFoundError, ValueError, KeyError, TypeError):
        return {}


def _entry(path: Path, kind: str) -> dict[str, str]:
    with path.open("rb") as file:
        return {"kind": kind, "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
