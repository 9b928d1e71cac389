"""Image files as arrays of their own depth: upright, and grey or RGB with or without alpha."""

import io
import os
import struct
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO, TypeAlias, TypeVar

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from covaria.arrays import Array
from covaria.errors import CovariaError, require

FilePath: TypeAlias = str | os.PathLike[str]
Encoded: TypeAlias = FilePath | bytes | BinaryIO
"""An image file: its path, its bytes, or a binary file object."""
T = TypeVar("T")

VERSION = 2
"""Part of the cache's keys. Raise it when any file gives other pixels than before."""
MAX_PIXELS = 250_000_000
"""A larger image is refused from its header."""
DAMAGED = OSError, SyntaxError, ValueError, EOFError, TypeError, LookupError, struct.error
"""What Pillow raises on a damaged file."""
ON_OPENING: ContextVar[Callable[[int], None]] = ContextVar("ON_OPENING", default=lambda _: None)
"""Gets the number of pixels of each file that this thread opens, before it is decoded."""

_TOO_LARGE = f"it has more than the limit of {MAX_PIXELS // 10**6} megapixels"
_HEIC_SUFFIXES = (".heic", ".heif")


class UnreadableImageError(CovariaError):
    """An image file that cannot be read.

    Attributes:
        name: The file's path or name.
        reason: The cause, without the name.
    """

    def __init__(self, name: str, reason: str) -> None:
        super().__init__(name, reason)
        self.name, self.reason = name, reason

    def __str__(self) -> str:
        return f"cannot read {self.name}: {self.reason}"


def image_size(source: Encoded) -> tuple[int, int]:
    """The (width, height) that a viewer shows, from the file's header alone."""
    with open_image(source) as image:
        turned = image.format in ("JPEG", "MPO") and orientation_of(image) in (5, 6, 7, 8)
        return image.size[::-1] if turned else image.size


def decode_file(path: Encoded, at_least: int | None = None) -> Array:
    """The first page or frame of a file. With `at_least`, a JPEG may shrink to that side."""
    return decode_and_inspect(path, lambda _: None, at_least)[0]


def decode_and_inspect(
    path: Encoded, inspect: Callable[[Image.Image], T], at_least: int | None = None
) -> tuple[Array, T]:
    """`decode_file`, and what `inspect` finds in the open image before it is turned upright."""
    with open_image(path) as image:
        deep = _has_deep_colour(image)
        if at_least:
            image.draft(None, (at_least, at_least))
        found = inspect(image)
        return _upright(_deep_colour(image) if deep else _pixels(image), image), found


@contextmanager
def open_image(path: Encoded) -> Iterator[Image.Image]:
    """Open a file without decoding it. A failure in the block becomes one line that names it."""
    named = path if isinstance(path, str | os.PathLike) else getattr(path, "name", "the image")
    try:
        with _PILLOW_LIMIT.lifted(), _opened(path) as image:
            require(image.width * image.height <= MAX_PIXELS, _TOO_LARGE)
            ON_OPENING.get()(image.width * image.height)
            yield image
            return
    except UnidentifiedImageError:
        reason = "not an image in a known format"
        if Path(str(named)).suffix.lower() in _HEIC_SUFFIXES:
            reason = "the HEIC format is not supported; convert it to JPEG or PNG"
    except Image.DecompressionBombError:
        reason = _TOO_LARGE
    except DAMAGED as error:
        reason = getattr(error, "strerror", None) or str(error)
    raise UnreadableImageError(str(named), reason)


def _opened(path: Encoded) -> Image.Image:
    file = io.BytesIO(path) if isinstance(path, bytes) else path
    try:
        return Image.open(file)
    except UnidentifiedImageError:
        with suppress(SyntaxError):
            return _JpegWithoutResolution(file)  # type: ignore[arg-type]
        raise


class _JpegWithoutResolution(JpegImageFile):
    """Pillow does not recognise a JPEG whose EXIF resolution is empty."""

    def _read_dpi_from_exif(self) -> None:
        pass


def decode_pillow(image: Image.Image) -> Array:
    """The pixels of an open image, which stays as it is."""
    return _upright(_pixels(image), image)


def orientation_of(image: Image.Image) -> int | None:
    """EXIF's code from 1 to 8, or None where it is missing or damaged."""
    with suppress(*DAMAGED):
        code = image.getexif().get(ExifTags.Base.Orientation, 0)
        return int(code) if code in range(1, 9) else None
    return None


def _upright(pixels: Array, image: Image.Image) -> Array:
    # Not ImageOps.exif_transpose: it rewrites the EXIF data, and fails if any tag is damaged.
    image.load()  # A TIFF is turned as it loads, by Pillow and by OpenCV, and then loses the tag.
    orientation = orientation_of(image)
    if orientation in (5, 6, 7, 8):
        pixels = pixels.swapaxes(0, 1)
    if orientation in (3, 4, 7, 8):
        pixels = pixels[::-1]
    return pixels[:, ::-1] if orientation in (2, 3, 6, 7) else pixels


def _pixels(image: Image.Image) -> Array:
    if not image.mode.startswith(("I", "F")):
        if image.has_transparency_data:
            return np.asarray(image.convert("RGBA"))
        return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))
    # Pillow's conversions would clip these modes to a byte.
    pixels = np.asarray(image)
    if image.mode == "I" and pixels.min() >= 0 and pixels.max() < 2**16:
        pixels = pixels.astype(np.uint16)  # as a 16-bit PGM opens
    if "transparency" in image.info:
        pixels = np.where(pixels == image.info["transparency"], np.uint16(2**16 - 1), pixels)
    return pixels


def _has_deep_colour(image: Image.Image) -> bool:
    """Pillow keeps only the high byte of 16-bit colour, which leaves 4 bits of 12-bit data."""
    if image.mode not in ("RGB", "RGBA") or not getattr(image, "tile", None):
        return False
    layout = image.tile[0].args  # type: ignore[attr-defined]
    if image.format == "PPM":
        return isinstance(layout, tuple) and layout[-1] > 255
    return image.format in ("PNG", "TIFF") and ";16" in str(layout)


def _deep_colour(image: Image.Image) -> Array:
    import cv2

    file = image.fp  # type: ignore[attr-defined]
    file.seek(0)
    stored = cv2.imdecode(np.frombuffer(file.read(), np.uint8), cv2.IMREAD_UNCHANGED)
    if stored is None:
        raise CovariaError("its 16-bit colour is damaged or cannot be decoded")
    return stored[..., [2, 1, 0, 3][: stored.shape[2]]]


class _PillowLimit:
    """Pillow's own limit is lower, and global. It is ours only while Covaria reads a file."""

    def __init__(self) -> None:
        self._lock, self._readers = threading.Lock(), 0
        self._saved = Image.MAX_IMAGE_PIXELS

    @contextmanager
    def lifted(self) -> Iterator[None]:
        with self._lock:
            if not self._readers:
                self._saved, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, 2 * MAX_PIXELS
            self._readers += 1
        try:
            yield
        finally:
            with self._lock:
                self._readers -= 1
                if not self._readers:
                    Image.MAX_IMAGE_PIXELS = self._saved


_PILLOW_LIMIT = _PillowLimit()
