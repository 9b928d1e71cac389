"""Drawn images whose corners and outlines are known to a fraction of a pixel."""

import numpy as np


def drawn(inside, size=(120, 100)):
    """The share of each pixel in which `inside(x, y)` holds."""
    width, height = size
    y, x = (np.indices((8 * height, 8 * width)) - 3.5) / 8
    return inside(x, y).reshape(height, 8, width, 8).mean(axis=(1, 3))


def in_frame(frame, x, y):
    """Image coordinates as (u, v) of a (2, 3) frame."""
    frame = np.asarray(frame, float)
    return np.tensordot(np.linalg.inv(frame[:, :2]), [x - frame[0, 2], y - frame[1, 2]], 1)


def ellipse(frame, size=(120, 100)):
    return drawn(lambda x, y: np.hypot(*in_frame(frame, x, y)) < 1, size)


def parallelogram(frame, size=(120, 100)):
    """The square from −1 to 1 under a frame, and its four corners."""
    image = drawn(lambda x, y: np.abs(in_frame(frame, x, y)).max(axis=0) < 1, size)
    return image, np.array([[-1, -1, 1], [1, -1, 1], [1, 1, 1], [-1, 1, 1]]) @ np.transpose(frame)


def best_overlap_error(found, frame):
    """The least overlap error of any region with one frame, at their true sizes."""
    u, v = np.mgrid[-2:2:0.02, -2:2:0.02]
    x, y = np.tensordot(frame, [u, v, np.ones_like(u)], 1)
    truth = np.hypot(u, v) < 1
    regions = (np.hypot(*in_frame(other, x, y)) < 1 for other in found.frames)
    return min(1 - (truth & region).sum() / (truth | region).sum() for region in regions)
