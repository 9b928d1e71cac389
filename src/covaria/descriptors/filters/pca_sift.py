"""PCA-SIFT (Ke and Sukthankar 2004).

The patch is smoothed to the region's own scale. The raw vector holds the central differences of
its inner 39 × 39 samples, in x and then in y, weighted by the Gaussian window, at unit length.

So smooth a patch is told by 16 × 16 cosines. All steps up to the scaling are linear, so both the
projection and the length come from those 256 numbers, and the 3,042 are never formed.
"""

from dataclasses import dataclass
from functools import cache, lru_cache
from typing import ClassVar

import numpy as np

from covaria.arrays import Array
from covaria.descriptors.histograms.normalisation import unit_rows
from covaria.descriptors.linear import LinearMap
from covaria.descriptors.normalised import SIZE, WINDOW, as_rows
from covaria.descriptors.projections.fitted import FittedDescriptor
from covaria.descriptors.projections.projection import Projection

_SIGMA = 2.3  # A region's radius is 3σ, and the patch's is three of those.
_FREQUENCIES = np.arange(16) * np.pi / SIZE  # The smoothing leaves 2% of the next one.
_COSINES = np.cos(np.outer(np.arange(SIZE) + 0.5, _FREQUENCIES))
_COSINES /= np.linalg.norm(_COSINES, axis=0)
_TO_COSINES = LinearMap(_COSINES)


@dataclass(frozen=True, kw_only=True)
class PcaSift(FittedDescriptor):
    """36 floats: the principal components of the patch's 3,042 gradient values."""

    name: ClassVar[str] = "pca-sift"

    def raw(self, patches: Array) -> Array:
        return unit_rows(_to_gradients()(as_rows(_TO_COSINES.on_both_axes(patches))))

    def projected(self, patches: Array, projection: Projection) -> Array:
        mapped = _to_components(projection)(as_rows(_TO_COSINES.on_both_axes(patches)))
        values, rest = np.split(mapped, [projection.length], axis=1)
        lengths = np.sqrt(np.einsum("ij,ij->i", rest, rest))[:, None]
        has_gradients = lengths > 0  # A flat patch keeps its zeros.
        of_unit_vectors = values / np.where(has_gradients, lengths, 1)
        return (of_unit_vectors - projection.offset) * has_gradients


def _gradients() -> Array:
    """(256, 3042): what each cosine adds to the raw vector."""
    smoothed = _COSINES * np.exp(-0.5 * (_SIGMA * _FREQUENCIES) ** 2)
    inner, differences = smoothed[1:-1], smoothed[2:] - smoothed[:-2]
    fields = np.einsum("fyi,fxj->ijfyx", [inner, differences], [differences, inner])
    return (fields * WINDOW[1:-1, 1:-1]).reshape(len(_FREQUENCIES) ** 2, -1)


@cache
def _to_gradients() -> LinearMap:
    return LinearMap(_gradients())


@lru_cache(maxsize=8)
def _to_components(projection: Projection) -> LinearMap:
    """To the projected gradients, followed by a short vector that is as long as the gradients."""
    gradients = _gradients()
    energies, axes = np.linalg.eigh(gradients @ gradients.T)
    kept = energies > 1e-6 * energies.max()
    as_long = axes[:, kept] * np.sqrt(energies[kept])
    return LinearMap(np.hstack([gradients @ projection.matrix, as_long]))
