import numpy as np
import pytest
from PIL import Image
from skimage.data import astronaut

from covaria import class_similarity, match
from covaria.taxonomy import Associations, Pooled
from covaria.taxonomy.measures import dense
from covaria.taxonomy.measures.pooled import shipped_vocabulary
from covaria.taxonomy.measures.registry import as_measure


def test_cell_votes_equal_their_definition():
    random = np.random.default_rng(0)
    magnitudes, turns = random.random((2, 12, 16), np.float32)
    cells = np.zeros((5, 6, 8), np.float32)
    dense._vote(magnitudes, turns, np.empty((16, 8), np.float32), cells)

    def tent(distances):
        return np.maximum(0, 1 - np.abs(distances))

    down, across = (tent((np.arange(4 * n)[:, None] - 1.5) / 4 - np.arange(n)) for n in (3, 4))
    directions = tent((8 * turns[..., None] - np.arange(8) + 4) % 8 - 4)
    expected = np.einsum("yx,yr,xc,yxd->rcd", magnitudes, down, across, directions) / 16
    assert cells[1:-1, 1:-1] == pytest.approx(expected, abs=1e-5)


def test_pooling_equals_plain_vlad():
    vocabulary = shipped_vocabulary()
    local = dense.dense_descriptors(Pooled().read(astronaut()))
    points = vocabulary.reduced(*local)
    both = np.vstack([points, points * vocabulary.signs])
    distances = np.linalg.norm(both[:, None] - vocabulary.words, axis=2).reshape(2, len(points), -1)
    folded = np.where(distances.min(axis=2).argmin(axis=0)[:, None], both[len(points) :], points)
    nearest = distances.min(axis=0).argmin(axis=1)
    sums = np.array([(folded[nearest == k] - w).sum(0) for k, w in enumerate(vocabulary.words)])
    roots = np.sign(sums) * np.sqrt(np.abs(sums) / (np.abs(sums).sum(1, keepdims=True) + 1e-30))
    assert vocabulary.pool(*local) @ roots.ravel() / np.linalg.norm(roots) > 0.999


def test_the_pooled_vector_ignores_mirroring_gain_and_size():
    image, vector = astronaut(), Pooled().vector
    assert vector(image[:, ::-1]) @ vector(image) > 0.99
    assert vector(image.astype(np.uint16) * 16) @ vector(image) > 0.99
    assert vector(Image.fromarray(image).resize((1100, 1100))) @ vector(image) > 0.85
    assert vector(image[::-1]) @ vector(image) < 0.7


def test_the_pooled_measure_separates_real_categories(data):
    reference = data / "caltech101-reference.csv"
    assert (
        class_similarity(data / "caltech101", "pooled", reference=reference).categories.auc >= 0.8
    )


def test_a_name_carries_options():
    assert as_measure("associations(ratio=0.8)", max_features=9) == Associations(
        ratio=0.8, max_features=9
    )


def test_binary_descriptors_are_counted_by_hamming_distance(folder):
    pytest.importorskip("cv2")
    measure = Associations("opencv:ORB", "opencv:ORB", ratio=0.8)
    images = [measure.read(folder / f"camera/view-0{number}.jpg") for number in (1, 2)]
    expected = len(match(*map(measure.features, images), ratio=0.8))
    counts = measure.compare(measure.describe(images), np.arange(2))
    assert counts.between([0], [1]).item() == expected > 10
