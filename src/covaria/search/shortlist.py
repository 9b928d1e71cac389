"""A first look at the geometry of many similar images, in a few hundredths of a millisecond each.

Regions that share a word and most signs of its residual are tentative matches. Each proposes an
affine map, and counts as far as another match of the same image agrees with that map. This is
spatial re-ranking (Philbin et al. 2007), and spares most of a shortlist the full search.
"""

from collections.abc import Sequence

import numpy as np

from covaria.arrays import Array
from covaria.features import Features
from covaria.matching.local.maps import maps_between
from covaria.matching.local.support import Agreement, support_in_groups
from covaria.search.regions import REGION, frames_of, signatures_of
from covaria.search.vocabulary import DIMENSIONS, Vocabulary

AGREEMENT = Agreement(neighbours=200, position=0.15, map=0.7)
"""Right matches may be few, so each asks many neighbours, and strictly."""

_BY_CHANCE = DIMENSIONS // 2  # bits in which unrelated signatures differ
_MOST_DIFFERING = 30
_REGIONS_A_WORD = 4  # of the query, strongest first. A row of like windows has many more.


class WordMatcher:
    """A query's regions, by their words.

    Args:
        query: With reduced descriptors.
        words: (n, k): the words that each of its regions is given to.
    """

    def __init__(self, query: Features, words: Array, vocabulary: Vocabulary) -> None:
        assert query.descriptors is not None
        self._frames = query.frames
        is_above = query.descriptors[:, None] > vocabulary.centres[words]
        order = np.argsort(words.ravel(), kind="stable")
        distinct, counts = np.unique(words, return_counts=True)
        firsts = counts.cumsum() - counts
        # A word with fewer regions repeats its last.
        slots = np.minimum(np.arange(_REGIONS_A_WORD), counts[:, None] - 1)
        listed = order[firsts[:, None] + slots]
        self._rows = listed // words.shape[1]
        self._signatures = np.packbits(is_above).view("<u8")[listed]
        self._place_of = np.full(len(vocabulary), -1)
        self._place_of[distinct] = np.arange(len(distinct))

    def scores(self, images: Sequence[Array], sizes: Array) -> Array:
        """Return the weight of the matches that are borne out, for images' `REGION` records."""
        regions = np.frombuffer(b"".join(one.data for one in images), REGION)
        places = self._place_of.take(regions["word"], mode="clip")
        shared = np.flatnonzero(places >= 0)
        regions, places = regions.take(shared), places[shared]
        image_of = np.searchsorted(np.cumsum(list(map(len, images))), shared, side="right")

        candidates = self._signatures.take(places, axis=0)
        differing = np.bitwise_count(candidates ^ signatures_of(regions)[:, None])
        nearest = differing.argmin(axis=1)
        distances = differing[np.arange(len(nearest)), nearest]
        close = np.flatnonzero(distances <= _MOST_DIFFERING)
        image_of, weights = image_of[close], 1 - distances[close] / _BY_CHANCE

        in_query = self._frames.take(self._rows[places[close], nearest[close]], axis=0)
        in_image = frames_of(regions.take(close), sizes.take(image_of, axis=0))
        points, maps = (in_query[:, :, 2], in_image[:, :, 2]), maps_between(in_query, in_image)
        support = support_in_groups(*points, maps, AGREEMENT, weights, image_of)
        return np.bincount(image_of, weights * np.minimum(support, 1), len(images))
