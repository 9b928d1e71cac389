"""The ellipse with the same first and second moments as a shape."""

import numpy as np

from covaria.arrays import Array

X, Y, XX, XY, YY = MOMENT_COLUMNS = range(5)
"""The columns of an array of moments: the centroid, and the covariance Σ."""


def equal_moment_frames(moments: Array) -> Array:
    """Upright frames from rows of moments."""
    # A filled unit disc has the covariance I/4. So A Aᵀ = 4Σ, and A is its Cholesky factor.
    xx, xy, yy = moments[:, XX:].T
    frames = np.zeros((len(moments), 2, 3))
    frames[:, 0, 0] = 2 * np.sqrt(xx)
    frames[:, 1, 0] = 2 * xy / np.sqrt(xx)
    frames[:, 1, 1] = 2 * np.sqrt(yy - xy * xy / xx)
    frames[:, :, 2] = moments[:, :XX]
    return frames
