"""Blobs: maxima of the Hessian's determinant."""

from dataclasses import dataclass, field
from functools import partial

from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import LANES, load, store
from covaria.detectors.adaptation import ShapeAdaptation
from covaria.detectors.base import Detector
from covaria.detectors.extrema import Search, scale_space_peaks, scan_octaves
from covaria.detectors.selection import Selection
from covaria.errors import require
from covaria.features import Array, Features
from covaria.imaging.scene import Scene


@dataclass(frozen=True)
class HessianAffine(Detector):
    """Hessian-Affine: blobs in position and scale, with their shape adapted.

    Attributes:
        threshold: The least σ⁴ det H, on the image scaled to a standard deviation of 1.
        adaptation: When shape adaptation stops.
    """

    threshold: float = 2e-4
    adaptation: ShapeAdaptation = field(default_factory=ShapeAdaptation)

    def __post_init__(self) -> None:
        require(self.threshold >= 0, "threshold must not be negative")

    def find(self, scene: Scene, selection: Selection) -> Features:
        space = scene.scale_space
        frames, response = scale_space_peaks(space, _scan, self.threshold)
        response = response * frames[:, 0, 0]
        return selection.choose(frames, response, refine=partial(self.adaptation.adapt, space))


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
