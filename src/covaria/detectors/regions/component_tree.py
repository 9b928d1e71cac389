"""The connected components of an image at every threshold, by flooding it in linear time.

The flood is Nistér and Stewénius's (ECCV 2008): it always goes on at the lowest pixel on its
shore. So it fills a component before it leaves it, and each component is one run of the order
in which pixels are filled.

A component that touches the border is cut by it, so it is not covariant and not wanted. Only
the lakes are flooded, then: the hollows that hold water when the border is a drain. In a
photograph the deep ones cover about two fifths of the pixels.
"""

from typing import NamedTuple

import cv2
import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.detectors.regions.levels import LEVELS

_REACHED = LEVELS  # Added to the level of a pixel that the flood has met.
_NOT_STARTED = np.iinfo(np.uint32).max
_DRAINING_ROUNDS = 2


class ComponentTree(NamedTuple):
    """Components of {level ≤ t}, 4-connected, each listed once.

    Attributes:
        nodes: (n, 4) int32 rows of (first, end, start, stop). The node is a component for
            first ≤ t < end, and holds the pixels order[start:stop]. Children precede parents.
        order: Flat pixel indices.
    """

    nodes: Array
    order: Array


def component_tree(levels: Array, min_area: int = 1, min_depth: int = 1) -> ComponentTree:
    """The components of a uint8 image that keep off the border and hold `min_area` pixels.

    Those of a lake that spans fewer than `min_depth` thresholds may be left out.
    """
    depth = _depth_bound(levels).ravel()
    nodes = np.empty((levels.size, 4), np.int32)
    order = np.empty(levels.size, np.uint32)
    shore = np.empty((2 * levels.size + 2, 2), np.uint32)
    ground, lists = levels.astype(np.uint16).ravel(), np.zeros((2, 2 * LEVELS), np.uint32)
    lists[1] = _NOT_STARTED
    least = max(min_depth, 1), min_area
    count = _flood(ground, depth, levels.shape[1], least, shore, lists, order, nodes)
    return ComponentTree(nodes[:count], order)


def _depth_bound(levels: Array) -> Array:
    """At least the depth of the water on each pixel. A closer bound only saves flooding."""
    surface, transposed = levels.copy(), cv2.transpose(levels)
    surface[1:-1, 1:-1] = LEVELS - 1
    for _ in range(_DRAINING_ROUNDS):
        for ground in (levels, transposed):
            _drain(ground, surface, np.empty(ground.shape[1], np.uint8))
            surface = cv2.transpose(surface)
    return surface - levels


@kernel
def _drain(ground: Array, surface: Array, lowered: Array) -> None:
    """Let water run off upwards, then downwards, and one pixel sideways in each row."""
    last = len(ground) - 1
    for step in range(-last, last):
        previous, y = last - abs(step), last - abs(step + 1)
        floor, water, drained = ground[y], surface[y], surface[previous]
        for x in range(len(water)):
            lowered[x] = max(floor[x], min(water[x], drained[x]))
        for x in range(len(water) - 2):
            water[x + 1] = max(floor[x + 1], min(lowered[x], lowered[x + 1], lowered[x + 2]))


@kernel
def _flood(
    ground: Array,
    depth: Array,
    width: int,
    least: tuple[int, int],
    shore: Array,
    lists: Array,
    order: Array,
    nodes: Array,
) -> int:
    # Each level's shore pixels are a linked list of (pixel, next row) in `shore`; row 0 ends it.
    heads, started = lists[0], lists[1]
    min_depth, min_area = least
    filled = count = 0
    for seed in range(len(depth)):
        if depth[seed] < min_depth:
            continue
        pixel, level, start, used = seed, int(np.int64(ground[seed])), filled, 1
        ground[pixel] |= _REACHED
        first_filled = filled
        while depth[np.uintp(pixel)]:
            left, right = _peek(ground, pixel - 1), _peek(ground, pixel + 1)
            above, below = _peek(ground, pixel - width), _peek(ground, pixel + width)
            lowest = min(min(left, right), min(above, below))
            if lowest >> 32 < level:
                # Water runs downhill first. This pixel waits, and its component with it.
                used = _push(ground, shore, heads, used, level << 32 | pixel)
                started[np.uintp(level)] = start
                pixel, level, start = lowest & 0xFFFFFFFF, lowest >> 32, filled
                ground[pixel] = level | _REACHED
                continue
            used = _push(ground, shore, heads, used, above)
            used = _push(ground, shore, heads, used, below)
            used = _push(ground, shore, heads, used, left)
            used = _push(ground, shore, heads, used, right)
            order[np.uintp(filled)] = pixel
            filled += 1
            if heads[np.uintp(level)] == 0:
                node = nodes[np.uintp(count)]
                node[0], node[2], node[3] = level, start, filled
                count += filled - start >= min_area
                while heads[np.uintp(level)] == 0:
                    level += 1
                node[1] = level
                start = min(start, started[np.uintp(level)])
                started[np.uintp(level)] = _NOT_STARTED
            row = heads[np.uintp(level)]
            pixel, heads[np.uintp(level)] = int(np.int64(shore[row, 0])), shore[row, 1]
        # The lake has spilled, so its whole shore drains too, and ends any flood that meets it.
        shore[0, 0] = pixel
        for row in range(used):
            pixel = shore[row, 0]
            level = ground[pixel] & (LEVELS - 1)
            ground[pixel], depth[pixel], heads[level], started[level] = level, 0, 0, _NOT_STARTED
        for index in range(first_filled, filled):
            depth[order[np.uintp(index)]] = 0
    return count


@inline
def _peek(ground: Array, pixel: int) -> int:
    """A pixel's level and index in one integer, which sorts by level."""
    return int(np.int64(ground[np.uintp(pixel)])) << 32 | pixel


@inline
def _push(ground: Array, shore: Array, heads: Array, used: int, entry: int) -> int:
    # Pixels met before go onto lists that nobody reads, which is cheaper than a branch.
    level, pixel, row = np.uintp(entry >> 32), entry & 0xFFFFFFFF, np.uintp(used)
    shore[row, 0], shore[row, 1] = pixel, heads[level]
    heads[level] = used
    ground[pixel] = (entry >> 32) | _REACHED
    return used + (entry >> 32 < _REACHED)
