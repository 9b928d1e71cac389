"""Each image's scores for the classes, as judged by all the other images."""

import numpy as np
from scipy.linalg import cholesky, solve_triangular

from covaria.arrays import Array
from covaria.descriptors.histograms.normalisation import unit_rows
from covaria.taxonomy.statistics.labelling import membership
from covaria.taxonomy.statistics.profiles import chunks

# Added to the scatter within classes, in units of one image's squared distance from its class.
# The light one finds fine differences, and the heavy one is safer for small classes.
_SHRINKAGES = 1, 16
_VOTERS, _MOST_POSSIBLE_VOTERS = 10, 4096
_MOST_DIMENSIONS = 2048
_TINY = 1e-6


class Stacked:
    """Arrays of vectors, one below the other. Joining them would take as much memory again."""

    def __init__(self, *parts: Array) -> None:
        self._parts, self._starts = parts, np.cumsum([0, *map(len, parts)])
        self.shape = int(self._starts[-1]), parts[0].shape[1]

    def __getitem__(self, rows: Array) -> Array:
        result = np.empty((len(rows), self.shape[1]), np.float32)
        for start, part in zip(self._starts, self._parts, strict=False):
            is_here = (start <= rows) & (rows < start + len(part))
            result[is_here] = part[rows[is_here] - start]
        return result


Vectors = Array | Stacked


def shortened(vectors: Vectors) -> Vectors:
    """Return vectors with nearly the same dot products, in at most N and 2,048 dimensions."""
    count, length = vectors.shape
    rows = np.arange(count)
    if length <= min(count, _MOST_DIMENSIONS):
        return vectors
    if count <= _MOST_DIMENSIONS:
        whole = vectors[rows]
        products = (whole @ whole.T).astype(float)
        # A little on the diagonal outweighs rounding, which may leave negative eigenvalues.
        products[np.diag_indices(count)] += _TINY * (np.trace(products) + 1)
        return cholesky(products, lower=True).astype(np.float32)
    probes = np.random.default_rng(0).standard_normal((length, _MOST_DIMENSIONS), np.float32)
    return Stacked(*(vectors[rows[part]] @ probes for part in chunks(count, length)))


class LeaveOneOut:
    """Four classifiers of the vectors' directions, from which any one image can be taken out.

    Two are discriminant analyses with shrinkage, and one is the cosine with each class's mean. The
    last, a vote of the nearest images, serves classes that have several looks.

    Args:
        vectors: (N, d) float32, centred.
        labels: (N,).
        is_fitted: (N,): the images to learn from. Each class needs two.
    """

    def __init__(self, vectors: Vectors, labels: Array, is_fitted: Array) -> None:
        self._vectors, self._labels, self._is_fitted = vectors, labels, is_fitted
        self._sizes = np.bincount(labels, is_fitted).astype(np.float32)
        fitted = np.flatnonzero(is_fitted)
        parts = [fitted[part] for part in chunks(len(fitted), vectors.shape[1])]
        self._means = np.zeros((len(self._sizes), vectors.shape[1]), np.float32)
        for rows in parts:
            sums = membership(labels[rows]) @ unit_rows(vectors[rows])
            self._means[: len(sums)] += sums
        self._means /= self._sizes[:, None]
        scatter = np.zeros((vectors.shape[1],) * 2, np.float32)
        for residuals in map(self._residuals, parts):
            scatter += residuals.T @ residuals
        # Never so little that rounding decides, however many or alike the images are.
        unit = np.trace(scatter) * max(1 / len(fitted), 10 * _TINY) + _TINY
        self._whitenings = [_Whitening(scatter, each * unit, self._means) for each in _SHRINKAGES]
        self._voters = np.random.default_rng(0).permutation(fitted)[:_MOST_POSSIBLE_VOTERS]
        self._voter_directions = unit_rows(vectors[self._voters])

    def scores(self, rows: Array) -> Array:
        """Return (4, n, C): each classifier's scores for some images. Higher is likelier."""
        residuals = self._residuals(rows)
        nearness = [
            -self._distances(rows, whitening.of(residuals), whitening.means)
            for whitening in self._whitenings
        ]
        return np.stack([*nearness, self._cosines(rows, residuals), self._votes(rows)])

    def _residuals(self, rows: Array) -> Array:
        return unit_rows(self._vectors[rows]) - self._means[self._labels[rows]]

    def _distances(self, rows: Array, residuals: Array, means: Array) -> Array:
        """Squared Mahalanobis distances from the class means. The arguments are whitened.

        Taking an image out of a class of n moves the mean away, so that its residual r grows by
        g = n / (n − 1). The scatter loses g · r rᵀ, and by Sherman and Morrison's formula the
        square of any difference u becomes |u|² + g (u · r)² / (1 − g |r|²).
        """
        labels, is_fitted = self._labels[rows], self._is_fitted[rows]
        own, others = (np.arange(len(rows)), labels), self._sizes[labels] - is_fitted
        growth, leverage = self._sizes[labels] / others, np.vecdot(residuals, residuals)
        points = residuals + means[labels]
        squares = (-2 * points) @ means.T
        squares += np.vecdot(points, points)[:, None]
        squares += np.vecdot(means, means)
        along = np.vecdot(points, residuals)[:, None] - residuals @ means.T
        squares[own], along[own] = growth**2 * leverage, growth * leverage
        along *= along
        along *= (is_fitted * growth / (1 - growth * leverage).clip(_TINY))[:, None]
        squares += along
        # The mean of n images is itself off, which makes up 1 / (n + 1) of a member's square.
        nearest, own_squares = squares.min(axis=1), squares[own]
        squares -= np.outer(nearest, 1 / (self._sizes + 1))
        squares[own] = own_squares - nearest / (others + 1)
        return squares

    def _cosines(self, rows: Array, residuals: Array) -> Array:
        labels, means = self._labels[rows], self._means
        points = residuals + means[labels]
        cosines = points @ unit_rows(means).T
        pull = self._is_fitted[rows] / (self._sizes[labels] - 1)
        means_of_others = means[labels] - pull[:, None] * residuals
        cosines[np.arange(len(rows)), labels] = np.vecdot(points, unit_rows(means_of_others))
        return cosines

    def _votes(self, rows: Array) -> Array:
        likeness = self._vectors[rows] @ self._voter_directions.T
        likeness[rows[:, None] == self._voters] = -np.inf
        votes, each = np.zeros((len(rows), len(self._sizes)), np.float32), np.arange(len(rows))
        for rank in range(1, min(_VOTERS, len(self._voters) - 1) + 1):
            nearest = likeness.argmax(axis=1)
            votes[each, self._labels[self._voters[nearest]]] += rank**-0.5
            likeness[each, nearest] = -np.inf
        return votes


class _Whitening:
    """The linear map after which a shrunken scatter is the identity."""

    def __init__(self, scatter: Array, shrinkage: float, means: Array) -> None:
        shrunken = scatter.copy()
        shrunken[np.diag_indices(len(scatter))] += shrinkage
        self._factor = cholesky(shrunken, lower=True, overwrite_a=True, check_finite=False)
        self.means = self.of(means)

    def of(self, rows: Array) -> Array:
        return solve_triangular(self._factor, rows.T, lower=True, check_finite=False).T
