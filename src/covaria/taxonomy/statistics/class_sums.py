"""From the similarity s(k, l) of image pairs to class means, with no images × images matrix."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from covaria.arrays import Array
from covaria.taxonomy.statistics.labelling import Labelling, membership
from covaria.taxonomy.statistics.profiles import Profiles

SHUFFLED_MATRICES = 5


class ClassSums(ABC):
    """What one pass over all pairs of images gives, for both protocols.

    Attributes:
        profiles: Each image's mean s with each class.
        p_value: The chance that random labels give so high a mean Intra.
    """

    def __init__(self, profiles: Profiles, p_value: float) -> None:
        self.profiles, self.p_value = profiles, p_value

    @abstractmethod
    def shuffled(self) -> Iterator[Array]:
        """`paper` after dealing the images to classes at random, `SHUFFLED_MATRICES` times."""

    @property
    def labelling(self) -> Labelling:
        """The classes that were summed over."""
        return self.profiles.labelling

    @property
    def image_profiles(self) -> Profiles:
        """The profiles by which to judge single images."""
        return self.profiles

    @cached_property
    def paper(self) -> Array:
        """(C, C): S_o over all pairs."""
        sizes = self.labelling.sizes
        return _symmetric(self._sums() / np.outer(sizes, sizes))

    @cached_property
    def corrected(self) -> Array:
        """(C, C): S_o without the pairs of an image with itself or a copy."""
        by_class, sizes = membership(self.labelling.labels), self.labelling.sizes
        sums = self._sums() - by_class @ self.profiles.left_out
        sums /= np.outer(sizes, sizes) - by_class @ self.profiles.left_out_counts
        return _symmetric(sums)

    def _sums(self) -> Array:
        return self.profiles.sums.weighted(membership(self.labelling.labels))

    def __repr__(self) -> str:
        return f"ClassSums({len(self.labelling.sizes):,} classes, p = {self.p_value:.3g})"


def _symmetric(matrix: Array) -> Array:
    total = np.add(matrix, matrix.T, dtype=np.float64)
    total /= 2
    return total
