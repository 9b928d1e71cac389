"""Finds regions that nearly coincide with an earlier one."""

import math
from typing import NamedTuple

import numpy as np

from covaria.compiled.jit import inline, kernel
from covaria.features import Array

_CELL = 16


class Separation(NamedTuple):
    """Either difference alone makes two regions distinct; smaller ones add up."""

    offset: float  # between the centres, in radii
    scale: float  # the ratio of the radii, or a difference in shape that is as large


NEAR_COPIES = Separation(offset=0.3, scale=1.3)


def distinct_regions(
    frames: Array, image_size: tuple[int, int], separation: Separation = NEAR_COPIES
) -> Array:
    """Which frames differ from every earlier one that is kept. Centres lie in the image."""
    width, height = image_size
    newest = np.full((height // _CELL + 1, width // _CELL + 1), -1, np.int32)
    distinct = np.zeros(len(frames), np.bool_)
    previous = np.empty(len(frames), np.int32)
    _mark_distinct(np.array(frames, np.float64), separation, newest, previous, distinct)
    return distinct


@kernel
def _mark_distinct(
    frames: Array, separation: Separation, newest: Array, previous: Array, distinct: Array
) -> None:
    # Each grid cell holds a linked list of its kept regions: `newest`, then along `previous`.
    rows, columns = newest.shape
    for index in range(len(frames)):
        frame = frames[index]
        x, y = frame[0, 2], frame[1, 2]
        reach_x = separation.offset * math.sqrt(frame[0, 0] ** 2 + frame[0, 1] ** 2)
        reach_y = separation.offset * math.sqrt(frame[1, 0] ** 2 + frame[1, 1] ** 2)
        repeated = False
        for row in range(_cell(y - reach_y, rows), _cell(y + reach_y, rows) + 1):
            for column in range(_cell(x - reach_x, columns), _cell(x + reach_x, columns) + 1):
                other = newest[row, column]
                while other >= 0 and not repeated:
                    repeated = _coincide(frame, frames[other], separation)
                    other = previous[other]
        if not repeated:
            cell = _cell(y, rows), _cell(x, columns)
            distinct[index], previous[index], newest[cell] = True, newest[cell], index


@inline
def _cell(position: float, cells: int) -> int:
    return int(min(max(position / _CELL, 0.0), cells - 1.0))


@inline
def _coincide(first: Array, second: Array, separation: Separation) -> bool:
    # [B | t] is the second region, seen in the frame where the first is the unit disc.
    a, b, c, d = first[0, 0], first[0, 1], first[1, 0], first[1, 1]
    scale = 1 / (a * d - b * c)
    dx, dy = second[0, 2] - first[0, 2], second[1, 2] - first[1, 2]
    offset = ((d * dx - b * dy) ** 2 + (a * dy - c * dx) ** 2) * scale**2
    norm = 0.0
    for axis in range(2):
        x, y = second[0, axis], second[1, axis]
        norm += ((d * x - b * y) ** 2 + (a * y - c * x) ** 2) * scale**2
    area = (second[0, 0] * second[1, 1] - second[0, 1] * second[1, 0]) * scale
    # (‖B‖² + ‖B⁻¹‖²)/2 − 2 is 0 for one shape, and (s − 1/s)² for radii in the ratio s.
    shape = norm * (1 + 1 / area**2) / 2 - 2
    return (
        offset / separation.offset**2 + shape / (separation.scale - 1 / separation.scale) ** 2 < 1
    )
