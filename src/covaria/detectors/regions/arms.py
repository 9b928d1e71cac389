"""The stretches of contour that leave a corner."""

import math
from typing import NamedTuple

import numpy as np
from scipy.spatial import KDTree

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.detectors.contours import Contours

_REACH = 5.0  # px between a corner and a contour that leaves it
_ROUNDED = 2  # Smoothing bends so many points next to a corner.
_STRAIGHT = 1.5  # px: the mean gap between a straight stretch and its chord


class Arms(NamedTuple):
    """One row an arm, sorted by corner. Each contour that passes a corner gives two.

    Attributes:
        corner: (n,) the corner's index.
        straight: (n, 2) the straight start as a vector, or NaN if there is none.
        curved: (n, arcs, 2) the offset from the corner at each affine arc length, or NaN where
            the arm is too short or never bends.
    """

    corner: Array
    straight: Array
    curved: Array

    def pairs(self) -> Array:
        """(k, 2): all pairs of arms of one corner."""
        pairs = [np.empty((0, 2), np.intp)]
        for gap in range(1, np.bincount(self.corner).max(initial=1)):
            first = np.flatnonzero(self.corner[gap:] == self.corner[:-gap])
            pairs.append(np.column_stack([first, first + gap]))
        return np.concatenate(pairs)


class _Walks(NamedTuple):
    """For each arm, the way along its chain."""

    first: Array  # the point nearest to the corner
    step: Array  # 1 or −1
    start: Array  # the chain's bounds
    end: Array
    length: Array  # in points


def find_arms(corners: Array, contours: Contours, arcs: Array, max_length: int) -> Arms:
    """Follow contours from (n, 2) corners, for at most `max_length` points.

    The affine arc length is ∫|det(p′, p − corner)|, and `arcs` are rising values of it.
    """
    # Each contour that passes a corner is followed both ways.
    corner, point = (indices.repeat(2) for indices in _nearest_passes(corners, contours))
    step = np.resize([1, -1], len(point))
    chain = contours.chains[point]
    start, end = contours.bounds[chain], contours.bounds[chain + 1]
    to_chains_end = np.where(step > 0, end - point, point - start + 1)
    available = np.where(contours.closed[chain], end - start, to_chains_end)
    walks = _Walks(point, step, start, end, np.minimum(available, max_length))
    straight = np.full((len(point), 2), np.nan)
    curved = np.full((len(point), len(arcs), 2), np.nan, np.float32)
    _walk(contours.points, corners[corner], walks, arcs, straight, curved)
    return Arms(corner, straight, curved)


def _nearest_passes(corners: Array, contours: Contours) -> tuple[Array, Array]:
    """For each corner and each chain within its reach: the corner, and the nearest point."""
    points_tree = KDTree(contours.points, balanced_tree=False)
    near = KDTree(corners).sparse_distance_matrix(points_tree, _REACH, output_type="ndarray")
    corner, point, distance = near["i"], near["j"], near["v"]
    corner_and_chain = corner * len(contours.closed) + contours.chains[point]
    order = np.lexsort((distance, corner_and_chain))
    _, first_of_each = np.unique(corner_and_chain[order], return_index=True)
    nearest = order[first_of_each]
    return corner[nearest], point[nearest]


@kernel
def _walk(
    points: Array, corners: Array, walks: _Walks, arcs: Array, straight: Array, curved: Array
) -> None:
    for arm in range(len(corners)):
        first, step = walks.first[arm], walks.step[arm]
        start, end = walks.start[arm], walks.end[arm]
        x = y = first_x = first_y = 0.0  # offsets from the corner
        arc = bulge = 0.0
        reached, bent = 0, False
        for walked in range(_ROUNDED, walks.length[arm]):
            point = start + (first - start + step * walked) % (end - start)
            last_x, last_y = x, y
            x, y = points[point, 0] - corners[arm, 0], points[point, 1] - corners[arm, 1]
            if walked == _ROUNDED:
                first_x, first_y = x, y
                continue

            swept = abs(last_x * y - last_y * x)  # this step's affine arc length
            arc += swept
            while reached < len(arcs) and arcs[reached] <= arc:
                back = (arc - arcs[reached]) / swept  # the share of the step that went too far
                curved[arm, reached, 0] = x + back * (last_x - x)
                curved[arm, reached, 1] = y + back * (last_y - y)
                reached += 1

            run, rise = x - first_x, y - first_y
            chord = math.sqrt(run * run + rise * rise)
            # Twice the area between the contour and its chord.
            bulge += (last_x - first_x) * rise - (last_y - first_y) * run
            bent |= abs(bulge) > 2 * _STRAIGHT * chord
            if not bent:
                # The chord's direction, at the length that reaches here from the corner.
                scale = math.sqrt(x * x + y * y) / chord
                straight[arm, 0], straight[arm, 1] = run * scale, rise * scale
        if not bent:
            for index in range(reached):
                curved[arm, index, 0] = np.nan
