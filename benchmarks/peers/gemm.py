"""Nearest neighbours and association counts from NumPy's matrix product, in blocks."""

import numpy as np

# These keep the distances in the processor's cache.
IMAGES_PER_PRODUCT = 8
ROWS_PER_PRODUCT = 128


def neighbours(queries, candidates):
    """Each query's nearest candidate and two smallest distances, less the query's own norm."""
    left = np.column_stack([queries, np.ones(len(queries), np.float32)])
    right = np.vstack([-2 * candidates.T, np.einsum("ij,ij->i", candidates, candidates)])
    found = []
    for first in range(0, len(left), ROWS_PER_PRODUCT):
        distances = left[first : first + ROWS_PER_PRODUCT] @ right
        rows, nearest = np.arange(len(distances)), distances.argmin(axis=1)
        smallest, distances[rows, nearest] = distances[rows, nearest], np.inf
        found.append((nearest, smallest, distances[rows, distances.argmin(axis=1)]))
    return [np.concatenate(part) for part in zip(*found, strict=True)]


def association_counts(arrays, ratio=0.7):
    """The (N, N) counts. Exact for SIFT's bytes, whose sums fit a float32."""
    most, length = max(map(len, arrays)), arrays[0].shape[1]
    # With ‖x‖² and 1 appended to each row, the product is the squared distance itself.
    left = np.zeros((len(arrays), most, length + 2), np.float32)
    left[:, :, length], left[:, :, length + 1] = 1e12, 1  # Padding is far from everything.
    for rows, array in zip(left, arrays, strict=True):
        rows[: len(array), :length] = array
        rows[: len(array), length] = np.square(array, dtype=np.float32).sum(axis=1)
    right = np.concatenate([-2 * left[..., :length], left[..., : length - 1 : -1]], axis=2)
    sizes = np.array([len(array) for array in arrays])
    counts = np.zeros((len(arrays), len(arrays)), np.int32)
    for image in np.flatnonzero(sizes >= 2):
        for first in range(image, len(arrays), IMAGES_PER_PRODUCT):
            others = right[first : first + IMAGES_PER_PRODUCT]
            distances = left[image, : sizes[image]] @ others.reshape(-1, length + 2).T
            found = _count(distances.reshape(sizes[image], len(others), most), ratio**2)
            counts[image, first : first + len(others)] = found
    counts[:, sizes < 2] = 0
    return counts + np.triu(counts, 1).T


def _count(distances, limit):
    """Associations in (rows, images, columns) distances; looks back only from rows that pass."""
    rows, images, columns = distances.shape
    flat, every = distances.reshape(-1, columns), np.arange(rows * images)
    nearest = flat.argmin(axis=1)
    smallest = flat[every, nearest]
    flat[every, nearest] = np.inf
    second = flat[every, flat.argmin(axis=1)].astype(np.float64)
    flat[every, nearest] = smallest
    passed = np.flatnonzero((smallest <= limit * second) & (second > 0))
    row, image = np.divmod(passed, images)
    back = distances[:, image, nearest[passed]]
    returns = back.argmin(axis=0) == row
    back[row, np.arange(len(row))] = np.inf
    second = back.min(axis=0).astype(np.float64)
    holds = returns & (smallest[passed] <= limit * second) & (second > 0)
    return np.bincount(image[holds], minlength=images)
