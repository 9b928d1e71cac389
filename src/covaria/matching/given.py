"""Anyone's matches, checked: between `Features`, or between plain points."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array, to_numpy
from covaria.errors import require
from covaria.features import Features, circular_frames, determinants
from covaria.matches import Matches, MatchesLike, as_matches
from covaria.matching.correspondences import Correspondences
from covaria.matching.local.maps import maps_from_points

type Located = Features | ArrayLike
"""`Features`, or (n, 2) points."""

_POINT_RADIUS = 16.0  # Such a region's centre is as uncertain as a matcher's whole-pixel point.


class GivenMatches(NamedTuple):
    """The arguments as `Features` and `Matches`, and the matches with their local maps."""

    a: Features
    b: Features
    matches: Matches
    correspondences: Correspondences


def given_matches(
    a: Located, b: Located, matches: MatchesLike | None, local_affines: ArrayLike | None = None
) -> GivenMatches:
    """Check the arguments that `filter_matches`, `refine_matches` and `verify` share."""
    first, second = _as_features("a", a), _as_features("b", b)
    if matches is None:
        require(
            len(first) == len(second),
            f"without matches, row i matches row i, but a has {len(first)} and b {len(second)}",
        )
        matches = np.repeat(np.arange(len(first)), 2).reshape(-1, 2)
    checked = as_matches(matches, len(first), len(second))
    found = Correspondences.of_matches(first, second, checked)
    if local_affines is not None:
        found = replace(found, maps=_as_maps(local_affines, len(checked)))
    elif first is not a or second is not b or (_are_alike(first) and _are_alike(second)):
        found = replace(found, maps=maps_from_points(found.points_a, found.points_b))
    return GivenMatches(first, second, checked, found)


def _as_features(name: str, located: Located) -> Features:
    if isinstance(located, Features):
        return located
    points = to_numpy(located)
    points = points.reshape(0, 2) if points.size == 0 else points
    is_points = points.dtype.kind in "iuf" and points.shape[1:] == (2,)
    require(is_points, f"{name} must be Features or (n, 2) points")
    require(np.isfinite(points).all(), f"the points of {name} must be finite")
    return Features(circular_frames(points, _POINT_RADIUS), np.zeros(len(points)), None)


def _are_alike(features: Features) -> bool:
    """Whether all frames are alike, so that they say nothing of how the view has changed."""
    return bool((features.frames[:, :, :2] == features.frames[:1, :, :2]).all())


def _as_maps(local_affines: ArrayLike, count: int) -> Array:
    given = to_numpy(local_affines)
    require(
        given.dtype.kind in "iuf" and given.shape in ((count, 2, 2), (count, 2, 3)),
        f"local_affines must be ({count}, 2, 2) or ({count}, 2, 3) numbers, not {given.shape}",
    )
    maps = given[:, :, :2].astype(np.float64)
    is_usable = np.isfinite(maps).all() and determinants(maps).all()
    require(is_usable, "local_affines must be finite and invertible")
    return maps
