"""TIFF files, through tifffile: which page is the picture, and which pixels have data."""

from collections.abc import Iterator
from itertools import islice, takewhile
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import Image
from PIL.TiffImagePlugin import TiffImageFile
from tifffile import COMPRESSION, PHOTOMETRIC

from covaria.arrays import Array
from covaria.errors import require
from covaria.imaging.codecs.base import (
    MAX_PIXELS,
    RAW_FILE,
    TOO_LARGE,
    Decoded,
    Draft,
    ImageFile,
    valid_orientation,
)
from covaria.imaging.codecs.pillow import pillow_pixels
from covaria.imaging.codecs.tiff_colours import JPEG_COMPRESSIONS, alpha_band, picture
from covaria.imaging.no_data import declared_no_data, with_no_data

_MOST_SAMPLES = 4 * MAX_PIXELS
_MOST_EXTRA_PAGES = 64  # Thumbnails, overviews and masks come in far smaller numbers.
_LIBTIFF_COMPRESSIONS = (2, 3, 4, 6, 32809)  # three of CCITT's, old JPEG, ThunderScan
_RAW_COLOURS = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)


class TiffFile(ImageFile):
    """The first picture of full size in a TIFF or BigTIFF file."""

    format = "TIFF"

    def __init__(self, stream: BinaryIO) -> None:
        self._stream, self._file = stream, tifffile.TiffFile(stream, name="image.tif")
        require(self._file.pages, "it is a TIFF file without a picture")
        first = self._file.pages.first
        pages = [first, *_subpages(first)]
        raw = "DNGVersion" in first.tags or any(page.photometric in _RAW_COLOURS for page in pages)
        require(not raw, RAW_FILE)
        self._page = first if _is_picture(first) else self._main_page()
        self.size = (int(self._page.imagewidth), int(self._page.imagelength))

    def _pages(self) -> Iterator[Any]:
        for page in islice(self._file.pages, _MOST_EXTRA_PAGES):
            yield page.aspage()
            yield from _subpages(page.aspage())

    def _main_page(self) -> Any:
        pages = list(self._pages())
        largest = max(pages, key=lambda page: page.imagewidth * page.imagelength)
        return next(filter(_is_picture, pages), largest)

    @property
    def orientation(self) -> int | None:
        of_file = self._file.pages.first.tags.valueof("Orientation")
        return valid_orientation(self._page.tags.valueof("Orientation", of_file))

    def exif(self) -> Image.Exif:
        tags = Image.Exif()
        self._stream.seek(0)
        tags.load_from_fp(self._stream)
        return tags

    def decode(self, draft: Draft | None = None) -> Decoded:
        page = self._page
        if _needs_libtiff(page):
            return self._decoded_by_pillow()
        samples = self._samples()
        missing = self._no_data(samples)
        return Decoded(with_no_data(picture(samples, page, missing), missing), self.orientation)

    def palette_indices(self) -> Array | None:
        return self._samples()[..., 0] if self._page.photometric == PHOTOMETRIC.PALETTE else None

    def _samples(self) -> Array:
        """(height, width, bands), as stored."""
        pages = self._channel_pages()
        count = sum(page.size for page in pages)
        require(count <= _MOST_SAMPLES, f"its bands hold more than {_MOST_SAMPLES:,} values")
        bands = [self._bands_of(page) for page in pages]
        return bands[0] if len(bands) == 1 else np.dstack(bands)

    def _channel_pages(self) -> list[Any]:
        """Microscopes store each channel as a page. These are the first time's and depth's."""
        if not (self._file.is_imagej or self._file.is_ome) or self._page.samplesperpixel > 1:
            return [self._page]
        series = self._file.series[0]
        axis = series.axes.find("C")
        if axis < 0 or len(series) * self._page.size != series.size:
            return [self._page]
        step = int(np.prod(series.shape[axis + 1 :])) // self._page.size
        channels = [series[channel * step] for channel in range(series.shape[axis])]
        return [page for page in channels if page is not None]

    def _bands_of(self, page: Any) -> Array:
        layout = page.keyframe
        require(layout.tilewidth * layout.tilelength <= MAX_PIXELS, TOO_LARGE)
        require(layout.dtype is not None, f"samples of {layout.bitspersample} bits are not known")
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
        # Some writers overstate the length of plain strips, and there a real lack is an error.
        plain = layout.compression == COMPRESSION.NONE
        require(plain or max(ends) <= self._file.filehandle.size, "image file is truncated")
        # The axes are: separate bands, depth, rows, columns, interleaved bands.
        first_slice = page.asarray(squeeze=False, maxworkers=1).reshape(layout.shaped)[:, 0]
        separate = len(first_slice) > 1
        return np.moveaxis(first_slice[..., 0], 0, -1) if separate else first_slice[0]

    def _no_data(self, samples: Array) -> Array | None:
        """(height, width): true where GDAL's tag, a mask page or a map's alpha says so."""
        marks, alpha = [], alpha_band(self._page)
        if (declared := self._page.tags.valueof("GDAL_NODATA")) is not None:
            values = samples if alpha is None else np.delete(samples, alpha, axis=2)
            marks.append(declared_no_data(values, declared))
        if alpha is not None and self._page.is_geotiff:
            marks.append(samples[..., alpha] == 0)
        if (mask := self._mask_page()) is not None:
            marks.append(self._bands_of(mask).max(axis=2) == 0)
        return np.logical_or.reduce(marks) if marks else None

    def _mask_page(self) -> Any:
        pages = self._pages()
        for page in pages:
            if page.offset == self._page.offset:
                break
        for page in takewhile(lambda page: not _is_picture(page), pages):
            if _is_mask(page) and (page.imagewidth, page.imagelength) == self.size:
                return page
        return None

    def _decoded_by_pillow(self) -> Decoded:
        self._stream.seek(0)
        image = TiffImageFile(self._stream)
        image.seek(self._page.index)
        return Decoded(pillow_pixels(image), None)  # Pillow turns it upright.


def _subpages(page: Any) -> list[Any]:
    return [one.aspage() for one in islice(page.pages or (), _MOST_EXTRA_PAGES)]


def _is_mask(page: Any) -> bool:
    return bool(page.is_mask or page.photometric == PHOTOMETRIC.MASK)


def _is_picture(page: Any) -> bool:
    return not (page.is_reduced or _is_mask(page))


def _needs_libtiff(page: Any) -> bool:
    """Faxes, the first form of JPEG in TIFF, and subsampled chroma outside JPEG."""
    if page.compression in JPEG_COMPRESSIONS:
        return False
    subsampled = page.photometric == PHOTOMETRIC.YCBCR and page.subsampling != (1, 1)
    return subsampled or page.compression in _LIBTIFF_COMPRESSIONS
