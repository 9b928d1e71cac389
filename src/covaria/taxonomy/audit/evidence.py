"""What a run keeps for the audit, and the vectors and sketches that follow from it."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from covaria.arrays import Array
from covaria.batch.examples import map_examples
from covaria.files.folders import Skipped
from covaria.imaging.reading import read_rgb
from covaria.runtime.progress import Progress
from covaria.runtime.tasks import Workers
from covaria.sources.examples import Example
from covaria.taxonomy.audit.classifier import Stacked, Vectors
from covaria.taxonomy.audit.sketches import Sketch, read_with_size, sketch
from covaria.taxonomy.collection import Collection
from covaria.taxonomy.measures.base import Comparison, Measure
from covaria.taxonomy.measures.vectors import DotProducts
from covaria.taxonomy.statistics.class_sums import ClassSums
from covaria.taxonomy.statistics.labelling import membership
from covaria.taxonomy.statistics.profiles import chunks

_READ_SIDE = 160
_COMPARED_PER_CLASS = 20


@dataclass(frozen=True, eq=False, repr=False)
class Evidence:
    """All positions are in `Collection.everything`.

    Attributes:
        sketches: By position, or None if no image was read.
        originals: Each example's first true copy, or None if copies were not sought.
        held_out: The described examples of the splits that the similarity does not come from.
        comparison: Of those alone if it is `DotProducts`, or else of the used images, then those.
    """

    sketches: Mapping[int, Sketch] | None = None
    originals: Array | None = None
    held_out: Array = field(default_factory=lambda: np.empty(0, np.intp))
    comparison: Comparison | None = None

    def __repr__(self) -> str:
        return f"Evidence({len(self.sketches or ()):,} sketches, {len(self.held_out):,} held out)"


def held_out_positions(collection: Collection, is_described: Sequence[bool] | Array) -> Array:
    """Return the described examples that are neither used nor skipped."""
    return np.setdiff1d(np.flatnonzero(is_described), [*collection.used, *collection.reasons])


def held_out_comparison(
    measure: Measure, comparison: Comparison, used: list[Array], held_out: list[Any]
) -> Comparison | None:
    """Return `Evidence.comparison`, from descriptions and the comparison of the used ones."""
    if not held_out:
        return None
    descriptions = held_out if isinstance(comparison, DotProducts) else used + held_out
    return measure.compare(descriptions, np.zeros(len(descriptions), np.intp))


def image_vectors(comparison: Comparison, sums: ClassSums, evidence: Evidence) -> Vectors:
    """Return centred float32 vectors of the used images, and then of those held out.

    Where a measure has no vectors, an image's mean similarity with each class serves as one.
    """
    others = evidence.comparison
    if isinstance(comparison, DotProducts):
        used = comparison.for_images
        if not isinstance(others, DotProducts):
            return used.vectors
        held_out = (others.for_images.original() - used.centre.astype(np.float32)) / used.scale
        return Stacked(used.vectors, held_out)

    labels, profiles = sums.labelling.labels, [sums.image_profiles.rows(slice(None))]
    if others:
        ranks = np.arange(len(labels)) - np.searchsorted(labels, labels)
        sample = np.flatnonzero(ranks < _COMPARED_PER_CLASS)
        means = membership(labels[sample], 1 / np.bincount(labels[sample])[labels[sample]])
        rows = len(labels) + np.arange(len(evidence.held_out))
        profiles += [
            others.between(rows[part], sample) @ means.T for part in chunks(len(rows), len(sample))
        ]
    vectors = np.vstack(profiles, dtype=np.float32)
    vectors -= vectors.mean(axis=1, keepdims=True)  # An image with many regions is like all.
    return vectors - vectors.mean(axis=0)


def read_sketches(
    examples: Sequence[Example], workers: Workers, progress: Progress
) -> dict[int, Sketch]:
    """Return, by position, the sketches of those examples that have a readable image."""
    is_file = os.path.isfile  # Unlike Path's, it never raises, whatever the text.
    positions = [at for at, one in enumerate(examples) if one.container or is_file(one.path)]
    if not positions:
        return {}
    outcomes = map_examples(
        partial(read_with_size, partial(read_rgb, at_least=_READ_SIDE)),
        _sketches,
        [examples[at] for at in positions],
        workers=workers,
        progress=progress,
        stage="Reading images for the audit",
    )
    return {positions[row]: one for row, one in outcomes if not isinstance(one, Skipped)}


def _sketches(images: list[tuple[Array, tuple[int, int]]]) -> list[Sketch]:
    return [sketch(*image) for image in images]
