"""Shape context (Belongie, Malik and Puzicha 2002), as Mikolajczyk and Schmid adapted it.

Element cell · 4 + bin is the strength of the Canny edges in one of 9 log-polar cells, whose
normals lie bin · 45° from the patch's x axis, in either sense.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import ClassVar

import numpy as np

from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import (
    LANES,
    Vector,
    absolute,
    bits,
    load,
    maximum,
    minimum,
    select,
    store,
)
from covaria.descriptors.histograms import normalised_floats
from covaria.descriptors.log_polar import Radii, checked_radii, log_polar_cells
from covaria.descriptors.normalised import DISTANCE, RADIUS, SIZE, NormalisedDescriptor, as_rows
from covaria.descriptors.pooling import (
    Pooling,
    add_votes,
    direction_shares,
    gradient_votes,
    vote_buffers,
)
from covaria.errors import require_range
from covaria.features import Array
from covaria.imaging.gradients import gradient

_BINS = 4
# Where all eight neighbours have a gradient.
_SEARCHED = (DISTANCE < RADIUS - 1).astype(np.float32).ravel()
# An even slope has no edge, so a ridge must stand out by more than rounding.
_RIDGE = 0.999
_NEIGHBOURS = np.array([-SIZE - 1, -SIZE, -SIZE + 1, -1, 1, SIZE - 1, SIZE, SIZE + 1])


@dataclass(frozen=True, kw_only=True)
class ShapeContext(NormalisedDescriptor):
    """36 floats of unit length, or zeros for a patch with no edge.

    Attributes:
        radii: Of the central disc and the two rings, in samples of the 41 × 41 patch.
        low, high: Canny's thresholds on the difference across two samples, in deviations of
            the patch. An edge stays above `low` and somewhere exceeds `high`.
        clip: No element of the unit histogram exceeds this before it is normalised again.
    """

    name: ClassVar[str] = "shape-context"

    radii: Radii = (6, 11, 15)
    low: float = 0.1
    high: float = 0.3
    clip: float = 0.3

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "radii", checked_radii(self.radii))
        require_range("high", self.high, 0, 100)
        require_range("low", self.low, 0, self.high)
        require_range("clip", self.clip, 0.001, 1)

    def of_normalised(self, patches: Array) -> Array:
        pooling = _pooling(self.radii)
        histograms = pooling.histograms(len(patches))
        (lengths, codes), (edges, queue), (weak, _) = (vote_buffers(SIZE) for _ in range(3))
        thresholds = float(self.low), float(self.high)
        _pool(patches, pooling, thresholds, (lengths, edges, weak), (codes, queue), histograms)
        normalised_floats(as_rows(histograms), self.clip)
        return as_rows(histograms[:, :, :_BINS])


@lru_cache(maxsize=8)
def _pooling(radii: Radii) -> Pooling:
    return Pooling.of(log_polar_cells(radii, sectors=4), direction_shares(_BINS, signed=False))


@kernel
def _pool(
    patches: Array,
    pooling: Pooling,
    thresholds: tuple[float, float],
    floats: tuple[Array, Array, Array],
    integers: tuple[Array, Array],
    histograms: Array,
) -> None:
    (low, high), (lengths, edges, weak), (codes, queue) = thresholds, floats, integers
    for index in range(len(patches)):
        patch = patches[index]
        gradient_votes(patch, lengths, codes)
        for at in range(2 * SIZE, SIZE * (SIZE - 2), LANES):
            ridge = _ridge(patch, lengths, at) * load(_SEARCHED, at)
            store(edges, at, select(ridge > high, ridge, 0.0))
            store(weak, at, select((ridge > low) & (ridge <= high), ridge, 0.0))
        _follow(edges, weak, queue)
        add_votes(pooling, edges, codes, histograms[index])


@inline
def _ridge(patch: Array, lengths: Array, at: int) -> Vector:
    """The gradient's length where it peaks along its own direction, and 0 elsewhere."""
    x, y = gradient(patch, at, SIZE)
    run, rise = absolute(x), absolute(y)
    slope = minimum(run, rise) / maximum(maximum(run, rise), 1e-30)
    steep, falling = rise > run, x * y > 0.0
    ahead = _beside(lengths, at, 1, steep, falling, slope)
    behind = _beside(lengths, at, -1, steep, falling, slope)
    length = load(lengths, at)
    peak = (length >= maximum(ahead, behind)) & (length * _RIDGE > minimum(ahead, behind))
    return select(peak, length, 0.0)


@inline
def _beside(
    lengths: Array, at: int, side: int, steep: Vector, falling: Vector, slope: Vector
) -> Vector:
    """The length where the gradient's line leaves the 3 × 3 square, in the row `side` below."""
    row = at + side * SIZE
    level = select(falling, load(lengths, at + side), load(lengths, at - side))
    straight = select(steep, load(lengths, row), level)
    diagonal = select(falling, load(lengths, row + side), load(lengths, row - side))
    return straight + slope * (diagonal - straight)


@inline
def _follow(edges: Array, weak: Array, queue: Array) -> None:
    """Hysteresis: move the weak edges that are connected to strong ones into `edges`."""
    count = 0
    for at in range(2 * SIZE, SIZE * (SIZE - 2), LANES):
        around = _row_of_three(edges, at - SIZE) + _row_of_three(edges, at + SIZE)
        touching = bits((around + _row_of_three(edges, at)) * load(weak, at) > 0.0)
        if touching:
            for lane in range(LANES):
                queue[count] = at + lane
                count += touching >> lane & 1
    for entry in range(count):
        edges[queue[entry]], weak[queue[entry]] = weak[queue[entry]], 0
    while count:
        count -= 1
        centre = queue[count]
        for step in _NEIGHBOURS:
            at = centre + step
            if weak[at] > 0:
                edges[at], weak[at], queue[count] = weak[at], 0, at
                count += 1


@inline
def _row_of_three(values: Array, at: int) -> Vector:
    return load(values, at - 1) + load(values, at) + load(values, at + 1)
