"""Text files, and CSV cells that are safe to open in a spreadsheet."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError
from covaria.files.names import as_unicode, from_unicode
from covaria.files.writing import PathLike

# A spreadsheet runs a cell that starts with one of these signs. An apostrophe makes it text.
# Text that already has apostrophes there gets one more, so that reading undoes it exactly.
_FORMULA = re.compile(r"'*\s*[=+\-@]")


def write_table(path: PathLike, rows: Iterable[Sequence[object]]) -> None:
    """Write rows, header included, as UTF-8 CSV. None and NaN become empty cells."""
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(map(_escaped, row) for row in rows)


def write_matrix(path: PathLike, corner: str, names: Sequence[str], matrix: Array) -> None:
    """As `write_table`, for a square of numbers with names. Arrow prints them much faster."""
    import pyarrow
    import pyarrow.compute

    def as_arrow(values: Array) -> "pyarrow.Array":
        """`pyarrow.array` would import pandas, which takes longer than writing most matrices."""
        kind = pyarrow.from_numpy_dtype(values.dtype)
        return pyarrow.Array.from_buffers(kind, len(values), [None, pyarrow.py_buffer(values)])

    whole_row = as_arrow(np.array([0, len(names)], np.int32))
    comma = pyarrow.StringArray.from_buffers(
        1, pyarrow.py_buffer(np.array([0, 1], np.int32)), pyarrow.py_buffer(b",")
    )
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerow(map(_escaped, [corner, *names]))
        for name, row in zip(names, matrix, strict=True):
            cells = as_arrow(np.ascontiguousarray(row, np.float64)).cast(pyarrow.string())
            as_one_list = pyarrow.ListArray.from_arrays(whole_row, cells)
            [numbers] = pyarrow.compute.binary_join(as_one_list, comma).to_pylist()
            start = io.StringIO()
            csv.writer(start).writerow([_escaped(name), ""])
            file.write(start.getvalue().removesuffix("\r\n") + numbers + "\n")


def _escaped(value: object) -> object:
    if isinstance(value, str):
        return as_unicode("'" + value if _FORMULA.match(value) else value)
    return None if isinstance(value, float) and math.isnan(value) else value


def unescaped(cell: str) -> str:
    """The text that `write_table` was given for a cell."""
    text = cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell
    return from_unicode(text) if "\\" in text else text


def read_bytes(path: PathLike) -> bytes:
    """A file's content, or an error of one line."""
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise CovariaError(f"cannot read {path}: {error.strerror}") from error


def decoded(content: bytes, name: PathLike) -> str:
    """UTF-8 text without its byte-order mark. `name` is for the error."""
    try:
        return content.decode("utf-8-sig")
    except UnicodeDecodeError:
        raise CovariaError(f"cannot read {name}: it is not UTF-8 text; save it as UTF-8") from None


def read_text(path: PathLike) -> str:
    """A UTF-8 file's text, without its byte-order mark and with Unix line endings."""
    return decoded(read_bytes(path), path).replace("\r\n", "\n").replace("\r", "\n")
