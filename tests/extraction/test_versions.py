import golden
import numpy as np
import pytest

CHANGED = "its results have changed: raise its `version`, then run python tests/golden.py"


def stored(key):
    with np.load(golden.FILE) as entries:
        assert entries.get(f"{key} version") == golden.version_of(key), "run python tests/golden.py"
        return entries[key]


@pytest.mark.parametrize("name", golden.DETECTORS)
def test_a_detectors_results_change_only_with_its_version(name):
    old = stored(f"detector {name}")
    new = golden.detected(name, count=2 * golden.STORED_REGIONS)
    # Another processor rounds differently, which may tip one region over a threshold.
    found_again = np.isclose(old[:, None], new, rtol=1e-3, atol=0).all(axis=2).any(axis=1)
    assert len(old) >= 5
    assert (~found_again).sum() <= 1, CHANGED


@pytest.mark.parametrize("name", golden.DESCRIPTORS)
def test_a_descriptors_vectors_change_only_with_its_version(name):
    old = stored(f"descriptor {name}").astype(float)
    moved = np.linalg.norm(golden.described(name) - old, axis=1) / np.linalg.norm(old, axis=1)
    assert np.median(moved) < 0.005, CHANGED


@pytest.mark.parametrize("name", golden.MEASURES)
def test_a_measures_descriptions_change_only_with_its_version(name):
    old, new = (np.atleast_2d(one) for one in (stored(f"measure {name}"), golden.measured(name)))
    assert old.shape[1] == new.shape[1], CHANGED
    assert abs(len(old) - len(new)) <= 1, CHANGED
    distances = np.linalg.norm(old[:, None].astype(float) - new, axis=2).min(axis=1)
    # Rounding to bytes, or to the nearest word, magnifies another processor's last bits.
    assert np.median(distances / np.linalg.norm(old, axis=1)) < 0.03, CHANGED
