"""What LoG and DoG share: both respond along edges, where a peak has no firm position."""

from dataclasses import dataclass
from typing import ClassVar

from covaria.detectors.blobs.multiscale import ScaleSpaceDetector
from covaria.errors import require


@dataclass(frozen=True, kw_only=True)
class LaplacianDetector(ScaleSpaceDetector):
    """Bright and dark blobs at the extrema of σ²∇²L. The response is its magnitude.

    Attributes:
        edge_ratio: Drop a peak that curves this many times more across than along. None keeps all.
    """

    degree: ClassVar[int] = 1

    threshold: float = 0.03
    edge_ratio: float | None = 10.0

    def __post_init__(self) -> None:
        super().__post_init__()
        require(self.edge_ratio is None or self.edge_ratio > 1, "edge_ratio must be above 1")
