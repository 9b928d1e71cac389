import numpy as np
import pytest
from numpy.testing import assert_array_equal

from covaria import Scene, read_image
from covaria.imaging.plain import plain_grey

BYTES = np.random.default_rng(0).integers(0, 256, (21, 37, 4), np.uint8)
FLOATS = BYTES[..., :1] / np.float32(255)


@pytest.mark.parametrize(
    "pixels", [BYTES[..., :1], BYTES[..., :3], BYTES[::-1, ::2, 2::-1], FLOATS.transpose(1, 0, 2)]
)
def test_the_short_cut_gives_exactly_what_the_reader_does(pixels):
    grey = plain_grey(pixels)
    assert_array_equal(grey, read_image(pixels), strict=True)
    assert not np.shares_memory(grey, pixels)


@pytest.mark.parametrize(
    "pixels",
    [BYTES, FLOATS * 255, np.where(FLOATS > 0.9, np.nan, FLOATS), np.ma.masked_less(FLOATS, 0.1)],
)
def test_other_images_are_left_to_the_reader(pixels):
    assert plain_grey(pixels) is None
    assert_array_equal(Scene(pixels).grey, read_image(pixels))


def test_the_callers_array_stays_writable():
    pixels = BYTES[..., :3].copy()
    Scene(pixels)
    assert pixels.flags.writeable
