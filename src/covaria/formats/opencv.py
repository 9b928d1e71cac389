"""OpenCV's keypoints: circles, with a diameter and an angle in degrees, clockwise on screen.

A frame is radius · R(angle) · [[stretch, shear], [0, 1 / stretch]]. A keypoint has no place for
the last two, so they travel in its `class_id`, to about one part in 8,000. They survive OpenCV's
copies, and any change to `pt`, `size` or `angle`.
"""

import math
from collections.abc import Sequence

import cv2
import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError
from covaria.features import RADIUS_PER_SIGMA, Features, as_descriptors
from covaria.formats.sift_order import swap_convention

SIFT_RADIUS_PER_SIZE = RADIUS_PER_SIGMA / 2
"""SIFT's `size` is 2σ. Other detectors give the region's diameter, so their factor is 0.5."""

_SHAPE_MARK = 1 << 30
_SHAPE_CODES = 1 << 15  # for each of the two numbers
_CODES_PER_UNIT = 1 << 12


def from_keypoints(
    keypoints: Sequence[cv2.KeyPoint],
    image_size: tuple[int, int] | None = None,
    descriptors: Array | None = None,
    *,
    descriptor_name: str | None = None,
    radius_per_size: float = SIFT_RADIUS_PER_SIZE,
) -> Features:
    """Keypoints as oriented circles, or as the ellipses that `to_keypoints` gave them.

    With `descriptor_name="sift"`, OpenCV's SIFT descriptors are put in Covaria's order, and can
    then be matched with Covaria's.
    """
    rows = [(*k.pt, k.size, k.angle, k.response, k.class_id) for k in keypoints]
    x, y, size, degrees, response, class_ids = np.reshape(rows, (-1, 6)).T
    stretch, shear = _shapes(class_ids.astype(np.int64))
    angle = np.radians(np.where(degrees == -1, 0, degrees))
    cos, sin = radius_per_size * size * np.cos(angle), radius_per_size * size * np.sin(angle)
    top = [cos * stretch, cos * shear - sin / stretch, x]
    bottom = [sin * stretch, sin * shear + cos / stretch, y]
    if descriptors is not None:
        descriptors = swap_convention(as_descriptors(descriptors), descriptor_name)
    frames = np.column_stack(top + bottom).reshape(-1, 2, 3)
    return Features(frames, response, image_size, descriptors, descriptor_name)


def to_keypoints(
    features: Features, *, radius_per_size: float = SIFT_RADIUS_PER_SIZE
) -> list[cv2.KeyPoint]:
    """Keypoints that point along the regions' x axes, and keep their ellipses for the way back.

    OpenCV sees circles of the same areas. With SIFT's `radius_per_size`, `octave` is what its
    `compute` needs.
    """
    (a, b, _), (c, d, _) = features.frames.transpose(1, 2, 0)
    radii, length = features.radii, np.hypot(a, c)
    degrees = np.degrees(np.arctan2(c, a)).round(4) % 360
    rows = np.column_stack([features.centres, radii / radius_per_size, degrees, features.response])
    class_ids = _class_ids(length / radii, (a * b + c * d) / (length * radii))
    side, for_sift = min(features.image_size or [math.inf]), radius_per_size == SIFT_RADIUS_PER_SIZE
    return [
        cv2.KeyPoint(x, y, size, angle, response, sift_octave(size, side) if for_sift else 0, shape)
        for (x, y, size, angle, response), shape in zip(rows.tolist(), class_ids, strict=True)
    ]


def _class_ids(stretch: Array, shear: Array) -> list[int]:
    # A subclass of cv2.KeyPoint could hold more, but freeing one crashes the interpreter.
    codes = np.rint(np.array([np.log(stretch), np.arcsinh(shear)]) * _CODES_PER_UNIT)
    high, low = (codes + _SHAPE_CODES // 2).clip(0, _SHAPE_CODES - 1).astype(np.int64)
    return (_SHAPE_MARK + high * _SHAPE_CODES + low).tolist()


def _shapes(class_ids: Array) -> tuple[Array, Array]:
    codes = np.array(np.divmod(class_ids - _SHAPE_MARK, _SHAPE_CODES)) - _SHAPE_CODES // 2
    high, low = np.where(class_ids >= _SHAPE_MARK, codes / _CODES_PER_UNIT, 0)
    return np.exp(high), np.sinh(low)


def to_descriptors(features: Features) -> Array:
    """(n, d) float32, as OpenCV's matchers take them. SIFT's elements are in OpenCV's order."""
    if features.descriptors is None:
        raise CovariaError("these features have no descriptors: see describe")
    return swap_convention(features.descriptors, features.descriptor_name).astype(np.float32)


def sift_octave(size: float, shorter_side: float, layers: int = 3, sigma: float = 1.6) -> int:
    """The packed octave and layer at which OpenCV's SIFT describes a keypoint of this size."""
    level = max(round(layers * math.log2(min(size, shorter_side / 4) / 2 / sigma)), 0)
    return level // layers | (level % layers) << 8
