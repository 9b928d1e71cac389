"""Maximally stable extremal regions (Matas, Chum, Urban and Pajdla, BMVC 2002)."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.detectors.base import Detector
from covaria.detectors.regions.component_tree import START, STOP, ComponentTree, component_tree
from covaria.detectors.regions.grey_levels import LEVELS, quantise
from covaria.detectors.regions.moments import MOMENT_COLUMNS, XX, XY, YY, X, Y, equal_moment_frames
from covaria.detectors.regions.stability import StabilityRules, stable_variations
from covaria.detectors.selection import Selection
from covaria.errors import look_up, require, require_count, require_range
from covaria.features import Features, determinants
from covaria.imaging.reading import ImageLike
from covaria.imaging.scene import Scene

_POLARITIES = {"both": (False, True), "dark": (False,), "bright": (True,)}
_LEAST_VARIATION = 0.01  # keeps the response of a perfectly stable region finite
_SAME_REGION = 0.01  # px, in centre and radius
_PIXEL_VARIANCE = 1 / 12  # that of a unit square


class RegionPixels(NamedTuple):
    """One region's pixels as (k, 2) integer x and y, and whether it is brighter than its rim."""

    pixels: Array
    bright: bool


class _Candidates(NamedTuple):
    moments: Array
    response: Array
    spans: Array  # Region i holds the flat pixel indices order[spans[i, 0]:spans[i, 1]].
    order: Array


@dataclass(frozen=True, kw_only=True)
class Mser(Detector):
    """Connected components whose area hardly changes with the threshold.

    Along each nest of components Q(t), the regions are the local minima of the variation
    (|Q(t + Δ)| − |Q(t − Δ)|) / |Q(t)|. The response is their stability, √|Q| / variation.

    Attributes:
        delta: Δ, in standard deviations of the image.
        max_variation: The largest variation of a region.
        min_area: The fewest pixels of a region.
        min_growth: Of two nested regions with a smaller ratio of areas, the less stable goes.
        polarity: "dark" or "bright" regions, or "both".
        keep_border: Keep components that reach the border, which cuts them anew in each view.
        favour_large: With False, the response is 1 / variation.
    """

    delta: float = 0.08
    max_variation: float = 0.8
    min_area: int = 40
    min_growth: float = 1.2
    polarity: Literal["both", "dark", "bright"] = "both"
    keep_border: bool = False
    favour_large: bool = True

    def __post_init__(self) -> None:
        require_range("delta", self.delta, 0, 2)
        require_range("max_variation", self.max_variation, 0, 10)
        require_count("min_area", self.min_area)
        require_range("min_growth", self.min_growth, 1, 100)
        look_up("polarity", self.polarity, _POLARITIES)

    def find(self, scene: Scene, selection: Selection) -> Features:
        found = self._candidates(scene)
        return selection.choose(_frames(found), np.concatenate([side.response for side in found]))

    def pixels(self, image: ImageLike | Scene, regions: Features) -> list[RegionPixels]:
        """Return the pixels of each region that this detector found in this image."""
        from scipy.spatial import KDTree

        scene = Scene.of(image)
        found = self._candidates(scene)
        runs = [
            (side.order[start:stop], bright)
            for side, bright in zip(found, _POLARITIES[self.polarity], strict=True)
            for start, stop in side.spans
        ]
        frames = _frames(found)
        known = KDTree(np.column_stack([frames[:, :, 2], np.sqrt(determinants(frames))]))
        distance, nearest = known.query(np.column_stack([regions.centres, regions.radii]))
        require(
            (distance < _SAME_REGION).all(),
            "some regions do not come from this image with these MSER options",
        )
        pixels = []
        for run, bright in (runs[index] for index in nearest):
            y, x = np.divmod(run.astype(int), scene.size[0])
            pixels.append(RegionPixels(np.column_stack([x, y]), bright))
        return pixels

    def _candidates(self, scene: Scene) -> list[_Candidates]:
        levels, per_deviation = quantise(scene)
        delta = min(max(round(self.delta * per_deviation), 1), LEVELS)
        return [
            self._dark_regions(~levels if bright else levels, delta)
            for bright in _POLARITIES[self.polarity]
        ]

    def _dark_regions(self, levels: Array, delta: int) -> _Candidates:
        # Specks are most of the tree, and too small to matter as the inside of a region.
        find_tree = _tree_with_border if self.keep_border else component_tree
        nodes, order = find_tree(levels, self.min_area // 4, min_depth=2 * delta + 1)
        limits = float(self.min_area), float(self.max_variation), float(self.min_growth)
        variation = stable_variations(nodes, StabilityRules(delta, *limits))
        (stable,) = (variation < np.inf).nonzero()
        spans = nodes.take(stable, axis=0)[:, START : STOP + 1].astype(np.intp)
        width, moments = levels.shape[1], np.empty((len(stable), len(MOMENT_COLUMNS)))
        _pixel_moments(order, spans, width, 1 / width, moments)
        # Among small regions a low variation is often luck, so size counts as evidence.
        evidence = np.sqrt(spans[:, 1] - spans[:, 0]) if self.favour_large else 1.0
        response = evidence / (variation[stable] + _LEAST_VARIATION)
        return _Candidates(moments, response, spans, order)


def _frames(found: list[_Candidates]) -> Array:
    return equal_moment_frames(np.concatenate([side.moments for side in found]))


def _tree_with_border(levels: Array, min_area: int, min_depth: int) -> ComponentTree:
    """Inside a wall of the highest level, no other component touches the border."""
    walled = np.pad(levels, 1, constant_values=LEVELS - 1)
    nodes, order = component_tree(walled, min_area, min_depth)
    nodes = nodes[nodes[:, STOP] - nodes[:, START] < levels.size]  # The whole image is no region.
    y, x = np.divmod(order[: nodes[:, STOP].max(initial=0)], walled.shape[1])
    return ComponentTree(nodes, (y - 1) * levels.shape[1] + (x - 1))


@kernel
def _pixel_moments(order: Array, spans: Array, width: int, per_row: float, moments: Array) -> None:
    """`per_row` is 1 / width. Computed here, it would turn back into a slow division."""
    for region in range(len(spans)):
        run = order[spans[region, 0] : spans[region, 1]]
        sum_x = sum_y = sum_xx = sum_xy = sum_yy = 0.0
        for index in range(len(run)):
            # In floats, since a division of integers would not vectorise.
            pixel = np.float64(np.int32(run[index]))
            y = np.floor((pixel + 0.5) * per_row)
            x = pixel - y * width
            sum_x += x
            sum_y += y
            sum_xx += x * x
            sum_xy += x * y
            sum_yy += y * y
        area, row = len(run), moments[region]
        x, y = sum_x / area, sum_y / area
        row[X], row[Y] = x, y
        row[XX] = sum_xx / area - x * x + _PIXEL_VARIANCE
        row[XY] = sum_xy / area - x * y
        row[YY] = sum_yy / area - y * y + _PIXEL_VARIANCE
