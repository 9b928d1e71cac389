"""Pairing detected boxes with true ones by overlap, as COCO's evaluation does without classes."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from itertools import batched

import numpy as np

from covaria.arrays import Array

FALSE_ALARM = -1
# COCO's evaluation lowers a threshold of 1 to this, so that equal boxes pair in spite of rounding.
_HIGHEST_THRESHOLD = 1 - 1e-10
_OVERLAPS_AT_ONCE = 2**16


def box_overlaps(detected: Array, true: Array, is_crowd: Array) -> Array:
    """(n, m) intersection over union, for boxes of x, y, width and height.

    For a crowd it is the share of the detection that lies inside, as one object is only part of it.
    """
    own, other = detected.T[:, :, None], np.ascontiguousarray(true.T)[:, None]
    starts = np.maximum(own[:2], other[:2])
    ends = np.minimum(own[:2] + own[2:], other[:2] + other[2:])
    width, height = np.maximum(ends - starts, 0)
    intersection = width * height
    own_area = (detected[:, 2] * detected[:, 3])[:, None]
    union = np.where(is_crowd, own_area, own_area + true[:, 2] * true[:, 3] - intersection)
    return np.divide(intersection, union, out=np.zeros_like(union), where=intersection > 0)


def pair_boxes(
    detected_images: Sequence[Hashable],
    detected: Array,
    true_images: Sequence[Hashable],
    true: Array,
    is_crowd: Array,
    least_overlap: float,
) -> Array:
    """(n,): each detection's true box, or `FALSE_ALARM`. The detections come best first.

    Each takes the free true box of its image that it overlaps most, and among equals the later.
    Failing that it takes a crowd, which any number of detections may share.
    """
    partners = np.full(len(detected), FALSE_ALARM)
    true_rows_of = _rows_by_image(true_images)
    threshold = min(least_overlap, _HIGHEST_THRESHOLD)
    is_taken = np.zeros(len(true), bool)
    for image, all_rows in _rows_by_image(detected_images).items():
        true_rows = np.array(true_rows_of.get(image, ()), np.intp)
        # An aerial image or a crowd may have thousands of boxes.
        for rows in batched(all_rows, _OVERLAPS_AT_ONCE // (len(true_rows) + 1) + 1):
            true_rows = true_rows[~is_taken[true_rows]]
            crowds = is_crowd[true_rows]
            overlaps = box_overlaps(detected.take(rows, axis=0), true[true_rows], crowds)
            at, true_at = np.nonzero(overlaps >= threshold)
            # By detection; then single objects first, the most overlap first, the later box first.
            order = np.lexsort((-true_at, -overlaps[at, true_at], crowds[true_at], at))
            for own, true_row in zip(
                at[order].tolist(), true_rows[true_at[order]].tolist(), strict=True
            ):
                if partners[rows[own]] == FALSE_ALARM and not is_taken[true_row]:
                    partners[rows[own]] = true_row
                    is_taken[true_row] = not is_crowd[true_row]
    return partners


def _rows_by_image(images: Sequence[Hashable]) -> dict[Hashable, list[int]]:
    rows = defaultdict(list)
    for row, image in enumerate(images):
        rows[image].append(row)
    return rows
