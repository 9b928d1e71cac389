"""The aggregated selective match kernel (ASMK; Tolias, Avrithis and Jégou 2013), in binary form.

An image has one signature for each of its words: the signs of the summed residuals of that word's
regions. Summing first makes a row of like windows count once. Two signatures of one word agree by
u = 1 − 2 · (differing bits) / 64, and add u³ to the images' similarity where u is positive.
"""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.compiled.vector import prefetch, set_bits
from covaria.search.vocabulary import DIMENSIONS, Vocabulary, sums_by_word

_AGREEMENT = 1 - 2 * np.arange(DIMENSIONS + 1, dtype=np.float32) / DIMENSIONS
_VOTES = np.maximum(_AGREEMENT, 0) ** 3  # by the bits that differ
# Counted beside an image's own words, or one chance vote would put a tiny image first.
_SPARE_WORDS = 50
_LISTS_AHEAD, _MOST_AHEAD, _POSTINGS_A_LINE = 2, 256, 8  # for prefetching


class Bag(NamedTuple):
    """One image's distinct words, ascending, and their uint64 signatures."""

    words: Array
    signatures: Array

    @classmethod
    def of(cls, vocabulary: Vocabulary, points: Array, words: Array) -> Self:
        """Return the bag of (n, 64) points that are each given to (n, k) words."""
        residuals = points[:, None].astype(np.float32) - vocabulary.centres[words]
        distinct, places = np.unique(words.ravel(), return_inverse=True)
        sums = sums_by_word(places, residuals.reshape(-1, DIMENSIONS), len(distinct))
        signatures = np.packbits(sums.ravel() > 0).view("<u8")
        return cls(distinct.astype(np.uint16), signatures)

    def rarest(self, frequencies: Array, most: int) -> Self:
        """Return the rarest words whose frequencies add up to `most`. The commonest say least."""
        order = np.argsort(frequencies[self.words], kind="stable")
        kept = np.sort(order[frequencies[self.words[order]].cumsum() <= most])
        return type(self)(self.words[kept], self.signatures[kept])


class InvertedFile(NamedTuple):
    """For each word, the images that have it.

    Attributes:
        words: The words that occur, ascending.
        starts: Where each word's postings begin, and where the last end.
        images, signatures: The postings.
        sizes: How many words each image has.
    """

    words: Array
    starts: Array
    images: Array
    signatures: Array
    sizes: Array

    @classmethod
    def of(cls, bags: Sequence[Bag]) -> Self:
        """Return the inverted file of one image or more."""
        sizes = np.array([len(bag.words) for bag in bags], np.uint32)
        words = np.concatenate([bag.words for bag in bags])
        order = np.argsort(words, kind="stable")
        counts = np.bincount(words)
        occurring = np.flatnonzero(counts)
        return cls(
            words=occurring.astype(np.uint16),
            starts=np.concatenate([[0], counts[occurring].cumsum()]).astype(np.uint32),
            images=np.repeat(np.arange(len(bags), dtype=np.uint32), sizes)[order],
            signatures=np.concatenate([bag.signatures for bag in bags])[order],
            sizes=sizes,
        )

    def bags(self) -> list[Bag]:
        """Return what `of` was given."""
        order = np.argsort(self.images, kind="stable")
        words = np.repeat(self.words, np.diff(self.starts))
        ends = self.sizes.cumsum()[:-1].astype(np.intp)
        return list(map(Bag, np.split(words[order], ends), np.split(self.signatures[order], ends)))

    def similarities(self, query: Bag) -> Array:
        """Return each image's similarity to the query, from 0 to 1."""
        votes = np.zeros(len(self.sizes), np.float32)
        # Files are mapped read-only, and a kernel is compiled anew for writable arrays.
        stored = self.words, self.starts, self.images, self.signatures
        words, starts, images, signatures = map(_read_only, stored)
        spans = np.zeros((len(query.words), 2), np.int64)
        _find_lists(words, starts, query.words, spans)
        _vote(spans, images, signatures, query.signatures, _VOTES, votes)
        norms = (self.sizes + np.float32(_SPARE_WORDS)) * (len(query.words) + _SPARE_WORDS)
        return votes / np.sqrt(norms, dtype=np.float32)


def best_first(similarities: Array, top: int) -> Array:
    """Return the numbers of at most `top` images whose similarity is above 0."""
    least = np.partition(similarities, -top)[-top] if top < len(similarities) else 0
    candidates = np.flatnonzero((similarities >= least) & (similarities > 0))
    return candidates[np.argsort(-similarities[candidates], kind="stable")[:top]]


def _read_only(array: Array) -> Array:
    view = array.view()
    view.flags.writeable = False
    return view


@kernel
def _find_lists(words: Array, starts: Array, query_words: Array, spans: Array) -> None:
    """Write where the postings of each of the query's words begin and end, if there are any."""
    place = 0
    for query in range(len(query_words)):
        while place < len(words) and words[place] < query_words[query]:
            place += 1
        if place < len(words) and words[place] == query_words[query]:
            spans[query, 0], spans[query, 1] = starts[place], starts[place + 1]


@kernel
def _vote(
    spans: Array,
    images: Array,
    signatures: Array,
    query_signatures: Array,
    vote_of: Array,
    votes: Array,
) -> None:
    last = np.uint32(len(votes) - 1)
    for query in range(len(spans)):
        # A list ends before the processor has noticed that it is read in order.
        ahead = spans[min(query + _LISTS_AHEAD, len(spans) - 1)]
        for posting in range(ahead[0], min(ahead[1], ahead[0] + _MOST_AHEAD), _POSTINGS_A_LINE):
            prefetch(images, posting)
            prefetch(signatures, posting)
        # Slices and the limit on `image` keep a damaged file within the arrays.
        listed = images[spans[query, 0] : spans[query, 1]]
        theirs = signatures[spans[query, 0] : spans[query, 1]]
        mine = query_signatures[query]
        for posting in range(len(listed)):
            image = min(listed[posting], last)
            votes[image] += vote_of[set_bits(theirs[posting] ^ mine)]
