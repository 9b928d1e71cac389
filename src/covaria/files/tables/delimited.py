"""CSV and TSV as spreadsheets save them: any delimiter, a title, blank rows, decimal commas.

The first rows show the file's form. pandas then reads all of it.
"""

import csv
import io
import re
import warnings
from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np

from covaria.errors import CovariaError, require
from covaria.files.tables import headers
from covaria.files.tables.decimals import NOT_A_NUMBER, NUMBER, Decimals, decimal_mark
from covaria.files.tables.table import SAMPLE_ROWS, Table
from covaria.files.tables.text import decoded, unescaped

if TYPE_CHECKING:
    import pandas

_DELIMITERS = ",;\t|"
_MOST_TITLE_ROWS = 10
_PARSED_WORDS = "true", "false", "inf", "infinity", "nan"


def header_row(rows: Sequence[Sequence[str]]) -> int:
    """Which of a file's first rows is the header. Those above it are a title."""
    # A title fills few cells. The header fills as many as the rows do, its corner aside.
    filled = [sum(bool(cell.strip()) for cell in row[1:]) for row in rows]
    usual = sorted(filled)[len(filled) // 2]
    first_full = next(at for at, count in enumerate(filled) if count >= usual)
    # Known titles are better evidence, as a title may have a comma, and a header empty cells.
    known = [sum(map(headers.is_known, set(row))) for row in rows[:_MOST_TITLE_ROWS]]
    if any(known[first_full : first_full + 1]):
        known = known[:first_full]  # Below a header, a class may be called "top" or "file".
    return next((at for at, count in enumerate(known) if count > 1), first_full)


class DelimitedTable(Table):
    """Labels are read as text, so that 007 stays 007, and fractions as numbers, for speed."""

    def __init__(self, name: str, content: bytes, has_header: bool) -> None:
        self.name = name
        if not content.isascii():
            decoded(content, name)
        require(b"\0" not in content, f"cannot read {name}: it is not UTF-8 text; save it as UTF-8")
        self._content = content.removeprefix(b"\xef\xbb\xbf")
        self._delimiter = max(_DELIMITERS, key=self._agreeing_rows)
        if not self._agreeing_rows(self._delimiter)[0] and self._is_spaced():
            self._delimiter = " "

        filled = ((at, row) for at, row in enumerate(self._records()) if "".join(row).strip())
        first_rows = dict(islice(filled, SAMPLE_ROWS))
        require(first_rows, f"{name} is empty")
        numbers, rows = list(first_rows), list(first_rows.values())
        if has_header:
            at = header_row(rows)
            titles, sample = rows[at], rows[at + 1 :]
            self._skipped_records = numbers[at] + 1
            # numpy.savetxt writes the header as a comment.
            if self._delimiter == " " and titles[0] == "#":
                titles = titles[1:]
            elif titles[0].startswith("# "):
                titles = [titles[0][2:], *titles[1:]]
        else:
            titles, sample = [""] * max(map(len, rows)), rows
            self._skipped_records = numbers[0]
        require(sample, f"{name} has no rows below its header")
        self._width = max(map(len, [titles, *sample]))
        self._numeric, self._decimal = self._numeric_columns(titles, sample)

        frame = without_blank_rows(self._parsed(_worded_columns(sample)))
        if has_header:
            frame = without_repeated_header(frame, titles)
        super().__init__(name, [unescaped(title) for title in titles], frame)
        require(len(frame), f"{name} has no rows below its header")
        self._drop_surplus_columns(has_header)

    def place(self, row: int) -> str:
        """The line on which a row starts."""
        records = self._reader(self._delimiter)
        try:
            for _ in islice(records, self._skipped_records + self._frame.index[row]):
                pass
        except csv.Error:
            return super().place(row)
        return f"line {records.line_num + 1}"

    def _cells(self, column: int) -> "pandas.Series":
        if column not in self._numeric:
            return self._frame.iloc[:, column]
        # It was read as numbers, but 1.10 and 1.1 may be two labels.
        return self._all_text.iloc[:, column]

    @cached_property
    def _all_text(self) -> "pandas.DataFrame":
        return self._read_csv(numeric=[]).loc[self._frame.index]

    def _decimals(self) -> Decimals:
        # Where semicolons separate the cells, a point may separate thousands.
        proven = self._decimal if self._numeric else None
        return Decimals({proven} if self._delimiter == ";" else {proven, "."})

    def _reader(self, delimiter: str) -> Any:
        lines = io.TextIOWrapper(io.BytesIO(self._content), "utf-8", newline="")
        return csv.reader(lines, delimiter=delimiter, skipinitialspace=True)

    def _records(self) -> Iterator[list[str]]:
        records = self._reader(self._delimiter)
        try:
            yield from records
        except csv.Error as error:
            raise CovariaError(f"{self.name}, line {records.line_num}: {error}") from error

    def _widths(self, delimiter: str) -> list[int]:
        try:
            return [len(row) for row in islice(filter(None, self._reader(delimiter)), SAMPLE_ROWS)]
        except csv.Error:  # With the wrong delimiter, a long row is one overlong cell.
            return []

    def _agreeing_rows(self, delimiter: str) -> tuple[int, bool]:
        """How many of the first rows the delimiter splits into equally many cells."""
        widths = [width for width in self._widths(delimiter) if width > 1]
        # On a tie the comma loses: it may be a decimal comma.
        return max(map(widths.count, widths), default=0), bool(widths) and delimiter in ";\t"

    def _is_spaced(self) -> bool:
        """Whether spaces separate the cells, as NumPy and WordNet write them."""
        widths = self._widths(" ")
        if self._content.startswith(b"# "):
            widths = widths[1:]
        return len(set(widths)) == 1 and widths[0] > 1

    def _numeric_columns(
        self, titles: Sequence[str], sample: Sequence[Sequence[str]]
    ) -> tuple[list[int], str]:
        """The columns of fractions or of row numbers, and the decimal mark."""
        numeric, marks = [], set()
        for column, title in enumerate(titles):
            cells = [cell for row in sample for cell in row[column : column + 1] if cell.strip()]
            if not cells or not all(map(NUMBER.fullmatch, cells)):
                continue
            own_marks = {mark for mark in map(decimal_mark, cells) if mark}
            key = headers.title_key(title)
            counts_rows = any(titles) and key in ("", *headers.ID)
            if counts_rows or (own_marks and not headers.is_known(title)):
                numeric.append(column)
                marks |= own_marks
        if self._delimiter == "," or (not marks and self._delimiter != ";"):
            return numeric, "."
        return (numeric, marks.pop()) if len(marks) == 1 else ([], ".")

    def _parsed(self, worded: Sequence[int]) -> "pandas.DataFrame":
        """The whole file. `worded` are the columns whose first cells are plainly text."""
        from pandas.errors import DtypeWarning, ParserError, ParserWarning

        try:
            return self._read_csv(self._numeric, worded)
        except (ParserError, ParserWarning) as error:
            widest = max(map(len, islice(self._records(), self._skipped_records, None)))
            if widest <= self._width:
                reason = str(error).strip().rpartition("error: ")[2]
                reason = "a quote is never closed" if "EOF inside" in reason else reason
                raise CovariaError(f"cannot read {self.name} as a table: {reason}") from None
            self._width = widest
        except DtypeWarning:  # Further down, pandas took some labels for numbers.
            worded = []
        except ValueError:
            # Some cell is no number. As text, it can be traced to its line if it is ever used.
            if not self._numeric:
                raise
            self._numeric = []
        return self._parsed(worded)

    def _read_csv(self, numeric: Sequence[int], worded: Sequence[int] = ()) -> "pandas.DataFrame":
        """Other columns are read as Python's strings. Left to itself, pandas has a faster way."""
        import pandas

        records = self._reader(self._delimiter)
        for _ in islice(records, self._skipped_records):
            pass
        lines = io.TextIOWrapper(io.BytesIO(self._content), "utf-8", newline="")
        body = io.BytesIO(self._content)
        body.seek(sum(len(line.encode()) for line in islice(lines, records.line_num)))
        columns = range(self._width)
        kinds: dict[int, type] = dict.fromkeys(set(columns) - set(worded), object)
        # Before 3.1, pandas gets a number's last digit wrong unless it is asked not to.
        is_exact = tuple(map(int, pandas.__version__.split(".")[:2])) >= (3, 1)
        precision = {} if is_exact else {"float_precision": "round_trip"}
        with warnings.catch_warnings():
            warnings.simplefilter("error", pandas.errors.ParserWarning)
            warnings.simplefilter("error", pandas.errors.DtypeWarning)
            return pandas.read_csv(
                body,
                sep=self._delimiter,
                decimal=self._decimal,
                header=None,
                names=columns,
                index_col=False,
                dtype=kinds | dict.fromkeys(numeric, np.float64),
                na_filter=bool(numeric),
                keep_default_na=False,
                na_values=dict.fromkeys(numeric, NOT_A_NUMBER) or None,
                skip_blank_lines=False,  # So that the index counts the file's records.
                skipinitialspace=True,
                **precision,
            )

    def _drop_surplus_columns(self, has_header: bool) -> None:
        """Cells beyond the header must be empty. So are those after a last delimiter."""
        titled = len(self.header)
        self.header += [""] * (self._width - titled)
        while len(self.header) > 1 and not self.header[-1].strip():
            last = len(self.header) - 1
            filled = ~blank(self._frame.iloc[:, last])
            if filled.any():
                require(
                    last < titled or not has_header,
                    f"{self.where(filled.argmax())}: it has {last + 1} cells, "
                    f"but the header has {titled}",
                )
                break
            self.header.pop()
        self._frame = self._frame.iloc[:, : len(self.header)]


def _worded_columns(sample: Sequence[Sequence[str]]) -> list[int]:
    """The columns whose first cell pandas cannot take for a number or for a truth value."""
    return [
        column
        for column, cell in enumerate(sample[0])
        if re.search(r"[^\d\s.,+eE-]", cell) and cell.strip(" +-").lower() not in _PARSED_WORDS
    ]


def blank(cells: "pandas.Series") -> Any:
    """(n,): which cells are empty."""
    return cells.isna().to_numpy() if cells.dtype.kind == "f" else _equal(cells, "")


def _equal(cells: "pandas.Series", text: str) -> Any:
    # NumPy compares Python's strings faster than pandas does.
    return cells.to_numpy() == text if cells.dtype == object else (cells == text).to_numpy(bool)


def without_blank_rows(frame: "pandas.DataFrame") -> "pandas.DataFrame":
    """The rows of text and numbers that have something in them."""
    candidates = frame
    for column in range(frame.shape[1]):
        candidates = candidates[blank(candidates.iloc[:, column])]
        if candidates.empty:
            return frame
    return frame.drop(candidates.index)


def without_repeated_header(frame: "pandas.DataFrame", titles: Sequence[str]) -> "pandas.DataFrame":
    """Files that were joined end to end repeat their header."""
    candidates = frame
    for column, title in enumerate(titles):
        cells = candidates.iloc[:, column]
        if title and cells.dtype.kind == "f":
            return frame
        candidates = candidates[_equal(cells, title)] if title else candidates
        if candidates.empty:
            return frame
    return frame.drop(candidates.index)
