"""Finding a user's label among the known class names."""

import logging
import os
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

import numpy as np

from covaria.errors import CovariaError, require

_LISTED = 3


class ClassIndex(dict[str, int]):
    """Each class's position by name. An unknown name is an error that names the closest one.

    Letter case, outer spaces, underscores for spaces and Unicode composition may differ, where
    that leaves only one class.
    """

    def __init__(self, classes: Sequence[str]) -> None:
        super().__init__((name, position) for position, name in enumerate(classes))
        self.classes = classes
        keys = [loose(name) for name in classes]
        uses = Counter(keys)
        self._by_key = {key: position for position, key in enumerate(keys) if uses[key] == 1}

    def find(self, name: str) -> int | None:
        """The position, or None for an unknown name."""
        return self.get(name, self._by_key.get(loose(name)))

    def closest(self, name: str) -> str:
        """The known name that is spelled most alike."""
        names = {loose(known): known for known in self.classes}
        return names[get_close_matches(loose(name), names, n=1, cutoff=0)[0]]

    def __missing__(self, name: str) -> int:
        position = self.find(name)
        require(name.strip() or position is not None, "a label is empty")
        if position is None:
            raise CovariaError(f"unknown class {name!r}; the closest is {self.closest(name)!r}")
        self[name] = position
        return position


def loose(name: str) -> str:
    """What is left of a name when differences of mere spelling are removed."""
    return composed(name).replace("_", " ").strip().casefold()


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
    """A label from an array as a class name. 3, 3.0 and b"3" are all "3"."""
    if isinstance(label, bytes):
        return label.decode(errors="backslashreplace")
    whole = isinstance(label, float | np.floating) and float(label).is_integer()
    return str(int(label) if whole else label)  # type: ignore[call-overload]
