"""PCA-SIFT (Ke and Sukthankar 2004).

The raw vector holds the central differences of the inner 39 × 39 samples, in x and then in y,
weighted by the Gaussian window and scaled to unit length.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from covaria.compiled.jit import kernel
from covaria.compiled.vector import LANES, load, splat, total
from covaria.descriptors.fitted import FittedDescriptor
from covaria.descriptors.histograms import unit_rows
from covaria.descriptors.linear import LinearMap
from covaria.descriptors.normalised import SIZE, WINDOW, as_rows
from covaria.descriptors.projection import Projection
from covaria.features import Array
from covaria.imaging.gradients import gradient

_WEIGHTS = WINDOW[1:-1, 1:-1].astype(np.float32)
_SQUARED_WEIGHTS = np.pad(_WEIGHTS**2, 1)


@dataclass(frozen=True, kw_only=True)
class PcaSift(FittedDescriptor):
    """36 floats: the principal components of the patch's 3,042 gradient values."""

    name: ClassVar[str] = "pca-sift"

    def raw(self, patches: Array) -> Array:
        along = patches[:, 1:-1, 2:] - patches[:, 1:-1, :-2]
        down = patches[:, 2:, 1:-1] - patches[:, :-2, 1:-1]
        return unit_rows(np.hstack([as_rows(along * _WEIGHTS), as_rows(down * _WEIGHTS)]))

    def projected(self, patches: Array, projection: Projection) -> Array:
        # Differences are linear, so the basis can take them, and only their length is needed.
        lengths = np.empty((len(patches), 1), np.float32)
        _gradient_lengths(patches, lengths)
        values = _filters(projection)(as_rows(patches)) / np.where(lengths > 0, lengths, 1)
        return np.where(lengths > 0, values - projection.offset, 0)


@lru_cache(maxsize=8)
def _filters(projection: Projection) -> LinearMap:
    along, down = projection.matrix.reshape(2, SIZE - 2, SIZE - 2, -1) * _WEIGHTS[..., None]
    filters = np.zeros((SIZE, SIZE, projection.length))
    filters[1:-1, 2:] += along
    filters[1:-1, :-2] -= along
    filters[2:, 1:-1] += down
    filters[:-2, 1:-1] -= down
    return LinearMap(filters.reshape(SIZE * SIZE, -1))


@kernel
def _gradient_lengths(patches: Array, lengths: Array) -> None:
    for index in range(len(patches)):
        patch, squares = patches[index], splat(0.0)
        for row in range(SIZE, SIZE * (SIZE - 1), SIZE):
            for column in range(1, SIZE, LANES):
                x, y = gradient(patch, row + column, SIZE)
                squares += (x * x + y * y) * load(_SQUARED_WEIGHTS, row + column)
        lengths[index, 0] = np.sqrt(total(squares))
