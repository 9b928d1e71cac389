"""What every measure of class similarity is."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations_with_replacement
from typing import Any, ClassVar

import numpy as np

from covaria.arrays import Array
from covaria.features import Features
from covaria.runtime.cache import Cache
from covaria.runtime.progress import Progress, silent
from covaria.runtime.tasks import Workers
from covaria.sources.examples import Example
from covaria.taxonomy.statistics.class_sums import ClassSums
from covaria.taxonomy.statistics.labelling import Labelling
from covaria.taxonomy.statistics.pair_sums import Block, PairSums

_BLOCK_SIDE = 512


@dataclass(frozen=True, eq=False)
class Matched:
    """The matched regions of two images, row by row. The images may have been reduced."""

    first: Features
    second: Features


class Comparison(ABC):
    """The similarity s(k, l) of any two images of a collection. A subclass needs only `between`."""

    @abstractmethod
    def between(self, rows: Array, columns: Array) -> Array:
        """Return (len(rows), len(columns)) similarities of the images at those positions."""

    def class_sums(
        self,
        labelling: Labelling,
        workers: Workers = 1,
        progress: Progress = silent,
        cache: Cache | None = None,
    ) -> ClassSums:
        """Return the sums of s over all pairs of images, by class."""
        return PairSums(self.blocks(labelling.labels, workers, cache), labelling, progress)

    def blocks(self, labels: Array, workers: Workers, cache: Cache | None) -> Iterator[Block]:
        """Yield rows, columns and their similarities, until every pair k ≤ l has been given."""
        starts, images = range(0, len(labels), _BLOCK_SIDE), np.arange(len(labels))
        sides = [slice(start, start + _BLOCK_SIDE) for start in starts]
        for rows, columns in combinations_with_replacement(sides, 2):
            yield rows, columns, np.asarray(self.between(images[rows], images[columns]), float)

    def class_matrix(self, means: Array, sizes: Array) -> Array:
        """Return the (C, C) similarities to report, given the mean s of each pair of classes."""
        return means


class Measure(ABC):
    """A way to describe images and compare them. Subclasses are frozen dataclasses.

    An image's description depends on that image and the options alone.

    Attributes:
        name: What the summary calls it.
        version: Raised whenever an image's description changes. The cache keys on it.
        compares: Ends the report's sentence "This measure compares ...".
        batch_size: The most images that `describe` gets at once.
    """

    name: ClassVar[str]
    version: ClassVar[int] = 1
    compares: ClassVar[str] = "whole images"
    batch_size: ClassVar[int] = 1

    @abstractmethod
    def read(self, path: Any) -> Array:
        """Return a file, its bytes or its pixels as `describe` needs them: grey or RGB, in 0..1."""

    @abstractmethod
    def describe(self, images: list[Array]) -> Sequence[Array]:
        """Return one description for each of up to `batch_size` images."""

    @abstractmethod
    def compare(self, descriptions: list[Array], labels: Array) -> Comparison:
        """Return s(k, l) for a collection's descriptions, such as their `DotProducts`."""

    def image_vector(self, description: Array) -> Array | None:
        """Return the part of a description by which single images are compared, if it has one."""
        return description if description.ndim == 1 else None

    def matched_regions(
        self, pairs: Sequence[tuple[Example, Example]], workers: Workers = 1
    ) -> list[Matched | None]:
        """Return the regions that make each pair of images alike, if the measure compares any."""
        return [None] * len(pairs)

    def forecast(self, paths: Sequence[Any], workers: Workers, cache: Cache | None) -> None:  # noqa: B027
        """Log how long the comparison will take, if it may be long."""

    def prepare(self) -> None:  # noqa: B027
        """Load whatever might be missing, before any long work."""

    def settings(self) -> dict[str, Any]:
        """Return the name and options, for the record."""
        return {"measure": self.name} | {
            name: value if isinstance(value, str | int | float | None) else repr(value)
            for name, value in vars(self).items()
        }
