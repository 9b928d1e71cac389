"""A Parquet file with a column of image files, as Hugging Face writes it."""

import json
from bisect import bisect_right
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from itertools import accumulate
from pathlib import Path
from typing import TYPE_CHECKING, Any

from covaria.errors import require
from covaria.sources.containers.open_files import FileContainer, reading
from covaria.sources.containers.sequences import as_content
from covaria.sources.examples import Content

if TYPE_CHECKING:
    import pandas

# pandas puts a million rows in one group, so a group is streamed and never read whole.
_ROWS_AT_ONCE = 32
_BUFFER_BYTES = 2**20


class ParquetImages(FileContainer):
    """The images of one column, by row.

    Attributes:
        column: That column's title, or None if the file has no such column.
        class_names: For each column of class numbers, the names that the file gives them.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        with reading(path), _parquet_file(path) as file:
            schema = file.schema_arrow
        self.column = next((field.name for field in schema if _holds_files(field.type)), None)
        self.class_names = _class_names(schema.metadata or {})

    def other_columns(self) -> "pandas.DataFrame":
        """The columns of plain values, and under `column` each image's name, or None."""
        import pyarrow

        with reading(self.path), _parquet_file(self.path) as file:
            schema = file.schema_arrow
            plain = [field.name for field in schema if not _holds_files(field.type)]
            frame = file.read(plain).to_pandas(ignore_metadata=True)
            frame = frame.reindex(range(file.metadata.num_rows))
            stored = schema.field(self.column).type
            frame[self.column] = None
            if pyarrow.types.is_struct(stored) and stored.get_field_index("path") >= 0:
                names = file.read([f"{self.column}.path"]).flatten().column(0)
                frame[self.column] = names.to_pylist()
        return frame

    def _opened(self, path: Path, stack: ExitStack) -> Callable[[int], Content]:
        return _Cursor(stack.enter_context(_parquet_file(path)), str(self.column), path).fetch


class _Cursor:
    """Reads on within a group of rows, and jumps to any other group."""

    def __init__(self, file: Any, column: str, path: Path) -> None:
        self._file, self._column, self._folder = file, column, path.parent
        sizes = (file.metadata.row_group(at).num_rows for at in range(file.num_row_groups))
        self._group_starts = [0, *accumulate(sizes)]
        self._group, self._first_row = -1, 0
        self._batches: Iterator[Any] = iter(())
        self._cells: Any = ()

    def fetch(self, row: int) -> Content:
        group = bisect_right(self._group_starts, row) - 1
        if group != self._group or row < self._first_row:
            self._batches = self._file.iter_batches(
                _ROWS_AT_ONCE, [group], [self._column], use_threads=False
            )
            self._group, self._first_row, self._cells = group, self._group_starts[group], ()
        while row >= self._first_row + len(self._cells):
            self._first_row += len(self._cells)
            batch: Any = next(self._batches, None)
            require(batch is not None, "the file ends before its row")
            self._cells = batch.column(0)
        content = as_content(self._cells[row - self._first_row].as_py())
        return self._folder / content if isinstance(content, Path) else content


def _parquet_file(path: Path) -> Any:
    from pyarrow import parquet

    return parquet.ParquetFile(path, buffer_size=_BUFFER_BYTES, pre_buffer=False)


def _holds_files(kind: Any) -> bool:
    from pyarrow import types

    if types.is_struct(kind):
        return kind.get_field_index("bytes") >= 0
    return types.is_binary(kind) or types.is_large_binary(kind) or types.is_binary_view(kind)


def _class_names(metadata: dict[bytes, bytes]) -> dict[str, list[str]]:
    with suppress(KeyError, ValueError, TypeError, AttributeError):
        features = json.loads(metadata[b"huggingface"])["info"]["features"]
        return {
            title: feature["names"]
            for title, feature in features.items()
            if isinstance(feature, dict) and feature.get("_type") == "ClassLabel"
        }
    return {}
