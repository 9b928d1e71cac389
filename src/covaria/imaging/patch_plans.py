"""How each patch is to be sampled: from which level, with how many taps, and with which stencil.

A patch should show its region with the same blur in every direction, while the scale space is
blurred evenly in the image. So a plan takes the level that suits the region's short axis,
averages several taps along the long axis where that level would alias, and makes up the blur
that is still missing with a 3 × 3 stencil in the patch.

A plan is a long chain of roots and divisions, so a vector of patches is planned at once.
"""

import math
from typing import Any

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, subroutine
from covaria.compiled.vector import (
    Vector,
    absolute,
    bits,
    floor,
    load,
    maximum,
    minimum,
    select,
    splat,
    square_root,
    store,
)

type Affine = tuple[float, float, float, float, float, float]
"""a, b, x, c, d, y of the frame [[a, b, x], [c, d, y]]."""

PLANS_AT_ONCE = 64

_FIELDS = [
    *("a", "b", "x", "c", "d", "y"),  # the frame, which `plan` takes to the level's pixels
    "level",
    *("taps", "tap_x", "tap_y"),  # their number, and the step from one to the next
    *("reach_x", "reach_y"),  # from the centre to the farthest tap
    *("centre", "sideways", "upwards", "falling", "rising"),  # the stencil's weights
]
PLANS = np.dtype([(field, np.float32, PLANS_AT_ONCE) for field in _FIELDS])
"""A record whose fields hold one number for each of some patches."""

_WIDEST_TAP_SPACING = 3.0  # in units of the level's blur; wider taps alias
_MOST_TAPS = 8
_LEAST_STEP = 1e-9  # px; lanes without a frame hold zeros
_MOST_STENCIL_VARIANCE = 0.5  # beyond this, three taps no longer smooth
_BILINEAR_VARIANCE = 1 / 6  # of the triangle that linear interpolation convolves with, in pixels²


@inline
def enter_frame(plans: Any, at: int, frame: Affine) -> None:
    """Write a frame whose A is the step in the image from one sample to the next."""
    plans["a"][at], plans["b"][at], plans["x"][at] = frame[0], frame[1], frame[2]
    plans["c"][at], plans["d"][at], plans["y"][at] = frame[3], frame[4], frame[5]


@subroutine
def plan(plans: Any, at: int, levels: Array, size: int, blur: float) -> None:
    """Complete a vector of plans whose frames were entered, for a patch's size and blur."""
    a, b, x = load(plans["a"], at), load(plans["b"], at), load(plans["x"], at)
    c, d, y = load(plans["c"], at), load(plans["d"], at), load(plans["y"], at)
    long, short, u, v = _axes(a, b, c, d)
    blur_for_most_taps = long * (1 / (_MOST_TAPS * _WIDEST_TAP_SPACING))
    level, step, sigma = _coarsest_level(levels, maximum(blur * short, blur_for_most_taps))
    variance = sigma * sigma + _BILINEAR_VARIANCE * step * step  # in image pixels²
    taps = floor(minimum(long / (_WIDEST_TAP_SPACING * square_root(variance)) + 1.0, _MOST_TAPS))
    store(plans["level"], at, level)
    store(plans["taps"], at, taps)

    a, b, x, c, d, y = a / step, b / step, x / step, c / step, d / step, y / step
    store(plans["a"], at, a)
    store(plans["b"], at, b)
    store(plans["x"], at, x)
    store(plans["c"], at, c)
    store(plans["d"], at, d)
    store(plans["y"], at, y)
    share = 1.0 / taps  # The taps divide one sample evenly.
    store(plans["tap_x"], at, share * (a * u + b * v))
    store(plans["tap_y"], at, share * (c * u + d * v))
    half_side = size / 2 + 1  # with the stencil's border
    store(plans["reach_x"], at, half_side * (absolute(a) + absolute(b)))
    store(plans["reach_y"], at, half_side * (absolute(c) + absolute(d)))

    taps_variance = (1.0 - share * share) * (1 / 12)  # of equal weights, in samples²
    along = _missing_variance(blur, variance / (long * long) + taps_variance)
    across = _missing_variance(blur, variance / (short * short))
    # The stencil's covariance is across · I + (along − across) · (u, v)(u, v)ᵀ.
    excess = along - across
    xx, xy, yy = across + excess * u * u, excess * u * v, across + excess * v * v
    # [xx/2, 1 − xx, xx/2] times the same for yy, with xy/4 moved between the two diagonals.
    store(plans["centre"], at, share * (1.0 - xx) * (1.0 - yy))
    store(plans["sideways"], at, share * 0.5 * xx * (1.0 - yy))
    store(plans["upwards"], at, share * 0.5 * yy * (1.0 - xx))
    store(plans["falling"], at, share * 0.25 * (xx * yy + xy))
    store(plans["rising"], at, share * 0.25 * (xx * yy - xy))


@inline
def _axes(a: Vector, b: Vector, c: Vector, d: Vector) -> tuple[Vector, Vector, Vector, Vector]:
    """The singular values of A = [[a, b], [c, d]], and the patch direction (u, v) of the larger."""
    # They are the roots of the eigenvalues of AᵀA = [[p, q], [q, r]], and their product is det A.
    p, q, r = a * a + c * c, a * b + c * d, b * b + d * d
    half_difference = 0.5 * (p - r)
    radius = square_root(half_difference * half_difference + q * q)
    long = maximum(square_root(0.5 * (p + r) + radius), _LEAST_STEP)
    short = maximum(absolute(a * d - b * c) / long, _LEAST_STEP)
    # Of the eigenvector's two forms, take the one that does not cancel.
    larger_part = radius + absolute(half_difference)
    u, v = select(p > r, larger_part, q), select(p > r, q, larger_part)
    length = square_root(u * u + v * v)
    has_axis = (length > 0.0) & (length < math.inf)
    length = select(has_axis, length, 1.0)
    return long, short, select(has_axis, u, 1.0) / length, select(has_axis, v, 0.0) / length


@inline
def _coarsest_level(levels: Array, most_blur: Vector) -> tuple[Vector, Vector, Vector]:
    """The index, step and σ of the last level with at most so much blur, or else of the first."""
    found, step, sigma = splat(0.0), splat(levels[0]["step"]), splat(levels[0]["sigma"])
    for index in range(1, len(levels)):
        suits = most_blur >= levels[index]["sigma"]
        if not bits(suits):
            break
        found = select(suits, index, found)
        step = select(suits, levels[index]["step"], step)
        sigma = select(suits, levels[index]["sigma"], sigma)
    return found, step, sigma


@inline
def _missing_variance(blur: float, present: Vector) -> Vector:
    return minimum(maximum(blur * blur - present, 0.0), _MOST_STENCIL_VARIANCE)
