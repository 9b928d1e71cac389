"""The pass for extreme viewpoints: simulated tilts (Morel and Yu 2009; Mishkin et al. 2015).

Affine regions follow a plane until it looks about three times narrower. Beyond that, each image
in turn is squeezed along several directions, and matched with the other as it is.
"""

import math
from collections.abc import Iterator

import numpy as np

from covaria.arrays import Array
from covaria.extraction.options import Extraction
from covaria.features import Features
from covaria.matching.correspondences import Correspondences
from covaria.matching.local.maps import transformed
from covaria.matching.local.support import count_support
from covaria.matching.passes.nearest import Conditions, nearest_matches
from covaria.matching.passes.views import reduced_view, tilted
from covaria.matching.side import Side

# Directions in degrees, with their tilts. Most views are oblique from the side or from above.
_VIEWS = (0, 4), (90, 4), (0, 10), (90, 10), (30, 4), (150, 4), (60, 4), (120, 4)
_MOST_PIXELS = 400_000
_REGIONS = 3000  # of an image that is not squeezed
_LEAST_SUPPORT = 2
_MOST_MATCHES = 1000
# So many matches with so much support come only from a view that is right.
_PLENTY, _AMPLE_SUPPORT = 50, 10


def tilted_matches(a: Side, b: Side, plain_a: Features, plain_b: Features) -> Correspondences:
    """Match squeezed views of each image with the default features of the other."""
    plain_a, plain_b = plain_a[:_REGIONS], plain_b[:_REGIONS]
    parts, supports = [], []
    for view_a, view_b in zip(_tilted_features(a), _tilted_features(b), strict=True):
        for (first, back_a), (second, back_b) in (
            (view_a, (plain_b, np.eye(3))),
            ((plain_a, np.eye(3)), view_b),
        ):
            found = nearest_matches(first, second, Conditions())
            supports.append(count_support(found.points_a, found.points_b, found.maps))
            regions = transformed(found.regions_a, back_a), transformed(found.regions_b, back_b)
            parts.append(Correspondences.of_regions(*regions))
        if max((support >= _AMPLE_SUPPORT).sum() for support in supports) >= _PLENTY:
            break
    support = np.concatenate(supports)
    best_first = np.argsort(-support, kind="stable")[: (support >= _LEAST_SUPPORT).sum()]
    return Correspondences.joined(parts)[best_first[:_MOST_MATCHES]]


def _tilted_features(side: Side) -> Iterator[tuple[Features, Array]]:
    """The features of each view, and the map from the view to the original."""
    whole = reduced_view(side, _MOST_PIXELS)
    for degrees, tilt in _VIEWS:
        view = tilted(whole, math.radians(degrees), tilt)
        found = Extraction(max_features=_REGIONS // tilt).features_of(view.grey)
        centres = transformed(found.frames, view.to_original)[:, :, 2]
        yield found[side.admits(centres)], view.to_original
