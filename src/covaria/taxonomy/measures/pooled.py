"""The measure that needs no download: dense descriptors, pooled to one VLAD vector an image."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from importlib.resources import as_file, files
from typing import ClassVar

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.descriptors.histograms.normalisation import unit_rows
from covaria.files.npz import open_npz
from covaria.imaging.reading import ImageLike, read_rgb
from covaria.taxonomy.measures.base import Comparison, Measure
from covaria.taxonomy.measures.dense import SIDE, dense_descriptors, working_copy
from covaria.taxonomy.measures.margins import without_empty_margins
from covaria.taxonomy.measures.vectors import DotProducts


@dataclass(frozen=True, eq=False)
class Vocabulary:
    """Visual words. Each also stands for its mirror image, so left and right look the same.

    Attributes:
        basis: (128, d). Reduces RootSIFT; the three colours are appended to the result.
        signs: (d + 3,). Mirroring the image multiplies a reduced descriptor by these.
        words: (K, d + 3).
    """

    basis: Array
    signs: Array
    words: Array

    def reduced(self, descriptors: Array, colours: Array) -> Array:
        """(n, d + 3)."""
        return np.hstack([descriptors @ self.basis, colours])

    def totals(self, points: Array) -> tuple[Array, Array]:
        """For each word, the sum and the number of the reduced descriptors nearest to it."""
        both = np.vstack([self.words, self.words * self.signs])
        closeness = points @ both.T
        closeness -= np.vecdot(both, both) / 2
        sums, counts = np.zeros_like(both), np.zeros(len(both), np.float32)
        _add_by_word(points, closeness.argmax(axis=1), sums, counts)
        direct, mirrored = np.split(sums, 2)
        return direct + mirrored * self.signs, counts.reshape(2, -1).sum(axis=0)

    def pool(self, descriptors: Array, colours: Array) -> Array:
        """VLAD: each word's summed residuals, square-rooted and of length 1, side by side."""
        sums, counts = self.totals(self.reduced(descriptors, colours))
        residuals = sums - counts[:, None] * self.words
        words = unit_rows(np.copysign(np.sqrt(np.abs(residuals)), residuals))
        return unit_rows(words.reshape(1, -1))[0]


@cache
def shipped_vocabulary() -> Vocabulary:
    """The words that scripts/fit_vocabulary.py found in free photographs."""
    resource = files("covaria.taxonomy.measures") / "data" / "vocabulary.npz"
    with as_file(resource) as path, open_npz(path) as arrays:
        return Vocabulary(**arrays)


@dataclass(frozen=True)
class Pooled(Measure):
    """Texture, shape and colour of the whole image. Needs no download, and takes linear time."""

    name: ClassVar[str] = "pooled"
    version: ClassVar[int] = 1
    compares: ClassVar[str] = (
        "the texture, edges and colour of whole images, backgrounds included. "
        "It knows nothing of what they show"
    )

    def vector(self, image: ImageLike) -> Array:
        """Return one image's VLAD vector, of length 1."""
        return self.describe([self.read(image)])[0]

    def read(self, path: ImageLike) -> Array:
        return working_copy(read_rgb(without_empty_margins(path, 2 * SIDE)))

    def describe(self, images: list[Array]) -> Sequence[Array]:
        return [shipped_vocabulary().pool(*dense_descriptors(image)) for image in images]

    def compare(self, descriptions: list[Array], labels: Array) -> Comparison:
        return DotProducts(descriptions, labels)


@kernel
def _add_by_word(points: Array, nearest: Array, sums: Array, counts: Array) -> None:
    for row in range(len(points)):
        point, total = points[row], sums[nearest[row]]
        counts[nearest[row]] += 1
        for axis in range(len(point)):
            total[axis] += point[axis]
