"""The one table reader. A file's suffix says which format it has."""

import bz2
import gzip
import io
import json
import lzma
import zipfile
from collections.abc import Callable
from pathlib import Path, PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.files.npz import open_npz
from covaria.files.tables import headers
from covaria.files.tables.delimited import (
    DelimitedTable,
    header_row,
    without_blank_rows,
    without_repeated_header,
)
from covaria.files.tables.table import SAMPLE_ROWS, Table, cell_text
from covaria.files.tables.text import decoded, read_bytes
from covaria.files.writing import PathLike

if TYPE_CHECKING:
    import pandas

_DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
}
_BYTES_A_CODE = 3
_TEXT_SUFFIXES = (".csv", ".tsv", ".tab", ".txt")
_UNREAD = {
    ".xls": "save it as .xlsx or CSV",
    ".ods": "save it as .xlsx or CSV",
    ".pkl": "a pickle can run code; save it as Parquet or CSV",
    ".pickle": "a pickle can run code; save it as Parquet or CSV",
    ".pt": "a PyTorch file can run code; save its tensors with numpy.savez",
    ".pth": "a PyTorch file can run code; save its tensors with numpy.savez",
}


def is_table(path: PathLike) -> bool:
    """Whether a file is named as a table is."""
    name = PurePath(path)
    if name.suffix.lower() in (*_DECOMPRESSORS, ".zip"):
        name = name.with_suffix("")
    return name.suffix.lower() in (*_TEXT_SUFFIXES, *_READERS)


def read_table(
    source: "PathLike | pandas.DataFrame", content: bytes | None = None, *, header: bool = True
) -> Table:
    """Read CSV or TSV, Parquet, Feather, .xlsx, JSON, JSON lines, .npy or .npz, or a data frame.

    A file may be compressed, as in `table.csv.gz`. `book.xlsx#Results` names a sheet.

    Args:
        source: The file, or the data frame.
        content: The file's bytes, if it lies in an archive. `source` is then only its name.
        header: False if the first row of a CSV or a sheet is data. Its titles are then empty.

    Returns:
        A table with at least one row.
    """
    if hasattr(source, "iloc"):
        table = _from_frame("the data frame", source)
    else:
        table = _from_file(str(source), content, header)
    require(len(table) and table.header, f"{table.name} has no rows")
    return table


def _from_file(name: str, content: bytes | None, header: bool) -> Table:
    file, mark, sheet = name.rpartition(".xlsx#")
    names_sheet = mark and not Path(name).exists()
    path = PurePath(file + ".xlsx" if names_sheet else name)
    content = read_bytes(path) if content is None else content
    suffix = path.suffix.lower()
    try:
        if suffix in _DECOMPRESSORS:
            content, suffix = _DECOMPRESSORS[suffix](content), PurePath(path.stem).suffix.lower()
        elif suffix == ".zip":
            content, suffix = _only_member(name, content)
        require(suffix not in _UNREAD, f"cannot read {name}: {_UNREAD.get(suffix)}")
        if _READERS.get(suffix) is _read_workbook:
            return _read_workbook(name, content, header, sheet if names_sheet else None)
        if suffix == ".npy":
            return _read_array(name, content, header)
        if suffix in _READERS:
            return _READERS[suffix](name, content)
        return DelimitedTable(name, content, header)
    except (CovariaError, MemoryError):
        raise
    except Exception as error:  # Each library has errors of its own for a damaged file.
        reason = " ".join(str(error).split())[:120]
        if "allow_pickle" in reason:
            reason = "it holds Python objects; save text with .astype(str)"
        raise CovariaError(f"cannot read {name} as a {suffix} table: {reason}") from error


def _only_member(name: str, content: bytes) -> tuple[bytes, str]:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        files = [file for file in archive.namelist() if not file.startswith("__MACOSX/")]
        require(len(files) == 1, f"{name} must hold one table, but has {len(files)} files")
        return archive.read(files[0]), PurePath(files[0]).suffix.lower()


def _from_frame(name: str, frame: Any) -> Table:
    import pandas

    frame = pandas.DataFrame(frame)
    # Row numbers say nothing. Any other index is a column, as `to_csv` would write it.
    if any(frame.index.names) or frame.index.dtype.kind not in "iu":
        titles = [title or "" for title in frame.index.names]
        frame = frame.reset_index(allow_duplicates=True, names=titles)
    header = [cell_text(title) for title in frame.columns]
    return Table(name, header, frame.reset_index(drop=True))


def _read_parquet(name: str, content: bytes) -> Table:
    import pyarrow.parquet

    metadata = pyarrow.parquet.read_metadata(pyarrow.BufferReader(content))
    chunks = (
        map(metadata.row_group(0).column, range(metadata.num_columns)) if metadata.num_rows else ()
    )
    # Text that takes only a few bytes a row is stored as codes, which need not be spelt out.
    labels = [
        chunk.path_in_schema
        for chunk in chunks
        if chunk.physical_type == "BYTE_ARRAY"
        and "." not in chunk.path_in_schema
        and chunk.total_uncompressed_size < _BYTES_A_CODE * chunk.num_values
    ]
    file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content), read_dictionary=labels)
    return _from_frame(name, file.read().to_pandas())


def _read_feather(name: str, content: bytes) -> Table:
    import pandas

    return _from_frame(name, pandas.read_feather(io.BytesIO(content)))


def _read_json_lines(name: str, content: bytes) -> Table:
    import pandas

    lines = [line for line in decoded(content, name).split("\n") if line.strip()]
    try:
        records = json.loads("[" + ",\n".join(lines) + "]")
    except json.JSONDecodeError as error:
        raise CovariaError(f"{name}, row {error.lineno}: it is not JSON: {error.msg}") from None
    return _from_frame(name, pandas.DataFrame(records, dtype=object))


def _read_json(name: str, content: bytes) -> Table:
    """A list of records, a record of columns, or pandas' "split" and "table" forms."""
    import pandas

    try:
        data = json.loads(decoded(content, name))
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":  # Hugging Face writes JSON lines under this suffix.
            return _read_json_lines(name, content)
        raise
    if isinstance(data, dict) and "data" in data:
        frame = pandas.DataFrame(data["data"], data.get("index"), data.get("columns"), object)
    else:
        frame = pandas.DataFrame(data, dtype=object)
    if all(isinstance(row, str) and row.isdecimal() for row in frame.index):
        frame = frame.reset_index(drop=True)
    return _from_frame(name, frame)


def _read_workbook(
    name: str, content: bytes, header: bool = True, sheet: str | None = None
) -> Table:
    import pandas

    sheets = pandas.read_excel(
        io.BytesIO(content), None, header=None, dtype=object, na_filter=False, engine="openpyxl"
    )
    tables = {
        title: _from_sheet(name, cells, header)
        for title, cells in sheets.items()
        if not cells.empty and sheet in (None, title)
    }
    require(tables, f"{name} is empty" if sheet is None else f"{name}: no such sheet has cells")
    titled = [title for title, table in tables.items() if any(map(headers.is_known, table.header))]
    candidates = titled or list(tables)
    require(
        len(candidates) == 1,
        f"{name} has the sheets {', '.join(map(repr, candidates))}; "
        f"name one, as in '{name}#{candidates[0]}'",
    )
    return tables[candidates[0]]


def _from_sheet(name: str, cells: "pandas.DataFrame", header: bool) -> Table:
    cells = without_blank_rows(cells.loc[:, (cells != "").any()].fillna(""))
    if not header:
        return Table(name, [""] * cells.shape[1], cells)
    first_rows = [list(map(cell_text, row)) for row in cells[:SAMPLE_ROWS].to_numpy()]
    at = header_row(first_rows)
    body = without_repeated_header(cells[at + 1 :], first_rows[at])
    return Table(name, first_rows[at], body)


def _read_array(name: str, content: bytes, header: bool = True) -> Table:
    import pandas

    array = np.lib.format.read_array(io.BytesIO(content), allow_pickle=False)
    if array.ndim == 2 and array.dtype.kind == "U" and array.size and not header:
        return _from_sheet(name, pandas.DataFrame(array, dtype=object), header)
    return table_of_arrays(name, {"": array})


def _read_archive(name: str, content: bytes) -> Table:
    with open_npz(name, content) as archive:
        arrays = dict(archive)
    return table_of_arrays(name, arrays)


def table_of_arrays(name: str, arrays: dict[str, Array]) -> Table:
    """Each array, or each field of a record array, is a column."""
    import pandas

    if len(arrays) == 1 and (records := next(iter(arrays.values()))).dtype.names:
        arrays = {field: records[field] for field in records.dtype.names}
    arrays = {title: array for title, array in arrays.items() if array.ndim}
    require(arrays, f"{name} holds no array")
    rows = _row_count(arrays)
    columns = {title: array for title, array in arrays.items() if len(array) == rows}
    # An array with several values in each row stays in `arrays`, behind a column of row numbers.
    cells = [array.ravel() if array.size == rows else np.arange(rows) for array in columns.values()]
    frame = pandas.DataFrame(dict(enumerate(map(_for_pandas, cells))), copy=False)
    return Table(name, list(columns), frame, arrays)


def _row_count(arrays: dict[str, Array]) -> int:
    """The length of the largest array that is not a list of the classes."""
    data = [array for title, array in arrays.items() if title not in headers.CLASS_LIST]
    return len(max(data or arrays.values(), key=lambda array: array.size))


def _for_pandas(array: Array) -> Array:
    if array.dtype.kind == "S":
        return array.astype(object)
    return array.astype(np.float32) if array.dtype == np.float16 else array


_READERS: dict[str, Callable[[str, bytes], Table]] = {
    ".parquet": _read_parquet,
    ".pq": _read_parquet,
    ".feather": _read_feather,
    ".xlsx": _read_workbook,
    ".xlsm": _read_workbook,
    ".json": _read_json,
    ".jsonl": _read_json_lines,
    ".ndjson": _read_json_lines,
    ".npy": _read_array,
    ".npz": _read_archive,
}
