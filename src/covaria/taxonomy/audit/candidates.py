"""Pairs of images that may show one picture, from their sketches alone.

Two regions with nearly the same key give a whole map between their images, since a frame has a
place, a size and a direction. The thumbnails test that map at once. So one surviving region is
enough to find a crop or a turn, and no measure's vectors need to be invariant.
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.runtime.progress import Progress, tracked
from covaria.runtime.tasks import map_tasks
from covaria.taxonomy.audit.alignment import aligned, composed, correlations, inverted
from covaria.taxonomy.audit.forest import Tree
from covaria.taxonomy.audit.sketches import THUMBNAIL_SIDE, Sketch, mirror_signs

_TREES = 8
_IMAGES_AT_ONCE = 250
_PARTNERS = 4
# The least correlations of the thumbnails: under a region's map, and after each alignment.
_LEAST_AT_FIRST = 0.4
_LEAST_COARSE = 0.88
_LEAST_FINE = 0.93
_COARSE_STEPS, _FINE_STEPS = 6, 4


class Candidates(NamedTuple):
    """Pairs of images whose thumbnails agree.

    Attributes:
        pairs: (n, 2) positions among the sketches.
        maps: (n, 2, 3) between their unit squares.
        is_best: (n,): whether one of the two has no likelier partner.
    """

    pairs: Array
    maps: Array
    is_best: Array


class SketchIndex:
    """The regions of many images, ready to be searched again as their groups grow."""

    def __init__(self, sketches: Sequence[Sketch], threads: int, progress: Progress) -> None:
        self._threads = threads
        counts = [len(one.keys) for one in sketches]
        self._images = np.repeat(np.arange(len(sketches), dtype=np.int32), counts)
        self._keys = np.concatenate([one.keys for one in sketches])
        self._frames = np.concatenate([one.frames for one in sketches])
        self._fine = np.stack([one.thumbnail for one in sketches])
        half = THUMBNAIL_SIDE // 2
        blocks = self._fine.reshape(-1, half, 2, half, 2)
        self._coarse = (blocks.sum(axis=(2, 4), dtype=np.uint16) // 4).astype(np.uint8)
        # Without the signs that a mirror flips, a region and its mirror image are neighbours.
        either_way = np.where(mirror_signs() < 0, np.abs(self._keys), self._keys)
        trees = map_tasks(partial(Tree, either_way), range(_TREES), threads)
        self._trees = list(tracked(trees, "Indexing regions", _TREES, progress))

    def candidates(self, groups: Array, wanted: Array, progress: Progress) -> Candidates:
        """Return the likely partners of the images in an (N,) mask, outside their own groups."""
        neighbours = self._neighbours(groups[self._images], wanted[self._images])
        regions = np.flatnonzero(neighbours >= 0)
        matches = np.column_stack([regions, neighbours[regions]])
        firsts = np.flatnonzero(wanted)[_IMAGES_AT_ONCE::_IMAGES_AT_ONCE]
        parts = np.split(matches, np.searchsorted(self._images[regions], firsts))
        tested = map_tasks(self._tested, parts, self._threads)
        found = list(tracked(tested, "Seeking duplicates", len(parts), progress))
        pairs, maps, likeness = map(np.concatenate, zip(*found, strict=True))
        is_best = np.isin(np.arange(len(pairs)), best_of_each(pairs[:, 0], likeness, 1))
        # Each pair once, with the lower position first, under the better of its two maps.
        is_backwards = pairs[:, 0] > pairs[:, 1]
        maps[is_backwards] = inverted(maps[is_backwards])
        pairs, numbers = np.sort(pairs), self._numbered(np.sort(pairs))
        kept = best_of_each(numbers, likeness, 1)
        return Candidates(pairs[kept], maps[kept], np.bincount(numbers, is_best) > 0)

    def _numbered(self, pairs: Array) -> Array:
        """Each pair's place among the distinct ones."""
        return np.unique(pairs @ [len(self._fine), 1], return_inverse=True)[1]

    def _neighbours(self, groups: Array, wanted: Array) -> Array:
        """Each region's nearest one in any tree, or −1."""
        results = map_tasks(lambda tree: tree.nearest(groups, wanted), self._trees, self._threads)
        neighbours, distances = next(results)
        for others, other_distances in results:
            neighbours = np.where(other_distances < distances, others, neighbours)
            distances = np.minimum(distances, other_distances)
        return neighbours

    def _tested(self, matches: Array) -> tuple[Array, Array, Array]:
        """The pairs of images that bear out one of (n, 2) matches, their maps and correlations."""
        pairs, maps = self._images[matches], self._maps(*matches.T)
        likeness = correlations(self._coarse, pairs, maps)
        kept = np.flatnonzero(likeness >= _LEAST_AT_FIRST)
        pair_numbers = self._numbered(pairs[kept])
        votes = np.bincount(pair_numbers, likeness[kept])
        kept = kept[best_of_each(pair_numbers, likeness[kept], 1)]
        kept = kept[best_of_each(pairs[kept, 0], votes, _PARTNERS)]
        pairs, maps = pairs[kept], maps[kept]
        stages = (
            (self._coarse, _COARSE_STEPS, _LEAST_COARSE),
            (self._fine, _FINE_STEPS, _LEAST_FINE),
        )
        for thumbnails, steps, least in stages:
            maps, likeness = aligned(thumbnails, pairs, maps, steps)
            kept = np.flatnonzero(likeness >= least)
            pairs, maps, likeness = pairs[kept], maps[kept], likeness[kept]
        return pairs, maps, likeness

    def _maps(self, first: Array, second: Array) -> Array:
        """The maps that take some regions' frames to others', mirrored where the keys say so."""
        is_odd = mirror_signs() < 0
        agreement = np.vecdot(
            self._keys[first][:, is_odd], self._keys[second][:, is_odd], dtype=int
        )
        frames = self._frames[second]
        frames[agreement < 0, :, 1] *= -1
        return composed(frames, inverted(self._frames[first]))


def best_of_each(owners: Array, scores: Array, count: int) -> Array:
    """Return the positions of each owner's `count` highest scores, in the order of the owners."""
    order = np.lexsort((-scores, owners))
    ranks = np.arange(len(order)) - np.searchsorted(owners[order], owners[order])
    return order[ranks < count]
