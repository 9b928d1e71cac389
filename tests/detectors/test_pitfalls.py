"""Faults that other libraries have had, over every detector."""

import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from scipy.spatial import KDTree
from skimage.data import camera

import covaria
from covaria.detectors.registry import DETECTORS

PHOTO = camera()[70:370, 130:430]
# EBR needs corners, which a blob does not have.
BLOB_DETECTORS = ["harris-affine", "hessian-affine", "mser", "ibr", "salient"]
MOST_BYTES_A_PIXEL = 120

every_detector = pytest.mark.parametrize("name", DETECTORS)


def checkerboard(side=96, square=12):
    return (np.indices((side, side)) // square).sum(axis=0).astype(np.uint8) % 2 * 255


def shared(first, second, within):
    """The share of the regions of either side that the other has too, in centre and radius."""
    rows = [np.column_stack([found.centres, found.radii]) for found in (first, second)]
    distances, _ = KDTree(rows[1]).query(rows[0])
    return (distances < within).sum() / max(map(len, rows))


@every_detector
@pytest.mark.parametrize("size", [(300, 280), (289, 257)], ids=["even", "odd"])
@pytest.mark.parametrize("change", ["mirror", "quarter turn"])
def test_centres_follow_a_mirror_or_a_turn_without_bias(name, size, change):
    image = PHOTO[: size[1], : size[0]]
    found = covaria.detect(image, name)
    x, y = found.centres.T
    if change == "mirror":
        changed, expected = image[:, ::-1], np.column_stack([size[0] - 1 - x, y])
    else:
        changed, expected = np.rot90(image), np.column_stack([y, size[0] - 1 - x])
    again = covaria.detect(changed, name)
    distances, partners = KDTree(np.column_stack([again.centres, again.radii])).query(
        np.column_stack([expected, found.radii])
    )
    paired = distances < np.maximum(1.5, 0.15 * found.radii)
    assert len(found) >= 30
    assert paired.mean() > 0.7
    offsets = (again.centres[partners] - expected)[paired]
    assert np.abs(offsets.mean(axis=0)).max() < 0.05
    octaves = np.log2(found.radii[paired]).astype(int)
    for octave in np.flatnonzero(np.bincount(octaves) >= 10):
        # An octave has few regions, so its mean also carries their noise.
        chosen = offsets[octaves == octave]
        noise = 3 * chosen.std(axis=0) / np.sqrt(len(chosen))
        assert (np.abs(chosen.mean(axis=0)) < 0.05 + noise).all()


@every_detector
def test_portrait_matches_landscape(name):
    image = PHOTO[:220]
    first, second = (
        covaria.extract(view, name, max_features=60) for view in (image, np.rot90(image))
    )
    pairs = covaria.match(first, second).pairs
    x, y = first.centres[pairs[:, 0]].T
    errors = np.hypot(*(second.centres[pairs[:, 1]] - np.column_stack([y, 299 - x])).T)
    assert (errors < 2).sum() > 0.6 * len(first) > 15


@pytest.mark.parametrize("name", BLOB_DETECTORS)
@pytest.mark.parametrize("degrees", [0, 30])
def test_an_elongated_blob_gives_its_axes(name, degrees):
    y, x = np.indices((129, 129)) - 64
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    blob = np.exp(-(((cos * x + sin * y) / 10) ** 2 + ((cos * y - sin * x) / 5) ** 2) / 2)
    found = covaria.detect(blob, name)
    distances = np.hypot(*(found.centres - 64).T)
    # Harris's measure peaks towards the two ends of the blob.
    central = found[distances < (10 if name == "harris-affine" else 1.5)]
    directions, (long, short), _ = np.linalg.svd(central.frames[0, :, :2])
    # A smooth blob has no edge at which IBR's rays could stop; test_ibr.py gives them one.
    assert long / short == pytest.approx(2, abs=0.25 if name == "ibr" else 0.15)
    assert abs(directions[:, 0] @ [cos, sin]) > 0.995


@every_detector
def test_every_small_size_gives_a_valid_result(name):
    # `Features` itself refuses frames that are not finite or have no positive determinant.
    noise = np.random.default_rng(0).integers(256, size=(32, 32), dtype=np.uint8)
    for height in range(1, 33):
        for width in range(1, 33):
            found = covaria.detect(noise[:height, :width], name)
            assert found.image_size == (width, height)
            assert ((found.centres >= -0.5) & (found.centres < found.image_size)).all()


@every_detector
@pytest.mark.parametrize("value", [0, 0.37, 1])
def test_a_constant_image_has_no_regions(name, value):
    assert covaria.extract(np.full((50, 70), value), name).descriptors.shape == (0, 128)


@every_detector
@pytest.mark.parametrize("slope", [0, 0.4, 1])
def test_a_straight_edge_gives_a_valid_result(name, slope):
    y, x = np.indices((80, 80)) - 39.5
    found = covaria.extract(np.clip(x + slope * y + 0.5, 0, 1), name)
    assert found.descriptors.shape == (len(found), 128)


@every_detector
def test_a_budget_keeps_the_strongest_and_is_never_padded(name):
    everything = covaria.detect(PHOTO, name)
    assert (np.diff(everything.response) <= 0).all()
    assert everything.response[0] > everything.response[-1]
    for budget in (0, 1, 25, len(everything), len(everything) + 100):
        found = covaria.detect(PHOTO, name, max_features=budget)
        np.testing.assert_array_equal(found.frames, everything.frames[:budget])


@every_detector
def test_a_budget_is_counted_after_masking(name):
    mask = np.zeros(PHOTO.shape, bool)
    mask[:, 100:] = True
    found = covaria.detect(PHOTO, name, max_features=20, mask=mask)
    assert len(found) == 20
    assert (found.centres[:, 0] >= 99.5).all()
    assert len(covaria.detect(PHOTO, name, mask=np.zeros_like(mask))) == 0


@every_detector
def test_ties_give_identical_bytes_on_any_number_of_workers(name):
    def run(_):
        found = covaria.extract(checkerboard(), name, max_features=20)
        return found.frames.tobytes(), found.response.tobytes(), found.descriptors.tobytes()

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(run, range(8))) == {run(0)}


@every_detector
def test_the_storage_of_a_photograph_does_not_matter(name):
    expected = covaria.detect(PHOTO, name)
    read_only = (PHOTO / 255).astype(np.float32)
    read_only.flags.writeable = False
    twelve_bits = PHOTO.astype(np.uint16) * 16
    for twin in (PHOTO * np.uint16(257), read_only, PHOTO * 1.0, twelve_bits, PHOTO / 2550 + 0.2):
        assert shared(expected, covaria.detect(twin, name), within=0.1) > 0.95


@every_detector
def test_memory_is_a_stated_number_of_bytes_a_pixel(name):
    image = np.tile(PHOTO, (2, 2))
    covaria.detect(PHOTO, name)  # Compiling allocates too.
    tracemalloc.start()
    covaria.detect(image, name, max_features=1000)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < MOST_BYTES_A_PIXEL * image.size


def test_one_detector_loads_no_other():
    script = (
        "import sys, numpy, covaria; covaria.detect(numpy.eye(9), 'heitger'); print(*sys.modules)"
    )
    ran = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    modules = {getattr(covaria.detectors, name).__module__ for name in DETECTORS.values()}
    assert modules & {*ran.stdout.split()} == {"covaria.detectors.points.heitger"}


@every_detector
def test_patterns_full_of_exact_ties_give_valid_results(name):
    blocks = np.random.default_rng(0).integers(3, size=(24, 24)).repeat(4, 0).repeat(4, 1) / 2
    for pattern in (blocks, checkerboard(square=1), checkerboard(square=3), np.eye(96)):
        found = covaria.detect(pattern, name)
        assert (found.response > 0).all()
