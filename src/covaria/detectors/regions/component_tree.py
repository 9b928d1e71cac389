"""The connected components of an image at every threshold, by flooding it in linear time.

The flood is Nistér and Stewénius's (ECCV 2008): it always goes on at the lowest pixel on its
shore. So it fills a component before it leaves it, and each component is one run of the order
in which pixels are filled.

A component that touches the border is cut by it, so it is not covariant and not wanted. Only
the lakes are flooded, then: the hollows that hold water when the border is a drain. In a
photograph the deep ones cover about two fifths of the pixels.
"""

from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.detectors.regions.grey_levels import LEVELS
from covaria.detectors.regions.lakes import depth_bound

FIRST, END, START, STOP = range(4)
"""A node is a component for thresholds FIRST ≤ t < END, and holds the pixels order[START:STOP]."""

_REACHED = LEVELS  # Added to the level of a pixel that the flood has met.
_NOT_STARTED = np.iinfo(np.uint32).max
_SKIP = 32  # pixels that one vector tests for a seed
_SHORE = np.dtype([("pixel", "u4"), ("next", "u4")])


class ComponentTree(NamedTuple):
    """Components of {level ≤ t}, 4-connected, each listed once.

    Attributes:
        nodes: (n, 4) int32 rows of `FIRST`, `END`, `START` and `STOP`. Children precede parents.
        order: Flat pixel indices.
    """

    nodes: Array
    order: Array


def component_tree(levels: Array, min_area: int = 1, min_depth: int = 1) -> ComponentTree:
    """The components of a uint8 image that keep off the border and hold `min_area` pixels.

    Those of a lake that spans fewer than `min_depth` thresholds may be left out.
    """
    ground, depth = levels.astype(np.uint16).ravel(), depth_bound(levels).ravel()
    tree = ComponentTree(np.empty((levels.size, 4), np.int32), np.empty(levels.size, np.uint32))
    # Each level's shore pixels are a linked list of rows of `shore`, which row 0 ends.
    shore = np.empty(2 * levels.size + 2, _SHORE)
    heads = np.zeros(2 * LEVELS, np.uint32)
    # Where in `order` the component began that waits at each level.
    started = np.full(2 * LEVELS, _NOT_STARTED, np.uint32)
    least = max(min_depth, 1), min_area
    count = _flood(ground, depth, levels.shape[1], least, shore, heads, started, tree)
    return ComponentTree(tree.nodes[:count], tree.order)


@kernel
def _flood(
    ground: Array,
    depth: Array,
    width: int,
    least: tuple[int, int],
    shore: Array,
    heads: Array,
    started: Array,
    tree: ComponentTree,
) -> int:
    # Indices are cast to unsigned, which spares Numba's test for wrapping around.
    nodes, order = tree
    min_depth, min_area = least
    filled = count = 0
    seed = _next_seed(depth, 0, min_depth)
    while seed < len(depth):
        pixel, level = seed, int(np.int64(ground[seed]))
        ground[pixel] |= _REACHED
        first_filled = start = filled
        used = 1  # rows of the shore
        while depth[np.uintp(pixel)]:
            left, right = _peek(ground, pixel - 1), _peek(ground, pixel + 1)
            above, below = _peek(ground, pixel - width), _peek(ground, pixel + width)
            lowest_level, lowest_pixel = _unpacked(min(min(left, right), min(above, below)))
            if lowest_level < level:
                # Water runs downhill first. This pixel waits, and its component with it.
                used = _push(ground, shore, heads, used, _packed(level, pixel))
                started[np.uintp(level)] = start
                pixel, level, start = lowest_pixel, lowest_level, filled
                ground[pixel] = level | _REACHED
                continue
            used = _push(ground, shore, heads, used, above)
            used = _push(ground, shore, heads, used, below)
            used = _push(ground, shore, heads, used, left)
            used = _push(ground, shore, heads, used, right)
            order[np.uintp(filled)] = pixel
            filled += 1
            if heads[np.uintp(level)] == 0:
                # The component is complete. It lasts until the lowest level on its shore, where
                # it joins the one that waits there. The next node overwrites one that is too small.
                node = nodes[np.uintp(count)]
                node[FIRST], node[START], node[STOP] = level, start, filled
                count += filled - start >= min_area
                while heads[np.uintp(level)] == 0:
                    level += 1
                node[END] = level
                start = min(start, started[np.uintp(level)])
                started[np.uintp(level)] = _NOT_STARTED
            row = heads[np.uintp(level)]
            pixel = int(np.int64(shore[row]["pixel"]))
            heads[np.uintp(level)] = shore[row]["next"]
        # The lake has spilled, so its whole shore drains too, and ends any flood that meets it.
        shore[0]["pixel"] = pixel
        for row in range(used):
            pixel = int(np.int64(shore[np.uintp(row)]["pixel"]))
            level = ground[pixel] & (_REACHED - 1)
            ground[pixel], depth[pixel] = level, 0
            heads[level], started[level] = 0, _NOT_STARTED
        for index in range(first_filled, filled):
            depth[order[np.uintp(index)]] = 0
        seed = _next_seed(depth, seed + 1, min_depth)
    return count


@inline
def _next_seed(depth: Array, pixel: int, min_depth: int) -> int:
    """The first pixel from this one on whose water may be deep enough, or the number of pixels."""
    while pixel + _SKIP <= len(depth):
        run, deepest = depth[pixel:], np.uint8(0)
        for at in range(_SKIP):
            deepest = max(deepest, run[at])
        if deepest >= min_depth:
            break
        pixel += _SKIP
    for seed in range(pixel, len(depth)):
        if depth[np.uintp(seed)] >= min_depth:
            return seed
    return len(depth)


@inline
def _packed(level: int, pixel: int) -> int:
    """A level and a pixel's index in one integer, which sorts by level."""
    return (level << 32) | pixel


@inline
def _unpacked(entry: int) -> tuple[int, int]:
    return entry >> 32, entry & 0xFFFFFFFF


@inline
def _peek(ground: Array, pixel: int) -> int:
    return _packed(int(np.int64(ground[np.uintp(pixel)])), pixel)


@inline
def _push(ground: Array, shore: Array, heads: Array, used: int, entry: int) -> int:
    """Put a pixel on its level's list, and return how many rows of the shore are now in use."""
    # Pixels met before go onto lists that nobody reads, which is cheaper than a branch.
    level, pixel = _unpacked(entry)
    row = np.uintp(used)
    shore[row]["pixel"], shore[row]["next"] = pixel, heads[np.uintp(level)]
    heads[np.uintp(level)] = used
    ground[np.uintp(pixel)] = level | _REACHED
    return used + (level < _REACHED)
