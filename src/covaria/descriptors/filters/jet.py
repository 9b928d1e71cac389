"""The local jet: Gaussian derivatives of orders 1 to 4 at the patch's centre.

They come by order, each order from all x to all y: Lx Ly Lxx Lxy Lyy Lxxx … Lyyyy. An n-th
derivative is scaled by σⁿ.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.polynomial.hermite_e import HermiteE

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.descriptors.linear import LinearMap
from covaria.descriptors.normalised import DISC, DISTANCE, RADIUS, X, Y, as_rows
from covaria.descriptors.projections.fitted import WhitenedDescriptor
from covaria.errors import require_range

_ORDER = 4


@dataclass(frozen=True, kw_only=True)
class JetDescriptor(WhitenedDescriptor):
    """A descriptor made of the jet.

    Attributes:
        sigma: The Gaussian's scale, in samples of the 41 × 41 patch.
    """

    sigma: float = 6.7

    def __post_init__(self) -> None:
        super().__post_init__()
        require_range("sigma", self.sigma, 1, RADIUS)

    def jets(self, patches: Array) -> Array:
        """(n, 14) derivatives of normalised patches."""
        return _filters(self.sigma)(as_rows(patches))


@lru_cache(maxsize=8)
def _filters(sigma: float) -> LinearMap:
    gaussian = np.exp(-0.5 * (DISTANCE / sigma) ** 2) / (2 * np.pi * sigma**2)
    # Cut off on a circle, the filters still steer. The patch's mean on that disc is 0, so the
    # constant part that the cut leaves in the even filters has no effect.
    filters = [
        HermiteE.basis(order - down)(X / sigma) * HermiteE.basis(down)(Y / sigma) * gaussian * DISC
        for order in range(1, _ORDER + 1)
        for down in range(order + 1)
    ]
    return LinearMap(as_rows(np.array(filters)).T)


def steered(jets: Array) -> Array:
    """The jets along w, the gradient's direction, and v = (w_y, −w_x): Lw Lv Lww Lwv …"""
    turned = np.empty(jets.shape, np.float32)
    _steer(np.ascontiguousarray(jets), np.empty(_ORDER + 1, np.float32), turned)
    return turned


@kernel
def _steer(jets: Array, terms: Array, turned: Array) -> None:
    for index in range(len(jets)):
        jet = jets[index]
        first = 0  # where the derivatives of the current order begin
        length = np.hypot(jet[0], jet[1])
        cos, sin = (jet[0] / length, jet[1] / length) if length > 0 else (np.float32(1), length)
        for order in range(1, _ORDER + 1):
            for across in range(order + 1):
                for at in range(order + 1):
                    terms[at] = jet[first + at]
                # A derivative along (a, b) is a ∂x + b ∂y, and leaves one term fewer.
                for step in range(order):
                    a, b = (sin, -cos) if step < across else (cos, sin)
                    for at in range(order - step):
                        terms[at] = a * terms[at] + b * terms[at + 1]
                turned[index, first + across] = terms[0]
            first += order + 1
