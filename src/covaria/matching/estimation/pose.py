"""From an essential matrix to the one of its four poses that has the scene ahead."""

import math

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel, subroutine
from covaria.matching.estimation.algebra import (
    Matrix,
    Triple,
    applied,
    cofactors,
    combined,
    cross,
    dot,
    read,
    scaled,
)
from covaria.matching.estimation.problem import XA, XB, YA, YB, Problem
from covaria.matching.estimation.residuals import agreement


@kernel
def choose_pose(problem: Problem, essential: Array, squares: Array) -> tuple[Matrix, Triple, float]:
    """Return R, t, and the agreement of the matches that lie ahead of both cameras.

    `squares` holds the errors under the matrix. Those of the other matches become infinite.
    """
    matrix = read(essential, 0)
    most, twist, direction = -1, 1.0, 1.0
    for sign in (1.0, -1.0):
        rotation, translation = _pose(matrix, sign)
        ahead = behind = 0
        for at in range(len(squares)):
            is_ahead, is_behind = _sides(problem, rotation, translation, at)
            is_inlier = squares[at] < problem.threshold**2
            ahead += is_inlier & is_ahead
            behind += is_inlier & is_behind
        if max(ahead, behind) > most:
            most, twist = max(ahead, behind), sign
            direction = 1.0 if ahead >= behind else -1.0  # Reversing t swaps the two.

    rotation, translation = _pose(matrix, twist)
    translation = scaled(translation, direction)
    for at in range(len(squares)):
        is_ahead, _ = _sides(problem, rotation, translation, at)
        squares[at] = squares[at] if is_ahead else math.inf
    return rotation, translation, agreement(squares, len(squares), problem.threshold)


@subroutine
def _pose(essential: Matrix, sign: float) -> tuple[Matrix, Triple]:
    """For E = [t]× R and |t| = 1, the cofactors of E are t tᵀ R, and [t]× E = (t tᵀ − I) R.

    So R is their difference, and ±t lies along any column of cofactors (Horn 1990).
    """
    along_t = cofactors(essential)
    longest = along_t[0]
    for one in along_t:
        longest = one if dot(one, one) > dot(longest, longest) else longest
    t = scaled(longest, sign / math.sqrt(dot(longest, longest)))
    crossed = cross(t, essential[0]), cross(t, essential[1]), cross(t, essential[2])
    return combined(along_t, crossed, -1.0), t


@inline
def _sides(problem: Problem, rotation: Matrix, translation: Triple, at: int) -> tuple[bool, bool]:
    """Whether a match may lie ahead of both cameras, and whether behind both."""
    ray_a = applied(rotation, (problem.points[XA, at], problem.points[YA, at], 1.0))
    ray_b = problem.points[XB, at], problem.points[YB, at], 1.0
    # Crossing depth_b · ray_b = depth_a · ray_a + t with each ray gives the other's depth.
    parallax = cross(ray_a, ray_b)
    depth_a = dot(cross(ray_b, translation), parallax)
    depth_b = dot(cross(ray_a, translation), parallax)
    # Noise decides the sign of a depth where the rays are parallel within the threshold.
    parallel = dot(parallax, parallax) < (problem.threshold / problem.pixels_b) ** 2
    far = parallel & (dot(ray_a, ray_b) > 0)
    return far | ((depth_a > 0) & (depth_b > 0)), far | ((depth_a < 0) & (depth_b < 0))
