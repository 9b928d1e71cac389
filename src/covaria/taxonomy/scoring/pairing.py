"""Pairing detected boxes with true ones by overlap, as COCO's evaluation does without classes."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

import numpy as np

from covaria.arrays import Array

FALSE_ALARM = -1
# COCO's evaluation lowers a threshold of 1 to this, so that equal boxes pair in spite of rounding.
_HIGHEST_THRESHOLD = 1 - 1e-10


def box_overlaps(detected: Array, true: Array, is_crowd: Array) -> Array:
    """(n, m) intersection over union, for boxes of x, y, width and height.

    For a crowd it is the share of the detection that lies inside, as one object is only part of it.
    """
    starts = np.maximum(detected[:, None, :2], true[:, :2])
    ends = np.minimum((detected[:, :2] + detected[:, 2:])[:, None], true[:, :2] + true[:, 2:])
    sides = np.maximum(ends - starts, 0)
    intersection = sides[..., 0] * sides[..., 1]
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
    for image, rows in _rows_by_image(detected_images).items():
        true_rows = np.array(true_rows_of.get(image, ()), np.intp)
        crowds = is_crowd[true_rows]
        overlaps = box_overlaps(detected[rows], true[true_rows], crowds)
        at, true_at = np.nonzero(overlaps >= threshold)
        # By detection; then single objects first, the most overlap first, the later box first.
        order = np.lexsort((-true_at, -overlaps[at, true_at], crowds[true_at], at))
        taken = set()
        for own, true_row in zip(
            at[order].tolist(), true_rows[true_at[order]].tolist(), strict=True
        ):
            if partners[rows[own]] == FALSE_ALARM and true_row not in taken:
                partners[rows[own]] = true_row
                if not is_crowd[true_row]:
                    taken.add(true_row)
    return partners


def _rows_by_image(images: Sequence[Hashable]) -> dict[Hashable, list[int]]:
    rows = defaultdict(list)
    for row, image in enumerate(images):
        rows[image].append(row)
    return rows
