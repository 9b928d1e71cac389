"""Homographies: checking and reading them, and carrying points and regions across."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.files.numbers import read_numbers
from covaria.files.writing import PathLike


def as_homography(values: ArrayLike) -> Array:
    """Return a checked 3 × 3 matrix with x₂ ∼ H·x₁. Its overall scale does not matter."""
    matrix = np.asarray(values, dtype=np.float64)
    require(matrix.shape == (3, 3), f"a homography must be 3 × 3, not {matrix.shape}")
    require(np.isfinite(matrix).all(), "a homography must be finite")
    # Sarrus' six terms of the determinant. Their sum against their sizes is a test
    # that no choice of units changes.
    terms = matrix[0] * np.roll(matrix[1], -1) * np.roll(matrix[2], 1)
    counter_terms = matrix[0] * np.roll(matrix[1], 1) * np.roll(matrix[2], -1)
    size = np.abs(terms).sum() + np.abs(counter_terms).sum()
    require(abs((terms - counter_terms).sum()) > 1e-7 * size, "the homography is singular")
    return matrix


def read_homography(path: PathLike) -> Array:
    """Return the 3 × 3 matrix of a file such as Oxford's H1to2p or HPatches' H_1_2."""
    numbers = read_numbers(Path(path))
    count = len(numbers.values)
    numbers.require(count == 9, min(count - 1, 9), f"a homography has 9 numbers, not {count}")
    try:
        return as_homography(numbers.values.reshape(3, 3))
    except CovariaError as error:
        lines = f"lines {numbers.line_of(0)} to {numbers.line_of(8)}"
        raise CovariaError(f"{path}, {lines}: {error}") from None


def map_points(points: Array, homography: Array) -> Array:
    """Return (n, 2) points in the other image. One on the horizon becomes infinite or NaN."""
    lifted = points @ homography[:, :2].T + homography[:, 2]
    with np.errstate(divide="ignore", invalid="ignore"):
        return lifted[:, :2] / lifted[:, 2:]


def map_frames(frames: Array, homography: Array) -> Array:
    """Return (n, 2, 3) frames in the other image, through the Jacobian at each centre."""
    centres = map_points(frames[:, :, 2], homography)
    depth = frames[:, :, 2] @ homography[2, :2] + homography[2, 2]
    mapped = np.empty_like(frames)
    mapped[:, :, 2] = centres
    with np.errstate(divide="ignore", invalid="ignore"):
        for axis in range(2):
            # J·v = (H₂ₓ₂·v − centre′ · (h₃·v)) / depth, for each axis v of the frame.
            lifted = frames[:, :, axis] @ homography[:, :2].T
            mapped[:, :, axis] = (lifted[:, :2] - centres * lifted[:, 2:]) / depth[:, None]
    return mapped


def points_inside(points: Array, image_size: tuple[int, int]) -> Array:
    """Return which points lie on the image's pixels."""
    (x, y), (width, height) = points.T, image_size
    return (x >= -0.5) & (y >= -0.5) & (x < width - 0.5) & (y < height - 0.5)


def boxes_inside(frames: Array, image_size: tuple[int, int]) -> Array:
    """Return which regions have their bounding box strictly inside (0, width) × (0, height)."""
    centres, reach = frames[:, :, 2], np.hypot(frames[:, :, 0], frames[:, :, 1])
    with np.errstate(invalid="ignore"):
        inside = (centres > reach) & (centres + reach < image_size)
    return inside[:, 0] & inside[:, 1]
