"""The ellipse with the same first and second moments as a shape."""

import numpy as np

from covaria.arrays import Array


def equal_moment_frames(moments: Array) -> Array:
    """Upright frames from rows of centroid x, y and covariance xx, xy, yy: A Aᵀ = 4Σ."""
    xx, xy, yy = moments[:, 2:].T
    frames = np.zeros((len(moments), 2, 3))
    frames[:, 0, 0] = 2 * np.sqrt(xx)
    frames[:, 1, 0] = 2 * xy / np.sqrt(xx)
    frames[:, 1, 1] = 2 * np.sqrt(yy - xy * xy / xx)
    frames[:, :, 2] = moments[:, :2]
    return frames
