"""Coarse copies of descriptors, which are quicker to search and bound the true distances.

Pulling rows into a ball, dropping axes and clipping never lengthen a distance, and rounding does
so by a known margin at most. So the ball and the axes bear on the speed alone, never on a result.
"""

import math

import numpy as np

from covaria.arrays import Array
from covaria.compiled.dot import HAS_SHORT_SUMS
from covaria.matching.kernels.layouts import (
    PAIR_NORM,
    SHORT_NORM,
    SHORT_VALUE,
    Layout,
    pair_layout,
    sample_of,
    short_layout,
)
from covaria.runtime.serial_blas import serial_blas

_FEWEST_AXES, _MOST_AXES = 24, 512  # Fewer save little, and more take too long to find.
_LOOSEST_RATIO = 0.9  # Beyond this, or with no test, a rough bound leaves too much open.
_MOST_SHORT_ROWS = 2**15  # The search counts candidates in lanes as wide as its sums.
_SMALLEST_RADIUS = 1e-12  # Squares of much smaller floats lose their digits.
_ROWS_IN_CACHE = 1024


def repays_screen(count: int, others: int, length: int) -> bool:
    """Whether two sets are large enough to pay for coarse copies, and for finding their axes."""
    return count * others > max(500 * (count + others), 2 * length**3)


def screen_for(values: Array, limit: float, largest_set: int) -> Layout | None:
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
    is_short = may_be_rough and HAS_SHORT_SUMS and largest_set <= _MOST_SHORT_ROWS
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
) -> Layout:
    """The rows in whole numbers, at the finest scale at which the ball fits the layout."""
    count, length = values.shape
    rounded = np.empty((count, length if axes is None else axes.shape[1]), np.int16)
    norm = (SHORT_NORM if is_short else PAIR_NORM) - math.sqrt(rounded.shape[1]) / 2
    moved = 0.0
    for first in range(0, count, _ROWS_IN_CACHE):
        rows = values[first : first + _ROWS_IN_CACHE] - centre
        scales = norm / np.maximum(_norms(rows), radius)
        rows = (rows if axes is None else rows @ axes) * scales[:, None]
        if is_short:
            rows.clip(-SHORT_VALUE, SHORT_VALUE, out=rows)
        rounded[first : first + _ROWS_IN_CACHE] = whole = np.rint(rows)
        moved = max(moved, float(_norms(rows - whole).max()))
    # The floats were rounded too, in a sum over the row for the scale and for each axis.
    moved += 2e-7 * (length + 8) * norm * (1 if axes is None else math.sqrt(axes.shape[1]))
    layout = short_layout(rounded) if is_short else pair_layout(rounded)
    return layout._replace(unit=radius / norm, margin=2 * moved)


def _norms(rows: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", rows, rows))
