"""Hemery's measure: s(k, l) counts the regions of two images that match both ways."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from covaria.arrays import Array
from covaria.batch.counts import collection_blocks
from covaria.batch.examples import map_examples
from covaria.defaults import ASSOCIATIONS_DETECTOR
from covaria.descriptors.histograms.normalisation import unit_rows
from covaria.errors import require_count
from covaria.extraction.options import Extraction
from covaria.extraction.resolver import DescriptorLike, DetectorLike, as_descriptor
from covaria.features import Features
from covaria.identity import HAMMING
from covaria.imaging.reading import ImageLike, read_grey
from covaria.matching.associations import count_block
from covaria.matching.kernels.packing import comparable_arrays
from covaria.matching.kernels.ratio_test import squared_ratio
from covaria.matching.neighbours import match
from covaria.runtime.cache import Cache
from covaria.runtime.tasks import Workers
from covaria.sources.examples import Example
from covaria.taxonomy.measures.base import Comparison, Matched, Measure
from covaria.taxonomy.measures.estimate import announce_time
from covaria.taxonomy.statistics.pair_sums import Block


@dataclass(frozen=True)
class Associations(Measure):
    """The measure of Hemery et al. 2009. Its time grows with the square of the images.

    Attributes:
        max_features: The most regions to keep of an image.
        ratio: A nearest neighbour counts if it is at most this share of the second's distance.
    """

    name: ClassVar[str] = "associations"
    version: ClassVar[int] = 1
    compares: ClassVar[str] = (
        "small grey regions, and counts those that match between two images. "
        "It finds shared details, and seldom a shared kind of object"
    )
    detector: DetectorLike = ASSOCIATIONS_DETECTOR
    descriptor: DescriptorLike = "sift"
    max_features: int = 150
    ratio: float = 0.7

    def __post_init__(self) -> None:
        require_count("max_features", self.max_features, 2)
        squared_ratio(self.ratio)
        self.extraction()

    def extraction(self) -> Extraction:
        """Return the record of the options that decide an image's features."""
        return Extraction(
            detector=self.detector, descriptor=self.descriptor, max_features=self.max_features
        )

    def cache_identity(self) -> Extraction:
        """Return the record, which knows the versions of the named methods."""
        return self.extraction()

    def features(self, image: ImageLike) -> Features:
        """Return the regions and descriptors that the measure compares."""
        return at_unit_length(self.extraction().features_of(image))

    def read(self, path: ImageLike) -> Array:
        return read_grey(path)

    def describe(self, images: list[Array]) -> Sequence[Array]:
        return [description_of(self.features(image)) for image in images]

    def forecast(
        self, paths: Sequence[Path | Example], workers: Workers, cache: Cache | None
    ) -> None:
        announce_time(paths, self.read, self.describe, self.ratio, workers, cache)

    def compare(self, descriptions: list[Array], labels: Array) -> "AssociationCounts":
        # The Hamming distance is the square of the Euclidean distance of the bits.
        is_binary = as_descriptor(self.descriptor).identity.metric == HAMMING
        return AssociationCounts(descriptions, self.ratio**0.5 if is_binary else self.ratio)

    def matched_regions(
        self, pairs: Sequence[tuple[Example, Example]], workers: Workers = 1
    ) -> list[Matched | None]:
        examples = [example for pair in pairs for example in pair]
        features = dict(map_examples(self.features, list, examples, workers=workers))
        sides = ((features[2 * at], features[2 * at + 1]) for at in range(len(pairs)))
        return [
            self._matched(a, b) if isinstance(a, Features) and isinstance(b, Features) else None
            for a, b in sides
        ]

    def _matched(self, a: Features, b: Features) -> Matched:
        matches = match(a, b, ratio=self.ratio)
        pairs = matches.pairs[np.argsort(matches.distances)]
        return Matched(a[pairs[:, 0]], b[pairs[:, 1]])


def at_unit_length(features: Features) -> Features:
    """The paper compares normalised vectors. Bytes, such as SIFT's, are taken to be normalised."""
    values = np.asarray(features.descriptors)
    return (
        features if values.dtype == np.uint8 else replace(features, descriptors=unit_rows(values))
    )


def description_of(features: Features) -> Array:
    """Return the descriptors as `AssociationCounts` takes them: binary ones as a value a bit."""
    return comparable_arrays([features])[0]


class AssociationCounts(Comparison):
    """Association counts between arrays of descriptors, by Euclidean distance."""

    def __init__(self, descriptors: list[Array], ratio: float) -> None:
        self.descriptors, self.ratio = descriptors, ratio

    def between(self, rows: Array, columns: Array) -> Array:
        chosen = comparable_arrays([self.descriptors[row] for row in (*rows, *columns)])
        return count_block(
            squared_ratio(self.ratio), (chosen[: len(rows)], chosen[len(rows) :], None)
        )

    def blocks(self, labels: Array, workers: Workers, cache: Cache | None) -> Iterator[Block]:
        return collection_blocks(self.descriptors, labels, self.ratio, workers, cache)

    def __repr__(self) -> str:
        return f"AssociationCounts({len(self.descriptors):,} images, ratio {self.ratio:g})"
