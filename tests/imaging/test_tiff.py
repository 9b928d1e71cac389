import io

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from skimage import color, data

from covaria import CovariaError, Scene, read_image
from covaria.formats.exif import Exif
from covaria.imaging.decoding import image_size
from covaria.imaging.masks import read_mask
from covaria.imaging.reading import read_rgb

RGB = data.astronaut()[40:232:4, 100:356:4]
BYTES = RGB[..., 1]
UNIT, GREY = RGB / np.float32(255), BYTES / np.float32(255)
DEEP = RGB.astype(np.uint16) * 257
ALPHA = np.tile(np.linspace(64, 255, 64).astype(np.uint8), (48, 1))
COVER = ALPHA[..., None] / 255
OVER_WHITE = UNIT * COVER + 1 - COVER
MARGIN = np.indices(BYTES.shape)[1] < 10
RAMP = np.tile(np.arange(256, dtype=np.uint16), (3, 1))
LAB = color.rgb2lab(UNIT)


def tiff(*pages, **options):
    """A file of one array with its options, or of several (array, options)."""
    stream = io.BytesIO()
    layout = {name: options.pop(name) for name in ("bigtiff", "byteorder") if name in options}
    with tifffile.TiffWriter(stream, **layout) as file:
        for pixels, settings in pages if isinstance(pages[0], tuple) else [(pages[0], options)]:
            file.write(pixels, metadata=None, **settings)
    return stream.getvalue()


def by_pillow(image, **options):
    stream = io.BytesIO()
    image.save(stream, "TIFF", **options)
    return stream.getvalue()


def no_data(text):
    return [(42113, "s", 0, text, True)]


def planes(pixels, **options):
    return tiff(np.moveaxis(pixels, 2, 0), planarconfig="separate", **options)


def stack(pixels, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, pixels, photometric="minisblack", **options)
    return stream.getvalue()


BANDS = {"photometric": "minisblack", "planarconfig": "contig"}
THUMBNAIL = RGB[::4, ::4], {"subfiletype": 1}
SIGNED = (BYTES.astype(np.int16) - 100) * 10
CASES = {
    "planar": lambda: (planes(DEEP, photometric="rgb"), UNIT),
    "planar tiles": lambda: (planes(DEEP, photometric="rgb", tile=(16, 48)), UNIT),
    "big-endian BigTIFF": lambda: (tiff(DEEP, bigtiff=True, byteorder=">"), UNIT),
    "float16": lambda: (tiff(UNIT.astype(np.float16), photometric="rgb"), UNIT),
    "float64": lambda: (tiff(GREY.astype(float), compression="zlib", predictor=True), GREY),
    "complex": lambda: (tiff(GREY * np.complex64(0.6 + 0.8j)), GREY),
    "12 bits": lambda: (tiff(np.rint(GREY * 4095).astype(np.uint16), bitspersample=12), GREY),
    "4 bits": lambda: (tiff(BYTES // 17, bitspersample=4), BYTES // 17 / 15),
    "1 bit": lambda: (tiff(BYTES > 99, photometric="miniswhite"), BYTES <= 99),
    "fax": lambda: (by_pillow(Image.fromarray(BYTES > 99), compression="group4"), BYTES > 99),
    "MinIsWhite": lambda: (tiff(~DEEP[..., 1], photometric="miniswhite"), GREY),
    "MinIsWhite floats": lambda: (tiff(1 - GREY, photometric="miniswhite"), GREY),
    "signed": lambda: (tiff(SIGNED), (SIGNED - SIGNED.min()) / np.ptp(SIGNED)),
    "declared limits": lambda: (
        tiff(SIGNED, extratags=[(340, "h", 1, -1000), (341, "h", 1, 1550)]),
        GREY,
    ),
    "stale limits": lambda: (tiff(GREY, extratags=[(340, "f", 1, 0), (341, "f", 1, 0.1)]), GREY),
    "palette": lambda: (tiff(~BYTES, colormap=RAMP[:, ::-1] * 257), GREY),
    "palette of bytes": lambda: (tiff(~BYTES, colormap=RAMP[:, ::-1]), GREY),
    "Pillow's palette": lambda: (by_pillow(Image.fromarray(BYTES).convert("P")), GREY),
    "CMYK": lambda: (
        tiff(np.dstack([~DEEP, ~ALPHA * np.uint16(257)]), photometric="separated"),
        UNIT * COVER,
    ),
    "13 bands": lambda: (tiff(np.dstack([DEEP] * 5)[..., :13], **BANDS), UNIT @ [5, 4, 4] / 13),
    "2 bands": lambda: (tiff(RGB[..., :2], **BANDS, extrasamples=[0]), UNIT[..., :2].mean(2)),
    "infrared": lambda: (tiff(np.dstack([RGB, ALPHA]), photometric="rgb", extrasamples=[0]), UNIT),
    "alpha": lambda: (tiff(np.dstack([RGB, ALPHA]), extrasamples=[2]), OVER_WHITE),
    "associated alpha": lambda: (
        tiff(np.dstack([UNIT * COVER, COVER]), photometric="rgb", extrasamples=[1]),
        OVER_WHITE,
    ),
    "associated 16-bit alpha": lambda: (
        tiff(np.uint16(np.dstack([UNIT * COVER, COVER]) * 65535), extrasamples=[1]),
        OVER_WHITE,
    ),
    "thumbnail first": lambda: (tiff(THUMBNAIL, (RGB, {})), UNIT),
    "below a thumbnail": lambda: (
        tiff((RGB[::4, ::4], {"subfiletype": 1, "subifds": 1}), (RGB, {})),
        UNIT,
    ),
    "pyramid": lambda: (tiff((RGB, {"subifds": 1, "tile": (16, 16)}), THUMBNAIL), UNIT),
    "pages": lambda: (tiff((BYTES, {}), (~BYTES, {})), GREY),
    "ImageJ's channels": lambda: (
        stack(np.stack([DEEP, ~DEEP]).transpose(0, 3, 1, 2), imagej=True),
        UNIT.mean(2),
    ),
    "OME's channels": lambda: (
        stack(np.stack([DEEP, ~DEEP]).transpose(3, 0, 1, 2), ome=True, metadata={"axes": "CZYX"}),
        UNIT.mean(2),
    ),
}


@pytest.mark.parametrize("name", CASES)
def test_a_tiff_reads_as_its_tags_say(name):
    try:
        file, expected = CASES[name]()
    except NotImplementedError:
        pytest.skip("this version of imagecodecs reads such a file, but cannot write it")
    assert_allclose(read_rgb(file), np.atleast_3d(expected) * np.ones(3), atol=5e-4)
    assert image_size(file) == (64, 48)


@pytest.mark.parametrize("compression", ["lzw", "zlib", "packbits", "zstd", "lzma", "png", "lerc"])
def test_lossless_compressions(compression):
    assert_array_equal(read_rgb(tiff(RGB, compression=compression)), UNIT)


@pytest.mark.parametrize("compression", [None, "jpeg", "tiff_lzw"])
@pytest.mark.parametrize("mode", ["RGB", "YCbCr", "CMYK"])
def test_colour_spaces_as_pillow_writes_them(mode, compression):
    file = by_pillow(Image.fromarray(RGB).convert(mode), compression=compression)
    assert np.abs(read_rgb(file) - UNIT).mean() < (0.03 if compression == "jpeg" else 0.005)


def test_subsampled_jpeg_and_lab():
    assert np.abs(read_rgb(tiff(RGB, compression="jpeg")) - UNIT).mean() < 0.03
    stored = np.rint(LAB * [2.55, 1, 1]).astype(np.int16).astype(np.uint8)
    assert np.abs(read_rgb(tiff(stored, photometric="cielab")) - UNIT).mean() < 0.01
    stored[..., 1:] += 128
    assert np.abs(read_rgb(tiff(stored, photometric="icclab")) - UNIT).mean() < 0.01


@pytest.mark.parametrize("code", range(1, 9))
def test_orientations_agree_with_pillow(code):
    file = tiff(BYTES, extratags=[(274, "H", 1, code)])
    expected = np.asarray(Image.open(io.BytesIO(file)))
    assert_array_equal(read_image(file), read_image(expected))
    assert image_size(file) == expected.shape[::-1]
    assert Exif.read(file).orientation == code
    fax = by_pillow(Image.fromarray(BYTES > 99), compression="group4", tiffinfo={274: code})
    assert_array_equal(read_image(fax), expected > 99)
    assert image_size(fax) == expected.shape[::-1]


def marked(pixels, value):
    pixels = pixels.copy()
    pixels[MARGIN] = value
    return pixels


MASK_PAGE = ~MARGIN, {"subfiletype": 4, "photometric": "mask"}
MAP_KEYS = [(34735, "H", 4, (1, 1, 0, 0))]
NO_DATA = {
    "-9999": lambda: tiff(marked(GREY, -9999), extratags=no_data("-9999")),
    "-1": lambda: tiff(marked(GREY, -1), extratags=no_data("-1.0")),
    "lowest": lambda: tiff(marked(GREY, -3.4028235e38), extratags=no_data("-3.40282e+038")),
    "NaN": lambda: tiff(marked(GREY, np.nan), extratags=no_data("nan")),
    "65535": lambda: tiff(marked(DEEP[..., 1], 65535), extratags=no_data("65535")),
    "one band": lambda: tiff(
        np.dstack([GREY, marked(GREY, -7), GREY]), **BANDS, extratags=no_data("-7")
    ),
    "NaN in bands": lambda: tiff(np.dstack([GREY, marked(GREY, np.nan)]), **BANDS),
    "MinIsWhite": lambda: tiff(marked(1 - GREY, np.nan), photometric="miniswhite"),
    "mask page": lambda: tiff((marked(BYTES, 0), {}), THUMBNAIL, MASK_PAGE),
    "a map's alpha": lambda: tiff(
        np.dstack([BYTES, marked(BYTES | 255, 0)]), **BANDS, extrasamples=[2], extratags=MAP_KEYS
    ),
}


@pytest.mark.parametrize("name", NO_DATA)
def test_no_data_sets_no_contrast(name):
    scene = Scene(NO_DATA[name]())
    assert_array_equal(scene.valid, ~MARGIN)
    assert_allclose(scene.grey[~MARGIN], GREY[~MARGIN], atol=1e-6)
    assert scene.gain == pytest.approx(1 / GREY[~MARGIN].std(), rel=1e-4)


def test_a_marker_of_zero_spares_pure_colours():
    pixels = marked(RGB | 1, 0)
    pixels[:, 20] = 255, 0, 0
    assert_array_equal(Scene(tiff(pixels, extratags=no_data("0"))).valid, ~MARGIN)


def test_an_image_opened_by_pillow_reads_as_its_file():
    opened = Image.open(io.BytesIO(CASES["planar"]()[0]))
    assert_allclose(read_rgb(opened), UNIT, atol=1e-6)
    opened = Image.open(io.BytesIO(NO_DATA["-1"]()))
    assert_array_equal(Scene(opened).valid, ~MARGIN)
    opened.load()
    assert_array_equal(Scene(opened).valid, ~MARGIN)


def test_a_palette_tiff_as_a_mask():
    assert_array_equal(read_mask(tiff(MARGIN.astype(np.uint8), colormap=~RAMP)), MARGIN)


def test_raw_files_are_refused_as_such(tmp_path):
    preview = RGB[::4, ::4], {"subfiletype": 1, "subifds": 1}
    pattern = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2))]
    mosaic = DEEP[..., 1], {"photometric": "cfa", "extratags": pattern}
    (tmp_path / "a.NEF").write_bytes(tiff(RGB))
    dng = tiff(RGB, extratags=[(50706, "B", 4, (1, 4, 0, 0))])
    for file in (tiff(preview, mosaic), dng, tmp_path / "a.NEF", b"FUJIFILMCCD-RAW "):
        with pytest.raises(CovariaError, match="raw file"):
            read_image(file)


@pytest.mark.parametrize("compression", [None, "lzw", "jpeg"])
def test_a_cut_tiff_is_an_error(compression):
    with pytest.raises(CovariaError, match="cannot read"):
        read_image(tiff(RGB, compression=compression)[:-200])
