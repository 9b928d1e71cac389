"""HEIC and other HEIF files, through libheif. No opener is registered with Pillow."""

from typing import BinaryIO

import numpy as np
import pillow_heif
from PIL import Image

from covaria.imaging.codecs.base import Decoded, Draft, ImageFile, exif_from
from covaria.imaging.tones import without_premultiplying


class HeifFile(ImageFile):
    """The primary picture of a HEIF file."""

    format = "HEIF"

    def __init__(self, stream: BinaryIO) -> None:
        self._file = pillow_heif.open_heif(stream.read(), convert_hdr_to_8bit=False)
        self.size = self._file.size

    @property
    def orientation(self) -> None:
        """libheif applies the container's own rotation and mirroring, which EXIF only repeats."""
        return None

    def exif(self) -> Image.Exif:
        return exif_from(self._file.info)

    def decode(self, draft: Draft | None = None) -> Decoded:
        pixels = np.array(self._file)
        if self._file.premultiplied_alpha:
            pixels = without_premultiplying(pixels)
        return Decoded(pixels, None)
