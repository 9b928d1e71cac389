"""Models from small samples of matches. Each kernel tries a batch, and keeps its best."""

import math
from typing import Any, NamedTuple

from covaria.arrays import Array
from covaria.compiled.jit import branching_kernel, inline, subroutine
from covaria.matching.estimation.algebra import (
    IDENTITY,
    Matrix,
    Triple,
    applied,
    cofactors,
    combined,
    cross,
    dot,
    factorise,
    inner,
    read,
    scaled,
    solve,
    write,
)
from covaria.matching.estimation.fitting import step, sum_products, times_normal
from covaria.matching.estimation.problem import ENTRIES, XA, XB, YA, YB, Problem, Room
from covaria.matching.estimation.residuals import agreement, measure
from covaria.matching.estimation.samples import offsets, write_sample

_MOST_ESSENTIAL_STEPS = 8
_SETTLED = 1e-4  # a squared step, in radians
_RIDGE = 1e-13  # of the trace: enough to make a singular matrix positive definite


class Batch(NamedTuple):
    """Some samples, and how to judge their models."""

    samples: Array  # (hypotheses, matches in each): columns of the problem's points
    with_frames: bool
    starts: Array  # (hypotheses, 3): random directions; for `best_with_plane`, its homography
    judges: int  # how many of the matches judge
    limit: float  # in pixels


@branching_kernel
def best_planar(problem: Problem, batch: Batch, room: Room, best: Array) -> float:
    """Write the best similarity, affine map or homography, and return its agreement."""
    return _best_of(problem, batch, room, best, _planar)


@branching_kernel
def best_fundamental(problem: Problem, batch: Batch, room: Room, best: Array) -> float:
    """Write the best fundamental matrix, and return its agreement."""
    return _best_of(problem, batch, room, best, _fundamental)


@branching_kernel
def best_essential(problem: Problem, batch: Batch, room: Room, best: Array) -> float:
    """Write the best essential matrix, and return its agreement."""
    return _best_of(problem, batch, room, best, _essential)


@branching_kernel
def best_with_plane(problem: Problem, batch: Batch, room: Room, best: Array) -> float:
    """As `best_fundamental`, from a homography and two matches off its plane."""
    return _best_of(problem, batch, room, best, _plane_and_parallax)


@inline
def _best_of(problem: Problem, batch: Batch, room: Room, best: Array, solver: Any) -> float:
    """A solver writes a sample's models into `room.trials`, and returns how many there are."""
    most = 0.0
    for index in range(len(batch.samples)):
        for trial in range(solver(problem, batch, index, room)):
            matrix = read(room.trials, trial)
            measure(problem, matrix, batch.judges, room.squares)
            score = agreement(room.squares, batch.judges, batch.limit)
            if score > most:
                most = score
                write(best, 0, matrix)
    return most


@inline
def _sum_sample(problem: Problem, batch: Batch, index: int, room: Room) -> None:
    """The sample's equations are J · m = 0 for the matrix's entries m. Write JᵀJ."""
    sample = batch.samples[index]
    written = write_sample(problem, sample, batch.with_frames, batch.judges, room.equations)
    sum_products(room.equations, written, room.normal)


@inline
def _planar(problem: Problem, batch: Batch, index: int, room: Room) -> int:
    """The equations are linear, so one step from the identity solves them."""
    _sum_sample(problem, batch, index, room)
    matrix, _ = step(problem, IDENTITY, times_normal(room.normal, IDENTITY), room)
    write(room.trials, 0, matrix)
    return 1


@inline
def _essential(problem: Problem, batch: Batch, index: int, room: Room) -> int:
    """Descend from E = [t]× R, for a random t and the roll R that the sample shows.

    This finds one of the sample's few solutions, for less than it costs to find them all.
    """
    _sum_sample(problem, batch, index, room)
    xa, ya, xb, yb = offsets(problem.points, batch.samples[index, 0], batch.samples[index, 1])
    roll = math.atan2(xa * yb - ya * xb, xa * xb + ya * yb)
    cos, sin = math.cos(roll), math.sin(roll)
    start = batch.starts[index, 0], batch.starts[index, 1], batch.starts[index, 2]
    t = scaled(start, 1 / math.sqrt(dot(start, start)))
    matrix = cross(t, (cos, sin, 0.0)), cross(t, (-sin, cos, 0.0)), cross(t, (0.0, 0.0, 1.0))
    for _ in range(_MOST_ESSENTIAL_STEPS):
        matrix, length = step(problem, matrix, times_normal(room.normal, matrix), room)
        if length < _SETTLED:
            break
    write(room.trials, 0, matrix)
    return 1


@inline
def _fundamental(problem: Problem, batch: Batch, index: int, room: Room) -> int:
    """The seven-point algorithm: the singular A + x B, for the two best solutions A and B."""
    _sum_sample(problem, batch, index, room)
    a, b = _two_null_vectors(room.normal, room.solution)
    # det(A + x B) = det A + x ⟨cof A, B⟩ + x² ⟨cof B, A⟩ + x³ det B, and ⟨cof M, M⟩ = 3 det M.
    of_a, of_b = cofactors(a), cofactors(b)
    leading = inner(of_b, b) / 3
    roots, count = _cubic_roots(
        inner(of_b, a) / leading, inner(of_a, b) / leading, inner(of_a, a) / 3 / leading
    )
    for root in range(count):
        write(room.trials, root, combined(a, b, roots[root]))
    return count


@subroutine
def _two_null_vectors(normal: Array, vectors: Array) -> tuple[Matrix, Matrix]:
    """The eigenvectors of the two least eigenvalues, or their plane, by inverse iteration."""
    factorise(normal, ENTRIES, _RIDGE)
    for entry in range(ENTRIES):  # starts that no regular pattern is normal to
        vectors[0, entry] = math.sqrt(entry + 2.0)
        vectors[1, entry] = (-1.1) ** entry
    for _ in range(2):
        solve(normal, ENTRIES, vectors[0])
        solve(normal, ENTRIES, vectors[1])
        first, second = read(vectors, 0), read(vectors, 1)
        write(vectors, 1, combined(second, first, -inner(first, second) / inner(first, first)))
    first, second = read(vectors, 0), read(vectors, 1)
    return _unit(first), _unit(second)


@inline
def _unit(matrix: Matrix) -> Matrix:
    factor = 1 / math.sqrt(inner(matrix, matrix))
    return scaled(matrix[0], factor), scaled(matrix[1], factor), scaled(matrix[2], factor)


@subroutine
def _cubic_roots(a: float, b: float, c: float) -> tuple[Triple, int]:
    """The real roots of x³ + a x² + b x + c, and their number: Cardano's one, or Viète's three."""
    q = (a * a - 3 * b) / 9
    r = (2 * a**3 - 9 * a * b + 27 * c) / 54
    if not r * r < q**3:
        u = -math.copysign((abs(r) + math.sqrt(r * r - q**3)) ** (1 / 3), r)
        return (u + q / u - a / 3, 0.0, 0.0), 1
    angle = math.acos(r / math.sqrt(q**3)) / 3
    radius, third = -2 * math.sqrt(q), 2 * math.pi / 3
    return (
        radius * math.cos(angle) - a / 3,
        radius * math.cos(angle + third) - a / 3,
        radius * math.cos(angle - third) - a / 3,
    ), 3


@inline
def _plane_and_parallax(problem: Problem, batch: Batch, index: int, room: Room) -> int:
    """Each match off the plane lies on a line through the epipole e, and F = [e]× H."""
    plane = read(batch.starts, 0)
    first = _parallax_line(problem.points, plane, batch.samples[index, 0])
    second = _parallax_line(problem.points, plane, batch.samples[index, 1])
    e = cross(first, second)
    write(room.trials, 0, _unit((cross(e, plane[0]), cross(e, plane[1]), cross(e, plane[2]))))
    return 1


@inline
def _parallax_line(points: Array, plane: Matrix, at: int) -> Triple:
    on_plane = applied(plane, (points[XA, at], points[YA, at], 1.0))
    return cross(on_plane, (points[XB, at], points[YB, at], 1.0))
