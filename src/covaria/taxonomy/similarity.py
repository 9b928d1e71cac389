"""How alike the classes look: the result of a run, and its statistics."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, look_up, require
from covaria.files.writing import PathLike
from covaria.runtime.progress import Progress, silent, tracked
from covaria.runtime.tasks import Workers
from covaria.taxonomy import display
from covaria.taxonomy.audit.evidence import Evidence
from covaria.taxonomy.audit.findings import Audit, audit
from covaria.taxonomy.collection import Collection
from covaria.taxonomy.measures.base import Comparison, Measure
from covaria.taxonomy.measures.vectors import DotProducts
from covaria.taxonomy.reference import Reference, ReferenceLike, read_reference
from covaria.taxonomy.scoring.similarity_file import write_similarity
from covaria.taxonomy.statistics.agreement import Agreement, agreement
from covaria.taxonomy.statistics.bootstrap import (
    SIGNIFICANCE,
    Bootstrap,
    bootstrap,
    resample_count,
    resampled_means,
)
from covaria.taxonomy.statistics.class_sums import ClassSums
from covaria.taxonomy.statistics.labelling import Labelling
from covaria.taxonomy.statistics.profiles import NearestClasses
from covaria.taxonomy.statistics.scores import Separation, object_separation
from covaria.taxonomy.tree import Tree

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

# Whether each protocol compares an image with itself, and a class with itself.
SELF_PAIRS = {"corrected": False, "paper": True}

_PAIRS_IN_A_NOTEBOOK = 5


@dataclass(frozen=True, eq=False, repr=False)
class ClassSimilarity:
    """How alike each pair of classes looks. Statistics are computed on first use.

    Attributes:
        collection: The images that were used, and in `.skipped` those that were not.
        tally: The sums of the images' similarities, by class.
        measure: What described the images, or None for a user's own vectors.
        protocol: "corrected" or "paper".
        reference: The categories of the classes, from `fit_reference`, or None.
        fallback: Why the default measure could not be used, or None.
    """

    collection: Collection
    comparison: Comparison
    labelling: Labelling
    tally: ClassSums
    measure: Measure | None
    protocol: str = "corrected"
    reference: Reference | None = None
    keep_copies: bool = False
    fallback: str | None = None
    evidence: Evidence = field(default_factory=Evidence)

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
    def source_classes(self) -> tuple[str, ...]:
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

    @property
    def classes_differ(self) -> bool:
        """Whether the measure tells these classes from random ones, at p ≤ 0.01."""
        return self.tally.p_value <= SIGNIFICANCE

    @cached_property
    def objects(self) -> Separation:
        """Whether images of one class are more alike than images of different classes."""
        result = replace(object_separation(self.means), p_value=self.tally.p_value)
        if not self.self_pairs:
            return result
        scores = [object_separation(means).score for means in self.tally.shuffled()]
        return replace(result, shuffled_score=float(np.mean(scores)))

    @cached_property
    def nearest_classes(self) -> NearestClasses:
        """Each image's nearest class. Its `.accuracy` is the share for which that is its own."""
        return self._nearest_classes(silent)

    @cached_property
    def agreement(self) -> Agreement | None:
        """All scores against the reference, or None without one."""
        return self._agreement(silent)

    @cached_property
    def bootstrap(self) -> Bootstrap:
        """What recurs when the images are resampled: branches, and alike pairs of classes."""
        return self._bootstrap(silent)

    def compute(self, progress: Progress = silent) -> None:
        """Compute the slower statistics now, with progress, and not on their first use."""
        for name in "nearest_classes", "agreement", "bootstrap":
            if name not in vars(self):
                vars(self)[name] = getattr(self, f"_{name}")(progress)

    @property
    def categories(self) -> Separation | None:
        """Whether classes of one category, at the finest level, are more alike than others."""
        return self.agreement.levels[-1].overall if self.agreement else None

    @property
    def referenced(self) -> Array:
        """The positions of the classes that the reference knows."""
        known = self.reference.paths if self.reference else {}
        return np.flatnonzero([name in known for name in self.classes])

    @property
    def class_categories(self) -> Array:
        """(C,): each class's category at the finest level of the reference, or −1."""
        categories = np.full(len(self.classes), -1)
        if self.reference:
            categories[self.referenced] = self.reference.categories(self.reference.depth)[1]
        return categories

    def tree(self) -> Tree:
        """Return the classes' tree by average linkage, with bootstrap support for each branch."""
        return self.bootstrap.tree

    def resampled(self) -> Iterator[Array]:
        """Yield 100 matrices, each for images drawn with replacement within their classes.

        Beyond 1,500 classes there are fewer, down to 20.
        """
        return map(self._class_matrix, resampled_means(self.means, self.tally.profiles))

    def audit(self, workers: Workers = 1, progress: Progress = silent) -> Audit:
        """Find the wrong labels, the duplicates and the leaks, in all splits.

        Returns:
            The `Audit`. Its `images_frame()` and `duplicates_frame()` are the command's tables.

        Example:
            >>> from covaria import embedding_similarity
            >>> vectors = [[1, 0], [9, 1], [0, 1], [1, 9], [1, 0]]
            >>> embedding_similarity(vectors, list("aabbb")).audit().duplicates_frame()
                   a      b  kind  matches   leak  conflict
            0  row 1  row 5  copy     <NA>  False      True
        """
        return audit(self, workers, progress)

    def under(self, protocol: str) -> Self:
        """Return the same comparisons, read by another protocol."""
        return replace(self, protocol=protocol)

    def against(self, reference: ReferenceLike) -> Self:
        """Return the same similarities with another reference."""
        return replace(self, reference=fit_reference(self.collection, reference))

    def to_frame(self) -> "pd.DataFrame":
        """Return the matrix as a DataFrame, with the class names as its index and columns."""
        import pandas as pd

        names = pd.Index(self.classes, dtype=object, name="class")
        return pd.DataFrame(self.matrix, names, names.rename(None), copy=True)

    def plot(self, figure: "Figure | None" = None) -> "Figure":
        """Return the tree beside the heat map, drawn on an empty figure or on a new one."""
        return display.plot_classes(self.tree(), self.matrix, figure)

    def headlines(self) -> list[display.Headline]:
        """Return the main figures, each with its meaning in plain words."""
        auc = self.categories.auc if self.categories else np.nan
        return display.headlines(self.nearest_classes.accuracy, len(self.classes), auc)

    def write_csv(self, path: PathLike) -> None:
        """Write the matrix, with class names in its first row and column."""
        ids = {new: old for old, new in self.collection.renamed.items()}
        write_similarity(path, self.classes, self.matrix, self.source_classes, ids)

    def save_embeddings(self, path: PathLike) -> None:
        """Write the images' vectors, labels and paths as the .npz that `--embeddings` reads."""
        from covaria.taxonomy.measures.embedding_files import write_embeddings

        if not isinstance(self.comparison, DotProducts):
            raise CovariaError(f"the measure {self.settings['measure']!r} gives no vectors to save")
        write_embeddings(path, self.collection, self.comparison)

    def _class_matrix(self, means: Array) -> Array:
        return self.comparison.class_matrix(means, self.labelling.sizes)

    def _nearest_classes(self, progress: Progress) -> NearestClasses:
        return self.tally.image_profiles.nearest_classes(progress)

    def _agreement(self, progress: Progress) -> Agreement | None:
        if self.reference is None:
            return None
        known = self.referenced
        block = np.s_[:] if len(known) == len(self.classes) else np.ix_(known, known)
        shuffled = map(self._class_matrix, self.tally.shuffled()) if self.self_pairs else ()
        return agreement(
            self.matrix[block],
            self.reference,
            self_pairs=self.self_pairs,
            shuffled=(matrix[block] for matrix in shuffled),
            seed=self.labelling.seed,
            progress=progress,
        )

    def _bootstrap(self, progress: Progress) -> Bootstrap:
        count = resample_count(len(self.classes))
        return bootstrap(
            Tree.from_matrix(self.classes, self.matrix),
            self.matrix,
            tracked(self.resampled(), "Resampling the tree", count, progress),
            self.labelling.sizes,
            self.class_categories,
            self.classes_differ,
        )

    def __repr__(self) -> str:
        sizes = f"{len(self.classes):,} classes, {len(self.collection.paths):,} images"
        accuracy = f"{self.nearest_classes.accuracy:.0%} nearest their own class"
        method = f"{self.settings['measure']}, {self.protocol} protocol"
        return f"ClassSimilarity({sizes}, {method}; {accuracy})"

    def _repr_html_(self) -> str:
        title = f"{len(self.classes):,} classes, {len(self.collection.paths):,} images"
        lines = [" ".join(headline) for headline in self.headlines()]
        lines += filter(None, [self.fallback, "" if self.classes_differ else display.NO_DIFFERENCE])
        pairs = [
            (self.classes[first], self.classes[second], self.matrix[first, second])
            for first, second in self.bootstrap.alike_pairs[:_PAIRS_IN_A_NOTEBOOK]
        ]
        return display.notebook_html(f"{title} ({self.settings['measure']})", lines, pairs)


def fit_reference(collection: Collection, source: "ReferenceLike | None") -> Reference | None:
    """Read and check a reference. Without one, nested folders that group classes serve."""
    if source is None:
        is_coco = collection.reading.layout.startswith("COCO")
        name = "the supercategories" if is_coco else "the folders' nesting"
        nested = Reference(collection.nesting, name).restricted(collection.classes)
        count = len(nested.categories(nested.depth)[0])
        return nested if 1 < count < len(nested.paths) else None
    reference = read_reference(source)
    if collection.renamed and not set(collection.renamed.values()) & set(reference.paths):
        reference = reference.renamed(collection.renamed)  # It is written in the source's own ids.
    reference = reference.fitted(collection.classes)
    require(len(reference.paths) >= 2, f"{reference.name} must place at least two of the classes")
    return reference
