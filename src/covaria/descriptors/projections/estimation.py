"""Fitting projections to batches of descriptors, in memory that does not grow with their number."""

from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import eigh

from covaria.arrays import Array
from covaria.descriptors.projections.projection import Projection
from covaria.errors import require, require_count
from covaria.features import as_descriptors

_ROWS_AT_ONCE = 4096
_RIDGE = 1e-4  # of each element's own variance, so that no direction is amplified without bound


def principal_components(descriptors: ArrayLike, length: int, source: str = "") -> Projection:
    """The PCA basis of (n, D) descriptors: orthonormal, by falling variance.

    Args:
        descriptors: Rows of zeros, which flat patches give, are left out.
        length: How many components to keep.
        source: The descriptors' name. Descriptors of another name then refuse the basis.

    Returns:
        A projection for `Reduced`, or for a descriptor's `projection` option.
    """
    rows = as_descriptors(descriptors)
    batches = np.split(rows, range(_ROWS_AT_ONCE, len(rows), _ROWS_AT_ONCE))
    return fit_basis(batches, rows.shape[1], length, source)


def fit_basis(batches: Iterable[Array], inputs: int, length: int, source: str) -> Projection:
    """`principal_components` of batches of (n, inputs) descriptors."""
    require_length(length, inputs)
    spread = _Spread(inputs)
    for batch in batches:
        spread.add(batch[batch.any(axis=1)])
    mean, covariance = spread.moments(length)
    _, vectors = eigh(covariance, subset_by_index=(inputs - length, inputs - 1))
    return Projection(mean, _signed(vectors[:, ::-1]), source)


def fit_whitening(
    pairs: Iterable[tuple[Array, Array]], inputs: int, length: int, source: str
) -> Projection:
    """The map after which two descriptions of one region differ with the identity covariance.

    Components come by falling variance over all regions, and so by falling signal to noise.
    """
    require_length(length, inputs)
    spread, noise = _Spread(inputs), _Spread(inputs)
    for first, second in pairs:
        both = first.any(axis=1) & second.any(axis=1)
        spread.add(first[both])
        noise.add(first[both] - second[both])
    mean, covariance = spread.moments(inputs)
    _, noise_covariance = noise.moments(inputs)
    variances = np.maximum(covariance.diagonal(), 1e-12 * covariance.trace())
    # The generalised eigenvectors v have vᵀ · noise · v = 1, and come by rising variance.
    _, vectors = eigh(covariance, noise_covariance + _RIDGE * np.diag(variances))
    return Projection(mean, _signed(vectors[:, ::-1][:, :length]), source)


def require_length(length: int, inputs: int) -> None:
    """Check that vectors of `inputs` elements can be reduced to `length`."""
    require_count("length", length)
    require(length <= inputs, f"cannot reduce vectors of length {inputs} to {length}")


def _signed(vectors: Array) -> Array:
    """Eigenvectors with their largest element positive, as solvers leave the sign open."""
    largest_rows = np.abs(vectors).argmax(axis=0, keepdims=True)
    return vectors * np.sign(np.take_along_axis(vectors, largest_rows, axis=0))


class _Spread:
    """Running sums for a mean and a covariance."""

    def __init__(self, inputs: int) -> None:
        self.count = 0
        self.sum = np.zeros(inputs)
        self.products = np.zeros((inputs, inputs))

    def add(self, rows: Array) -> None:
        values = rows.astype(np.float64)
        self.count += len(values)
        self.sum += values.sum(axis=0)
        self.products += values.T @ values

    def moments(self, components: int) -> tuple[Array, Array]:
        require(
            self.count > components,
            f"{components} components need more descriptors than {self.count}: give more images",
        )
        mean = self.sum / self.count
        covariance = self.products / self.count - np.outer(mean, mean)
        require(covariance.trace() > 1e-12 * (mean @ mean), "the descriptors are all the same")
        return mean, covariance
