"""Which pairs of images to match.

A selection works in rounds, and each round sees which pairs of the earlier ones overlap. So the
search need only find some of an image's neighbours: their own neighbours lead to the rest.
"""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from pathlib import Path

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError
from covaria.formats.exif import Exif
from covaria.formats.store import Store
from covaria.runtime.progress import Progress
from covaria.runtime.tasks import Workers
from covaria.search.similar import similar_images

type Numbers = tuple[int, int]

MOST_PAIRS_AN_IMAGE = 30

_SEARCHED = 40  # similar images, of which the later ones only serve to join separate groups
_FIRST_SIMILAR = 8
_FOLLOWING = 8  # images of a sequence
_LOOP_CANDIDATES = 3
_NEAREST_PLACES = 12
# The first round leaves room for the later ones, also in an image that very many others choose.
_FIRST_PAIRS_AN_IMAGE = {"similar": 10, "sequence": 22, "gps": 18}
_KEPT_FOR_BRIDGES = 3
_EXPANSIONS = 2
_EARTH_RADIUS = 6_371_000  # metres


class Selector:
    """Chooses pairs of a store's images, by their numbers in `names`."""

    def __init__(
        self, store: Store, names: list[str], workers: Workers, progress: Progress
    ) -> None:
        self._store, self._names, self._workers, self._progress = store, names, workers, progress
        self._tried: list[set[int]] = [set() for _ in names]
        self._overlapping: list[dict[int, int]] = [{} for _ in names]

    def note_overlap(self, a: int, b: int, matches: int) -> None:
        """Let later rounds know that a pair has so many verified matches."""
        self._overlapping[a][b] = self._overlapping[b][a] = matches

    def rounds(self, select: str) -> Iterator[list[Numbers]]:
        """Yield lists of new pairs. Note each list's overlaps before asking for the next."""
        yield self._taken(SELECTIONS[select](self), _FIRST_PAIRS_AN_IMAGE[select])
        for _ in range(_EXPANSIONS):
            yield self._taken(self._shortcuts(), MOST_PAIRS_AN_IMAGE - _KEPT_FOR_BRIDGES)
        for _ in range(_EXPANSIONS):
            yield self._taken(self._bridges(), MOST_PAIRS_AN_IMAGE)
            yield self._taken(self._shortcuts(), MOST_PAIRS_AN_IMAGE)

    def similar(self) -> Iterator[Numbers]:
        """Each image with those that look most like it."""
        return _by_rank(self._most_similar[:, :_FIRST_SIMILAR])

    def sequence(self) -> Iterator[Numbers]:
        """Each image with the next few, and with the most similar of the others, to close loops."""
        order = sorted(range(len(self._names)), key=lambda at: natural_key(self._names[at]))
        for gap in range(1, _FOLLOWING + 1):
            yield from zip(order, order[gap:], strict=False)
        place = np.argsort(order)
        loops = np.full((len(order), _LOOP_CANDIDATES), -1)
        for image, others in enumerate(self._most_similar):
            far = others[(others >= 0) & (abs(place[others] - place[image]) > _FOLLOWING)]
            loops[image, : len(far)] = far[:_LOOP_CANDIDATES]
        yield from _by_rank(loops)

    def gps(self) -> Iterator[Numbers]:
        """Each image with those taken nearest to it. One without a position takes similar ones."""
        from scipy.spatial import KDTree

        places = np.array([place_on_earth(self._store.root / name) for name in self._names])
        placed = np.flatnonzero(np.isfinite(places[:, 0]))
        nearest = np.full((len(places), _NEAREST_PLACES + 1), -1)
        if len(placed):
            count = min(len(placed), _NEAREST_PLACES + 1)
            _, found = KDTree(places[placed]).query(places[placed], range(1, count + 1))
            nearest[placed, :count] = placed[found]
        if len(placed) < len(places):
            similar = self._most_similar[:, :_FIRST_SIMILAR].copy()
            similar[placed] = -1
            yield from _by_rank(similar)
        yield from _by_rank(nearest)

    @cached_property
    def _most_similar(self) -> Array:
        def strongest_first(image: int) -> Array:
            features = self._store.features(self._names[image])
            assert features.descriptors is not None
            return features.descriptors[np.argsort(-features.response, kind="stable")]

        count = len(self._names)
        return similar_images(strongest_first, count, _SEARCHED, self._workers, self._progress)[0]

    def _bridges(self) -> Iterator[Numbers]:
        """Similar images that no chain of overlaps joins yet, unless both stand alone."""
        from scipy.cluster.hierarchy import DisjointSet

        groups = DisjointSet(range(len(self._names)))
        for image, others in enumerate(self._overlapping):
            for other in others:
                groups.merge(image, other)
        if groups.n_subsets == 1:
            return
        tries: Counter[int] = Counter()
        for a, b in _by_rank(self._most_similar):
            if self._overlapping[b] and b not in self._tried[a] and not groups.connected(a, b):
                tries[a] += 1
                if tries[a] == 1:
                    yield a, b

    def _shortcuts(self) -> list[Numbers]:
        """Pairs that overlap with the same images, those with the most matches between first."""
        strength: Counter[Numbers] = Counter()
        for others in self._overlapping:
            for a, to_a in others.items():
                for b, to_b in others.items():
                    if a < b and b not in self._tried[a]:
                        strength[a, b] += min(to_a, to_b)
        return sorted(strength, key=lambda pair: (-strength[pair], pair))

    def _taken(self, candidates: Iterable[Numbers], most: int) -> list[Numbers]:
        """The new pairs, as long as neither image is in `most` pairs already."""
        taken, tried = [], self._tried
        for a, b in candidates:
            if a != b and b not in tried[a] and max(len(tried[a]), len(tried[b])) < most:
                tried[a].add(b)
                tried[b].add(a)
                taken.append((min(a, b), max(a, b)))
        return taken


SELECTIONS: dict[str, Callable[[Selector], Iterable[Numbers]]] = {
    "similar": Selector.similar,
    "sequence": Selector.sequence,
    "gps": Selector.gps,
}


def natural_key(name: str) -> list[str | int]:
    """Return what sorts frame2 before frame10."""
    parts = re.split(r"([0-9]+)", name)
    return [int(part) if at % 2 else part for at, part in enumerate(parts)]


def place_on_earth(image: Path) -> Array:
    """Return where an image was taken, in metres from the Earth's centre, or three NaNs."""
    try:
        place = Exif.read(image).place
    except CovariaError:
        place = None
    if place is None:
        return np.full(3, np.nan)
    north, east = np.radians(place)
    direction = np.cos(north) * np.cos(east), np.cos(north) * np.sin(east), np.sin(north)
    return _EARTH_RADIUS * np.array(direction)


def _by_rank(neighbours: Array) -> Iterator[Numbers]:
    """Every image's first neighbour, then every image's second, and so on. −1 is none."""
    for column in neighbours.T.tolist():
        yield from ((image, other) for image, other in enumerate(column) if other >= 0)
