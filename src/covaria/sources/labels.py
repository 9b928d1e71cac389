"""What a label says: its spellings, and its place among the known class names."""

import logging
import os
import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from decimal import Decimal
from difflib import get_close_matches
from typing import Any

import numpy as np

from covaria.arrays import Array, to_numpy
from covaria.errors import CovariaError, require
from covaria.files.tables.table import cell_text

_LISTED = 3
_NUMBER = re.compile(r"[-+]?\d{1,40}([.,]\d{1,40})?([eE][-+]?\d{1,2})?", re.ASCII)
_ONE_OR_A_THOUSAND = re.compile(r"[1-9]\d{0,2}[.,]000")
_PADDED = re.compile(r"0\d")
# pandas turns a column of whole numbers into floats as soon as one is missing.
_WHOLE_FLOAT = re.compile(r"(-?(?:0|[1-9]\d*))[.,]0")
# How pandas and spreadsheets print a missing value. Nobody names a class so.
_NEVER_A_CLASS = frozenset({"", "nan", "NaN", "<NA>", "#N/A"})
# Other spellings of a missing value, which may also be names: North America, or "no defect".
_PERHAPS_A_CLASS = frozenset({"na", "n/a", "none", "null"})
_NEAR_MISS = 0.8  # difflib's ratio: one wrong letter in five
_LONGEST_COMPARED = 100


class ClassIndex(dict[str, int]):
    """Each class's position by name. An unknown name is an error that names the closest one.

    Letter case, spacing, underscores for spaces and Unicode form may differ, and a
    number may be written as a spreadsheet rewrites it (7 or 7.0 for 007), where that leaves only
    one class.
    """

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__((name, position) for position, name in enumerate(classes))
        self.classes = classes
        self._by_spelling = _unique_keys(classes, loose)
        self._by_value = _unique_keys(classes, number_in)

    def find(self, name: str) -> int | None:
        """The position, or None for an unknown name."""
        position = self.get(name)
        if position is None:
            position = self._by_spelling.get(loose(name))
        if position is None:
            position = self._by_value.get(number_in(name))
            # A spreadsheet drops leading zeros. Nothing turns 007 into 07.
            if position is not None and all(map(_PADDED.match, (name, self.classes[position]))):
                return None
        return position

    def is_missing(self, name: str) -> bool:
        """Whether a label is empty, or is a word for a missing value that names no class."""
        return reads_as_missing(name) and self.find(name) is None

    def closest(self, name: str) -> str:
        """The known name that is spelled most alike."""
        return self.near_miss(name, 0) or self.classes[0]

    def near_miss(self, name: str, least_ratio: float = _NEAR_MISS) -> str | None:
        """The known name of which this may be a misspelling."""
        known = {loose(known)[:_LONGEST_COMPARED]: known for known in self.classes}
        spelling = loose(name)[:_LONGEST_COMPARED]
        close = get_close_matches(spelling, known, n=1, cutoff=least_ratio)
        swapped = (other for other in known if len(other) == len(spelling) > 2 and not close)
        close += [other for other in swapped if sorted(other) == sorted(spelling)]
        return known[close[0]] if close else None

    def __missing__(self, name: str) -> int:
        position = self.find(name)
        require(name.strip() or position is not None, "a label is empty")
        if position is None:
            raise CovariaError(f"unknown class {name!r}; the closest is {self.closest(name)!r}")
        self[name] = position
        return position


def _unique_keys(classes: Sequence[str], key_of: Callable[[str], Hashable]) -> dict[Hashable, int]:
    keys = [key_of(name) for name in classes]
    uses = Counter(keys)
    return {key: at for at, key in enumerate(keys) if uses[key] == 1 and key is not None}


def reads_as_missing(label: str) -> bool:
    """Whether a label is empty, or is some program's word for a missing value."""
    return label.strip() in _NEVER_A_CLASS or label.strip().casefold() in _PERHAPS_A_CLASS


def number_in(label: str) -> Decimal | None:
    """The number that a label spells, or None."""
    text = label.strip()
    is_number = _NUMBER.fullmatch(text) and not _ONE_OR_A_THOUSAND.fullmatch(text)
    return Decimal(text.replace(",", ".")) if is_number else None


def whole_number_in(label: str) -> int | None:
    """The whole number that a label spells, as 7, 7.0 or 7e+00 do. 007 is a name."""
    number = None if _PADDED.match(label.strip()) else number_in(label)
    return int(number) if number is not None and number == int(number) else None


def distinct_labels(labels: Any) -> tuple[Array, list[Any]]:
    """Labels of any shape as positions among their distinct values, and those values.

    They may be lists, arrays, tensors or pandas objects. A missing value becomes None.
    """
    import pandas

    if isinstance(labels, pandas.Series | pandas.Index) and labels.dtype != object:
        shape, flat = labels.shape, labels
    else:
        array = label_array(labels)
        shape, flat = array.shape, array.ravel()
    try:
        codes, distinct = pandas.factorize(flat)
    except TypeError:
        raise CovariaError("each example needs equally many labels") from None
    values = distinct.tolist()
    if codes.min(initial=0) < 0:  # pandas gives a missing value the code −1.
        codes = np.where(codes < 0, len(values), codes)
        values.append(None)
    return codes.reshape(shape), values


def label_array(labels: Any) -> Array:
    """Labels as an array in which text stays text and numbers stay numbers."""
    if hasattr(labels, "iloc") and labels.ndim == 1 and labels.dtype == object:
        labels = labels.tolist()  # Its cells may be lists or tensors.
    if isinstance(labels, Iterator):
        labels = list(labels)
    if isinstance(labels, list | tuple):
        first = labels
        while isinstance(first, list | tuple) and first:
            first = first[0]
        if not hasattr(first, "detach"):
            try:
                return np.array(labels, dtype=object)
            except ValueError:
                raise CovariaError("each example needs equally many labels") from None
    array = to_numpy(labels)
    if isinstance(array, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(array), np.array(None), array.data.astype(object))
    return array.astype(np.float32) if array.dtype == np.float16 else array


def class_names(labels: Any) -> list[str]:
    """The class that each of (n,) labels defines, or "" for a missing label.

    3, 3.0 and "3.0" are the class "3". None, NaN and "nan" are missing.
    """
    codes, values = distinct_labels(labels)
    require(codes.ndim == 1, f"labels must be (n,), not {codes.shape}")
    return np.array([class_name(value) for value in values], object)[codes].tolist()


def class_name(label: object) -> str:
    """`class_names` for one label."""
    text = composed(label_text(label)).strip()
    if text in _NEVER_A_CLASS:
        return ""
    return whole[1] if (whole := _WHOLE_FLOAT.fullmatch(text)) else text


def loose(name: str) -> str:
    """What is left of a name when differences of mere spelling are removed."""
    return " ".join(unicodedata.normalize("NFKC", name).replace("_", " ").split()).casefold()


def composed(name: str) -> str:
    """One form for names that look the same, as macOS and Windows write accents differently."""
    return unicodedata.normalize("NFC", name)


def tell_of_alike(classes: Sequence[str]) -> None:
    """Log the names that differ in mere spelling. It is no error: A and a may be two letters."""
    uses = Counter(map(loose, classes))
    if alike := sorted(name for name in classes if uses[loose(name)] > 1):
        logging.getLogger("covaria").warning("Taken as different classes: %s.", listed(alike))


def listed(names: Iterable[str]) -> str:
    """The first few names for a message, and how many follow."""
    quoted = [repr(name) for name in names]
    rest = f" and {len(quoted) - _LISTED} more" if len(quoted) > _LISTED else ""
    return ", ".join(quoted[:_LISTED]) + rest


def file_text(name: str) -> str:
    """A file name that UTF-8 can hold."""
    return os.fsencode(name).decode(errors="backslashreplace")


def label_text(label: object) -> str:
    """A label from an array as text. 3, 3.0 and b"3" are all "3", and a missing one is ""."""
    return str(label) if isinstance(label, str) else cell_text(label)
