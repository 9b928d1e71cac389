import numpy as np
import pytest
from shapes import best_overlap_error, ellipse

import covaria

FRAME = [[22, 6, 58.3], [-4, 12, 47.6]]


@pytest.mark.parametrize("sign", [1, -1])
def test_the_region_is_the_outline_wherever_the_extremum_lies(sign):
    y, x = np.indices((100, 120))
    shading = 1 - np.hypot(x - 66, y - 44) ** 2 / 20_000
    found = covaria.detect(0.5 + sign * 0.4 * ellipse(FRAME) * shading, "ibr", max_features=1)
    assert best_overlap_error(found, FRAME) < 0.1
    np.testing.assert_allclose(found.centres[0], [58.3, 47.6], atol=0.3)
