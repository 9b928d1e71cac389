"""Point repeatability and information content (Schmid, Mohr and Bauckhage, IJCV 2000)."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.ndimage import gaussian_filter, map_coordinates
from scipy.spatial import KDTree

from covaria.arrays import Array
from covaria.benchmark.homographies import as_homography, map_points
from covaria.benchmark.protocols.assignment import one_to_one
from covaria.benchmark.protocols.regions import Repeatability, Scattered, common_rows, rows_of
from covaria.errors import require
from covaria.features import Features
from covaria.imaging.reading import ImageLike, read_image

EPSILONS = (0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0, 4.5, 5.0)
"""The distances, in pixels, of the published curves."""

_JET_SIGMA = 3.0
# A point seen again is off by a little, in an image with other sensor noise.
_POSITION_NOISE = 0.1
_GREY_NOISE = 2 / 255
_NOISE_POINTS = 1000


def point_repeatability(
    a: Features, b: Features, homography: ArrayLike, *, epsilon: float = 1.5
) -> Repeatability:
    """Count the centres in the common part that are found again within `epsilon` pixels.

    Distances are measured in the second image, and points are assigned one-to-one by rising
    distance.

    Returns:
        A `Repeatability`, whose `curve` gives the score at other distances, up to at least 5 px.
    """
    require(0 < epsilon < math.inf, f"epsilon must be a positive number of pixels, not {epsilon}")
    matrix, limit = as_homography(homography), max(epsilon, EPSILONS[-1])
    common = (
        common_rows(a, b, matrix, boxes=False),
        common_rows(b, a, np.linalg.inv(matrix), boxes=False),
    )
    first, second = KDTree(map_points(a.centres[common[0]], matrix)), KDTree(b.centres[common[1]])
    near = first.sparse_distance_matrix(second, limit, output_type="ndarray")
    pairs, distances = np.column_stack([near["i"], near["j"]]), near["v"]
    taken = one_to_one(pairs, distances)
    scattered = Scattered(partial(point_repeatability, epsilon=epsilon), a, b, matrix)
    rows = rows_of(pairs[taken], common)
    return Repeatability(epsilon, common, rows, distances[taken], limit, scattered)


@dataclass(frozen=True)
class Information:
    """How varied the image is around each detector's points.

    Attributes:
        bits: The entropy for each detector.
        chance: The entropy for as many random points.
        points: The number of points that each entropy is taken over.
    """

    bits: dict[str, float]
    chance: float
    points: int

    def __repr__(self) -> str:
        bits = "".join(f"{name} {value:.1f} bits, " for name, value in self.bits.items())
        return f"Information({bits}chance {self.chance:.1f}, {self.points} points)"


def information_content(
    images: Sequence[ImageLike], points: Mapping[str, Sequence[Features]], *, cell: float = 20.0
) -> Information:
    """Measure the entropy of four rotation invariants of the local jet at each detector's points.

    Every detector gives its first points, as many in each image as the one that found fewest
    there, unless that one found none. All share one whitening, by the invariants' noise.

    Args:
        images: The images.
        points: For each detector's name, its features in each of the images.
        cell: The side of a histogram cell, in standard deviations of the noise.

    Returns:
        An `Information`, with each detector's entropy and that of random points.
    """
    require(0 < cell < math.inf, f"cell must be positive, not {cell}")
    require(len(images), "information content needs at least one image")
    for name, found in points.items():
        require(len(found) == len(images), f"{name} needs one set of features for each image")
    random = np.random.default_rng(0)
    samples: dict[str, list[Array]] = {name: [] for name in points}
    at_random, noise = [], []
    for index, image in enumerate(images):
        grey = read_image(image)
        smoothed = _smoothed(grey)
        noise.append(_noise_of_invariants(grey, smoothed, random))
        counts = [len(found[index]) for found in points.values()]
        count = min(filter(None, counts), default=0)
        for name, found in points.items():
            samples[name].append(jet_invariants(smoothed, found[index].centres[:count]))
        places = _random_places(grey, count, np.random.default_rng([1, index]))
        at_random.append(jet_invariants(smoothed, places))

    # With the noise's covariance L Lᵀ, L⁻¹ makes the noise 1 in every direction.
    noise_factor = np.linalg.cholesky(np.cov(np.concatenate(noise).T))
    to_cells = np.linalg.inv(noise_factor).T / cell
    bits = {name: _entropy(np.concatenate(parts) @ to_cells) for name, parts in samples.items()}
    baseline = np.concatenate(at_random)
    return Information(bits, _entropy(baseline @ to_cells), len(baseline))


def _noise_of_invariants(grey: Array, smoothed: Array, random: np.random.Generator) -> Array:
    """How the invariants at random places change in a simulated second exposure."""
    again = _smoothed(grey + _GREY_NOISE * random.standard_normal(grey.shape, np.float32))
    places = _random_places(grey, _NOISE_POINTS, random)
    tracked = places + random.normal(0, _POSITION_NOISE, places.shape)
    return jet_invariants(again, tracked) - jet_invariants(smoothed, places)


def _smoothed(grey: Array) -> Array:
    return gaussian_filter(grey, _JET_SIGMA, mode="mirror")


def _random_places(grey: Array, count: int, random: np.random.Generator) -> Array:
    return random.random((count, 2)) * np.subtract(grey.shape[::-1], 1)


def jet_invariants(smoothed: Array, points: Array) -> Array:
    """Return (n, 4): ‖∇L‖², ∇Lᵀ·Hessian·∇L, the Laplacian, and the Hessian's squared norm."""

    def at(dx: int, dy: int) -> Array:
        places = [points[:, 1] + dy, points[:, 0] + dx]
        return map_coordinates(smoothed, places, np.float64, order=1, mode="nearest")

    centre, left, right, above, below = at(0, 0), at(-1, 0), at(1, 0), at(0, -1), at(0, 1)
    x, y = (right - left) / 2, (below - above) / 2
    xx, yy = left - 2 * centre + right, above - 2 * centre + below
    xy = (at(1, 1) - at(1, -1) - at(-1, 1) + at(-1, -1)) / 4
    along = xx * x * x + 2 * xy * x * y + yy * y * y
    return np.column_stack([x * x + y * y, along, xx + yy, xx * xx + 2 * xy * xy + yy * yy])


def _entropy(positions: Array) -> float:
    # Rounding puts the origin, where flat areas gather, in the middle of a cell.
    counts = np.unique(positions.round().astype(np.int64), axis=0, return_counts=True)[1]
    return float((counts / len(positions) * np.log2(len(positions) / counts)).sum())
