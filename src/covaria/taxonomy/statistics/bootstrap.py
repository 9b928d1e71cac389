"""How much of a class matrix would recur with other images of the same classes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtr

from covaria.arrays import Array
from covaria.taxonomy.statistics.labelling import membership
from covaria.taxonomy.statistics.profiles import Profiles
from covaria.taxonomy.statistics.scores import mean_of_pairs, nearest_others
from covaria.taxonomy.tree import Tree

SIGNIFICANCE = 0.01
"""The level of every test: of the permutation p-value, and of the false discovery rate."""
TESTED_NEIGHBOURS = 5

_MOST_RESAMPLES, _FEWEST_RESAMPLES = 100, 20
# Each resample builds a tree from all pairs of classes. Beyond this many, there are fewer.
_CLASSES_AT_FULL_COUNT = 1500


@dataclass(frozen=True, eq=False, repr=False)
class Bootstrap:
    """What one pass over the resampled matrices shows.

    Attributes:
        tree: With the support of its branches.
        alike_pairs: (k, 2) classes that are significantly more alike than the average pair, the
            most alike first. One of each pair is among the other's `TESTED_NEIGHBOURS` nearest.
        stray_support: (C,). The share of resamples in which a class is more like some other
            category than like its own.
    """

    tree: Tree
    alike_pairs: Array
    stray_support: Array

    def __repr__(self) -> str:
        resamples, pairs = len(self.tree.resampled), len(self.alike_pairs)
        return f"Bootstrap({resamples} resamples, {pairs:,} alike pairs)"


def resample_count(classes: int) -> int:
    """100, or as few as 20 for thousands of classes."""
    affordable = round(_MOST_RESAMPLES * (_CLASSES_AT_FULL_COUNT / classes) ** 2)
    return max(_FEWEST_RESAMPLES, min(affordable, _MOST_RESAMPLES))


def resampled_means(means: Array, profiles: Profiles) -> Iterator[Array]:
    """S_o, as float32, for images drawn with replacement within their classes.

    If image k of class i is drawn w_k times, then to first order S_o(i, j) changes by
    Σ (w_k − 1) · profile(k, j) / n_i, plus the same from the side of class j. No pair is compared
    again, and an image that is drawn twice is never paired with itself.
    """
    labels, sizes = profiles.labelling.labels, profiles.labelling.sizes
    random = np.random.default_rng(profiles.labelling.seed)
    class_start, class_size = (sizes.cumsum() - sizes)[labels], sizes[labels]
    # n − 1 for one of the n: a small sample's spread understates its population's.
    divisor = np.sqrt(class_size * (class_size - 1))
    means = means.astype(np.float32)
    for _ in range(resample_count(len(sizes))):
        draws = np.bincount(class_start + random.integers(class_size), minlength=len(labels))
        change = profiles.weighted(membership(labels, (draws - 1) / divisor))
        resampled = np.add(change, change.T, dtype=np.float32)
        resampled += means
        yield resampled


def bootstrap(
    tree: Tree,
    matrix: Array,
    resampled: Iterable[Array],
    sizes: Array,
    categories: Array,
    classes_differ: bool,
) -> Bootstrap:
    """Pass once over the resampled forms of a (C, C) matrix.

    Args:
        tree, matrix, resampled: From the true images, and the matrices from resampled ones.
        sizes: (C,) images in each class.
        categories: (C,). Each class's category, or −1.
        classes_differ: Whether the labels passed the permutation test. If not, no pair is alike.
    """
    pairs = _neighbouring_pairs(matrix)
    excesses, strays = [], []

    def excess(one: Array) -> Array:
        return one[pairs[:, 0], pairs[:, 1]] - mean_of_pairs(one)

    def observed() -> Iterator[Array]:
        for one in resampled:
            excesses.append(excess(one))
            own, others = category_likeness(one, categories)
            strays.append(others.max(axis=0) > own)
            yield one

    tree = tree.supported_by(observed())
    freedom = np.minimum(sizes[pairs].sum(axis=1) - 2, len(excesses) - 1)
    p_values = _one_sided_p(excess(matrix), np.std(excesses, axis=0, ddof=1), freedom)
    # The neighbours were picked from all pairs, so all pairs count as tested.
    passed = _discoveries(p_values, tests=len(matrix) * (len(matrix) - 1) // 2)
    alike = pairs[passed & classes_differ]
    return Bootstrap(replace(tree, alike_pairs=alike), alike, np.mean(strays, axis=0))


def category_likeness(matrix: Array, categories: Array) -> tuple[Array, Array]:
    """Each class's mean similarity with the rest of its category, and with the other categories.

    Returns:
        (C,), infinite for a class that has no category or is alone in it; and (K, C), with −∞
        at each class's own category.
    """
    count = max(categories.max() + 1, 1)
    own, others = np.full(len(matrix), np.inf), np.full((count, len(matrix)), -np.inf)
    known = np.flatnonzero(categories >= 0)
    if known.size:
        sums = (membership(categories + 1) @ matrix)[1:]
        sizes = np.bincount(categories[known])
        others = sums / sizes[:, None]
        others[categories[known], known] = -np.inf
        classes = known[sizes[categories[known]] > 1]
        rest = sums[categories[classes], classes] - matrix[classes, classes]
        own[classes] = rest / (sizes[categories[classes]] - 1)
    return own, others


def _neighbouring_pairs(matrix: Array) -> Array:
    """(k, 2) ascending pairs of a class and one of its nearest, the most alike first."""
    nearest = nearest_others(matrix, TESTED_NEIGHBOURS)
    classes = np.arange(len(matrix)).repeat(nearest.shape[1])
    pairs = np.unique(np.sort(np.column_stack([classes, nearest.ravel()])), axis=0)
    return pairs[np.argsort(-matrix[pairs[:, 0], pairs[:, 1]], kind="stable")]


def _one_sided_p(excess: Array, standard_error: Array, freedom: Array) -> Array:
    """Student's test that each excess is above 0."""
    rounding = 1e-6 * np.abs(excess).max() + 1e-9
    return stdtr(freedom, -excess / np.maximum(standard_error, rounding))


def _discoveries(p_values: Array, tests: int) -> Array:
    """Which of some of the p-values of `tests` tests pass Benjamini and Hochberg's procedure."""
    ascending = np.sort(p_values)
    limits = SIGNIFICANCE * np.arange(1, len(ascending) + 1) / tests
    return p_values <= ascending[ascending <= limits].max(initial=-1)
