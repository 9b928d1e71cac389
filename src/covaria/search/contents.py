"""What an index holds, how it grows, and how it ranks its images."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import accumulate, batched, chain
from typing import NamedTuple, Self

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.features import Features
from covaria.identity import DescriptorIdentity, common_identity
from covaria.matching.side import Side
from covaria.runtime.progress import Progress, tracked
from covaria.runtime.tasks import map_tasks
from covaria.search.hits import Examined, Hit, examined, unverified
from covaria.search.inverted import Bag, best_first
from covaria.search.regions import unpack_regions
from covaria.search.segments import Encoded, Entry, Segment
from covaria.search.shortlist import WordMatcher
from covaria.search.vocabulary import SAMPLES_A_WORD, Vocabulary, sample_rows, words_for

type Described = tuple[Entry, Features]

# Every segment costs each query a little, so many small ones are joined.
_SMALL_SEGMENT = 256
_MOST_SMALL_SEGMENTS = 32
_CLEAR_MATCHES = 50
_MISSES_IF_CLEAR, _MISSES_IF_FAINT, _SHARE_IF_FAINT = 4, 10, 0.25  # the last, of the shortlist
_SPARE_HITS = 10  # beyond those that are wanted, since matches rank a little unlike words
_IMAGES_AT_ONCE = 128
_FEWEST_RELAYED = 4  # places with support
_MOST_POSTINGS = 5_000_000  # that a query reads. All its words fit, up to about 30,000 images.
_MOST_VIEWS = 20  # that a faint hit is compared with


class _Ranking(NamedTuple):
    """Every image's similarity to a query, and the most similar in the order of their geometry."""

    similarities: Array
    shortlist: list[int]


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
        ranking = self._ranking(reduced, shortlist, threads)
        found = self._examined(reduced, ranking, top, threads)
        hits = {
            number: unverified(self.entries[number], float(ranking.similarities[number]))
            for number in ranking.shortlist
        }
        hits |= {number: one.hit for number, one in found.items()}
        best = max(found.values(), key=lambda one: one.hit.score, default=None)
        if best and best.hit.support >= _FEWEST_RELAYED and best.hit.matches < _CLEAR_MATCHES:
            for number, shared in self._relayed(best, threads):
                hit = (found.get(number) or self._examine(reduced, ranking, number)).hit
                hits[number] = replace(hit, support=hit.support + shared)
        return sorted(hits.values(), key=lambda hit: -hit.score)[:top]

    def _regions_with(self, images: Sequence[Described]) -> int:
        held = sum(len(segment.regions) for segment in self.segments)
        return held + sum(len(features) for _, features in images)

    def _identity_with(self, images: Sequence[Described]) -> DescriptorIdentity:
        identities = [features.descriptor_identity for _, features in images]
        return common_identity([self.identity, *identities])

    def _ranking(self, query: Features, length: int, threads: int) -> _Ranking:
        assert self.vocabulary is not None
        assert query.descriptors is not None
        words = self.vocabulary.nearest_words(query.descriptors)
        bag = Bag.of(self.vocabulary, query.descriptors, words)
        bag = bag.rarest(self._images_with_word, _MOST_POSTINGS)
        each = map_tasks(lambda segment: segment.inverted.similarities(bag), self.segments, threads)
        similarities = np.concatenate(list(each)) * self._is_current
        numbers = best_first(similarities, length)

        matcher = WordMatcher(query, words, self.vocabulary)
        scores: list[float] = []
        for some in batched(numbers.tolist(), _IMAGES_AT_ONCE):
            sizes = np.array([self.entries[number].size for number in some])
            scores.extend(matcher.scores(list(map(self._regions, some)), sizes))
        return _Ranking(
            similarities, numbers[np.argsort(np.negative(scores), kind="stable")].tolist()
        )

    def _examined(
        self, query: Features, ranking: _Ranking, top: int, threads: int
    ) -> dict[int, Examined]:
        """By image number, until a run of misses, which is shorter after a clear hit."""
        results = map_tasks(partial(self._examine, query, ranking), ranking.shortlist, threads)
        found, verified, misses = {}, 0, 0
        patience = max(_MISSES_IF_FAINT, int(_SHARE_IF_FAINT * len(ranking.shortlist)), top)
        for number, one in zip(ranking.shortlist, results, strict=True):
            found[number] = one
            if one.hit.matches >= _CLEAR_MATCHES:
                patience = max(_MISSES_IF_CLEAR, top // 2)
            misses = 0 if one.hit.verified else misses + 1
            verified += one.hit.verified
            if misses >= patience or verified >= top + _SPARE_HITS:
                break
        return found

    def _relayed(self, best: Examined, threads: int) -> Iterator[tuple[int, int]]:
        """The images that match a hit, and how many of its matches with the query they show too.

        This is query expansion (Chum et al. 2007). Under other light, a query may match just one
        view of an object, but that view still matches the others.
        """
        own = self.numbers[best.hit.name]
        view = self._features(own)
        ranking = self._ranking(view, _MOST_VIEWS, threads)
        others = ranking._replace(shortlist=[at for at in ranking.shortlist if at != own])
        on_object = view.centres[best.pairs[:, 1]]
        for number, (other, pairs) in self._examined(view, others, 1, threads).items():
            if other.verified:
                shown = view.centres[pairs[:, 0]]
                is_inside = (shown.min(axis=0) <= on_object) & (on_object <= shown.max(axis=0))
                yield number, int(is_inside.all(axis=1).sum())

    def _examine(self, query: Features, ranking: _Ranking, number: int) -> Examined:
        similarity = float(ranking.similarities[number])
        return examined(query, self.entries[number], self._features(number), similarity)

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
    def _first_numbers(self) -> list[int]:
        return [0, *accumulate(len(segment.entries) for segment in self.segments)]

    def _regions(self, number: int) -> Array:
        segment = bisect_right(self._first_numbers, number) - 1
        return self.segments[segment].regions_of(number - self._first_numbers[segment])

    def _features(self, number: int) -> Features:
        assert self.vocabulary is not None
        return unpack_regions(self._regions(number), self.vocabulary, self.entries[number].size)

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
