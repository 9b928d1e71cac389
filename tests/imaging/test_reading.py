import io
import struct
import zlib

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pictures import texture
from PIL import ExifTags, Image

from covaria import CovariaError, read_image
from covaria.formats.exif import Exif
from covaria.imaging.reading import read_rgb

BYTES = (texture(40, 56) * 255).round().astype(np.uint8)
GREY = BYTES / np.float32(255)


@pytest.mark.parametrize(
    "image",
    [
        BYTES,
        BYTES.astype(np.uint16) * 257,
        (BYTES.astype(np.uint16) * 257).astype(">u2"),
        BYTES.astype(np.float64),
        BYTES.astype(np.int64),
        GREY,
        np.asfortranarray(GREY),
        BYTES[..., None],
        np.dstack([BYTES] * 3),
        np.dstack([GREY] * 3 + [np.ones_like(GREY)]),
        np.dstack([BYTES, np.full_like(BYTES, 255)]),
        Image.fromarray(BYTES).convert("P"),
        Image.fromarray(BYTES).convert("CMYK"),
    ],
)
def test_every_form_of_a_picture_reads_the_same(image):
    grey = read_image(image)
    assert grey.dtype == np.float32
    assert grey.flags.c_contiguous
    assert_allclose(grey, GREY, atol=2e-7)
    assert_allclose(read_rgb(image), np.dstack([GREY] * 3), atol=2e-7)


def test_colour_becomes_luma_and_transparency_white():
    pixels = np.array([[[255, 0, 0, 255], [0, 255, 0, 255], [0, 0, 0, 0], [0, 0, 0, 51]]], np.uint8)
    assert_allclose(read_image(pixels), [[0.299, 0.587, 1, 0.8]], atol=1e-6)


def test_values_outside_any_known_range_are_stretched():
    assert_allclose(read_image(np.array([[-2.0, 0.0, 6.0]])), [[0, 0.25, 1]])


@pytest.mark.parametrize("suffix", ["png", "tif", "bmp", "pgm", "gif", "webp"])
def test_lossless_files_read_exactly(tmp_path, suffix):
    path = tmp_path / f"picture.{suffix}"
    Image.fromarray(BYTES).save(path, lossless=True)
    assert_array_equal(read_image(path), GREY)


@pytest.mark.parametrize("suffix", ["png", "tif", "ppm"])
def test_twelve_bit_colour_keeps_its_depth(tmp_path, suffix):
    rgb = np.random.default_rng(0).integers(0, 4096, (9, 12, 3), np.uint16)
    cv2.imwrite(str(tmp_path / f"deep.{suffix}"), rgb[..., ::-1])
    assert_allclose(read_rgb(tmp_path / f"deep.{suffix}"), rgb / 65535, atol=1e-7)


def png_chunk(kind, body):
    return struct.pack(">I", len(body)) + kind + body + struct.pack(">I", zlib.crc32(kind + body))


@pytest.mark.parametrize("depth", [8, 16])
@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_a_turned_file_reads_upright(tmp_path, suffix, depth):
    tifffile = pytest.importorskip("tifffile")
    stored = np.dstack([np.rot90(BYTES)] * 3)
    stored = stored if depth == 8 else stored.astype(np.uint16) * 257
    path, exif = tmp_path / f"turned.{suffix}", Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    if suffix == "tif":
        tifffile.imwrite(path, stored, extratags=[(ExifTags.Base.Orientation.value, "H", 1, 6)])
    else:
        plain = cv2.imencode(".png", stored)[1].tobytes()
        path.write_bytes(plain[:33] + png_chunk(b"eXIf", exif.tobytes()[6:]) + plain[33:])
    assert_allclose(read_image(path), GREY, atol=2e-7)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_damaged_exif_data_does_not_cost_the_picture(tmp_path):
    exif, random = Image.Exif(), np.random.default_rng(0)
    exif.update({ExifTags.Base.Orientation: 6, ExifTags.Base.Make: "A camera", 282: 72.0})
    for _ in range(200):
        damaged = bytearray(exif.tobytes())
        damaged[random.integers(6, len(damaged))] = random.integers(13)
        Image.fromarray(BYTES).save(tmp_path / "photo.jpg", exif=bytes(damaged))
        turned = Exif.read(tmp_path / "photo.jpg").orientation in (5, 6, 7, 8)
        assert read_image(tmp_path / "photo.jpg").shape == (BYTES.T if turned else BYTES).shape


def test_all_exif_orientations_show_one_picture(data):
    folder = data / "formats" / "exif-orientation"
    upright = read_image(folder / "Landscape_1.jpg")
    for number in range(2, 9):
        assert np.abs(read_image(folder / f"Landscape_{number}.jpg") - upright).mean() < 0.03


def test_files_as_people_save_them_agree_with_another_decoder(data):
    paths = [*data.glob("formats/pillow/*.*"), *data.glob("formats/pngsuite/*.png")]
    compared = 0
    for path in paths:
        grey = read_image(path)
        assert 0 <= grey.min() <= grey.max() <= 1, path
        other = cv2.imread(str(path), cv2.IMREAD_UNCHANGED)
        with Image.open(path) as image:
            plain = not (image.has_transparency_data or image.getexif() or image.mode == "CMYK")
        if plain and other is not None and path.suffix in (".png", ".jpg", ".bmp", ".webp"):
            assert_allclose(grey, read_image(np.atleast_3d(other)[..., ::-1]), atol=0.02)
            compared += 1
    assert compared > 25


@pytest.mark.parametrize(
    ("image", "message"),
    [
        (np.zeros((0, 5)), "height, width"),
        (np.zeros(5), "height, width"),
        (np.zeros((9, 20, 20)), "channels"),
        (np.zeros((2, 3, 20, 20)), "channels"),
        ([[1, 2], [3]], "same length"),
        (b"", "the image: not an image"),
        (None, "a path, a Pillow image or an array"),
        ("missing.png", "missing.png: No such file"),
    ],
)
def test_bad_images_are_named(image, message):
    with pytest.raises(CovariaError, match=message):
        read_image(image)


@pytest.mark.parametrize("side", [16_000, 100_000])
def test_a_huge_image_is_refused_from_its_header(tmp_path, side):
    header = png_chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + png_chunk(b"IDAT", b""))
    pillow_limit = Image.MAX_IMAGE_PIXELS
    with pytest.raises(CovariaError, match="250 megapixels"):
        read_image(tmp_path / "huge.png")
    assert pillow_limit == Image.MAX_IMAGE_PIXELS


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("kind", ["PNG", "JPEG", "TIFF", "GIF", "BMP", "WEBP", "PPM"])
def test_a_damaged_file_reads_or_gives_one_error(tmp_path, kind):
    stream, random, refused = io.BytesIO(), np.random.default_rng(1), 0
    Image.fromarray(BYTES).save(stream, kind)
    for _ in range(30):
        damaged = np.frombuffer(stream.getvalue(), np.uint8).copy()
        damaged[random.integers(0, 150, 2)] ^= np.uint8(1 << random.integers(4))
        (tmp_path / "damaged").write_bytes(damaged[: random.choice([200, len(damaged)])])
        try:
            assert np.isfinite(read_image(tmp_path / "damaged")).all()
        except CovariaError:
            refused += 1
    assert refused
