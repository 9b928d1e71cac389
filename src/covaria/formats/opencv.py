"""OpenCV's keypoints: circles, with a diameter and an angle in degrees, clockwise on screen."""

from collections.abc import Sequence

import cv2
import numpy as np

from covaria.features import RADIUS_PER_SIGMA, Array, Features

SIFT_RADIUS_PER_SIZE = RADIUS_PER_SIGMA / 2
"""SIFT's `size` is 2σ. Other detectors give the region's diameter, so their factor is 0.5."""


def from_keypoints(
    keypoints: Sequence[cv2.KeyPoint],
    image_size: tuple[int, int] | None = None,
    descriptors: Array | None = None,
    *,
    radius_per_size: float = SIFT_RADIUS_PER_SIZE,
) -> Features:
    """Keypoints as oriented circles, in the same order."""
    rows = np.array([(*k.pt, k.size, k.angle, k.response) for k in keypoints]).reshape(-1, 5)
    x, y, size, degrees, response = rows.T
    angle = np.radians(np.where(degrees == -1, 0, degrees))
    cos, sin = radius_per_size * size * np.cos(angle), radius_per_size * size * np.sin(angle)
    frames = np.column_stack([cos, -sin, x, sin, cos, y]).reshape(-1, 2, 3)
    return Features(frames, response, image_size, descriptors)


def to_keypoints(
    features: Features, *, radius_per_size: float = SIFT_RADIUS_PER_SIZE
) -> list[cv2.KeyPoint]:
    """Circles of the regions' areas, pointing along their x axes. `class_id` is the row."""
    frames = features.frames
    degrees = np.degrees(np.arctan2(frames[:, 1, 0], frames[:, 0, 0])).round(4) % 360
    rows = np.column_stack(
        [features.centres, features.radii / radius_per_size, degrees, features.response]
    )
    return [
        cv2.KeyPoint(x, y, size, angle, response, 0, index)
        for index, (x, y, size, angle, response) in enumerate(rows.tolist())
    ]
