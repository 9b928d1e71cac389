import numpy as np
from shapes import drawn, ellipse

from covaria.detectors.contours import trace_contours
from covaria.imaging.filters import gaussian_blur


def test_a_disc_is_one_loop_of_sub_pixel_points():
    contours = trace_contours(gaussian_blur(ellipse([[30, 0, 60.3], [0, 30, 49.6]]), 1.5), 0.1)
    assert contours.closed.tolist() == [True]
    offsets = contours.points - [60.3, 49.6]
    np.testing.assert_allclose(np.hypot(*offsets.T), 30, atol=0.1)
    turns = np.diff(np.unwrap(np.arctan2(*offsets.T)))
    assert len(set(np.sign(turns))) == 1
    assert abs(turns.sum()) > 6.2


def test_a_weak_edge_stays_only_where_it_continues_a_strong_one():
    fading = drawn(lambda x, y: y > 30.2) * np.linspace(1, 0.25, 120)
    weak = drawn(lambda x, y: y > 70) * 0.25
    contours = trace_contours(gaussian_blur(fading + weak, 1.5), 0.1)
    assert contours.closed.tolist() == [False]
    np.testing.assert_allclose(contours.points[:, 1], 30.25, atol=0.1)
    assert np.ptp(contours.points[:, 0]) == 115
