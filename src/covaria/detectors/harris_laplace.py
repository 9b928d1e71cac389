"""Harris-Laplace and Harris-Affine (Mikolajczyk and Schmid 2001, 2004)."""

from dataclasses import dataclass, field
from typing import ClassVar

from covaria.detectors.adaptation import ShapeAdaptation
from covaria.detectors.cornerness import harris_measure, second_moments
from covaria.detectors.extrema import octave_peaks, scan_source
from covaria.detectors.multiscale import ScaleSpaceDetector
from covaria.errors import require_range
from covaria.features import Array
from covaria.imaging.scale_space import OCTAVE_SIGMAS, Octaves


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
        corners = octaves.allocate()
        for first in octaves.firsts:
            for place in range(1, len(OCTAVE_SIGMAS) - 1):
                sigma = OCTAVE_SIGMAS[place]
                moments = second_moments(octaves.view(first + place), self.window * sigma)
                measure = harris_measure(moments, self.alpha, gain=sigma**4)
                octaves.view(first + place, corners)[:] = measure
        return octave_peaks(octaves, scan_source, self.threshold, source=corners, by_laplacian=True)


@dataclass(frozen=True, kw_only=True)
class HarrisAffine(HarrisLaplace):
    """Harris-Laplace regions with their shape adapted."""

    adaptation: ShapeAdaptation | None = field(default_factory=ShapeAdaptation)
