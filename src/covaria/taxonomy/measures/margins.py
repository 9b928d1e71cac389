"""Margins without data, which are no part of the image that a whole-image measure sees."""

import numpy as np

from covaria.arrays import Array
from covaria.errors import require
from covaria.imaging.no_data import marked_no_data
from covaria.imaging.reading import ImageLike, stored_pixels


def without_empty_margins(image: ImageLike, at_least: int) -> Array:
    """Return an image's stored pixels, cut to the rectangle that holds all its data.

    A large JPEG may be decoded smaller, down to `at_least` pixels a side.
    """
    pixels = stored_pixels(image, at_least)
    missing = marked_no_data(pixels)
    if missing is None:
        return pixels
    require(not missing.all(), "none of its pixels has data")
    rows, columns = (np.flatnonzero(~missing.all(axis)) for axis in (1, 0))
    return pixels[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
