"""Groups of images that show one picture, and the pairs within them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from covaria.arrays import Array
from covaria.runtime.progress import Progress
from covaria.runtime.tasks import Workers
from covaria.sources.splits import role_of
from covaria.taxonomy.audit.candidates import SketchIndex
from covaria.taxonomy.audit.copies import precedence
from covaria.taxonomy.audit.pairs import READ_SIDE, Confirmation, Picture, confirm
from covaria.taxonomy.audit.rereading import Images, Remembered
from covaria.taxonomy.audit.sketches import Sketch
from covaria.taxonomy.collection import Collection
from covaria.taxonomy.measures.base import Matched

MOST_LISTED_IN_FULL = 20
"""A larger group is listed by the pairs that were confirmed, which join it together."""

Pair = tuple[int, int]
Links = dict[Pair, Confirmation]


@dataclass(frozen=True, eq=False, slots=True)
class Duplicate:
    """Two examples that show one picture.

    Attributes:
        a, b: Their positions in `Collection.everything`. A training image comes first.
        kind: "copy"; or what was changed, such as "cropped+mirrored"; or "altered" for a slight
            change; or "indirect" if both are duplicates of a third image.
        leak: Whether they lie in different splits.
        conflict: Whether their labels differ.
        matched: The regions that confirmed it, or None for a copy or an indirect pair.
    """

    a: int
    b: int
    kind: str
    leak: bool
    conflict: bool
    matched: Matched | None

    @property
    def matches(self) -> int | None:
        """How many regions match, if they were compared."""
        return len(self.matched.first) if self.matched else None


def find_duplicates(
    collection: Collection,
    sketches: Mapping[int, Sketch],
    originals: Array,
    workers: Workers,
    progress: Progress,
) -> tuple[Array, list[Duplicate]]:
    """Search all classes and splits. True copies, as `originals` gives them, count as one image.

    Returns:
        Each example's group, counted from 1, or 0 if it has no duplicate; and the pairs, with
        leaks first and conflicts next.
    """
    order = precedence(collection)
    distinct = (at for at in order if originals[at] == at)
    positions, images = Images.among(distinct, collection.everything, sketches, workers, progress)
    links = {
        (int(positions[a]), int(positions[b])): found for (a, b), found in _links(images).items()
    }
    copies = [(int(originals[at]), at) for at in order if originals[at] != at]
    groups, pairs = _grouped(len(originals), np.array(order), [*links, *copies])
    listed = list(_described(collection, pairs, originals, links))
    listed.sort(key=lambda pair: (not pair.leak, not pair.conflict, groups[pair.a]))
    return groups, listed


def _grouped(count: int, order: Array, edges: list[Pair]) -> tuple[Array, list[Pair]]:
    """Each example's group, and all pairs of the small groups with the edges of the large ones."""
    components = _components(count, edges)
    sizes = np.bincount(components)[components]
    members = defaultdict(list)
    for at in order[sizes[order] > 1].tolist():
        members[components[at]].append(at)
    groups = np.zeros(count, int)
    pairs = [edge for edge in edges if sizes[edge[0]] > MOST_LISTED_IN_FULL]
    for number, group in enumerate(members.values(), 1):
        groups[group] = number
        if len(group) <= MOST_LISTED_IN_FULL:
            pairs += combinations(group, 2)
    return groups, pairs


def _links(images: Images) -> Links:
    """Search again from every group that has grown, past its own members, until none grows."""
    count, links = len(images.examples), Links()
    if count < 2:
        return links
    threads = images.workers if isinstance(images.workers, int) else 1
    index = SketchIndex(images.sketches, threads, images.progress)
    groups, wanted = np.arange(count, dtype=np.int32), np.ones(count, bool)
    tested: set[Pair] = set()
    pictures = Remembered(Picture)  # A large group takes many rounds, with the same images.

    def confirmed(pairs: Array, maps: Array) -> Links:
        tests = {
            (a, b): partial(confirm, a_to_b)
            for (a, b), a_to_b in zip(pairs.tolist(), maps, strict=True)
            if (a, b) not in tested and images.are_apart(a, b)
        }
        tested.update(tests)
        results = images.compare(tests, READ_SIDE, "Confirming duplicates", pictures)
        return {pair: found for pair, found in sorted(results.items()) if found}

    while wanted.any():
        pairs, maps, is_best = index.candidates(groups, wanted, images.progress)
        new = confirmed(pairs[is_best], maps[is_best])
        # Where many images merely look alike, each thus costs one test and no more.
        is_promising = np.isin(pairs, [*links, *new]).any(axis=1)
        new |= confirmed(pairs[is_promising], maps[is_promising])
        links |= new
        groups = _components(count, list(links))
        wanted = np.isin(groups, [groups[a] for a, _ in new])
    return links


def _components(count: int, pairs: list[Pair]) -> Array:
    first, second = np.array(pairs, np.intp).reshape(-1, 2).T
    graph = coo_array((np.ones(len(pairs), bool), (first, second)), (count, count))
    return connected_components(graph, directed=False)[1].astype(np.int32)


def _described(
    collection: Collection, pairs: list[Pair], originals: Array, links: Links
) -> Iterator[Duplicate]:
    splits = [example.split for example in collection.everything]
    training = {name for name in set(splits) if role_of(name) == "train"}
    for a, b in pairs:
        if splits[b] in training and splits[a] not in training:
            a, b = b, a
        first, second = collection.everything[a], collection.everything[b]
        source_a, source_b = int(originals[a]), int(originals[b])
        kind, matched = "copy" if source_a == source_b else "indirect", None
        if found := links.get((source_a, source_b)):
            kind, matched = found.kind, found.matched
        elif found := links.get((source_b, source_a)):
            kind, matched = found.kind, Matched(found.matched.second, found.matched.first)
        is_conflict = bool(first.label and second.label and first.label != second.label)
        yield Duplicate(a, b, kind, first.split != second.split, is_conflict, matched)
