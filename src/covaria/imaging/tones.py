"""From stored numbers to 0..1: what is black, what is white, and what shows through."""

from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.imaging.no_data import marked_no_data, with_no_data

LUMA = np.array([299, 587, 114], np.float32)
"""In thousandths, so that a grey picture stored as RGB bytes keeps its exact values."""

_SAMPLED_PIXELS = 2**16
_TAIL = 0.01  # The bulk of an image is all but this share of its values, at each end.
_GAP = 2  # An outlier is so many times as far out as the last value before it.
_FEW_PIXELS, _FEW_SHARE = 9, 1e-4
_NEAR_WHITE, _NEAR_BLACK = 0.9, 0.1


class Tones(NamedTuple):
    """Values, with the one that shows as 0 and the distance from it to the one that shows as 1."""

    values: Array
    black: float
    span: float


def has_fixed_range(values: Array) -> bool:
    """Whether the type says what white is: uint8 and uint16."""
    return values.dtype.kind == "u" and values.itemsize <= 2


def tones_of(values: Array, missing: Array | None = None) -> Tones:
    """The range of (height, width, channels) values, which lie within it on return.

    Hot and dead pixels are mended first. `missing` pixels get a value from among the others.
    """
    if missing is not None:
        if missing.all():
            return Tones(np.zeros(values.shape, np.uint8), 0, 255)
        known = values[~missing]
        typical = np.sort(known[:: len(known) // 1024 + 1], axis=0)
        values = np.where(missing[..., None], typical[len(typical) // 2], values)
    if values.dtype == np.uint8:
        return Tones(values, 0, 255)
    low, high = float(values.min()), float(values.max())
    if low >= 0 and high <= 1 and not has_fixed_range(values):
        return Tones(values, 0, 1)
    bulk = _bulk(values if missing is None else known)
    values, low, high = _without_outliers(values, bulk, low, high)
    if has_fixed_range(values):
        return Tones(values, 0, 2**16 - 1)
    spread = bulk[1] - bulk[0]
    for white in (1, 255):
        # Interpolation and sharpening leave a few values a little outside the range.
        bulk_fits = bulk[0] >= -0.02 * spread and bulk[1] <= white + 0.02 * spread
        if bulk_fits and low >= -spread and high <= white + spread:
            within = low >= 0 and high <= white
            return Tones(values if within else np.clip(values, 0.0, white), 0, white)
        if high < 2:
            break  # Divided by 255, such an image would be black.
    black = min(low, 0)
    return Tones(values, black, max(high, 0) - black)


def to_unit(pixels: Array) -> Array:
    """(height, width, channels) as float32 in 0..1, masked where they have no data."""
    missing = marked_no_data(pixels)
    values, black, span = tones_of(np.ma.getdata(pixels), missing)
    shifted = values - np.float64(black) if black else values
    return with_no_data((shifted / np.float32(span)).astype(np.float32, copy=False), missing)


def _bulk(values: Array) -> tuple[float, float]:
    """The range of all but the tails, from a sample of the pixels."""
    pixels = _sampled(values) if values.ndim == 3 else values[:: len(values) // _SAMPLED_PIXELS + 1]
    flat = pixels.ravel()
    tail = max(int(_TAIL * len(flat)), 3 if len(flat) >= 64 else 0)
    ordered = np.partition(flat, [tail, len(flat) - 1 - tail])
    return float(ordered[tail]), float(ordered[-1 - tail])


def _sampled(values: Array) -> Array:
    step = int(np.sqrt(values.shape[0] * values.shape[1] / _SAMPLED_PIXELS)) + 1
    return values[step // 2 :: step, step // 2 :: step] if min(values.shape[:2]) > step else values


def _without_outliers(
    values: Array, bulk: tuple[float, float], low: float, high: float
) -> tuple[Array, float, float]:
    """The values with hot and dead pixels mended, and their new lowest and highest.

    A star or a bead rises from the bulk through all values between. An outlier lies past a gap.
    """
    bottom, top = bulk
    if top == bottom:
        return values, low, high
    new_low, new_high = low, high
    if high - bottom > _GAP * (top - bottom):
        new_high = _last_before_gap(np.unique(values[values >= top]), bottom)
    if top - low > _GAP * (top - bottom):
        new_low = _last_before_gap(np.unique(values[values <= bottom])[::-1], top)
    if (new_low, new_high) == (low, high):
        return values, low, high
    floor = new_low if new_low > low else -np.inf
    rows, columns, channels = np.nonzero((values < floor) | (values > new_high))
    few = len(rows) <= max(_FEW_PIXELS * values.shape[2], _FEW_SHARE * values.size)
    if not few and _is_noise(np.clip(_sampled(values).astype(np.float64), bottom, top)):
        return values, low, high  # Then these pixels are the picture.
    last_row, last_column = values.shape[0] - 1, values.shape[1] - 1
    around = [
        values[(rows + down).clip(0, last_row), (columns + across).clip(0, last_column), channels]
        for down in (-1, 0, 1)
        for across in (-1, 0, 1)
    ]
    mended = values.copy()
    mended[rows, columns, channels] = np.sort(around, axis=0)[4].clip(np.float64(floor), new_high)
    return mended, new_low, new_high


def _last_before_gap(tail: Array, origin: float) -> float:
    """`tail` runs outwards from the bulk, whose other end is `origin`."""
    distances = np.abs(tail - np.float64(origin))
    gaps = np.flatnonzero(distances[1:] > _GAP * distances[:-1])
    return float(tail[gaps[0] if len(gaps) else -1])


def _is_noise(sample: Array) -> bool:
    """In noise, neighbours differ √2 times as much as a pixel differs from the mean."""
    steps = np.diff(sample, axis=int(sample.shape[1] > 1))
    return bool(np.square(steps).mean() > 1.5 * sample.var(axis=(0, 1)).mean())


def without_hot_pixels(image: Array) -> Array:
    """A grey or RGB image whose highest value belongs to the picture. Mostly it is the same one."""
    values, high = np.atleast_3d(image), float(image.max())
    if np.mean(values[::4, ::4] > high / _GAP) > 2 * _TAIL:
        return image
    bulk = _bulk(values)
    return _without_outliers(values, bulk, bulk[0], high)[0].reshape(image.shape)


def ground_for(colour: Tones, alpha: Tones) -> float:
    """The grey to show through transparent pixels: white, unless the picture would be lost."""
    paint, cover = (
        (_sampled(values) - np.float64(black)) / span for values, black, span in (colour, alpha)
    )
    cover = cover[..., 0]
    if cover.min() == 1 or cover.max() == 0:
        return 1.0
    paint = paint @ LUMA / LUMA.sum() if paint.shape[2] == 3 else paint[..., 0]
    brightest = float(paint[cover > 0].max())
    if colour.span == 2**16 - 1 and 1 / 257 <= brightest <= 1 / 4:
        return brightest  # Beside true white, data of 10 to 14 bits would have no contrast.
    on_black = paint * cover
    vanishes = (on_black + 1 - cover).std() < on_black.std() / 4
    white_share = cover[paint > _NEAR_WHITE].sum() / cover.sum()
    black_share = cover[paint < _NEAR_BLACK].sum() / cover.sum()
    lettering = cover.mean() < 1 / 2 and white_share > 1 / 3
    if not (vanishes or lettering):
        return 1.0
    return 0.5 if black_share > 0.1 else 0.0


def without_premultiplying(pixels: Array) -> Array:
    """Colours that were multiplied by their alpha, the last channel, as they were before."""
    opacity = np.ma.getdata(to_unit(pixels[..., -1:]))
    with np.errstate(over="ignore"):  # A marker of no-data may become infinite.
        colour = pixels[..., :-1] / np.where(opacity > 0, opacity, np.float32(1))
    if has_fixed_range(pixels):
        colour = np.rint(colour).clip(0, np.iinfo(pixels.dtype).max).astype(pixels.dtype)
    return np.ma.dstack([colour, pixels[..., -1:]])
