"""Domain-size pooled SIFT (Dong and Soatto 2015): SIFT's raw histograms of several sizes, summed.

Pooling is linear. So sizes within a factor of 2.5 share one patch and its gradients, and their
cells' weights are added beforehand: the cost follows the range of sizes, not their number.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.descriptors.base import Descriptor, PatchBlock
from covaria.descriptors.histograms.normalisation import normalised_bytes
from covaria.descriptors.histograms.pooling import Pooling, direction_shares, pool_gradients
from covaria.descriptors.normalised import as_rows
from covaria.descriptors.own_patches import own_patch_block
from covaria.errors import require_count, require_range

_CELLS = 4
_BINS = 8
_SIZE = 32
_BAND = 2.5  # The smallest cells on a patch are then 2.4 samples wide.
_CELL = (_SIZE - 2) / (_CELLS + 1)  # Votes reach half a cell beyond the grid, gradients one more.


@dataclass(frozen=True, kw_only=True)
class DspSift(Descriptor):
    """128 bytes, laid out and scaled as SIFT's.

    The default sizes are COLMAP's: 10, from 1/6 to 3 times the usual magnification of 3.

    Attributes:
        magnification: The reach of the largest size.
        smallest: The smallest size, as a share of the largest.
        sizes: How many evenly spaced sizes are pooled.
        clip: No element of the unit vector exceeds this before it is normalised again.
    """

    name: ClassVar[str] = "dsp-sift"
    patch_size: ClassVar[int] = _SIZE

    magnification: float = 9.0
    smallest: float = 1 / 18
    sizes: int = 10
    clip: float = 0.12

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("smallest", self.smallest, 0.01, 1)
        require_count("sizes", self.sizes)
        require_range("sizes", self.sizes, 1, 1000)
        require_range("clip", self.clip, 0.001, 1)

    def of_patches(self, patches: Array) -> Array:
        return self.of_block(own_patch_block(patches, self.magnification))

    def of_block(self, block: PatchBlock) -> Array:
        bands = _bands(self.smallest, self.sizes)
        patches = [block.patches(_SIZE, self.magnification * band.share) for band in bands]
        histograms = bands[0].pooling.histograms(len(patches[0]))
        for band, of_band in zip(bands, patches, strict=True):
            pool_gradients(of_band, band.pooling, histograms)
        return normalised_bytes(as_rows(histograms), self.clip, root=False)


class _Band(NamedTuple):
    """Sizes that share one patch."""

    share: float  # the patch's size, as a share of the largest
    pooling: Pooling  # the summed cells of the sizes


@lru_cache(maxsize=8)
def _bands(smallest: float, count: int) -> list[_Band]:
    sizes = np.linspace(1, smallest, count)
    bands = []
    while len(sizes):
        served = sizes >= sizes[0] / _BAND
        weights = sum(_cells(size / sizes[0]) for size in sizes[served])
        pooling = Pooling.of(np.asarray(weights), direction_shares(_BINS))
        bands.append(_Band(float(sizes[0]), pooling))
        sizes = sizes[~served]
    return bands


def _cells(share: float) -> Array:
    """(16, size, size) weights of a SIFT grid that fills this share of the patch."""
    offsets = (np.arange(_SIZE) - (_SIZE - 1) / 2) / (_CELL * share)  # in cells
    centres = np.arange(_CELLS)[:, None] - (_CELLS - 1) / 2
    window = np.exp(-0.5 * (offsets / (_CELLS / 2)) ** 2)  # Lowe's: σ is half the grid
    along = np.maximum(1 - np.abs(offsets - centres), 0) * window
    # On a patch of its own, the grid would have 1 / share² as many gradients, share times as long.
    return np.einsum("iy,jx->ijyx", along, along).reshape(-1, _SIZE, _SIZE) / share
