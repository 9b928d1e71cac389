"""Which class each image is in, and the permutation test of those labels."""

from collections.abc import Iterator

import numpy as np
from scipy.sparse import csc_array

from covaria.arrays import Array

PERMUTATIONS = 999


class Labelling:
    """The images' classes, the pairs that must not count, and the labels' permutations.

    Attributes:
        labels: (N,) ascending.
        copy_groups: (N,). Equal for copies of one picture.
        sizes: (C,) images in each class.
        copy_pairs: Two arrays k and l of the ordered pairs that show one picture, k = l included.
        weights: (C,). What a pair within each class adds to the mean Intra, up to a factor.
    """

    def __init__(self, labels: Array, copy_groups: Array, seed: int = 0) -> None:
        self.labels, self.copy_groups, self.seed = labels, copy_groups, seed
        self.sizes = np.bincount(labels)
        self.weights = 1 / (self.sizes * (self.sizes - 1))
        members = membership(copy_groups)
        self.copy_pairs: tuple[Array, Array] = (members.T @ members).nonzero()

    def permutations(self) -> Iterator[Array]:
        """The true labels, then `PERMUTATIONS` random orders of them. The same on every call."""
        random = np.random.default_rng(self.seed)
        yield self.labels
        for _ in range(PERMUTATIONS):
            yield random.permutation(self.labels)

    def __repr__(self) -> str:
        return f"Labelling({len(self.labels):,} images, {len(self.sizes):,} classes)"


def membership(labels: Array, weights: Array | None = None) -> csc_array:
    """The sparse (C, N) matrix whose product with (N, d) values sums them by label."""
    entries = np.ones(len(labels), np.float32) if weights is None else weights.astype(np.float32)
    column_starts = np.arange(len(labels) + 1)
    return csc_array((entries, labels, column_starts), (labels.max() + 1, len(labels)))


def p_value(statistics: Array) -> float:
    """The share of all values that reach the first, which is the observed one."""
    # A permutation that only renames the classes must tie, though its sum rounds differently.
    rounding = 1e-6 * np.abs(statistics).max()
    return float(np.mean(statistics >= statistics[0] - rounding))
