"""Copies of one picture: the same file, or the picture saved again, resized or mirrored."""

import cv2
import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree

from covaria.features import Array

_SIDE = 32
_COARSE_SIDE = 4
# Two signatures are of one picture if they differ by at most this much on average and in any
# one cell, in units of the picture's own contrast. Saving again or resizing stays below both.
_RMS_LIMIT = 0.05
_CELL_LIMIT = 0.25
_FLAT = 1e-4


def signature(image: Array) -> Array:
    """A grey or RGB image as (32, 32) values of mean 0 and deviation 1; zeros if it is flat."""
    if image.ndim == 3:
        image = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)
    grey = cv2.resize(image, (_SIDE, _SIDE), interpolation=cv2.INTER_AREA)
    deviation = grey.std()
    return ((grey - grey.mean()) * (1 / deviation if deviation > _FLAT else 0)).astype(np.float16)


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
    candidates = rows[KDTree(keys).query_pairs(_RMS_LIMIT * _COARSE_SIDE, output_type="ndarray")]
    pairs = candidates[[_same_picture(*signatures[pair]) for pair in candidates]].reshape(-1, 2)
    links = coo_array((np.ones(len(pairs)), pairs.T), shape=(len(first),) * 2)
    groups = connected_components(links, directed=False)[1]
    return np.unique(groups, return_index=True)[1][groups][first]


def first_equal_rows(values: Array) -> Array:
    """For each row, the first one that equals it. A row of zeros stands for itself."""
    seen: dict[bytes, int] = {}
    return np.array(
        [seen.setdefault(row.tobytes(), k) if row.any() else k for k, row in enumerate(values)]
    )


def _same_picture(a: Array, b: Array) -> bool:
    differences = np.abs(np.subtract([b, b[:, ::-1]], a, dtype=np.float32)).reshape(2, -1)
    close = (differences**2).mean(axis=1) <= _RMS_LIMIT**2
    return bool((close & (differences.max(axis=1) <= _CELL_LIMIT)).any())
