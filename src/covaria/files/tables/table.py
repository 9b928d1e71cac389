"""A table that has been read: its titles, and its columns as text or as numbers."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.files.tables.decimals import NUMBER, Decimals
from covaria.files.tables.headers import title_key
from covaria.files.tables.text import unescaped

if TYPE_CHECKING:
    import pandas

SAMPLE_ROWS = 50
_LIST_SEPARATOR = re.compile(r"[,\s]+")


class Table:
    """Columns under a header, without blank rows. A column is named by its position.

    Attributes:
        name: The file, for messages.
        header: The column titles.
        arrays: All arrays of a NumPy archive by title, even those that are no columns.
    """

    def __init__(
        self,
        name: str,
        header: Sequence[str],
        frame: "pandas.DataFrame",
        arrays: Mapping[str, Array] | None = None,
    ) -> None:
        """The index of `frame` counts the rows of the file from 0."""
        self.name = name
        self.header = list(header)
        self.arrays = dict(arrays or {})
        self._frame = frame

    def __len__(self) -> int:
        return len(self._frame)

    def __repr__(self) -> str:
        return f"Table({self.name!r}, {len(self)} rows, {len(self.header)} columns)"

    def column(self, titles: Iterable[str]) -> int | None:
        """The position of the first of these titles from `headers` that the table has."""
        keys = [title_key(title) for title in self.header]
        for title in titles:
            require(keys.count(title) < 2, f"{self.name} has two columns called {title!r}")
            if title in keys:
                return keys.index(title)
        return None

    def column_called(self, title: str) -> int:
        """The position of a column that the user has named."""
        exact = self.header.count(title) == 1
        column = self.header.index(title) if exact else self.column([title_key(title)])
        if column is None:
            raise CovariaError(f"{self.name} has no column {title!r}; it has {self.titles()}")
        return column

    def titles(self, columns: Iterable[int] | None = None, most: int = 8) -> str:
        """The first titles of some columns, or of all, for a message."""
        chosen = self.header if columns is None else [self.header[at] for at in columns]
        rest = f" and {len(chosen) - most} more" if len(chosen) > most else ""
        return ", ".join(map(repr, chosen[:most])) + rest

    def place(self, row: int) -> str:
        """Where a row stands in the file, such as "row 7"."""
        return f"row {self._frame.index[row] + 1}"

    def where(self, row: int) -> str:
        """The file and the place of a row, to start a message."""
        return f"{self.name}, {self.place(row)}"

    def sample(self, column: int) -> list[str]:
        """The first cells of a column that are not empty, as text."""
        cells = self._frame.iloc[:SAMPLE_ROWS, column].tolist()
        return [text for cell in cells if (text := cell_text(cell).strip())]

    def holds_numbers(self, column: int) -> bool:
        """Whether any of the column's first cells is a number."""
        if self._block(column) is not None:
            return False
        if self._frame.iloc[:, column].dtype.kind in "iuf":
            return True
        return any(map(NUMBER.fullmatch, self.sample(column)))

    def holds_lists(self, column: int) -> bool:
        """Whether the column's cells are lists, or the text of lists."""
        if self._block(column) is not None:
            return True
        cells = self._frame.iloc[:SAMPLE_ROWS, column].dropna().tolist()
        return bool(cells) and all(_is_list(cell) for cell in cells)

    def values(self, column: int) -> Array:
        """A column as the file holds it. Those of Parquet and JSON may hold bytes or records."""
        block = self._block(column)
        return self._cells(column).to_numpy() if block is None else block

    def coded(self, column: int) -> tuple[Array, list[str]]:
        """A column's distinct texts, and (n,) each row's position among them, which comes first.

        An empty cell is "". Spaces around a text are kept.
        """
        lists = f"{self.name}: the column {self.header[column]!r} must hold one value in each row"
        require(self._block(column) is None, lists)
        try:
            codes, distinct = self._cells(column).factorize()
        except (TypeError, NotImplementedError):
            raise CovariaError(lists) from None
        texts = [cell_text(cell) for cell in distinct.tolist()]
        if codes.min(initial=0) < 0:  # pandas gives a missing value the code −1.
            codes = np.where(codes < 0, len(texts), codes)
            texts.append("")
        return codes, texts

    def texts(self, column: int) -> Array:
        """(n,): a column as strings without outer spaces. An empty cell is ""."""
        codes, texts = self.coded(column)
        return np.array([text.strip() for text in texts], object)[codes]

    def numbers(self, columns: Sequence[int]) -> Array:
        """(n, m) float64: these columns, with NaN for an empty cell."""
        chosen = self._frame.iloc[:, list(columns)]
        if all(dtype.kind in "biuf" for dtype in chosen.dtypes):
            return chosen.to_numpy(np.float64, na_value=np.nan)
        decimals = self._decimals()
        values = np.empty((len(self), len(columns)), order="F")
        for at, column in enumerate(columns):
            if chosen.iloc[:, at].dtype.kind in "biuf":
                values[:, at] = chosen.iloc[:, at].to_numpy(np.float64, na_value=np.nan)
                continue
            codes, texts = self.coded(column)
            distinct = np.empty(len(texts))
            for code, text in enumerate(texts):
                try:
                    distinct[code] = decimals.read(text)
                except CovariaError as error:
                    row = int(np.argmax(codes == code))
                    raise CovariaError(f"{self.where(row)}: {error}") from None
            values[:, at] = distinct[codes]
        require(
            not decimals.doubtful(),
            f"{self.name}: {decimals.doubtful()!r} may be a fraction or thousands; "
            "save the numbers without thousands separators",
        )
        return values

    def vectors(self, column: int) -> Array:
        """(n, d): a column whose cells are lists of one length. Lists of text stay text."""
        cells = self.values(column)
        if cells.ndim > 1:
            return cells
        rows = [_listed(cell) for cell in cells]
        lengths = np.fromiter(map(len, rows), np.intp, len(rows))
        odd = int(np.argmax(lengths != lengths[0]))
        require(
            not odd,
            f"{self.where(odd)}: the list in {self.header[column]!r} has {lengths[odd]} values, "
            f"but the first has {lengths[0]}",
        )
        try:
            stacked = np.array(rows)
        except ValueError:
            raise CovariaError(f"{self.name}: {self.header[column]!r} holds nested lists") from None
        require(
            stacked.dtype.kind != "U" or "..." not in stacked[0],
            f"{self.where(0)}: the list in {self.header[column]!r} was cut short when it was saved",
        )
        return stacked

    def _cells(self, column: int) -> "pandas.Series":
        return self._frame.iloc[:, column]

    def _block(self, column: int) -> Array | None:
        """The column, if it is an archive's array with more than one value in each row."""
        array = self.arrays.get(self.header[column])
        return array if array is not None and array.size > len(array) else None

    def _decimals(self) -> Decimals:
        return Decimals({"."})


def cell_text(cell: Any) -> str:
    """A cell as text. A missing value is "", and 3.0 is "3"."""
    if isinstance(cell, str):
        return unescaped(cell)
    if isinstance(cell, bytes):
        return cell.decode(errors="backslashreplace")
    if isinstance(cell, float | np.floating) and float(cell).is_integer():
        return str(int(cell))
    text = str(cell)
    return "" if cell is None or text in ("nan", "<NA>", "NaT") else text


def _is_list(cell: object) -> bool:
    if isinstance(cell, str):
        return cell.startswith("[") and cell.endswith("]") and bool(_LIST_SEPARATOR.search(cell))
    return isinstance(cell, list | tuple | np.ndarray)


def _listed(cell: Any) -> Any:
    """A cell's values. Text is as Python or NumPy prints a list."""
    if not isinstance(cell, str):
        return cell if _is_list(cell) else []
    if quoted := re.findall(r"'([^']*)'|\"([^\"]*)\"", cell):
        return [single or double for single, double in quoted]
    words = [word for word in _LIST_SEPARATOR.split(cell.strip("[]")) if word]
    for kind in int, float:
        try:
            return [kind(word) for word in words]
        except ValueError:
            continue
    return words
