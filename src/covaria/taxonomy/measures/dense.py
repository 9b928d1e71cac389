"""Upright RootSIFT and colour on a regular grid, at two scales.

Neighbouring descriptors share their cells, so each pixel votes once for all of them.
"""

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import LANES, store
from covaria.imaging.filters import gaussian_blur
from covaria.imaging.gradients import gradient, polar
from covaria.imaging.resizing import resize
from covaria.imaging.tones import without_hot_pixels

SIDE = 160
"""At the first scale the image has the area of a square of this side. The second is half."""
CELL = 4
SPAN = 4
BINS = 8

_MOST_ELONGATED = 16
_BLUR = 0.6
_MARGIN = 4  # the reach of the blur, and one pixel for the gradient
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
    return resize(without_hot_pixels(rgb), (CELL * columns, CELL * rows))


def dense_descriptors(small: Array) -> tuple[Array, Array]:
    """(n, 128) RootSIFT and (n, 3) mean opponent colours of a `working_copy`, whatever its gain."""
    gain = 1 / (float(small.max()) or 1)
    grey = (small.reshape(-1, 3) @ (gain * _OPPONENTS[0])).reshape(small.shape[:2])
    deviation = float(grey.std())
    grey *= 1 / deviation if deviation > _FLAT else 0
    grids = [(grey.shape[1] // CELL // step, len(grey) // CELL // step) for step in (1, 2)]
    counts = [(columns - SPAN + 1) * (rows - SPAN + 1) for columns, rows in grids]
    descriptors = np.empty((sum(counts), SPAN * SPAN * BINS), np.float32)
    colours, means = small, []
    for (columns, rows), start in zip(grids, (0, counts[0]), strict=True):
        cells = _cell_histograms(resize(grey, (CELL * columns, CELL * rows)))
        roots = np.sqrt(cells).reshape(rows, -1)
        _gather(roots, cells @ np.ones(BINS, np.float32), descriptors[start:])
        colours = resize(colours, (columns, rows))
        # The mean of each descriptor's four inner cells.
        two_rows = colours[1:-2] + colours[2:-1]
        means.append((two_rows[:, 1:-2] + two_rows[:, 2:-1]).reshape(-1, 3) / 4)
    return descriptors, np.concatenate(means) @ (gain * _OPPONENTS.T)


def _cell_histograms(grey: Array) -> Array:
    """(rows, columns, BINS): the mean gradient magnitude in each direction around each cell."""
    smooth = gaussian_blur(np.pad(grey, _MARGIN, "reflect"), _BLUR)
    magnitudes, turns = np.empty_like(smooth), np.empty_like(smooth)
    _polar_gradients(smooth, magnitudes, turns)
    inner = (slice(_MARGIN, -_MARGIN),) * 2
    cells = np.zeros((len(grey) // CELL + 2, grey.shape[1] // CELL + 2, BINS), np.float32)
    _vote(magnitudes[inner], turns[inner], np.empty((grey.shape[1], BINS), np.float32), cells)
    return cells[1:-1, 1:-1]


@kernel
def _polar_gradients(image: Array, magnitudes: Array, turns: Array) -> None:
    """Length and direction of the gradient, in the rows between the margins."""
    height, width = image.shape
    for at in range(_MARGIN * width, (height - _MARGIN) * width, LANES):
        across, down = gradient(image, at, width)
        length, direction = polar(across, down)
        store(magnitudes, at, length)
        store(turns, at, direction)


@kernel
def _vote(magnitudes: Array, turns: Array, strip: Array, cells: Array) -> None:
    """Trilinear voting into `cells`, which has a border of one. `strip` is scratch space."""
    height, width = magnitudes.shape
    for y in range(height):
        for column in range(cells.shape[1]):
            for direction in range(BINS):
                strip[column, direction] = 0
        for x in range(width):
            position = turns[y, x] * np.float32(BINS)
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
