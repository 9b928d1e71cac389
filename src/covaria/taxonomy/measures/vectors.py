"""s(k, l) as a dot product of one vector an image. Class sums take time linear in the images."""

from collections.abc import Iterator
from functools import partial
from itertools import islice

import numpy as np

from covaria.arrays import Array
from covaria.descriptors.histograms.normalisation import unit_rows
from covaria.runtime.cache import Cache
from covaria.runtime.cached import cached_value
from covaria.runtime.keys import settings_key
from covaria.runtime.progress import Progress, tracked
from covaria.runtime.tasks import Workers
from covaria.taxonomy.statistics.class_sums import (
    PERMUTATIONS,
    SHUFFLED_MATRICES,
    Comparison,
    Labelling,
    Totals,
    double_centred,
    membership,
)

_SKETCH_LENGTH = 128
_SEARCHED_TOGETHER = 2048
_SEARCH_ROUNDS = 4


class DotProducts(Comparison):
    """Dot products of (N, d) vectors, centred and scaled to a mean squared length of 1."""

    def __init__(self, vectors: Array, labels: Array) -> None:
        self.vectors = np.subtract(vectors, vectors.mean(axis=0, dtype=float), dtype=np.float32)
        squares = np.vecdot(self.vectors, self.vectors)
        scale = squares.mean() or 1
        self.vectors /= np.sqrt(scale)
        self._class_squares = np.bincount(labels, squares / scale) / np.bincount(labels)
        self._sketches = _sketch(self.vectors)

    def between(self, rows: Array, columns: Array) -> Array:
        return unit_rows(self.vectors[rows]) @ unit_rows(self.vectors[columns]).T

    def class_matrix(self, means: Array, sizes: Array) -> Array:
        """The cosine between class means, as if every class had the median number of images."""
        # Seen from the mean of the classes: a large class would otherwise be the origin.
        products = double_centred(means)
        scatter = self._class_squares - np.diagonal(means)
        squares = np.diagonal(products).clip(0) + scatter.clip(0) / np.median(sizes)
        lengths = np.sqrt(squares.clip(1e-12))
        matrix = np.clip(products / np.outer(lengths, lengths), -1, 1)
        np.fill_diagonal(matrix, 1)
        return matrix

    def totals(
        self, labelling: Labelling, workers: Workers, progress: Progress, cache: Cache | None = None
    ) -> Totals:
        orders = islice(labelling.permutations(), 1 + SHUFFLED_MATRICES)
        true_sums, *shuffled_sums = (membership(order) @ self.vectors for order in orders)
        drawn = labelling.labels, labelling.pictures, labelling.seed
        key = settings_key("permutations", self._sketches, *drawn) if cache else None

        def shuffle() -> Array:
            within = partial(self._within, labelling, _dots(self._sketches, *labelling.repeats))
            each = map(within, labelling.permutations())
            return np.array([*tracked(each, "Shuffling labels", 1 + PERMUTATIONS, progress)])

        statistics = cached_value(cache, key, shuffle)
        return Totals(
            self.vectors @ true_sums.T,
            _dots(self.vectors, *labelling.repeats),
            np.array([sums @ sums.T for sums in shuffled_sums]),
            statistics,
        )

    def _within(self, labelling: Labelling, repeats: Array, order: Array) -> float:
        # Σ s(k, l) over a class is the squared length of the sum of its vectors.
        sums = membership(order) @ self._sketches
        first, second = (order[images] for images in labelling.repeats)
        repeated = (repeats * (first == second)) @ labelling.weights[first]
        return np.einsum("ij,ij->i", sums, sums, dtype=np.float64) @ labelling.weights - repeated

    def strangers(self, labelling: Labelling) -> tuple[Array, Array]:
        """Exact for up to 2,048 images. More are searched within random parts of like images."""
        labels, pictures = labelling.labels, labelling.pictures
        stranger, best = np.zeros(len(labels), np.intp), np.zeros(len(labels), np.float32)
        random = np.random.default_rng(labelling.seed)
        for _ in range(1 if len(labels) <= _SEARCHED_TOGETHER else _SEARCH_ROUNDS):
            for rows in self._parts(np.arange(len(labels)), random):
                cosines = self.between(rows, rows)
                cosines[labels[rows, None] == labels[rows]] = 0
                cosines[pictures[rows, None] == pictures[rows]] = 0
                nearest, highest = cosines.argmax(axis=1), cosines.max(axis=1)
                better = highest > best[rows]
                stranger[rows[better]], best[rows[better]] = rows[nearest[better]], highest[better]
        return stranger, best

    def _parts(self, rows: Array, random: np.random.Generator) -> Iterator[Array]:
        if len(rows) <= _SEARCHED_TOGETHER:
            yield rows
            return
        start, end = self._sketches[random.choice(rows, 2, replace=False)]
        for half in np.array_split(rows[np.argsort(self._sketches[rows] @ (end - start))], 2):
            yield from self._parts(half, random)


def _sketch(vectors: Array) -> Array:
    """Roughly the leading principal components: a short stand-in that keeps the dot products."""
    if vectors.shape[1] <= _SKETCH_LENGTH:
        return vectors
    probes = np.random.default_rng(0).standard_normal((vectors.shape[1], _SKETCH_LENGTH), "f4")
    return vectors @ np.linalg.qr(vectors.T @ (vectors @ probes))[0]


def _dots(vectors: Array, first: Array, second: Array) -> Array:
    """vectors[first] · vectors[second] row by row, without copying all of them at once."""
    parts = np.array_split(np.arange(len(first)), len(first) // _SEARCHED_TOGETHER + 1)
    return np.concatenate([np.vecdot(vectors[first[at]], vectors[second[at]]) for at in parts])
