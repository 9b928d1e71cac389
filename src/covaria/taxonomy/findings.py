"""What the similarities say about a data set. Each list holds what passes a test, however few."""

from dataclasses import dataclass

import numpy as np

from covaria.arrays import Array
from covaria.runtime.progress import Progress, silent
from covaria.runtime.tasks import Workers
from covaria.taxonomy.audit.findings import Audit
from covaria.taxonomy.measures.base import Matched
from covaria.taxonomy.similarity import ClassSimilarity
from covaria.taxonomy.statistics.bootstrap import category_likeness
from covaria.taxonomy.statistics.scores import mean_of_pairs

CONFUSABLE_SHARE = 0.5
"""Of the way from the average pair's similarity to that of a class with itself."""
MISPLACED_SUPPORT = 0.95

_MATCHED_PAIRS = 6
_SEARCHED_PER_CLASS = 8


@dataclass(frozen=True)
class Confusable:
    """Two classes that look much alike.

    Attributes:
        images: Their two most alike images.
        mistaken: How many images of either class are nearest to the other.
        matched: For the first few pairs, those images' associations, if the measure counts them.
    """

    classes: tuple[int, int]
    similarity: float
    images: tuple[int, int]
    mistaken: int
    matched: Matched | None


@dataclass(frozen=True)
class Misplaced:
    """A class that is more like another category's classes than like those of its own.

    `support` is the share of resamples in which some other category is the more alike.
    """

    label: int
    category: str
    closer_category: str
    nearest_label: int
    support: float


@dataclass(frozen=True)
class Mislabelled:
    """An image that is more likely of another class. `suspicion` is the chance of that."""

    image: int
    closer_label: int
    suspicion: float


@dataclass(frozen=True)
class NearDuplicate:
    """Two images that show one picture. Plain copies need no `matched`."""

    images: tuple[int, int]
    matched: Matched | None


@dataclass(frozen=True)
class Illustration:
    """Two images and their similarity, to show what the measure compares. It is no finding."""

    images: tuple[int, int]
    similarity: float
    matched: Matched | None


@dataclass(frozen=True, eq=False, repr=False)
class Findings:
    """Each list has its clearest case first. Images and classes are positions in the collection.

    Attributes:
        confusable: Pairs of classes that are significantly alike, and at least halfway from the
            average pair to a class with itself.
        misplaced: Classes that are confusable with one of another category, and closer to that
            category in at least 95% of the resamples.
        audit: Wrong labels, duplicates and leaks, in all splits.
        typical: (N,). The images by class, and within a class the most typical first.
        accuracy: The share of images that are nearest their own class.
        illustrations: A typical image beside one of its class, and beside one of an unlike class.
    """

    confusable: list[Confusable]
    misplaced: list[Misplaced]
    audit: Audit
    typical: Array
    accuracy: float
    illustrations: list[Illustration]

    @property
    def mislabelled(self) -> list[Mislabelled]:
        """The wrong labels among the images that the similarity comes from."""
        audit, images = self.audit, self._images()
        labels = {name: label for label, name in enumerate(audit.collection.classes)}
        return [
            Mislabelled(images[at], labels[name], float(audit.suspicion[at]))
            for at in audit.flagged.tolist()
            if at in images and (name := audit.suggested[at]) in labels
        ]

    @property
    def near_duplicates(self) -> list[NearDuplicate]:
        """The duplicates among the images that the similarity comes from."""
        images = self._images()
        return [
            NearDuplicate((images[pair.a], images[pair.b]), pair.matched)
            for pair in self.audit.duplicates
            if pair.a in images and pair.b in images
        ]

    def _images(self) -> dict[int, int]:
        return {at: image for image, at in enumerate(self.audit.collection.used.tolist())}

    def __repr__(self) -> str:
        return (
            f"Findings({len(self.confusable):,} confusable pairs, {len(self.misplaced):,} misplaced"
            f" classes, {len(self.mislabelled):,} mislabelled images, "
            f"{len(self.near_duplicates):,} near-duplicates)"
        )


def findings(
    similarity: ClassSimilarity, workers: Workers = 1, progress: Progress = silent
) -> Findings:
    """Look for the faults of a data set. Some of its images are read again.

    Returns:
        The `Findings`. Classes that the measure cannot tell from random ones give none.
    """
    similarity.compute(progress)
    nearest = similarity.nearest_classes
    confusable = _confusable(similarity, workers)
    typical = np.lexsort((-nearest.own, similarity.collection.labels))
    return Findings(
        confusable=confusable,
        misplaced=_misplaced(similarity, confusable),
        audit=similarity.audit(workers, progress),
        typical=typical,
        accuracy=nearest.accuracy,
        illustrations=_illustrations(similarity, typical, workers),
    )


def _confusable(similarity: ClassSimilarity, workers: Workers) -> list[Confusable]:
    matrix, pairs = similarity.matrix, similarity.bootstrap.alike_pairs
    # The corrected protocol's diagonal: the paper's counts each image with itself.
    corrected = similarity.under("corrected").matrix if similarity.self_pairs else matrix
    average, with_itself = mean_of_pairs(corrected), np.diagonal(corrected)[pairs].mean(axis=1)
    least = average + CONFUSABLE_SHARE * (with_itself - average)
    chosen = pairs[corrected[pairs[:, 0], pairs[:, 1]] >= least].tolist()
    images = [_most_alike_images(similarity, first, second) for first, second in chosen]
    matched = dict(enumerate(_matched_regions(similarity, images[:_MATCHED_PAIRS], workers)))
    return [
        Confusable(
            classes=(first, second),
            similarity=float(matrix[first, second]),
            images=images[rank],
            mistaken=_mistaken(similarity, first, second) + _mistaken(similarity, second, first),
            matched=matched.get(rank),
        )
        for rank, (first, second) in enumerate(chosen)
    ]


def _illustrations(
    similarity: ClassSimilarity, typical: Array, workers: Workers
) -> list[Illustration]:
    uniform = int(np.diagonal(similarity.means).argmax())
    others = np.delete(np.arange(len(similarity.classes)), uniform)
    unlike = others[similarity.matrix[uniform, others].argmin()]
    first, second = typical[similarity.collection.rows(uniform)[:2]].tolist()
    third = int(typical[similarity.collection.rows(unlike)[0]])
    pairs = [(first, second), (first, third)]
    values = similarity.comparison.between(np.array([first]), np.array([second, third]))[0]
    matched = _matched_regions(similarity, pairs, workers)
    return list(map(Illustration, pairs, values.tolist(), matched))


def _matched_regions(
    similarity: ClassSimilarity, pairs: list[tuple[int, int]], workers: Workers
) -> list[Matched | None]:
    if similarity.measure is None:
        return [None] * len(pairs)
    examples = similarity.collection.examples
    sides = [(examples[first], examples[second]) for first, second in pairs]
    return similarity.measure.matched_regions(sides, workers)


def _mistaken(similarity: ClassSimilarity, own: int, other: int) -> int:
    rows, nearest = similarity.collection.rows(own), similarity.nearest_classes
    return int(np.sum((nearest.margins[rows] > 0) & (nearest.other[rows] == other)))


def _most_alike_images(similarity: ClassSimilarity, first: int, second: int) -> tuple[int, int]:
    def most_like(own: int, other: int) -> Array:
        rows = similarity.collection.rows(own)
        likeness = similarity.tally.image_profiles.towards(rows, other)
        return rows[np.argsort(-likeness, kind="stable")[:_SEARCHED_PER_CLASS]]

    rows, columns = most_like(first, second), most_like(second, first)
    groups, values = similarity.labelling.copy_groups, similarity.comparison.between(rows, columns)
    values = np.where(groups[rows, None] == groups[columns], -np.inf, values)
    row, column = np.unravel_index(values.argmax(), values.shape)
    return int(rows[row]), int(columns[column])


def _misplaced(similarity: ClassSimilarity, confusable: list[Confusable]) -> list[Misplaced]:
    if similarity.agreement is None:
        return []
    names, categories = similarity.agreement.levels[-1].names, similarity.class_categories
    own, others = category_likeness(similarity.matrix, categories)
    closer, margins = others.argmax(axis=0), others.max(axis=0) - own
    support = similarity.bootstrap.stray_support
    found: dict[int, Misplaced] = {}
    for pair in confusable:  # The most alike first, so a class keeps its nearest partner.
        for label, partner in pair.classes, pair.classes[::-1]:
            is_stray = margins[label] > 0 and support[label] >= MISPLACED_SUPPORT
            if is_stray and categories[partner] == closer[label]:
                category, other = names[categories[label]], names[closer[label]]
                case = Misplaced(label, category, other, partner, float(support[label]))
                found.setdefault(label, case)
    return sorted(found.values(), key=lambda case: -margins[case.label])
