"""Copies of one picture: the same file, or the picture saved again, resized or mirrored."""

import numpy as np
from scipy.spatial import KDTree

from covaria.arrays import Array
from covaria.imaging.resizing import resize
from covaria.imaging.tones import LUMA

_SIDE = 32
_COARSE_SIDE = 4
_CANDIDATES = 16
# Two signatures are of one picture if they differ by at most this much on average and in any
# one cell, in units of the picture's own contrast. Saving again or resizing stays below both.
_RMS_LIMIT = 0.05
_CELL_LIMIT = 0.25
_FLAT = 1e-4


def signature(image: Array) -> Array:
    """A grey or RGB image as (32, 32) values of mean 0 and deviation 1; zeros if it is flat."""
    small = resize(image, (_SIDE, _SIDE))
    grey = small @ (LUMA / LUMA.sum()) if small.ndim == 3 else small
    mean, deviation = float(grey.mean()), float(grey.std())
    return ((grey - mean) * (1 / deviation if deviation > _FLAT else 0)).astype(np.float16)


def first_copies(signatures: Array) -> Array:
    """For each of (N, 32, 32) signatures, the first row that shows the same picture.

    Flat images show no picture, so each stands for itself.
    """
    first = first_equal_rows(signatures.reshape(len(signatures), -1))
    rows = np.flatnonzero((first == np.arange(len(first))) & signatures.any(axis=(1, 2)))
    step = _SIDE // _COARSE_SIDE
    blocks = signatures[rows].reshape(-1, _COARSE_SIDE, step, _COARSE_SIDE, step)
    coarse = blocks.mean(axis=(2, 4), dtype=np.float32)
    # Averaging cells, or a picture with its mirror image, never raises an RMS difference.
    keys = ((coarse + coarse[..., ::-1]) / 2).reshape(-1, _COARSE_SIDE**2)
    reach = _RMS_LIMIT * _COARSE_SIDE
    neighbours = KDTree(keys).query(keys, _CANDIDATES, distance_upper_bound=reach)[1]
    earlier = neighbours < np.arange(len(rows))[:, None]
    for at in np.flatnonzero(earlier.any(axis=1)):
        # Against first copies only, or a slow film would become one picture, frame by frame.
        originals = np.unique(first[rows[neighbours[at, earlier[at]]]])
        same = originals[_same_picture(signatures[originals], signatures[rows[at]])]
        first[rows[at]] = same.min(initial=rows[at])
    return first[first]


def first_equal_rows(values: Array) -> Array:
    """For each row, the first one that equals it. A row of zeros stands for itself."""
    seen: dict[bytes, int] = {}
    return np.array(
        [seen.setdefault(row.tobytes(), k) if row.any() else k for k, row in enumerate(values)]
    )


def _same_picture(others: Array, one: Array) -> Array:
    differences = np.abs(np.subtract(others[:, None], [one, one[:, ::-1]], dtype=np.float32))
    close = (differences**2).mean(axis=(2, 3)) <= _RMS_LIMIT**2
    return (close & (differences.max(axis=(2, 3)) <= _CELL_LIMIT)).any(axis=1)
