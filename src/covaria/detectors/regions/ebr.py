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
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.detectors.base import Detector
from covaria.detectors.contours import trace_contours
from covaria.detectors.points.harris import ImprovedHarris
from covaria.detectors.regions.arms import Arms, find_arms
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
_CELL_REACH = 0.6  # in steps from its middle. Cells overlap, so that no crossing falls between two.

_SIZE = 8
# s − ½ and t − ½ of each sample, over the number of samples: (samples, 2).
_ROWS, _COLUMNS = np.indices((_SIZE, _SIZE), np.float32).reshape(2, -1) - (_SIZE - 1) / 2
_RAMPS = np.column_stack([_COLUMNS, _ROWS]) / _SIZE**3
_DIAGONALS = np.array([[1, 1], [1, -1]])  # from the slopes along the sides to signed f₁ and f₂


class _Minima(NamedTuple):
    """Parallelograms at minima of the photometric functions."""

    pair: Array  # the pair of edges that spans each
    sides: Array  # (n, 2, 2): the columns are u and v
    sharpness: Array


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
        longer_edge = np.hypot(*arms.straight.T)[pairs].max(axis=1)
        pairs = pairs[np.argsort(longer_edge, kind="stable")]
        batches = np.array_split(pairs, len(pairs) // _BATCH + 1)
        found = map(partial(_regions, scene.scale_space, corners, arms), batches)
        frames, response = map(np.concatenate, zip(*found, strict=True))
        return selection.choose(frames, response)


def _regions(space: ScaleSpace, corners: Features, arms: Arms, pairs: Array) -> tuple[Array, Array]:
    """The frames and responses of what some pairs of arms span."""
    own = corners[arms.corner[pairs[:, 0]]]
    # Sides are (…, 2, 2) matrices whose columns are u and v.
    curved = _on_curved_edges(space, own.centres, np.moveaxis(arms.curved[pairs], 1, -1))
    straight = _on_straight_edges(space, own.centres, arms.straight[pairs].swapaxes(1, 2))
    minima = _Minima(*map(np.concatenate, zip(curved, straight, strict=True)))
    wide = _is_open(minima.sides)
    pair, sides, sharpness = (column[wide] for column in minima)

    # The parallelogram's centroid is p + (u + v)/2, and its covariance (u uᵀ + v vᵀ)/12.
    centroids = own.centres[pair] + sides.mean(axis=2)
    covariance = sides @ sides.swapaxes(1, 2) / 12
    xx, xy, yy = covariance[:, 0, 0], covariance[:, 0, 1], covariance[:, 1, 1]
    frames = equal_moment_frames(np.column_stack([centroids, xx, xy, yy]))
    radii = np.sqrt(determinants(frames))
    contrast = np.abs(own.response[pair]) ** 0.25  # Harris's measure grows as contrast⁴.
    return frames, contrast * np.sqrt(sharpness * radii)


def _on_curved_edges(space: ScaleSpace, corners: Array, sides: Array) -> _Minima:
    """The minima of f₁ or f₂ over the arc length."""
    slopes, deviation = _slopes(space, corners[:, None], sides)
    signed = slopes @ _DIAGONALS
    pair, step, function = np.nonzero(signed[:, :-1] * signed[:, 1:] < 0)
    before, after = signed[pair, step, function], signed[pair, step + 1, function]
    share = (before / (before - after))[:, None, None]  # of the step, to where the sign changes
    between = (1 - share) * sides[pair, step] + share * sides[pair, step + 1]
    return _Minima(pair, between, np.abs(after - before) * deviation[pair, step + 1])


def _on_straight_edges(space: ScaleSpace, corners: Array, edges: Array) -> _Minima:
    """The crossings of the valleys of f₁ and f₂, over the lengths of both sides."""
    extents = np.hypot(edges[:, 0], edges[:, 1])
    directions = edges / extents[:, None]
    lengths = _ladder(_SHORTEST_SIDE, _OVERSHOOT * np.nanmax(extents, initial=_SHORTEST_SIDE))
    grid = np.stack(np.meshgrid(lengths, lengths, indexing="ij"), axis=-1)
    u_fits, v_fits = lengths <= _OVERSHOOT * extents.T[:, :, None]
    pair, row, column = np.nonzero(u_fits[:, :, None] & v_fits[:, None, :])
    slopes = np.full((len(edges), *grid.shape), np.nan, np.float32)
    sides = directions[pair] * grid[row, column][:, None]
    slopes[pair, row, column], _ = _slopes(space, corners[pair], sides)

    # The valleys cross where both slopes are 0, so in a cell of the grid where both change sign.
    cells = np.array(
        [slopes[:, :-1, :-1], slopes[:, :-1, 1:], slopes[:, 1:, :-1], slopes[:, 1:, 1:]]
    )
    changes = cells.min(axis=0) * cells.max(axis=0) < 0
    pair, row, column = np.nonzero(changes[..., 0] & changes[..., 1])
    shortest, longer_v, longer_u, longest = cells[:, pair, row, column].astype(float)
    by_u = (longer_u + longest - shortest - longer_v) / 2
    by_v = (longer_v + longest - shortest - longer_u) / 2
    jacobian = np.stack([by_u, by_v], axis=2)

    # Newton's method from the cell's middle, with the cell's own derivatives.
    inverse = np.linalg.pinv(jacobian)
    middle = grid[row, column] * np.sqrt(_GROWTH)
    steps = np.zeros_like(middle)
    residual = (shortest + longer_v + longer_u + longest) / 4
    for _ in range(_REFINEMENTS):
        steps = np.clip(steps - (inverse @ residual[..., None])[..., 0], -1, 1)
        sides = directions[pair] * (middle * _GROWTH**steps)[:, None]
        residual, deviation = _slopes(space, corners[pair], sides)

    # |det J| / ‖J‖ is about the smaller singular value. The norm is 0 at a perfect saddle.
    norm = np.maximum(np.linalg.norm(jacobian, axis=(1, 2)), 1e-30)
    sharpness = np.abs(determinants(jacobian)) / norm * deviation
    found = (np.abs(steps).max(axis=1) < _CELL_REACH) & (sharpness > 0)
    return _Minima(pair[found], sides[found], sharpness[found])


def _slopes(space: ScaleSpace, corners: Array, sides: Array) -> tuple[Array, Array]:
    """N·(s − ½) and N·(t − ½) of parallelograms, and their deviations. NaN for slivers."""
    wide = _is_open(sides)
    halves = sides[wide] / 2
    centres = np.broadcast_to(corners, sides.shape[:-1])[wide] + halves[..., 0] + halves[..., 1]
    patches = sample_patches(space, np.dstack([halves, centres]), _SIZE, magnification=1)
    patches = patches.reshape(-1, _SIZE**2)
    variance = np.vecdot(patches, patches) / _SIZE**2 - patches.mean(axis=1) ** 2
    deviation = np.full(wide.shape, np.nan)
    deviation[wide] = np.sqrt(np.maximum(variance, _FLAT**2))
    # The mean in N cancels the one by which the centre of gravity is divided.
    slopes = np.full((*wide.shape, 2), np.nan)
    slopes[wide] = patches @ _RAMPS / deviation[wide][:, None]
    return slopes, deviation


def _is_open(sides: Array) -> Array:
    """Which parallelograms have sides that are long enough, and far enough from parallel."""
    (ux, vx), (uy, vy) = np.moveaxis(sides, (-2, -1), (0, 1))
    u_squared, v_squared = ux * ux + uy * uy, vx * vx + vy * vy
    area = ux * vy - uy * vx  # |u| |v| times the sine
    long_enough = np.minimum(u_squared, v_squared) > (0.9 * _SHORTEST_SIDE) ** 2
    return long_enough & (area**2 > _LEAST_SINE**2 * u_squared * v_squared)


def _ladder(least: float, most: float) -> Array:
    """Values from `least` up to `most`, each `_GROWTH` times the one before."""
    rungs = int(np.log(most / least) / np.log(_GROWTH)) + 1
    return least * _GROWTH ** np.arange(rungs)
