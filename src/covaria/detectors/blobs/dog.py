"""The difference of Gaussians (Lowe 2004)."""

import math
from dataclasses import dataclass

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import LANES, absolute, load, store
from covaria.detectors.blobs.laplacian import LaplacianDetector
from covaria.detectors.extrema import Search, gaussian_rows, octave_peaks, scan_octaves
from covaria.detectors.subpixel import RESPONSE, SIGMA
from covaria.imaging.octaves import LEVELS_PER_OCTAVE, SCALE_STEP, Octaves
from covaria.imaging.stencils import row_start


@dataclass(frozen=True, kw_only=True)
class DifferenceOfGaussians(LaplacianDetector):
    """Extrema of the difference D = L(kσ) − L(σ) of neighbouring levels.

    Attributes:
        as_laplacian: Give the response and the scale of the σ²∇²L that D approximates, which are
            |D| / ln k and √k σ. With False they are Lowe's, |D| and σ.
    """

    as_laplacian: bool = True

    def peaks(self, octaves: Octaves) -> Array:
        # ∂L/∂ ln σ = σ²∇²L, and D is that derivative's integral over a step of ln k.
        gain = 1 / math.log(SCALE_STEP) if self.as_laplacian else 1.0
        peaks = octave_peaks(
            octaves,
            _scan,
            self.threshold / gain,
            depth=LEVELS_PER_OCTAVE + 1,  # The last difference needs one more level.
            strict=self.strict,
            edge_ratio=self.edge_ratio,
        )
        if self.as_laplacian:
            peaks[:, RESPONSE] *= gain
            peaks[:, SIGMA] *= math.sqrt(SCALE_STEP)
        return peaks


@kernel
def _scan(search: Search) -> int:
    return scan_octaves(search, _difference_row)


@inline
def _difference_row(search: Search, tile: int, place: int, y: int, row: Array) -> None:
    pixels, rows = search.stream.pixels, gaussian_rows(search, tile, place)
    finer, coarser = row_start(rows, y), row_start(gaussian_rows(search, tile, place + 1), y)
    for x in range(0, rows.width, LANES):
        store(row, x, absolute(load(pixels, coarser + x) - load(pixels, finer + x)))
