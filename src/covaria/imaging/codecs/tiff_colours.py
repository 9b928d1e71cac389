"""What the samples of a TIFF page mean, by its tags. Section numbers are those of TIFF 6.0."""

from typing import Any

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.imaging.no_data import marked_no_data, with_no_data
from covaria.imaging.tones import has_fixed_range, to_unit, without_premultiplying

JPEG_COMPRESSIONS = (COMPRESSION.JPEG, COMPRESSION.ALT_JPEG, COMPRESSION.JPEG_LOSSY)

_LAB = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB)
_COLOUR_BANDS = dict.fromkeys((PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, *_LAB), 3)
_COLOUR_BANDS[PHOTOMETRIC.SEPARATED] = 4
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_GREYS = (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MASK)
_CMYK_INKS = 1
# From XYZ, relative to the white of D50, to linear sRGB. Each row sums to 1.
_XYZ_TO_RGB = np.array(
    [[3.0218, -1.6169, -0.4049], [-0.9437, 1.9161, 0.0276], [0.0694, -0.2290, 1.1596]], np.float32
)


def alpha_band(page: Any) -> int | None:
    """Which band is opacity (section 18). Extra bands of no stated meaning are not."""
    first_extra = page.samplesperpixel - len(page.extrasamples)
    for band, meaning in enumerate(page.extrasamples, first_extra):
        if meaning in _ALPHAS and band > 0:
            return band
    # Old writers store RGBA without saying so.
    unstated = page.photometric == PHOTOMETRIC.RGB and not page.extrasamples
    return 3 if unstated and page.samplesperpixel == 4 else None


def picture(samples: Array, page: Any, missing: Array | None) -> Array:
    """(height, width, bands) samples in the form of `Decoded.pixels`.

    Pixels that are `missing` play no part in any range, and may come back with any value.
    """
    alpha = alpha_band(page)
    bands = samples if alpha is None else _without_band(samples, alpha)
    if page.photometric == PHOTOMETRIC.PALETTE:
        colour = _from_palette(bands[..., 0], page)
    else:
        colour = _colour(_full_range(bands, page, missing), page, missing)
    if alpha is None:
        return colour
    opacity = _full_range(samples[..., alpha : alpha + 1], page, None)
    if opacity.dtype != colour.dtype:
        colour, opacity = to_unit(with_no_data(colour, missing)), to_unit(opacity)
    is_as_stored = colour.shape[2] == alpha == samples.shape[2] - 1 and all(
        np.may_share_memory(part, samples) for part in (colour, opacity)
    )
    pixels = samples if is_as_stored else np.ma.dstack([colour, opacity])
    premultiplied = EXTRASAMPLE.ASSOCALPHA in page.extrasamples
    return without_premultiplying(pixels) if premultiplied else pixels


def _without_band(samples: Array, band: int) -> Array:
    is_last = band == samples.shape[2] - 1
    return samples[..., :band] if is_last else np.delete(samples, band, axis=2)


def _full_range(bands: Array, page: Any, missing: Array | None) -> Array:
    """Samples whose range the tags give, and their type does not, as float32 in 0..1."""
    if bands.dtype.kind == "c":
        return np.abs(bands)  # as in radar images
    if bands.dtype.kind == "b":
        return bands * np.uint8(255)
    if has_fixed_range(bands):
        # tifffile itself widens the uneven bands of RGB565.
        bits = page.bitspersample if isinstance(page.bitspersample, int) else 8
        return bands if bits == 8 * bands.itemsize else bands / np.float32(2**bits - 1)
    return _between_declared_limits(bands, page, missing)


def _between_declared_limits(bands: Array, page: Any, missing: Array | None) -> Array:
    """SMinSampleValue and SMaxSampleValue (section 19) are black and white, where they fit."""
    limits = [page.tags.valueof(name) for name in ("SMinSampleValue", "SMaxSampleValue")]
    if any(limit is None for limit in limits):
        return bands
    black, white = float(np.min(limits[0])), float(np.max(limits[1]))
    missing = marked_no_data(with_no_data(bands, missing))
    values = bands if missing is None else bands[~missing]
    if not values.size:
        return bands
    low, high = float(values.min()), float(values.max())
    # Tags go stale, and some writers put in the limits of the type.
    if not (black <= low < high <= white and white - black <= 256 * (high - low)):
        return bands
    shares = (bands - np.float64(black)) / (white - black)
    return with_no_data(shares.clip(0, 1).astype(np.float32), missing)


def _colour(bands: Array, page: Any, missing: Array | None) -> Array:
    """Grey or RGB."""
    meaning = page.photometric if "PhotometricInterpretation" in page.tags else _GREYS[0]
    count = _COLOUR_BANDS.get(meaning, 1)
    other_inks = page.tags.valueof("InkSet", _CMYK_INKS) != _CMYK_INKS or bands.shape[2] < count
    inks = meaning == PHOTOMETRIC.SEPARATED
    if meaning in _GREYS or (inks and other_inks):
        grey = _mean_of_bands(bands, missing)
        return _negative(grey, missing) if inks or meaning == PHOTOMETRIC.MINISWHITE else grey
    name = getattr(meaning, "name", meaning)
    require(bands.shape[2] >= count, f"it has too few bands for the colour space {name}")
    bands = bands[..., :count]
    from_jpeg = page.compression in JPEG_COMPRESSIONS and page.planarconfig == PLANARCONFIG.CONTIG
    if meaning == PHOTOMETRIC.RGB or (meaning == PHOTOMETRIC.YCBCR and from_jpeg):
        return bands
    if meaning == PHOTOMETRIC.YCBCR:
        return _from_ycbcr(bands, page)
    if meaning in _LAB:
        return _from_lab(bands, signed=meaning == PHOTOMETRIC.CIELAB)
    if inks:
        passed = 1 - to_unit(with_no_data(bands, missing))  # the light that each ink lets through
        return passed[..., :3] * passed[..., 3:]
    raise CovariaError(f"the TIFF colour space {name} is not supported; save it as RGB or grey")


def _mean_of_bands(bands: Array, missing: Array | None) -> Array:
    if bands.shape[2] == 1:
        return bands
    # One range for all bands, in which no marker or hot pixel of one band has a say.
    return to_unit(with_no_data(bands, missing)).mean(axis=2, keepdims=True)


def _negative(grey: Array, missing: Array | None) -> Array:
    return ~grey if has_fixed_range(grey) else 1 - to_unit(with_no_data(grey, missing))


def _from_palette(indices: Array, page: Any) -> Array:
    require(page.colormap is not None, "its palette is missing")
    palette = np.transpose(page.colormap)
    # The entries should have 16 bits, but some writers store 8 in either half.
    if palette.max() <= 255:
        palette = palette.astype(np.uint8)
    elif not (palette % 256).any():
        palette = (palette // 256).astype(np.uint8)
    return palette.take(indices, axis=0, mode="clip")


def _from_ycbcr(bands: Array, page: Any) -> Array:
    """Sections 20 and 21."""
    top = float(np.iinfo(bands.dtype).max) if has_fixed_range(bands) else 1.0
    middle = (top + 1) / 2 if has_fixed_range(bands) else 0.5
    references = _rationals(page, "ReferenceBlackWhite", [0, top, middle, top, middle, top])
    red_share, green_share, blue_share = _rationals(
        page, "YCbCrCoefficients", [0.299, 0.587, 0.114]
    )
    black, white = references[::2], references[1::2]
    coding_range = np.array([top, top - middle, top - middle], np.float32) / top
    luma, blueness, redness = np.moveaxis((bands - black) / (white - black) * coding_range, 2, 0)
    red = luma + (2 - 2 * red_share) * redness
    blue = luma + (2 - 2 * blue_share) * blueness
    green = (luma - red_share * red - blue_share * blue) / green_share
    return np.dstack([red, green, blue]).clip(0, 1)


def _rationals(page: Any, name: str, default: list[float]) -> Array:
    stored = np.array(page.tags.valueof(name, ()), np.float32)
    if len(stored) == 2 * len(default) and stored[1::2].all():
        return stored[::2] / stored[1::2]
    return np.array(default, np.float32)


def _from_lab(bands: Array, signed: bool) -> Array:
    """CIE L*a*b* (section 23) as sRGB. ICC's variant adds 128 to a* and b*."""
    lightness: Array = bands[..., 0].astype(np.float32)
    chroma = bands[..., 1:]
    if bands.dtype.kind != "f":
        levels = np.float32(256**bands.itemsize)
        lightness = lightness % levels * 100 / (levels - 1)
        shifted = (chroma + levels / 2) % levels if signed else chroma
        chroma = shifted * (256 / levels) - 128
    root_y = (lightness + 16) / 116
    roots = np.dstack([root_y + chroma[..., 0] / 500, root_y, root_y - chroma[..., 1] / 200])
    knee = 6 / 29  # Below it, the cube root gives way to its tangent.
    xyz = np.where(roots > knee, roots**3, 3 * knee**2 * (roots - 4 / 29))
    linear = (xyz @ _XYZ_TO_RGB.T).clip(0, 1)
    return np.where(linear > 0.0031308, 1.055 * linear ** (1 / 2.4) - 0.055, 12.92 * linear)
