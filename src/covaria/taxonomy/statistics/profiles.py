"""Each image's mean similarity with each class, and the class that it is nearest to."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array, sparray

from covaria.arrays import Array
from covaria.runtime.progress import Progress, silent
from covaria.taxonomy.statistics.labelling import Labelling

_VALUES_AT_ONCE = 2**22
_LEAST_SQUARED_LENGTH = 1e-12


@dataclass(frozen=True, eq=False)
class Factored:
    """The matrix `left @ right.T`, which is never formed whole. Without `right` it is `left`."""

    left: Array
    right: Array | None = None

    def rows(self, rows: Array | slice) -> Array:
        """Some of its rows."""
        return self._expanded(self.left[rows])

    def weighted(self, weights: Array | sparray) -> Array:
        """`weights @ matrix`."""
        return self._expanded(weights @ self.left)

    def at(self, rows: Array, columns: Array) -> Array:
        """The entries `matrix[rows, columns]`."""
        if self.right is None:
            return self.left[rows, columns]
        parts = chunks(len(rows), self.left.shape[1])
        dots = [np.vecdot(self.left[rows[part]], self.right[columns[part]]) for part in parts]
        return np.concatenate(dots)

    def _expanded(self, left: Array) -> Array:
        return left if self.right is None else left @ self.right.T


@dataclass(frozen=True, eq=False, repr=False)
class NearestClasses:
    """Each image against the classes, with itself and its copies left out of them.

    Attributes:
        own: (N,). Its likeness to its own class.
        other: (N,). The other class that it is most like.
        margins: (N,). How much more it is like that one. Negative if its own is the nearest.
    """

    own: Array
    other: Array
    margins: Array

    @property
    def accuracy(self) -> float:
        """The share of the images that are nearest their own class."""
        return float(np.mean(self.margins < 0))

    def __repr__(self) -> str:
        return f"NearestClasses({self.accuracy:.1%} of {len(self.own):,} images nearest their own)"


class Profiles:
    """The (N, C) means of s(k, l) over the images l of each class, without k and its copies.

    They are the sums over whole classes, divided by the sizes, plus a sparse correction.

    Attributes:
        sums: (N, C) sums of s over whole classes.
        left_out: Sparse (N, C). The part of those sums that comes from k and its copies.
        left_out_counts: Sparse (N, C). How many images that is.
    """

    def __init__(self, labelling: Labelling, sums: Factored, copy_similarities: Array) -> None:
        self.labelling, self.sums = labelling, sums
        self._sizes = labelling.sizes.astype(np.float32)
        first, second = labelling.copy_pairs
        places, shape = (first, labelling.labels[second]), (len(labelling.labels), len(self._sizes))
        self.left_out = csr_array((copy_similarities, places), shape)
        self.left_out_counts = csr_array((np.ones(len(first)), places), shape)

    def rows(self, images: Array | slice) -> Array:
        """(n, C): the profiles of some images."""
        return _plus(self.sums.rows(images) / self._sizes, self._correction[images])

    def weighted(self, weights: sparray) -> Array:
        """(m, C): weighted sums of the profiles, for sparse (m, N) weights."""
        sums = self.sums.weighted(weights)
        sums /= self._sizes
        return _plus(sums, weights @ self._correction)

    def towards(self, images: Array, label: int) -> Array:
        """(n,): the mean similarity of some images with one whole class."""
        return self.sums.at(images, np.full(len(images), label)) / self._sizes[label]

    def likeness(self, images: Array | slice) -> Array:
        """(n, C): how far some images lie along each class's direction from the classes' centre.

        With class means m_c and their mean m, that is (x − m) · (m_c − m) / |m_c − m|. Without
        the division, the most uniform classes would attract every image.
        """
        offsets, lengths = self._class_directions
        likeness = self.rows(images) - offsets
        likeness -= likeness.mean(axis=1, keepdims=True)
        likeness /= lengths
        return likeness

    def nearest_classes(self, progress: Progress = silent) -> NearestClasses:
        """Compare every image with every class."""
        labels = self.labelling.labels
        own, margins = np.empty((2, len(labels)))
        other = np.empty(len(labels), np.intp)
        for part in chunks(len(labels), len(self._sizes)):
            likeness = self.likeness(part)
            at_own = np.arange(len(likeness)), labels[part]
            own[part] = likeness[at_own]
            likeness[at_own] = -np.inf
            other[part] = likeness.argmax(axis=1)
            margins[part] = likeness.max(axis=1) - own[part]
            progress("Finding each image's nearest class", part.stop, len(labels))
        return NearestClasses(own, other, margins)

    @cached_property
    def _class_directions(self) -> tuple[Array, Array]:
        """For each class, m · m_c and |m_c − m|."""
        labels, sizes = self.labelling.labels, self._sizes
        image_shares = 1 / (len(sizes) * sizes[labels])
        with_centre = self.sums.weighted(image_shares[None])[0] / sizes
        with_itself = np.bincount(labels, self.sums.at(np.arange(len(labels)), labels)) / sizes**2
        squares = with_itself - 2 * with_centre + with_centre.mean()
        return with_centre, np.sqrt(squares.clip(_LEAST_SQUARED_LENGTH))

    @cached_property
    def _correction(self) -> csr_array:
        places = images, classes = self.left_out_counts.nonzero()
        whole, sizes = self.sums.at(images, classes), self._sizes[classes]
        rest = (whole - self.left_out[places]) / (sizes - self.left_out_counts[places])
        return csr_array((rest - whole / sizes, places), self.left_out.shape)


def chunks(count: int, width: int) -> Iterator[slice]:
    """Runs of `count` rows, each of which takes little memory at `width` values a row."""
    step = _VALUES_AT_ONCE // width + 1
    return (slice(start, min(start + step, count)) for start in range(0, count, step))


def _plus(dense: Array, sparse: sparray) -> Array:
    """Add in place. SciPy's sum would make another dense matrix."""
    entries = sparse.tocoo()
    dense[entries.row, entries.col] += entries.data
    return dense
