"""Edge-based regions (Tuytelaars and Van Gool, 1999 and IJCV 2004).

Two edges that leave a corner p span parallelograms p + s·u + t·v, with s and t in 0..1. If
(s, t) is the centre of gravity of the intensity, the paper's photometric functions are

    f₁ = N·|s + t − 1|  and  f₂ = N·|s − t|,  with N = mean / standard deviation.

They have their minima where the intensity has no slope along a diagonal, which is where the
signed slopes change sign. On curved edges u and v grow together, at equal affine arc length,
and each minimum is a region. On straight edges both lengths are free, and a region lies where
the valleys of f₁ and f₂ cross.
"""

from dataclasses import dataclass, field
from functools import partial

import numpy as np

from covaria.arrays import Array
from covaria.detectors.arms import Arms, find_arms
from covaria.detectors.base import Detector
from covaria.detectors.contours import trace_contours
from covaria.detectors.points.harris import ImprovedHarris
from covaria.detectors.regions.moments import equal_moment_frames
from covaria.detectors.selection import Selection
from covaria.errors import require, require_count, require_range
from covaria.features import Features, determinants
from covaria.imaging.filters import gaussian_blur
from covaria.imaging.patches import sample_patches
from covaria.imaging.scale_space import ScaleSpace
from covaria.imaging.scene import Scene

_SHORTEST_SIDE = 6.0  # px
_LEAST_ARC = 20.0  # px²: below it the arc length is the noise of the corner's position
_GROWTH = 1.25  # of a side or of the arc length, from one parallelogram to the next
_OVERSHOOT = 2.0  # A straight side may be so much longer than its edge, as junctions cut edges.
_LEAST_SINE = 0.3  # of the angle between the sides
_FLAT = 0.02  # N is singular where the deviation vanishes.
_REFINEMENTS = 3
_BATCH = 512  # pairs of edges whose parallelograms are in memory at once

_SIZE = 8
_RAMPS = (
    np.indices((_SIZE, _SIZE), np.float32)[::-1].reshape(2, -1).T - (_SIZE - 1) / 2
) / _SIZE**3


@dataclass(frozen=True, kw_only=True)
class Ebr(Detector):
    """Parallelograms that a Harris corner and two of its edges span, as equal-moment ellipses.

    The response grows with the corner's contrast, the sharpness of the minimum, and the size.

    Attributes:
        corners: The detector of the corners.
        sigma: The smoothing of Canny's operator, in pixels.
        edge_threshold: Canny's upper threshold, in standard deviations of the image a pixel.
        max_length: How many points of an edge are followed.
    """

    corners: Detector = field(default_factory=ImprovedHarris)
    sigma: float = 1.5
    edge_threshold: float = 0.06
    max_length: int = 128

    def __post_init__(self) -> None:
        require(isinstance(self.corners, Detector), "corners must be a Detector instance")
        require_range("sigma", self.sigma, 0.3, 100)
        require_range("edge_threshold", self.edge_threshold, 1e-6, 100)
        require_count("max_length", self.max_length, least=8)

    def find(self, scene: Scene, selection: Selection) -> Features:
        corners = self.corners.find(scene, Selection(scene.size))
        smooth = gaussian_blur(scene.standardised(), self.sigma)
        contours = trace_contours(smooth, self.edge_threshold)
        arcs = _ladder(_LEAST_ARC, self.max_length**2 / 2)
        arms = find_arms(corners.centres, contours, arcs, self.max_length)
        pairs = arms.pairs()
        # A batch's grids are as large as its longest edge needs, so like goes with like.
        pairs = pairs[np.argsort(np.hypot(*arms.straight.T)[pairs].max(axis=1), kind="stable")]
        search = partial(_regions, scene.scale_space, corners, arms)
        found = map(search, np.array_split(pairs, len(pairs) // _BATCH + 1))
        return selection.choose(*map(np.concatenate, zip(*found, strict=True)))


def _regions(space: ScaleSpace, corners: Features, arms: Arms, pairs: Array) -> tuple[Array, Array]:
    # Sides are (…, 2, 2) matrices whose columns are u and v.
    own = corners[arms.corner[pairs[:, 0]]]
    found = (
        _on_curved_edges(space, own.centres, np.moveaxis(arms.curved[pairs], 1, -1)),
        _on_straight_edges(space, own.centres, arms.straight[pairs].swapaxes(1, 2)),
    )
    pair, sides, sharpness = map(np.concatenate, zip(*found, strict=True))
    pair, sides, sharpness = (column[_is_open(sides)] for column in (pair, sides, sharpness))
    spread = (sides @ sides.swapaxes(1, 2))[:, [0, 0, 1], [0, 1, 1]] / 12
    frames = equal_moment_frames(np.hstack([own.centres[pair] + sides.mean(axis=2), spread]))
    contrast = np.abs(own.response[pair]) ** 0.25  # Harris's measure grows as contrast⁴.
    return frames, contrast * np.sqrt(sharpness * np.sqrt(determinants(frames)))


def _on_curved_edges(space: ScaleSpace, corners: Array, sides: Array) -> tuple[Array, Array, Array]:
    """The pair, the sides and the sharpness of each minimum of f₁ or f₂ over the arc length."""
    slopes, deviation = _slopes(space, corners[:, None], sides)
    diagonals = slopes @ np.array([[1, 1], [1, -1]])
    pair, step, function = np.nonzero(diagonals[:, :-1] * diagonals[:, 1:] < 0)
    before, after = diagonals[pair, step, function], diagonals[pair, step + 1, function]
    share = (before / (before - after))[:, None, None]
    between = (1 - share) * sides[pair, step] + share * sides[pair, step + 1]
    return pair, between, np.abs(after - before) * deviation[pair, step + 1]


def _on_straight_edges(
    space: ScaleSpace, corners: Array, edges: Array
) -> tuple[Array, Array, Array]:
    """The pair, the sides and the sharpness of each crossing of the valleys of f₁ and f₂."""
    extents = np.hypot(edges[:, 0], edges[:, 1])
    lengths = _ladder(_SHORTEST_SIDE, _OVERSHOOT * np.nanmax(extents, initial=_SHORTEST_SIDE))
    grid = np.stack(np.meshgrid(lengths, lengths, indexing="ij"), axis=-1)
    directions = edges / extents[:, None]
    fits = lengths[:, None, None] <= _OVERSHOOT * extents
    tried = np.nonzero(fits[..., 0].T[:, :, None] & fits[..., 1].T[:, None])
    slopes = np.full((len(edges), *grid.shape), np.nan, np.float32)
    slopes[tried], _ = _slopes(
        space, corners[tried[0]], directions[tried[0]] * grid[tried[1:]][:, None]
    )

    # The valleys cross where both slopes are 0, so in a cell of the grid where both change sign.
    cells = np.array(
        [slopes[:, :-1, :-1], slopes[:, :-1, 1:], slopes[:, 1:, :-1], slopes[:, 1:, 1:]]
    )
    changes = cells.min(axis=0) * cells.max(axis=0) < 0
    pair, row, column = np.nonzero(changes[..., 0] & changes[..., 1])
    a, b, c, d = cells[:, pair, row, column].astype(float)
    jacobian = np.stack([c + d - a - b, b + d - a - c], axis=2) / 2
    inverse, middle = np.linalg.pinv(jacobian), grid[row, column] * np.sqrt(_GROWTH)
    steps, residual = np.zeros_like(middle), (a + b + c + d) / 4
    for _ in range(_REFINEMENTS):  # Newton's method, with the cell's own derivatives
        steps = np.clip(steps - (inverse @ residual[..., None])[..., 0], -1, 1)
        sides = directions[pair] * (middle * _GROWTH**steps)[:, None]
        residual, deviation = _slopes(space, corners[pair], sides)
    norm = np.linalg.norm(jacobian, axis=(1, 2))  # It is 0 at a perfect saddle.
    sharpness = np.abs(determinants(jacobian)) / np.maximum(norm, 1e-30)
    inside = np.abs(steps).max(axis=1) < 0.6  # Cells overlap, so that none is lost between two.
    inside &= sharpness * deviation > 0
    return pair[inside], sides[inside], (sharpness * deviation)[inside]


def _slopes(space: ScaleSpace, corners: Array, sides: Array) -> tuple[Array, Array]:
    """N·(s − ½) and N·(t − ½) of parallelograms, and their deviations. NaN for slivers."""
    wide = _is_open(sides)
    halves = sides[wide] / 2
    centres = np.broadcast_to(corners, sides.shape[:-1])[wide] + halves[..., 0] + halves[..., 1]
    patches = sample_patches(space, np.dstack([halves, centres]), _SIZE, 1).reshape(-1, _SIZE**2)
    variance = np.vecdot(patches, patches) / _SIZE**2 - patches.mean(axis=1) ** 2
    slopes, deviation = np.full((*wide.shape, 2), np.nan), np.full(wide.shape, np.nan)
    deviation[wide] = np.sqrt(np.maximum(variance, _FLAT**2))
    slopes[wide] = patches @ _RAMPS / deviation[wide][:, None]
    return slopes, deviation


def _is_open(sides: Array) -> Array:
    (ux, vx), (uy, vy) = np.moveaxis(sides, (-2, -1), (0, 1))
    u, v = ux * ux + uy * uy, vx * vx + vy * vy
    long_enough = np.minimum(u, v) > (0.9 * _SHORTEST_SIDE) ** 2
    return long_enough & ((ux * vy - uy * vx) ** 2 > _LEAST_SINE**2 * u * v)


def _ladder(least: float, most: float) -> Array:
    return least * _GROWTH ** np.arange(int(np.log(most / least) / np.log(_GROWTH)) + 1)
