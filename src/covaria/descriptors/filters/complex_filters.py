"""Complex filters (Schaffalitzky and Zisserman 2002): K = (x + iy)ᵐ (x − iy)ⁿ G, m + n ≤ 6.

A rotation by θ multiplies a response by exp(i (m − n) θ). Raw, the descriptor holds the three
real responses with m = n > 0, then the moduli for m − n = 1, …, 6, each by rising n.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from covaria.arrays import Array
from covaria.descriptors.linear import LinearMap
from covaria.descriptors.normalised import DISC, DISTANCE, RADIUS, X, Y, as_rows
from covaria.descriptors.projections.fitted import WhitenedDescriptor
from covaria.errors import require_range

_DEGREE = 6
_REAL = _DEGREE // 2


@dataclass(frozen=True, kw_only=True)
class ComplexFilters(WhitenedDescriptor):
    """15 whitened filter responses. They need no orientation.

    Attributes:
        sigma: The Gaussian's scale, in samples of the 41 × 41 patch.
    """

    name: ClassVar[str] = "complex-filters"

    sigma: float = 4.95

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("sigma", self.sigma, 1, RADIUS)

    def raw(self, patches: Array) -> Array:
        responses = _filters(self.sigma)(as_rows(patches))
        real, imaginary = np.split(responses[:, _REAL:], 2, axis=1)
        return np.hstack([responses[:, :_REAL], np.sqrt(real * real + imaginary * imaginary)])


@lru_cache(maxsize=8)
def _filters(sigma: float) -> LinearMap:
    z = (X + 1j * Y).ravel() / sigma
    gaussian = (np.exp(-0.5 * (DISTANCE / sigma) ** 2) * DISC).ravel()
    groups = []
    for turns in range(_DEGREE + 1):
        powers = range((_DEGREE - turns) // 2 + 1)
        group = np.column_stack([z**turns * np.abs(z) ** (2 * n) * gaussian for n in powers])
        # Orthonormal, so that a distance between responses bounds the one between patches.
        basis, triangle = np.linalg.qr(group)
        groups.append(basis * np.sign(triangle.diagonal().real))
    turning = np.hstack(groups[1:])
    return LinearMap(np.hstack([groups[0][:, 1:].real, turning.real, turning.imag]))
