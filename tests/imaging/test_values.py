"""No-data, hot pixels, transparency, masks and tensors."""

import io

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageDraw, ImageFont
from skimage import data

import covaria
from covaria import Scene, read_image
from covaria.arrays import to_numpy
from covaria.imaging.masks import read_mask
from covaria.imaging.reading import read_picture, read_rgb
from covaria.taxonomy import Pooled

RGB = data.astronaut()[:400:2, :480:2]
BYTES = RGB[..., 1]
GREY = BYTES / np.float32(255)
ROWS, COLUMNS = np.indices(GREY.shape)
HOLE = (COLUMNS < 30) | (np.hypot(ROWS - 120, COLUMNS - 140) < 25)


def marked(pixels, value, where=HOLE):
    pixels = pixels.copy()
    pixels[where] = value
    return pixels


def saved(image, kind="PNG", **options):
    stream = io.BytesIO()
    image.save(stream, kind, **options)
    return stream.getvalue()


def share_on(where, features):
    x, y = np.rint(features.centres).astype(int).T
    return where[y, x].mean()


@pytest.mark.parametrize(
    "image",
    [
        *(
            marked(GREY, value)
            for value in (np.nan, np.inf, -np.inf, -3.4e38, 9.97e36, -9999, 1e20)
        ),
        marked(GREY.astype(float), np.finfo(float).min),
        marked(BYTES.astype(np.int16), -32768),
        marked(BYTES.astype(np.uint32), 2**32 - 1),
        np.ma.masked_array(marked(GREY, 77), HOLE),
        np.ma.masked_array(marked(BYTES, 255), HOLE),
        np.ma.masked_invalid(np.stack([GREY, marked(GREY, np.nan), GREY])),
    ],
)
def test_however_no_data_is_marked_the_scene_is_the_same(image):
    scene = Scene(image)
    assert_array_equal(scene.valid, ~HOLE)
    assert_allclose(scene.grey[~HOLE], GREY[~HOLE], atol=1e-6)
    assert_allclose(scene.grey, read_image(marked(GREY, np.nan)), atol=1e-6)
    assert scene.gain == pytest.approx(1 / GREY[~HOLE].std(), rel=1e-4)


@pytest.mark.parametrize("max_size", [None, 150])
def test_no_data_gives_no_regions_and_spares_the_others(max_size, tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", marked(GREY, -5), extratags=[(42113, "s", 0, "-5")])
    covaria.extract_files(
        tmp_path / "a.tif", tmp_path / "a.npz", extraction=covaria.Extraction(max_size=max_size)
    )
    clean = covaria.extract(GREY, max_size=max_size, mask=~HOLE)
    for found in (
        covaria.extract(marked(GREY, np.nan), max_size=max_size),
        covaria.extract(Scene(marked(GREY, np.nan)), max_size=max_size),
        covaria.read_features(tmp_path / "a.npz"),
    ):
        assert share_on(HOLE, found) == 0
        assert len(found) == pytest.approx(len(clean), rel=0.15)


def test_the_outline_of_no_data_is_no_feature():
    assert len(covaria.detect(marked(np.full_like(GREY, 0.3), np.nan))) == 0
    assert len(covaria.extract(np.full((50, 60), np.nan), max_size=40)) == 0


@pytest.mark.parametrize("where", [(5, 7), (slice(None), 90), (ROWS % 40 + COLUMNS % 50 == 7)])
@pytest.mark.parametrize(
    ("clean", "outlier"),
    [
        (GREY, 1e6),
        (GREY, 255),
        (GREY, -40),
        (BYTES * np.uint16(16), 65535),
        (BYTES + np.uint16(30000), 0),
        (BYTES.astype(np.int32) * 9, 10**8),
        (RGB / 255, 1e4),
    ],
)
def test_hot_and_dead_pixels_set_no_contrast(clean, outlier, where):
    hot = marked(np.zeros(GREY.shape, bool), True, where)
    scene, expected = Scene(marked(clean, outlier, hot)), Scene(clean)
    assert_allclose(scene.grey[~hot], expected.grey[~hot], atol=0.005)
    assert scene.gain == pytest.approx(expected.gain, rel=0.01)


@pytest.mark.parametrize("value", [1.001, 1.4, -0.001])
def test_a_value_just_out_of_range_changes_no_other(value):
    assert_array_equal(read_image(marked(GREY, value, (0, 0)))[1:], GREY[1:])


def test_small_bright_objects_are_no_outliers():
    random = np.random.default_rng(0)
    stars, square = random.normal(300, 5, (2, *GREY.shape))
    for x, y in random.uniform(10, 190, (5, 2)):
        stars += 9000 * np.exp(-((COLUMNS - x) ** 2 + (ROWS - y) ** 2) / 3)
    square[50:60, 50:60] = 40000
    for image in (np.uint16(stars), np.uint16(square), marked(0 * np.uint16(stars), 900, (9, 9))):
        assert_array_equal(read_image(image), image / np.float32(65535))


@pytest.mark.parametrize(
    ("clean", "outlier"), [(BYTES * np.uint16(16), 65535), (GREY / 16, 1), (RGB // 8, 255)]
)
def test_a_hot_pixel_leaves_a_whole_images_vector(clean, outlier):
    hot = marked(clean, outlier, (5, 5))
    assert Pooled().vector(hot) @ Pooled().vector(clean) > 0.98
    pictures = [np.asarray(read_picture(one, brightened=True)) for one in (hot, clean)]
    assert np.mean(pictures[0] != pictures[1]) < 1e-3


def logo(*colours):
    image = Image.new("RGBA", (260, 160))
    for line, colour in enumerate(colours):
        font = ImageFont.load_default(50)
        ImageDraw.Draw(image).text((20, 20 + 60 * line), "Kwik 47", colour, font)
    return image


def test_lettering_of_any_colour_shows_on_transparency():
    assert_allclose(read_image(logo("white")), 1 - read_image(logo("black")), atol=1e-6)
    for colours in (("white", "red"), ("white", "black")):
        grey = read_image(logo(*colours))
        assert min(np.ptp(grey[:80]), np.ptp(grey[80:])) > 0.25


def test_a_cut_out_stays_on_white_that_suits_its_depth():
    opaque = (~HOLE).astype(np.uint8)
    assert_array_equal(read_image(np.dstack([RGB, 255 * opaque]))[HOLE], 1)
    twelve_bits = np.dstack([BYTES * np.uint16(16), opaque * np.uint16(65535)])
    assert read_image(twelve_bits).max() < 4096 / 65535


def indexed(*colours):
    image = Image.fromarray(HOLE.astype(np.uint8)).convert("P")
    image.putpalette([level for colour in colours for level in colour])
    return image


ON = HOLE * np.uint8(255)
MASKS = {
    "labels": lambda: HOLE * 3,
    "negative": lambda: HOLE * -1.0,
    "NaN outside": lambda: np.where(HOLE, 1, np.nan),
    "masked": lambda: np.ma.masked_array(np.ones_like(ON), ~HOLE),
    "channel first": lambda: HOLE[None],
    "white paint": lambda: saved(Image.fromarray(np.dstack([ON] * 4))),
    "black paint": lambda: saved(Image.fromarray(np.dstack([0 * ON, ON]))),
    "erased": lambda: saved(Image.fromarray(np.dstack([RGB | 1, ON]))),
    "opaque": lambda: saved(Image.fromarray(ON).convert("RGBA")),
    "faint blue": lambda: saved(Image.fromarray(np.dstack([0 * ON, 0 * ON, ON // 255]))),
    "one bit": lambda: saved(Image.fromarray(HOLE)),
    "tRNS": lambda: saved(Image.fromarray(ON | 9), transparency=9),
    "16-bit tRNS": lambda: saved(Image.fromarray(ON + np.uint16(9)), transparency=9),
    "palette": lambda: saved(indexed((0, 0, 0), (128, 0, 0))),
    "palette without black": lambda: saved(indexed((68, 1, 84), (253, 231, 37))),
    "palette of black": lambda: indexed((0, 0, 0), (0, 0, 0)),
    "transparent entry": lambda: saved(indexed((255,) * 3, (9, 0, 0)), "GIF", transparency=0),
    "JPEG": lambda: saved(Image.fromarray(ON), "JPEG"),
}


@pytest.mark.parametrize("name", MASKS)
def test_every_form_of_a_mask(name):
    assert_array_equal(read_mask(MASKS[name]()), HOLE)


def test_black_is_outside_wherever_the_palette_has_it():
    assert_array_equal(read_mask(saved(indexed((255,) * 3, (0, 0, 0)))), ~HOLE)


@pytest.mark.parametrize("max_size", [None, 150])
def test_centres_stay_on_the_paint(max_size):
    found = covaria.extract(RGB, mask=MASKS["white paint"](), max_size=max_size)
    assert len(found)
    assert share_on(HOLE, found) == 1


def test_tensors_as_they_come():
    torch = pytest.importorskip("torch")
    tensor = torch.tensor(RGB).permute(2, 0, 1)
    unit = tensor / 255
    for image in (tensor, tensor[None], unit.clone().requires_grad_(), unit.bfloat16(), [*unit]):
        assert_allclose(read_rgb(image), RGB / 255, atol=0.002)
    assert read_image(tensor[:, :, :3]).shape == (200, 3)
    assert to_numpy(list(torch.arange(3))).tolist() == [0, 1, 2]
    assert to_numpy([list(torch.ones(2, requires_grad=True))]).tolist() == [[1, 1]]
    assert to_numpy(torch.eye(2).to_sparse()).tolist() == [[1, 0], [0, 1]]
