import numpy as np
from shapes import best_overlap_error, drawn, in_frame, parallelogram

import covaria


def test_straight_edges_span_the_parallelogram_that_they_bound():
    frame = np.array([[22, -6, 60.3], [7, 15, 49.6]])
    found = covaria.detect(parallelogram(frame)[0], "ebr")
    frame[:, :2] *= 2 / np.sqrt(3)  # the equal-moment ellipse
    assert best_overlap_error(found, frame) < 0.3


def test_regions_of_curved_edges_follow_an_affine_map():
    def leaf(frame):
        """Two arcs that meet in two corners, and a spot between them."""

        def inside(x, y):
            u, v = in_frame(frame, x, y)
            return (np.abs(v) < 0.7 * (1 - u * u)) & (np.hypot(u + 0.3, v - 0.15) > 0.2)

        return covaria.detect(drawn(inside, (200, 160)), "ebr")

    upright = np.array([[60, 0, 100], [0, 60, 80], [0, 0, 1]])
    slanted = np.array([[62, -18, 100], [20, 44, 80]])
    first, second = leaf(upright[:2]), leaf(slanted)
    carried = slanted @ np.linalg.inv(upright)
    errors = [
        best_overlap_error(second, carried @ np.vstack([frame, [0, 0, 1]]))
        for frame in first.frames[first.radii > 12]
    ]
    assert len(errors) >= 2
    assert np.median(errors) < 0.25
