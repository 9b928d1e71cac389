"""Gauss–Newton steps along a model's generators."""

from covaria.arrays import Array
from covaria.compiled.jit import branching_kernel, inline, subroutine
from covaria.matching.estimation.algebra import (
    IDENTITY,
    ZEROS,
    Matrix,
    combined,
    factorise,
    inner,
    product,
    read,
    solve,
    write,
)
from covaria.matching.estimation.models import ESSENTIAL
from covaria.matching.estimation.problem import ENTRIES, RESIDUAL, Problem, Room
from covaria.matching.estimation.residuals import agreement, linearise, measure

_DAMPING = 1e-11  # Some generators move the matrix alike, or only scale it.
_SETTLED = 1e-14  # a squared step, in units in which an image is about 1 wide


@branching_kernel
def fit(problem: Problem, stored: Array, count: int, schedule: Array, room: Room) -> float:
    """Improve a (1, 9) matrix on the first `count` matches, and return its agreement with all.

    Each row of the schedule is one step's limit and spread, in pixels, as for `linearise`.
    """
    matrix = read(stored, 0)
    for index in range(len(schedule)):
        limit, spread = schedule[index, 0], schedule[index, 1]
        written = linearise(problem, matrix, count, limit, spread, room)
        if written == 0:
            break
        sum_products(room.equations, written, room.normal)
        matrix, length = step(problem, matrix, read(room.normal, RESIDUAL), room)
        if length < _SETTLED and limit == schedule[-1, 0]:
            break
    write(stored, 0, matrix)
    total = len(room.squares)
    measure(problem, matrix, total, room.squares)
    return agreement(room.squares, total, problem.threshold)


@subroutine
def sum_products(equations: Array, count: int, normal: Array) -> None:
    """Write JᵀJ, with Jᵀr in its last column."""
    for row in range(ENTRIES):
        for index in range(row, ENTRIES + 1):
            first, second = equations[row], equations[index]
            total = 0.0
            for at in range(count):
                total += first[at] * second[at]
            normal[row, index] = normal[index, row] = total


@subroutine
def step(problem: Problem, matrix: Matrix, gradient: Matrix, room: Room) -> tuple[Matrix, float]:
    """Return the matrix after one step, and the step's square, given Jᵀr and `room.normal`."""
    generators, amounts = problem.generators, room.solution[0]
    unknowns = len(generators) // 2
    # The normal equations over the generators: (Dᵀ JᵀJ D) δ = −Dᵀ Jᵀr, where Dₖ = Lₖ M + M Rₖ.
    for one in range(unknowns):
        left, right = read(generators, 2 * one), read(generators, 2 * one + 1)
        direction = combined(product(left, matrix), product(matrix, right), 1.0)
        write(room.directions, one, direction)
        amounts[one] = -inner(gradient, direction)
        curvature = times_normal(room.normal, direction)
        for other in range(one + 1):
            room.system[one, other] = inner(curvature, read(room.directions, other))
    factorise(room.system, unknowns, _DAMPING)
    solve(room.system, unknowns, amounts)

    left, right = ZEROS, ZEROS
    for one in range(unknowns):
        left = combined(left, read(generators, 2 * one), amounts[one])
        right = combined(right, read(generators, 2 * one + 1), amounts[one])
    turns = problem.family == ESSENTIAL
    moved = product(product(_factor(left, turns), matrix), _factor(right, turns))
    return moved, inner(left, left) + inner(right, right)


@inline
def times_normal(normal: Array, matrix: Matrix) -> Matrix:
    """Return JᵀJ · m, for a matrix's entries m."""
    total = ZEROS
    for row in range(3):
        for index in range(3):
            total = combined(total, read(normal, 3 * row + index), matrix[index][row])
    return total


@inline
def _factor(move: Matrix, is_turn: bool) -> Matrix:
    """I + X or, for a skew-symmetric X, Cayley's rotation I + (X + X² / 2) / (1 + ‖X‖² / 8)."""
    if not is_turn:
        return combined(IDENTITY, move, 1.0)
    return combined(
        IDENTITY, combined(move, product(move, move), 0.5), 1 / (1 + inner(move, move) / 8)
    )
