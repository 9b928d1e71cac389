"""GLOH, the gradient location and orientation histogram (Mikolajczyk and Schmid 2005).

Raw element cell · 16 + bin is the gradient of one of 17 log-polar cells, in the direction
bin · 22.5° from the patch's x axis towards its y axis.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

from covaria.arrays import Array
from covaria.descriptors.histograms.log_polar import Radii, checked_radii, log_polar_cells
from covaria.descriptors.histograms.normalisation import normalised_floats
from covaria.descriptors.histograms.pooling import Pooling, direction_shares, pool_gradients
from covaria.descriptors.normalised import X, Y, as_rows
from covaria.descriptors.projections.fitted import FittedDescriptor
from covaria.errors import require_range


@dataclass(frozen=True, kw_only=True)
class Gloh(FittedDescriptor):
    """128 floats: the principal components of a histogram of 17 cells × 16 directions.

    Attributes:
        radii: Of the central disc and the two rings, in samples of the 41 × 41 patch.
        clip: No element of the unit histogram exceeds this before it is normalised again.
    """

    name: ClassVar[str] = "gloh"

    radii: Radii = (6, 11, 15)
    clip: float = 0.12

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "radii", checked_radii(self.radii))
        require_range("clip", self.clip, 0.001, 1)

    def raw(self, patches: Array) -> Array:
        pooling = _pooling(self.radii)
        histograms = pool_gradients(patches, pooling, pooling.histograms(len(patches)))
        return normalised_floats(as_rows(histograms), self.clip)


@lru_cache(maxsize=8)
def _pooling(radii: Radii) -> Pooling:
    # The patch is smooth, so the samples of one colour of a chessboard tell as much as all.
    chessboard = (X + Y) % 2 == 0
    return Pooling.of(log_polar_cells(radii, sectors=8) * chessboard, direction_shares(16))
