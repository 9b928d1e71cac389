"""s(k, l) as the dot product of one vector an image."""

from collections.abc import Sequence

import numpy as np

from covaria.arrays import Array
from covaria.descriptors.histograms.normalisation import unit_rows
from covaria.runtime.cache import Cache
from covaria.runtime.progress import Progress, silent
from covaria.runtime.tasks import Workers
from covaria.taxonomy.measures.base import Comparison
from covaria.taxonomy.statistics.class_sums import ClassSums
from covaria.taxonomy.statistics.labelling import Labelling
from covaria.taxonomy.statistics.vector_sums import VectorSums

_LEAST_SQUARED_LENGTH = 1e-12


class Centred:
    """Vectors moved to a mean of 0, and scaled to a mean squared length of 1."""

    def __init__(self, vectors: Array | Sequence[Array]) -> None:
        self.vectors = np.array(vectors, np.float32)
        self.centre = self.vectors.mean(axis=0, dtype=float)
        self.vectors -= self.centre
        self.scale = np.sqrt(np.vecdot(self.vectors, self.vectors).mean() or np.float32(1))
        self.vectors /= self.scale

    def original(self) -> Array:
        """The vectors as they were given, within rounding."""
        return self.vectors * self.scale + self.centre.astype(np.float32)


class DotProducts(Comparison):
    """Dot products of centred vectors. The statistics take time linear in the images.

    Args:
        vectors: (N, d), by which classes are compared.
        labels: (N,) ascending.
        image_vectors: (N, e), by which single images are compared. By default the same.
    """

    def __init__(
        self,
        vectors: Array | Sequence[Array],
        labels: Array,
        image_vectors: Array | Sequence[Array] | None = None,
    ) -> None:
        self.for_classes = Centred(vectors)
        self.for_images = self.for_classes if image_vectors is None else Centred(image_vectors)
        squares = np.vecdot(self.vectors, self.vectors)
        self._class_squares = np.bincount(labels, squares) / np.bincount(labels)

    @property
    def vectors(self) -> Array:
        """(N, d) centred: s(k, l) is the dot product of rows k and l."""
        return self.for_classes.vectors

    def between(self, rows: Array, columns: Array) -> Array:
        """Return the cosines of the centred image vectors."""
        vectors = self.for_images.vectors
        return unit_rows(vectors[rows]) @ unit_rows(vectors[columns]).T

    def class_sums(
        self,
        labelling: Labelling,
        workers: Workers = 1,
        progress: Progress = silent,
        cache: Cache | None = None,
    ) -> ClassSums:
        return VectorSums(self.vectors, self.for_images.vectors, labelling, progress, cache)

    def class_matrix(self, means: Array, sizes: Array) -> Array:
        """Return the cosines of the class means, as if each class had the median size.

        `means` holds the dot products of the true class means. The mean of n images is longer than
        the true one: its square gains the scatter within the class, divided by n.
        """
        # Seen from the mean of the classes: a large class would otherwise be the origin.
        offsets = means.mean(axis=1) - means.mean() / 2
        cosines = np.add.outer(offsets, offsets)
        np.subtract(means, cosines, out=cosines)
        scatter = self._class_squares - np.diagonal(means)
        squares = np.diagonal(cosines).clip(0) + scatter.clip(0) / np.median(sizes)
        lengths = np.sqrt(squares.clip(_LEAST_SQUARED_LENGTH), dtype=means.dtype)
        cosines /= np.outer(lengths, lengths)
        np.clip(cosines, -1, 1, out=cosines)
        np.fill_diagonal(cosines, 1)
        return cosines

    def __repr__(self) -> str:
        return "DotProducts({:,} vectors of {:,} dimensions)".format(*self.vectors.shape)
