"""Confirm that two images show one picture, by their aligned pixels and their local features."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from covaria.arrays import Array
from covaria.features import Features
from covaria.formats.exif import Exif
from covaria.imaging.reading import as_bytes
from covaria.imaging.resizing import resize
from covaria.matching.neighbours import match
from covaria.taxonomy.audit.alignment import aligned
from covaria.taxonomy.audit.pixels import Agreement, agreement, between_pixels
from covaria.taxonomy.audit.sketches import find_regions, grey_of, size_at_area
from covaria.taxonomy.measures.base import Matched

READ_SIDE = 192

_ALIGNED_SIDE, _ALIGNING_STEPS = 64, 5
_MATCHED_SIDE, _REGIONS = 112, 80
_MATCH_TOLERANCE = 2.5  # pixels
_LEAST_MATCHES = 7
# A smooth or tiny picture has few regions, so fewer will do where hardly any detail differs.
_LEAST_MATCHES_IF_CLOSE, _MOST_UNEXPLAINED_IF_CLOSE = 2, 0.1
_MOST_UNEXPLAINED_IF_TINY = 0.2  # Resampling alone changes more of a tiny picture's detail.
_LEVELS_ALIKE, _PLAIN_SHARE = 4, 0.3
# Of the areas of the two images. A shared logo or caption covers less.
_LEAST_SMALLER_SHARE, _LEAST_LARGER_SHARE = 0.2, 0.45
_MOST_UNEXPLAINED, _MOST_IN_A_WINDOW = 0.35, 0.9
_MOST_SHEAR = 0.05
_SAME_PLACE = 0.015  # of an image's side
_LEAST_TURN = 0.01  # radians
# A mirror image's features follow from the image's, as for a file that is stored mirrored.
_MIRRORED = Exif(orientation=2)


@dataclass(frozen=True, eq=False)
class Confirmation:
    """How two images of one picture differ, and the regions of theirs that match."""

    kind: str
    matched: Matched


@dataclass(eq=False)
class Picture:
    """An RGB image, and what follows from it for every pair that it is in."""

    rgb: Array

    @cached_property
    def for_aligning(self) -> Array:
        """A small square of grey bytes, stretched to their whole range."""
        small = resize(grey_of(self.rgb), (_ALIGNED_SIDE, _ALIGNED_SIDE))
        return as_bytes((small - small.min()) / (np.ptp(small) or 1))

    @cached_property
    def regions(self) -> Features:
        """The strongest blobs, in a copy of fixed area."""
        size = size_at_area(self.size, _MATCHED_SIDE)
        return find_regions(resize(grey_of(self.rgb), size), _REGIONS)

    @property
    def size(self) -> tuple[int, int]:
        """(width, height)"""
        return self.rgb.shape[1], self.rgb.shape[0]

    @property
    def is_tiny_photograph(self) -> bool:
        """Whether it is tiny, and yet no figure on a plain ground, as a digit is."""
        if math.prod(self.size) >= _ALIGNED_SIDE**2:
            return False
        levels = np.bincount(self.for_aligning.ravel() // _LEVELS_ALIKE)
        return bool(levels.max() < _PLAIN_SHARE * self.for_aligning.size)


def confirm(a_to_b: Array, a: Picture, b: Picture) -> Confirmation | None:
    """Test two pictures, given a rough (2, 3) map between their unit squares.

    Local features alone would accept a shared background, and pixels alone any two plain shapes.
    """
    both = np.array([a.for_aligning, b.for_aligning])
    a_to_b = aligned(both, np.array([[0, 1]]), a_to_b[None], _ALIGNING_STEPS).maps[0]
    in_pixels = between_pixels(a_to_b, a.size, b.size)[:, :2]
    if not _is_edit(in_pixels):
        return None
    found = agreement(a.rgb, b.rgb, a_to_b)
    if found is None or not _shows_one_picture(found, a_to_b):
        return None
    matched = _matched(a_to_b, a.regions, b.regions)
    is_tiny = a.is_tiny_photograph or b.is_tiny_photograph
    is_close = found.unexplained <= (
        _MOST_UNEXPLAINED_IF_TINY if is_tiny else _MOST_UNEXPLAINED_IF_CLOSE
    )
    least_matches = _LEAST_MATCHES_IF_CLOSE if is_close else _LEAST_MATCHES
    if len(matched.first) < least_matches and not _keeps_outline(a_to_b):
        return None
    return Confirmation(_kind(a_to_b, in_pixels, found.recoloured), matched)


def _is_edit(linear: Array) -> bool:
    """Whether a (2, 2) map only turns, mirrors and stretches along either image's axes."""
    for products in linear.T @ linear, linear @ linear.T:
        if abs(products[0, 1]) < _MOST_SHEAR * np.sqrt(products[0, 0] * products[1, 1]):
            return True
    return False


def _shows_one_picture(found: Agreement, a_to_b: Array) -> bool:
    smaller, larger = sorted(found.shares)
    # A long picture that is turned on its own canvas keeps little more than its middle.
    keeps_centre = np.abs(a_to_b @ [0.5, 0.5, 1] - 0.5).max() <= _SAME_PLACE
    overlaps = smaller >= _LEAST_SMALLER_SHARE and (keeps_centre or larger >= _LEAST_LARGER_SHARE)
    return overlaps and found.unexplained <= _MOST_UNEXPLAINED and found.worst <= _MOST_IN_A_WINDOW


def _matched(a_to_b: Array, a: Features, b: Features) -> Matched:
    """The mutual nearest neighbours among the regions that lie where the map predicts."""
    is_mirrored = np.linalg.det(a_to_b[:, :2]) < 0
    in_a, in_b = match(a, _MIRRORED.stored(b) if is_mirrored else b, ratio=None).pairs.T
    in_pixels = between_pixels(a_to_b, np.array(a.image_size), np.array(b.image_size))
    predicted = a.centres[in_a] @ in_pixels[:, :2].T + in_pixels[:, 2]
    agrees = np.hypot(*(predicted - b.centres[in_b]).T) <= _MATCH_TOLERANCE
    # Without descriptors, since a large collection may have very many pairs.
    return Matched(_bare(a, in_a[agrees]), _bare(b, in_b[agrees]))


def _bare(regions: Features, rows: Array) -> Features:
    return Features(regions.frames[rows], regions.response[rows], regions.image_size)


def _keeps_outline(a_to_b: Array) -> bool:
    """Whether the map takes the corners of the unit square to its corners."""
    corners = a_to_b @ [[0, 1, 0, 1], [0, 0, 1, 1], [1, 1, 1, 1]]
    return bool(np.abs(np.abs(corners - 0.5) - 0.5).max() <= _SAME_PLACE)


def _kind(a_to_b: Array, linear: Array, is_recoloured: bool) -> str:
    """The changes that were made, joined by +, or else "altered"."""
    is_mirrored = np.linalg.det(linear) < 0
    # A mirror or a flip from top to bottom keeps both axes in place, as a half turn does.
    is_askew = np.abs(linear[[0, 1], [1, 0]]).sum() > _LEAST_TURN * np.abs(np.diag(linear)).sum()
    is_turned = is_askew or (linear[0, 0] < 0 and not is_mirrored)
    changes = {
        "cropped": not is_askew and not _keeps_outline(a_to_b),
        "turned": is_turned,
        "mirrored": is_mirrored,
        "recoloured": is_recoloured,
    }
    return "+".join(name for name, is_made in changes.items() if is_made) or "altered"
