import numpy as np
import pytest
import skimage.data
from scipy.ndimage import map_coordinates
from scipy.spatial.distance import cdist

from covaria.imaging.resizing import resize
from covaria.imaging.warping import warp
from covaria.taxonomy.audit.alignment import aligned, composed, correlations, inverted
from covaria.taxonomy.audit.forest import Tree
from covaria.taxonomy.audit.pixels import between_pixels
from covaria.taxonomy.audit.sketches import mirror_signs, sketch

MAP = np.array([[0.9, 0.3, -0.1], [-0.3, 0.9, 0.2]])


def test_one_leaf_gives_the_exact_neighbours_in_other_groups():
    random = np.random.default_rng(0)
    keys = random.integers(-127, 128, (100, 32), np.int8)
    groups, wanted = random.integers(5, size=100, dtype=np.int32), random.random(100) < 0.7
    squares = np.where(groups[:, None] == groups, np.inf, cdist(keys, keys, "sqeuclidean"))
    neighbours, distances = Tree(keys, 0).nearest(groups, wanted)
    assert neighbours.tolist() == np.where(wanted, squares.argmin(axis=1), -1).tolist()
    assert distances[wanted].tolist() == squares.min(axis=1)[wanted].tolist()


def test_most_twins_share_a_leaf_among_equal_keys_too():
    random = np.random.default_rng(0)
    twins = np.tile(random.normal(0, 22, (3000, 32)), (2, 1)) + random.normal(0, 2, (6000, 32))
    keys = np.vstack([twins, np.ones((1000, 32))]).astype(np.int8)
    everyone = np.arange(7000, dtype=np.int32)
    neighbours, _ = Tree(keys, 0).nearest(everyone, everyone >= 0)
    assert np.mean(neighbours[:6000] == (everyone[:6000] + 3000) % 6000) > 0.7
    assert neighbours[6000:].min() >= 6000


@pytest.fixture(scope="module")
def pictures():
    first = resize(skimage.data.camera(), (32, 32))
    second = warp(first, between_pixels(MAP, (32, 32), (32, 32)), (32, 32), cubic=True)
    return np.array([first, 0.7 * second + 30]).round().astype(np.uint8)


def test_the_correlation_is_that_of_the_overlap(pictures):
    rows, columns = np.mgrid[1:31, 1:31].reshape(2, -1)
    x, y = between_pixels(MAP, (32, 32), (32, 32)) @ [columns, rows, np.ones(900)]
    inside = (np.abs(x - 15.5) <= 15) & (np.abs(y - 15.5) <= 15)
    values = pictures[0, rows, columns], map_coordinates(pictures[1] * 1.0, [y, x], order=1)
    maps = np.array([MAP, MAP + np.array([0, 0, 0.9]), MAP * np.nan])
    expected = np.corrcoef(np.array(values)[:, inside])[0, 1]
    assert correlations(pictures, [[0, 1]] * 3, maps) == pytest.approx([expected, 0, 0], abs=1e-3)


def test_alignment_recovers_the_map(pictures):
    rough = MAP + np.array([[0.05, -0.04, 0.02], [0.03, 0.04, -0.05]])
    found = aligned(pictures, [[0, 1]], rough[None], 8)
    assert composed(inverted(found.maps), MAP[None])[0] == pytest.approx(np.eye(2, 3), abs=0.01)


def test_a_mirror_only_flips_the_signs_of_keys():
    image = resize(skimage.data.camera(), (80, 80)) / 255
    plain, mirrored = sketch(image, (80, 80)), sketch(image[:, ::-1], (80, 80))
    assert mirrored.keys[0] == pytest.approx(plain.keys[0] * mirror_signs(), abs=1)
    distances = cdist(plain.keys * mirror_signs(), mirrored.keys).min(axis=1)
    assert np.median(distances) < 20
