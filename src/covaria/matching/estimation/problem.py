"""Matches in the form that the kernels take, and the room in which those work."""

from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.matching.estimation.models import Model

XA, YA, XB, YB = range(4)
ENTRIES = 9
RESIDUAL = ENTRIES
"""An equation holds a derivative for each entry of the matrix, and then its residual."""

_MOST_SAMPLE_EQUATIONS = 64


class Problem(NamedTuple):
    """Matches in normalised coordinates, and the model to fit to them."""

    family: int
    generators: Array
    points: Array  # (4, n): XA, YA, XB and YB
    maps: Array  # (n, 2, 2): the local affine maps, or (0, 2, 2)
    weights: Array  # (n,): about 1, and larger where the points are more exact
    pixels_a: float  # in one unit of the coordinates
    pixels_b: float
    threshold: float  # in pixels


class Room(NamedTuple):
    """Scratch space for one estimation."""

    squares: Array  # (n,): each match's squared error, in pixels
    equations: Array  # (10, at least 2n)
    normal: Array  # (10, 10): the sums of the equations' products
    directions: Array  # (generators, 9): how each moves the matrix
    system: Array  # a small symmetric matrix to be solved, in its upper left corner
    solution: Array  # (2, unknowns)
    trials: Array  # (3, 9): the models of the sample in hand

    @classmethod
    def of(cls, model: Model, count: int) -> "Room":
        """Return room for `count` matches."""
        unknowns = max(len(model.generators) // 2, ENTRIES)
        return cls(
            squares=np.empty(count),
            equations=np.empty((ENTRIES + 1, max(2 * count, _MOST_SAMPLE_EQUATIONS))),
            normal=np.empty((ENTRIES + 1, ENTRIES + 1)),
            directions=np.empty((unknowns, ENTRIES)),
            system=np.empty((unknowns, unknowns)),
            solution=np.empty((2, unknowns)),
            trials=np.empty((3, ENTRIES)),
        )
