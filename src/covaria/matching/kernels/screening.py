"""Coarse copies of descriptors, which are quicker to search and bound the true distances.

Pulling rows into a ball, dropping axes and clipping never lengthen a distance, and rounding does
so by a known margin at most. So the ball and the axes bear on the speed alone, never on a result.
"""

import math

import numpy as np

from covaria.arrays import Array
from covaria.compiled.processor import HAS_AVX2, HAS_UDOT
from covaria.matching.kernels.encodings import (
    MOST_SHORT_ROWS,
    PAIR_NORM,
    SHORT_NORM,
    SHORT_VALUE,
    Encoding,
    pair_encoding,
    sample_of,
    short_encoding,
)
from covaria.runtime.serial_blas import serial_blas

_FEWEST_AXES, _MOST_AXES = 24, 512  # Fewer save little, and more take too long to find.
_LOOSEST_RATIO = 0.9  # Beyond this, or with no test, a rough bound leaves too much open.
_SMALLEST_RADIUS = 1e-12  # Squares of much smaller floats lose their digits.
_ROWS_IN_CACHE = 1024
_PAIRS_TO_REPAY_A_ROW = 500  # Making one row's copy takes as long as comparing so many pairs.
_FLOAT32_STEP = 2.0**-24  # the largest relative error of one operation


def repays_screen(count: int, others: int, length: int) -> bool:
    """Whether two sets are large enough to pay for coarse copies, and for finding their axes."""
    cost_of_copies = _PAIRS_TO_REPAY_A_ROW * (count + others)
    cost_of_axes = 2 * length**3  # an eigendecomposition
    return count * others > max(cost_of_copies, cost_of_axes)


def screen_for(values: Array, limit: float, largest_set: int) -> Encoding | None:
    """Coarse copies for the squared ratio `limit`, or None where none could help."""
    length = values.shape[1]
    may_be_rough = 0 < limit < _LOOSEST_RATIO**2
    shortens = may_be_rough and _FEWEST_AXES < length <= _MOST_AXES
    if not len(values) or (values.dtype == np.uint8 and not shortens):
        return None
    sample = sample_of(values).astype(np.float32)
    centre = sample.mean(axis=0)
    radius = float(_norms(sample - centre).max())
    if radius < _SMALLEST_RADIUS:
        return None
    # The bound may fall short by 1 − limit of a neighbour's squared distance, and that is a
    # smaller part of the variance where there are more candidates. The rule is fitted to SIFT.
    spare = 0.8 * (1 - limit) * largest_set**-0.2
    multiplies_bytes = HAS_UDOT or (HAS_AVX2 and largest_set <= MOST_SHORT_ROWS)
    is_short = may_be_rough and multiplies_bytes
    with serial_blas():
        axes = _main_axes((sample - centre) / radius, spare) if shortens else None
        return _rounded(values, centre, radius, axes, is_short)


def _main_axes(sample: Array, spare: float) -> Array:
    """The principal axes, as columns, less the weakest, which hold `spare` of the variance."""
    variances, axes = np.linalg.eigh((sample.T @ sample).astype(np.float64))
    dropped = np.searchsorted(variances.cumsum(), spare * variances.sum())
    return axes[:, min(dropped, len(axes) - _FEWEST_AXES) :].astype(np.float32)


def _rounded(
    values: Array, centre: Array, radius: float, axes: Array | None, is_short: bool
) -> Encoding:
    """The rows in whole numbers, at the finest scale at which the ball fits the encoding."""
    count, length = values.shape
    kept_axes = length if axes is None else axes.shape[1]
    rounded = np.empty((count, kept_axes), np.int16)
    # Rounding moves each element by ½ at most, and so lengthens a row by √kept_axes / 2 at most.
    ball = (SHORT_NORM if is_short else PAIR_NORM) - math.sqrt(kept_axes) / 2
    largest_rounding = 0.0
    for first in range(0, count, _ROWS_IN_CACHE):
        block = slice(first, first + _ROWS_IN_CACHE)
        rows = values[block] - centre
        scales = ball / np.maximum(_norms(rows), radius)
        if axes is not None:
            rows = rows @ axes
        rows = rows * scales[:, None]
        if is_short:
            rows.clip(-SHORT_VALUE, SHORT_VALUE, out=rows)
        whole = np.rint(rows)
        rounded[block] = whole
        largest_rounding = max(largest_rounding, float(_norms(rows - whole).max()))
    moved = largest_rounding + ball * _float_error(length, 1 if axes is None else kept_axes)
    encoding = short_encoding(rounded) if is_short else pair_encoding(rounded)
    # Both rows of a pair have moved, so their distance may have grown by twice as much.
    return encoding._replace(unit=radius / ball, margin=2 * moved)


def _float_error(length: int, projections: int) -> float:
    """A bound on how far float32 arithmetic moves a row of norm 1 on its way to the copy.

    A sum of n products errs by at most n steps times the norms of its factors (Cauchy–Schwarz).
    So a projection on a unit axis errs by `length` steps, the row's norm by half as many, and
    the single operations around them by fewer than 8. Errors along k axes add up to √k times one.
    The factor 2 covers the terms of second order, and axes that are not quite orthonormal.
    """
    steps = 1.5 * length + 8
    return 2 * steps * _FLOAT32_STEP * math.sqrt(projections)


def _norms(rows: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))
