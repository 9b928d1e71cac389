"""Hemery's measure: s(k, l) counts the regions of two images that match both ways."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import ClassVar

import numpy as np

from covaria.arrays import Array
from covaria.batch.counts import collection_blocks
from covaria.compiled.jit import kernel
from covaria.defaults import DEFAULT_DETECTOR
from covaria.descriptors.histograms.normalisation import unit_rows
from covaria.errors import require_count
from covaria.extraction.pipeline import extract
from covaria.extraction.resolver import DescriptorLike, DetectorLike, as_descriptor, as_detector
from covaria.features import Features
from covaria.imaging.reading import ImageLike, read_grey
from covaria.matching.associations import count_block
from covaria.matching.kernels.packing import comparable_arrays
from covaria.matching.kernels.ratio_test import squared_ratio
from covaria.runtime.cache import Cache
from covaria.runtime.progress import Progress
from covaria.runtime.tasks import Workers
from covaria.taxonomy.measures.base import Measure
from covaria.taxonomy.measures.estimate import announce_time
from covaria.taxonomy.statistics.class_sums import SHUFFLED_MATRICES, Comparison, Labelling, Totals


@dataclass(frozen=True)
class Associations(Measure):
    """The measure of Hemery et al. 2009. Its time grows with the square of the images.

    Attributes:
        max_features: The most regions to keep of an image.
        ratio: A nearest neighbour counts if it is at most this share of the second's distance.
    """

    name: ClassVar[str] = "associations"
    detector: DetectorLike = DEFAULT_DETECTOR
    descriptor: DescriptorLike = "sift"
    max_features: int = 150
    ratio: float = 0.7

    def __post_init__(self) -> None:
        require_count("max_features", self.max_features, 2)
        squared_ratio(self.ratio)
        as_detector(self.detector)
        as_descriptor(self.descriptor)

    def cache_identity(self) -> tuple[object, object]:
        """Return the methods, since a name alone carries no version."""
        return as_detector(self.detector), as_descriptor(self.descriptor)

    def features(self, image: ImageLike) -> Features:
        """The regions and descriptors that the measure compares."""
        found = extract(image, self.detector, self.descriptor, max_features=self.max_features)
        return at_unit_length(found)

    def read(self, path: Path) -> Array:
        return read_grey(path)

    def describe(self, images: list[Array]) -> Sequence[Array]:
        return [np.asarray(self.features(image).descriptors) for image in images]

    def forecast(self, paths: Sequence[Path], workers: Workers, cache: Cache | None) -> None:
        announce_time(paths, self.read, self.describe, self.ratio, workers, cache)

    def compare(self, descriptions: list[Array], labels: Array) -> Comparison:
        return AssociationCounts(descriptions, self.ratio)


def at_unit_length(features: Features) -> Features:
    """The paper compares normalised vectors. Bytes, such as SIFT's, are taken to be normalised."""
    values = np.asarray(features.descriptors)
    return (
        features if values.dtype == np.uint8 else replace(features, descriptors=unit_rows(values))
    )


class AssociationCounts(Comparison):
    """Association counts between arrays of descriptors, summed block by block."""

    def __init__(self, descriptors: list[Array], ratio: float) -> None:
        self.descriptors, self.ratio = descriptors, ratio
        self._stranger = np.zeros(len(descriptors), np.int64)
        self._stranger_count = np.zeros(len(descriptors), np.int64)

    def between(self, rows: Array, columns: Array) -> Array:
        chosen = comparable_arrays([self.descriptors[row] for row in (*rows, *columns)])
        return count_block(
            squared_ratio(self.ratio), (chosen[: len(rows)], chosen[len(rows) :], None)
        )

    def strangers(self, labelling: Labelling) -> tuple[Array, Array]:
        return self._stranger, self._stranger_count

    def totals(
        self, labelling: Labelling, workers: Workers, progress: Progress, cache: Cache | None = None
    ) -> Totals:
        images, classes = len(labelling.labels), len(labelling.sizes)
        orders = np.stack([order.astype(np.int32) for order in labelling.permutations()], axis=1)
        totals = Totals(
            np.zeros((images, classes)),
            np.zeros(len(labelling.repeats[0])),
            np.zeros((SHUFFLED_MATRICES, classes, classes)),
            np.zeros(orders.shape[1]),
        )
        scratch = np.empty(orders.shape[1], np.int32)
        done, pairs = 0, images * (images + 1) // 2
        progress("Matching image pairs", done, pairs)
        blocks = collection_blocks(self.descriptors, labelling.labels, self.ratio, workers, cache)
        for rows, columns, block in blocks:
            counts, corner = np.ascontiguousarray(block, np.int32), (rows.start, columns.start)
            _add_sums(counts, corner, orders, totals.to_classes, totals.shuffled)
            pictures, weights = labelling.pictures, labelling.weights
            _add_within(counts, corner, orders, pictures, weights, scratch, totals.within)
            _keep_strangers(counts, corner, orders, pictures, self._stranger, self._stranger_count)
            _pick_repeats(counts, corner, labelling, totals.repeats)
            done += (counts.size + len(counts)) // 2 if rows == columns else counts.size
            progress("Matching image pairs", done, pairs)
        return totals


def _pick_repeats(counts: Array, corner: tuple[int, int], labelling: Labelling, out: Array) -> None:
    row = np.minimum(*labelling.repeats) - corner[0]
    column = np.maximum(*labelling.repeats) - corner[1]
    inside = (row >= 0) & (row < counts.shape[0]) & (column >= 0) & (column < counts.shape[1])
    out[inside] = counts[row[inside], column[inside]]


# In these kernels counts[r, c] is s(k, m) with (k, m) = corner + (r, c), and only k ≤ m is read.
# orders[k, 0] is image k's label, and the rest of the row is its label in each permutation.


@kernel
def _add_sums(
    counts: Array, corner: tuple[int, int], orders: Array, to_classes: Array, shuffled: Array
) -> None:
    for r in range(counts.shape[0]):
        for c in range(counts.shape[1]):
            k, m, count = corner[0] + r, corner[1] + c, counts[r, c]
            if count == 0 or k > m:
                continue
            share = count / 2 if k == m else count
            to_classes[k, orders[m, 0]] += share
            to_classes[m, orders[k, 0]] += share
            for order in range(len(shuffled)):
                i, j = orders[k, order + 1], orders[m, order + 1]
                shuffled[order, i, j] += share
                shuffled[order, j, i] += share


@kernel
def _add_within(
    counts: Array,
    corner: tuple[int, int],
    orders: Array,
    pictures: Array,
    weights: Array,
    row_sums: Array,
    within: Array,
) -> None:
    for r in range(counts.shape[0]):
        k = corner[0] + r
        own = orders[k]
        for order in range(len(own)):
            row_sums[order] = 0
        for c in range(counts.shape[1]):
            m, count = corner[1] + c, counts[r, c]
            if count != 0 and k < m and pictures[k] != pictures[m]:
                other = orders[m]
                for order in range(len(own)):
                    row_sums[order] += count * (own[order] == other[order])
        for order in range(len(own)):
            within[order] += row_sums[order] * weights[own[order]]


@kernel
def _keep_strangers(
    counts: Array,
    corner: tuple[int, int],
    orders: Array,
    pictures: Array,
    stranger: Array,
    best: Array,
) -> None:
    for r in range(counts.shape[0]):
        for c in range(counts.shape[1]):
            k, m, count = corner[0] + r, corner[1] + c, counts[r, c]
            if orders[k, 0] != orders[m, 0] and pictures[k] != pictures[m]:
                if count > best[k]:
                    stranger[k], best[k] = m, count
                if count > best[m]:
                    stranger[m], best[m] = k, count
