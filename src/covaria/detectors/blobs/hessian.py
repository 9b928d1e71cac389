"""Hessian-Affine and Hessian-Laplace: blobs at the maxima of σ⁴ det H."""

from dataclasses import dataclass, field
from typing import ClassVar

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import LANES, load, store
from covaria.detectors.blobs.adaptation import ShapeAdaptation
from covaria.detectors.blobs.multiscale import ScaleSpaceDetector
from covaria.detectors.blobs.shape_measures import ShapeMeasure, blob_harmonics, gradient_lengths
from covaria.detectors.extrema import Search, gaussian_rows, octave_peaks, scan_octaves, three_rows
from covaria.imaging.octaves import Octaves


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
def _determinant_row(search: Search, tile: int, place: int, y: int, row: Array) -> None:
    """σ⁴ (Lxx Lyy − Lxy²)."""
    pixels, sigma = search.stream.pixels, search.stream.rings[place]["sigma"]
    rows = gaussian_rows(search, tile, place)
    upper_row, own_row, lower_row = three_rows(rows, y)
    for x in range(0, rows.width, LANES):
        above, at, below = upper_row + x, own_row + x, lower_row + x
        twice = 2.0 * load(pixels, at)
        xx = load(pixels, at - 1) + load(pixels, at + 1) - twice
        yy = load(pixels, above) + load(pixels, below) - twice
        falling_diagonal = load(pixels, above - 1) + load(pixels, below + 1)
        rising_diagonal = load(pixels, above + 1) + load(pixels, below - 1)
        xy = 0.25 * (falling_diagonal - rising_diagonal)
        store(row, x, sigma**4 * (xx * yy - xy * xy))
