"""Canny's edges as chains of subpixel points, for the detectors that work on contours.

Points are placed and linked as Devernay does it (INRIA report 2724). A link needs the consent of
both its ends, so the chains do not depend on the order in which pixels are visited.
"""

import math
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel

_WEAK_SHARE = 0.4  # Canny's lower threshold, as a share of the upper one
_LINK_REACH = 2  # px
_X, _Y, _GX, _GY, _STRENGTH = _EDGEL_COLUMNS = range(5)  # An edgel is one point of an edge.
_AHEAD, _BEHIND = range(2)  # the rows of the links
_NONE = -1


class Contours(NamedTuple):
    """Chains of edge points, end to end. Each runs with the brighter side on one hand.

    Attributes:
        points: (n, 2) x and y.
        strength: (n,) the gradient's length.
        bounds: Chain i is points[bounds[i]:bounds[i + 1]].
        closed: Which chains are loops. A loop starts at its point farthest from its centroid.
    """

    points: Array
    strength: Array
    bounds: Array
    closed: Array

    @property
    def chains(self) -> Array:
        """(n,): the chain that each point belongs to."""
        return np.repeat(np.arange(len(self.closed)), np.diff(self.bounds))

    def beside(self, points: Array, step: int) -> Array:
        """The point so many steps along each one's chain, or the chain's end if that is nearer."""
        chains = self.chains[points]
        start, end = self.bounds[chains], self.bounds[chains + 1]
        around = start + (points + step - start) % (end - start)
        return np.where(self.closed[chains], around, np.clip(points + step, start, end - 1))


def trace_contours(smooth: Array, threshold: float) -> Contours:
    """The contours of a smoothed float32 image whose gradient somewhere exceeds a threshold."""
    length = np.zeros_like(smooth)
    _gradient_length(smooth, length)

    least = _WEAK_SHARE * threshold
    edgels = np.empty((np.count_nonzero(length > least), len(_EDGEL_COLUMNS)), np.float32)
    edgel_at = np.full(smooth.shape, _NONE, np.int32)
    edgels = edgels[: _find_edgels(smooth, length, least, edgels, edgel_at)]

    links = np.full((2, len(edgels)), _NONE, np.int32)
    _propose_links(edgels, edgel_at, links)

    order, bounds = np.empty(len(edgels), np.intp), np.zeros(len(edgels) + 1, np.intp)
    closed, visited = np.zeros((2, len(edgels)), np.bool_)
    count = _follow_links(edgels, links, float(threshold), visited, order, bounds, closed)
    chained = edgels[order[: bounds[count]]].astype(float)
    points, strength = chained[:, _X : _Y + 1].copy(), chained[:, _STRENGTH].copy()
    return Contours(points, strength, bounds[: count + 1], closed[:count])


@kernel
def _gradient_length(smooth: Array, length: Array) -> None:
    for y in range(1, len(smooth) - 1):
        above, row, below, target = smooth[y - 1], smooth[y], smooth[y + 1], length[y]
        for x in range(len(row) - 2):
            gx, gy = row[x + 2] - row[x], below[x + 1] - above[x + 1]
            target[x + 1] = np.float32(0.5) * np.sqrt(gx * gx + gy * gy)


@kernel
def _find_edgels(smooth: Array, length: Array, least: float, edgels: Array, edgel_at: Array) -> int:
    """List an edgel wherever the gradient's length peaks across the edge. Returns their count."""
    height, width = smooth.shape
    count = 0
    for y in range(_LINK_REACH, height - _LINK_REACH):
        for x in range(_LINK_REACH, width - _LINK_REACH):
            here = length[y, x]
            if not here > least:
                continue
            gx, gy = smooth[y, x + 1] - smooth[y, x - 1], smooth[y + 1, x] - smooth[y - 1, x]
            # The top of a parabola, along the image axis that is nearer to the gradient.
            step_x = int(abs(gx) >= abs(gy))
            step_y = 1 - step_x
            before, after = length[y - step_y, x - step_x], length[y + step_y, x + step_x]
            if here > before and here >= after:
                shift = 0.5 * (after - before) / ((here - before) + (here - after))
                edgel = edgels[count]
                edgel[_X], edgel[_Y] = x + shift * step_x, y + shift * step_y
                edgel[_GX], edgel[_GY], edgel[_STRENGTH] = gx, gy, here
                edgel_at[y, x] = count
                count += 1
    return count


@kernel
def _propose_links(edgels: Array, edgel_at: Array, links: Array) -> None:
    """Name each point's nearest neighbours ahead and behind along the edge."""
    height, width = edgel_at.shape
    for y in range(height):
        for x in range(width):
            own = edgel_at[y, x]
            if own < 0:
                continue
            nearest_ahead = nearest_behind = np.inf
            for row in range(y - _LINK_REACH, y + _LINK_REACH + 1):
                for column in range(x - _LINK_REACH, x + _LINK_REACH + 1):
                    other = edgel_at[row, column]
                    if other < 0:
                        continue
                    dx = edgels[other, _X] - edgels[own, _X]
                    dy = edgels[other, _Y] - edgels[own, _Y]
                    forward = _along_edge(edgels, own, dx, dy)
                    if forward * _along_edge(edgels, other, dx, dy) <= 0:
                        continue  # Their brighter sides differ.
                    distance = dx * dx + dy * dy
                    if forward > 0 and distance < nearest_ahead:
                        nearest_ahead, links[_AHEAD, own] = distance, other
                    elif forward < 0 and distance < nearest_behind:
                        nearest_behind, links[_BEHIND, own] = distance, other


@inline
def _along_edge(edgels: Array, point: int, dx: float, dy: float) -> float:
    """An offset's part along a point's edge, which runs at a right angle to its gradient."""
    return edgels[point, _GY] * dx - edgels[point, _GX] * dy


@kernel
def _follow_links(
    edgels: Array,
    links: Array,
    threshold: float,
    visited: Array,
    order: Array,
    bounds: Array,
    closed: Array,
) -> int:
    """Write the chains' edgels into `order`, and return the number of chains."""
    count = 0
    for seed in range(len(edgels)):
        if visited[seed]:
            continue
        point, is_loop = _start_of_chain(links, seed)
        start = stop = bounds[count]
        strongest = 0.0
        while point >= 0 and not visited[point]:
            visited[point] = True
            order[stop] = point
            stop += 1
            strongest = max(strongest, edgels[point, _STRENGTH])
            point = _linked(links, point, _AHEAD)
        if strongest <= threshold:  # Hysteresis: weak points stay only beside strong ones.
            continue
        if is_loop:
            point = _outermost(edgels, order[start:stop])
            for place in range(start, stop):
                order[place] = point
                point = links[_AHEAD, point]
        closed[count], bounds[count + 1] = is_loop, stop
        count += 1
    return count


@inline
def _start_of_chain(links: Array, seed: int) -> tuple[int, bool]:
    """The first point of the chain through a point, and whether that chain is a loop."""
    first, previous = seed, _linked(links, seed, _BEHIND)
    while previous >= 0 and previous != seed:
        first, previous = previous, _linked(links, previous, _BEHIND)
    return first, previous == seed


@inline
def _linked(links: Array, point: int, side: int) -> int:
    """The neighbour on one side, if it names this point in return."""
    other = links[side, point]
    return other if other >= 0 and links[1 - side, other] == point else _NONE


@inline
def _outermost(edgels: Array, loop: Array) -> int:
    """The point of a loop that is farthest from its centroid."""
    x = y = 0.0
    for point in loop:
        x += edgels[point, _X] / len(loop)
        y += edgels[point, _Y] / len(loop)
    outermost, farthest = loop[0], 0.0
    for point in loop:
        distance = math.hypot(edgels[point, _X] - x, edgels[point, _Y] - y)
        if distance > farthest:
            outermost, farthest = point, distance
    return outermost
