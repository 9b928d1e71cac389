"""How far each match lies from a model, and the equations that would bring it nearer.

For a planar model the error is the distance in `b` from the mapped point. For an epipolar one it
is √2 times Sampson's distance, which equals the distance from the line where both views have one
scale, and treats the two views alike where they do not.
"""

import math

from covaria.arrays import Array
from covaria.compiled.jit import inline, subroutine
from covaria.matching.estimation.algebra import Matrix, Triple, applied, cross, dot
from covaria.matching.estimation.models import PLANAR
from covaria.matching.estimation.problem import RESIDUAL, XA, XB, YA, YB, Problem, Room

# A map that folds the image over, or shrinks it to a dot, would agree with many wrong matches.
_LARGEST_AREA_CHANGE = 1e3
_KERNEL_WIDTH = 1 / 2  # of the limit


@subroutine
def measure(problem: Problem, matrix: Matrix, count: int, squares: Array) -> None:
    """Write the squared errors of the first `count` matches."""
    points = problem.points
    if problem.family == PLANAR:
        determinant = dot(matrix[0], cross(matrix[1], matrix[2]))
        in_pixels = determinant * (problem.pixels_b / problem.pixels_a) ** 2
        for at in range(count):
            x, y, w = applied(matrix, (points[XA, at], points[YA, at], 1.0))
            scale = 1 / w
            square = (x * scale - points[XB, at]) ** 2 + (y * scale - points[YB, at]) ** 2
            area_change = in_pixels * scale**3  # the determinant of the map's Jacobian
            plausible = (area_change < _LARGEST_AREA_CHANGE) & (
                area_change * _LARGEST_AREA_CHANGE > 1
            )
            squares[at] = square * problem.pixels_b**2 if plausible else math.inf
    else:
        for at in range(count):
            value, slope, _, _ = _epipolar_terms(problem, matrix, at)
            squares[at] = 2 * value * value / slope


@subroutine
def agreement(squares: Array, count: int, limit: float) -> float:
    """Return a soft count of the matches within `limit`: 1 for an exact one, 0 from the limit on.

    This is Geman and McClure's kernel. Unlike a truncated square, it still tells two models apart
    whose errors are both far below the limit.
    """
    width = (_KERNEL_WIDTH * limit) ** 2
    at_limit = width / (width + limit * limit)
    total = 0.0
    for at in range(count):
        share = width / (width + squares[at]) - at_limit
        total += share if share > 0 else 0.0  # NaN counts as 0 too.
    return total / (1 - at_limit)


@subroutine
def linearise(
    problem: Problem, matrix: Matrix, count: int, limit: float, spread: float, room: Room
) -> int:
    """Write the weighted equations of the matches within `limit`, and return how many there are.

    A match with the error e weighs 1 / (1 + e² / spread²), as under Cauchy's distribution.
    """
    points = problem.points
    measure(problem, matrix, count, room.squares)
    written = 0
    for at in range(count):
        if not room.squares[at] < limit * limit:
            continue
        weight = problem.weights[at]
        root_weight = math.sqrt(weight / (1 + weight * room.squares[at] / spread**2))
        xa, ya, xb, yb = points[XA, at], points[YA, at], points[XB, at], points[YB, at]
        if problem.family == PLANAR:
            x, y, w = applied(matrix, (xa, ya, 1.0))
            write_planar(room.equations, written, xa, ya, x / w, y / w, root_weight / w)
            room.equations[RESIDUAL, written] = root_weight * (x / w - xb)
            room.equations[RESIDUAL, written + 1] = root_weight * (y / w - yb)
            written += 2
        else:
            value, slope, line_a, line_b = _epipolar_terms(problem, matrix, at)
            # The derivative of Sampson's distance is that of bᵀ F a at the nearest exact pair.
            shift_a = value / (slope * problem.pixels_a**2)
            shift_b = value / (slope * problem.pixels_b**2)
            xa, ya = xa - shift_a * line_a[0], ya - shift_a * line_a[1]
            xb, yb = xb - shift_b * line_b[0], yb - shift_b * line_b[1]
            scale = root_weight / math.sqrt(slope)
            write_epipolar(room.equations, written, xa, ya, xb, yb, scale)
            room.equations[RESIDUAL, written] = scale * value
            written += 1
    return written


@inline
def write_planar(
    equations: Array, at: int, xa: float, ya: float, xb: float, yb: float, scale: float
) -> None:
    """Write the two equations h₁ · a − xb (h₃ · a) and h₂ · a − yb (h₃ · a), for H's rows hᵢ."""
    for index, part in enumerate((scale * xa, scale * ya, scale)):
        equations[index, at], equations[index, at + 1] = part, 0.0
        equations[3 + index, at], equations[3 + index, at + 1] = 0.0, part
        equations[6 + index, at], equations[6 + index, at + 1] = -xb * part, -yb * part


@inline
def write_epipolar(
    equations: Array, at: int, xa: float, ya: float, xb: float, yb: float, scale: float
) -> None:
    """Write the equation bᵀ F a."""
    for index, part in enumerate((scale * xa, scale * ya, scale)):
        equations[index, at] = xb * part
        equations[3 + index, at] = yb * part
        equations[6 + index, at] = part


@inline
def _epipolar_terms(
    problem: Problem, matrix: Matrix, at: int
) -> tuple[float, float, tuple[float, float], Triple]:
    """bᵀ F a, the square of its gradient over both points' pixels, and the two epipolar lines."""
    points = problem.points
    b = points[XB, at], points[YB, at], 1.0
    line_b = applied(matrix, (points[XA, at], points[YA, at], 1.0))
    line_a = dot(matrix[0], b), dot(matrix[1], b)
    slope_a = (line_a[0] ** 2 + line_a[1] ** 2) * (1 / problem.pixels_a**2)
    slope_b = (line_b[0] ** 2 + line_b[1] ** 2) * (1 / problem.pixels_b**2)
    return dot(line_b, b), slope_a + slope_b, line_a, line_b
