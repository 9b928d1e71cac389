"""An HDF5 file of groups of arrays, which is only added to, and only if all goes well.

HDF5 crashes the process after a failed write, and h5py swallows Ctrl-C in its clean-up code. So
HDF5 is never told of a failure, and runs on a thread of its own, which no signal interrupts.
"""

import io
import shutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.files.drafts import WriteError, sole_writer
from covaria.files.replacing import FileKind, exists, require_replaceable
from covaria.files.writing import whole_file
from covaria.runtime.extras import import_extra

_FORMAT = "v110", "v110"  # HDF5 1.10's, which h5py 3 reads
_SMALL_BYTES = 4096


@dataclass(frozen=True)
class Group:
    """A group to write.

    Attributes:
        name: Its path in the file.
        arrays: Its datasets. One that is broadcast from a single value takes no room.
        attributes: For a dataset's name, or "." for the group, its attributes.
    """

    name: str
    arrays: Mapping[str, Array]
    attributes: Mapping[str, Mapping[str, object]] = field(default_factory=dict)


@contextmanager
def open_hdf5(path: Path) -> Iterator["Hdf5File"]:
    """Yield a new or existing file. What was added appears only if the block succeeds."""
    h5py = import_extra("h5py", "hloc")
    kind = FileKind("an HDF5 file", h5py.is_hdf5, verb="is not")
    require_replaceable(path, kind)
    with sole_writer(path), ExitStack() as publishing, ThreadPoolExecutor(1) as thread:
        file = Hdf5File(
            h5py, path, thread, lambda: publishing.enter_context(whole_file(path, kind))
        )
        try:
            file.open()
            yield file
            file.finish()
        finally:
            file.close()


@contextmanager
def read_hdf5(path: Path) -> Iterator["Hdf5File"]:
    """Yield an existing file, for reading only."""
    h5py = import_extra("h5py", "hloc")
    require(path.is_file(), f"{path} is missing")
    require(h5py.is_hdf5(path), f"{path} is not an HDF5 file")
    with ThreadPoolExecutor(1) as thread, closing(Hdf5File(h5py, path, thread, None)) as file:
        file.open()
        yield file


class Hdf5File:
    """Reads the original until something is added, and from then on a draft."""

    def __init__(
        self,
        h5py: Any,
        path: Path,
        thread: ThreadPoolExecutor,
        new_draft: Callable[[], Path] | None,
    ) -> None:
        self._h5py, self._path, self._thread, self._new_draft = h5py, path, thread, new_draft
        self._first_stamp = _stamp(path)
        self._file: Any = None
        self._draft: _ForgivingFile | None = None
        self._writer = _GroupWriter(h5py)

    def open(self) -> None:
        """Open the original, or start a draft where there is none."""
        if exists(self._path) and self._path.stat().st_size:
            self._file = self._run(lambda: self._h5py.File(self._path, "r"))
        else:
            self._start_draft()

    def read[T](self, reader: Callable[[Any], T]) -> T:
        """Return `reader(file)` for the `h5py.File`. The result must hold no h5py objects."""
        return self._run(lambda: reader(self._file))

    def add(self, groups: Sequence[Group], attributes: Mapping[str, object]) -> None:
        """Write new groups, and set attributes of the file."""
        if self._draft is None:
            self._start_draft()

        def write() -> None:
            self._file.attrs.update(attributes)
            for group in groups:
                self._writer.write(self._file, group)

        self._run(write)

    def overwrite(self, dataset: str, values: Array) -> None:
        """Give new values to a dataset, in the draft."""
        if self._draft is None:
            self._start_draft()
        self._run(lambda: self._file[dataset].write_direct(np.ascontiguousarray(values)))

    def finish(self) -> None:
        """Close the file, and check that its draft is whole and may replace it."""
        self._run(self._close_handles)
        require(
            self._draft is None or _stamp(self._path) == self._first_stamp,
            f"another program changed {self._path}, so nothing was added",
        )

    def close(self) -> None:
        """Close the file, whatever state it is in."""
        self._thread.submit(self._close_handles).exception()

    def _close_handles(self) -> None:
        file, self._file = self._file, None
        try:
            if file is not None:
                file.close()
        finally:
            if self._draft is not None:
                self._draft.close()

    def _start_draft(self) -> None:
        if self._new_draft is None:
            raise CovariaError(f"{self._path} is open for reading only")
        draft, has_original = self._new_draft(), self._file is not None
        self._run(self._close_handles)
        if has_original:
            shutil.copyfile(self._path, draft)
        self._draft = _ForgivingFile(draft, "r+" if has_original else "w+")

        def open_draft() -> None:
            self._file = self._h5py.File(self._draft, "r+" if has_original else "w", libver=_FORMAT)

        self._run(open_draft)

    def _run[T](self, work: Callable[[], T]) -> T:
        task = self._thread.submit(work)
        error = task.exception()
        if self._draft is not None and self._draft.failure is not None:
            raise WriteError(self._path, str(self._draft.failure.strerror))
        if isinstance(error, OSError | RuntimeError | KeyError):  # h5py's words for damage
            verb = "add to" if self._new_draft else "read"
            raise CovariaError(f"cannot {verb} {self._path}: {error}") from error
        return task.result()


class _GroupWriter:
    """h5py's create_group and create_dataset take several times as long on small arrays."""

    def __init__(self, h5py: Any) -> None:
        self._h5py, lists = h5py, h5py.h5p
        self._types = {code: h5py.h5t.py_create(np.dtype(code)) for code in "efilq"}
        self._space = lru_cache(h5py.h5s.create_simple)
        self._link = lists.create(lists.LINK_CREATE)
        self._link.set_char_encoding(h5py.h5t.CSET_UTF8)
        self._group = lists.create(lists.GROUP_CREATE)
        self._constants: dict[object, bytes] = {}
        self._large, self._small = (lists.create(lists.DATASET_CREATE) for _ in range(2))
        self._small.set_layout(h5py.h5d.COMPACT)  # The values go into the dataset's header.
        for settings in (self._group, self._large, self._small):
            settings.set_obj_track_times(False)  # One input then always gives the same bytes.

    def write(self, file: Any, group: Group) -> None:
        h5py = self._h5py
        created = self._create_group(file, group.name)
        for name, values in group.arrays.items():
            if values.size and not any(values.strides):
                self._write_constant(created, group.name, name, values)
                continue
            kind, space = self._types[values.dtype.char], self._space(values.shape)
            layout = self._small if 0 < values.nbytes <= _SMALL_BYTES else self._large
            dataset = h5py.h5d.create(created, name.encode(), kind, space, layout)
            dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.ascontiguousarray(values), kind)
        for name, attributes in group.attributes.items():
            h5py.Group(created)[name].attrs.update(attributes)

    def _create_group(self, file: Any, name: str) -> Any:
        """Parents that HDF5 1.14 creates by itself would hold the time of writing."""
        parent = name.rpartition("/")[0]
        if parent and parent not in file:
            self._create_group(file, parent)
        return self._h5py.h5g.create(file.id, name.encode(), self._link, self._group)

    def _write_constant(self, created: Any, group: str, name: str, values: Array) -> None:
        """A dataset that is never written reads as its fill value. Equal ones are links to it."""
        content = values.dtype.char, values.shape, values.item(0)
        if content in self._constants:
            created.links.create_hard(name.encode(), created, self._constants[content])
            return
        settings = self._large.copy()
        settings.set_fill_value(np.array(values.item(0), values.dtype))
        kind, space = self._types[values.dtype.char], self._space(values.shape)
        self._h5py.h5d.create(created, name.encode(), kind, space, settings)
        self._constants[content] = f"/{group}/{name}".encode()


class _ForgivingFile(io.FileIO):
    """Reports every write as done, and keeps the first failure."""

    failure: OSError | None = None

    def write(self, content: Any) -> int:
        rest = memoryview(content).cast("B")
        length = len(rest)
        try:
            while rest and self.failure is None:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return length

    def truncate(self, size: int | None = None) -> int:
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = self.failure or error
            return size or 0

    def close(self) -> None:
        try:
            super().close()
        except OSError as error:  # A network's disk may report only now that it is full.
            self.failure = self.failure or error


def _stamp(path: Path) -> tuple[int, int] | None:
    if not exists(path):
        return None
    status = path.stat()
    return status.st_size, status.st_mtime_ns
