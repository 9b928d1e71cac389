"""The smoothed patch itself, sampled 9 × 9, row by row."""

from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from covaria.arrays import Array
from covaria.descriptors.histograms.normalisation import unit_rows
from covaria.descriptors.linear import LinearMap
from covaria.descriptors.normalised import SIZE, NormalisedDescriptor, as_rows
from covaria.errors import require_range

_POSITIONS = np.arange(4, SIZE - 1, 4)


@dataclass(frozen=True, kw_only=True)
class CrossCorrelation(NormalisedDescriptor):
    """81 floats with mean 0 and unit length, so that ‖u − v‖² = 2 − 2 · correlation.

    Attributes:
        sigma: The smoothing, in samples of the 41 × 41 patch. The 9 × 9 samples are 4 apart.
    """

    name: ClassVar[str] = "cross-correlation"

    sigma: float = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("sigma", self.sigma, 0.1, SIZE)

    def of_normalised(self, patches: Array) -> Array:
        values = as_rows(_shrink(self.sigma).on_both_axes(patches))
        return unit_rows(values - values.mean(axis=1, keepdims=True))


@lru_cache(maxsize=8)
def _shrink(sigma: float) -> LinearMap:
    weights = np.exp(-0.5 * ((np.arange(SIZE)[:, None] - _POSITIONS) / sigma) ** 2)
    return LinearMap(weights / weights.sum(axis=0))
