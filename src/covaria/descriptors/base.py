"""What every descriptor is: a function of a region's normalised patch."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import ClassVar, Literal

import numpy as np

from covaria.arrays import Array
from covaria.descriptors.orientation import oriented_frames
from covaria.descriptors.orientation_histogram import frames_at_highest_peak
from covaria.errors import look_up, require, require_count, require_range
from covaria.features import as_descriptors
from covaria.identity import EUCLIDEAN, DescriptorIdentity
from covaria.imaging.levels import Levels
from covaria.imaging.patches import PATCH_BLUR, SMALLEST_PATCH, map_regions, sample_patches
from covaria.imaging.scale_space import ScaleSpace
from covaria.naming import changed_options, options_text

REGIONS_AT_ONCE = 256
"""The patches of so many regions stay in the processor's cache."""

type Orientation = Literal["harmonics", "histogram", "peaks"]

ORIENTATIONS: dict[str, Callable[[Levels, Array], Array]] = {
    "harmonics": oriented_frames,
    "histogram": frames_at_highest_peak,
    "peaks": frames_at_highest_peak,
}
"""The ways to turn frames to their dominant gradient."""

type Sample = Callable[[int, float], Array]
"""From a patch size and a magnification to the patches of some regions."""


class PatchBlock:
    """The patches of some regions. Descriptors that ask for the same ones share them."""

    def __init__(self, sample: Sample) -> None:
        self._sample = sample
        self._made: dict[tuple[object, ...], Array] = {}

    def patches(
        self, size: int, magnification: float, prepare: Callable[[Array], Array] | None = None
    ) -> Array:
        """(n, size, size) patches, after `prepare`, which may work in place. Never change them."""
        key = size, magnification, prepare
        if key not in self._made:
            patches = self._sample(size, magnification)
            self._made[key] = prepare(patches) if prepare else patches
        return self._made[key]


@dataclass(frozen=True, kw_only=True)
class Descriptor(ABC):
    """A description method with its options.

    Attributes:
        magnification: How far the patch reaches from the centre, in radii of the region.
        orientation: How the dominant gradient is found: from fitted "harmonics", or from Lowe's
            36-bin "histogram". "peaks" is that histogram too, but `extract` then gives a region
            for each of its strong peaks.
    """

    name: ClassVar[str]
    patch_size: ClassVar[int]
    version: ClassVar[int] = 1
    """Raise it when the vectors change, so that old and new ones are never matched or mixed."""
    told_by_name: ClassVar[tuple[str, ...]] = ()
    """The options that `name` already tells apart."""

    magnification: float = 3.0
    orientation: Orientation = "harmonics"

    def __post_init__(self) -> None:
        require_range("magnification", self.magnification, 0.01, 100)
        look_up("orientation", self.orientation, ORIENTATIONS)

    @property
    def weights(self) -> str:
        """A digest of the fitted weights, or "" if there are none."""
        return ""

    @property
    def identity(self) -> DescriptorIdentity:
        """What must be equal for two sets of its vectors to be matched."""
        changed = changed_options(self)
        options = {name: changed[name] for name in changed if name not in self.told_by_name}
        return DescriptorIdentity(
            self.name, options_text(options), self.version, self.weights, EUCLIDEAN
        )

    @abstractmethod
    def of_patches(self, patches: Array) -> Array:
        """Return (n, d) descriptors of (n, patch_size, patch_size) contiguous float32 patches."""

    def of_nothing(self) -> Array:
        """Return the (0, d) result for no regions, which tells the length and the type."""
        return self.of_patches(np.empty((0, self.patch_size, self.patch_size), np.float32))

    def of_block(self, block: PatchBlock) -> Array:
        """Return (n, d) descriptors of a block's regions."""
        return self.of_patches(block.patches(self.patch_size, self.magnification))

    def of_frames(self, space: ScaleSpace, frames: Array) -> Array:
        """Return (n, d) descriptors of oriented frames."""
        return describe_frames([self], space, frames)[0]


def in_blocks(rows: Array) -> list[Array]:
    """Cut an array into blocks of `REGIONS_AT_ONCE` rows. An empty one gives one empty block."""
    return [rows[at : at + REGIONS_AT_ONCE] for at in range(0, len(rows) or 1, REGIONS_AT_ONCE)]


def describe_frames(methods: Sequence[Descriptor], space: ScaleSpace, frames: Array) -> list[Array]:
    """For each method, the (n, d) descriptors of oriented frames."""

    def describe_some(some: Array) -> list[Array]:
        blocks = (PatchBlock(partial(sample_patches, space, rows)) for rows in in_blocks(some))
        return describe_blocks(methods, blocks)

    spacing = 2 * methods[0].magnification / methods[0].patch_size
    return map_regions(space, describe_some, frames, PATCH_BLUR * spacing)


def describe_blocks(methods: Sequence[Descriptor], blocks: Iterable[PatchBlock]) -> list[Array]:
    """For each method, the (n, d) descriptors of all the blocks' regions."""
    described = [[method.of_block(block) for method in methods] for block in blocks]
    return [np.concatenate(parts) for parts in zip(*described, strict=True)]


@dataclass(frozen=True)
class PatchFunction(Descriptor):
    """Your own descriptor.

    Attributes:
        function: From (n, patch_size, patch_size) float32 patches to an (n, d) array. The
            patches come from the image scaled to mean 0 and standard deviation 1.
        patch_size: The side of a patch, in samples.
        name: What `Features.descriptor_name` says. By default, the function's name.
    """

    told_by_name: ClassVar[tuple[str, ...]] = ("function", "name")

    function: Callable[[Array], Array]
    patch_size: int = field(default=32, kw_only=True)  # type: ignore[misc]
    name: str = field(default="", kw_only=True)  # type: ignore[misc]

    def __post_init__(self) -> None:
        super().__post_init__()
        require_count("patch_size", self.patch_size, least=SMALLEST_PATCH)
        own_name = getattr(self.function, "__name__", type(self.function).__name__)
        object.__setattr__(self, "name", self.name or own_name)

    @property
    def weights(self) -> str:
        return getattr(self.function, "weights_digest", "")

    def of_patches(self, patches: Array) -> Array:
        if not len(patches):  # Few functions expect no patches, yet the length must be known.
            blank = np.zeros((1, self.patch_size, self.patch_size), np.float32)
            with np.errstate(all="ignore"):
                return as_descriptors(np.asarray(self.function(blank))[:0])
        # A copy, as the function may change patches that other descriptors still need.
        values = as_descriptors(self.function(patches.copy()))
        require(len(values) == len(patches), f"{self.name} must return one row for each patch")
        return values
