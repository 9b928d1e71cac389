"""How well class similarities, and their tree, agree with a reference."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.spatial.distance import squareform

from covaria.arrays import Array
from covaria.runtime.progress import Progress, silent, tracked
from covaria.taxonomy.reference import Reference
from covaria.taxonomy.statistics.labelling import PERMUTATIONS, membership, p_value
from covaria.taxonomy.statistics.scores import Separation, auc, ranks, separation, upper
from covaria.taxonomy.tree import Tree

# With thousands of classes there are fewer permutations, so that they look up no more than this.
_MOST_LOOK_UPS = 500_000_000
_FEWEST_PERMUTATIONS = 99
# Of a deeper reference, only the coarsest levels and the finest are scored.
_MOST_LEVELS = 24


@dataclass(frozen=True, eq=False, repr=False)
class Level:
    """One level of the reference.

    Attributes:
        number: 1 for the coarsest.
        names: Its categories.
        members: Each class's position in `names`.
        matrix: S_c, the mean class similarity for each pair of categories.
        each: Every category's own pairs of classes against its pairs with all other classes.
        overall: The means of S_c on and off its diagonal, the mean of the categories' scores,
            and the category AUC with its p-value.
        purity: Over pairs of one category, its mean share of the smallest branch with both.
        rand_index: The adjusted Rand index of the tree, cut into as many parts as categories.
    """

    number: int
    names: list[str]
    members: Array
    matrix: Array
    each: dict[str, Separation]
    overall: Separation
    purity: float
    rand_index: float

    def __repr__(self) -> str:
        figures = f"AUC {self.overall.auc:.3f}, purity {self.purity:.3f}"
        return f"Level({len(self.names):,} categories, {figures})"


@dataclass(frozen=True, eq=False, repr=False)
class Agreement:
    """Scores at each level of a reference, coarsest first, and of the tree as a whole.

    Attributes:
        triplets: Of the triples that the reference resolves, the share in which the tree joins
            the same pair first. Chance is 1/3.
        mantel: Spearman's correlation of class similarity with closeness in the reference.
    """

    reference: Reference
    levels: list[Level]
    triplets: float
    mantel: float
    mantel_p_value: float

    def __repr__(self) -> str:
        levels = f"{len(self.levels)} level{'s' * (len(self.levels) > 1)}"
        figures = f"triplets {self.triplets:.3f}, Mantel {self.mantel:.3f}"
        return f"Agreement({levels}, category AUC {self.levels[-1].overall.auc:.3f}, {figures})"


def agreement(
    matrix: Array,
    reference: Reference,
    *,
    self_pairs: bool = False,
    shuffled: Iterable[Array] = (),
    seed: int = 0,
    progress: Progress = silent,
) -> Agreement:
    """Score a (C, C) similarity matrix whose classes are the reference's, in its order.

    `self_pairs` counts a class with itself as a pair of its category, as the paper does.
    `shuffled` are matrices from shuffled image labels, to be scored in the same way.
    """
    tree, shared = Tree.from_matrix(reference.classes, matrix), reference.shared_levels()
    values, closeness = upper(matrix), upper(shared)
    value_ranks, closeness_ranks = ranks(values), ranks(closeness)
    rank_sums = _permuted_rank_sums(value_ranks, shared, reference.depth, seed, progress)
    numbers = [*range(1, min(reference.depth, _MOST_LEVELS)), reference.depth]
    by_level = [reference.categories(level) for level in numbers]
    chance_scores = [
        [_mean_score(_each_category(one, members, self_pairs)) for _, members in by_level]
        for one in shuffled
    ]
    levels = []
    for at, (level, (names, members)) in enumerate(zip(numbers, by_level, strict=True)):
        means = _category_means(matrix, members, self_pairs)
        each = _each_category(matrix, members, self_pairs)
        together, overall = closeness >= level, Separation()
        if together.any() and not together.all():
            overall = Separation(
                intra=_mean(np.diagonal(means)),
                inter=_mean(upper(means)),
                score=_mean_score(each),
                auc=auc(values[together], values[~together]),
                p_value=p_value(rank_sums[:, level:].sum(axis=1)),
                shuffled_score=_mean([scores[at] for scores in chance_scores]),
            )
        by_name = dict(zip(names, each, strict=True))
        purity = dendrogram_purity(tree, members)
        rand_index = adjusted_rand_index(tree.cut(len(names)), members)
        levels.append(Level(level, names, members, means, by_name, overall, purity, rand_index))
    result = Agreement(reference, levels, triplet_agreement(tree, shared), np.nan, np.nan)
    if not (np.ptp(values) and np.ptp(closeness)):
        return result
    # Of a correlation, only the sum of products changes under a permutation.
    rank_of = np.zeros(reference.depth + 1)
    rank_of[closeness] = closeness_ranks - closeness_ranks.min()
    mantel = float(np.corrcoef(value_ranks, closeness_ranks)[0, 1])
    return replace(result, mantel=mantel, mantel_p_value=p_value(rank_sums @ rank_of))


def _permuted_rank_sums(
    value_ranks: Array, shared: Array, depth: int, seed: int, progress: Progress
) -> Array:
    """Sum the ranks of the pairs that share 1, 2, ... levels: (1 + permutations, 1 + depth).

    The first row has the true classes. The others deal whole classes to places in the reference,
    because pairs with a class in common are not independent. The pairs that share the
    fewest levels are left at 0: no test needs them.
    """
    count, random = len(shared), np.random.default_rng(seed)
    square = squareform(value_ranks)
    first, second = np.nonzero(np.triu(shared > upper(shared).min(), 1))
    by_level = np.argsort(shared[first, second], kind="stable")
    first, second = first[by_level], second[by_level]
    levels, starts = np.unique(shared[first, second], return_index=True)
    affordable = max(_MOST_LOOK_UPS // max(len(first), 1), _FEWEST_PERMUTATIONS)
    sums = np.zeros((1 + min(PERMUTATIONS, affordable), 1 + depth))
    for row in tracked(range(len(sums)), "Shuffling categories", len(sums), progress):
        order = random.permutation(count) if row else np.arange(count)
        pairs = (order * count).take(first) + order.take(second)
        sums[row, levels] = np.add.reduceat(square.take(pairs), starts)
    return sums


def _category_means(matrix: Array, members: Array, self_pairs: bool) -> Array:
    """S_c: the mean class similarity for each pair of categories."""
    by_category, sizes = membership(members), np.bincount(members)
    sums, pairs = by_category @ (by_category @ matrix).T, np.outer(sizes, sizes)
    if not self_pairs:
        sums = sums - np.diag(np.bincount(members, np.diagonal(matrix)))
        pairs = pairs - np.diag(sizes)
    return np.divide(sums, pairs, out=np.full(sums.shape, np.nan), where=pairs > 0)


def _each_category(matrix: Array, members: Array, self_pairs: bool) -> list[Separation]:
    each = []
    for category in range(members.max() + 1):
        inside = members == category
        within, between = matrix[inside][:, inside], matrix[inside][:, ~inside].ravel()
        corrected = separation(upper(within), between)
        published = separation(within.ravel(), between) if self_pairs else corrected
        each.append(replace(published, auc=corrected.auc))
    return each


def _mean_score(each: list[Separation]) -> float:
    return _mean([category.score for category in each])


def _mean(values: Sequence[float] | Array) -> float:
    defined = np.asarray(values)[~np.isnan(values)]
    return float(defined.mean()) if defined.size else np.nan


def dendrogram_purity(tree: Tree, members: Array) -> float:
    """1 exactly when every category is a branch of the tree."""
    total, pairs = 0.0, _pairs(np.bincount(members))
    for sides in tree.branches():
        left, right = (np.bincount(members[side], minlength=members.max() + 1) for side in sides)
        # For the pairs of a category that this join brings together, it is the smallest branch.
        joined_pairs, in_branch = left * right, left + right
        total += joined_pairs @ in_branch / in_branch.sum()
    return float(total / pairs) if pairs else np.nan


def triplet_agreement(tree: Tree, shared: Array) -> float:
    """See `Agreement.triplets`. `shared` is `Reference.shared_levels`."""
    # The reference joins i and j before k if k shares fewer levels with i than j does.
    # outside[i, n]: the classes beyond i's branch so far that share n levels with i.
    most_shared = shared.max()
    outside = np.array([np.bincount(row, minlength=most_shared + 1) for row in shared])
    sharing_fewer = outside.cumsum(axis=1) - outside
    resolved = upper(np.take_along_axis(sharing_fewer, shared, axis=1)).sum()
    agreeing = 0
    for left, right in tree.branches():
        # The tree joins each i on the left with each j on the right before all that stay outside.
        levels = shared[np.ix_(left, right)]
        np.subtract.at(outside, (left[:, None], levels), 1)
        np.subtract.at(outside, (right, levels), 1)
        farther = outside[left].cumsum(axis=1) - outside[left]
        agreeing += np.take_along_axis(farther, levels, axis=1).sum()
    return float(agreeing / resolved) if resolved else np.nan


def adjusted_rand_index(first: Array, second: Array) -> float:
    """1 for equal partitions, and about 0 for unrelated ones."""
    in_first, in_second = _pairs(np.bincount(first)), _pairs(np.bincount(second))
    in_both = _pairs(np.unique(first * len(first) + second, return_counts=True)[1])
    expected = in_first * in_second / _pairs(np.array([len(first)]))
    room = (in_first + in_second) / 2 - expected
    return (in_both - expected) / room if room else np.nan


def _pairs(sizes: Array) -> int:
    return int(sizes @ (sizes - 1)) // 2
