import numpy as np
import pytest

from covaria import CovariaError, Features, draw_matches, draw_regions

IMAGE = np.zeros((100, 160), np.uint8)
TILTED = Features.from_ellipses([[70, 50, 0.002, 0.001, 0.002]], (160, 100))


def test_the_outline_lies_on_the_ellipse():
    y, x = np.nonzero(np.asarray(draw_regions(IMAGE, TILTED))[..., 0] > 150)
    dx, dy = x - 70, y - 50
    assert len(x) > 100
    assert np.abs(0.002 * (dx * dx + dx * dy + dy * dy) - 1).max() < 0.15
    assert abs(dx.mean()) + abs(dy.mean()) < 1


def test_a_pair_is_drawn_at_one_height_even_without_matches():
    assert draw_matches(IMAGE, TILTED, IMAGE, TILTED, [], height=50).size == (168, 50)
    drawn = np.asarray(draw_matches(IMAGE, TILTED, IMAGE, TILTED, [[0, 0]], height=50, lines=False))
    assert drawn[:, :80].any()
    assert np.array_equal(drawn[:, :80], drawn[:, 88:])


def test_regions_of_another_image_are_refused():
    with pytest.raises(CovariaError, match="belong to an image"):
        draw_regions(IMAGE[:50], TILTED)
