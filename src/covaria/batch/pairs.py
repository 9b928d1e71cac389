"""Match the images of a COLMAP database or an hloc file: choose pairs, verify them, refine."""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import lru_cache, partial
from itertools import chain, combinations, compress
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.batch.scenes.effort import STAGE, Effort
from covaria.batch.scenes.graph import Edge, MatchFile
from covaria.batch.scenes.refining import Refiner
from covaria.batch.scenes.selection import SELECTIONS, Numbers, Selector
from covaria.errors import look_up, require
from covaria.features import Features
from covaria.files.drafts import draft_folder
from covaria.formats.store import Store
from covaria.formats.two_views import TwoViews
from covaria.matching.kernels.ratio_test import squared_ratio
from covaria.matching.many.geometry import two_view_geometry
from covaria.matching.many.pair import FEWEST_MATCHES, threshold_for, verified_pairs
from covaria.matching.many.reduction import reduced
from covaria.matching.many.tracks import Tracks
from covaria.matching.neighbours import match
from covaria.matching.passes.nearest import Conditions
from covaria.runtime.blocks import map_pairs
from covaria.runtime.cache import Cache
from covaria.runtime.cached import cached_groups
from covaria.runtime.keys import settings_key
from covaria.runtime.progress import Progress, tracked
from covaria.runtime.tasks import Workers

type Pair = tuple[str, str]

VERSION = 2
"""Raise it when unverified matches or `_geometries` change. The cache keys on it."""

# A pair with so many refined matches does without the others, which are less exact.
_ENOUGH_REFINED = 20
_PAIRS_A_TASK = 16
_REMEMBERED_IMAGES = 64  # whose centres are kept; 130 kB each


@dataclass(frozen=True, kw_only=True)
class Pairing:
    """Which images to match, and how.

    Attributes:
        pairs: Pairs of image names, or None to leave the choice to `select`.
        select: "all", or at most 30 pairs an image: "similar" by an image search, "sequence" by
            the order of the names, or "gps" by the EXIF positions.
        ratio: Have the matches pass this ratio test too. It needs a full search, which is slower.
        mutual: Keep only matches that are nearest in both directions.
        verify: Keep the matches that agree on one rigid scene, store that geometry, and refine
            the keypoints. If False, the matches are just those of `match`.
    """

    pairs: Iterable[Pair] | None = None
    select: str = "all"
    ratio: float | None = None
    mutual: bool = True
    verify: bool = True

    def __post_init__(self) -> None:
        squared_ratio(self.ratio)
        look_up("selection", self.select, {"all": None, **SELECTIONS})
        if self.select != "all":
            require(self.pairs is None, "give either pairs or a selection, not both")
            require(self.verify, f"the selection {self.select!r} needs verified matches")
        if self.pairs is not None:
            object.__setattr__(self, "pairs", tuple(self.pairs))


class _Points(NamedTuple):
    """The arguments of `two_view_geometry`."""

    points_a: Array
    points_b: Array
    threshold: float
    intrinsics: tuple[Array, Array] | None


@dataclass
class PairMatcher:
    """Adds to a store the pairs that it lacks.

    Attributes:
        max_size: The longer side of the copies in which keypoints are refined.
    """

    store: Store
    pairing: Pairing
    max_size: int | None
    workers: Workers
    progress: Progress
    cache: Cache | None
    _names: list[str] = field(default_factory=list)
    _counts: dict[Pair, int] = field(default_factory=dict)

    def run(self, names: list[str]) -> dict[Pair, int]:
        """Match these images, or the listed pairs. Returns each new pair's number of matches."""
        pairing, store = self.pairing, self.store
        listed = names if pairing.pairs is None else chain.from_iterable(pairing.pairs)
        self._names = [name for name in dict.fromkeys(listed) if store.has_features(name)]
        if not pairing.verify:
            compare = partial(_unverified, pairing.ratio, pairing.mutual)
            lacking = self._lacking(self._wanted())
            results = map_pairs(compare, lacking, self._features, self.cache, self.workers)
            if len(lacking):
                for (a, b), pairs in tracked(results, STAGE, len(lacking), self.progress):
                    self._add(a, b, pairs, None)
            return self._counts

        movable = np.array(store.may_move(self._names), bool)
        effort = Effort(self.progress, list(map(self._megapixels, compress(self._names, movable))))
        with (
            draft_folder(store.path.parent, store.path) as scratch,
            (scratch / "matches").open("w+b") as file,
        ):
            found = MatchFile(file)
            self._verify(found, effort)
            tracks = Tracks([store.count(name) for name in self._names])
            for a, b, pairs in found.strongest_first():
                tracks.join(a, b, pairs)
            refiner = Refiner(
                store, self._names, movable, self.max_size, self.workers, effort.refined, self.cache
            )
            has_failed = refiner.refine(tracks, scratch)
            effort.refined(1)
            self._write(found, tracks, has_failed, effort)
        return self._counts

    def _wanted(self) -> Iterable[Numbers]:
        """A pair that is listed twice, in any order, counts as first listed."""
        if self.pairing.pairs is None:
            return combinations(range(len(self._names)), 2)
        position = {name: at for at, name in enumerate(self._names)}
        distinct: dict[frozenset[str], Numbers] = {}
        for a, b in self.pairing.pairs:
            if a != b and a in position and b in position:
                distinct.setdefault(frozenset((a, b)), (position[a], position[b]))
        return distinct.values()

    def _verify(self, found: MatchFile, effort: Effort) -> None:
        """Pairs that do not overlap go to the store at once."""
        names, pairing = self._names, self.pairing
        conditions = Conditions(pairing.ratio, pairing.mutual)
        compare = partial(verified_pairs, conditions)
        # A ratio that the user gives is one between whole descriptors.
        load = self._reduced_features if conditions.ratio is None else self._features
        selector = Selector(self.store, names, self.workers, self.progress)
        is_selective = pairing.select != "all" and len(names) > 1
        rounds = selector.rounds(pairing.select) if is_selective else [self._wanted()]
        for wanted in rounds:
            for a, b in wanted if is_selective else ():
                stored = self.store.matches(names[a], names[b])
                if stored is not None and len(stored) >= FEWEST_MATCHES:
                    selector.note_overlap(a, b, len(stored))
            lacking = self._lacking(wanted)
            effort.expect(len(lacking))
            for (a, b), pairs in map_pairs(compare, lacking, load, self.cache, self.workers):
                if len(pairs):
                    found.add(a, b, pairs)
                    selector.note_overlap(a, b, len(pairs))
                else:
                    self._add(a, b, pairs, TwoViews())
                effort.tried(overlaps=len(pairs) > 0)

    def _lacking(self, wanted: Iterable[Numbers]) -> Array:
        names, store = self._names, self.store
        lacking = ((a, b) for a, b in wanted if not store.has_matches(names[a], names[b]))
        return np.fromiter(lacking, (np.int32, 2))

    def _features(self, image: int) -> Features:
        return self.store.features(self._names[image])

    def _reduced_features(self, image: int) -> Features:
        return reduced(self._features(image), self.store.identity.name)

    def _megapixels(self, name: str) -> float:
        width, height = self.store.image_size(name) or (1, 1)
        zoom = min((self.max_size or math.inf) / max(width, height), 1)
        return width * height * zoom**2 / 1e6

    def _write(self, found: MatchFile, tracks: Tracks, has_failed: Array, effort: Effort) -> None:
        """Fit each pair's geometry to the refined keypoints, and store it."""
        store, names, edges = self.store, self._names, found.edges
        centres = lru_cache(_REMEMBERED_IMAGES)(lambda at: store.centres(names[at]).astype(float))

        def prepared(edge: Edge) -> tuple[Edge, Array, _Points]:
            a, b, pairs = edge.a, edge.b, found.read(edge)
            first, second = tracks.numbers(a, b, pairs).T
            is_refined = tracks.track_of[first] == tracks.track_of[second]
            is_refined &= ~(has_failed[first] | has_failed[second])
            pairs = pairs[is_refined] if is_refined.sum() >= _ENOUGH_REFINED else pairs
            known_a, known_b = store.camera_matrix(names[a]), store.camera_matrix(names[b])
            points = _Points(
                centres(a)[pairs[:, 0]],
                centres(b)[pairs[:, 1]],
                threshold_for(store.image_size(names[b]) or (1, 1)),
                None if known_a is None or known_b is None else (known_a, known_b),
            )
            return edge, pairs, points

        settings = settings_key(_geometries, two_view_geometry)
        starts = range(0, len(edges), _PAIRS_A_TASK)
        groups = cached_groups(
            _geometries,
            ([prepared(edge) for edge in edges[at : at + _PAIRS_A_TASK]] for at in starts),
            lambda item: settings_key(settings, item[2]),
            self.cache,
            self.workers,
            task_of=lambda items: [points for _, _, points in items],
        )
        for (edge, pairs, _), (inliers, geometry) in chain.from_iterable(groups):
            self._add(edge.a, edge.b, pairs[inliers], geometry)
            effort.fitted()

    def _add(self, a: int, b: int, pairs: Array, geometry: TwoViews | None) -> None:
        pair = self._names[a], self._names[b]
        self.store.add_matches(*pair, pairs, geometry)
        self._counts[pair] = len(pairs)


def _unverified(ratio: float | None, mutual: bool, a: Features, b: Features) -> Array:
    return match(a, b, ratio=ratio, mutual=mutual).pairs


def _geometries(task: list[_Points]) -> list[tuple[Array, TwoViews]]:
    return [
        two_view_geometry(*points) or (np.zeros(len(points.points_a), bool), TwoViews())
        for points in task
    ]
