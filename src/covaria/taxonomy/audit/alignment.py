"""Lay many pairs of small grey pictures over each other, by affine maps between unit squares."""

from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel

# One sample's terms: the derivatives of b by the map's six entries, then 1, a and b.
_ONE, _A, _B, _TERMS = 6, 7, 8, 9
_LEAST_OVERLAP = 0.15
_DAMPING = 1e-4
_MARGIN = 0.5  # In pixels. The outermost ones of a turned picture are mixed with its padding.


class Overlay(NamedTuple):
    """For n pairs: (n, 2, 3) maps from a to b, and (n,) correlations where the two overlap."""

    maps: Array
    correlations: Array


def correlations(pictures: Array, pairs: Array, maps: Array) -> Array:
    """Return (n,) correlations under the maps. They are 0 where the overlap is small.

    Args:
        pictures: (N, side, side) bytes.
        pairs: (n, 2) positions a and b in `pictures`.
        maps: (n, 2, 3) from a's unit square to b's.
    """
    result = np.empty(len(pairs), np.float32)
    _correlate(pictures, *_kernel_arguments(pairs, maps), result)
    return result


def aligned(pictures: Array, pairs: Array, maps: Array, steps: int) -> Overlay:
    """Improve the maps by Gauss–Newton steps on |b(map(x)) − gain · a(x) − offset|².

    The arguments are those of `correlations`.
    """
    pairs, maps = _kernel_arguments(pairs, maps)
    products = np.empty((len(pairs), _TERMS, _TERMS))
    terms = np.empty((_TERMS, pictures[0].size), np.float32)
    unknowns = np.arange(_B)
    for _ in range(steps):
        _sum_products(pictures, pairs, maps, terms, products)
        # b + J · change ≈ gain · a + offset is a regression of b on the other terms.
        normal = products[:, :_B, :_B].copy()
        normal[:, unknowns, unknowns] += _DAMPING * normal[:, unknowns, unknowns] + 1e-6
        solution = np.linalg.solve(normal, products[:, :_B, _B:])
        maps = maps - solution[:, :_ONE].reshape(-1, 2, 3)
    return Overlay(maps, correlations(pictures, pairs, maps))


def inverted(maps: Array) -> Array:
    """Return the inverses of (n, 2, 3) affine maps."""
    (a, b, x), (c, d, y) = maps.transpose(1, 2, 0)
    adjugates = np.array([[d, -b, b * y - d * x], [-c, a, c * x - a * y]])
    return (adjugates / (a * d - b * c)).transpose(2, 0, 1)


def composed(second: Array, first: Array) -> Array:
    """Return the (n, 2, 3) maps that apply `first` and then `second`."""
    maps = second[:, :, :1] * first[:, :1] + second[:, :, 1:2] * first[:, 1:]
    maps[:, :, 2] += second[:, :, 2]
    return maps


def _kernel_arguments(pairs: Array, maps: Array) -> tuple[Array, Array]:
    return np.array(pairs, np.int64, order="C"), np.array(maps, np.float64, order="C")


@kernel
def _correlate(pictures: Array, pairs: Array, maps: Array, out: Array) -> None:
    side = pictures.shape[1]
    for pair in range(len(pairs)):
        first, second = pictures[pairs[pair, 0]], pictures[pairs[pair, 1]]
        count, sum_a, sum_b, sum_aa, sum_ab, sum_bb = 0, 0.0, 0.0, 0.0, 0.0, 0.0
        for row in range(1, side - 1):
            for column in range(1, side - 1):
                x, y = _mapped(maps[pair], column, row, side)
                if _is_inside(x, y, side):
                    a, b = np.float64(first[row, column]), _sample(second, x, y)[0]
                    count, sum_a, sum_b = count + 1, sum_a + a, sum_b + b
                    sum_aa, sum_ab, sum_bb = sum_aa + a * a, sum_ab + a * b, sum_bb + b * b
        spread_a, spread_b = count * sum_aa - sum_a**2, count * sum_bb - sum_b**2
        # A variance under one grey level is no picture.
        is_telling = count >= _LEAST_OVERLAP * side**2 and min(spread_a, spread_b) > count**2
        covariance = count * sum_ab - sum_a * sum_b
        out[pair] = covariance / np.sqrt(spread_a * spread_b) if is_telling else 0


@kernel
def _sum_products(pictures: Array, pairs: Array, maps: Array, terms: Array, out: Array) -> None:
    """For each pair, the sums of the products of all terms. `terms` is scratch space."""
    side = pictures.shape[1]
    for pair in range(len(pairs)):
        first, second = pictures[pairs[pair, 0]], pictures[pairs[pair, 1]]
        count = 0
        for row in range(1, side - 1):
            for column in range(1, side - 1):
                x, y = _mapped(maps[pair], column, row, side)
                if _is_inside(x, y, side):
                    value, by_x, by_y = _sample(second, x, y)
                    for axis, slope in enumerate((by_x, by_y)):
                        terms[3 * axis, count] = slope * (column + 0.5)
                        terms[3 * axis + 1, count] = slope * (row + 0.5)
                        terms[3 * axis + 2, count] = slope * side
                    terms[_ONE, count] = 1
                    terms[_A, count] = first[row, column]
                    terms[_B, count] = value
                    count += 1
        for i in range(_TERMS):
            for j in range(i + 1):
                total = np.float32(0)
                for at in range(count):
                    total += terms[i, at] * terms[j, at]
                out[pair, i, j] = out[pair, j, i] = total


@inline
def _mapped(matrix: Array, column: int, row: int, side: int) -> tuple[float, float]:
    """Where a map between unit squares takes a pixel, in pixels."""
    x = matrix[0, 0] * (column + 0.5) + matrix[0, 1] * (row + 0.5) + matrix[0, 2] * side
    y = matrix[1, 0] * (column + 0.5) + matrix[1, 1] * (row + 0.5) + matrix[1, 2] * side
    return x - 0.5, y - 0.5


@inline
def _is_inside(x: float, y: float, side: int) -> bool:
    last = side - 1 - _MARGIN
    return (x >= _MARGIN) & (x <= last) & (y >= _MARGIN) & (y <= last)


@inline
def _sample(picture: Array, x: float, y: float) -> tuple[float, float, float]:
    """The bilinear value inside a picture, and its derivatives by x and y."""
    # Unsigned indices spare Numba's test for negative ones.
    left, top = np.uint32(x), np.uint32(y)
    right, bottom = np.uint32(left + 1), np.uint32(top + 1)
    across, down = x - left, y - top
    upper_left, lower_left = np.float64(picture[top, left]), np.float64(picture[bottom, left])
    upper_slope = picture[top, right] - upper_left
    lower_slope = picture[bottom, right] - lower_left
    upper, lower = upper_left + upper_slope * across, lower_left + lower_slope * across
    by_x = upper_slope + (lower_slope - upper_slope) * down
    return upper + (lower - upper) * down, by_x, lower - upper
