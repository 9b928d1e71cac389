"""Any image argument as a grey or RGB array in 0..1, as a viewer shows it."""

import math
from typing import Any

import numpy as np
from PIL import Image

from covaria.arrays import Array, to_numpy
from covaria.errors import require
from covaria.imaging.codecs.base import MAX_PIXELS, Draft, upright
from covaria.imaging.decoding import Encoded, decode_file, is_encoded, open_image
from covaria.imaging.no_data import filled, marked_no_data, mean_of_valid, with_no_data
from covaria.imaging.tones import LUMA, ground_for, tones_of, without_hot_pixels

type ImageLike = Encoded | Image.Image | Array

_PIXELS_AT_ONCE = 2**16
_MOST_CHANNELS = 4


def read_image(image: ImageLike) -> Array:
    """Read a file, a Pillow image, an array or a tensor as grey.

    The picture is turned upright, and transparent parts show white unless that would hide it.
    uint8 and uint16 are divided by their largest possible value. Other numbers are kept if they
    lie in 0..1, divided by 255 if they lie in 0..255, and otherwise stretched to fit. Hot pixels
    and pixels without data have no say in that, and are filled in from their surroundings.

    Args:
        image: A path, a file's bytes, a binary file object, a Pillow image, or an array or tensor:
            grey, RGB or RGBA, with its channels last or first.

    Returns:
        (height, width) float32 in 0..1.

    Example:
        >>> from skimage import data
        >>> grey = read_image(data.astronaut())
        >>> grey.shape, grey.dtype.name
        ((512, 512), 'float32')
    """
    return np.ma.getdata(read_grey(image))


def read_grey(image: ImageLike) -> Array:
    """As `read_image`, for an image that will be passed on to a detector.

    Returns:
        The same values. Where some pixels have no data, it is a masked array that marks them.
    """
    return _converted(stored_pixels(image), grey=True)


def read_reduced(image: ImageLike, max_size: int) -> tuple[Array, tuple[int, int]]:
    """As `read_grey`, with at most `max_size` pixels on the longer side.

    A larger JPEG is decoded in grey and, as far as that goes by halves, at reduced size.

    Returns:
        The image, and its original (width, height).
    """
    if not is_encoded(image):
        pixels = stored_pixels(image)
        size = (pixels.shape[1], pixels.shape[0])
        return _shrunk(pixels, _fitted(size, max_size)), size
    with open_image(image) as file:
        small, size = _fitted(file.size, max_size), file.upright_size
        pixels, orientation, shrink = file.decode(
            None if small == file.size else Draft(small, True)
        )
    if shrink == 1:
        return _shrunk(upright(np.atleast_3d(pixels), orientation), _fitted(size, max_size)), size
    # The last row and column of a shrunken JPEG may reach past the picture.
    extent = (file.size[0] / shrink, file.size[1] / shrink)
    return upright(_shrunk(np.atleast_3d(pixels), small, extent), orientation), size


def _fitted(size: tuple[int, int], max_size: int) -> tuple[int, int]:
    zoom = min(max_size / max(size), 1)
    return max(1, round(size[0] * zoom)), max(1, round(size[1] * zoom))


def _shrunk(
    pixels: Array, size: tuple[int, int], extent: tuple[float, float] | None = None
) -> Array:
    from covaria.imaging.resizing import resize  # It brings in Numba, which reading seldom needs.

    if extent is None and size == pixels.shape[1::-1]:
        return _converted(pixels, grey=True)
    if pixels.dtype == np.uint8 and pixels.shape[2] == 1 and not np.ma.is_masked(pixels):
        small = resize(pixels[..., 0], size, extent)  # Bytes need no float copy at full size.
        small /= 255
        return np.minimum(small, 1, out=small)
    grey = _converted(pixels, grey=True, fill=False)
    if not np.ma.is_masked(grey):
        small = resize(grey, size, extent)
        return np.minimum(small, 1, out=small)
    small, covered = mean_of_valid(np.ma.getdata(grey), ~np.ma.getmaskarray(grey), size)
    return with_no_data(filled(small, covered > 0).clip(0, 1), covered < 0.5)


def read_rgb(image: ImageLike, *, at_least: int | None = None) -> Array:
    """As `read_image`, but in colour.

    With `at_least`, a large JPEG file may be decoded faster and smaller, down to that many
    pixels a side.

    Returns:
        (height, width, 3) float32 in 0..1.
    """
    return np.ma.getdata(_converted(stored_pixels(image, at_least), grey=False))


def read_picture(
    image: ImageLike, *, at_least: int | None = None, brightened: bool = False
) -> Image.Image:
    """As `read_rgb`, for display. With `brightened`, its highlights are white.

    Returns:
        An 8-bit RGB picture.
    """
    pixels = stored_pixels(image, at_least)
    plain = pixels.dtype == np.uint8 and pixels.shape[2] in (1, 3) and not np.ma.is_masked(pixels)
    values = np.ma.getdata(pixels if plain else _converted(pixels, grey=False))
    white = 255 if plain else 1
    if brightened:
        values = without_hot_pixels(values)
        white = values.max() or white
    if white != 255:
        values = as_bytes(values / np.float32(white))
    return Image.fromarray(values[..., 0] if values.shape[2] == 1 else values).convert("RGB")


def as_bytes(values: Array) -> Array:
    """Values in 0..1 as the nearest of 0..255."""
    return np.clip(values * 255 + 0.5, 0, 255).astype(np.uint8)


def stored_pixels(image: ImageLike, at_least: int | None = None) -> Array:
    """Any image argument as (height, width, 1 to 4 channels), upright and in its own type."""
    if is_encoded(image) or isinstance(image, Image.Image):
        return np.atleast_3d(decode_file(image, at_least))
    pixels = to_numpy(image)
    require(pixels.dtype.kind in "buif", "an image must be a path, a Pillow image or an array")
    given = pixels.shape
    if pixels.ndim == 4 and len(pixels) == 1:  # a batch of one
        pixels = pixels[0]
    if pixels.ndim == 3 and _has_channels_first(pixels.shape, image):
        pixels = pixels.transpose(1, 2, 0)
    require(
        pixels.size and pixels.ndim in (2, 3) and math.prod(pixels.shape[2:]) <= _MOST_CHANNELS,
        f"an image must be (height, width), with 1 to 4 channels last or first, not {given}",
    )
    count = pixels.shape[0] * pixels.shape[1]
    require(count <= MAX_PIXELS, f"an image may have at most {MAX_PIXELS:,} pixels")
    return np.atleast_3d(pixels)


def _has_channels_first(shape: tuple[int, ...], image: Any) -> bool:
    """Where both ends could be the channels, PyTorch's custom decides for its tensors."""
    return shape[0] <= _MOST_CHANNELS and (shape[2] > _MOST_CHANNELS or hasattr(image, "detach"))


def colour_and_alpha(pixels: Array) -> tuple[Array, Array | None]:
    """The first one or three channels, and the one after them if there is one."""
    colours = 1 if pixels.shape[2] < 3 else 3
    return pixels[..., :colours], pixels[..., colours:] if pixels.shape[2] > colours else None


def _converted(pixels: Array, grey: bool, fill: bool = True) -> Array:
    """float32 in 0..1, masked where there is no data. With `fill`, smooth beneath the mask."""
    missing = marked_no_data(pixels)
    colour, alpha = colour_and_alpha(np.ma.getdata(pixels))
    paint = tones_of(colour, missing)
    opacity = None if alpha is None else tones_of(alpha, missing)
    ground = np.float32(1 if opacity is None else ground_for(paint, opacity))
    height, width, colours = colour.shape
    result = np.empty((height, width) if grey else (height, width, 3), np.float32)
    # Bands of rows keep the float copies small and in the cache.
    band_rows = _PIXELS_AT_ONCE // width + 1
    for top in range(0, height, band_rows):
        rows = slice(top, top + band_rows)
        band, divisor = paint.values[rows], paint.span
        if paint.black:
            band, divisor = (band - np.float64(paint.black)) / paint.span, 1
        if grey and colours == 3:
            band, divisor = band.astype(np.float32) @ LUMA[:, None], divisor * float(LUMA.sum())
        target = np.atleast_3d(result[rows])
        np.divide(band, np.float32(divisor), out=target, casting="unsafe")
        if opacity is not None:
            cover = (opacity.values[rows] - np.float32(opacity.black)) / np.float32(opacity.span)
            target[:] = target * cover + ground * (1 - cover)
    if missing is not None and fill:
        result = filled(result, ~missing).clip(0, 1)
    return with_no_data(result, missing)
