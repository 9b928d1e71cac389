"""The difference of Gaussians (Lowe 2004)."""

import math
from dataclasses import dataclass

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import LANES, absolute, load, store
from covaria.detectors.blobs.laplacian import LaplacianDetector
from covaria.detectors.extrema import Search, octave_peaks, row_of_level, scan_octaves
from covaria.detectors.subpixel import RESPONSE, SIGMA
from covaria.imaging.filters import blur_flat
from covaria.imaging.scale_space import LEVELS_PER_OCTAVE, OCTAVE_SIGMAS, SCALE_STEP, Octaves

_LAST = LEVELS_PER_OCTAVE - 1
_BLUR_AFTER_LAST = OCTAVE_SIGMAS[_LAST] * math.sqrt(SCALE_STEP**2 - 1)


@dataclass(frozen=True, kw_only=True)
class DifferenceOfGaussians(LaplacianDetector):
    """Extrema of the difference D = L(kσ) − L(σ) of neighbouring levels.

    Attributes:
        as_laplacian: Give the response and the scale of the σ²∇²L that D approximates, which are
            |D| / ln k and √k σ. With False they are Lowe's, |D| and σ.
    """

    as_laplacian: bool = True

    def peaks(self, octaves: Octaves) -> Array:
        # The last difference needs one more level. It goes to the last one's place in the spare.
        spare = octaves.spare()
        for first in octaves.firsts:
            last = first + _LAST
            shape = octaves.view(last).shape
            blur_flat(octaves.flat(last), octaves.flat(last, spare), shape, _BLUR_AFTER_LAST)
        # ∂L/∂ ln σ = σ²∇²L, and D is that derivative's integral over a step of ln k.
        gain = 1 / math.log(SCALE_STEP) if self.as_laplacian else 1.0
        peaks = octave_peaks(
            octaves,
            _scan,
            self.threshold / gain,
            source=spare,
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
def _difference_row(search: Search, octave: Array, place: int, y: int, row: Array) -> None:
    start, width, _ = row_of_level(octave[place], y)
    coarser_start, _, _ = row_of_level(octave[min(place + 1, _LAST)], y)
    coarser = search.source if place == _LAST else search.pixels
    for x in range(0, width, LANES):
        store(row, x, absolute(load(coarser, coarser_start + x) - load(search.pixels, start + x)))
