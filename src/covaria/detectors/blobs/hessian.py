"""Hessian-Affine and Hessian-Laplace: blobs at the maxima of σ⁴ det H."""

from dataclasses import dataclass, field
from typing import ClassVar

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import LANES, load, store
from covaria.detectors.blobs.adaptation import ShapeAdaptation
from covaria.detectors.blobs.multiscale import ScaleSpaceDetector
from covaria.detectors.blobs.shape_measures import ShapeMeasure, baumberg, blob_harmonics
from covaria.detectors.extrema import Search, octave_peaks, scan_octaves
from covaria.imaging.scale_space import Octaves


@dataclass(frozen=True, kw_only=True)
class HessianAffine(ScaleSpaceDetector):
    """Maxima of the Hessian's determinant over position and scale, with their shape adapted.

    Attributes:
        fitted: Measure shape, and correct the size, with weights that were fitted to make two
            views agree. With False, the iteration is Baumberg's, and the size the peak's.
    """

    degree: ClassVar[int] = 2

    threshold: float = 2e-4
    adaptation: ShapeAdaptation | None = field(default_factory=ShapeAdaptation)
    fitted: bool = True

    def peaks(self, octaves: Octaves) -> Array:
        return octave_peaks(octaves, _scan, self.threshold)

    def _shape_measure(self) -> ShapeMeasure:
        return blob_harmonics() if self.fitted else baumberg()


@dataclass(frozen=True, kw_only=True)
class HessianLaplace(ScaleSpaceDetector):
    """Spatial maxima of the Hessian's determinant, at the scale where the Laplacian peaks."""

    degree: ClassVar[int] = 2

    threshold: float = 2e-4

    def peaks(self, octaves: Octaves) -> Array:
        return octave_peaks(octaves, _scan, self.threshold, by_laplacian=True)


@kernel
def _scan(search: Search) -> int:
    return scan_octaves(search, _determinant_row)


@inline
def _determinant_row(pixels: Array, start: int, width: int, sigma: float, row: Array) -> None:
    """σ⁴ (Lxx Lyy − Lxy²)."""
    for x in range(1, width - 1, LANES):
        at = start + x
        above, below = at - width, at + width
        twice = 2.0 * load(pixels, at)
        xx = load(pixels, at - 1) + load(pixels, at + 1) - twice
        yy = load(pixels, above) + load(pixels, below) - twice
        falling = load(pixels, above - 1) + load(pixels, below + 1)
        xy = 0.25 * (falling - (load(pixels, above + 1) + load(pixels, below - 1)))
        store(row, x, sigma**4 * (xx * yy - xy * xy))
