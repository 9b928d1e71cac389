"""The five models. Each is a 3 × 3 matrix M, and the ways in which M may move.

A step is M ← (I + Σ δₖ Lₖ) · M · (I + Σ δₖ Rₖ), for the model's generators (Lₖ, Rₖ). Products
keep a similarity a similarity and a rank of two at two, and rotations on both sides keep an
essential matrix essential. So one Gauss–Newton routine fits every model, with no projection.
"""

from typing import NamedTuple

import numpy as np

from covaria.arrays import Array

PLANAR, FUNDAMENTAL, ESSENTIAL = range(3)


class Model(NamedTuple):
    """What the estimator needs to know of a model."""

    family: int
    generators: Array  # (2k, 9): L₀, R₀, L₁, R₁ and so on
    points_needed: int  # for a hypothesis from points alone
    frames_needed: int  # for one from affine matches


def _generators(left: list[Array], right: list[Array]) -> Array:
    still = np.zeros((3, 3))
    return np.array([(one, still) for one in left] + [(still, one) for one in right]).reshape(-1, 9)


_ENTRIES = list(np.eye(9).reshape(9, 3, 3))  # one for each entry, row by row
_TURNS = [np.cross(np.eye(3), axis) for axis in np.eye(3)]  # about x, y and z
_SIMILARITY = [np.diag([1.0, 1.0, 0.0]), _TURNS[2], _ENTRIES[2], _ENTRIES[5]]

MODELS = {
    "similarity": Model(PLANAR, _generators(_SIMILARITY, []), 2, 1),
    "affine": Model(PLANAR, _generators(_ENTRIES[:6], []), 3, 1),
    "homography": Model(PLANAR, _generators(_ENTRIES[:8], []), 4, 1),
    "fundamental": Model(FUNDAMENTAL, _generators(_TURNS, _ENTRIES), 7, 3),
    "essential": Model(ESSENTIAL, _generators(_TURNS, _TURNS), 5, 2),
}
