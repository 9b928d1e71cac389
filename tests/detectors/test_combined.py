import numpy as np
import pytest
from skimage.data import camera

import covaria
from covaria.detectors import Combined, Mser
from covaria.extraction.resolver import as_detector
from covaria.features import circular_frames

PHOTO = camera()[70:370, 130:430]


def circles(*columns):
    frames = circular_frames(np.array([(x, 50) for x in columns]), 10)
    return as_detector(lambda _: covaria.Features(frames, -np.arange(len(frames)), None))


def test_detectors_take_turns_under_one_budget():
    found = covaria.detect(PHOTO, "hessian-affine+mser", max_features=40)
    assert len(found) == 40
    for name in ("hessian-affine", "mser"):
        own = covaria.detect(PHOTO, name, max_features=20)
        kept = (found.frames[:, None] == own.frames).all(axis=(2, 3)).any(axis=0)
        assert kept.sum() >= 17


def test_a_detector_that_runs_out_leaves_its_share():
    found = covaria.detect(
        PHOTO, Combined((circles(20), circles(50, 80, 110, 140))), max_features=4
    )
    assert found.centres[:, 0].tolist() == [20, 50, 80, 110]


def test_the_budget_is_filled_after_merging():
    # The first region coincides with both 48 and 52, which are distinct from each other.
    found = covaria.detect(PHOTO, Combined((circles(50), circles(48, 52, 90))), max_features=2)
    assert found.centres[:, 0].tolist() == [50, 90]


def test_a_detector_twice_is_that_detector():
    twice, once = (covaria.detect(PHOTO, name) for name in ("mser + mser", "mser"))
    np.testing.assert_array_equal(twice.frames, once.frames)
    assert len(covaria.detect(PHOTO, "mser+ibr", max_features=0)) == 0


def test_bad_parts_are_named():
    with pytest.raises(covaria.CovariaError, match="unknown detector 'msr'"):
        covaria.detect(PHOTO, "ibr+msr")
    with pytest.raises(covaria.CovariaError, match="tuple of Detector"):
        Combined((Mser(), "ibr"))
