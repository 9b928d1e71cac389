"""Zip and tar archives, read in place."""

import posixpath
import re
import tarfile
import zipfile
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from covaria.errors import require
from covaria.runtime.progress import Progress, silent
from covaria.sources.containers.open_files import LARGEST_ITEM, FileContainer, reading

_SUFFIX = re.compile(r"\.(zip|tgz|tbz2?|txz|tar(\.(gz|bz2|xz))?)$", re.IGNORECASE)
_DRIVE = re.compile(r"^[A-Za-z]:/")
_MEGABYTE = 2**20
_TOO_LARGE = f"it unpacks to more than {LARGEST_ITEM // _MEGABYTE:,} MB"


class Member(NamedTuple):
    """An entry of an archive.

    Attributes:
        parts: Its path within the archive, which never goes upwards.
        position: What `fetch` takes, or None for a folder.
        problem: Why it must not be read, or "".
    """

    parts: tuple[str, ...]
    position: int | None
    problem: str = ""


def archive_stem(name: str) -> str | None:
    """A file's name without the suffix of an archive, or None if it has no such suffix."""
    match = _SUFFIX.search(name)
    return name[: match.start()] if match else None


def open_archive(path: Path, progress: Progress = silent) -> tuple[FileContainer, list[Member]]:
    """List a zip or tar file. Returns the container and its entries."""
    archive = _Zip(path) if path.suffix.lower() == ".zip" else _Tar(path)
    with reading(path):
        return archive, archive.members(progress)


class _Zip(FileContainer):
    def members(self, progress: Progress) -> list[Member]:
        with _zip_file(self.path) as archive:
            entries = _in_stored_order(archive)
        return [
            _member(entry.filename, None if entry.filename.endswith(("/", "\\")) else position)
            for position, entry in enumerate(entries)
        ]

    def _opened(self, path: Path, stack: ExitStack) -> Callable[[int], bytes]:
        archive = stack.enter_context(_zip_file(path))
        entries = _in_stored_order(archive)

        def fetch(position: int) -> bytes:
            require(entries[position].file_size <= LARGEST_ITEM, _TOO_LARGE)
            with archive.open(entries[position]) as member:
                return member.read(LARGEST_ITEM)

        return fetch


def _zip_file(path: Path) -> zipfile.ZipFile:
    try:  # macOS and Linux write names as UTF-8 without setting the flag that says so.
        return zipfile.ZipFile(path, metadata_encoding="utf-8")
    except UnicodeDecodeError:
        return zipfile.ZipFile(path)


def _in_stored_order(archive: zipfile.ZipFile) -> list[zipfile.ZipInfo]:
    return sorted(archive.infolist(), key=lambda entry: entry.header_offset)


class _Tar(FileContainer):
    """A compressed tar can only be read forwards: seeking back decompresses from the start."""

    def members(self, progress: Progress) -> list[Member]:
        self._spans: list[tuple[int, int]] = []  # each file's offset and size
        members, links = [], {}
        stage, megabytes = "Listing the archive, in MB", self.path.stat().st_size // _MEGABYTE
        with self.path.open("rb") as file, tarfile.open(fileobj=file) as archive:
            for entry in archive:
                progress(stage, min(file.tell() // _MEGABYTE, megabytes - 1), megabytes)
                if entry.isdir():
                    members.append(_member(entry.name, None))
                elif entry.issym() or entry.islnk():
                    start = posixpath.dirname(entry.name) if entry.issym() else ""
                    links[entry.name] = _member(posixpath.join(start, entry.linkname), None)
                elif entry.isfile():
                    problem = "it is stored as a sparse file" if entry.issparse() else ""
                    members.append(_member(entry.name, len(self._spans), problem))
                    self._spans.append((entry.offset_data, entry.size))
            _require_whole(archive)
        progress(stage, megabytes, megabytes)
        # A link stands for another member. It is never looked up on the disk.
        files = {one.parts: one.position for one in members if not one.problem}
        for name, target in links.items():
            position = None if target.problem else files.get(target.parts)
            problem = "it is a link to no file of the archive" if position is None else ""
            members.append(_member(name, position or 0, problem))
        return members

    def _opened(self, path: Path, stack: ExitStack) -> Callable[[int], bytes]:
        stream = stack.enter_context(tarfile.open(path)).fileobj  # noqa: SIM115

        def fetch(position: int) -> bytes:
            offset, size = self._spans[position]
            require(size <= LARGEST_ITEM, _TOO_LARGE)
            stream.seek(offset)
            return stream.read(size)

        return fetch


def _require_whole(archive: tarfile.TarFile) -> None:
    """tarfile takes a damaged header for the end, and would drop the later members in silence."""
    archive.fileobj.seek(archive.offset)
    # Reading to the end also makes a decompressor check its sum.
    while block := archive.fileobj.read(_MEGABYTE):
        if block.strip(b"\0"):
            raise tarfile.ReadError("it goes on after its last readable member")


def _member(name: str, position: int | None, problem: str = "") -> Member:
    # As tar and unzip do, an absolute name is taken to start at the archive's top.
    relative = _DRIVE.sub("", name.replace("\\", "/")).lstrip("/")
    parts = posixpath.normpath(relative).split("/")
    if ".." in parts:
        problem = "its path leads out of the archive"
    return Member(tuple(part for part in parts if part not in (".", "..")), position, problem)
