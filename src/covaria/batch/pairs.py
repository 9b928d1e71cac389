"""Match the images of a COLMAP database or an hloc file."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain, combinations
from typing import TypeAlias

import numpy as np

from covaria.arrays import Array
from covaria.formats.store import Store
from covaria.matches import Matches
from covaria.matching.kernels.ratio_test import squared_ratio
from covaria.matching.neighbours import match
from covaria.runtime.blocks import map_pairs
from covaria.runtime.cache import Cache
from covaria.runtime.progress import Progress, tracked
from covaria.runtime.tasks import Workers

Pair: TypeAlias = tuple[str, str]

VERSION = 1
"""Raise it when the matches of given descriptors change. The cache keys on it."""


@dataclass(frozen=True, kw_only=True)
class Pairing:
    """Which images to match, and how.

    Attributes:
        pairs: Pairs of image names, or None for all pairs.
        ratio, mutual: As for `match`.
    """

    pairs: Iterable[Pair] | None = None
    ratio: float | None = 0.8
    mutual: bool = True

    def __post_init__(self) -> None:
        squared_ratio(self.ratio)
        if self.pairs is not None:
            object.__setattr__(self, "pairs", tuple(self.pairs))


def match_pairs(
    store: Store,
    names: list[str],
    pairing: Pairing,
    workers: Workers,
    progress: Progress,
    cache: Cache | None = None,
    metric: str | None = None,
) -> dict[Pair, int]:
    """Match the pairs that the store lacks, and add them to it.

    Returns:
        The number of matches of each pair that was added.
    """
    listed = names if pairing.pairs is None else chain.from_iterable(pairing.pairs)
    images = [name for name in dict.fromkeys(listed) if store.has_features(name)]
    lacking = (
        (a, b) for a, b in _wanted(images, pairing) if not store.has_matches(images[a], images[b])
    )
    pairs = np.fromiter(lacking, (np.int32, 2))
    if not len(pairs):
        return {}

    compare = partial(_match, pairing.ratio, pairing.mutual, metric)
    found = map_pairs(compare, pairs, lambda at: store.descriptors(images[at]), cache, workers)
    counts = {}
    for (a, b), matches in tracked(found, "Matching pairs", len(pairs), progress):
        store.add_matches(images[a], images[b], matches)
        counts[images[a], images[b]] = len(matches)
    return counts


def _wanted(images: list[str], pairing: Pairing) -> Iterable[tuple[int, int]]:
    """Positions in `images`. A pair that is listed twice, in any order, counts as first listed."""
    if pairing.pairs is None:
        return combinations(range(len(images)), 2)
    position = {name: at for at, name in enumerate(images)}
    distinct: dict[frozenset[str], tuple[int, int]] = {}
    for a, b in pairing.pairs:
        if a != b and a in position and b in position:
            distinct.setdefault(frozenset((a, b)), (position[a], position[b]))
    return distinct.values()


def _match(ratio: float | None, mutual: bool, metric: str | None, a: Array, b: Array) -> Matches:
    return match(a, b, ratio=ratio, mutual=mutual, metric=metric)
