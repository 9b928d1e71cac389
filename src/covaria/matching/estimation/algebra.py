"""Small matrices inside kernels, which can neither allocate nor call LAPACK."""

import math

from covaria.arrays import Array
from covaria.compiled.jit import inline, subroutine

type Triple = tuple[float, float, float]
type Matrix = tuple[Triple, Triple, Triple]
"""The columns of a 3 × 3 matrix as values, which stay in registers."""

IDENTITY = (1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0)
ZEROS = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), (0.0, 0.0, 0.0)


@inline
def dot(a: Triple, b: Triple) -> float:
    """Return a · b."""
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def cross(a: Triple, b: Triple) -> Triple:
    """Return a × b."""
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def scaled(vector: Triple, factor: float) -> Triple:
    """Return factor · vector."""
    return factor * vector[0], factor * vector[1], factor * vector[2]


@inline
def added(a: Triple, b: Triple, factor: float) -> Triple:
    """Return a + factor · b."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@inline
def applied(matrix: Matrix, vector: Triple) -> Triple:
    """Return M · v."""
    first, second, third = matrix
    x, y, z = vector
    return (
        first[0] * x + second[0] * y + third[0] * z,
        first[1] * x + second[1] * y + third[1] * z,
        first[2] * x + second[2] * y + third[2] * z,
    )


@inline
def product(a: Matrix, b: Matrix) -> Matrix:
    """Return A · B."""
    return applied(a, b[0]), applied(a, b[1]), applied(a, b[2])


@inline
def combined(a: Matrix, b: Matrix, factor: float) -> Matrix:
    """Return A + factor · B."""
    return added(a[0], b[0], factor), added(a[1], b[1], factor), added(a[2], b[2], factor)


@inline
def inner(a: Matrix, b: Matrix) -> float:
    """Return the sum of the entries' products."""
    return dot(a[0], b[0]) + dot(a[1], b[1]) + dot(a[2], b[2])


@inline
def cofactors(matrix: Matrix) -> Matrix:
    """Return det M · M⁻ᵀ."""
    first, second, third = matrix
    return cross(second, third), cross(third, first), cross(first, second)


@inline
def read(rows: Array, at: int) -> Matrix:
    """Return the matrix whose entries begin a row of an array, row by row."""
    return (
        (rows[at, 0], rows[at, 3], rows[at, 6]),
        (rows[at, 1], rows[at, 4], rows[at, 7]),
        (rows[at, 2], rows[at, 5], rows[at, 8]),
    )


@inline
def write(rows: Array, at: int, matrix: Matrix) -> None:
    """Store a matrix for `read`."""
    rows[at, 0], rows[at, 3], rows[at, 6] = matrix[0]
    rows[at, 1], rows[at, 4], rows[at, 7] = matrix[1]
    rows[at, 2], rows[at, 5], rows[at, 8] = matrix[2]


@subroutine
def factorise(system: Array, size: int, ridge: float) -> None:
    """Replace a lower triangle by Cholesky's factor L, after adding `ridge` times the trace.

    The diagonal holds the reciprocals of L's, which spares all later divisions.
    """
    trace = 0.0
    for row in range(size):
        trace += system[row, row]
    for row in range(size):
        system[row, row] += ridge * trace
    for pivot in range(size):
        reciprocal = 1 / math.sqrt(system[pivot, pivot])
        system[pivot, pivot] = reciprocal
        for row in range(pivot + 1, size):
            system[row, pivot] *= reciprocal
            for index in range(pivot + 1, row + 1):
                system[row, index] -= system[row, pivot] * system[index, pivot]


@subroutine
def solve(factor: Array, size: int, values: Array) -> None:
    """Replace b by the x with L Lᵀ x = b."""
    for pivot in range(size):
        values[pivot] *= factor[pivot, pivot]
        for row in range(pivot + 1, size):
            values[row] -= factor[row, pivot] * values[pivot]
    for pivot in range(size - 1, -1, -1):
        values[pivot] *= factor[pivot, pivot]
        for row in range(pivot):
            values[row] -= factor[pivot, row] * values[pivot]
