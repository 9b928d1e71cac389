"""Generalised moments (Van Gool, Moons and Ungureanu 1996): the mean of xᵖ yᵠ Fᵈ over the disc.

Raw, each F gives d = 1 and then d = 2, each with the monomials x, y, xy, x², y². x and y are in
radii of the patch.
"""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import LANES, Vector, load, splat, total
from covaria.descriptors.normalised import DISC, RADIUS, SIZE, X, Y
from covaria.descriptors.projections.fitted import WhitenedDescriptor

_MONOMIALS = np.array([X * RADIUS, Y * RADIUS, X * Y, X * X, Y * Y]) / RADIUS**2
_WEIGHTS = (_MONOMIALS * DISC / DISC.sum()).astype(np.float32)
_COUNT = 2 * len(_MONOMIALS)
# The disc's samples. The vector that holds the last one still has a row below it.
_FIRST, _LAST = np.flatnonzero(DISC)[[0, -1]].tolist()


@dataclass(frozen=True, kw_only=True)
class Moments(WhitenedDescriptor):
    """10 whitened moments of the brightness."""

    name: ClassVar[str] = "moments"

    def raw(self, patches: Array) -> Array:
        return _moments(patches, [0])


@dataclass(frozen=True, kw_only=True)
class GradientMoments(WhitenedDescriptor):
    """20 whitened moments: of the differences across two samples in x, then in y."""

    name: ClassVar[str] = "gradient-moments"

    def raw(self, patches: Array) -> Array:
        return _moments(patches, [1, SIZE])


def _moments(patches: Array, steps: list[int]) -> Array:
    """Moments of the patch for a step of 0, and otherwise of its differences along that step."""
    moments = np.empty((len(patches), _COUNT * len(steps)), np.float32)
    _sum_all(patches, np.array(steps), moments)
    return moments


@kernel
def _sum_all(patches: Array, steps: Array, moments: Array) -> None:
    for index in range(len(patches)):
        patch = patches[index]
        for field in range(len(steps)):
            step = steps[field]
            zero = splat(0.0)
            # The sums of F and of F², for each of the five monomials.
            first = second = zero, zero, zero, zero, zero
            for at in range(_FIRST, _LAST + 1, LANES):
                value = load(patch, at + step) - (load(patch, at - step) if step else zero)
                first = _add(first, value, at)
                second = _add(second, value * value, at)
            for monomial in range(len(first)):
                moments[index, field * _COUNT + monomial] = total(first[monomial])
                moments[index, field * _COUNT + len(first) + monomial] = total(second[monomial])


@inline
def _add(sums: Vector, value: Vector, at: int) -> Vector:
    area = SIZE * SIZE
    return (
        sums[0] + value * load(_WEIGHTS, at),
        sums[1] + value * load(_WEIGHTS, at + area),
        sums[2] + value * load(_WEIGHTS, at + 2 * area),
        sums[3] + value * load(_WEIGHTS, at + 3 * area),
        sums[4] + value * load(_WEIGHTS, at + 4 * area),
    )
