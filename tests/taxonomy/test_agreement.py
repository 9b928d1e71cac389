from itertools import combinations

import numpy as np
import pytest
from scipy.cluster.hierarchy import cophenet
from scipy.spatial.distance import squareform
from scipy.stats import mannwhitneyu, spearmanr

from covaria import embedding_similarity
from covaria.taxonomy import Tree, read_reference
from covaria.taxonomy.statistics.agreement import adjusted_rand_index, agreement

PATHS = ["a/x", "a/x", "a/x", "a/y", "a/y", "a", "b/x", "b/x", "b/z/deep", "b/z/deep", "b/z", ""]
REFERENCE = read_reference({f"c{n}": path for n, path in enumerate(PATHS)})
SHARED = REFERENCE.shared_levels()
ABOVE = np.triu_indices(len(PATHS), 1)


def noise(seed):
    values = np.random.default_rng(seed).normal(size=SHARED.shape)
    return values + values.T


@pytest.mark.parametrize("seed", range(3))
def test_statistics_equal_their_definitions(seed):
    matrix = SHARED + noise(seed)
    result = agreement(matrix, REFERENCE)
    joined = squareform(cophenet(Tree.from_matrix(REFERENCE.classes, matrix).linkage))
    pairs = list(combinations(range(len(PATHS)), 2))
    triplets = [
        joined[i, j] < joined[i, k]
        for i, j in pairs
        for k in range(len(PATHS))
        if SHARED[i, j] > SHARED[i, k]
    ]
    assert result.triplets == pytest.approx(np.mean(triplets))
    assert result.mantel == pytest.approx(spearmanr(matrix[ABOVE], SHARED[ABOVE]).statistic)
    for level in result.levels:
        same = level.members[:, None] == level.members
        shares = [same[i, joined[i] <= joined[i, j]].mean() for i, j in pairs if same[i, j]]
        assert level.purity == pytest.approx(np.mean(shares))
        within, between = matrix[ABOVE][same[ABOVE]], matrix[ABOVE][~same[ABOVE]]
        wins = mannwhitneyu(within, between).statistic
        assert level.overall.auc == pytest.approx(wins / len(within) / len(between))


def test_a_matrix_that_follows_the_reference_agrees_fully():
    result = agreement(SHARED + 0.0, REFERENCE)
    assert (result.triplets, result.mantel_p_value) == (1, 0.001)
    assert [(level.purity, level.overall.auc) for level in result.levels] == [(1, 1)] * 3
    assert [level.rand_index for level in result.levels] == [1] * 3
    assert adjusted_rand_index(np.array([0, 0, 1, 1]), np.array([0, 1, 0, 1])) == pytest.approx(
        -0.5
    )


def test_p_values_hold_when_some_classes_resemble_everything(monkeypatch):
    monkeypatch.setattr("covaria.taxonomy.statistics.agreement.PERMUTATIONS", 39)
    hubs = np.random.default_rng(0).normal(0, 5, (150, len(PATHS)))
    results = [agreement(h[:, None] + h + noise(n), REFERENCE) for n, h in enumerate(hubs)]
    p_values = np.array([(r.mantel_p_value, r.levels[0].overall.p_value) for r in results])
    assert (np.mean(p_values <= 0.05, axis=0) < 0.1).all()
    assert p_values.mean(axis=0) == pytest.approx(0.5, abs=0.08)


def test_the_published_category_score_follows_from_the_diagonal_alone():
    reference, matrix = read_reference("hemery"), 0.03 + 6.8 * np.eye(50)
    paper = agreement(matrix, reference, self_pairs=True).levels[0].overall
    assert (paper.intra, paper.inter, paper.score) == pytest.approx((0.71, 0.03, 0.673), abs=1e-3)
    corrected = agreement(matrix, reference).levels[0].overall
    assert (corrected.intra, corrected.auc, corrected.p_value) == pytest.approx((0.03, 0.5, 1))


def test_support_tells_real_branches_from_noise():
    random, labels = np.random.default_rng(0), np.repeat(np.arange(18), 15)
    vectors = random.normal(size=(3, 40))[labels // 6] + random.normal(0, 2, (len(labels), 40))
    tree = embedding_similarity(vectors, labels).tree()
    groups = {frozenset(map(int, group.classes)): group.support for group in tree.groups()}
    assert groups == {frozenset(range(start, start + 6)): 1 for start in (0, 6, 12)}
    assert [group.overlap for group in tree.groups()] == [1, 1, 1]
    assert tree.support[tree.linkage[:, 3] < 6].mean() < 0.5


def test_resampling_spreads_as_fresh_images_do():
    random, labels = np.random.default_rng(0), np.repeat(np.arange(8), 12)
    centres = random.normal(size=(8, 30))
    draws = (centres[labels] + random.normal(size=(96, 30)) for _ in range(20))
    results = [embedding_similarity(draw, labels) for draw in draws]
    fresh = np.std([result.matrix for result in results], axis=0, ddof=1).mean()
    assert np.std(list(results[0].resampled()), axis=0).mean() == pytest.approx(fresh, rel=0.3)


def test_one_stray_class_ends_support_but_not_overlap():
    first, second = np.array([0, 0, 0, 0, 1, 1, 1]), np.array([0, 0, 0, 1, 1, 1, 1])
    tree = Tree.from_matrix("abcdefg", 1.0 * (first[:, None] == first))
    groups = tree.supported_by([1.0 * (second[:, None] == second)]).groups()
    assert [(group.support, group.overlap) for group in groups] == [(0, 0.75)] * 2


def test_arbitrary_joins_have_no_support():
    tree = Tree.from_matrix("abcd", np.eye(4)).supported_by([np.eye(4)] * 3)
    assert tree.support[:-1].tolist() == [0, 0]
    assert tree.groups() == []
