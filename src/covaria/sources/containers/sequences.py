"""Images that are items of a Python object: an array, a list, or a data set."""

import os
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from covaria.errors import CovariaError, require
from covaria.imaging.reading import stored_pixels
from covaria.sources.examples import Container, Content

UNREADABLE_ITEM = OSError, SyntaxError, EOFError
"""What a data set raises when Pillow cannot open one of its files."""
# A data set that reads from one open file is seldom safe for threads.
_ONE_READER = threading.RLock()


class SequenceImages(Container):
    """`items[position]`, or `items[position][key]` where an item is a tuple or a record."""

    def __init__(self, items: Any, key: int | str | None = None) -> None:
        self._items, self._key = items, key

    def fetch(self, position: int) -> Content:
        with _ONE_READER:
            try:
                item = self._items[position]
                return as_content(item if self._key is None else item[self._key])
            except CovariaError:
                raise
            except UNREADABLE_ITEM as error:
                raise CovariaError(one_line(error)) from error


def as_content(image: Any) -> Content:
    """A path, a file's bytes, a Pillow image, a tensor, or Hugging Face's {"bytes", "path"}."""
    if isinstance(image, Mapping):
        image = image.get("bytes") or image.get("path")
    require(image is not None, "it holds no image")
    if isinstance(image, str | os.PathLike):
        return Path(image)
    if isinstance(image, bytes | bytearray | memoryview):
        return bytes(image)
    return stored_pixels(image)


def one_line(error: Exception) -> str:
    """Another library's error as the reason for skipping an item."""
    return " ".join(str(error).split()) or repr(error)
