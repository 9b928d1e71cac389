"""Small matrices inside kernels, which can neither allocate nor call LAPACK."""

import math
from typing import TypeAlias

from covaria.arrays import Array
from covaria.compiled.jit import inline, subroutine

Triple: TypeAlias = tuple[float, float, float]

_INVERSE_ITERATIONS = 4
_RIDGE = 1e-13  # of the trace: enough to make a singular matrix positive definite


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
def column(matrix: Array, index: int) -> Triple:
    """Return one column of a 3 × 3 matrix."""
    return matrix[0, index], matrix[1, index], matrix[2, index]


@inline
def columns(matrix: Array) -> tuple[Triple, Triple, Triple]:
    """Return a 3 × 3 matrix as values, which a loop can keep in registers."""
    return column(matrix, 0), column(matrix, 1), column(matrix, 2)


@inline
def applied(matrix: tuple[Triple, Triple, Triple], x: float, y: float) -> Triple:
    """Return M · (x, y, 1), for the `columns` of M."""
    first, second, third = matrix
    return (
        first[0] * x + second[0] * y + third[0],
        first[1] * x + second[1] * y + third[1],
        first[2] * x + second[2] * y + third[2],
    )


@inline
def set_column(matrix: Array, index: int, values: Triple) -> None:
    """Write one column of a 3 × 3 matrix."""
    matrix[0, index] = values[0]
    matrix[1, index] = values[1]
    matrix[2, index] = values[2]


@subroutine
def copy(source: Array, target: Array) -> None:
    """Copy a 3 × 3 matrix."""
    for index in range(3):
        set_column(target, index, column(source, index))


@subroutine
def multiply(a: Array, b: Array, product: Array) -> None:
    """Write a · b of 3 × 3 matrices into a third."""
    for row in range(3):
        for index in range(3):
            product[row, index] = dot((a[row, 0], a[row, 1], a[row, 2]), column(b, index))


@subroutine
def factorise(system: Array, size: int, ridge: float) -> None:
    """Replace a lower triangle by Cholesky's factor, after adding `ridge` times the trace."""
    trace = 0.0
    for row in range(size):
        trace += system[row, row]
    for row in range(size):
        system[row, row] += ridge * trace
        for index in range(row + 1):
            rest = system[row, index]
            for earlier in range(index):
                rest -= system[row, earlier] * system[index, earlier]
            system[row, index] = math.sqrt(rest) if index == row else rest / system[index, index]


@subroutine
def solve(factor: Array, size: int, values: Array) -> None:
    """Replace b by the x with L Lᵀ x = b."""
    for row in range(size):
        for earlier in range(row):
            values[row] -= factor[row, earlier] * values[earlier]
        values[row] /= factor[row, row]
    for row in range(size - 1, -1, -1):
        for later in range(row + 1, size):
            values[row] -= factor[later, row] * values[later]
        values[row] /= factor[row, row]


@subroutine
def null_vector(system: Array, size: int, vector: Array) -> None:
    """Write the unit eigenvector of the least eigenvalue, found by inverse iteration."""
    factorise(system, size, _RIDGE)
    for index in range(size):
        vector[index] = math.sqrt(index + 2.0)  # a start that no regular pattern is normal to
    for _ in range(_INVERSE_ITERATIONS):
        solve(system, size, vector)
        square = 0.0
        for index in range(size):
            square += vector[index] * vector[index]
        for index in range(size):
            vector[index] /= math.sqrt(square)
