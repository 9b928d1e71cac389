"""A compiled twin of the 2005 script that counts overlaps on a raster."""

import math

import numba
import numpy as np

F = np.float32


@numba.njit
def overlap_errors(first, second):
    """Every pair's overlap error as the script counts it: point by point, in single precision."""
    errors = np.ones((len(first), len(second)), np.float32)
    for i in range(len(first)):
        radius = (first[i, 2] * first[i, 4] - first[i, 3] ** 2) ** F(-0.25)
        shrink = (radius / F(30)) ** 2
        one = first[i, 2] * shrink, first[i, 3] * shrink, first[i, 4] * shrink
        for j in range(len(second)):
            dx, dy = second[j, 0] - first[i, 0], second[j, 1] - first[i, 1]
            if dx * dx + dy * dy < 16 * radius * radius:
                two = second[j, 2] * shrink, second[j, 3] * shrink, second[j, 4] * shrink
                errors[i, j] = count_points(one, two, dx, dy)
    return errors


@numba.njit
def count_points(one, two, dx, dy):
    (a, b, c), (d, e, f) = one, two
    wide, high = math.sqrt(c / (a * c - b * b)), math.sqrt(a / (a * c - b * b))
    wider, higher = math.sqrt(f / (d * f - e * e)), math.sqrt(d / (d * f - e * e))
    left, right = np.floor(min(-wide, dx - wider)), np.ceil(max(wide, dx + wider))
    top, bottom = np.floor(min(-high, dy - higher)), np.ceil(max(high, dy + higher))
    step = min(right - left, bottom - top) / F(50)
    shared = union = 0
    x = left
    while x <= right:
        y = top
        while y <= bottom:
            u, v = x - dx, y - dy
            in_one = a * x * x + F(2) * b * x * y + c * y * y < 1
            in_two = d * u * u + F(2) * e * u * v + f * v * v < 1
            shared += in_one & in_two
            union += in_one | in_two
            y += step
        x += step
    return 1 - shared / union
