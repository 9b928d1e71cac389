"""Any descriptor at a chosen length."""

from dataclasses import dataclass, field, replace

from covaria.arrays import Array
from covaria.descriptors.base import Descriptor, Orientation, PatchBlock
from covaria.descriptors.projections.fitted import (
    FittedDescriptor,
    ProjectionChoice,
    chosen_projection,
    name_suffix,
)
from covaria.descriptors.projections.projection import Projection
from covaria.descriptors.registry import PatchDescriptorLike, as_patch_descriptor
from covaria.identity import DescriptorIdentity


@dataclass(frozen=True)
class Reduced(Descriptor):
    """The first `length` components of a descriptor's projection, as floats.

    Attributes:
        descriptor: A name, an object or a function. Its options apply.
        length: How many components to keep.
        projection: Your own from `covaria.fit_projection`. By default the descriptor's own,
            or the shipped one, which every built-in descriptor has.
    """

    descriptor: PatchDescriptorLike
    length: int
    projection: ProjectionChoice = "shipped"
    magnification: float = field(init=False, repr=False, kw_only=True)
    orientation: Orientation = field(init=False, repr=False, kw_only=True)
    _raw: Descriptor = field(init=False, repr=False, compare=False)
    _weights: str = field(init=False, repr=False, compare=False)
    _first: Projection = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        method, choice = as_patch_descriptor(self.descriptor), self.projection
        if isinstance(method, FittedDescriptor) and choice == "shipped":
            choice = method.projection or choice
        raw, source = unprojected(method)
        suffix = name_suffix(choice, source)
        projection = chosen_projection(choice, source)
        projection.require_input(raw.of_nothing().shape[1])
        derived = {
            "descriptor": method,
            "name": f"{source}{suffix}-to{self.length}",
            "magnification": method.magnification,
            "orientation": method.orientation,
            "patch_size": method.patch_size,
            "_raw": raw,
            "_weights": projection.digest,
            "_first": projection.first(self.length),
        }
        for name, value in derived.items():
            object.__setattr__(self, name, value)

    @property
    def identity(self) -> DescriptorIdentity:
        return replace(self._raw.identity, name=self.name, weights=self._weights)

    def of_patches(self, patches: Array) -> Array:
        return self._first(self._raw.of_patches(patches))

    def of_block(self, block: PatchBlock) -> Array:
        return self._first(self._raw.of_block(block))


def unprojected(method: Descriptor) -> tuple[Descriptor, str]:
    """The descriptor that gives the vectors which a projection takes, and their name."""
    if isinstance(method, FittedDescriptor):
        return replace(method, projection=None), method.variant
    return method, method.name
