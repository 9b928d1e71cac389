"""Any image argument as a grey or RGB array in 0..1, as a viewer shows it."""

import io
import os
from typing import TypeAlias

import numpy as np
from PIL import Image

from covaria.arrays import Array
from covaria.errors import require
from covaria.imaging.decoding import MAX_PIXELS, Encoded, decode_file, decode_pillow

ImageLike: TypeAlias = Encoded | Image.Image | Array

# Whole numbers, so that a grey picture stored as RGB bytes keeps its exact values.
_LUMA = np.array([299, 587, 114], np.float32)
_PIXELS_AT_ONCE = 2**16


def read_image(image: ImageLike) -> Array:
    """Return a path, Pillow image or array as (height, width) float32 grey in 0..1.

    The EXIF orientation is applied, and transparent parts show white. A colour profile is not
    applied. Arrays are grey, RGB or RGBA. uint8 and uint16 are divided by their largest possible
    value. Other numbers are kept if they lie in 0..1, divided by 255 if they lie in 0..255, and
    otherwise stretched to fit.
    """
    return _convert(_channels(image), grey=True)


def read_rgb(image: ImageLike, *, at_least: int | None = None) -> Array:
    """As `read_image`, but in colour: (height, width, 3) float32 in 0..1.

    With `at_least`, a large JPEG file may be decoded faster and smaller, down to that many
    pixels a side.
    """
    return _convert(_channels(image, at_least), grey=False)


def read_picture(
    image: ImageLike, *, at_least: int | None = None, brightened: bool = False
) -> Image.Image:
    """As `read_rgb`, but an 8-bit RGB picture.

    With `brightened`, its highest value is white. 12-bit data in a 16-bit file needs that.
    """
    pixels = _channels(image, at_least)
    plain = pixels.dtype == np.uint8 and pixels.shape[2] in (1, 3)
    if not plain or (brightened and pixels.max() < 255):
        rgb = _convert(pixels, grey=False)
        pixels = as_bytes(rgb / (rgb.max() or 1) if brightened else rgb)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels).convert("RGB")


def as_bytes(values: Array) -> Array:
    """Values in 0..1 as the nearest of 0..255."""
    return np.clip(values * 255 + 0.5, 0, 255).astype(np.uint8)


def _channels(image: ImageLike, at_least: int | None = None) -> Array:
    """(height, width, 1 to 4 channels), in the image's own type."""
    if isinstance(image, str | os.PathLike | bytes | io.IOBase):
        image = decode_file(image, at_least)
    elif isinstance(image, Image.Image):
        image = decode_pillow(image)
    pixels = np.asarray(image)
    require(pixels.dtype.kind in "buif", "an image must be a path, a Pillow image or an array")
    shape = pixels.shape
    require(
        pixels.size and (len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)),
        f"an image must be (height, width) or (height, width, 1 to 4 channels), not {shape}",
    )
    require(shape[0] * shape[1] <= MAX_PIXELS, f"an image may have at most {MAX_PIXELS:,} pixels")
    return np.atleast_3d(pixels)


def _convert(pixels: Array, grey: bool) -> Array:
    height, width, channels = pixels.shape
    colours = 1 if channels < 3 else 3
    colour, alpha = pixels[..., :colours], pixels[..., colours:]
    black, span = _black_and_span(colour)
    clear, opaque = _black_and_span(alpha) if alpha.size else (0, 1)
    result = np.empty((height, width) if grey else (height, width, 3), np.float32)
    # Bands of rows keep the float copies small and in the cache.
    band_rows = _PIXELS_AT_ONCE // width + 1
    for top in range(0, height, band_rows):
        rows = slice(top, top + band_rows)
        band, target = colour[rows], np.atleast_3d(result[rows])
        band, divisor = ((band - np.float64(black)) / span, 1) if black else (band, span)
        if grey and channels >= 3:
            band, divisor = band.astype(np.float32) @ _LUMA[:, None], divisor * _LUMA.sum()
        np.divide(band, np.float32(divisor), out=target, casting="unsafe")
        if alpha.size:
            cover = (alpha[rows] - np.float32(clear)) / np.float32(opaque)
            target[:] = target * cover + (1 - cover)
    return result


def _black_and_span(values: Array) -> tuple[float, float]:
    """The value that shows as 0, and the distance from there to the one that shows as 1."""
    if values.dtype.kind == "u" and values.itemsize <= 2:
        return 0, np.iinfo(values.dtype).max
    low, high = float(values.min()), float(values.max())
    require(abs(low) < 1e30 and abs(high) < 1e30, "the image holds NaN, infinite or huge values")
    if low >= 0 and high <= 255:
        return 0, 1 if high <= 1 else 255
    return min(low, 0), max(high, 0) - min(low, 0)
