from importlib.util import find_spec

import numpy as np
import pytest
from PIL import Image
from skimage.data import astronaut

from covaria import CovariaError, class_similarity
from covaria.taxonomy import Learned, Pooled, read_collection
from covaria.taxonomy.measures import dense
from covaria.taxonomy.measures.pooled import shipped_vocabulary

needs_torch = pytest.mark.skipif(not find_spec("transformers"), reason="needs the extra 'learned'")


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


def test_the_default_measure_separates_real_categories(data):
    result = class_similarity(data / "caltech101", reference=data / "caltech101-reference.csv")
    assert result.categories.auc >= 0.80


@needs_torch
def test_the_learned_measure_separates_real_categories(data):
    names = ["llama", "okapi", "panda", "ferry", "ketch", "schooner", "lotus", "sunflower"]
    categories = dict(zip(names, "aaabbbcc", strict=True))
    collection = read_collection(data / "caltech101").subset(names, per_class=3)
    assert class_similarity(collection, "learned", reference=categories).categories.auc >= 0.95


@needs_torch
def test_the_default_model_knows_parts_of_one_photograph(folder):
    result = class_similarity(read_collection(folder).subset(per_class=2), "learned", workers=2)
    assert {result.classes[leaf] for leaf in result.tree().joins[0]} == {"cup", "spoon"}


@needs_torch
def test_a_convolutional_model_in_a_folder(folder, tmp_path, command):
    import transformers

    config = transformers.ResNetConfig(embedding_size=4, hidden_sizes=[8], depths=[1])
    transformers.ResNetModel(config).save_pretrained(tmp_path / "model")
    transformers.ConvNextImageProcessor(size=32).save_pretrained(tmp_path / "model")
    measure = Learned(tmp_path / "model")
    assert measure.describe([measure.read(folder / "cup/view-01.jpg")])[0].shape == (8,)
    arguments = ["taxonomy", folder, "--measure", "learned", "--out", tmp_path / "out"]
    assert "cannot use the device" in command(*arguments, "--device", "abacus").err
    assert "cannot load the vision model" in command(*arguments, "--model", folder).err


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setattr("covaria.taxonomy.measures.learned.find_spec", lambda name: None)
    with pytest.raises(CovariaError, match=r"pip install '\.\[learned\]'"):
        Learned()
