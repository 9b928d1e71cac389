"""Gauss–Newton steps along a model's generators."""

from covaria.arrays import Array
from covaria.compiled.jit import kernel, subroutine
from covaria.matching.estimation.algebra import factorise, multiply, solve
from covaria.matching.estimation.models import ESSENTIAL, LEFT, RIGHT
from covaria.matching.estimation.problem import ENTRIES, RESIDUAL, Problem, Room
from covaria.matching.estimation.residuals import agreement, linearise, measure

_DAMPING = 1e-11  # Some generators move the matrix alike, or only scale it.
_SETTLED = 1e-14  # a squared step, in units in which an image is about 1 wide


@kernel
def fit(problem: Problem, matrix: Array, count: int, schedule: Array, room: Room) -> float:
    """Improve a matrix on the first `count` matches, and return its agreement with all.

    Each row of the schedule is one step's limit and spread, in pixels, as for `linearise`.
    """
    for index in range(len(schedule)):
        limit, spread = schedule[index, 0], schedule[index, 1]
        written = linearise(problem, matrix, count, limit, spread, room)
        if written == 0:
            break
        sum_products(room.equations, written, room.normal)
        if step(problem, matrix, room) < _SETTLED and limit == schedule[-1, 0]:
            break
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
def step(problem: Problem, matrix: Array, room: Room) -> float:
    """Move the matrix to the least of `room.normal`'s quadratic. Returns the squared step."""
    generators, directions, amounts = problem.generators, room.directions, room.solution
    unknowns = len(generators)
    # The normal equations over the generators: (Dᵀ JᵀJ D) δ = −Dᵀ Jᵀr, where Dₖ = Lₖ M + M Rₖ.
    for one in range(unknowns):
        multiply(generators[one, LEFT], matrix, directions[one])
        multiply(matrix, generators[one, RIGHT], room.product)
        for row in range(3):
            for index in range(3):
                directions[one, row, index] += room.product[row, index]
        amounts[one] = -along(room.normal[RESIDUAL], directions[one])
        for entry in range(ENTRIES):
            room.product[entry // 3, entry % 3] = along(room.normal[entry], directions[one])
        for other in range(one + 1):
            room.system[one, other] = _inner(room.product, directions[other])
    factorise(room.system, unknowns, _DAMPING)
    solve(room.system, unknowns, amounts)

    length = _move_factor(problem, LEFT, room) + _move_factor(problem, RIGHT, room)
    multiply(room.moves[LEFT], matrix, room.product)
    multiply(room.product, room.moves[RIGHT], matrix)
    return length


@subroutine
def along(values: Array, matrix: Array) -> float:
    """Return the dot product of nine values with a matrix's entries, row by row."""
    total = 0.0
    for row in range(3):
        for index in range(3):
            total += values[3 * row + index] * matrix[row, index]
    return total


@subroutine
def _inner(a: Array, b: Array) -> float:
    total = 0.0
    for row in range(3):
        for index in range(3):
            total += a[row, index] * b[row, index]
    return total


@subroutine
def _move_factor(problem: Problem, side: int, room: Room) -> float:
    """Write I + X for X = Σ δₖ Gₖ, or the rotation that is nearly so. Returns ‖X‖²."""
    move = room.moves[side]
    for row in range(3):
        for index in range(3):
            total = 0.0
            for one in range(len(problem.generators)):
                total += room.solution[one] * problem.generators[one, side, row, index]
            move[row, index] = total
    length = _inner(move, move)
    if problem.family == ESSENTIAL:
        # Cayley's map of a skew-symmetric X: I + (X + X² / 2) / (1 + ‖X‖² / 8).
        multiply(move, move, room.product)
        for row in range(3):
            for index in range(3):
                moved = move[row, index] + room.product[row, index] / 2
                move[row, index] = moved / (1 + length / 8)
    for row in range(3):
        move[row, row] += 1
    return length
