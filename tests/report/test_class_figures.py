import re

import numpy as np
import pytest

from covaria.report.class_figures import histograms


def test_bars_and_ticks_share_their_scales():
    plot = histograms("", "", np.array([3.0]), np.array([-1.0, -1, -1, 1]))
    assert plot.x_ticks == [(0, -1), (0.25, 0), (0.5, 1), (0.75, 2), (1, 3)]
    at, share = plot.y_ticks[-1]
    for path, expected in (plot.intra, {39: 1}), (plot.inter, {0: 0.75, 20: 0.25}):
        heights = np.array(re.findall(r"V([\d.]+)H", path), float) * share / at
        bars = {index: height for index, height in enumerate(heights) if height}
        assert bars == pytest.approx(expected, abs=1e-3)


def test_equal_values_get_an_axis():
    assert len(histograms("", "", np.zeros(2), np.zeros(1)).x_ticks) > 1
