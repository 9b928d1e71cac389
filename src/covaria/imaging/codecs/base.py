"""What every kind of image file offers: a header that is cheap to read, and then its pixels."""

import logging
from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Any, NamedTuple

from PIL import ExifTags, Image

from covaria.arrays import Array

MAX_PIXELS = 250_000_000
"""A larger image is refused from its header."""
TOO_LARGE = f"it has more than the limit of {MAX_PIXELS // 10**6} megapixels"
RAW_FILE = "it is a camera's raw file; develop it to TIFF or JPEG first"

# Without a handler, Python prints these libraries' remarks on files that are read rightly.
for _library in ("imagecodecs", "tifffile"):
    logging.getLogger(_library).addHandler(logging.NullHandler())


class Draft(NamedTuple):
    """The least that a caller needs. A format that can skip work by it may do so.

    Attributes:
        size: The smallest useful (width, height), as stored.
        grey: Whether colour will be thrown away.
    """

    size: tuple[int, int]
    grey: bool = False


class Decoded(NamedTuple):
    """A file's pixels, before they are turned upright.

    Attributes:
        pixels: (height, width) or (height, width, 1 to 4): grey or RGB, and perhaps an alpha that
            is not premultiplied. uint8 and uint16 use their whole range. No-data is masked.
        orientation: The EXIF code that remains to be applied.
        shrink: How many of the file's pixels lie along the side of one of these.
    """

    pixels: Array
    orientation: int | None
    shrink: int = 1


class ImageFile(ABC):
    """An open image file, of which only the header has been read.

    Attributes:
        format: Such as "JPEG".
        size: (width, height) as stored.
    """

    format: str
    size: tuple[int, int]

    @abstractmethod
    def exif(self) -> Image.Exif:
        """The EXIF tags. If they are damaged, this or any look-up may raise anything."""

    @abstractmethod
    def decode(self, draft: Draft | None = None) -> Decoded:
        """The pixels of the main picture."""

    def palette_indices(self) -> Array | None:
        """(height, width) as stored, if the file holds indices into a palette."""
        return None

    @property
    def orientation(self) -> int | None:
        """EXIF's code from 1 to 8, or None where it is missing or damaged."""
        with suppress(Exception):
            return valid_orientation(self.exif().get(ExifTags.Base.Orientation))
        return None

    @property
    def upright_size(self) -> tuple[int, int]:
        """(width, height) as a viewer shows it."""
        return self.size[::-1] if swaps_axes(self.orientation) else self.size


def valid_orientation(code: Any) -> int | None:
    """The code if EXIF defines it, or None."""
    return int(code) if code in range(1, 9) else None


def swaps_axes(orientation: int | None) -> bool:
    """Whether the stored rows are the viewer's columns."""
    return orientation in (5, 6, 7, 8)


def upright(pixels: Array, orientation: int | None) -> Array:
    """A view of stored pixels as a viewer shows them."""
    if swaps_axes(orientation):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels[:, ::-1] if orientation in (2, 3, 6, 7) else pixels


def exif_from(metadata: dict[str, Any]) -> Image.Exif:
    """The tags in a file's "exif" and "xmp" bytes, as Pillow combines them."""
    holder = Image.new("L", (1, 1))
    holder.info.update({key: metadata[key] for key in ("exif", "xmp") if metadata.get(key)})
    return holder.getexif()


def suits_pillow(size: tuple[int, int]) -> bool:
    """Whether Pillow opens an image of this size in silence. Its limit is the host program's."""
    return Image.MAX_IMAGE_PIXELS is None or size[0] * size[1] <= Image.MAX_IMAGE_PIXELS
