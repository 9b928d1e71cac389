"""PNG files. The decoder gets them without their metadata, so no size there costs a picture."""

import io
import struct
from functools import cache
from typing import BinaryIO

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngImageFile

from covaria.arrays import Array
from covaria.errors import require
from covaria.imaging.codecs.base import Decoded, Draft, ImageFile
from covaria.imaging.codecs.pillow import pillow_pixels

SIGNATURE = b"\x89PNG\r\n\x1a\n"

_CHUNK_START = struct.Struct(">I4s")  # the length of the body, and the kind
_CHECKSUM_BYTES = 4
_HEADER_END = 33  # The signature and the chunk IHDR always take this many bytes.
_PIXEL_CHUNKS = (b"IHDR", b"PLTE", b"tRNS", b"IDAT", b"IEND")
_TEXT_CHUNKS = (b"tEXt", b"zTXt", b"iTXt")
_TAG_KEYWORDS = (b"Raw profile type exif\0", b"XML:com.adobe.xmp\0", b"exif\0")
_GREY, _PALETTE = 0, 3


class PngFile(ImageFile):
    """A PNG file, or the still picture of an animated one."""

    format = "PNG"

    def __init__(self, stream: BinaryIO) -> None:
        header = stream.read(_HEADER_END)
        require(len(header) == _HEADER_END and header[12:16] == b"IHDR", "its header is damaged")
        width, height, self._bits, self._colour_type = struct.unpack_from(">IIBB", header, 16)
        self._stream, self.size = stream, (width, height)
        self._pixel_spans = [[0, _HEADER_END]]
        self._tag_chunks: list[bytes] = []
        self._tag_texts: list[bytes] = []
        while len(start := stream.read(_CHUNK_START.size)) == _CHUNK_START.size:
            length, kind = _CHUNK_START.unpack(start)
            begin = stream.tell() - len(start)
            end = stream.tell() + length + _CHECKSUM_BYTES
            if not kind.isalpha():
                break
            self._take_chunk(kind, begin, end)
            if kind == b"IEND":
                break
            stream.seek(end)

    def _take_chunk(self, kind: bytes, begin: int, end: int) -> None:
        if kind in _PIXEL_CHUNKS and self._pixel_spans[-1][1] == begin:
            self._pixel_spans[-1][1] = end
        elif kind in _PIXEL_CHUNKS:
            self._pixel_spans.append([begin, end])
        elif kind == b"eXIf":
            self._tag_chunks.append(self._read(begin, end))
        elif kind in _TEXT_CHUNKS and self._stream.read(32).startswith(_TAG_KEYWORDS):
            self._tag_texts.append(self._read(begin, end))

    @property
    def orientation(self) -> int | None:
        return super().orientation if self._tag_chunks or self._tag_texts else None

    def exif(self) -> Image.Exif:
        # Tags may follow the pixels, where Pillow finds them only by decoding. So it gets them
        # in a file of one pixel.
        chunks = self._tag_chunks or self._tag_texts
        if not chunks:
            return Image.Exif()
        blank = _blank_png()
        holder = b"".join([blank[:_HEADER_END], *chunks, blank[_HEADER_END:]])
        return PngImageFile(io.BytesIO(holder)).getexif()

    def decode(self, draft: Draft | None = None) -> Decoded:
        # Pillow keeps only the high byte of 16-bit colour, which leaves 4 bits of 12-bit data.
        if self._bits == 16 and self._colour_type != _GREY:
            import imagecodecs

            return Decoded(imagecodecs.png_decode(self._pixel_chunks()), self.orientation)
        with self._opened() as image:
            return Decoded(pillow_pixels(image), self.orientation)

    def palette_indices(self) -> Array | None:
        if self._colour_type != _PALETTE:
            return None
        with self._opened() as image:
            return np.asarray(image)

    def _opened(self) -> Image.Image:
        bare = len(self._pixel_spans) == 1  # It has no metadata to leave out, so needs no copy.
        stream = self._stream if bare else io.BytesIO(self._pixel_chunks())
        stream.seek(0)
        # Not Image.open, which applies Pillow's limit on the size in place of ours.
        return PngImageFile(stream)

    def _pixel_chunks(self) -> bytes:
        return b"".join(self._read(begin, end) for begin, end in self._pixel_spans)

    def _read(self, begin: int, end: int) -> bytes:
        self._stream.seek(begin)
        return self._stream.read(end - begin)


@cache
def _blank_png() -> bytes:
    buffer = io.BytesIO()
    Image.new("L", (1, 1)).save(buffer, "PNG")
    return buffer.getvalue()
