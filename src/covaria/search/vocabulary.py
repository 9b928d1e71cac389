"""Visual words, learned from the images at hand.

Any descriptor is first reduced to 64 bytes: its principal components, turned at random so that
each has about the same variance. Words and residuals all live in that space.
"""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.matching.kernels.compact import ZERO, compact_encoding, compact_rows
from covaria.matching.kernels.encodings import Encoding
from covaria.matching.kernels.search import Queries, arrange, search
from covaria.runtime.tasks import map_tasks

DIMENSIONS = 64
MOST_WORDS = 16_384
SAMPLES_A_WORD = 6

_DEVIATION = 12  # of a component, so that nearly all points lie in the ball of compact rows
_ITERATIONS = 2  # Many rough words find more than fewer well-placed ones, for the same work.
_ROWS_FOR_COMPONENTS = 30_000
_ROWS_A_TASK = 4096


def words_for(regions: int) -> int:
    """Return how many words suit a collection of so many regions."""
    return max(1, min(round(32 * math.sqrt(regions)), regions // SAMPLES_A_WORD, MOST_WORDS))


def sample_rows(descriptors: Array, share: float) -> Array:
    """Return about that share of one image's descriptors, evenly spread over their strengths."""
    count = min(math.ceil(share * len(descriptors)), len(descriptors))
    return descriptors[np.linspace(0, len(descriptors) - 1, count).astype(np.intp)]


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """A reduction of descriptors to bytes, and words among those.

    Attributes:
        mean: (d,) of the descriptors.
        basis: (d, 64). A descriptor x becomes (x − mean) · basis + 128.
        centres: (words, 64) uint8.
        spread: The root mean square of one component of a residual.
    """

    mean: Array
    basis: Array
    centres: Array
    spread: float

    @classmethod
    def learn(cls, sample: Array, words: int, threads: int = 1) -> Self:
        """Return at most so many words, by k-means on (n, d) descriptors. It is deterministic."""
        random = np.random.default_rng(0)
        if not len(sample):
            sample = np.zeros((1, sample.shape[1]), np.float32)
        sample = random.permutation(sample)
        mean, basis = _reduction(sample[:_ROWS_FOR_COMPONENTS].astype(np.float32), random)
        points = _reduced(sample, mean, basis)
        centres = points[:words].copy()
        tasks = np.array_split(points, math.ceil(len(points) / _ROWS_A_TASK))
        for _ in range(_ITERATIONS):
            found = map_tasks(
                partial(_two_nearest, compact_encoding(centres), len(centres)), tasks, threads
            )
            nearest = np.concatenate(list(found))[:, 0]
            # Before the centres move, since afterwards they fit this sample better than new rows.
            residuals = points.astype(np.float32) - centres[nearest]
            counts = np.bincount(nearest, minlength=len(centres))
            used = counts > 0
            sums = sums_by_word(nearest, points, len(centres))
            centres[used] = compact_rows(sums[used] / counts[used, None] - ZERO)
        return cls(mean, basis, centres, max(float(residuals.std()), 1.0))

    def __len__(self) -> int:
        return len(self.centres)

    def reduce(self, descriptors: Array) -> Array:
        """Return (n, 64) bytes for (n, d) descriptors."""
        return _reduced(descriptors, self.mean, self.basis)

    def restore(self, points: Array) -> Array:
        """Return the (n, d) descriptors that `reduce` takes to these points."""
        return (points.astype(np.float32) - ZERO) @ self._inverse + self.mean

    def nearest_words(self, points: Array) -> Array:
        """Return (n, 2): each point's nearest word, and its second nearest."""
        return _two_nearest(self._encoding, len(self), points)

    @cached_property
    def _encoding(self) -> Encoding:
        return compact_encoding(self.centres)

    @cached_property
    def _inverse(self) -> Array:
        return np.linalg.pinv(self.basis, rtol=1e-4)


def sums_by_word(words: Array, rows: Array, count: int) -> Array:
    """Return (count, d) float32: the sum of the rows that have each word."""
    from scipy.sparse import csr_array

    ones = np.ones(len(words), np.float32)
    members = csr_array((ones, words, np.arange(len(words) + 1)), shape=(len(words), count))
    return np.asarray(members.T @ rows.astype(np.float32, copy=False))


def _reduction(sample: Array, random: np.random.Generator) -> tuple[Array, Array]:
    mean = sample.mean(axis=0)
    centred = sample - mean
    variances, axes = np.linalg.eigh((centred.T @ centred).astype(np.float64) / len(sample))
    variances, axes = variances[-DIMENSIONS:], axes[:, -DIMENSIONS:]
    rotation, _ = np.linalg.qr(random.standard_normal((DIMENSIONS, DIMENSIONS)))
    deviation = math.sqrt(max(variances.sum(), 0) / DIMENSIONS) or 1.0
    basis = axes @ rotation[: len(variances)] * (_DEVIATION / deviation)
    return mean, basis.astype(np.float32)


def _reduced(descriptors: Array, mean: Array, basis: Array) -> Array:
    return compact_rows((descriptors.astype(np.float32, copy=False) - mean) @ basis)


def _two_nearest(centres: Encoding, words: int, points: Array) -> Array:
    encoding = centres._replace(query_words=compact_encoding(points).query_words)
    queries = Queries.room(encoding, len(points))
    _search_words(encoding, queries, np.arange(len(points), dtype=np.int32), words)
    return np.column_stack([queries.nearest, queries.runner_up])[: len(points)].astype(np.int32)


@kernel
def _search_words(encoding: Encoding, queries: Queries, rows: Array, words: int) -> None:
    arrange(encoding, queries, rows)
    search(encoding, queries, len(rows), 0, words)
