"""Class means and p-values against a full images × images matrix."""

import numpy as np
import pytest

from covaria import association_counts, class_similarity, embedding_similarity
from covaria.taxonomy import Associations, Comparison, DotProducts
from covaria.taxonomy.measures.associations import AssociationCounts
from covaria.taxonomy.statistics.labelling import Labelling, membership
from covaria.taxonomy.statistics.scores import auc, object_separation

LABELS = np.repeat(np.arange(4), [2, 5, 40, 253])


def class_means(values, labels, counted):
    members = np.eye(labels.max() + 1)[labels]
    return members.T @ (values * counted) @ members / (members.T @ counted @ members)


def associations(random):
    pool = random.integers(256, size=(60, 16), dtype=np.uint8)
    arrays = [pool[random.choice(60, random.integers(12), replace=False)] for _ in LABELS]
    return AssociationCounts(arrays, 0.7), association_counts(arrays)


def dot_products(random):
    comparison = DotProducts(random.normal(size=(len(LABELS), 8)), LABELS)
    return comparison, comparison.vectors @ comparison.vectors.T


class Tabulated(Comparison):
    """The least that a user's own comparison needs."""

    def __init__(self, table):
        self.table = table

    def between(self, rows, columns):
        return self.table[np.ix_(rows, columns)]


def tabulated(random):
    table = dot_products(random)[1].astype(float)
    return Tabulated(table), table


@pytest.mark.parametrize("make", [associations, dot_products, tabulated])
def test_streamed_sums_equal_the_full_matrix(make, monkeypatch):
    monkeypatch.setattr("covaria.taxonomy.measures.base._BLOCK_SIDE", 128)
    monkeypatch.setattr("covaria.taxonomy.statistics.profiles._VALUES_AT_ONCE", 500)
    comparison, full = make(np.random.default_rng(0))
    pictures = np.arange(len(LABELS))
    pictures[[3, 290]] = 0
    labelling, distinct = Labelling(LABELS, pictures), pictures[:, None] != pictures
    result, everything = comparison.class_sums(labelling), np.ones(full.shape)
    orders = list(labelling.permutations())
    close = {"abs": 1e-6}
    assert result.paper == pytest.approx(class_means(full, LABELS, everything), **close)
    assert result.corrected == pytest.approx(class_means(full, LABELS, distinct), **close)
    shuffled = list(result.shuffled())[1]
    assert shuffled == pytest.approx(class_means(full, orders[2], everything), **close)
    members = np.eye(4)[LABELS]
    profiles = (full * distinct) @ members / (distinct @ members)
    assert result.profiles.rows(np.s_[:]) == pytest.approx(profiles, **close)
    assert result.profiles.weighted(membership(LABELS)) == pytest.approx(
        members.T @ profiles, abs=1e-4
    )
    centring = np.eye(4) - 1 / 4
    lengths = np.sqrt(np.diag(centring @ result.paper @ centring))
    likeness = (profiles - result.paper.mean(axis=0)) @ centring / lengths
    nearest = result.profiles.nearest_classes()
    assert nearest.own == pytest.approx(likeness[members > 0], abs=1e-4)
    assert nearest.accuracy == np.mean(likeness.argmax(axis=1) == LABELS)
    weights, counted = labelling.weights, full * distinct
    intra = [(counted * (order[:, None] == order)).sum(1) @ weights[order] for order in orders]
    assert result.p_value == pytest.approx(np.mean(np.array(intra) >= intra[0]), abs=0.002)


@pytest.mark.parametrize("sizes", [(6, 6, 6), (2, 4, 20)])
def test_meaningless_labels_are_rarely_significant(sizes, monkeypatch):
    monkeypatch.setattr("covaria.taxonomy.statistics.labelling.PERMUTATIONS", 39)
    random, labels = np.random.default_rng(0), np.repeat(np.arange(3), sizes)
    draws = (random.normal(1, size=(len(labels), 10)) for _ in range(200))
    p_values = np.array([embedding_similarity(draw, labels).objects.p_value for draw in draws])
    assert np.mean(p_values <= 0.05) < 0.09
    assert 0.3 < np.mean(p_values <= 0.5) < 0.6


def test_class_size_does_not_change_the_similarity():
    random = np.random.default_rng(0)
    centres = random.normal(size=(4, 2000))
    centres[1] += 2 * centres[0]

    def matrix(sizes):
        labels = np.repeat(np.arange(4), sizes)
        noisy = centres[labels] + random.normal(0, 3, (len(labels), 2000))
        return embedding_similarity(noisy, labels).matrix

    assert matrix([4, 200, 20, 20]) == pytest.approx(matrix([20, 20, 20, 20]), abs=0.06)


def test_both_protocols_follow_their_formulas(folder):
    paper = class_similarity(folder, "associations", protocol="paper", max_features=80, ratio=0.8)
    measure = Associations("classic:hessian-affine", "classic:sift", max_features=80)
    labels = paper.collection.labels
    counts = association_counts([measure.features(path) for path in paper.collection.paths], 0.8)
    assert paper.matrix == pytest.approx(class_means(counts, labels, np.ones((16, 16))))
    assert paper.under("corrected").matrix == pytest.approx(
        class_means(counts, labels, 1 - np.eye(16))
    )
    intra, inter = np.diag(paper.matrix), paper.matrix[~np.eye(4, dtype=bool)]
    score = (intra.mean() - inter.mean()) / np.sqrt((intra.std() + inter.std()) / 2)
    assert paper.objects.score == pytest.approx(score)


def test_only_the_papers_protocol_rewards_meaningless_labels():
    arrays = list(np.random.default_rng(0).integers(256, size=(100, 30, 4), dtype=np.uint8))
    result = AssociationCounts(arrays, 0.7).class_sums(
        Labelling(np.arange(100) // 5, np.arange(100))
    )
    paper, corrected = object_separation(result.paper), object_separation(result.corrected)
    assert paper.auc == 1
    assert paper.score == pytest.approx(object_separation(next(result.shuffled())).score, rel=0.3)
    assert abs(corrected.score) < 0.1 * paper.score
    assert result.p_value > 0.05


def test_auc_counts_ties_half():
    assert auc(np.array([0, 2]), np.array([0, 1])) == (0.5 + 0 + 1 + 1) / 4


@pytest.mark.parametrize("measure", ["associations", "pooled"])
def test_workers_do_not_change_the_result(nested, measure):
    one, three = (class_similarity(nested, measure, workers=count) for count in (1, 3))
    assert np.array_equal(one.matrix, three.matrix)
    assert one.tree().newick() == three.tree().newick()
    assert one.objects.p_value == 0.001
    assert one.categories.auc > 0.75
