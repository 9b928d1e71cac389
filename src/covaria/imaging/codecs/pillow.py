"""Pillow's images, and the formats that need nothing but Pillow: WebP, AVIF, GIF, BMP, PPM…"""

from typing import BinaryIO

import numpy as np
from PIL import Image
from PIL.BmpImagePlugin import BmpImageFile
from PIL.PpmImagePlugin import PpmImageFile

from covaria.arrays import Array
from covaria.errors import require
from covaria.imaging.codecs.base import Decoded, Draft, ImageFile, suits_pillow

_DEEP_WHITE = 2**16 - 1
_BAND_PIXELS = 2**16
_LARGE_PIXELS = 2**23  # Below this, the allocator reuses memory, and one copy is faster.


class PillowFile(ImageFile):
    """An open Pillow image, which stays as it is."""

    def __init__(self, image: Image.Image) -> None:
        self._image = image
        self.format, self.size = image.format or "", image.size

    @classmethod
    def open(cls, stream: BinaryIO, magic: bytes) -> "PillowFile":
        # Image.open would apply Pillow's lower limit to the formats in which large scans come.
        if magic[:1] == b"P" and magic[1:2] in b"123456" and magic[2:3].isspace():
            return cls(PpmImageFile(stream))
        if magic[:2] == b"BM" and magic[6:10] == bytes(4):
            return cls(BmpImageFile(stream))
        return cls(Image.open(stream))

    def exif(self) -> Image.Exif:
        return self._image.getexif()

    def decode(self, draft: Draft | None = None) -> Decoded:
        deep = _deep_ppm(self._image)
        pixels = pillow_pixels(self._image) if deep is None else deep
        # Asked last, because Pillow turns a TIFF as it loads, and then drops the tag.
        return Decoded(pixels, self.orientation)

    def palette_indices(self) -> Array | None:
        return np.asarray(self._image) if self._image.mode == "P" else None


def pillow_pixels(image: Image.Image) -> Array:
    """The pixels of any of Pillow's modes, in the form of `Decoded.pixels`."""
    if image.mode.startswith(("I", "F")):
        return _deep_grey(image)  # Pillow's conversions would clip these modes to a byte.
    if image.mode == "La":
        return np.asarray(image.convert("LA"))
    if image.has_transparency_data:
        return _as_array(image if image.mode == "RGBA" else image.convert("RGBA"))
    if image.mode == "1":
        return np.asarray(image.convert("L"))
    return _as_array(image if image.mode in ("L", "RGB") else image.convert("RGB"))


def _as_array(image: Image.Image) -> Array:
    """A large image goes band by band, because np.asarray holds two whole copies at once."""
    image.load()  # A TIFF may turn as it loads.
    width, height = image.size
    rows = _BAND_PIXELS // width + 1
    if width * height < _LARGE_PIXELS or not suits_pillow((width, rows)):
        return np.asarray(image)
    channels = () if image.mode == "L" else (len(image.mode),)
    pixels = np.empty((height, width, *channels), np.uint8)
    for top in range(0, height, rows):
        pixels[top : top + rows] = image.crop((0, top, width, min(top + rows, height)))
    return pixels


def _deep_grey(image: Image.Image) -> Array:
    pixels = np.asarray(image)
    if image.mode == "I" and pixels.min() >= 0 and pixels.max() <= _DEEP_WHITE:
        pixels = pixels.astype(np.uint16)  # as a 16-bit PGM opens
    if "transparency" in image.info:
        opaque = pixels != image.info["transparency"]
        return np.dstack([pixels, opaque * np.uint16(_DEEP_WHITE)])
    return pixels


def _deep_ppm(image: Image.Image) -> Array | None:
    """The pixels of a colour PPM with more than 8 bits, which Pillow would round to 8."""
    if not (isinstance(image, PpmImageFile) and image.mode == "RGB" and image.tile and image.fp):
        return None
    decoder, _, offset, layout = image.tile[0]
    if not isinstance(layout, tuple) or layout[-1] <= 255:
        return None
    count = 3 * image.width * image.height
    image.fp.seek(offset)
    if decoder == "ppm_plain":
        values = np.array(image.fp.read().split()[:count], np.uint16)
    else:
        values = np.frombuffer(image.fp.read(2 * count), ">u2")
    require(len(values) == count, "image file is truncated")
    shares = np.minimum(values / np.float32(layout[-1]), 1)
    return np.rint(shares * _DEEP_WHITE).astype(np.uint16).reshape(image.height, image.width, 3)
