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
    """The share of the centres in the common part that are found again within `epsilon` pixels.

    Distances are measured in the second image, and points are assigned one-to-one by rising
    distance. The result's `curve` gives the score at other distances, up to at least 5 px.
    """
    require(0 < epsilon < math.inf, f"epsilon must be a positive number of pixels, not {epsilon}")
    matrix, limit = as_homography(homography), max(epsilon, EPSILONS[-1])
    common = (
        common_rows(a, b, matrix, boxes=False),
        common_rows(b, a, np.linalg.inv(matrix), boxes=False),
    )
    first, second = KDTree(map_points(a.centres[common[0]], matrix)), KDTree(b.centres[common[1]])
    near = first.sparse_distance_matrix(second, limit, output_type="ndarray")
    pairs = np.column_stack([near["i"], near["j"]])
    taken = one_to_one(pairs, near["v"])
    scattered = Scattered(partial(point_repeatability, epsilon=epsilon), a, b, matrix)
    rows = rows_of(pairs[taken], common)
    return Repeatability(epsilon, common, rows, near["v"][taken], limit, scattered)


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


def information_content(
    images: Sequence[ImageLike], points: Mapping[str, Sequence[Features]], *, cell: float = 20.0
) -> Information:
    """The entropy of four rotation invariants of the local jet at each detector's points.

    Every detector gives its first points, as many in each image as the one that found fewest
    there, unless that one found none. All share one whitening, by the invariants' noise.

    Args:
        images: The images.
        points: For each detector's name, its features in each of the images.
        cell: The side of a histogram cell, in standard deviations of the noise.
    """
    require(0 < cell < math.inf, f"cell must be positive, not {cell}")
    require(len(images), "information content needs at least one image")
    for name, found in points.items():
        require(len(found) == len(images), f"{name} needs one set of features for each image")
    random = np.random.default_rng(0)
    samples: dict[str, list[Array]] = {name: [] for name in points}
    anywhere, noise = [], []
    for index, image in enumerate(images):
        grey = read_image(image)
        noisy = grey + _GREY_NOISE * random.standard_normal(grey.shape, np.float32)
        clean, again = (gaussian_filter(side, _JET_SIGMA, mode="mirror") for side in (grey, noisy))
        extent = np.subtract(grey.shape[::-1], 1)
        places = random.random((_NOISE_POINTS, 2)) * extent
        tracked = places + random.normal(0, _POSITION_NOISE, places.shape)
        noise.append(jet_invariants(again, tracked) - jet_invariants(clean, places))
        count = min(
            (len(found[index]) for found in points.values() if len(found[index])), default=0
        )
        for name, found in points.items():
            samples[name].append(jet_invariants(clean, found[index].centres[:count]))
        places = np.random.default_rng([1, index]).random((count, 2)) * extent
        anywhere.append(jet_invariants(clean, places))
    to_cells = np.linalg.inv(np.linalg.cholesky(np.cov(np.concatenate(noise).T))).T / cell
    bits = {name: _entropy(np.concatenate(parts) @ to_cells) for name, parts in samples.items()}
    baseline = np.concatenate(anywhere)
    return Information(bits, _entropy(baseline @ to_cells), len(baseline))


def jet_invariants(smoothed: Array, points: Array) -> Array:
    """(n, 4): ‖∇L‖², ∇Lᵀ·Hessian·∇L, the Laplacian, and the Hessian's squared norm."""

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
