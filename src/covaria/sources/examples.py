"""An example: one image, or one box of an image, wherever the image is stored."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError
from covaria.files.folders import suffix_of
from covaria.files.suffixes import RAW_SUFFIXES
from covaria.imaging.codecs.base import RAW_FILE
from covaria.imaging.decoding import (
    UnreadableImageError,
    decode_file,
    image_size,
    open_image,
)
from covaria.imaging.reading import read_rgb
from covaria.sources.boxes.box import Box

type Content = Path | bytes | Array
"""An image as `read_rgb` takes it: a file's path, a file's bytes, or pixels."""


class Container(ABC):
    """Holds many images that are no files of their own: an archive, a table or a sequence.

    Reading in the order of the positions is fast. Going back may mean reading from the start.
    """

    @abstractmethod
    def fetch(self, position: int) -> Content:
        """One item. Any thread may call this. A damaged item raises `CovariaError`."""


@dataclass(frozen=True, slots=True)
class Example:
    """One image, or one object in an image.

    Attributes:
        path: The image's file, or a name that looks like one, such as photos.zip/cat/1.jpg.
        label: The name of its class, or None if the source gives it none.
        split: Such as "train" or "val", or "" if the source has no splits.
        box: Where the object is, or None for the whole image.
        container: What holds the image, or None if `path` is a file.
        position: Its place in the container.
    """

    path: Path
    label: str | None = None
    split: str = ""
    box: Box | None = None
    container: Container | None = field(default=None, repr=False)
    position: int = field(default=0, repr=False)

    def content(self) -> Content:
        """The whole image as it is stored, whatever the box."""
        if self.container is None:
            return self.path
        # Bytes have no name, and only its name tells most raw files from their thumbnails.
        if suffix_of(self.path.name) in RAW_SUFFIXES:
            raise UnreadableImageError(str(self.path), RAW_FILE)
        return self.container.fetch(self.position)

    def image(self) -> Content:
        """The image or the inside of its box, for `read_rgb`, `extract` and the like.

        To read many examples, use `map_examples`, which passes through an archive only once.
        """
        content = self.content()
        return content if self.box is None else self.box.crop(*upright_pixels(content))


@dataclass(frozen=True, eq=False)
class Fetched:
    """An image out of its container, with all its boxes: what one worker needs, on any machine.

    Attributes:
        content: The image, or the reason why it could not be fetched.
        boxes: One for each of its examples; None stands for the whole image.
    """

    path: Path
    content: Content | str
    boxes: tuple[Box | None, ...]

    @classmethod
    def of(cls, examples: Sequence[Example]) -> Self:
        """Fetch the image that some examples share."""
        content: Content | str
        try:
            content = examples[0].content()
        except CovariaError as error:
            content = reason_of(error)
        return cls(examples[0].path, content, tuple(example.box for example in examples))

    def readable(self) -> Content:
        """The content. Raises if there is none."""
        if isinstance(self.content, str):
            raise UnreadableImageError(str(self.path), self.content)
        return self.content

    def cache_content(self) -> object:
        """Everything that decides the pixels of its examples."""
        return self.readable(), *(box and tuple(box) for box in self.boxes)

    def absolute(self) -> Self:
        """The same image for a process with another working directory."""
        if isinstance(self.content, Path):
            return replace(self, content=self.content.absolute())
        return self

    def byte_size(self) -> int:
        """How much there is to read."""
        if isinstance(self.content, Path):
            return self.content.stat().st_size if self.content.is_file() else 0
        return self.content.nbytes if isinstance(self.content, np.ndarray) else len(self.content)

    def pixel_count(self) -> int:
        """The image's area, from its header."""
        width, height = size_of(self.readable())
        return width * height


def by_image(examples: Sequence[Example]) -> list[list[int]]:
    """The examples' positions, grouped by image, with the images in the order of their storage."""
    containers: dict[Container | None, dict[object, list[int]]] = defaultdict(dict)
    for row, example in enumerate(examples):
        image = example.position if example.container else example.path
        containers[example.container].setdefault(image, []).append(row)
    return [
        rows
        for images in containers.values()
        for rows in sorted(images.values(), key=lambda rows: examples[rows[0]].position)
    ]


def size_of(content: Content) -> tuple[int, int]:
    """An image's upright (width, height), without decoding it."""
    if isinstance(content, np.ndarray):
        return content.shape[1], content.shape[0]
    return image_size(content)


def upright_pixels(content: Content) -> tuple[Array, int | None]:
    """An image's pixels for `Box.crop`, and its file's EXIF orientation."""
    if isinstance(content, np.ndarray):
        return read_rgb(content), None
    pixels = decode_file(content)
    with open_image(content) as image:
        orientation = image.orientation
    # Only bytes have a fixed black and white. Otherwise each box would get a contrast of its own.
    return pixels if pixels.dtype == np.uint8 else read_rgb(pixels), orientation


def reason_of(error: CovariaError) -> str:
    """Why an image cannot be read, without its name."""
    return error.reason if isinstance(error, UnreadableImageError) else str(error)
