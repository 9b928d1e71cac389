"""From the similarity s(k, l) of image pairs to class means, with no images × images matrix."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csc_array

from covaria.arrays import Array
from covaria.runtime.cache import Cache
from covaria.runtime.progress import Progress, silent
from covaria.runtime.tasks import Workers

PERMUTATIONS = 999
SHUFFLED_MATRICES = 5


class Labelling:
    """The images' classes, the pairs that must not count, and the labels' permutations.

    Attributes:
        labels: (N,) ascending.
        pictures: (N,). Equal for copies of one picture.
        sizes: (C,) images in each class.
        repeats: Two arrays k and l of the ordered pairs that show one picture, k = l included.
        weights: (C,). What a pair within each class adds to the mean Intra, up to a factor.
    """

    def __init__(self, labels: Array, pictures: Array, seed: int = 0) -> None:
        self.labels, self.pictures, self.seed = labels, pictures, seed
        self.sizes = np.bincount(labels)
        self.weights = 1 / (self.sizes * (self.sizes - 1))
        members = membership(pictures)
        self.repeats: tuple[Array, Array] = (members.T @ members).nonzero()

    def permutations(self) -> Iterator[Array]:
        """The true labels, then `PERMUTATIONS` random orders of them. The same on every call."""
        random = np.random.default_rng(self.seed)
        yield self.labels
        for _ in range(PERMUTATIONS):
            yield random.permutation(self.labels)


class Totals(NamedTuple):
    """Sums of s(k, l) over ordered pairs, repeats included unless said otherwise.

    Attributes:
        to_classes: (N, C). For each image, over each class.
        repeats: s itself, for each of `Labelling.repeats`.
        shuffled: (SHUFFLED_MATRICES, C, C). By pair of classes, for the first random orders.
        within: For each of `Labelling.permutations`, the weighted sum within classes, without
            repeats. A comparison may use any stand-in for s here that ignores the labels.
    """

    to_classes: Array
    repeats: Array
    shuffled: Array
    within: Array


class Comparison(ABC):
    """The similarity s(k, l) of any two images of a collection."""

    @abstractmethod
    def between(self, rows: Array, columns: Array) -> Array:
        """How alike a few images are to a few others, for picking examples."""

    @abstractmethod
    def totals(
        self, labelling: Labelling, workers: Workers, progress: Progress, cache: Cache | None = None
    ) -> Totals:
        """Sum s over all pairs."""

    @abstractmethod
    def strangers(self, labelling: Labelling) -> tuple[Array, Array]:
        """After `totals`: each image's nearest one in another class, and how near it is."""

    def class_matrix(self, means: Array, sizes: Array) -> Array:
        """The class similarities to report, given the mean s of each pair of classes."""
        return means


@dataclass(frozen=True, eq=False)
class Tally:
    """Class means under both protocols, from one pass over the pairs.

    Attributes:
        corrected: (C, C) S_o without the pairs of an image with itself or a copy.
        paper: (C, C) S_o over all pairs.
        shuffled: (SHUFFLED_MATRICES, C, C) `paper` after dealing the images to classes at random.
        profiles: (N, C). Each image's mean s with each class, without itself and its copies.
        p_value: The chance that random labels give so high a mean Intra.
    """

    corrected: Array
    paper: Array
    shuffled: Array
    profiles: Array
    p_value: float


def tally(
    comparison: Comparison,
    labelling: Labelling,
    workers: Workers = 1,
    progress: Progress = silent,
    cache: Cache | None = None,
) -> Tally:
    """Compare all pairs, and average by class."""
    totals = comparison.totals(labelling, workers, progress, cache)
    labels, sizes, sums = labelling.labels, labelling.sizes, totals.to_classes
    members, pairs = membership(labels), np.outer(sizes, sizes)
    paper = _symmetric(members @ sums / pairs)
    first, second = labelling.repeats
    counts = np.tile(sizes.astype(np.float32), (len(labels), 1))
    np.subtract.at(sums, (first, labels[second]), totals.repeats)
    np.subtract.at(counts, (first, labels[second]), 1)
    corrected = _symmetric((members @ sums) / (members @ counts))
    profiles = np.divide(sums, counts, out=counts)
    return Tally(corrected, paper, totals.shuffled / pairs, profiles, p_value(totals.within))


def membership(labels: Array) -> csc_array:
    """The sparse (C, N) matrix whose product with (N, d) values sums them by label."""
    columns = np.ones(len(labels), np.float32), labels, np.arange(len(labels) + 1)
    return csc_array(columns, (labels.max() + 1, len(labels)))


def double_centred(matrix: Array) -> Array:
    """A symmetric matrix of dot products, with the origin moved to the mean of its vectors."""
    means = matrix.mean(axis=0)
    return matrix - (means[:, None] + means) + means.mean()


def p_value(statistics: Array) -> float:
    """The share of all values that reach the first, which is the observed one."""
    # A permutation that only renames the classes must tie, though its sum rounds differently.
    rounding = 1e-6 * np.abs(statistics).max()
    return float(np.mean(statistics >= statistics[0] - rounding))


def _symmetric(matrix: Array) -> Array:
    return np.add(matrix, matrix.T, dtype=np.float64) / 2
