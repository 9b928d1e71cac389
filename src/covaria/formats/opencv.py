"""OpenCV's keypoints: circles, with a diameter and an angle in degrees, clockwise on screen.

A frame is radius · R(angle) · [[stretch, shear], [0, 1 / stretch]]. A keypoint has no place for
the last two, so they travel in its `class_id`, to about one part in 8,000. They survive OpenCV's
copies, and any change to `pt`, `size` or `angle`.
"""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError
from covaria.features import RADIUS_PER_SIGMA, Features, as_descriptors
from covaria.formats.sift_order import SIFT_KINDS, SIFT_LENGTH, swap_convention
from covaria.identity import HAMMING, DescriptorIdentity
from covaria.runtime.extras import import_extra

if TYPE_CHECKING:
    import cv2

SIFT_RADIUS_PER_SIZE = RADIUS_PER_SIGMA / 2
"""SIFT's `size` is 2σ. Other detectors give the region's diameter, so their factor is 0.5."""

_NO_ANGLE = -1

_SHAPE_MARK = 1 << 30
_SHAPE_CODES = 1 << 15  # for each of the two numbers
_CODES_PER_UNIT = 1 << 12

_FIRST_SIGMA = 1.6  # of the scale spaces of SIFT, KAZE and AKAZE
_KAZE_SIZE_PER_SIGMA = {"KAZE": 2.0, "AKAZE": 3.0}
_SMALLEST_AKAZE_OCTAVE = 80, 40  # width and height


def from_keypoints(
    keypoints: Sequence["cv2.KeyPoint"],
    image_size: tuple[int, int] | None = None,
    descriptors: Array | None = None,
    *,
    descriptor_name: str | None = None,
    radius_per_size: float = SIFT_RADIUS_PER_SIZE,
    metric: str | None = None,
) -> Features:
    """Convert OpenCV's keypoints and their descriptors.

    Args:
        keypoints: From any of OpenCV's detectors, or from `to_keypoints`.
        image_size: (width, height).
        descriptors: One row for each keypoint.
        descriptor_name: With "sift", OpenCV's SIFT descriptors are put in Covaria's order, and
            can then be matched with Covaria's.
        radius_per_size: A region's radius over its keypoint's `size`: 1.5 for SIFT, else 0.5.
        metric: "euclidean" or "hamming". By default bytes count as binary, unless they are SIFT's.

    Returns:
        Oriented circles, or the ellipses that `to_keypoints` gave the keypoints.
    """
    rows = [(*k.pt, k.size, k.angle, k.response, k.class_id) for k in keypoints]
    x, y, size, degrees, response, class_ids = np.reshape(rows, (-1, 6)).T
    stretch, shear = _shapes(class_ids.astype(np.int64))
    angle = np.radians(np.where(degrees == _NO_ANGLE, 0, degrees))
    radius = radius_per_size * size
    cos, sin = radius * np.cos(angle), radius * np.sin(angle)
    top = [cos * stretch, cos * shear - sin / stretch, x]
    bottom = [sin * stretch, sin * shear + cos / stretch, y]
    frames = np.column_stack(top + bottom).reshape(-1, 2, 3)

    if descriptors is not None:
        descriptors = swap_convention(as_descriptors(descriptors), descriptor_name)
        is_sift = descriptor_name in SIFT_KINDS or descriptors.shape[1] == SIFT_LENGTH
        if metric is None and descriptors.dtype == np.uint8 and not is_sift:
            metric = HAMMING
    identity = DescriptorIdentity(metric=metric)
    return Features(frames, response, image_size, descriptors, descriptor_name, identity)


def to_keypoints(
    features: Features, *, radius_per_size: float | None = None, method: Any = None
) -> list["cv2.KeyPoint"]:
    """Convert regions to keypoints that point along their x axes.

    Args:
        features: The regions. OpenCV sees circles of the same areas.
        radius_per_size: A region's radius over its keypoint's `size`. By default 1.5 for SIFT,
            and 0.5 for another `method`.
        method: The OpenCV object whose `compute` will get them; by default SIFT. SIFT, ORB, KAZE
            and AKAZE each read a keypoint's level in their pyramid from other fields.

    Returns:
        One keypoint for each region. They keep their ellipses for `from_keypoints`, except those
        for KAZE and AKAZE, which need `class_id` for themselves.
    """
    cv2 = import_extra("cv2", "opencv")
    if method is None and radius_per_size in (None, SIFT_RADIUS_PER_SIZE):
        method = cv2.SIFT.create()
    if radius_per_size is None:
        radius_per_size = SIFT_RADIUS_PER_SIZE if isinstance(method, cv2.SIFT) else 0.5

    (a, b, _), (c, d, _) = features.frames.transpose(1, 2, 0)
    radii, x_axis_lengths = features.radii, np.hypot(a, c)
    stretch, shear = x_axis_lengths / radii, (a * b + c * d) / (x_axis_lengths * radii)
    degrees = np.degrees(np.arctan2(c, a)).round(4) % 360
    sizes = radii / radius_per_size
    octaves, levels = _pyramid_fields(method, sizes, features.image_size)
    class_ids = _class_ids(stretch, shear) if levels is None else levels

    rows = np.column_stack([features.centres, sizes, degrees, features.response])
    return [
        cv2.KeyPoint(*row, octave, class_id)
        for row, octave, class_id in zip(
            rows.tolist(), octaves.tolist(), class_ids.tolist(), strict=True
        )
    ]


def to_descriptors(features: Features) -> Array:
    """Convert descriptors to what OpenCV's matchers take.

    Returns:
        (n, d) float32, with SIFT's elements in OpenCV's order. Binary descriptors are bytes of
        eight bits each, for `cv2.NORM_HAMMING`.
    """
    if features.descriptors is None or features.descriptor_identity is None:
        raise CovariaError("these features have no descriptors: see describe")
    if features.descriptor_identity.metric == HAMMING:
        return packed_bits(features.descriptors)
    return swap_convention(features.descriptors, features.descriptor_name).astype(np.float32)


def packed_bits(descriptors: Array) -> Array:
    """Return binary descriptors with eight bits a byte, whether they came so or with one."""
    return np.packbits(descriptors, axis=1) if (descriptors <= 1).all() else descriptors.copy()


def _pyramid_fields(
    method: Any, sizes: Array, image_size: tuple[int, int] | None
) -> tuple[Array, Array | None]:
    """The `octave`, and the `class_id` if it is needed, at which a method describes each size."""
    kind = type(method).__name__.removeprefix("xfeatures2d_")
    if kind == "SIFT":
        layers = method.getNOctaveLayers()
        largest = min(image_size or [math.inf]) / 4  # The octave must keep a few pixels.
        levels = _levels(np.minimum(sizes, largest) / 2 / method.getSigma(), 2 ** (1 / layers))
        octave, layer = np.divmod(levels, layers)
        return octave | layer << 8, None
    if kind == "ORB":
        ratios = sizes / method.getPatchSize()
        return _levels(ratios, method.getScaleFactor(), method.getNLevels()), None
    if kind in _KAZE_SIZE_PER_SIGMA:
        octaves, layers = method.getNOctaves(), method.getNOctaveLayers()
        if kind == "AKAZE":  # It halves the image for each octave, while that stays large enough.
            room = min(np.divide(image_size or (1, 1), _SMALLEST_AKAZE_OCTAVE))
            octaves = min(octaves, 1 + math.floor(math.log2(max(room, 1))))
        sigmas = sizes / _KAZE_SIZE_PER_SIGMA[kind]
        levels = _levels(sigmas / _FIRST_SIGMA, 2 ** (1 / layers), octaves * layers)
        return levels // layers, levels
    return np.zeros(len(sizes), np.int64), None


def _levels(ratios: Array, step: float, count: float = math.inf) -> Array:
    """The nearest of `count` levels to each ratio, where level i stands for step ** i."""
    return np.rint(np.log(ratios) / math.log(step)).clip(0, count - 1).astype(np.int64)


def _class_ids(stretch: Array, shear: Array) -> Array:
    # A subclass of cv2.KeyPoint could hold more, but freeing one crashes the interpreter.
    codes = np.rint(np.array([np.log(stretch), np.arcsinh(shear)]) * _CODES_PER_UNIT)
    high, low = (codes + _SHAPE_CODES // 2).clip(0, _SHAPE_CODES - 1).astype(np.int64)
    return _SHAPE_MARK + high * _SHAPE_CODES + low


def _shapes(class_ids: Array) -> tuple[Array, Array]:
    """The stretch and the shear that `_class_ids` packed, or those of a circle."""
    codes = np.array(np.divmod(class_ids - _SHAPE_MARK, _SHAPE_CODES)) - _SHAPE_CODES // 2
    high, low = np.where(class_ids >= _SHAPE_MARK, codes / _CODES_PER_UNIT, 0)
    return np.exp(high), np.sinh(low)
