"""Match the images of a COLMAP database or an hloc file."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from itertools import chain, combinations
from typing import TypeAlias

from covaria.arrays import Array
from covaria.formats.store import Store
from covaria.matches import Matches
from covaria.matching.kernels.ratio_test import squared_ratio
from covaria.matching.neighbours import match
from covaria.runtime.progress import Progress, tracked
from covaria.runtime.tasks import Workers, map_tasks

Pair: TypeAlias = tuple[str, str]

_IMAGES_IN_A_BLOCK = 4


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
    store: Store, names: list[str], pairing: Pairing, workers: Workers, progress: Progress
) -> dict[Pair, int]:
    """Match the pairs that the store lacks, in blocks that share their descriptors."""
    wanted = list(combinations(names, 2) if pairing.pairs is None else pairing.pairs)
    usable = filter(store.has_features, dict.fromkeys(chain.from_iterable(wanted)))
    rank = {name: index for index, name in enumerate(usable)}
    distinct = {frozenset(pair): pair for pair in reversed(wanted) if pair[0] != pair[1]}
    blocks: dict[tuple[int, int], list[Pair]] = defaultdict(list)
    for a, b in reversed(distinct.values()):
        if a in rank and b in rank and not store.has_matches(a, b):
            blocks[rank[a] // _IMAGES_IN_A_BLOCK, rank[b] // _IMAGES_IN_A_BLOCK].append((a, b))
    if not blocks:
        return {}
    tasks = (
        (block, {name: store.descriptors(name) for name in set(chain.from_iterable(block))})
        for block in blocks.values()
    )
    found = map_tasks(partial(_match_block, pairing.ratio, pairing.mutual), tasks, workers)
    total, counts = sum(map(len, blocks.values())), {}
    for pair, matches in tracked(chain.from_iterable(found), "Matching pairs", total, progress):
        store.add_matches(*pair, matches)
        counts[pair] = len(matches)
    return counts


def _match_block(
    ratio: float | None, mutual: bool, task: tuple[list[Pair], dict[str, Array]]
) -> list[tuple[Pair, Matches]]:
    pairs, sets = task
    return [((a, b), match(sets[a], sets[b], ratio=ratio, mutual=mutual)) for a, b in pairs]
