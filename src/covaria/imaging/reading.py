"""Any image argument as a grey or RGB array, as a viewer shows it."""

import os
from typing import TypeAlias

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from covaria.errors import CovariaError, require
from covaria.features import Array

ImageLike: TypeAlias = str | os.PathLike[str] | Image.Image | Array

_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def read_image(image: ImageLike) -> Array:
    """Return a path, Pillow image or array as (height, width) float32 grey in 0..1.

    The EXIF orientation is applied, and transparent parts show white. Arrays are grey, RGB or
    RGBA. uint8 and uint16 are divided by their largest possible value. Other numbers are kept
    if they lie in 0..1, divided by 255 if they lie in 0..255, and otherwise stretched to fit.
    """
    pixels = _unit_channels(image)
    if pixels.shape[2] == 1:
        return pixels[..., 0]
    red, green, blue = pixels.transpose(2, 0, 1)
    # Written around green, so that a grey picture stored as RGB keeps its exact values.
    return green + _LUMA[0] * (red - green) + _LUMA[2] * (blue - green)


def read_rgb(image: ImageLike, *, at_least: int | None = None) -> Array:
    """As `read_image`, but in colour: (height, width, 3) float32 in 0..1.

    With `at_least`, a large JPEG file may be decoded faster and smaller, down to that many
    pixels a side.
    """
    pixels = _unit_channels(image, at_least)
    return pixels if pixels.shape[2] == 3 else pixels.repeat(3, axis=2)


def _unit_channels(image: ImageLike, at_least: int | None = None) -> Array:
    """(height, width, 1 or 3) float32 in 0..1."""
    if isinstance(image, str | os.PathLike | Image.Image):
        image = _decode(image, at_least)
    pixels = np.asarray(image)
    require(pixels.dtype.kind in "buif", "an image must be a path, a Pillow image or an array")
    shape = pixels.shape
    require(
        pixels.size and (len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)),
        f"an image must be (height, width) or (height, width, 1 to 4 channels), not {shape}",
    )
    pixels = np.atleast_3d(pixels)
    if pixels.shape[2] in (1, 3):
        return _unit_range(pixels)
    colour, alpha = _unit_range(pixels[..., :-1]), _unit_range(pixels[..., -1:])
    return colour * alpha + (1 - alpha)


def _unit_range(pixels: Array) -> Array:
    if pixels.dtype.kind == "u" and pixels.itemsize <= 2:
        return np.divide(pixels, np.iinfo(pixels.dtype).max, dtype=np.float32, order="C")
    low, high = float(pixels.min()), float(pixels.max())
    require(np.isfinite([low, high]).all(), "the image holds NaN or infinite values")
    if low >= 0 and high <= 1:
        return np.ascontiguousarray(pixels, np.float32)
    low, high = (0, 255) if low >= 0 and high <= 255 else (min(low, 0), max(high, 0))
    return np.ascontiguousarray((pixels - np.float64(low)) / (high - low), np.float32)


def _decode(source: str | os.PathLike[str] | Image.Image, at_least: int | None) -> Array:
    if isinstance(source, Image.Image):
        return _pixels(source)
    try:
        with Image.open(source) as image:
            if at_least:
                image.draft(None, (at_least, at_least))
            return _pixels(image)
    except UnidentifiedImageError:
        raise CovariaError(f"cannot read {source}: not an image in a known format") from None
    except (OSError, SyntaxError, ValueError, Image.DecompressionBombError) as error:
        reason = getattr(error, "strerror", None) or error
        raise CovariaError(f"cannot read {source}: {reason}") from error


def _pixels(image: Image.Image) -> Array:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Pillow's conversions would clip these to a byte.
        return np.asarray(image)
    if image.has_transparency_data:
        return np.asarray(image.convert("RGBA"))
    return np.asarray(image if image.mode in ("L", "RGB") else image.convert("RGB"))
