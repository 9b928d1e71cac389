"""JPEG files. The decoder gets them without their metadata, so no damage there costs a picture."""

import io
import re
import struct
from typing import BinaryIO

import numpy as np
from PIL import Image
from PIL.JpegImagePlugin import JpegImageFile

from covaria.arrays import Array
from covaria.errors import require
from covaria.imaging.codecs.base import Decoded, Draft, ImageFile, exif_from, suits_pillow
from covaria.imaging.codecs.pillow import pillow_pixels

# Markers, from table B.1 of ITU T.81.
_START, _END = b"\xff\xd8", b"\xff\xd9"
_SCAN = 0xDA
_RESTARTS = range(0xD0, 0xD8)
_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_PROGRESSIVE_FRAMES = {0xC2, 0xC6, 0xCA, 0xCE}
# Comments and application segments, except JFIF's and Adobe's, which name the colour space.
_METADATA = {*range(0xE1, 0xEE), 0xEF, 0xFE}
_TAG_PREFIXES = {"exif": b"Exif\0\0", "xmp": b"http://ns.adobe.com/xap/1.0/\0"}
# By the number of components. Adobe stores CMYK inverted, as the light that each ink lets through.
_MODES = {1: ("L", "L"), 3: ("RGB", "RGB"), 4: ("CMYK", "CMYK;I")}
_COEFFICIENTS = 64
_BLANK = 128
_MOST_FINAL_ZEROS = 16
_TRUNCATED = "image file is truncated"


class JpegFile(ImageFile):
    """A JPEG file, or the first picture of an MPO file."""

    format = "JPEG"

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._tables = stream, [_START]
        self._metadata: dict[str, bytes] = {}
        self._frame = 0
        stream.seek(len(_START))
        while (marker := _next_marker(stream)) != _SCAN:
            length = stream.read(2)
            body = stream.read(max(int.from_bytes(length) - 2, 0))
            self._take_segment(marker, length, body)
        require(self._frame, "it is a JPEG file without a frame header")
        require(self._components in _MODES, f"it is a JPEG file of {self._components} components")
        self._first_scan = stream.tell() - 2

    def _take_segment(self, marker: int, length: bytes, body: bytes) -> None:
        if marker in _FRAMES:
            require(not self._frame, "it is a JPEG file with two frame headers")
            self._bits, height, width, self._components = struct.unpack_from(">BHHB", body)
            self._frame, self.size = marker, (width, height)
        if marker not in _METADATA:
            self._tables += [bytes([0xFF, marker]), length, body]
            return
        for kind, prefix in _TAG_PREFIXES.items():
            if body.startswith(prefix):  # Long data goes on in the next segment.
                self._metadata[kind] = self._metadata.get(kind, b"") + body[len(prefix) :]

    @property
    def orientation(self) -> int | None:
        return super().orientation if self._metadata else None

    def exif(self) -> Image.Exif:
        return exif_from(self._metadata)

    def decode(self, draft: Draft | None = None) -> Decoded:
        self._stream.seek(self._first_scan)
        scans = self._stream.read()
        if scans.endswith(_END) or _END in scans:
            pixels, shrink = self._decoded(scans, draft)
            # Where the data runs out before the end marker, libjpeg paints the rest grey.
            if set(pixels[-1, -1:].flat) == {_BLANK} and self._frame not in _PROGRESSIVE_FRAMES:
                self._decoded_without_end(scans[: scans.index(_END)], draft)
        else:
            # An unfinished download may be filled up with zeros, or stop in the middle of a marker.
            length = len(scans.rstrip(b"\0")) + _MOST_FINAL_ZEROS
            pixels, shrink = self._decoded_without_end(scans[:length].rstrip(b"\xff"), draft)
        return Decoded(pixels, self.orientation, shrink)

    def _decoded_without_end(self, scans: bytes, draft: Draft | None) -> tuple[Array, int]:
        """All pixels are there if two different continuations of the file give one picture."""
        if self._frame in _PROGRESSIVE_FRAMES:
            require(_finished_coefficients(scans) >= _COEFFICIENTS * self._components, _TRUNCATED)
        results = []
        for filler in (b"\x00" * 16, b"\xa5" * 16):
            # A file may also be cut where the decoder skips to the next restart marker.
            restarts = b"".join(bytes([0xFF, marker]) + filler for marker in _RESTARTS)
            results.append(self._decoded(scans + filler + restarts + _END, draft))
        require(np.array_equal(results[0][0], results[1][0]), _TRUNCATED)
        return results[0]

    def _decoded(self, scans: bytes, draft: Draft | None) -> tuple[Array, int]:
        data = b"".join([*self._tables, scans])
        if self._bits != 8:
            import imagecodecs

            return imagecodecs.jpeg8_decode(data) / np.float32(2**self._bits - 1), 1
        grey = draft is not None and draft.grey and self._components == 3
        if draft is not None and suits_pillow(self.size):
            image = JpegImageFile(io.BytesIO(data))
            drafted = image.draft("L" if grey else None, draft.size)
            return pillow_pixels(image), round(self.size[0] / drafted[1][2]) if drafted else 1
        # This spares Pillow the header, which is already read and within our own limit.
        mode, layout = _MODES[1 if grey else self._components]
        return pillow_pixels(Image.frombytes(mode, self.size, data, "jpeg", layout, "")), 1


def _next_marker(stream: BinaryIO) -> int:
    """The code of the next segment. Filling and stray bytes before it are skipped."""
    previous = b""
    while byte := stream.read(1):
        has_length = 0xC0 <= byte[0] < 0xD0 or _SCAN <= byte[0] < 0xFF
        if previous == b"\xff" and has_length:
            return byte[0]
        previous = byte
    raise EOFError(_TRUNCATED)


def _finished_coefficients(scans: bytes) -> int:
    """How many coefficients, over all components, a progressive file sends to their last bit."""
    total = 0
    for scan in re.finditer(rb"\xff\xda\x00.([\x01-\x04])", scans, re.DOTALL):
        components = scan[1][0]
        band = scans[scan.end() + 2 * components :][:3]
        require(len(band) == 3, _TRUNCATED)
        first, last, bits = band
        if bits & 0x0F == 0:
            total += components * (last - first + 1)
    return total
