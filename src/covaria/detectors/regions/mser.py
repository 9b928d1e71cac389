"""Maximally stable extremal regions (Matas, Chum, Urban and Pajdla, BMVC 2002)."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel, subroutine
from covaria.detectors.base import Detector
from covaria.detectors.regions.component_tree import component_tree
from covaria.detectors.regions.levels import LEVELS, quantise
from covaria.detectors.regions.moments import equal_moment_frames
from covaria.detectors.selection import Selection
from covaria.errors import look_up, require, require_count, require_range
from covaria.features import Features, determinants
from covaria.imaging.reading import ImageLike
from covaria.imaging.scene import Scene

_POLARITIES = {"both": (False, True), "dark": (False,), "bright": (True,)}
_LEAST_VARIATION = 0.01  # keeps the response of a perfectly stable region finite
_SAME_REGION = 0.01  # px, in centre and radius


class RegionPixels(NamedTuple):
    """One region's pixels as (k, 2) integer x and y, and whether it is brighter than its rim."""

    pixels: Array
    bright: bool


class _Candidates(NamedTuple):
    frames: Array
    response: Array
    spans: Array  # Region i holds the flat pixel indices order[spans[i, 0]:spans[i, 1]].
    order: Array


@dataclass(frozen=True, kw_only=True)
class Mser(Detector):
    """Connected components whose area hardly changes with the threshold.

    Along each nest of components Q(t), the regions are the local minima of the variation
    (|Q(t + Δ)| − |Q(t − Δ)|) / |Q(t)|. The response is their stability, √|Q| / variation.
    Components that reach the border are left out.

    Attributes:
        delta: Δ, in standard deviations of the image.
        max_variation: The largest variation of a region.
        min_area: The fewest pixels of a region.
        min_growth: Of two nested regions with a smaller ratio of areas, the less stable goes.
        polarity: "dark" or "bright" regions, or "both".
    """

    delta: float = 0.08
    max_variation: float = 0.8
    min_area: int = 40
    min_growth: float = 1.2
    polarity: Literal["both", "dark", "bright"] = "both"

    def __post_init__(self) -> None:
        require_range("delta", self.delta, 0, 2)
        require_range("max_variation", self.max_variation, 0, 10)
        require_count("min_area", self.min_area)
        require_range("min_growth", self.min_growth, 1, 100)
        look_up("polarity", self.polarity, _POLARITIES)

    def find(self, scene: Scene, selection: Selection) -> Features:
        found = self._candidates(scene)
        return selection.choose(
            np.concatenate([side.frames for side in found]),
            np.concatenate([side.response for side in found]),
        )

    def pixels(self, image: ImageLike | Scene, regions: Features) -> list[RegionPixels]:
        """The pixels of each region that this detector found in this image."""
        from scipy.spatial import KDTree

        scene = Scene.of(image)
        found = self._candidates(scene)
        runs = [
            (side.order[start:stop], bright)
            for side, bright in zip(found, _POLARITIES[self.polarity], strict=True)
            for start, stop in side.spans
        ]
        frames = np.concatenate([side.frames for side in found])
        known = KDTree(np.column_stack([frames[:, :, 2], np.sqrt(determinants(frames))]))
        distance, nearest = known.query(np.column_stack([regions.centres, regions.radii]))
        require(
            (distance < _SAME_REGION).all(),
            "some regions do not come from this image with these MSER options",
        )
        return [
            RegionPixels(np.column_stack(np.divmod(run.astype(int), scene.size[0])[::-1]), bright)
            for run, bright in (runs[index] for index in nearest)
        ]

    def _candidates(self, scene: Scene) -> list[_Candidates]:
        levels, per_deviation = quantise(scene)
        delta = int(np.clip(round(self.delta * per_deviation), 1, LEVELS))
        return [
            self._dark_regions(~levels if bright else levels, delta)
            for bright in _POLARITIES[self.polarity]
        ]

    def _dark_regions(self, levels: Array, delta: int) -> _Candidates:
        # Specks are most of the tree, and too small to matter as the inside of a region.
        nodes, order = component_tree(levels, self.min_area // 4, min_depth=2 * delta + 1)
        parents, heirs, pending = np.full((3, len(nodes)), -1, np.int32)
        _link(nodes, parents, heirs, pending)
        variation = np.full(len(nodes), np.inf)
        limits = float(self.min_area), float(self.max_variation), float(self.min_growth)
        _mark_stable(nodes, parents, heirs, delta, limits, np.empty((4, LEVELS + 1)), variation)
        stable = np.flatnonzero(variation < np.inf)
        spans = nodes[stable, 2:].astype(np.intp)
        moments = np.empty((len(stable), 5))
        _pixel_moments(order, spans, levels.shape[1], moments)
        # Among small regions a low variation is often luck, so size counts as evidence.
        response = np.sqrt(spans[:, 1] - spans[:, 0]) / (variation[stable] + _LEAST_VARIATION)
        return _Candidates(equal_moment_frames(moments), response, spans, order)


@kernel
def _link(nodes: Array, parents: Array, heirs: Array, pending: Array) -> None:
    """Find each node's parent, and its heir: the largest child, in which its nest goes on."""
    waiting = 0
    for node in range(len(nodes)):
        largest = 0
        while waiting and nodes[pending[waiting - 1], 2] >= nodes[node, 2]:
            waiting -= 1
            child = pending[waiting]
            parents[child] = node
            # Of equal children the older wins, whichever the flood met first.
            size = (nodes[child, 3] - nodes[child, 2]) * LEVELS - nodes[child, 0]
            if size > largest:
                largest, heirs[node] = size, child
        pending[waiting] = node
        waiting += 1


@kernel
def _mark_stable(
    nodes: Array,
    parents: Array,
    heirs: Array,
    delta: int,
    limits: tuple[float, float, float],
    work: Array,
    variation: Array,
) -> None:
    min_area, max_variation, min_growth = limits
    areas, owners, curve, minima = work[0], work[1], work[2], work[3]
    for leaf in range(len(nodes)):
        if heirs[leaf] >= 0:
            continue
        top = leaf
        while parents[top] >= 0 and heirs[parents[top]] == top:
            top = parents[top]
        first, end = nodes[leaf, 0], nodes[top, 1]
        if nodes[top, 3] - nodes[top, 2] < min_area or end - first <= delta:
            continue
        # The nest's areas, and for Δ more thresholds those of the components that absorb it.
        node, known = leaf, first
        while node >= 0 and known < end + delta:
            areas[known], owners[known] = nodes[node, 3] - nodes[node, 2], node
            known += 1
            if known == nodes[node, 1]:
                node = parents[node]
        first, end = first + delta, known - delta
        for level in range(first, end):
            curve[level] = (areas[level + delta] - areas[level - delta]) / areas[level]
        count = _local_minima(curve, first, end, minima)
        for index in range(count):
            level = int(minima[index])
            stable = areas[level] >= min_area and curve[level] <= max_variation
            for rival in range(count):
                other = int(minima[rival])
                near = max(areas[level] / areas[other], areas[other] / areas[level]) <= min_growth
                if near and areas[other] >= min_area:
                    stable &= curve[level] < curve[other] or (
                        curve[level] == curve[other] and level <= other
                    )
            if stable:
                variation[int(owners[level])] = curve[level]


@subroutine
def _local_minima(curve: Array, first: int, end: int, minima: Array) -> int:
    """List the minima of curve[first:end], its ends included. A plateau counts at its start."""
    count, lowest = 0, first
    for level in range(first + 1, end):
        if curve[level] < curve[level - 1]:
            lowest = level
        elif curve[level] > curve[level - 1] and lowest >= 0:
            minima[count], count, lowest = lowest, count + 1, -1
    if first < end and lowest >= 0:
        minima[count], count = lowest, count + 1
    return count


@kernel
def _pixel_moments(order: Array, spans: Array, width: int, moments: Array) -> None:
    per_row = 1 / width
    for region in range(len(spans)):
        run = order[spans[region, 0] : spans[region, 1]]
        sum_x = sum_y = xx = xy = yy = 0.0
        for index in range(len(run)):
            pixel = np.float64(np.int32(run[index]))
            y = np.floor((pixel + 0.5) * per_row)
            x = pixel - y * width
            sum_x, sum_y, xx, xy, yy = sum_x + x, sum_y + y, xx + x * x, xy + x * y, yy + y * y
        x, y, row = sum_x / len(run), sum_y / len(run), moments[region]
        row[0], row[1], row[3] = x, y, xy / len(run) - x * y
        # A pixel is a unit square, whose own variance is 1/12.
        row[2], row[4] = xx / len(run) - x * x + 1 / 12, yy / len(run) - y * y + 1 / 12
