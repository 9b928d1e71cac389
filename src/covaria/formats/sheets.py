"""Long tables of labels and numbers, as spreadsheets save them, read by NumPy's parser."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np

from covaria.errors import CovariaError, require
from covaria.features import Array
from covaria.formats.output import PathLike
from covaria.formats.tables import cell_text, delimiter_of, read_text

_SAMPLE_ROWS = 50
# 1.234 and 1,234 may be fractions, or thousands.
_GROUPED = re.compile(r"\s*[1-9]\d{0,2}([.,]\d{3})+\s*")


class Sheet:
    """A CSV file with a header, perhaps under a title and among blank rows.

    Attributes:
        header: The column titles.
        sample: The first rows below them.
    """

    def __init__(self, path: PathLike) -> None:
        text = read_text(path)
        self.path, self._stream, self._delimiter = path, io.StringIO(text), delimiter_of(text)
        # Where semicolons separate the cells, a point may separate thousands.
        self._doubtful_points = self._delimiter == ";" and "." in text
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

    def read(
        self, labels: Sequence[int], code: Callable[[str], int], numbers: Sequence[int] = ()
    ) -> tuple[Array, Array]:
        """The `labels` columns as (n, k) integers from `code`, and the `numbers` as (n, m)."""
        codes = _Codes(code)
        readers: dict[int, Callable[[str], float]] = dict.fromkeys(labels, codes.__getitem__)
        try:
            values = self._parse(readers, [*labels, *numbers])
        except ValueError:
            values = self._parse_with_care(readers, numbers)
        return values[:, : len(labels)].astype(np.intp), values[:, len(labels) :]

    def _parse(self, readers: dict[int, Callable[[str], float]], columns: list[int]) -> Array:
        """The quick way, for a tidy file. Every column is read, to notice rows of other lengths."""
        unused = set(range(len(self.header))) - set(columns)
        converters: dict[Any, Any] = readers | dict.fromkeys(unused, len)
        values = np.loadtxt(
            self._lines(),
            skiprows=self._header_line,
            delimiter=self._delimiter,
            quotechar='"',
            comments=None,
            converters=converters,
            ndmin=2,
        )
        numbers = values[:, columns[len(readers) :]]
        if values.shape[1] != len(self.header) or (self._doubtful_points and (numbers >= 1).any()):
            raise ValueError
        return values[:, columns]

    def _parse_with_care(
        self, readers: dict[int, Callable[[str], float]], numbers: Sequence[int]
    ) -> Array:
        """Pass over blank rows and repeated headers, read decimal commas, and name any fault."""
        decimals = _Decimals(self._doubtful_points)
        readers = readers | dict.fromkeys(numbers, decimals.read)
        width, values = len(self.header), []
        for line, row in self._rows(self._header_line):
            if row[0] == self.header[0] and row == self.header:
                continue
            try:
                if len(row) <= max(readers) or (len(row) > width and "".join(row[width:]).strip()):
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

    def _lines(self) -> io.StringIO:
        self._stream.seek(0)
        return self._stream

    def _rows(self, after_line: int) -> Iterator[tuple[int, list[str]]]:
        reader = csv.reader(self._lines(), delimiter=self._delimiter)
        try:
            for row in reader:
                if reader.line_num > after_line and "".join(row).strip():
                    yield reader.line_num, row
        except csv.Error as error:
            raise CovariaError(f"{self.path}, line {reader.line_num}: {error}") from error


def title_key(title: str) -> str:
    """A column title in lower case, without spaces and separators."""
    return re.sub(r"[\W_]", "", title.casefold())


class _Codes(dict[str, int]):
    """Asks for each distinct cell's code once. Later look-ups never enter Python."""

    def __init__(self, code: Callable[[str], int]) -> None:
        self._code = code

    def __missing__(self, cell: str) -> int:
        self[cell] = self._code(cell_text(cell))
        return self[cell]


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
