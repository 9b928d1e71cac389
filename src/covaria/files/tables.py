"""CSV tables that are safe to open in a spreadsheet, and readable after it saves them."""

import csv
import io
import math
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from covaria.errors import CovariaError, require
from covaria.files.names import as_unicode, from_unicode
from covaria.files.writing import PathLike

# A spreadsheet runs a cell that starts with one of these signs. An apostrophe makes it text.
# Text that already has apostrophes there gets one more, so that reading undoes it exactly.
_FORMULA = re.compile(r"'*\s*[=+\-@]")
_DELIMITERS = ",;\t"
_SAMPLE_ROWS = 50
_SAMPLE_CHARACTERS = 2_000_000


def write_table(path: PathLike, rows: Iterable[Sequence[object]]) -> None:
    """Write rows, header included, as UTF-8 CSV. None and NaN become empty cells."""
    with Path(path).open("w", encoding="utf-8", newline="") as file:
        csv.writer(file, lineterminator="\n").writerows(map(_cell, row) for row in rows)


def _cell(value: object) -> object:
    if isinstance(value, str):
        return as_unicode("'" + value if _FORMULA.match(value) else value)
    return None if isinstance(value, float) and math.isnan(value) else value


def cell_text(cell: str) -> str:
    """The text that `write_table` was given for a cell."""
    return from_unicode(cell[1:] if cell.startswith("'") and _FORMULA.match(cell) else cell)


def read_text(path: PathLike) -> str:
    """A UTF-8 file's text, without its byte-order mark."""
    try:
        return Path(path).read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise CovariaError(f"cannot read {path}: it is not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise CovariaError(f"cannot read {path}: {error.strerror}") from error


def read_table(path: PathLike) -> list[list[str]]:
    """The rows of a comma, semicolon or tab separated file, without the blank ones."""
    text = read_text(path)
    try:
        reader = csv.reader(io.StringIO(text), delimiter=delimiter_of(text))
        rows = [list(map(cell_text, row)) for row in reader if "".join(row).strip()]
    except csv.Error as error:
        raise CovariaError(f"cannot read {path} as a table: {error}") from error
    require(rows, f"{path} is empty")
    return rows


def delimiter_of(text: str) -> str:
    """The delimiter that splits the most of the first rows into equally many cells."""
    lines = text[:_SAMPLE_CHARACTERS].split("\n", _SAMPLE_ROWS)[:_SAMPLE_ROWS]

    def agreeing_rows(delimiter: str) -> tuple[int, bool]:
        try:
            widths = [len(row) for row in csv.reader(lines, delimiter=delimiter) if len(row) > 1]
        except csv.Error:  # With the wrong delimiter, a long row is one overlong cell.
            widths = []
        # On a tie the comma loses: it may be a decimal comma.
        return max(map(widths.count, widths), default=0), bool(widths) and delimiter != ","

    return max(_DELIMITERS, key=agreeing_rows)
