"""What every descriptor is: a function of a region's normalised patch."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np

from covaria.errors import require, require_count
from covaria.features import Array, as_descriptors
from covaria.imaging.patches import SMALLEST_PATCH, sample_patches
from covaria.imaging.scale_space import ScaleSpace

_REGIONS_AT_ONCE = 256  # Their patches stay in the processor's cache.


@dataclass(frozen=True, kw_only=True)
class Descriptor(ABC):
    """A description method with its options.

    Attributes:
        magnification: How far the patch reaches from the centre, in radii of the region.
    """

    name: ClassVar[str]
    patch_size: ClassVar[int]

    magnification: float = 3.0

    def __post_init__(self) -> None:
        require(0 < self.magnification < np.inf, "magnification must be positive")

    @abstractmethod
    def of_patches(self, patches: Array) -> Array:
        """(n, d) descriptors of (n, patch_size, patch_size) contiguous float32 patches."""

    def of_frames(self, space: ScaleSpace, frames: Array) -> Array:
        """(n, d) descriptors of oriented frames."""
        blocks = [
            self.of_patches(sample_patches(space, block, self.patch_size, self.magnification))
            for block in np.split(frames, range(_REGIONS_AT_ONCE, len(frames), _REGIONS_AT_ONCE))
        ]
        return np.concatenate(blocks)


@dataclass(frozen=True)
class PatchFunction(Descriptor):
    """Your own descriptor.

    Attributes:
        function: From (n, patch_size, patch_size) float32 patches to an (n, d) array. The
            patches come from the image scaled to mean 0 and standard deviation 1.
        patch_size: The side of a patch, in samples.
        name: What `Features.descriptor_name` says. By default, the function's name.
    """

    function: Callable[[Array], Array]
    patch_size: int = field(default=32, kw_only=True)  # type: ignore[misc]
    name: str = field(default="", kw_only=True)  # type: ignore[misc]

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("patch_size", self.patch_size, least=SMALLEST_PATCH)
        own_name = getattr(self.function, "__name__", type(self.function).__name__)
        object.__setattr__(self, "name", self.name or own_name)

    def of_patches(self, patches: Array) -> Array:
        if not len(patches):  # Few functions expect no patches, yet the length must be known.
            blank = np.zeros((1, self.patch_size, self.patch_size), np.float32)
            with np.errstate(all="ignore"):
                return as_descriptors(np.asarray(self.function(blank))[:0])
        return as_descriptors(self.function(patches))
