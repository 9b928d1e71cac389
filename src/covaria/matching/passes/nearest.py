"""The passes that match oriented affine regions: as they are, and mirrored."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.features import Features
from covaria.matches import Matches
from covaria.matching.correspondences import Correspondences
from covaria.matching.local.support import count_support
from covaria.matching.neighbours import TwoWaySearch

_DISTINCTIVE_RATIO = 0.8
_LEAST_SUPPORT = 1
_PROBED_REGIONS = 768
# A symmetric building is its own mirror image, and may match a little better that way.
MIRROR_HANDICAP = 3
_LEAST_MIRRORED_MATCHES = 10


class Conditions(NamedTuple):
    """The user's conditions on a candidate, as for `match`."""

    ratio: float | None = None
    mutual: bool = True


def nearest_matches(a: Features, b: Features, conditions: Conditions) -> Correspondences:
    """The nearest neighbours that other matches support, or that pass the ratio test."""
    search = TwoWaySearch(a, b)
    forward = search.forward()
    rows_a = np.flatnonzero(forward.index >= 0)
    matches = Matches(np.column_stack([rows_a, forward.index[rows_a]]), forward.distance[rows_a])
    found = Correspondences.of_matches(a, b, matches)
    ratios = _ratios(forward.distance, forward.second_distance)[rows_a]
    # Few remain, so the search back from b is needed for only those.
    remain = (_support(found) >= _LEAST_SUPPORT) | (ratios <= _DISTINCTIVE_RATIO)
    found, ratios = found[remain], ratios[remain]

    rows_b, places = np.unique(found.rows[:, 1], return_inverse=True)
    backward = search.backward(rows_b)
    is_mutual = backward.index[places] == found.rows[:, 0]
    both_ways = np.maximum(ratios, _ratios(backward.distance, backward.second_distance)[places])
    found = replace(found, is_distinctive=is_mutual & (both_ways <= _DISTINCTIVE_RATIO))
    if conditions.mutual:
        found, ratios = found[is_mutual], both_ways[is_mutual]
    if conditions.ratio is not None:
        found, ratios = found[ratios <= conditions.ratio], ratios[ratios <= conditions.ratio]

    support = _support(found)
    best_first = np.lexsort([ratios, -support])
    return found[best_first[((support >= _LEAST_SUPPORT) | found.is_distinctive)[best_first]]]


def mirrored_matches(a: Features, b: Features, conditions: Conditions) -> Correspondences:
    """`nearest_matches` with the mirror image of `b`. Both have SIFT on oriented frames.

    Reversing a patch's y axis keeps its dominant gradient. In SIFT, that reverses the rows of
    cells and the sense of the directions, so nothing has to be described again.
    """
    assert b.descriptors is not None
    cells = b.descriptors.reshape(-1, 4, 4, 8)[:, ::-1, :, -np.arange(8)]
    # Frames may not mirror, so b is mirrored as a whole too, and then back.
    flipped = replace(
        b, frames=b.frames * [[1, -1, 1], [-1, 1, -1]], descriptors=cells.reshape(-1, 128)
    )
    found = nearest_matches(a, flipped, conditions)
    return replace(
        found,
        regions_b=found.regions_b * [[1], [-1]],
        points_b=found.points_b * [1, -1],
        maps=found.maps * [[1], [-1]],
    )


def looks_mirrored(a: Features, b: Features) -> bool:
    """Whether the strongest regions match far better with the mirror image of `b`."""
    a, b = a[:_PROBED_REGIONS], b[:_PROBED_REGIONS]
    mirrored = (_support(mirrored_matches(a, b, Conditions())) > _LEAST_SUPPORT).sum()
    if mirrored < _LEAST_MIRRORED_MATCHES:
        return False
    plain = (_support(nearest_matches(a, b, Conditions())) > _LEAST_SUPPORT).sum()
    return bool(mirrored > MIRROR_HANDICAP * plain)


def _support(matches: Correspondences) -> Array:
    return count_support(matches.points_a, matches.points_b, matches.maps)


def _ratios(nearest: Array, second: Array) -> Array:
    """Lowe's ratio, which is infinite where there is no second candidate or both are exact."""
    is_defined = np.isfinite(second) & (second > 0)
    return np.divide(nearest, second, out=np.full(len(nearest), np.inf), where=is_defined)
