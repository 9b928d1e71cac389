"""Masks: the one rule for which of their pixels are inside."""

import numpy as np
from PIL import Image

from covaria.arrays import Array
from covaria.imaging.codecs.base import upright
from covaria.imaging.decoding import is_encoded, open_image
from covaria.imaging.no_data import marked_no_data
from covaria.imaging.reading import ImageLike, colour_and_alpha, stored_pixels

_LOSSY_FORMATS = ("JPEG", "MPO", "HEIF", "AVIF")


def read_mask(mask: ImageLike) -> Array:
    """Read a mask. Black, zero, transparent and no-data are outside; all else is inside.

    Where only black is painted on a transparent layer, the paint is inside. In a palette that
    does not tell black from colour, entry 0 is outside. In a lossy file, where black is never
    quite 0, inside begins at half of the highest value.

    Returns:
        (height, width) booleans.

    Example:
        >>> read_mask(np.array([[0, 3, np.nan]])).tolist()
        [[False, True, False]]
    """
    if not (is_encoded(mask) or isinstance(mask, Image.Image)):
        return _inside(stored_pixels(mask), lossy=False)
    with open_image(mask) as file:
        pixels, orientation, _ = file.decode()
        inside = _inside(np.atleast_3d(pixels), file.format in _LOSSY_FORMATS)
        if inside.all() or not inside.any():
            indices = file.palette_indices()
            if indices is not None and indices.min() == 0 < indices.max():
                inside = indices != 0
    return np.ascontiguousarray(upright(inside, orientation))


def _inside(pixels: Array, lossy: bool) -> Array:
    colour, alpha = colour_and_alpha(np.ma.getdata(pixels))
    inside = _set(colour, lossy)
    if alpha is not None:
        painted = _set(alpha, lossy)
        inside &= painted
        if not inside.any() and not painted.all():
            inside = painted
    missing = marked_no_data(pixels)
    return inside if missing is None else inside & ~missing


def _set(channels: Array, lossy: bool) -> Array:
    """(height, width): where any channel is on."""
    on = channels > channels.max() / 2 if lossy else channels != 0
    return np.logical_or.reduce([on[..., channel] for channel in range(on.shape[2])])
