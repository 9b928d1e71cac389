"""Words, signatures and stored regions, against slow and obvious twins."""

from dataclasses import replace

import numpy as np
import pytest
from skimage.data import camera

import covaria
from covaria.search.inverted import Bag, InvertedFile, best_first
from covaria.search.regions import pack_regions, unpack_regions
from covaria.search.shortlist import WordMatcher
from covaria.search.similar import similar_images
from covaria.search.vocabulary import Vocabulary


@pytest.fixture(scope="module")
def features():
    return covaria.extract(camera(), max_features=900)


@pytest.fixture(scope="module")
def vocabulary(features):
    return Vocabulary.learn(features.descriptors, 37)


def test_the_two_words_are_the_nearest(features, vocabulary):
    points = vocabulary.reduce(features.descriptors)
    squares = ((points[:, None].astype(int) - vocabulary.centres) ** 2).sum(axis=2)
    expected = np.argsort(squares, axis=1, kind="stable")[:, :2]
    assert np.array_equal(vocabulary.nearest_words(points), expected)


def test_the_words_do_not_depend_on_the_threads():
    sample = np.random.default_rng(0).random((9000, 20))
    one, three = (Vocabulary.learn(sample, 50, threads).centres for threads in (1, 3))
    assert np.array_equal(one, three)


def test_similarities_are_the_selective_kernel(features, vocabulary):
    def signs(points):
        words = vocabulary.nearest_words(points)[:, 0]
        residuals = points.astype(int) - vocabulary.centres[words]
        return {word: residuals[words == word].sum(axis=0) > 0 for word in set(words)}

    def kernel(a, b):
        agreements = [2 * np.mean(a[word] == b[word]) - 1 for word in a.keys() & b.keys()]
        return sum(u**3 for u in agreements if u > 0) / np.sqrt((len(a) + 50) * (len(b) + 50))

    points = vocabulary.reduce(features.descriptors)
    images = [points[:60], points[:0], points[30:200], points[500:503], points[20:90]]
    bags = [Bag.of(vocabulary, rows, vocabulary.nearest_words(rows)[:, :1]) for rows in images]
    inverted = InvertedFile.of(bags)
    for query, bag, restored in zip(images, bags, inverted.bags(), strict=True):
        expected = [kernel(signs(query), signs(image)) for image in images]
        assert inverted.similarities(bag) == pytest.approx(expected, abs=1e-6)
        assert all(map(np.array_equal, bag, restored))


def test_a_budget_keeps_the_rarest_words():
    bag = Bag(np.array([0, 2, 3]), np.array([10, 12, 13])).rarest(np.array([4, 1, 9, 2]), 6)
    assert (bag.words.tolist(), bag.signatures.tolist()) == ([0, 3], [10, 13])


def test_the_best_are_in_order_and_above_zero():
    similarities = np.array([0.1, 0, 0.5, 0.1, 0.1])
    assert best_first(similarities, 2).tolist() == [2, 0]
    assert best_first(similarities, 9).tolist() == [2, 0, 3, 4]


def test_stored_regions_keep_their_frames_and_match_themselves(features, vocabulary):
    points = vocabulary.reduce(features.descriptors)
    regions = pack_regions(features, vocabulary, points, vocabulary.nearest_words(points)[:, 0])
    restored = unpack_regions(regions, vocabulary, features.image_size)
    assert restored.centres == pytest.approx(features.centres, abs=0.005)
    assert restored.radii == pytest.approx(features.radii, rel=0.005)
    pairs = covaria.match(points, restored.descriptors, ratio=None).pairs
    assert np.count_nonzero(pairs[:, 0] == pairs[:, 1]) > 0.97 * len(features)


def test_a_first_look_tells_a_view_from_its_regions_in_disorder(features):
    vocabulary = Vocabulary.learn(features.descriptors, 150)

    def packed(view):
        points = vocabulary.reduce(view.descriptors)
        return pack_regions(view, vocabulary, points, vocabulary.nearest_words(points)[:, 0])

    turned = packed(covaria.extract(np.rot90(camera()[:, 100:]), max_features=500))
    disordered = turned.copy()
    for seed, part in enumerate(["centre", "shape"]):
        disordered[part] = np.random.default_rng(seed).permutation(turned[part])
    query = replace(features, descriptors=vocabulary.reduce(features.descriptors))
    matcher = WordMatcher(query, vocabulary.nearest_words(query.descriptors), vocabulary)
    images, sizes = [disordered, turned[:0], turned, turned[:1]], np.full((4, 2), (512, 412))
    scores = matcher.scores(images, sizes)
    assert scores[2] > 3 * scores[0]
    assert scores[1] == scores[3] == 0
    assert scores.tolist() == pytest.approx([matcher.scores([one], sizes)[0] for one in images])


@pytest.mark.parametrize(
    ("length", "dtype"), [(128, np.uint8), (20, np.float32), (300, np.float32)]
)
def test_similar_images_finds_each_twin(length, dtype):
    random = np.random.default_rng(0)
    originals = random.uniform(0, 200, (5, 150, length))
    images = [*originals, *(originals + random.uniform(0, 10, originals.shape)), originals[0, :0]]
    neighbours, _ = similar_images(lambda at: images[at].astype(dtype), len(images), 12)
    assert neighbours[:, 0].tolist() == [5, 6, 7, 8, 9, 0, 1, 2, 3, 4, -1]
    assert not (neighbours == np.arange(11)[:, None]).any()
