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
        most = np.bincount(self.corner).max(initial=1)
        first = [np.flatnonzero(self.corner[gap:] == self.corner[:-gap]) for gap in range(1, most)]
        pairs = [np.column_stack([rows, rows + gap]) for gap, rows in enumerate(first, 1)]
        return np.concatenate([np.empty((0, 2), np.intp), *pairs])


def find_arms(corners: Array, contours: Contours, arcs: Array, max_length: int) -> Arms:
    """Follow contours from (n, 2) corners, for at most `max_length` points.

    The affine arc length is ∫|det(p′, p − corner)|, and `arcs` are rising values of it.
    """
    near = KDTree(corners).sparse_distance_matrix(
        KDTree(contours.points, balanced_tree=False), _REACH, output_type="ndarray"
    )
    chains = contours.chains[near["j"]]
    order = np.lexsort((near["v"], chains, near["i"]))
    _, first = np.unique((near["i"] * len(contours.closed) + chains)[order], return_index=True)
    nearest = order[first].repeat(2)
    corner, point, chain = near["i"][nearest], near["j"][nearest], chains[nearest]
    step = np.resize([1, -1], len(nearest))
    start, end = contours.bounds[chain], contours.bounds[chain + 1]
    available = np.where(step > 0, end - point, point - start + 1)
    available = np.where(contours.closed[chain], end - start, available)
    walks = np.column_stack([point, step, start, end, np.minimum(available, max_length)])
    straight = np.full((len(walks), 2), np.nan)
    curved = np.full((len(walks), len(arcs), 2), np.nan, np.float32)
    _walk(contours.points, corners[corner], walks, arcs, straight, curved)
    return Arms(corner, straight, curved)


@kernel
def _walk(
    points: Array, corners: Array, walks: Array, arcs: Array, straight: Array, curved: Array
) -> None:
    for arm in range(len(walks)):
        first, step, start, end = walks[arm, 0], walks[arm, 1], walks[arm, 2], walks[arm, 3]
        x = y = first_x = first_y = arc = bulge = 0.0
        reached, bent = 0, False
        for walked in range(_ROUNDED, walks[arm, 4]):
            point = start + (first - start + step * walked) % (end - start)
            last_x, last_y = x, y
            x, y = points[point, 0] - corners[arm, 0], points[point, 1] - corners[arm, 1]
            if walked == _ROUNDED:
                first_x, first_y = x, y
                continue
            swept = abs(last_x * y - last_y * x)
            arc += swept
            while reached < len(arcs) and arcs[reached] <= arc:
                back = (arc - arcs[reached]) / swept
                curved[arm, reached, 0] = x + back * (last_x - x)
                curved[arm, reached, 1] = y + back * (last_y - y)
                reached += 1
            run, rise = x - first_x, y - first_y
            chord = math.sqrt(run * run + rise * rise)
            # Twice the area between the contour and its chord.
            bulge += (last_x - first_x) * rise - (last_y - first_y) * run
            bent |= abs(bulge) > 2 * _STRAIGHT * chord
            if not bent:
                scale = math.sqrt(x * x + y * y) / chord
                straight[arm, 0], straight[arm, 1] = run * scale, rise * scale
        for index in range(0 if bent else reached):
            curved[arm, index, 0] = np.nan
