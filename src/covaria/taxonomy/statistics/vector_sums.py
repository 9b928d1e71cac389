"""Class sums where s(k, l) is a dot product. Time and memory are linear in the images.

The sum of s over two sets of images is the dot product of the sums of their vectors.
"""

from collections.abc import Iterator
from functools import cached_property, partial
from itertools import islice

import numpy as np

from covaria.arrays import Array
from covaria.runtime.cache import Cache
from covaria.runtime.cached import cached_value
from covaria.runtime.keys import settings_key
from covaria.runtime.progress import Progress, tracked
from covaria.taxonomy.statistics.class_sums import SHUFFLED_MATRICES, ClassSums
from covaria.taxonomy.statistics.labelling import PERMUTATIONS, Labelling, membership, p_value
from covaria.taxonomy.statistics.profiles import Factored, Profiles

VERSION = 1
"""Part of the cache's key for the permutation test."""

_SKETCH_LENGTH = 128


class VectorSums(ClassSums):
    """For centred (N, d) `vectors`. Single images are judged by `image_vectors`."""

    def __init__(
        self,
        vectors: Array,
        image_vectors: Array,
        labelling: Labelling,
        progress: Progress,
        cache: Cache | None = None,
    ) -> None:
        self._vectors, self._image_vectors = vectors, image_vectors
        sketches = _sketch(vectors)
        drawn = labelling.labels, labelling.copy_groups, labelling.seed
        key = settings_key(_permuted_intra, sketches, *drawn) if cache else None
        within = cached_value(cache, key, partial(_permuted_intra, sketches, labelling, progress))
        super().__init__(_profiles(vectors, labelling), p_value(within))

    @cached_property
    def image_profiles(self) -> Profiles:
        return _profiles(self._image_vectors, self.labelling)

    def shuffled(self) -> Iterator[Array]:
        for order in islice(self.labelling.permutations(), 1, 1 + SHUFFLED_MATRICES):
            means = membership(order) @ self._vectors / self.labelling.sizes[:, None]
            yield means @ means.T


def _profiles(vectors: Array, labelling: Labelling) -> Profiles:
    to_classes = Factored(vectors, membership(labelling.labels) @ vectors)
    return Profiles(labelling, to_classes, Factored(vectors, vectors).at(*labelling.copy_pairs))


def _permuted_intra(vectors: Array, labelling: Labelling, progress: Progress) -> Array:
    """For each permutation, the weighted sum of s within classes, without the pairs of copies."""
    first, second = labelling.copy_pairs
    copy_similarities = Factored(vectors, vectors).at(first, second)
    statistics = []
    for order in tracked(labelling.permutations(), "Shuffling labels", 1 + PERMUTATIONS, progress):
        sums = membership(order) @ vectors
        all_pairs = np.einsum("ij,ij->i", sums, sums, dtype=np.float64) @ labelling.weights
        in_one_class = order[first] == order[second]
        copies = (copy_similarities * in_one_class) @ labelling.weights[order[first]]
        statistics.append(all_pairs - copies)
    return np.array(statistics)


def _sketch(vectors: Array) -> Array:
    """Roughly the leading principal components: a short stand-in that keeps the dot products."""
    if vectors.shape[1] <= _SKETCH_LENGTH:
        return vectors
    probes = np.random.default_rng(0).standard_normal((vectors.shape[1], _SKETCH_LENGTH), "f4")
    return vectors @ np.linalg.qr(vectors.T @ (vectors @ probes))[0]
