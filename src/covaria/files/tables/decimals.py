"""Numbers written with a decimal point or a decimal comma."""

import math
import re

from covaria.errors import CovariaError

NUMBER = re.compile(r"\s*[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?\s*")
NOT_A_NUMBER = ("", "nan", "NaN", "NA", "N/A", "#N/A")
_THOUSANDS_SPACE = re.compile(r"(?<=\d)[\xa0\u202f'](?=\d{3})")
# 1.234 and 1,234 may be fractions, or thousands.
_GROUPED = re.compile(r"\s*[-+]?[1-9]\d{0,2}([.,]\d{3})+\s*")


def decimal_mark(cell: str) -> str | None:
    """The mark that this number proves to be the decimal one, if it proves any."""
    if not NUMBER.fullmatch(cell) or _GROUPED.fullmatch(cell):
        return None
    return next((mark for mark in ",." if mark in cell), None)


class Decimals:
    """Reads a file's numbers, and notes whether they settle which mark is the decimal one."""

    def __init__(self, settled: set[str | None]) -> None:
        """`settled` holds the marks that are known to be decimal ones."""
        self._settled = settled
        self._grouped: dict[str, str] = {}

    def read(self, cell: str) -> float:
        """The value, or NaN for an empty cell."""
        if cell.strip() in NOT_A_NUMBER:
            return math.nan
        cell = _THOUSANDS_SPACE.sub("", cell)
        try:
            value = float(cell.replace(",", ".").replace("−", "-"))
        except ValueError:
            raise CovariaError(f"{cell[:40]!r} is not a plain number") from None
        mark = "," if "," in cell else "."
        if mark in cell and mark not in self._settled:
            if _GROUPED.fullmatch(cell):
                self._grouped.setdefault(mark, cell)
            else:
                self._settled.add(mark)
        return value

    def doubtful(self) -> str | None:
        """A number whose mark no other number shows to be the decimal one."""
        unsettled = (cell for mark, cell in self._grouped.items() if mark not in self._settled)
        return next(unsettled, None)
