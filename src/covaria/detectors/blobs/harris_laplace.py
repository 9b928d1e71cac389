"""Harris-Laplace and Harris-Affine (Mikolajczyk and Schmid 2001, 2004)."""

from dataclasses import dataclass, field
from typing import ClassVar

from covaria.arrays import Array
from covaria.detectors.blobs.adaptation import ShapeAdaptation
from covaria.detectors.blobs.multiscale import ScaleSpaceDetector
from covaria.detectors.cornerness import Cornerness
from covaria.detectors.extrema import octave_peaks, scan_maps
from covaria.errors import require_range
from covaria.imaging.octaves import LEVELS_PER_OCTAVE, OCTAVE_SIGMAS, Octaves

_SMOOTH_WINDOW = 2.5  # From this σ on, every second row gives the measure to 0.3%.


@dataclass(frozen=True, kw_only=True)
class HarrisLaplace(ScaleSpaceDetector):
    """Corners at every scale, kept where the Laplacian peaks over scale.

    Attributes:
        alpha: The α of Harris's measure, det M − α (tr M)².
        window: The window's σ_I over the derivatives' σ_D, which is the detection scale. The
            papers have 1.4, but a corner then drifts further with scale and repeats less often.
    """

    degree: ClassVar[int] = 4

    threshold: float = 1e-9
    alpha: float = 0.05
    window: float = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("alpha", self.alpha, 0, 0.25)
        require_range("window", self.window, 0.5, 1.5)

    def peaks(self, octaves: Octaves) -> Array:
        depth = LEVELS_PER_OCTAVE - 1
        maps = octaves.whole(depth)
        for tile, top in enumerate(octaves.tiles["top"].tolist()):
            for index, sigma in enumerate(OCTAVE_SIGMAS[1:depth], tile * depth + 1):
                window = self.window * sigma
                stride = 2 if min(window, sigma) >= _SMOOTH_WINDOW else 1
                # The rows that a stride takes are the octave's even ones, in whichever tile.
                cornerness = Cornerness(window, self.alpha, sigma**4, stride=stride, first_row=-top)
                # The level before is used up, so the measure takes its place.
                cornerness.write(maps.view(index), maps.flat(index - 1))
        return octave_peaks(
            octaves, scan_maps, self.threshold, maps=maps, by_laplacian=True, strict=self.strict
        )


@dataclass(frozen=True, kw_only=True)
class HarrisAffine(HarrisLaplace):
    """Harris-Laplace regions with their shape adapted."""

    adaptation: ShapeAdaptation | None = field(default_factory=ShapeAdaptation)
