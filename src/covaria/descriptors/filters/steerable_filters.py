"""Steerable filters (Freeman and Adelson 1991): the jet, in the patch's own orientation."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from covaria.arrays import Array
from covaria.descriptors.filters.jet import JetDescriptor, steered
from covaria.errors import require


@dataclass(frozen=True, kw_only=True)
class SteerableFilters(JetDescriptor):
    """14 whitened Gaussian derivatives of orders 1 to 4.

    Attributes:
        length: 14 steers to the region's dominant orientation. 13 steers to the gradient at
            the centre, which makes one first derivative vanish and needs no orientation.
    """

    name: ClassVar[str] = "steerable-filters"
    told_by_name: ClassVar[tuple[str, ...]] = ("projection", "length")

    length: int = 14

    def __post_init__(self) -> None:
        require(self.length in (13, 14), f"length must be 13 or 14, not {self.length!r}")
        super().__post_init__()

    @property
    def variant(self) -> str:
        return super().variant + ("-13" if self.length == 13 else "")

    def raw(self, patches: Array) -> Array:
        jets = self.jets(patches)
        return jets if self.length == 14 else np.delete(steered(jets), 1, axis=1)
