"""Long tables of labels and numbers, as spreadsheets save them."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import islice
from operator import itemgetter

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.files.tables.text import read_text
from covaria.files.tables.text import unescaped as cell_text
from covaria.files.writing import PathLike

_SAMPLE_ROWS = 50
# Shorter files are read by rows in less time than pandas takes to import.
_LONG_TEXT = 2_000_000
_LINE = re.compile(r".*\n|.+")
_NUMBER = re.compile(r"\s*[-+]?[\d.,]+(?:[eE][-+]?\d+)?\s*")
# 1.234 and 1,234 may be fractions, or thousands.
_GROUPED = re.compile(r"\s*[1-9]\d{0,2}([.,]\d{3})+\s*")


class Sheet:
    """A CSV file with a header, perhaps under a title and among blank rows.

    Attributes:
        header: The column titles.
        sample: The first rows below them.
    """

    def __init__(self, path: PathLike) -> None:
        self.path, self._text = path, read_text(path)
        self._delimiter = delimiter_of(self._text)
        first = list(islice(self._rows(0), _SAMPLE_ROWS))
        require(first, f"{path} is empty")
        # A title fills few cells. The header fills as many as the rows do, its corner aside.
        filled = [sum(bool(cell.strip()) for cell in row[1:]) for _, row in first]
        usual = max(1, sorted(filled)[len(filled) // 2])
        at = next((at for at, count in enumerate(filled) if count >= usual), 0)
        self._header_line, titles = first[at]
        self.header = [cell_text(title) for title in titles]
        self.sample = [[cell_text(cell) for cell in row] for _, row in first[at + 1 :]]
        require(self.sample, f"{path} has no rows below its header")

    def column(self, titles: Iterable[str]) -> int | None:
        """The position of the first of these titles, given in lower case without separators."""
        keys = list(map(title_key, self.header))
        return next((keys.index(title) for title in titles if title in keys), None)

    def holds_numbers(self, column: int) -> bool:
        """Whether any of the column's first cells is a number."""
        return any(_NUMBER.fullmatch(row[column]) for row in self.sample if column < len(row))

    def read(
        self, labels: Sequence[int], code: Callable[[str], int], numbers: Sequence[int] = ()
    ) -> tuple[Array, Array]:
        """The `labels` columns as (n, k) integers from `code`, and the `numbers` as (n, m)."""
        coded = cache(lambda cell: code(cell_text(cell)))
        if len(self._text) > _LONG_TEXT:
            # An untidy or faulty file is read again by rows, which can name the line.
            with suppress(ValueError):
                return self._read_columns(labels, coded, numbers)
        values = self._read_rows(labels, coded, numbers)
        return values[:, : len(labels)].astype(np.intp), values[:, len(labels) :]

    def read_texts(self, texts: Sequence[int], numbers: Sequence[int] = ()) -> tuple[Array, Array]:
        """As `read`, with the cells of the first columns as strings without outer spaces."""
        seen: dict[str, int] = {}
        codes, values = self.read(
            texts, lambda cell: seen.setdefault(cell.strip(), len(seen)), numbers
        )
        return np.array(list(seen), object)[codes], values

    def _read_columns(
        self, labels: Sequence[int], code: Callable[[str], int], numbers: Sequence[int]
    ) -> tuple[Array, Array]:
        import pandas

        commas = any("," in "".join(row[at : at + 1]) for row in self.sample for at in numbers)
        kinds = dict.fromkeys(range(len(self.header)), "S1")  # The cheapest, for unused columns.
        kinds |= dict.fromkeys(labels, "object") | dict.fromkeys(numbers, "float64")
        body = io.BytesIO(self._text.encode())
        for _ in range(self._header_line):
            body.readline()
        frame = pandas.read_csv(
            body,
            sep=self._delimiter,
            decimal="," if commas and self._delimiter != "," else ".",
            header=None,
            na_filter=False,
            dtype=kinds,
        )
        require(frame.shape[1] == len(self.header), "the rows do not fit the header")
        values = frame[list(numbers)].to_numpy(np.float64)
        settled = self._delimiter == "," or not numbers or ((values > 0) & (values < 1)).any()
        require(settled, "no number shows which mark is the decimal one")
        factors = (pandas.factorize(frame[at].to_numpy()) for at in labels)
        codes = [np.array(list(map(code, cells)))[rows] for rows, cells in factors]
        return np.transpose(codes), values

    def _read_rows(
        self, labels: Sequence[int], code: Callable[[str], int], numbers: Sequence[int]
    ) -> Array:
        """Pass over blank rows and repeated headers, read decimal commas, and name any fault."""
        # Where semicolons separate the cells, a point may separate thousands.
        decimals = _Decimals(doubtful_points=self._delimiter == ";")
        readers: dict[int, Callable[[str], float]] = dict.fromkeys(labels, code)
        readers |= dict.fromkeys(numbers, decimals.read)
        width, needed, values = len(self.header), max(readers) + 1, []
        for line, row in self._rows(self._header_line):
            if row[0] == self.header[0] and row == self.header:
                continue
            try:
                if len(row) < needed or (len(row) > width and "".join(row[width:]).strip()):
                    raise CovariaError(f"it has {len(row)} cells, but the header has {width}")
                values.append([reader(row[column]) for column, reader in readers.items()])
            except CovariaError as error:
                raise CovariaError(f"{self.path}, line {line}: {error}") from None
        require(values, f"{self.path} has no rows below its header")
        require(
            not decimals.doubtful(),
            f"{self.path}: {decimals.doubtful()!r} may be a fraction or thousands; "
            "save the numbers without thousands separators",
        )
        return np.array(values, np.float64)

    def _rows(self, after_line: int) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(
            map(itemgetter(0), _LINE.finditer(self._text)), delimiter=self._delimiter
        )
        try:
            for row in reader:
                if reader.line_num > after_line and "".join(row).strip():
                    yield reader.line_num, row
        except csv.Error as error:
            raise CovariaError(f"{self.path}, line {reader.line_num}: {error}") from error


def title_key(title: str) -> str:
    """A column title in lower case, without spaces and separators."""
    return re.sub(r"[\W_]", "", title.casefold())


class _Decimals:
    """Reads numbers with a decimal point or comma, and notes whether the file settles which."""

    def __init__(self, doubtful_points: bool) -> None:
        self._settled = set() if doubtful_points else {"."}
        self._grouped: dict[str, str] = {}

    def read(self, cell: str) -> float:
        try:
            value = float(cell.replace(",", "."))
        except ValueError:
            raise CovariaError(f"{cell!r} is not a plain number") from None
        mark = "," if "," in cell else "."
        if mark in cell and mark not in self._settled:
            if _GROUPED.fullmatch(cell):
                self._grouped.setdefault(mark, cell)
            else:
                self._settled.add(mark)
        return value

    def doubtful(self) -> str | None:
        """A number whose mark no other number shows to be the decimal one."""
        return next(
            (cell for mark, cell in self._grouped.items() if mark not in self._settled), None
        )


_DELIMITERS = ",;\t"
_SAMPLE_CHARACTERS = 2_000_000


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
