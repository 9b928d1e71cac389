"""Image files as arrays of their own depth. A file's content decides its format, not its name."""

import io
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO, TypeGuard

import numpy as np
from PIL import Image, UnidentifiedImageError

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.files.suffixes import RAW_SUFFIXES
from covaria.imaging.codecs.base import MAX_PIXELS, RAW_FILE, TOO_LARGE, Draft, ImageFile, upright
from covaria.imaging.codecs.jpeg import JpegFile
from covaria.imaging.codecs.pillow import PillowFile
from covaria.imaging.codecs.png import SIGNATURE, PngFile
from covaria.imaging.no_data import declared_no_data, with_no_data

type FilePath = str | os.PathLike[str]
type Encoded = FilePath | bytes | BinaryIO
"""An image file: its path, its bytes, or a binary file object."""

VERSION = 2
"""Part of the cache's keys. Raise it when any file gives other pixels than before."""

_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_JPEG_XL_MAGIC = (b"\xff\x0a", b"\0\0\0\x0cJXL ")
# Olympus, Panasonic, Fujifilm, Minolta and Sigma.
_RAW_MAGIC = (b"IIRO", b"IIRS", b"MMOR", b"IIU\0", b"FUJIFILM", b"\0MRM", b"FOVb")
_CANON_RAW_MARKS = (b"CR\x02\0", b"crx ")  # in bytes 8 to 11
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"hevx", b"mif1", b"msf1")
_GDAL_NO_DATA_TAG = 42113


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


def is_encoded(image: object) -> TypeGuard[Encoded]:
    """Whether an image argument is a file, in any of its forms."""
    if isinstance(image, Image.Image):
        return False
    return isinstance(image, str | os.PathLike | bytes) or hasattr(image, "read")


def image_size(source: Encoded) -> tuple[int, int]:
    """The (width, height) that a viewer shows, from the file's header alone."""
    with open_image(source) as file:
        return file.upright_size


def decode_file(source: Encoded | Image.Image, at_least: int | None = None) -> Array:
    """A file's main picture, upright. With `at_least`, a JPEG may shrink to that side.

    Returns:
        Grey or RGB, perhaps with alpha, in the file's own type. It is a masked array if the file
        declares pixels without data.
    """
    with open_image(source) as file:
        decoded = file.decode(Draft((at_least, at_least)) if at_least else None)
    pixels = decoded.pixels if np.ma.is_masked(decoded.pixels) else np.ma.getdata(decoded.pixels)
    if isinstance(source, Image.Image) and _GDAL_NO_DATA_TAG in getattr(source, "tag_v2", ()):
        declared = source.tag_v2[_GDAL_NO_DATA_TAG]  # type: ignore[attr-defined]
        pixels = with_no_data(pixels, declared_no_data(np.atleast_3d(pixels), declared))
    return upright(pixels, decoded.orientation)


@contextmanager
def open_image(source: Encoded | Image.Image) -> Iterator[ImageFile]:
    """Open a file without decoding it. A failure in the block becomes one line that names it."""
    source = _untouched_file(source) or source
    name = _name_of(source)
    try:
        with _stream(source) as stream:
            file = PillowFile(stream) if isinstance(stream, Image.Image) else _opened(stream, name)
            require(file.size[0] * file.size[1] <= MAX_PIXELS, TOO_LARGE)
            require(min(file.size) > 0, "it has no pixels")
            yield file
            return
    except UnidentifiedImageError:
        reason = "not an image in a known format"
    except Image.DecompressionBombError:
        reason = "it is larger than Pillow allows for its format; save it as TIFF, PNG or JPEG"
    except MemoryError:
        raise
    except (CovariaError, OSError, EOFError, ImportError) as error:
        reason = getattr(error, "strerror", None) or str(error)
    except Exception as error:  # The decoders have no common kind of error for a damaged file.
        reason = f"it is damaged or of an unusual kind ({' '.join(str(error).split())})"
    raise UnreadableImageError(name, reason)


def _untouched_file(source: Encoded | Image.Image) -> Encoded | None:
    """The file of a TIFF or PNG that Pillow has only opened. It would misread the deep ones."""
    if not isinstance(source, Image.Image) or source.format not in ("TIFF", "PNG"):
        return None
    unloaded = getattr(source, "tile", None) and source.tell() == 0
    return getattr(source, "fp", None) if unloaded else None


def _name_of(source: object) -> str:
    if isinstance(source, str | os.PathLike):
        return os.fspath(source)
    name = getattr(source, "name", None) or getattr(source, "filename", None)
    return name if isinstance(name, str) and name else "the image"


def _stream(source: Encoded | Image.Image) -> AbstractContextManager[BinaryIO | Image.Image]:
    """A stream at the file's start, which can seek. The caller's own object stays open."""
    if isinstance(source, Image.Image):
        return nullcontext(source)
    if isinstance(source, bytes):
        return io.BytesIO(source)
    if isinstance(source, str | os.PathLike):
        file = Path(source).open("rb")  # noqa: SIM115
        if file.seekable():
            return file
        with file:
            return io.BytesIO(file.read())
    require(not isinstance(source, io.TextIOBase), 'it is open as text; open it with "rb"')
    if not (hasattr(source, "seekable") and source.seekable()):
        return io.BytesIO(source.read())
    source.seek(0)
    return nullcontext(source)


def _opened(stream: BinaryIO, name: str) -> ImageFile:
    magic = stream.read(64)
    stream.seek(0)
    if magic.startswith(b"\xff\xd8\xff"):
        return JpegFile(stream)
    if magic.startswith(SIGNATURE):
        return PngFile(stream)
    # Most raw files are TIFF files whose first page is a thumbnail.
    raw = magic.startswith(_RAW_MAGIC) or magic[8:12] in _CANON_RAW_MARKS
    require(not raw and Path(name).suffix.lower() not in RAW_SUFFIXES, RAW_FILE)
    require(not magic.startswith(_JPEG_XL_MAGIC), "JPEG XL is not supported; convert it to PNG")
    # These two libraries are slow to import, so only their own files pay for it.
    if magic.startswith(_TIFF_MAGIC):
        from covaria.imaging.codecs.tiff import TiffFile

        return TiffFile(stream)
    if magic[4:8] == b"ftyp" and magic[8:12] in _HEIF_BRANDS and b"avif" not in magic:
        from covaria.imaging.codecs.heif import HeifFile

        return HeifFile(stream)
    return PillowFile.open(stream, magic)
