"""The order of SIFT's 128 elements: 4 rows × 4 columns of cells × 8 directions."""

import numpy as np

from covaria.arrays import Array
from covaria.errors import require

SIFT_KINDS = ("sift", "rootsift", "dsp-sift")
SIFT_LENGTH = 128

_ELEMENTS = np.arange(SIFT_LENGTH).reshape(4, 4, 8)
_OTHER_WAY_ROUND = _ELEMENTS[:, :, -np.arange(8)]


def swap_convention(descriptors: Array, kind: str | None) -> Array:
    """From Covaria's order to Lowe's, or back. Descriptors other than SIFT stay as they are.

    Covaria counts directions clockwise on screen, as VLFeat does. Lowe, OpenCV and COLMAP count
    them anticlockwise.
    """
    return _reordered(descriptors, kind, _OTHER_WAY_ROUND)


def upside_down(descriptors: Array, kind: str | None) -> Array:
    """SIFT of the patches with their y axes reversed. Other descriptors stay as they are."""
    return _reordered(descriptors, kind, _OTHER_WAY_ROUND[::-1])


def _reordered(descriptors: Array, kind: str | None, order: Array) -> Array:
    if kind not in SIFT_KINDS:
        return descriptors
    length = descriptors.shape[1]
    require(length == SIFT_LENGTH, f"{kind} has {SIFT_LENGTH} elements, not {length}")
    return descriptors.take(order.ravel(), 1)
