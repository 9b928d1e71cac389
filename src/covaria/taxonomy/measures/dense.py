"""Upright RootSIFT and colour on a regular grid, at two scales.

Neighbouring descriptors share their cells, so each pixel votes once for all of them.
"""

import cv2
import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel

SIDE = 160
"""At the first scale the image has the area of a square of this side. The second is half."""
CELL = 4
SPAN = 4
BINS = 8

_MOST_ELONGATED = 16
_BLUR = 0.6
# Added to a descriptor's mass, so that faint noise is not scaled up into structure.
_FLOOR = np.float32(0.2)
_FLAT = 1e-4
# Brightness, red against green, and yellow against blue.
_OPPONENTS = np.array([[1 / 3, 1 / 3, 1 / 3], [1, -1, 0], [0.5, 0.5, -1]], np.float32)

MIRROR = np.arange(SPAN * SPAN * BINS).reshape(SPAN, SPAN, BINS)[:, ::-1, (4 - np.arange(BINS)) % 8]
"""Where each entry of a descriptor (row, column, direction) lies in its mirror image's."""


def working_copy(rgb: Array) -> Array:
    """An RGB image at the first scale: its own shape, in whole cells."""
    height, width = rgb.shape[:2]
    stretch = np.sqrt(np.clip(width / height, 1 / _MOST_ELONGATED, _MOST_ELONGATED))
    columns, rows = (round(SIDE * factor / CELL) for factor in (stretch, 1 / stretch))
    return _resized(rgb, CELL * columns, CELL * rows)


def dense_descriptors(small: Array) -> tuple[Array, Array]:
    """(n, 128) RootSIFT and (n, 3) mean opponent colours of a `working_copy`, whatever its gain."""
    colours = cv2.transform(small, _OPPONENTS / (small.max() or 1))
    grey: Array = cv2.extractChannel(colours, 0)
    deviation = cv2.meanStdDev(grey)[1].item()
    grey *= 1 / deviation if deviation > _FLAT else 0
    grids = [(grey.shape[1] // CELL // step, len(grey) // CELL // step) for step in (1, 2)]
    counts = [(columns - SPAN + 1) * (rows - SPAN + 1) for columns, rows in grids]
    descriptors = np.empty((sum(counts), SPAN * SPAN * BINS), np.float32)
    means = []
    for (columns, rows), start in zip(grids, (0, counts[0]), strict=True):
        cells = _cell_histograms(_resized(grey, CELL * columns, CELL * rows))
        roots = np.sqrt(cells).reshape(rows, -1)
        _gather(roots, cells @ np.ones(BINS, np.float32), descriptors[start:])
        colours = _resized(colours, columns, rows)
        # The mean of each descriptor's four inner cells.
        means.append(cv2.blur(colours, (2, 2))[2:-1, 2:-1].reshape(-1, 3))
    return descriptors, np.concatenate(means)


def _resized(image: Array, width: int, height: int) -> Array:
    shrinking = width * height <= image.shape[0] * image.shape[1]
    method = cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR
    return cv2.resize(image, (width, height), interpolation=method)


def _cell_histograms(grey: Array) -> Array:
    """(rows, columns, BINS): the mean gradient magnitude in each direction around each cell."""
    smooth = cv2.GaussianBlur(grey, (0, 0), _BLUR)
    across, down = (cv2.Sobel(smooth, -1, dx, 1 - dx, ksize=1) for dx in (1, 0))
    cells = np.zeros((len(grey) // CELL + 2, grey.shape[1] // CELL + 2, BINS), np.float32)
    _vote(*cv2.cartToPolar(across, down), np.empty((grey.shape[1], BINS), np.float32), cells)
    return cells[1:-1, 1:-1]


@kernel
def _vote(magnitudes: Array, angles: Array, strip: Array, cells: Array) -> None:
    """Trilinear voting into `cells`, which has a border of one. `strip` is scratch space."""
    height, width = magnitudes.shape
    for y in range(height):
        for column in range(cells.shape[1]):
            for direction in range(BINS):
                strip[column, direction] = 0
        for x in range(width):
            position = angles[y, x] * np.float32(BINS / (2 * np.pi))
            direction = int(position)
            later = magnitudes[y, x] * (position - np.float32(direction))
            earlier = magnitudes[y, x] - later
            column, right = _between_cells(x)
            left = np.float32(1) - right
            strip[column, direction % BINS] += earlier * left
            strip[column, (direction + 1) % BINS] += later * left
            strip[column + 1, direction % BINS] += earlier * right
            strip[column + 1, (direction + 1) % BINS] += later * right
        row, lower = _between_cells(y)
        upper = np.float32(1) - lower
        for column in range(cells.shape[1]):
            for direction in range(BINS):
                vote = strip[column, direction] * np.float32(1 / CELL**2)
                cells[row, column, direction] += vote * upper
                cells[row + 1, column, direction] += vote * lower


@inline
def _between_cells(pixel: int) -> tuple[int, np.float32]:
    """The cell whose centre lies before a pixel, and the weight of the one after."""
    shifted = pixel + CELL // 2
    return shifted // CELL, (np.float32(shifted % CELL) + np.float32(0.5)) * np.float32(1 / CELL)


@kernel
def _gather(roots: Array, masses: Array, out: Array) -> None:
    """Copy each SPAN × SPAN block of cells into a row, divided by the root of its mass."""
    rows, columns = masses.shape[0] - SPAN + 1, masses.shape[1] - SPAN + 1
    for row in range(rows):
        for column in range(columns):
            mass = _FLOOR
            for y in range(SPAN):
                for x in range(SPAN):
                    mass += masses[row + y, column + x]
            scale, descriptor = np.float32(1) / np.sqrt(mass), out[row * columns + column]
            for y in range(SPAN):
                source, target = roots[row + y, column * BINS :], descriptor[y * SPAN * BINS :]
                for entry in range(SPAN * BINS):
                    target[entry] = source[entry] * scale
