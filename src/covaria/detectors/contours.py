"""Canny's edges as chains of sub-pixel points, for the detectors that work on contours.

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
    edgels = np.empty((np.count_nonzero(length > _WEAK_SHARE * threshold), 5), np.float32)
    numbers = np.full(smooth.shape, -1, np.int32)
    edgels = edgels[: _find_edgels(smooth, length, _WEAK_SHARE * threshold, edgels, numbers)]
    links = np.full((2, len(edgels)), -1, np.int32)
    _propose_links(edgels, numbers, links)
    order, bounds = np.empty(len(edgels), np.intp), np.zeros(len(edgels) + 1, np.intp)
    closed, visited = np.zeros((2, len(edgels)), np.bool_)
    count = _follow_links(edgels, links, float(threshold), visited, order, bounds, closed)
    chained = edgels[order[: bounds[count]]].astype(float)
    return Contours(
        chained[:, :2].copy(), chained[:, 4].copy(), bounds[: count + 1], closed[:count]
    )


@kernel
def _gradient_length(smooth: Array, length: Array) -> None:
    for y in range(1, len(smooth) - 1):
        above, row, below, target = smooth[y - 1], smooth[y], smooth[y + 1], length[y]
        for x in range(len(row) - 2):
            gx, gy = row[x + 2] - row[x], below[x + 1] - above[x + 1]
            target[x + 1] = np.float32(0.5) * np.sqrt(gx * gx + gy * gy)


@kernel
def _find_edgels(smooth: Array, length: Array, least: float, edgels: Array, numbers: Array) -> int:
    """List x, y, the gradient and its length wherever that length peaks across the edge."""
    height, width = smooth.shape
    count = 0
    for y in range(2, height - 2):
        for x in range(2, width - 2):
            here = length[y, x]
            if not here > least:
                continue
            gx, gy = smooth[y, x + 1] - smooth[y, x - 1], smooth[y + 1, x] - smooth[y - 1, x]
            step_x = int(abs(gx) >= abs(gy))
            step_y = 1 - step_x
            before, after = length[y - step_y, x - step_x], length[y + step_y, x + step_x]
            if here > before and here >= after:
                shift = 0.5 * (after - before) / ((here - before) + (here - after))
                edgel = edgels[count]
                edgel[0], edgel[1] = x + shift * step_x, y + shift * step_y
                edgel[2], edgel[3], edgel[4] = gx, gy, here
                numbers[y, x] = count
                count += 1
    return count


@kernel
def _propose_links(edgels: Array, numbers: Array, links: Array) -> None:
    """Name each point's nearest neighbour ahead (row 0) and behind (row 1) along the edge."""
    for y in range(len(numbers)):
        for x in range(numbers.shape[1]):
            own = numbers[y, x]
            if own < 0:
                continue
            ahead = behind = np.inf
            for row in range(y - _LINK_REACH, y + _LINK_REACH + 1):
                for column in range(x - _LINK_REACH, x + _LINK_REACH + 1):
                    other = numbers[row, column]
                    if other < 0:
                        continue
                    dx, dy = edgels[other, 0] - edgels[own, 0], edgels[other, 1] - edgels[own, 1]
                    forward = edgels[own, 3] * dx - edgels[own, 2] * dy
                    if forward * (edgels[other, 3] * dx - edgels[other, 2] * dy) <= 0:
                        continue
                    distance = dx * dx + dy * dy
                    if forward > 0 and distance < ahead:
                        ahead, links[0, own] = distance, other
                    elif forward < 0 and distance < behind:
                        behind, links[1, own] = distance, other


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
    count = 0
    for seed in range(len(edgels)):
        if visited[seed]:
            continue
        first, previous = seed, _linked(links, seed, 1)
        while previous >= 0 and previous != seed:
            first, previous = previous, _linked(links, previous, 1)
        start = stop = bounds[count]
        point, strongest = first, 0.0
        while point >= 0 and not visited[point]:
            visited[point], order[stop], strongest = True, point, max(strongest, edgels[point, 4])
            point, stop = _linked(links, point, 0), stop + 1
        if strongest <= threshold:  # Hysteresis: weak points stay only beside strong ones.
            continue
        if previous >= 0:
            point = _outermost(edgels, order[start:stop])
            for place in range(start, stop):
                order[place], point = point, links[0, point]
        closed[count], bounds[count + 1] = previous >= 0, stop
        count += 1
    return count


@inline
def _linked(links: Array, point: int, side: int) -> int:
    other = links[side, point]
    return other if other >= 0 and links[1 - side, other] == point else -1


@inline
def _outermost(edgels: Array, loop: Array) -> int:
    x = y = farthest = 0.0
    for point in loop:
        x, y = x + edgels[point, 0] / len(loop), y + edgels[point, 1] / len(loop)
    outermost = loop[0]
    for point in loop:
        distance = math.hypot(edgels[point, 0] - x, edgels[point, 1] - y)
        if distance > farthest:
            farthest, outermost = distance, point
    return outermost
