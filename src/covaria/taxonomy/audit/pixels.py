"""Two tests on the pixels of two RGB images: are they copies, and do they show one picture?"""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter, uniform_filter

from covaria.arrays import Array
from covaria.imaging.resizing import resize
from covaria.imaging.tones import LUMA
from covaria.imaging.warping import warp
from covaria.taxonomy.audit.alignment import inverted
from covaria.taxonomy.audit.sketches import grey_of

_TINY = 1e-12

# For copies. Saving again or resizing changes an image most where it is busy, so a difference
# counts in units of the deviation around it plus this share of the whole range.
_CALM = 0.05
_BRIGHTNESS_CELL, _SURROUNDINGS = 3, 7  # pixels
_COLOUR_STEP, _COLOUR_CELL = 4, 2  # Colours are compared in cells of 2 × 2 steps of 4 pixels.
_MOST_TYPICAL_ERROR = 0.15
_MOST_ERROR = 0.7
# A defect stands out from the pair's own noise, however faint it is.
_OUTLIER_FLOOR, _OUTLIER_FACTOR = 0.1, 9


def are_copies(a: Array, b: Array) -> bool:
    """Return whether only saving, resizing, mirroring or even noise sets two images apart."""
    if np.array_equal(a, b):
        return True
    size = min(a.shape[1], b.shape[1]), min(len(a), len(b))
    a, b = (one if one.shape[1::-1] == size else resize(one, size) for one in (a, b))
    luma_a, luma_b = (one @ (LUMA / LUMA.sum()) for one in (a, b))
    if np.abs(luma_a - luma_b[:, ::-1]).sum() < np.abs(luma_a - luma_b).sum():
        b, luma_b = b[:, ::-1], luma_b[:, ::-1]
    calm = _CALM * max(np.ptp(a), np.ptp(b), _TINY)
    if not _differ_by_noise(luma_a[..., None], luma_b[..., None], _BRIGHTNESS_CELL, calm):
        return False
    # JPEG keeps colour more coarsely than brightness.
    coarse = [max(side // _COLOUR_STEP, 1) for side in size]
    return _differ_by_noise(resize(a, coarse), resize(b, coarse), _COLOUR_CELL, calm)


def _differ_by_noise(a: Array, b: Array, cell: int, calm: float) -> bool:
    """Whether the means over small cells of two (height, width, channels) images agree."""
    # Of the calmer image, so that a defect does not raise its own tolerance.
    busy = np.minimum(_local_deviation(a), _local_deviation(b))
    errors = np.abs(uniform_filter(a - b, cell, axes=(0, 1))).max(axis=2) / (calm + busy)
    squares = errors * errors
    typical = np.sqrt(squares.mean())
    at_edges = np.sqrt(np.vdot(squares, busy) / (busy.sum() + _TINY))
    most = min(_MOST_ERROR, _OUTLIER_FLOOR + _OUTLIER_FACTOR * max(typical, at_edges))
    return bool(typical <= _MOST_TYPICAL_ERROR and errors.max() <= most)


def _local_deviation(image: Array) -> Array:
    """(height, width), of the busiest channel."""
    mean, squares = (uniform_filter(one, _SURROUNDINGS, axes=(0, 1)) for one in (image, image**2))
    return np.sqrt((squares - mean * mean).max(axis=2).clip(0))


# For near-duplicates.
_COMPARED_SIDE = 64  # The shared part is compared at the area of a square of at most this side.
_LEAST_SHARED_PIXELS = 200
_BROAD = 9  # Differences that are broader than this many pixels are put down to colouring.
_WINDOW = 5
_FLOOR = 0.15
_MOST_COLOUR_CHANGE = 0.025


class Agreement(NamedTuple):
    """How two images compare where a map lays them over each other.

    Attributes:
        shares: How much of each image's area that is.
        unexplained: The share of the detail there that differs, in RMS.
        worst: The same, in the small window where it is greatest.
        recoloured: Whether their colours differ.
    """

    shares: tuple[float, float]
    unexplained: float
    worst: float
    recoloured: bool


def agreement(a: Array, b: Array, a_to_b: Array) -> Agreement | None:
    """Compare two images under a (2, 3) map between their unit squares, whatever their colours.

    Returns:
        The `Agreement`, or None if they hardly overlap.
    """
    zoom = abs(np.linalg.det(a_to_b[:, :2]))
    # No finer than either image, nor than is needed for the shared part.
    area = min(a[..., 0].size, b[..., 0].size * zoom, _COMPARED_SIDE**2 * max(zoom, 1))
    size = np.ceil(np.array(a.shape[1::-1]) * np.sqrt(area / a[..., 0].size)).astype(int)
    b_to_a = between_pixels(inverted(a_to_b[None])[0], b.shape[1::-1], size)
    a = warp(a, between_pixels(np.eye(2, 3), a.shape[1::-1], size), size, border="edge")
    b = warp(b, b_to_a, size, border=np.nan)
    is_shared = ~np.isnan(b[..., 0])
    share = float(is_shared.mean())
    is_shared = minimum_filter(is_shared, 3, mode="constant")  # Edges may be mixed with padding.
    if is_shared.sum() < _LEAST_SHARED_PIXELS:
        return None
    colours_a, colours_b = (one.reshape(-1, 3).compress(is_shared.ravel(), 0) for one in (a, b))
    # Colour may have been lost on the way from either to the other.
    unexplained, worst = min(_differences(colours_a, colours_b, is_shared))
    return Agreement(
        (share, share * zoom), unexplained, worst, _are_recoloured(colours_a, colours_b)
    )


def _are_recoloured(a: Array, b: Array) -> bool:
    """Whether the quartiles of two sets of (n, 3) colours differ, which blur hardly moves."""
    quartiles = [len(a) // 4, 3 * len(a) // 4]
    change = np.abs(np.sort(a, axis=0)[quartiles] - np.sort(b, axis=0)[quartiles])
    return bool(change.max() > _MOST_COLOUR_CHANGE * max(np.ptp(a), np.ptp(b)))


def between_pixels(
    unit_map: Array, size: Array | tuple[int, ...], new_size: Array | tuple[int, ...]
) -> Array:
    """Return a (2, 3) map between unit squares as one between the pixels of two images."""
    linear = np.array(new_size)[:, None] * unit_map[:, :2] / size
    shift = linear.sum(axis=1) / 2 + unit_map[:, 2] * new_size - 0.5
    return np.column_stack([linear, shift])


def _differences(a: Array, b: Array, is_shared: Array) -> list[tuple[float, float]]:
    """`unexplained` and `worst`, for each image's grey and the best recolouring of the other."""
    shared = np.flatnonzero(is_shared)

    def smoothed(rows: Array, width: int) -> Array:
        """Each row's means over windows, of the shared pixels alone."""
        planes = np.zeros((len(rows) + 1, is_shared.size), np.float32)
        planes[:-1, shared], planes[-1, shared] = rows, 1
        sums = uniform_filter(planes.reshape(-1, *is_shared.shape), width, axes=(1, 2))
        sums = sums.reshape(len(planes), -1).take(shared, axis=1)
        return sums[:-1] / sums[-1]

    greys = np.array([grey_of(one[None])[0] for one in (b, a)])
    misfits = greys - [_predicted(a, greys[0]), _predicted(b, greys[1])]
    both = np.vstack([greys, misfits])
    details = (smoothed(both, 2) - smoothed(both, _BROAD)) ** 2
    typical, mean_errors = np.split(details.mean(axis=1), 2)
    typical += _TINY
    squares, errors = np.split(smoothed(details, _WINDOW), 2)
    worst = (errors / (squares + _FLOOR * typical[:, None])).max(axis=1)
    return list(zip(np.sqrt(mean_errors / typical).tolist(), np.sqrt(worst).tolist(), strict=True))


def _predicted(colours: Array, grey: Array) -> Array:
    """The least-squares fit to `grey` of one smooth function of the (n, 3) colours."""
    red, green, blue = ((colours - colours.mean()) / (colours.std() + _TINY)).T.astype(float, "C")
    mean = (red + green + blue) / 3
    # The greatest and least channel are what a change of hue keeps.
    most, least = np.maximum.reduce([red, green, blue]), np.minimum.reduce([red, green, blue])
    squares = [red * red, green * green, blue * blue]
    terms = np.array([np.ones(len(grey)), red, green, blue, most, least, *squares, mean**2 * mean])
    return np.linalg.lstsq(terms @ terms.T, terms @ grey, rcond=1e-10)[0] @ terms
