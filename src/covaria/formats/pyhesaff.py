"""pyhesaff's keypoints: rows of x, y, a, c, d, θ for the frame [[a, 0], [c, d]] · R(θ).

Their ellipse has the radius 3√3·σ, where Covaria's has 3σ.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.errors import require
from covaria.features import Features, upright_frames

_ENLARGEMENT = math.sqrt(3)


def from_pyhesaff(
    kpts: ArrayLike, image_size: tuple[int, int] | None = None, vecs: ArrayLike | None = None
) -> Features:
    """Return (n, 6) keypoints, or (n, 5) without θ, as `Features` whose responses are 0."""
    rows = np.asarray(kpts, np.float64)
    require(rows.shape[1:] in [(5,), (6,)], f"kpts must be (n, 6) or (n, 5), not {rows.shape}")
    x, y = rows[:, :2].T
    a, c, d = rows[:, 2:5].T / _ENLARGEMENT
    angle = rows[:, 5] if rows.shape[1] == 6 else np.zeros(len(rows))
    cos, sin = np.cos(angle), np.sin(angle)
    frames = np.column_stack([a * cos, -a * sin, x, c * cos + d * sin, d * cos - c * sin, y])
    # pyhesaff's SIFT looks at a smaller patch than Covaria's, so the two must not be matched.
    described = (None, None) if vecs is None else (np.asarray(vecs), "pyhesaff-sift")
    return Features(frames.reshape(-1, 2, 3), np.zeros(len(rows)), image_size, *described)


def to_pyhesaff(features: Features) -> Array:
    """Return (n, 6) float32 keypoints. θ is 0 for upright features."""
    frames = features.frames
    upright = upright_frames(frames) * _ENLARGEMENT
    a, c, d = upright[:, 0, 0], upright[:, 1, 0], upright[:, 1, 1]
    angles = np.arctan2(-frames[:, 0, 1], frames[:, 0, 0]) % (2 * np.pi)
    return np.column_stack([features.centres, a, c, d, angles]).astype(np.float32)
