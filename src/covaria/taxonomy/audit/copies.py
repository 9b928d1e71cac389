"""True copies: the same file, or the picture saved again, resized or mirrored.

Only these leave the statistics. Thumbnails find them, and their pixels must then agree, in colour.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from hashlib import blake2b

import numpy as np
from scipy.spatial import KDTree

from covaria.arrays import Array
from covaria.runtime.progress import Progress
from covaria.runtime.tasks import Workers
from covaria.sources.splits import role_of
from covaria.taxonomy.audit.pixels import are_copies
from covaria.taxonomy.audit.rereading import Images
from covaria.taxonomy.audit.sketches import THUMBNAIL_SIDE, Sketch
from covaria.taxonomy.collection import Collection
from covaria.taxonomy.statistics.profiles import chunks

_READ_SIDE = 1024
_COARSE_SIDE = 4
_FIRST_NEIGHBOURS = 16
_RMS_LIMIT = 0.08  # between thumbnails, in units of their own deviation


def precedence(collection: Collection) -> list[int]:
    """Return the positions in `everything` in the order in which an original precedes its copies.

    The images that the similarity comes from are first, and among those the training images.
    Stray files, which have neither label nor split, are missing.
    """
    everything, used = collection.everything, set(collection.used.tolist())
    others = (
        at for at, one in enumerate(everything) if at not in used and (one.label or one.split)
    )
    is_held_out = {name: role_of(name) != "train" for name in {one.split for one in everything}}
    positions = [*collection.used.tolist(), *others]
    return sorted(positions, key=lambda at: (at not in used, is_held_out[everything[at].split]))


def find_originals(
    collection: Collection, sketches: Mapping[int, Sketch], workers: Workers, progress: Progress
) -> Array:
    """Return, for each of `collection.everything`, the position of the first of its true copies.

    A flat image shows no picture, so it stands for itself.
    """
    everything = collection.everything
    positions, images = Images.among(
        precedence(collection), everything, sketches, workers, progress
    )
    originals = np.arange(len(everything))
    if len(positions):
        originals[positions] = positions[_first_copies(images)]
    return originals


def copies_within_classes(collection: Collection, originals: Array) -> dict[int, str]:
    """Return reasons for `Collection.skipping`, given what `find_originals` returns."""
    kept: dict[tuple[str | None, int], int] = {}
    reasons = {}
    for at in precedence(collection)[: len(collection.used)]:
        first = kept.setdefault((collection.everything[at].label, originals[at]), at)
        if first != at:
            reasons[at] = f"a copy of {collection.named(collection.everything[first])}"
    return reasons


def first_equal_rows(rows: Iterable[Array]) -> Array:
    """Return, for each row, the first one that equals it. A row of zeros stands for itself."""
    seen: dict[bytes, int] = {}
    digests = (row.any() and blake2b(row.tobytes(), digest_size=16).digest() for row in rows)
    return np.array([seen.setdefault(one, at) if one else at for at, one in enumerate(digests)])


def _first_copies(images: Images) -> Array:
    """Each image is compared with an original itself, or a slow film would become one picture."""
    thumbnails = _Thumbnails(images.sketches)
    leaders, rows = thumbnails.leaders(), np.arange(len(images.sketches))
    first = rows.copy()
    followers = np.flatnonzero(leaders != rows)
    _adopt(images, first, zip(leaders[followers].tolist(), followers.tolist(), strict=True))
    # Those that only look like their leader, as frames of a fixed camera do, may have copies too.
    rest = followers[first[followers] == followers]
    redirected = _adopt(images, first, thumbnails.nearest_pairs(rest))
    _adopt(images, first, redirected)
    return first[first]


def _adopt(images: Images, first: Array, pairs: Iterable[tuple[int, int]]) -> list[tuple[int, int]]:
    """Enter in `first` the pairs that are copies. Return those to test with a new original."""
    tests = {pair: are_copies for pair in pairs if images.are_apart(*pair)}
    verdicts = images.compare(tests, _READ_SIDE, "Comparing copies")
    redirected = []
    for earlier, later in sorted(filter(verdicts.get, verdicts)):
        if first[later] != later:
            continue
        if first[earlier] == earlier:
            first[later] = earlier
        else:
            redirected.append((int(first[earlier]), later))
    return redirected


class _Thumbnails:
    """Thumbnails at a mean of 0 and a deviation of 1, with short keys to search them by."""

    def __init__(self, sketches: Sequence[Sketch]) -> None:
        self._sketches = sketches
        step = THUMBNAIL_SIDE // _COARSE_SIDE
        self._keys = np.empty((len(sketches), _COARSE_SIDE**2 // 2))
        for part in chunks(len(sketches), THUMBNAIL_SIDE**2):
            blocks = self._standard(range(len(sketches))[part])
            coarse = blocks.reshape(-1, _COARSE_SIDE, step, _COARSE_SIDE, step).mean(axis=(2, 4))
            # Averaging cells, or a picture with its mirror image, never raises an RMS difference.
            halves = (coarse + coarse[..., ::-1])[..., : _COARSE_SIDE // 2] / 2
            self._keys[part] = halves.reshape(len(halves), -1)

    def leaders(self) -> Array:
        """For each, the first one that is within the limit of it and has no leader itself."""
        equal = first_equal_rows(one.thumbnail for one in self._sketches)
        rows = np.flatnonzero(equal == np.arange(len(equal)))
        tree, leaders = KDTree(self._keys[rows]), np.arange(len(equal))
        reach = _RMS_LIMIT * np.sqrt(tree.m)
        has_neighbour = np.isfinite(tree.query(tree.data, 2, distance_upper_bound=reach)[0][:, 1])
        for row in rows[has_neighbour]:
            count, is_growing = _FIRST_NEIGHBOURS, leaders[row] == row
            while is_growing:  # Ever more neighbours, for as long as they hold new followers.
                distances, near = tree.query(self._keys[row], count, distance_upper_bound=reach)
                near = rows[near[np.isfinite(distances)]]
                free = near[(near > row) & (leaders[near] == near)]
                followers = free[self._are_close(free, row)]
                leaders[followers] = row
                count, is_growing = 4 * count, len(near) == count and len(followers) > 0
        return leaders[equal]

    def nearest_pairs(self, rows: Array) -> Iterator[tuple[int, int]]:
        """Each row with its nearest other one, by shape and colour, if the two are close."""
        if len(rows) < 2:
            return
        keys = np.hstack([self._keys[rows], [self._sketches[row].colour for row in rows]])
        _, two = KDTree(keys).query(keys, 2)
        for row, near in zip(rows.tolist(), rows[two].tolist(), strict=True):
            other = near[1] if near[0] == row else near[0]
            if self._are_close([other], row)[0]:
                yield min(row, other), max(row, other)

    def _are_close(self, rows: Iterable[int], row: int) -> Array:
        standard = self._standard([row, *rows])
        one, others = standard[0], standard[1:]
        squares = [((others - view) ** 2).mean(axis=(1, 2)) for view in (one, one[:, ::-1])]
        return np.minimum(*squares) <= _RMS_LIMIT**2

    def _standard(self, rows: Iterable[int]) -> Array:
        values = np.array([self._sketches[row].thumbnail for row in rows], np.float32)
        values -= values.mean(axis=(1, 2), keepdims=True)
        return values / np.sqrt((values * values).mean(axis=(1, 2), keepdims=True))
