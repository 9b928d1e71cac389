"""Local affine maps: from frames, from neighbouring matches, and the windows that they carry."""

import numpy as np

from covaria.arrays import Array

_FIT_NEIGHBOURS = 12
_FIT_TOLERANCE = 0.35  # of a neighbour's distance: one that misses by more is left out
_VOTING_NEIGHBOURS = 24
_VOTE_TOLERANCE = 0.3


def maps_between(frames_a: Array, frames_b: Array) -> Array:
    """(n, 2, 2): the linear maps that take (n, 2, 3) frames of `a` onto those of `b`."""
    # B · A⁻¹ entry by entry, since NumPy multiplies many small matrices several times as slowly.
    (a, b, _), (c, d, _) = frames_a.transpose(1, 2, 0)
    (e, f, _), (g, h, _) = frames_b.transpose(1, 2, 0)
    products = np.array([[e * d - f * c, f * a - e * b], [g * d - h * c, h * a - g * b]])
    return np.ascontiguousarray((products / (a * d - b * c)).transpose(2, 0, 1))


def inverses(matrices: Array) -> Array:
    """The inverses of (n, 2, 2) matrices, several times faster than LAPACK's."""
    (a, b), (c, d) = matrices.transpose(1, 2, 0)
    return (np.array([[d, -b], [-c, a]]) / (a * d - b * c)).transpose(2, 0, 1)


def as_frames(linear: Array, centres: Array) -> Array:
    """(n, 2, 3) frames from (n, 2, 2) matrices and (n, 2) centres."""
    return np.concatenate([linear, centres[:, :, None]], axis=2)


def mapped_offsets(maps: Array, offsets: Array) -> Array:
    """(n, 2): each of (n, 2) offsets under its own of (n, 2, 2) maps."""
    return maps[:, :, 0] * offsets[:, :1] + maps[:, :, 1] * offsets[:, 1:]


def transformed(frames: Array, transform: Array) -> Array:
    """(n, 2, 3) frames under one affine map, given as 2 × 3 or 3 × 3."""
    moved = transform[:2, :2] @ frames
    moved[:, :, 2] += transform[:2, 2]
    return moved


def resizing_map(size: tuple[int, int], new_size: tuple[int, int]) -> Array:
    """3 × 3: from an image's pixels to those of the image resized. Its outline stays in place."""
    x, y = np.divide(new_size, size)
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def sampling_steps(maps: Array) -> Array:
    """(n, 2, 2): the finest steps in `a` that are at least a pixel long in both images.

    With M = U · S · Vᵀ they are V · max(1, 1 / S) · Vᵀ: along each principal direction, the image
    that shows less detail sets the step.
    """
    (a, b), (c, d) = maps.transpose(1, 2, 0)
    # The eigenvalues of MᵀM = [[p, q], [q, r]] are the squares of S.
    p, q, r = a * a + c * c, a * b + c * d, b * b + d * d
    larger = (p + r) / 2 + np.hypot((p - r) / 2, q)
    smaller = (a * d - b * c) ** 2 / larger
    short, long = np.maximum(1, larger**-0.5), np.maximum(1, smaller**-0.5)
    double_angle = np.arctan2(2 * q, p - r)  # of the first column of V
    mean, half_gap = (short + long) / 2, (short - long) / 2
    cos, sin = half_gap * np.cos(double_angle), half_gap * np.sin(double_angle)
    return np.array([[mean + cos, sin], [sin, mean - cos]]).transpose(2, 0, 1)


def refitted_maps(points_a: Array, points_b: Array, maps: Array) -> Array:
    """Improve each map by least squares on the nearest matches that roughly agree with it."""
    if len(points_a) < 2:
        return maps
    in_a, in_b = _offsets_to_neighbours(points_a, points_b, _FIT_NEIGHBOURS)
    misses = in_b - in_a @ maps.transpose(0, 2, 1)
    lengths = _squared_lengths(in_a)
    agrees = _squared_lengths(misses) < _FIT_TOLERANCE**2 * _squared_lengths(in_b)
    weighted = in_a * (agrees / np.maximum(lengths, 1))[:, :, None]
    # Each neighbour weighs 1 along its own direction. So does the given map along every one.
    normal = weighted.transpose(0, 2, 1) @ in_a + np.eye(2)
    return maps + misses.transpose(0, 2, 1) @ weighted @ inverses(normal)


def maps_from_points(points_a: Array, points_b: Array) -> Array:
    """(n, 2, 2) local maps for matches that have no frames, from the places of their neighbours.

    As complex numbers, the offsets to a neighbour in the two images have a quotient: a turn and a
    scale. The quotient that most neighbours share is refitted to a full affine map.
    """
    if len(points_a) < 2:
        return np.tile(np.eye(2), (len(points_a), 1, 1))
    in_a, in_b = (
        offsets @ [1, 1j]
        for offsets in _offsets_to_neighbours(points_a, points_b, _VOTING_NEIGHBOURS)
    )
    is_apart = (in_a != 0) & (in_b != 0)
    quotients = np.divide(in_b, in_a, out=np.ones_like(in_a), where=is_apart)
    votes = np.zeros(quotients.shape)
    for voter, counts in zip(quotients.T, is_apart.T, strict=True):
        is_close = np.abs(quotients - voter[:, None]) < _VOTE_TOLERANCE * np.abs(quotients)
        votes += is_close & is_apart & counts[:, None]
    best = quotients[np.arange(len(votes)), votes.argmax(axis=1)]
    maps = np.array([[best.real, -best.imag], [best.imag, best.real]]).transpose(2, 0, 1)
    for _ in range(3):  # A slanted surface is reached in steps.
        maps = refitted_maps(points_a, points_b, maps)
    return maps


def _offsets_to_neighbours(points_a: Array, points_b: Array, count: int) -> tuple[Array, Array]:
    """(n, k, 2) in each image, to the matches that are nearest in `a`. The match itself is one."""
    from scipy.spatial import KDTree

    nearest = KDTree(points_a).query(points_a, min(count + 1, len(points_a)))[1]
    return points_a[nearest] - points_a[:, None], points_b[nearest] - points_b[:, None]


def _squared_lengths(vectors: Array) -> Array:
    return vectors[..., 0] ** 2 + vectors[..., 1] ** 2
