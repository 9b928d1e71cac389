"""Where a maximum lies between pixels and levels: the top of a quadratic through its neighbours.

Maxima are noted in the blocks of a table, one in each lane, and then fitted a block at a time.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, subroutine
from covaria.compiled.vector import (
    LANES,
    Vector,
    absolute,
    bits,
    load,
    maximum,
    minimum,
    select,
    splat,
    square_root,
    store,
    trailing_zeros,
)
from covaria.imaging.octaves import SCALE_STEP

X, Y, SIGMA, RESPONSE, DRIFT = PEAK_COLUMNS = range(5)
"""The columns of an array of peaks."""

# A block's rows. First the 3 × 3 responses at a finer level, the maximum's own and a coarser one.
_NW, _NORTH, _NE, _WEST, _CENTRE, _EAST, _SW, _SOUTH, _SE = range(9)
_FINER, _OWN, _COARSER = 0, 9, 18
_CHANGE = _COARSER  # Once the levels are blended, these rows hold the change from level to level.
_PROFILE = 27  # Then the three values that choose the scale, from fine to coarse.
_COLUMN, _ROW, _STEP, _SCALE = range(30, 34)  # Then the place.
_DX, _DY, _HEIGHT, _DRIFT = range(34, 38)  # Then the results of the fit.

_BLOCK = (_DRIFT + 1) * LANES

_LOG_STEP = math.log(SCALE_STEP)
_LARGEST_DRIFT = 0.6  # in σ
_FLATTEST = 1e-6  # det H / (tr H)²: a flatter top is a ridge


def maxima_table(count: int) -> Array:
    """Room for `count` maxima."""
    return np.ones((count // LANES + 1) * _BLOCK, np.float32)


@inline
def _get(block: Array, row: int) -> Vector:
    return load(block, row * LANES)


@inline
def _set(block: Array, row: int, values: Vector) -> None:
    store(block, row * LANES, values)


@inline
def note_maximum(
    table: Array,
    index: int,
    responses: Array,
    levels: tuple[tuple[int, int, int], ...],
    x: int,
    profile: tuple[Any, Any, Any],
    place: tuple[int, int, float, float],
) -> None:
    """Note a maximum in column x of the middle one of three rows, at the middle of three levels.

    `levels` says where those rows start. `place` is the true column and row, the step and σ.
    """
    # The rows of a block lie a constant apart, so these stores need no arithmetic.
    noted = table[index // LANES * _BLOCK + index % LANES :]
    for level in range(3):
        for down in range(3):
            left = levels[level][down] + x - 1
            for across in range(3):
                # An unsigned index needs no test for wrapping around.
                noted[(level * 9 + down * 3 + across) * LANES] = responses[np.uintp(left + across)]
        noted[(_PROFILE + level) * LANES] = profile[level]
    noted[_COLUMN * LANES], noted[_ROW * LANES], noted[_STEP * LANES], noted[_SCALE * LANES] = place


class FitRules(NamedTuple):
    """How maxima are fitted, and which are kept."""

    reach: float  # how many levels away the peak over scale may lie
    least_roundness: float  # 4 det H / (tr H)², which is 0 on a ridge and 1 on a round top
    jointly: bool  # One quadratic in x, y and scale, rather than the scale and then the position.


@subroutine
def fit_maxima(table: Array, noted: int, rules: FitRules, peaks: Array, count: int) -> int:
    """Add rows to `count` peaks, as far as there is room, and return the new count."""
    for first in range(0, noted, LANES):
        block = table[first // LANES * _BLOCK :]
        if rules.jointly:
            kept = bits(_fit_jointly(block, rules))
        else:
            kept = bits(_fit_in_turn(block, rules))
        kept &= (1 << min(noted - first, LANES)) - 1  # Drop the lanes past the last maximum.
        while kept:
            if count < len(peaks):
                peak, fitted = peaks[count], block[trailing_zeros(kept) :]
                step = np.float64(fitted[_STEP * LANES])
                peak[X] = step * fitted[_COLUMN * LANES] + step * fitted[_DX * LANES]
                peak[Y] = step * fitted[_ROW * LANES] + step * fitted[_DY * LANES]
                peak[SIGMA] = fitted[_SCALE * LANES]
                peak[RESPONSE] = fitted[_HEIGHT * LANES]
                peak[DRIFT] = fitted[_DRIFT * LANES]
            count += 1
            kept &= kept - 1  # Clear the lowest bit.
    return count


@inline
def _fit_in_turn(block: Array, rules: FitRules) -> Vector:
    """Write the results of one vector of maxima, and say which are kept."""
    reach = rules.reach
    # The scale first. The parabola through f(−1), f(0) and f(1) peaks at
    # (f(1) − f(−1)) / 2(2f(0) − f(−1) − f(1)) levels.
    finer, coarser = _get(block, _PROFILE), _get(block, _PROFILE + 2)
    curvature = 2.0 * _get(block, _PROFILE + 1) - finer - coarser
    rise = select(curvature > 0.0, (coarser - finer) / maximum(2.0 * curvature, 1e-37), np.inf)
    within_reach = absolute(rise) <= reach
    rise = minimum(maximum(rise, -reach), reach)
    sigma = _get(block, _SCALE) * _exp(rise * _LOG_STEP)
    _set(block, _SCALE, sigma)

    # Then the position at that scale. Along a ridge the top is barely determined, and may lie
    # far outside the fit, so the step is cut to one pixel.
    _blend_levels(block, rise)
    inverse, roundness = _inverse_curvature(block, _OWN)
    dx, dy, gain = _newton_step(inverse, block, _OWN)
    damping = 1.0 / maximum(maximum(absolute(dx), absolute(dy)), 1.0)
    _set(block, _DX, dx * damping)
    _set(block, _DY, dy * damping)
    _set(block, _HEIGHT, _get(block, _OWN + _CENTRE) + gain * damping)

    drift_x, drift_y, _ = _newton_step(inverse, block, _CHANGE)
    _store_drift(block, drift_x, drift_y, roundness)
    return within_reach & (roundness >= rules.least_roundness)


@inline
def _fit_jointly(block: Array, rules: FitRules) -> Vector:
    """The same for the top of the Taylor expansion in x, y and scale (Brown and Lowe 2002)."""
    finer, coarser = _get(block, _PROFILE), _get(block, _PROFILE + 2)
    own = _get(block, _PROFILE + 1)
    _blend_levels(block, splat(0.0))
    inverse, roundness = _inverse_curvature(block, _OWN)
    dx, dy, gain = _newton_step(inverse, block, _OWN)
    drift_x, drift_y, drift_gain = _newton_step(inverse, block, _CHANGE)
    # At s levels up, the top over x and y lies at (dx, dy) + s · drift. Putting that into the
    # expansion leaves a parabola in s.
    change_x, change_y = _slope(block, _CHANGE)
    slope = 0.5 * (coarser - finer) + change_x * dx + change_y * dy
    curvature = 2.0 * own - finer - coarser - 2.0 * drift_gain
    rise = slope / select(absolute(curvature) > 1e-37, curvature, 1e-37)
    within_reach = absolute(rise) <= rules.reach
    rise = select(within_reach, rise, 0.0)
    dx, dy = dx + rise * drift_x, dy + rise * drift_y
    _set(block, _DX, dx)
    _set(block, _DY, dy)
    _set(block, _SCALE, _get(block, _SCALE) * _exp(rise * _LOG_STEP))
    _set(block, _HEIGHT, own + gain + 0.5 * slope * rise)
    _store_drift(block, drift_x, drift_y, roundness)
    within_reach &= maximum(absolute(dx), absolute(dy)) <= rules.reach
    return within_reach & (roundness >= rules.least_roundness)


@inline
def _store_drift(block: Array, dx: Vector, dy: Vector, roundness: Vector) -> None:
    """Note how far the top moves from one level to the next, in σ.

    The slope is 0 at the top of every level, so that is −H⁻¹ times the slope of their difference.
    """
    drift = square_root(dx * dx + dy * dy) * _get(block, _STEP) / _get(block, _SCALE)
    _set(block, _DRIFT, minimum(select(roundness > 0.0, drift, np.inf), _LARGEST_DRIFT))


@inline
def _blend_levels(block: Array, rise: Vector) -> None:
    """Move the own responses `rise` levels up their parabolas, as a maximum drifts with scale."""
    for at in range(9):
        finer, coarser = _get(block, _FINER + at), _get(block, _COARSER + at)
        own = _get(block, _OWN + at)
        change = 0.5 * (coarser - finer)
        bend = 0.5 * (coarser + finer) - own
        _set(block, _OWN + at, own + rise * (change + rise * bend))
        _set(block, _CHANGE + at, change)


@inline
def _inverse_curvature(block: Array, level: int) -> tuple[Vector, Vector]:
    """H⁻¹ of 3 × 3 values as xx, xy, yy, and the roundness 4 det / tr². Zeros if H is no cap."""
    centre = _get(block, level + _CENTRE)
    xx = (_get(block, level + _WEST) - centre) + (_get(block, level + _EAST) - centre)
    yy = (_get(block, level + _NORTH) - centre) + (_get(block, level + _SOUTH) - centre)
    along_top = _get(block, level + _NW) - _get(block, level + _NE)
    along_bottom = _get(block, level + _SW) - _get(block, level + _SE)
    xy = 0.25 * (along_top - along_bottom)
    # In units of the trace, so that no product of tiny responses underflows.
    unit = select((xx < 0.0) & (yy < 0.0), 1.0 / minimum(xx + yy, -1e-30), 0.0)
    xx, xy, yy = xx * unit, xy * unit, yy * unit
    determinant = xx * yy - xy * xy
    is_cap = determinant > _FLATTEST
    scale = select(is_cap, unit / maximum(determinant, _FLATTEST), 0.0)
    inverse = yy * scale, -1.0 * xy * scale, xx * scale
    return inverse, select(is_cap, 4.0 * determinant, 0.0)


@inline
def _newton_step(inverse: Vector, block: Array, level: int) -> tuple[Vector, Vector, Vector]:
    """−H⁻¹ times the slope of 3 × 3 values, and the height that this step gains."""
    slope_x, slope_y = _slope(block, level)
    xx, xy, yy = inverse
    dx = -1.0 * (xx * slope_x + xy * slope_y)
    dy = -1.0 * (xy * slope_x + yy * slope_y)
    return dx, dy, 0.5 * (slope_x * dx + slope_y * dy)


@inline
def _slope(block: Array, level: int) -> tuple[Vector, Vector]:
    along = 0.5 * (_get(block, level + _EAST) - _get(block, level + _WEST))
    return along, 0.5 * (_get(block, level + _SOUTH) - _get(block, level + _NORTH))


@inline
def _exp(x: Vector) -> Vector:
    """eˣ to five digits, for |x| up to 0.5."""
    return 1.0 + x * (1.0 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x / 120.0))))
