"""Hessian-Affine and Hessian-Laplace: blobs at the maxima of σ⁴ det H."""

from dataclasses import dataclass, field
from typing import ClassVar

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import LANES, load, store
from covaria.detectors.blobs.adaptation import ShapeAdaptation
from covaria.detectors.blobs.multiscale import ScaleSpaceDetector
from covaria.detectors.blobs.shape_measures import ShapeMeasure, blob_harmonics, gradient_lengths
from covaria.detectors.extrema import Search, octave_peaks, row_of_level, scan_octaves
from covaria.imaging.scale_space import Octaves


@dataclass(frozen=True, kw_only=True)
class HessianAffine(ScaleSpaceDetector):
    """Maxima of the Hessian's determinant over position and scale, with their shape adapted.

    Attributes:
        fitted: Measure shape, and correct the size, with weights that were fitted to make two
            views agree. With False, the measure is that of `adapt_shapes`, and the size the peak's.
    """

    degree: ClassVar[int] = 2

    threshold: float = 2e-4
    adaptation: ShapeAdaptation | None = field(default_factory=ShapeAdaptation)
    fitted: bool = True

    def peaks(self, octaves: Octaves) -> Array:
        return octave_peaks(octaves, _scan, self.threshold, strict=self.strict)

    def _shape_measure(self) -> ShapeMeasure:
        return blob_harmonics() if self.fitted else gradient_lengths()


@dataclass(frozen=True, kw_only=True)
class HessianLaplace(ScaleSpaceDetector):
    """Spatial maxima of the Hessian's determinant, at the scale where the Laplacian peaks."""

    degree: ClassVar[int] = 2

    threshold: float = 2e-4

    def peaks(self, octaves: Octaves) -> Array:
        return octave_peaks(octaves, _scan, self.threshold, by_laplacian=True, strict=self.strict)


@kernel
def _scan(search: Search) -> int:
    return scan_octaves(search, _determinant_row)


@inline
def _determinant_row(search: Search, octave: Array, place: int, y: int, row: Array) -> None:
    """σ⁴ (Lxx Lyy − Lxy²)."""
    pixels = search.pixels
    start, width, sigma = row_of_level(octave[place], y)
    for x in range(1, width - 1, LANES):
        at = start + x
        above, below = at - width, at + width
        twice = 2.0 * load(pixels, at)
        xx = load(pixels, at - 1) + load(pixels, at + 1) - twice
        yy = load(pixels, above) + load(pixels, below) - twice
        falling_diagonal = load(pixels, above - 1) + load(pixels, below + 1)
        rising_diagonal = load(pixels, above + 1) + load(pixels, below - 1)
        xy = 0.25 * (falling_diagonal - rising_diagonal)
        store(row, x, sigma**4 * (xx * yy - xy * xy))
