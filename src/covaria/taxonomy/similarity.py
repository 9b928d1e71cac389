"""`class_similarity`, and its result."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from covaria.arrays import Array
from covaria.errors import look_up, require, require_count
from covaria.files.replacing import CLASS_MATRIX
from covaria.files.tables import write_table
from covaria.files.writing import PathLike, whole_file
from covaria.runtime.cache import CacheLike, as_cache
from covaria.runtime.progress import Progress, silent
from covaria.runtime.tasks import Workers
from covaria.taxonomy.collection import Collection, Source, read_collection
from covaria.taxonomy.measures.base import Measure, as_measure
from covaria.taxonomy.reference import Reference, ReferenceLike, read_reference
from covaria.taxonomy.statistics.agreement import Agreement, agreement
from covaria.taxonomy.statistics.class_sums import Comparison, Labelling, Tally, membership, tally
from covaria.taxonomy.statistics.scores import Separation, object_separation
from covaria.taxonomy.survey import survey
from covaria.taxonomy.tree import Tree

# Whether each protocol compares an image with itself, and a class with itself.
SELF_PAIRS = {"corrected": False, "paper": True}
RESAMPLES = 100


@dataclass(frozen=True, eq=False, repr=False)
class ClassSimilarity:
    """How alike each pair of classes looks. Statistics are computed on first use.

    Attributes:
        collection: The images that were used, and in `.skipped` those that were not.
        measure: What described the images, or None for a user's own vectors.
        protocol: "corrected" or "paper".
        reference: The categories of the classes, from `fit_reference`, or None.
    """

    collection: Collection
    comparison: Comparison
    labelling: Labelling
    tally: Tally
    measure: Measure | None
    protocol: str = "corrected"
    reference: Reference | None = None
    keep_copies: bool = False

    def __post_init__(self) -> None:
        look_up("protocol", self.protocol, SELF_PAIRS)
        # Classes may have been left out since the reference was fitted.
        known = self.reference.restricted(self.classes) if self.reference else None
        object.__setattr__(self, "reference", known if known and len(known.paths) > 1 else None)

    @property
    def settings(self) -> dict[str, Any]:
        """Everything that was chosen, for the record."""
        return (self.measure.settings() if self.measure else {"measure": "embeddings"}) | {
            "protocol": self.protocol,
            "keep_copies": self.keep_copies,
            "reference": self.reference.name if self.reference else None,
            "seed": self.labelling.seed,
        }

    @property
    def classes(self) -> tuple[str, ...]:
        """The names of the matrix's rows and columns."""
        return self.collection.classes

    @property
    def listed(self) -> tuple[str, ...]:
        """All classes as the source numbers them, with those that were left out."""
        return self.collection.source_classes

    @property
    def self_pairs(self) -> bool:
        """Whether an image is compared with itself, and a class with itself."""
        return SELF_PAIRS[self.protocol]

    @property
    def means(self) -> Array:
        """(C, C): S_o, the mean similarity of the image pairs of two classes."""
        return self.tally.paper if self.self_pairs else self.tally.corrected

    @cached_property
    def matrix(self) -> Array:
        """(C, C) symmetric: S_o for associations, and the cosine of class means for vectors."""
        return self._class_matrix(self.means)

    @cached_property
    def objects(self) -> Separation:
        """Whether images of one class are more alike than images of different classes."""
        result = replace(object_separation(self.means), p_value=self.tally.p_value)
        if not self.self_pairs:
            return result
        scores = [object_separation(means).score for means in self.tally.shuffled]
        return replace(result, shuffled_score=float(np.mean(scores)))

    @cached_property
    def agreement(self) -> Agreement | None:
        """All scores against the reference, or None without one."""
        if self.reference is None:
            return None
        block = np.ix_(self.referenced, self.referenced)
        shuffled = map(self._class_matrix, self.tally.shuffled) if self.self_pairs else ()
        return agreement(
            self.matrix[block],
            self.reference,
            self_pairs=self.self_pairs,
            shuffled=[matrix[block] for matrix in shuffled],
            seed=self.labelling.seed,
        )

    @property
    def categories(self) -> Separation | None:
        """Whether classes of one category, at the finest level, are more alike than others."""
        return self.agreement.levels[-1].overall if self.agreement else None

    @property
    def referenced(self) -> Array:
        """The positions of the classes that the reference knows."""
        known = self.reference.paths if self.reference else {}
        return np.flatnonzero([name in known for name in self.classes])

    def tree(self) -> Tree:
        """The classes' tree by average linkage, with bootstrap support for each branch."""
        return self._tree

    @cached_property
    def _tree(self) -> Tree:
        return Tree.from_matrix(self.classes, self.matrix).supported_by(self.resampled())

    def resampled(self) -> Iterator[Array]:
        """`RESAMPLES` matrices, each for images drawn with replacement within their classes.

        The change is taken to first order, through each image's mean similarity with each class.
        No pair is compared again, and an image drawn twice is never paired with itself.
        """
        labels, sizes = self.labelling.labels, self.labelling.sizes
        random, summing = np.random.default_rng(self.labelling.seed), membership(labels)
        starts, own_size = (sizes.cumsum() - sizes)[labels], sizes[labels]
        for _ in range(RESAMPLES):
            drawn = np.bincount(starts + random.integers(own_size), minlength=len(labels))
            # n − 1 for one of the n: a small sample's spread understates its population's.
            summing.data = ((drawn - 1) / np.sqrt(own_size * (own_size - 1))).astype(np.float32)
            change = summing @ self.tally.profiles
            yield self._class_matrix(self.means + change + change.T)

    def under(self, protocol: str) -> Self:
        """The same comparisons, read by another protocol."""
        return replace(self, protocol=protocol)

    def against(self, reference: ReferenceLike) -> Self:
        """The same similarities with another reference."""
        return replace(self, reference=fit_reference(self.collection, reference))

    def write_csv(self, path: PathLike) -> None:
        """Write the matrix, with class names in its first row and column."""
        rows = zip(self.classes, self.matrix.tolist(), strict=True)
        with whole_file(path, CLASS_MATRIX) as draft:
            write_table(draft, [["class", *self.classes], *([name, *row] for name, row in rows)])

    def _class_matrix(self, means: Array) -> Array:
        return self.comparison.class_matrix(means, self.labelling.sizes)

    def __repr__(self) -> str:
        sizes = f"{len(self.classes)} classes, {len(self.collection.paths)} images"
        return f"ClassSimilarity({sizes}, {self.settings['measure']}, {self.protocol} protocol)"


def class_similarity(
    folder: Source,
    measure: str | Measure = "pooled",
    *,
    labels: Any = None,
    split: str | None = None,
    per_class: int | None = None,
    names: Any = None,
    reference: "ReferenceLike | None" = None,
    protocol: str = "corrected",
    keep_copies: bool = False,
    seed: int = 0,
    workers: Workers = 1,
    progress: Progress = silent,
    cache: CacheLike = False,
    **options: Any,
) -> ClassSimilarity:
    """Measure how alike the classes of an image collection look.

    Args:
        folder, labels, split, per_class, names: The labelled images, as in `read_collection`.
        measure: "pooled", "associations", "learned", or an object that carries its options.
        reference: Categories to score against; see `read_reference`. Nested class folders are
            their own reference. It never influences the similarities.
        protocol: "corrected" never compares an image with itself or a copy. "paper" does.
        keep_copies: Treat copies of one picture as different images.
        seed: For the permutations and the bootstrap.
        workers: A number of threads, or an executor. The result does not depend on it.
        progress: Called with a stage's name, its finished steps and its total.
        cache: True for the user's cache, a folder, or a `Cache`: results kept between runs.
        options: The named measure's options, such as `ratio` or `model`.
    """
    method = as_measure(measure, **options)
    keep_copies = look_up("protocol", protocol, SELF_PAIRS) or keep_copies
    require_count("seed", seed, 0)
    collection = read_collection(folder, labels, split=split, per_class=per_class, names=names)
    categories = fit_reference(collection, reference)
    method.prepare()
    store = as_cache(cache)
    method.forecast(collection.files_or_examples, workers, store)
    found = survey(
        collection,
        method.read,
        method.describe,
        batch_size=method.batch_size,
        keep_copies=keep_copies,
        workers=workers,
        progress=progress,
        cache=store,
    )
    comparison = method.compare(found.descriptions, found.collection.labels)
    labelling = Labelling(found.collection.labels, found.pictures, seed)
    sums = tally(comparison, labelling, workers, progress, store)
    return ClassSimilarity(
        found.collection, comparison, labelling, sums, method, protocol, categories, keep_copies
    )


def fit_reference(collection: Collection, source: "ReferenceLike | None") -> Reference | None:
    """Read and check a reference. Without one, nested folders that group classes serve."""
    if source is None:
        nested = Reference(collection.nesting, "the folders' nesting").restricted(
            collection.classes
        )
        count = len(nested.categories(nested.depth)[0])
        return nested if 1 < count < len(nested.paths) else None
    reference = read_reference(source).fitted(collection.classes)
    require(len(reference.paths) >= 2, f"{reference.name} must place at least two of the classes")
    return reference
