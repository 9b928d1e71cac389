"""The images that were added in one go. A segment never changes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from covaria.arrays import Array
from covaria.features import Features
from covaria.search.inverted import Bag, InvertedFile
from covaria.search.regions import pack_regions
from covaria.search.vocabulary import Vocabulary


class Entry(NamedTuple):
    """An image's file. A later entry of the same name replaces it."""

    name: str
    path: str
    checksum: str
    width: int
    height: int

    @property
    def size(self) -> tuple[int, int]:
        """(width, height)"""
        return self.width, self.height


class Encoded(NamedTuple):
    """All that the index keeps of one image."""

    entry: Entry
    bag: Bag
    regions: Array

    @classmethod
    def of(cls, vocabulary: Vocabulary, image: tuple[Entry, Features]) -> Self:
        """Return the encoding of an image's described features."""
        entry, features = image
        assert features.descriptors is not None
        points = vocabulary.reduce(features.descriptors)
        words = vocabulary.nearest_words(points)[:, :1]
        regions = pack_regions(features, vocabulary, points, words[:, 0])
        return cls(entry, Bag.of(vocabulary, points, words), regions)


@dataclass(frozen=True, eq=False)
class Segment:
    """Images, their inverted file, and their `REGION` records end to end."""

    entries: list[Entry]
    inverted: InvertedFile
    regions: Array
    region_starts: Array

    @classmethod
    def of(cls, images: Iterable[Encoded]) -> Self:
        """Return the segment of one image or more."""
        entries, bags, regions = zip(*images, strict=True)
        starts = np.cumsum([0, *map(len, regions)], dtype=np.int64)
        return cls(list(entries), InvertedFile.of(bags), np.concatenate(regions), starts)

    def regions_of(self, image: int) -> Array:
        """Return the records of the image with this place in the segment."""
        return self.regions[self.region_starts[image] : self.region_starts[image + 1]]

    def __iter__(self) -> Iterator[Encoded]:
        regions = map(self.regions_of, range(len(self.entries)))
        return map(Encoded, self.entries, self.inverted.bags(), regions)
