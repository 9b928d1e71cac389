"""A model must explain the overlap that it implies.

A caption, a logo or a watermark matches perfectly between unrelated photographs. Its model says
that the whole pictures overlap, yet nothing else in them agrees. That is also true of one object
in two scenes, which does relate them. What tells the two apart is that an overlay belongs to the
picture's frame: it keeps its place there, or is a strip along one edge.
"""

import itertools

import numpy as np

from covaria.arrays import Array
from covaria.matching.correspondences import Correspondences
from covaria.matching.local.correlation import find_peaks
from covaria.matching.local.maps import as_frames, sampling_steps, transformed
from covaria.matching.side import Side

_CELLS = 14  # a side of the grid on which overlap is counted
_LEAST_MATCHES = 4
_FIXED_TOLERANCE = 1.5  # in pixels
_MAP_TOLERANCE = 0.5  # as a share of the scale
_MARGIN = 0.2  # of a side: the band along an edge in which captions and logos lie
_LEAST_OBJECT_WIDTH = 0.15  # of the image's shorter side

# The overlap is explained if so much of it lies near matches,
_LEAST_MATCHED_SHARE = 0.6
# or if so many of the other windows correlate at the very place. By chance, one in a hundred does.
_LEAST_CONFIRMED_SHARE = 0.1
_LEAST_CONFIRMED = 4
_CONFIRMING_SHIFT = 1.5  # in samples
_CONFIRMING_SCORE = 0.2


class Overlays:
    """The parts of two images in which an overlay was found. Matches between them are void."""

    def __init__(self, a: Side, b: Side) -> None:
        self._a, self._b = a, b
        self._in_a, self._in_b = np.zeros((2, _CELLS, _CELLS), bool)

    def covers(self, matches: Correspondences) -> Array:
        """Which matches lie on a known overlay in both images."""
        if not self._in_a.any():
            return np.zeros(len(matches), bool)
        on_a = self._in_a[_cells(matches.points_a, self._a)]
        return on_a & self._in_b[_cells(matches.points_b, self._b)]

    def find_fixed(self, matches: Correspondences) -> None:
        """Note an overlay that keeps its place in the frame, if the matches show one."""
        transform, fixed = _fixed_to_frame(matches, self._a.size, self._b.size)
        if len(fixed) >= _LEAST_MATCHES and not _is_object(fixed.points_a, self._a.size):
            self._note_unless_explained(transform, fixed)

    def find_strip(self, inliers: Correspondences) -> bool:
        """Note a model's inliers as an overlay if they are an upright strip along one edge."""
        if len(inliers) < _LEAST_MATCHES:
            return False
        scale = np.sqrt(np.abs(np.linalg.det(inliers.maps)))[:, None, None]
        is_upright = np.abs(np.median(inliers.maps / scale, axis=0) - np.eye(2)).max() < 0.2
        in_a = _edges(inliers.points_a, self._a.size)
        on_one_edge = (in_a & _edges(inliers.points_b, self._b.size)).mean(axis=0).max() > 0.8
        if not (is_upright and on_one_edge):
            return False
        linear = np.median(inliers.maps, axis=0)
        shift = np.median(inliers.points_b - inliers.points_a @ linear.T, axis=0)
        return self._note_unless_explained(np.column_stack([linear, shift]), inliers)

    def _note_unless_explained(self, transform: Array, matches: Correspondences) -> bool:
        near_a = _cells_near(matches.points_a, self._a)
        if _is_explained(self._a, self._b, transform, near_a):
            return False
        self._in_a |= near_a
        self._in_b |= _cells_near(matches.points_b, self._b)
        return True


def matched_share(a: Side, b: Side, inliers: Correspondences) -> float:
    """The share of the textured cells that lie near a match, in the image where it is larger."""
    shares = []
    for side, points in (a, inliers.points_a), (b, inliers.points_b):
        near = _cells_near(points, side)[_cells(_probes(side), side)]
        shares.append(near.sum() / max(len(near), 1))
    return float(max(shares))


def _fixed_to_frame(
    matches: Correspondences, size_a: tuple[int, int], size_b: tuple[int, int]
) -> tuple[Array, Correspondences]:
    """Of the ways to stamp one thing on both pictures, the one that most matches fit.

    The stamp has one size, or grows with the width, the height or both. It is set off from a
    corner, the middle of an edge, or the centre.
    """
    wide, high = np.divide(size_b, size_a)
    best, most = np.eye(2, 3), np.zeros(len(matches), bool)
    for scale in map(np.array, sorted({(1, 1), (wide, wide), (high, high), (wide, high)})):
        is_upright = np.abs(matches.maps / scale - np.eye(2)).max(axis=(1, 2)) < _MAP_TOLERANCE
        shifts = matches.points_b - scale * matches.points_a
        spare = size_b - scale * size_a
        for anchor in sorted(
            {tuple(spare * at) for at in itertools.product((0, 0.5, 1), repeat=2)}
        ):
            shift = anchor + (scale - 1) / 2
            misses = np.abs(shifts - shift)
            fits = is_upright & (np.maximum(*misses.T) < _FIXED_TOLERANCE * max(*scale, 1))
            if fits.sum() > most.sum():
                best, most = np.column_stack([np.diag(scale), shift]), fits
    return best, matches[most]


def _is_object(points: Array, size: tuple[int, int]) -> bool:
    """Whether points mark something broad in the middle of a picture."""
    is_central = ~_edges(points, size).any(axis=1)
    if is_central.sum() < max(len(points) / 2, _LEAST_MATCHES):
        return False
    # Points spread evenly over a width w have the variance w² / 12.
    narrowest = np.linalg.eigvalsh(np.cov(points[is_central].T))[0]
    return bool(12 * narrowest >= (_LEAST_OBJECT_WIDTH * min(size)) ** 2)


def _is_explained(a: Side, b: Side, transform: Array, is_matched: Array) -> bool:
    """Whether the textured cells that an affine map takes into `b` agree with it."""
    probes = _probes(a)
    probes = probes[b.admits(probes @ transform[:, :2].T + transform[:, 2])]
    rest = probes[~is_matched[_cells(probes, a)]]
    if len(rest) <= (1 - _LEAST_MATCHED_SHARE) * len(probes):
        return True
    if a.scene is None or b.scene is None:
        return False
    linear = transform[None, :, :2] * (a.coarse_step / b.coarse_step)
    windows = as_frames(a.coarse_step * sampling_steps(linear).repeat(len(rest), axis=0), rest)
    in_a, in_b = a.in_scene(windows), b.in_scene(transformed(windows, transform))
    peaks = find_peaks(a.scene.scale_space, b.scene.scale_space, in_a, in_b)
    is_in_place = np.hypot(*peaks["shift"].T) < _CONFIRMING_SHIFT
    confirmed = (is_in_place & (peaks["score"] > _CONFIRMING_SCORE)).sum()
    return bool(confirmed >= max(_LEAST_CONFIRMED, _LEAST_CONFIRMED_SHARE * len(rest)))


def _probes(side: Side) -> Array:
    """(n, 2): the centre of the first region in each cell that has one."""
    centres = side.features.centres
    rows, columns = _cells(centres, side)
    return centres[np.unique(rows * _CELLS + columns, return_index=True)[1]]


def _cells(points: Array, side: Side) -> tuple[Array, Array]:
    """The row and the column of each point's cell."""
    columns, rows = (points * _CELLS / side.size).clip(0, _CELLS - 1).astype(np.intp).T
    return rows, columns


def _cells_near(points: Array, side: Side) -> Array:
    """(_CELLS, _CELLS) booleans: the cells that hold a point, and those around them."""
    near = np.zeros((_CELLS + 2, _CELLS + 2), bool)
    rows, columns = _cells(points, side)
    for down, across in itertools.product(range(3), repeat=2):
        near[rows + down, columns + across] = True
    return near[1:-1, 1:-1]


def _edges(points: Array, size: tuple[int, int]) -> Array:
    """(n, 4) booleans: whether each point is in the left, top, right and bottom margin."""
    shares = points / size
    return np.hstack([shares < _MARGIN, shares > 1 - _MARGIN])
