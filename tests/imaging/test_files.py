"""JPEG, PNG, HEIC and others, as cameras and programs save them."""

import io
import pickle

import imagecodecs
import numpy as np
import pillow_heif
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageFile, ImageOps, PngImagePlugin
from skimage import data

from covaria import CovariaError, extract, read_image
from covaria.formats.exif import Exif
from covaria.imaging.decoding import UnreadableImageError, decode_file, image_size
from covaria.imaging.reading import read_reduced, read_rgb
from covaria.imaging.resizing import resize

RGB = data.astronaut()[40:232:4, 100:356:4]
PHOTO = Image.fromarray(RGB)


def saved(image, kind, **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def tags(code):
    exif = Image.Exif()
    exif[274] = code
    return exif


def test_bytes_and_file_objects_read_as_the_path(tmp_path):
    class Pipe:
        def read(self):
            return content

    content = saved(PHOTO, "PNG")
    (tmp_path / "a.png").write_bytes(content)
    with (tmp_path / "a.png").open("rb") as file:
        for source in (tmp_path / "a.png", content, file, file, Pipe()):
            assert_array_equal(read_image(source), read_image(RGB))
    with (tmp_path / "a.png").open() as text, pytest.raises(CovariaError, match=r'a\.png.*"rb"'):
        read_image(text)


@pytest.mark.parametrize("mode", ["L", "RGB", "RGBA"])
def test_a_large_image_is_copied_whole(mode, monkeypatch):
    monkeypatch.setattr("covaria.imaging.codecs.pillow._LARGE_PIXELS", 1000)
    image = PHOTO.convert(mode).resize((501, 403))
    assert_array_equal(decode_file(image), np.asarray(image))


def test_the_error_carries_its_reason_between_processes():
    with pytest.raises(UnreadableImageError) as caught:
        read_image(b"<html>")
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.reason, str(copy)) == ("not an image in a known format", str(caught.value))


JPEG_KINDS = [{}, {"progressive": True}, {"restart_marker_blocks": 1}, {"optimize": True}]


@pytest.mark.parametrize("options", JPEG_KINDS)
def test_a_jpeg_needs_all_its_pixels_but_no_end_marker(options, monkeypatch):
    monkeypatch.setattr(ImageFile, "LOAD_TRUNCATED_IMAGES", True)  # as training scripts do
    file = saved(PHOTO, "JPEG", **options)
    whole = read_rgb(np.asarray(Image.open(io.BytesIO(file))))
    for variant in (file, file[:-1], file[:-2], file + b"trailer"):
        assert_array_equal(read_rgb(variant), whole)
    markers = [at for at in range(4, len(file) - 2) if file[at] == 0xFF and file[at + 1]]
    for end in [*markers, *range(10, len(file) - 4, 37)]:
        with pytest.raises(CovariaError):
            read_rgb(file[:end])


def test_a_cut_jpeg_that_was_closed_or_filled_up_is_an_error():
    half = saved(PHOTO, "JPEG")[:1000]
    for ending in (b"\xff\xd9", bytes(5000)):
        with pytest.raises(CovariaError, match="truncated"):
            read_image(half + ending)
    assert_allclose(read_image(saved(Image.new("L", (40, 40), 128), "JPEG")), 128 / 255)


def test_large_metadata_does_not_cost_the_picture():
    notes = PngImagePlugin.PngInfo()
    notes.add_text("workflow", "x" * 3_000_000, zip=True)
    for kind in ("PNG", "JPEG"):
        large = saved(PHOTO, kind, icc_profile=bytes(2_000_000), pnginfo=notes, exif=tags(3))
        assert_array_equal(read_image(large), read_image(saved(PHOTO, kind))[::-1, ::-1])


@pytest.mark.filterwarnings("error", "default::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize(
    ("kind", "mode"),
    [("JPEG", "RGB"), ("JPEG", "L"), ("JPEG", "CMYK"), ("PNG", "P"), ("PPM", "L"), ("BMP", "RGB")],
)
def test_pillows_limit_is_neither_changed_nor_applied(kind, mode, monkeypatch):
    class Watched(io.BytesIO):
        def read(self, *count):
            assert Image.MAX_IMAGE_PIXELS == 100
            return super().read(*count)

    file = saved(PHOTO.convert(mode), kind, exif=tags(6))
    expected = read_rgb(file)
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert_allclose(read_rgb(Watched(file)), expected, atol=0.01)


def test_a_twelve_bit_jpeg():
    deep = np.rint(RGB[..., 1] / 255 * 4095).astype(np.uint16)
    file = bytes(imagecodecs.jpeg8_encode(deep, level=100, bitspersample=12))
    assert_allclose(read_image(file), deep / 4095, atol=0.002)


@pytest.mark.parametrize("channels", [2, 3, 4])
def test_sixteen_bit_pngs_keep_their_depth(channels):
    deep = np.random.default_rng(0).integers(0, 2**16, (9, 12, channels), np.uint16)
    assert_array_equal(read_rgb(bytes(imagecodecs.png_encode(deep))), read_rgb(deep))


@pytest.mark.parametrize("code", [1, 2, 5, 6, 8])
@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF"])
def test_every_format_reads_upright(kind, code):
    turned = PHOTO.copy()
    turned.getexif()[274] = code
    expected = read_image(ImageOps.exif_transpose(turned))
    if kind == "HEIF":
        stream = io.BytesIO()
        pillow_heif.encode("RGB", PHOTO.size, RGB.tobytes(), stream, exif=tags(code).tobytes())
        file = stream.getvalue()
    else:
        file = saved(PHOTO, kind, exif=tags(code), quality=95)
    assert image_size(file) == expected.shape[::-1]
    assert np.abs(read_image(file) - expected).mean() < 0.02


def test_heic_is_read_under_any_name_and_at_any_depth(tmp_path):
    deep = RGB.astype(np.uint16) * 257
    pillow_heif.encode("RGB;16", PHOTO.size, deep.tobytes(), tmp_path / "a.jpg", quality=95)
    assert np.abs(read_image(tmp_path / "a.jpg") - read_image(RGB)).mean() < 0.01
    with pytest.raises(CovariaError, match="cannot read"):
        read_image((tmp_path / "a.jpg").read_bytes()[:-500])


def test_the_focal_length_is_relative_to_the_longer_side():
    film, sensor = Image.Exif(), Image.Exif()
    film[0x8769] = {0xA405: 36}
    sensor[0x8769] = {0x920A: 10.0, 0xA20E: 2000.0, 0xA210: 3, 0xA002: 4000, 0xA003: 3000}
    photo = PHOTO.resize((60, 40))
    for exif, expected in ((film, 1), (sensor, 0.5), (tags(1), None)):
        assert Exif.read(saved(photo, "JPEG", exif=exif)).focal_length == pytest.approx(expected)


@pytest.mark.parametrize("code", [1, 3, 6])
@pytest.mark.parametrize("max_size", [60, 100, 200, 400, 600])
def test_a_jpeg_decoded_small_keeps_its_geometry(code, max_size):
    y, x = np.indices((403, 505))
    waves = 127 + 60 * np.sin(x / 23) + 60 * np.sin(y / 19)
    file = saved(Image.fromarray(waves).convert("RGB"), "JPEG", quality=98, exif=tags(code))
    whole = read_image(file)
    small, size = read_reduced(file, max_size)
    assert size == whole.shape[::-1]
    assert max(small.shape) == min(max_size, 505)
    # A shift of one original pixel would give 0.006.
    assert np.abs(small - resize(whole, small.shape[::-1])).mean() < 0.003


def test_features_of_a_jpeg_decoded_small_lie_in_the_original():
    file = saved(Image.fromarray(data.astronaut()[:501, :509]), "JPEG", quality=95, exif=tags(6))
    quick, plain = (extract(one, max_size=240, max_features=60) for one in (file, read_image(file)))
    assert quick.image_size == plain.image_size == (501, 509)
    distances = np.linalg.norm(quick.centres[:, None] - plain.centres, axis=2).min(axis=1)
    assert np.median(distances) < 0.3
