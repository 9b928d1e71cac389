"""Match along the epipolar lines of a known fundamental matrix, at a fraction of the cost."""

import numpy as np

from covaria.arrays import Array
from covaria.compiled.dot import squared_distance, values_a_step
from covaria.compiled.jit import kernel
from covaria.features import Features
from covaria.identity import HAMMING
from covaria.matches import Matches
from covaria.matching.kernels.packing import comparable_arrays, metric_of

_NARROWEST_BAND = 32  # regions


def matches_in_bands(a: Features, b: Features, fundamental: Array, share: float) -> Matches:
    """Return the mutual nearest neighbours among the regions near each other's epipolar lines.

    Sorted by their lines, the regions of `b` that one of `a` is compared with are a short run.
    It holds the given `share` of them.
    """
    angles_a, angles_b = _line_angles(fundamental, a, b)
    order_a, order_b = np.argsort(angles_a), np.argsort(angles_b)
    band = min(max(round(share * len(b)), _NARROWEST_BAND), len(b))
    middles = np.searchsorted(angles_b[order_b], angles_a[order_a])
    firsts = (middles - band // 2) % len(b)

    values_a, values_b = comparable_arrays([a, b])
    values = np.concatenate([values_a.take(order_a, axis=0), values_b.take(order_b, axis=0)])
    if missing := -values.shape[1] % values_a_step(values.itemsize):
        values = np.pad(values, [(0, 0), (0, missing)])
    nearest = np.zeros(len(values), np.int64)
    smallest = np.full(len(values), np.inf, np.float32)
    _search(values, firsts, band, nearest, smallest)

    mutual = np.flatnonzero(nearest[nearest[: len(a)]] == np.arange(len(a)))
    pairs = np.column_stack([order_a[mutual], order_b[nearest[mutual] - len(a)]])
    is_binary = metric_of([a, b]) == HAMMING  # Its distance is the square itself.
    return Matches(pairs, smallest[mutual] if is_binary else np.sqrt(smallest[mutual]))


def _line_angles(fundamental: Array, a: Features, b: Features) -> tuple[Array, Array]:
    """For each region, a number that names its epipolar line in both images.

    With F = s₁ u₁ v₁ᵀ + s₂ u₂ v₂ᵀ, the constraint x_bᵀ F x_a = 0 says that
    s₁ (v₁ · x_a) / s₂ (v₂ · x_a) = −(u₂ · x_b) / (u₁ · x_b). That is the tangent of the line's
    angle about the epipole, which serves as well as the angle itself.
    """
    u, singular, v = np.linalg.svd(fundamental)
    in_a = singular[:2, None] * (v[:2, :2] @ a.centres.T + v[:2, 2:])
    in_b = u.T[:2, :2] @ b.centres.T + u.T[:2, 2:]
    with np.errstate(divide="ignore", invalid="ignore"):
        return in_a[0] / in_a[1], -in_b[1] / in_b[0]


@kernel
def _search(values: Array, firsts: Array, band: int, nearest: Array, smallest: Array) -> None:
    """`values` holds the rows of `a` and then those of `b`, where the last is next to the first."""
    count_a = len(firsts)
    for row in range(count_a):
        other, best, least = count_a + firsts[row], 0, np.float32(np.inf)
        for _ in range(band):
            distance = np.float32(squared_distance(values, row, other))
            is_best, is_others_best = distance < least, distance < smallest[other]
            best, least = other if is_best else best, min(distance, least)
            nearest[other] = row if is_others_best else nearest[other]
            smallest[other] = min(distance, smallest[other])
            other = other + 1 if other + 1 < len(values) else count_a
        nearest[row], smallest[row] = best, least
