"""Matching by a full distance matrix."""

from fractions import Fraction

import numpy as np


def slow_match(a, b, ratio, mutual=True):
    rows, columns = np.flatnonzero(a.any(axis=1)), np.flatnonzero(b.any(axis=1))
    squares = np.square(a[rows, None].astype(float) - b[columns]).sum(axis=2)

    def nearest(distances):
        if len(distances) < (1 if ratio is None else 2):
            return None
        if ratio is not None:
            first, second = map(Fraction, np.sort(distances)[:2])
            if second == 0 or first > Fraction(str(ratio)) ** 2 * second:
                return None
        return distances.argmin()

    partners = [(i, nearest(distances)) for i, distances in enumerate(squares)]
    return [
        [rows[i], columns[j]]
        for i, j in partners
        if j is not None and (not mutual or nearest(squares[:, j]) == i)
    ]


def related_sets(seed, sizes, length, top=256):
    """Byte descriptors drawn from one pool with noise, so that many match and some tie."""
    random = np.random.default_rng(seed)
    pool = random.integers(0, top, (60, length))
    noisy = [
        pool[random.integers(0, 60, size)] + random.integers(-1, 2, (size, length)) * (top // 8)
        for size in sizes
    ]
    return [array.clip(0, top - 1).astype(np.uint8) for array in noisy]
