"""Pixels without data: how files and arrays mark them, and what is shown in their place."""

import numpy as np

from covaria.arrays import Array

_HUGE = 1e30
"""From here on a float is a marker, such as the lowest float32 or netCDF's 9.97e36."""
_USUAL_MARKERS = (-999, -9999, -99999, -999999, -32767, -32768, 1 - 2**31, -(2**31))
_USUAL_HIGH_MARKERS = (1e20, 2**31 - 1, 2**32 - 1)


def with_no_data(pixels: Array, missing: Array | None) -> Array:
    """The pixels, masked in all channels where the (height, width) array `missing` is true."""
    if missing is None or not missing.any():
        return pixels
    per_channel = missing if pixels.ndim == 2 else missing[..., None]
    return np.ma.masked_array(pixels, np.broadcast_to(per_channel, pixels.shape).copy())


def declared_no_data(bands: Array, declared: str) -> Array:
    """(height, width): where (height, width, bands) hold the value that a GDAL tag declares."""
    try:
        value = float(declared.replace(",", "."))
    except ValueError:  # Such as "1.#QNAN". Values that are not finite need no declaration.
        return np.zeros(bands.shape[:2], np.bool_)
    with np.errstate(over="ignore"):
        marked = bands == (bands.dtype.type(value) if bands.dtype.kind == "f" else value)
    # Where 0 is the marker, pure red is still a colour. A value such as −9999 never is.
    return marked.all(axis=2) if 0 <= value <= 255 else marked.any(axis=2)


def marked_no_data(pixels: Array) -> Array | None:
    """(height, width): where (height, width, channels) pixels have no data, or None if nowhere.

    Those are the masked ones, NaN, infinite and huge values, and a usual marker such as −9999
    that lies further from the other values than those lie from each other.
    """
    values = np.ma.getdata(pixels)
    marked = np.ma.getmaskarray(pixels) if np.ma.is_masked(pixels) else None
    if values.dtype.kind in "if" or values.itemsize > 2:
        low, high = _range(values, marked)
        if not -_HUGE < low <= high < _HUGE:
            marked = _either(marked, ~(np.abs(values) < np.float32(_HUGE)))
            low, high = _range(values, marked)
        for extreme, markers in ((low, _USUAL_MARKERS), (high, _USUAL_HIGH_MARKERS)):
            if any(np.float32(extreme) == np.float32(marker) for marker in markers):
                without = _either(marked, values == extreme)
                rest_low, rest_high = _range(values, without)
                if 0 < rest_high - rest_low < max(rest_low - extreme, extreme - rest_high):
                    marked = without
    return np.asarray(marked.any(axis=2)) if marked is not None and marked.any() else None


def _range(values: Array, marked: Array | None) -> tuple[float, float]:
    kept = values if marked is None else values[~marked]
    return (float(kept.min()), float(kept.max())) if kept.size else (0.0, 0.0)


def _either(marked: Array | None, more: Array) -> Array:
    return more if marked is None else marked | more


def filled(image: Array, valid: Array) -> Array:
    """A float32 image whose gaps continue the pixels around them smoothly, and so have no edge.

    Gaps take their values from the image at half the size, whose own gaps are filled likewise.
    """
    # Imported here because the kernel brings in Numba, which reading seldom needs.
    from covaria.imaging.resizing import resize

    if valid.all():
        return image
    if not valid.any():
        return np.zeros_like(image)
    height, width = valid.shape
    half = ((width + 1) // 2, (height + 1) // 2)
    coarse, covered = mean_of_valid(image, valid, half)
    guess = resize(filled(coarse, covered > 0), (width, height))
    np.copyto(guess, image, where=valid if image.ndim == 2 else valid[..., None])
    return guess


def mean_of_valid(image: Array, valid: Array, size: tuple[int, int]) -> tuple[Array, Array]:
    """The image shrunk to `size` from its valid pixels alone, and their share of each new one."""
    from covaria.imaging.resizing import resize

    covered = resize(valid, size)
    shape = (..., None) if image.ndim == 3 else (...,)
    sums = resize(np.where(valid[shape], image, np.float32(0)), size)
    return sums / np.maximum(covered, np.float32(1e-12))[shape], covered
