"""Differential invariants (Koenderink and van Doorn 1987): functions of the jet that a rotation
leaves unchanged. w is the gradient's direction, v is across it, and g = Lw."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from covaria.arrays import Array
from covaria.descriptors.filters.jet import JetDescriptor, steered
from covaria.errors import require

# g vanishes at the centre of a blob, so 1 / g becomes g / (g² + ε²). A typical g is 0.4.
_EPSILON = 0.1


@dataclass(frozen=True, kw_only=True)
class DifferentialInvariants(JetDescriptor):
    """12 whitened invariants. They need no orientation.

    Raw, they are g², Lww + Lvv, g² Lww, ‖Hessian‖², Lvvv, Lvvw, Lvww, Lwww, and then
    Lvw / g, Lvv / g, g Lvvvv, g Lwwww.

    Attributes:
        length: 12, or 8 for the first eight, which stop at the third order.
    """

    name: ClassVar[str] = "differential-invariants"
    told_by_name: ClassVar[tuple[str, ...]] = ("projection", "length")

    length: int = 12

    def __post_init__(self) -> None:
        require(self.length in (8, 12), f"length must be 8 or 12, not {self.length!r}")
        super().__post_init__()

    @property
    def variant(self) -> str:
        return super().variant + ("-8" if self.length == 8 else "")

    def raw(self, patches: Array) -> Array:
        derivatives = steered(self.jets(patches)).T
        g = derivatives[0]  # Lv, which follows, is 0 by the choice of w.
        ww, wv, vv = derivatives[2:5]
        www, wwv, wvv, vvv = derivatives[5:9]
        wwww, vvvv = derivatives[9], derivatives[13]
        inverse = g / (g * g + _EPSILON**2)
        second_order = [g * g, ww + vv, g * g * ww, ww * ww + 2 * wv * wv + vv * vv]
        third_order = [vvv, wvv, wwv, www]
        further = [wv * inverse, vv * inverse, g * vvvv, g * wwww]
        return np.column_stack((second_order + third_order + further)[: int(self.length)])
