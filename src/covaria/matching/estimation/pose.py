"""From an essential matrix to the one of its four poses that has the scene ahead."""

import math

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel, subroutine
from covaria.matching.estimation.algebra import (
    Triple,
    applied,
    column,
    columns,
    cross,
    dot,
    scaled,
    set_column,
)
from covaria.matching.estimation.problem import XA, XB, YA, YB, Problem
from covaria.matching.estimation.residuals import agreement

_TRANSLATION = 3  # the last column of [R | t]


@kernel
def choose_pose(problem: Problem, essential: Array, squares: Array, pose: Array) -> float:
    """Write the pose [R | t], and return the agreement of the matches in front of both cameras.

    `squares` holds the errors under the matrix. Those of matches behind a camera become infinite.
    """
    most, chosen = -1, (1.0, 1.0)
    for twist in (1.0, -1.0):
        _write_pose(essential, twist, 1.0, pose)
        rotation, translation = columns(pose), column(pose, _TRANSLATION)
        ahead = behind = 0
        for at in range(len(squares)):
            if squares[at] < problem.threshold**2:
                is_ahead, is_behind = _sides(problem, rotation, translation, at)
                ahead += is_ahead
                behind += is_behind
        if max(ahead, behind) > most:  # Reversing t swaps ahead and behind.
            most, chosen = max(ahead, behind), (twist, 1.0 if ahead >= behind else -1.0)

    _write_pose(essential, chosen[0], chosen[1], pose)
    rotation, translation = columns(pose), column(pose, _TRANSLATION)
    for at in range(len(squares)):
        is_ahead, _ = _sides(problem, rotation, translation, at)
        squares[at] = squares[at] if is_ahead else math.inf
    return agreement(squares, len(squares), problem.threshold)


@subroutine
def _write_pose(essential: Array, twist: float, direction: float, pose: Array) -> None:
    """For E = [t]× R and |t| = 1, the cofactors of E are t tᵀ R, and [t]× E = (t tᵀ − I) R.

    So R is their difference, and t lies along any column of cofactors (Horn 1990).
    """
    first, second, third = entries = columns(essential)
    cofactors = cross(second, third), cross(third, first), cross(first, second)
    longest = cofactors[0]
    for cofactor in cofactors:
        longest = cofactor if dot(cofactor, cofactor) > dot(longest, longest) else longest
    translation = scaled(longest, twist / math.sqrt(dot(longest, longest)))
    for index in range(3):
        turned = cross(translation, entries[index])
        for row in range(3):
            pose[row, index] = cofactors[index][row] - turned[row]
    set_column(pose, _TRANSLATION, scaled(translation, direction))


@inline
def _sides(
    problem: Problem, rotation: tuple[Triple, Triple, Triple], translation: Triple, at: int
) -> tuple[bool, bool]:
    """Whether a match may lie ahead of both cameras, and whether behind both."""
    ray_a = applied(rotation, problem.points[XA, at], problem.points[YA, at])
    ray_b = problem.points[XB, at], problem.points[YB, at], 1.0
    # Crossing depth_b · ray_b = depth_a · ray_a + t with each ray gives the other's depth.
    parallax = cross(ray_a, ray_b)
    depth_a = dot(cross(ray_b, translation), parallax)
    depth_b = dot(cross(ray_a, translation), parallax)
    # Noise decides the sign of a depth where the rays are parallel within the threshold.
    parallel = dot(parallax, parallax) < (problem.threshold / problem.pixels_b) ** 2
    far = parallel & (dot(ray_a, ray_b) > 0)
    return far | ((depth_a > 0) & (depth_b > 0)), far | ((depth_a < 0) & (depth_b < 0))
