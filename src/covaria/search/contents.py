"""What an index holds, how it grows, and how it ranks its images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Self

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.features import Features
from covaria.identity import DescriptorIdentity, common_identity
from covaria.matching.side import Side
from covaria.runtime.progress import Progress, tracked
from covaria.runtime.tasks import map_tasks
from covaria.search.hits import Hit, examined
from covaria.search.inverted import Bag, best_first
from covaria.search.regions import unpack_regions
from covaria.search.segments import Encoded, Entry, Segment
from covaria.search.vocabulary import SAMPLES_A_WORD, Vocabulary, sample_rows, words_for

type Described = tuple[Entry, Features]

# Every segment costs each query a little, so many small ones are joined.
_SMALL_SEGMENT = 256
_MOST_SMALL_SEGMENTS = 32
_CLEAR_MATCHES, _MOST_MISSES = 50, 10
_MOST_POSTINGS = 5_000_000  # that a query reads. All its words fit, up to about 30,000 images.
_MOST_VIEWS = 20  # that a faint hit is compared with


@dataclass(frozen=True, eq=False)
class Contents:
    """The descriptors' identity, their words, and the images. Adding gives new `Contents`."""

    identity: DescriptorIdentity = DescriptorIdentity()  # noqa: RUF009 (immutable)
    vocabulary: Vocabulary | None = None
    segments: tuple[Segment, ...] = ()

    @cached_property
    def entries(self) -> list[Entry]:
        """By image number, with those that were replaced."""
        return [entry for segment in self.segments for entry in segment.entries]

    @cached_property
    def numbers(self) -> dict[str, int]:
        """The number of each name's current image."""
        return {entry.name: number for number, entry in enumerate(self.entries)}

    @property
    def current(self) -> list[Entry]:
        """The entries that no later one replaces."""
        return [self.entries[number] for number in self.numbers.values()]

    def is_outgrown_by(self, images: Sequence[Described]) -> bool:
        """Return whether adding these calls for more words. That ends by about 70,000 regions."""
        return words_for(self._regions_with(images)) > 2 * len(self.vocabulary or ())

    def added(self, images: Sequence[Described], threads: int, progress: Progress) -> Self:
        """Return these contents and some more images, under the same words."""
        assert self.vocabulary is not None
        identity = self._identity_with(images)
        segment = _segment_of(self.vocabulary, images, threads, progress)
        return replace(self, identity=identity, segments=_joined((*self.segments, segment)))

    def relearned(self, images: Sequence[Described], threads: int, progress: Progress) -> Self:
        """As `added`, but with words that are learned from all the images."""
        identity = self._identity_with(images)
        by_name = {
            entry.name: (entry, features) for entry, features in chain(self._restored(), images)
        }
        everything = list(by_name.values())
        described = [features.descriptors for _, features in everything]
        descriptors = [rows for rows in described if rows is not None]
        regions = sum(map(len, descriptors))
        words = words_for(regions)
        share = words * SAMPLES_A_WORD / max(regions, 1)
        sample = np.concatenate([sample_rows(rows, share) for rows in descriptors])
        vocabulary = Vocabulary.learn(sample, words, threads)
        segment = _segment_of(vocabulary, everything, threads, progress)
        return type(self)(identity, vocabulary, (segment,))

    def search(self, query: Features, top: int, shortlist: int, threads: int = 1) -> list[Hit]:
        """Return the best `top` of at most `shortlist` similar images, after verifying them."""
        common_identity([self.identity, query.descriptor_identity])
        if query.descriptors is None:
            raise CovariaError("these features have no descriptors: call describe first")
        if self.vocabulary is None or not len(query):
            return []
        length, wanted = query.descriptors.shape[1], len(self.vocabulary.mean)
        require(length == wanted, f"the index needs descriptors of length {wanted}, not {length}")
        points = self.vocabulary.reduce(query.descriptors)
        reduced = Features(query.frames, query.response, Side(query).size, points)
        similarities = self._similarities(reduced, threads)
        hits = self._shortlisted(reduced, similarities, top, shortlist, threads)
        best = max(hits.values(), key=lambda hit: hit.matches, default=None)
        if best and 0 < best.matches < _CLEAR_MATCHES:
            for number, shared in self._relayed(best, threads):
                hit = hits.get(number) or self._hit(reduced, similarities, number)
                hits[number] = replace(hit, support=hit.support + shared)
        return sorted(hits.values(), key=lambda hit: -hit.score)[:top]

    def _regions_with(self, images: Sequence[Described]) -> int:
        held = sum(len(segment.regions) for segment in self.segments)
        return held + sum(len(features) for _, features in images)

    def _identity_with(self, images: Sequence[Described]) -> DescriptorIdentity:
        identities = [features.descriptor_identity for _, features in images]
        return common_identity([self.identity, *identities])

    def _similarities(self, query: Features, threads: int) -> Array:
        assert self.vocabulary is not None
        assert query.descriptors is not None
        words = self.vocabulary.nearest_words(query.descriptors)
        bag = Bag.of(self.vocabulary, query.descriptors, words)
        bag = bag.rarest(self._images_with_word, _MOST_POSTINGS)
        each = map_tasks(lambda segment: segment.inverted.similarities(bag), self.segments, threads)
        return np.concatenate(list(each)) * self._is_current

    def _shortlisted(
        self, query: Features, similarities: Array, least: int, most: int, threads: int
    ) -> dict[int, Hit]:
        """Hits by image number. Once the object is clearly found, a run of misses ends the list."""
        numbers = best_first(similarities, most).tolist()
        found = map_tasks(partial(self._hit, query, similarities), numbers, threads)
        hits, is_clear, misses = {}, False, 0
        for number, hit in zip(numbers, found, strict=True):
            hits[number] = hit
            is_clear |= hit.matches >= _CLEAR_MATCHES
            misses = 0 if hit.verified else misses + 1
            if is_clear and misses >= _MOST_MISSES and len(hits) >= least:
                break
        return hits

    def _relayed(self, hit: Hit, threads: int) -> Iterator[tuple[int, int]]:
        """The images that match a hit, and in how many of the regions where that matches the query.

        This is query expansion (Chum et al. 2007). Under other light, a query may match just one
        view of an object, but that view still matches the others.
        """
        own = self.numbers[hit.name]
        view = self._features(own)
        similarities = self._similarities(view, threads)
        similarities[own] = 0
        on_object = hit.verification.matches.pairs[:, 1]
        for number, other in self._shortlisted(view, similarities, 1, _MOST_VIEWS, threads).items():
            if shared := np.isin(other.verification.matches.pairs[:, 0], on_object).sum():
                yield number, int(shared)

    def _hit(self, query: Features, similarities: Array, number: int) -> Hit:
        image = self._features(number)
        return examined(query, self.entries[number], image, float(similarities[number]))

    @cached_property
    def _images_with_word(self) -> Array:
        counts = np.zeros(len(self.vocabulary or ()), np.int64)
        for segment in self.segments:
            counts[segment.inverted.words] += np.diff(segment.inverted.starts)
        return counts

    @cached_property
    def _is_current(self) -> Array:
        is_current = np.zeros(len(self.entries), bool)
        is_current[list(self.numbers.values())] = True
        return is_current

    @cached_property
    def _first_numbers(self) -> Array:
        return np.cumsum([0, *(len(segment.entries) for segment in self.segments)])

    def _features(self, number: int) -> Features:
        assert self.vocabulary is not None
        segment = int(np.searchsorted(self._first_numbers, number, side="right")) - 1
        regions = self.segments[segment].regions_of(number - self._first_numbers[segment])
        return unpack_regions(regions, self.vocabulary, self.entries[number].size)

    def _restored(self) -> Iterator[Described]:
        """The current images, with descriptors as near to the original ones as the index knows."""
        for number in self.numbers.values():
            features = self._features(number)
            assert self.vocabulary is not None
            assert features.descriptors is not None
            descriptors = self.vocabulary.restore(features.descriptors)
            yield self.entries[number], replace(features, descriptors=descriptors)


def _segment_of(
    vocabulary: Vocabulary, images: Sequence[Described], threads: int, progress: Progress
) -> Segment:
    encoded = map_tasks(partial(Encoded.of, vocabulary), images, threads)
    return Segment.of(tracked(encoded, "Indexing images", len(images), progress))


def _joined(segments: tuple[Segment, ...]) -> tuple[Segment, ...]:
    """The same images in the same order, with a long run of small segments at the end made one."""
    earlier, last = segments[:-_MOST_SMALL_SEGMENTS], segments[-_MOST_SMALL_SEGMENTS:]
    if earlier and all(len(segment.entries) < _SMALL_SEGMENT for segment in last):
        return *earlier, Segment.of(chain.from_iterable(last))
    return segments
