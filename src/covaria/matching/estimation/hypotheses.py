"""Models from small samples of matches. Each kernel tries a batch, and keeps its best.

An affine match says where a point goes, and where its surroundings go. So it enters as three
pairs of points: its centre, and two satellites that its map carries along. One match then
determines an affine map, two an essential matrix, and three a fundamental matrix.
"""

import math
from typing import Any, NamedTuple

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel, subroutine
from covaria.matching.estimation.algebra import (
    Triple,
    applied,
    column,
    columns,
    copy,
    cross,
    dot,
    null_vector,
    scaled,
    set_column,
)
from covaria.matching.estimation.fitting import along, step, sum_products
from covaria.matching.estimation.models import PLANAR
from covaria.matching.estimation.problem import ENTRIES, RESIDUAL, XA, XB, YA, YB, Problem, Room
from covaria.matching.estimation.residuals import agreement, measure, write_epipolar, write_planar

_SATELLITE_PIXELS = 10.0  # A map errs by a tenth, so at this distance it errs as a point does.
_MAP_TOLERANCE = 0.25  # of the distance over which a map predicts
_COMPANIONS = 5
_MOST_ESSENTIAL_STEPS = 8
_SETTLED = 1e-6  # a squared step, in radians


class Batch(NamedTuple):
    """Some samples, and how to judge their models."""

    samples: Array  # (hypotheses, matches in each): columns of the problem's points
    with_frames: bool
    starts: Array  # (hypotheses, 3): random directions
    count: int  # how many of the matches judge
    limit: float  # in pixels


@kernel
def best_planar(problem: Problem, batch: Batch, room: Room, best: Array) -> float:
    """Write the best similarity, affine map or homography, and return its agreement."""
    return _best_of(problem, batch, room, best, _planar)


@kernel
def best_fundamental(problem: Problem, batch: Batch, room: Room, best: Array) -> float:
    """Write the best fundamental matrix, and return its agreement."""
    return _best_of(problem, batch, room, best, _fundamental)


@kernel
def best_essential(problem: Problem, batch: Batch, room: Room, best: Array) -> float:
    """Write the best essential matrix, and return its agreement."""
    return _best_of(problem, batch, room, best, _essential)


@kernel
def best_with_plane(problem: Problem, batch: Batch, room: Room, best: Array) -> float:
    """As `best_fundamental`, from the homography in `room.moves[0]` and two matches off it."""
    return _best_of(problem, batch, room, best, _plane_and_parallax)


@inline
def _best_of(problem: Problem, batch: Batch, room: Room, best: Array, solver: Any) -> float:
    most = 0.0
    for index in range(len(batch.samples)):
        solver(problem, batch, index, room)
        measure(problem, room.trial, batch.count, room.squares)
        score = agreement(room.squares, batch.count, batch.limit)
        if score > most:
            most = score
            copy(room.trial, best)
    return most


@subroutine
def _planar(problem: Problem, batch: Batch, index: int, room: Room) -> None:
    """The equations are linear, so one step from the identity solves them."""
    sample = batch.samples[index]
    written = _write_sample(problem, sample, batch.with_frames, room.equations)
    if batch.with_frames:
        written = _write_companions(problem, sample[0], batch.count, room.equations, written)
    sum_products(room.equations, written, room.normal)
    set_column(room.trial, 0, (1.0, 0.0, 0.0))
    set_column(room.trial, 1, (0.0, 1.0, 0.0))
    set_column(room.trial, 2, (0.0, 0.0, 1.0))
    _algebraic_step(problem, room)


@subroutine
def _fundamental(problem: Problem, batch: Batch, index: int, room: Room) -> None:
    """The eight-point algorithm, and then the nearest matrix of rank two: F − (F e) eᵀ."""
    matrix, vector = room.trial, room.solution
    written = _write_sample(problem, batch.samples[index], batch.with_frames, room.equations)
    sum_products(room.equations, written, room.normal)
    null_vector(room.normal, ENTRIES, vector)
    for entry in range(ENTRIES):
        matrix[entry // 3, entry % 3] = vector[entry]
    for row in range(3):
        for other in range(3):
            room.system[row, other] = dot(column(matrix, row), column(matrix, other))
    null_vector(room.system, 3, vector)
    epipole = vector[0], vector[1], vector[2]
    for row in range(3):
        excess = dot((matrix[row, 0], matrix[row, 1], matrix[row, 2]), epipole)
        for other in range(3):
            matrix[row, other] -= excess * epipole[other]


@subroutine
def _essential(problem: Problem, batch: Batch, index: int, room: Room) -> None:
    """Descend from E = [t]× R, for a random t and the roll R that the sample shows.

    This finds one of the sample's few solutions, for less than it costs to find them all.
    """
    sample, points = batch.samples[index], problem.points
    written = _write_sample(problem, sample, batch.with_frames, room.equations)
    sum_products(room.equations, written, room.normal)
    xa, ya, xb, yb = _offsets(points, sample[0], sample[1])
    roll = math.atan2(xa * yb - ya * xb, xa * xb + ya * yb)
    start = batch.starts[index, 0], batch.starts[index, 1], batch.starts[index, 2]
    translation = scaled(start, 1 / math.sqrt(dot(start, start)))
    set_column(room.trial, 0, cross(translation, (math.cos(roll), math.sin(roll), 0.0)))
    set_column(room.trial, 1, cross(translation, (-math.sin(roll), math.cos(roll), 0.0)))
    set_column(room.trial, 2, cross(translation, (0.0, 0.0, 1.0)))
    for _ in range(_MOST_ESSENTIAL_STEPS):
        if _algebraic_step(problem, room) < _SETTLED:
            break


@subroutine
def _plane_and_parallax(problem: Problem, batch: Batch, index: int, room: Room) -> None:
    """Each match off the plane lies on a line through the epipole e, and F = [e]× H."""
    plane, sample = room.moves[0], batch.samples[index]
    first = _parallax_line(problem.points, plane, sample[0])
    second = _parallax_line(problem.points, plane, sample[1])
    epipole = cross(first, second)
    for other in range(3):
        set_column(room.trial, other, cross(epipole, column(plane, other)))


@inline
def _parallax_line(points: Array, plane: Array, at: int) -> Triple:
    on_plane = applied(columns(plane), points[XA, at], points[YA, at])
    return cross(on_plane, (points[XB, at], points[YB, at], 1.0))


@subroutine
def _algebraic_step(problem: Problem, room: Room) -> float:
    """A step on equations J whose residuals are J · m, for the trial's entries m."""
    for entry in range(ENTRIES):
        room.normal[RESIDUAL, entry] = along(room.normal[entry], room.trial)
    return step(problem, room.trial, room)


@subroutine
def _write_sample(problem: Problem, sample: Array, with_frames: bool, equations: Array) -> int:
    written = 0
    for at in sample:
        written = _write_pair(problem, at, 0.0, 0.0, equations, written)
        if with_frames:
            reach = _SATELLITE_PIXELS / problem.pixels_a
            written = _write_pair(problem, at, reach, 0.0, equations, written)
            written = _write_pair(problem, at, 0.0, reach, equations, written)
    return written


@subroutine
def _write_companions(
    problem: Problem, seed: int, count: int, equations: Array, written: int
) -> int:
    """Add some matches whose place and map the seed's map predicts. They steady its model."""
    maps = problem.maps
    size = (
        maps[seed, 0, 0] ** 2
        + maps[seed, 0, 1] ** 2
        + maps[seed, 1, 0] ** 2
        + maps[seed, 1, 1] ** 2
    )
    found = 0
    for turn in range(1, count):
        at = (seed + turn) % len(maps)
        xa, ya, xb, yb = _offsets(problem.points, seed, at)
        x, y = _mapped(maps, seed, xa, ya)
        if (x - xb) ** 2 + (y - yb) ** 2 >= _MAP_TOLERANCE**2 * (x * x + y * y):
            continue
        difference = 0.0
        for row in range(2):
            for index in range(2):
                difference += (maps[at, row, index] - maps[seed, row, index]) ** 2
        if difference < (2 * _MAP_TOLERANCE) ** 2 * size:  # Both maps err.
            written = _write_pair(problem, at, 0.0, 0.0, equations, written)
            found += 1
            if found == _COMPANIONS:
                break
    return written


@subroutine
def _write_pair(
    problem: Problem, at: int, right: float, down: float, equations: Array, written: int
) -> int:
    """Write the equations of a match's centre, or of the satellite at this offset in `a`."""
    points = problem.points
    x, y = _mapped(problem.maps, at, right, down) if right or down else (0.0, 0.0)
    xa, ya = points[XA, at] + right, points[YA, at] + down
    xb, yb = points[XB, at] + x, points[YB, at] + y
    if problem.family == PLANAR:
        write_planar(equations, written, xa, ya, xb, yb, 1.0)
        return written + 2
    write_epipolar(equations, written, xa, ya, xb, yb, 1.0)
    return written + 1


@inline
def _mapped(maps: Array, at: int, x: float, y: float) -> tuple[float, float]:
    return maps[at, 0, 0] * x + maps[at, 0, 1] * y, maps[at, 1, 0] * x + maps[at, 1, 1] * y


@inline
def _offsets(points: Array, start: int, end: int) -> tuple[float, float, float, float]:
    """From one match to another: x and y in `a`, and then in `b`."""
    return (
        points[XA, end] - points[XA, start],
        points[YA, end] - points[YA, start],
        points[XB, end] - points[XB, start],
        points[YB, end] - points[YB, start],
    )
