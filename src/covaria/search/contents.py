"""What an index holds, how it grows, and how it ranks its images."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import chain
from typing import Self, TypeAlias

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.features import Features
from covaria.identity import DescriptorIdentity, common_identity
from covaria.runtime.progress import Progress, tracked
from covaria.runtime.tasks import map_tasks
from covaria.search.hits import Hit, verified
from covaria.search.inverted import Bag, best_first
from covaria.search.regions import unpack_regions
from covaria.search.segments import Encoded, Entry, Segment
from covaria.search.vocabulary import SAMPLES_A_WORD, Vocabulary, sample_rows, words_for

Described: TypeAlias = tuple[Entry, Features]

# Every segment costs each query a little, so many small ones are joined.
_SMALL_SEGMENT = 256
_MOST_SMALL_SEGMENTS = 32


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

    def added(self, images: Sequence[Described], threads: int, progress: Progress) -> Self:
        """Return these contents and some more images."""
        identities = [features.descriptor_identity for _, features in images]
        identity = common_identity([self.identity, *identities])
        regions = sum(len(features) for _, features in images)
        regions += sum(len(segment.regions) for segment in self.segments)
        words = words_for(regions)
        vocabulary, kept, count = self.vocabulary, self.segments, len(images)
        to_encode: Iterator[Described] = iter(images)
        if vocabulary is None or words > 2 * len(vocabulary):
            # The collection has outgrown its words. This ends by about four million regions.
            share = words * SAMPLES_A_WORD / max(regions, 1)
            everything = (features.descriptors for _, features in chain(self._restored(), images))
            sample = [sample_rows(rows, share) for rows in everything if rows is not None]
            vocabulary = Vocabulary.learn(np.concatenate(sample), words, threads)
            to_encode, kept, count = chain(self._restored(), images), (), len(self.numbers) + count
        encoded = map_tasks(partial(Encoded.of, vocabulary), to_encode, threads)
        segment = Segment.of(tracked(encoded, "Indexing images", count, progress))
        return type(self)(identity, vocabulary, _joined((*kept, segment)))

    def search(self, query: Features, top: int, shortlist: int, threads: int = 1) -> list[Hit]:
        """Return the best `top` of the `shortlist` most similar images, after verifying those."""
        common_identity([self.identity, query.descriptor_identity])
        if query.descriptors is None:
            raise CovariaError("these features have no descriptors: call describe first")
        if self.vocabulary is None or not len(query):
            return []
        length, wanted = query.descriptors.shape[1], len(self.vocabulary.mean)
        require(length == wanted, f"the index needs descriptors of length {wanted}, not {length}")
        points = self.vocabulary.reduce(query.descriptors)
        bag = Bag.of(self.vocabulary, points, self.vocabulary.nearest_words(points))
        each = map_tasks(lambda segment: segment.inverted.similarities(bag), self.segments, threads)
        similarities = np.concatenate(list(each)) * self._is_current
        reduced = Features(query.frames, query.response, query.image_size, points)

        def hit(number: int) -> Hit:
            entry, found = self.entries[number], verified(reduced, self._features(number))
            return Hit.of(entry, float(similarities[number]), found)

        hits = map_tasks(hit, best_first(similarities, shortlist).tolist(), threads)
        return sorted(hits, key=lambda found: -found.score)[:top]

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


def _joined(segments: tuple[Segment, ...]) -> tuple[Segment, ...]:
    """The same images in the same order, with a long run of small segments at the end made one."""
    earlier, last = segments[:-_MOST_SMALL_SEGMENTS], segments[-_MOST_SMALL_SEGMENTS:]
    if earlier and all(len(segment.entries) < _SMALL_SEGMENT for segment in last):
        return *earlier, Segment.of(chain.from_iterable(last))
    return segments
