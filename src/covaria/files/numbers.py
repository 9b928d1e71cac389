"""Text files that hold only numbers, read so that a fault can be traced to its line."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError
from covaria.files.tables import read_text


@dataclass(frozen=True)
class Numbers:
    """A file's numbers in order.

    Attributes:
        path: The file.
        values: All numbers, as float64.
        per_line: How many numbers each line of the file holds.
    """

    path: Path
    values: Array
    per_line: Array

    def line_of(self, position: int) -> int:
        """The line, counted from 1, that holds `values[position]`."""
        return int(np.searchsorted(self.per_line.cumsum(), position, side="right")) + 1

    def require(self, condition: object, position: int, message: str) -> None:
        """Unless the condition holds, raise an error that names the line of that position."""
        if not condition:
            raise CovariaError(f"{self.path}, line {self.line_of(position)}: {message}")


class _Floats(dict[str, float]):
    """Most words are a descriptor's bytes, which are looked up faster than they are parsed."""

    __missing__ = float


_FLOATS = _Floats((str(value), float(value)) for value in range(256))


def read_numbers(path: Path) -> Numbers:
    """Read numbers separated by white space. A `#` starts a comment."""
    rows = [np.empty(0)]
    for number, line in enumerate(read_text(path).splitlines(), 1):
        words = line.partition("#")[0].split()
        try:
            rows.append(np.fromiter(map(_FLOATS.__getitem__, words), np.float64, len(words)))
        except ValueError as error:
            word = str(error).partition(": ")[2][:40]
            raise CovariaError(f"{path}, line {number}: {word} is not a number") from None
    return Numbers(path, np.concatenate(rows), np.array([len(row) for row in rows[1:]], np.intp))
