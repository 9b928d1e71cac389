"""The pass for extreme viewpoints: simulated tilts (Morel and Yu 2009; Mishkin et al. 2015).

Affine regions follow a plane until it looks about three times narrower. Beyond that, both images
are squeezed along several directions. A quick search over pairs of these views finds the few
that look alike, and those are matched in full.
"""

import itertools
import math
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.extraction.options import Extraction
from covaria.features import Features
from covaria.matching.correspondences import Correspondences
from covaria.matching.local.maps import maps_between, transformed
from covaria.matching.local.support import count_support
from covaria.matching.neighbours import nearest_neighbours
from covaria.matching.passes.nearest import Conditions, nearest_matches
from covaria.matching.passes.views import reduced_view, tilted
from covaria.matching.side import Side

# Directions in degrees, with their tilts. Most views are oblique from the side or from above.
_COMMON = (0, 4), (90, 4), (0, 9), (90, 9)
_RARE = (30, 4), (60, 4), (120, 4), (150, 4), (0, 20), (90, 20)
_MOST_PIXELS = 600_000
_REGIONS = 3000  # of an image that is not squeezed
_LEAST_REGIONS = 400
_PAIRS_MATCHED = 5


class _Regions(NamedTuple):
    """The features of one view, in its own pixels."""

    features: Features
    to_original: Array


def tilted_matches(a: Side, b: Side, plain_a: Features, plain_b: Features) -> Correspondences:
    """The matches of the views that look most alike. `plain_a` and `plain_b` are not squeezed."""
    views_a, views_b = _all_views(a, plain_a), _all_views(b, plain_b)
    # Planes that are oblique in both images, and along different directions, need two views.
    pairs = [(first, views_b[0]) for first in views_a[1:]]
    pairs += [(views_a[0], second) for second in views_b[1:]]
    pairs += itertools.product(views_a[1 : 1 + len(_COMMON)], views_b[1 : 1 + len(_COMMON)])
    parts, supports = [], []
    for first, second in sorted(pairs, key=_likeness, reverse=True)[:_PAIRS_MATCHED]:
        found = nearest_matches(first.features, second.features, Conditions())
        supports.append(count_support(found.points_a, found.points_b, found.maps))
        parts.append(
            Correspondences.of_regions(
                transformed(found.regions_a, first.to_original),
                transformed(found.regions_b, second.to_original),
                is_distinctive=found.is_distinctive,
            )
        )
    return Correspondences.joined(parts)[np.argsort(-np.concatenate(supports), kind="stable")]


def _all_views(side: Side, plain: Features) -> list[_Regions]:
    whole, views = reduced_view(side, _MOST_PIXELS), [_Regions(plain[:_REGIONS], np.eye(3))]
    for degrees, tilt in _COMMON + _RARE:
        view = tilted(whole, math.radians(degrees), tilt)
        found = Extraction(max_features=max(_REGIONS // tilt, _LEAST_REGIONS)).features_of(
            view.grey
        )
        centres = transformed(found.frames, view.to_original)[:, :, 2]
        views.append(_Regions(found[side.admits(centres)], view.to_original))
    return views


def _likeness(pair: tuple[_Regions, _Regions]) -> float:
    """How well the nearest neighbours between two views support each other."""
    # From the smaller set, whose regions are the likelier to have a partner.
    few, many = sorted((view.features for view in pair), key=len)
    nearest = nearest_neighbours(few, many).index
    frames, partners = few.frames[nearest >= 0], many.frames[nearest[nearest >= 0]]
    support = count_support(frames[:, :, 2], partners[:, :, 2], maps_between(frames, partners))
    return float(np.square(support).sum())
