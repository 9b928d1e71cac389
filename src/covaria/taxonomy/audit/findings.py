"""What the similarities say about a data set: its confusable, misplaced and mislabelled parts."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from covaria.arrays import Array
from covaria.runtime.progress import Progress, silent
from covaria.runtime.tasks import Workers, map_tasks
from covaria.taxonomy.audit.pairs import Matched, NearDuplicate, matched_pair, near_duplicates
from covaria.taxonomy.measures.associations import Associations
from covaria.taxonomy.similarity import ClassSimilarity
from covaria.taxonomy.statistics.class_sums import Tally, double_centred, membership
from covaria.taxonomy.statistics.scores import upper

_CONFUSABLE_PAIRS = 18
_DRAWN_PAIRS = 6
_SEARCHED_PER_CLASS = 8
_MISLABELLED_IMAGES = 24


@dataclass(frozen=True)
class Confusable:
    """Two alike classes, their most alike images and, for the first few, those images' matches."""

    classes: tuple[int, int]
    similarity: float
    images: tuple[int, int]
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
    """An image that is more like another class than like its own, by `margin`."""

    image: int
    closer_label: int
    margin: float


@dataclass(frozen=True, eq=False)
class Findings:
    """Each list has its clearest case first. Images and classes are positions in the collection.

    Attributes:
        typical: (N,). The images by class, and within a class the most typical first.
        accuracy: The share of images that are most like their own class. The higher it is, the
            more `mislabelled` means.
    """

    confusable: list[Confusable]
    misplaced: list[Misplaced]
    mislabelled: list[Mislabelled]
    near_duplicates: list[NearDuplicate]
    typical: Array
    accuracy: float


def findings(
    similarity: ClassSimilarity, workers: Workers = 1, progress: Progress = silent
) -> Findings:
    """Look for the faults of a data set. Reads a few of its images again."""
    labels, everyone = similarity.collection.labels, np.arange(len(similarity.collection.labels))
    likeness = _likeness(similarity.tally)
    own = likeness[everyone, labels]
    likeness[everyone, labels] = -np.inf
    closer, margins = likeness.argmax(axis=1), likeness.max(axis=1) - own
    suspects = np.argsort(-margins, kind="stable")[:_MISLABELLED_IMAGES].tolist()
    return Findings(
        _confusable(similarity, workers),
        _misplaced(similarity),
        [Mislabelled(k, int(closer[k]), float(margins[k])) for k in suspects if margins[k] > 0],
        near_duplicates(similarity, workers, progress),
        np.lexsort((-own, labels)),
        float(np.mean(margins < 0)),
    )


def _likeness(tally: Tally) -> Array:
    """(N, C): each image's extent along each class's direction from the mean of the classes."""
    likeness = tally.profiles - tally.paper.mean(axis=0, dtype=np.float32)
    likeness -= likeness.mean(axis=1, keepdims=True)
    # Without this, the most uniform classes would attract every image.
    likeness /= np.sqrt(np.diagonal(double_centred(tally.paper)).clip(1e-12))
    return likeness


def _confusable(similarity: ClassSimilarity, workers: Workers) -> list[Confusable]:
    values = upper(similarity.matrix)
    # With few classes, the lower half of the pairs is not worth calling alike.
    best = np.argsort(-values, kind="stable")[: min(_CONFUSABLE_PAIRS, (len(values) + 1) // 2)]
    pairs = np.transpose(np.triu_indices(len(similarity.classes), 1))[best].tolist()
    images = [_most_alike_images(similarity, i, j) for i, j in pairs]
    paths = [
        [similarity.collection.paths[k].absolute() for k in pair] for pair in images[:_DRAWN_PAIRS]
    ]
    counted_by = similarity.measure if isinstance(similarity.measure, Associations) else None
    drawn = map_tasks(partial(matched_pair, counted_by), paths, workers)
    matched = [*drawn, *[None] * (len(pairs) - len(paths))]
    return [
        Confusable((i, j), float(similarity.matrix[i, j]), pair, matches)
        for (i, j), pair, matches in zip(pairs, images, matched, strict=True)
    ]


def _most_alike_images(similarity: ClassSimilarity, first: int, second: int) -> tuple[int, int]:
    def most_like(own: int, other: int) -> Array:
        rows = similarity.collection.rows(own)
        ranked = np.argsort(-similarity.tally.profiles[rows, other], kind="stable")
        return rows[ranked[:_SEARCHED_PER_CLASS]]

    rows, columns = most_like(first, second), most_like(second, first)
    pictures, values = similarity.labelling.pictures, similarity.comparison.between(rows, columns)
    values = np.where(pictures[rows, None] == pictures[columns], -np.inf, values)
    row, column = np.unravel_index(values.argmax(), values.shape)
    return int(rows[row]), int(columns[column])


def _misplaced(similarity: ClassSimilarity) -> list[Misplaced]:
    if similarity.agreement is None:
        return []
    level, known = similarity.agreement.levels[-1], similarity.referenced
    everyone, sizes = np.arange(len(known)), np.bincount(level.members)
    summing = membership(level.members)

    def own_and_others(matrix: Array) -> tuple[Array, Array]:
        block = matrix[known][:, known]
        np.fill_diagonal(block, 0)
        sums = summing @ block
        own = sums[level.members, everyone] / np.maximum(sizes[level.members] - 1, 1)
        sums[level.members, everyone] = -np.inf
        return own, sums / sizes[:, None]

    own, others = own_and_others(similarity.matrix)
    resampled = map(own_and_others, similarity.resampled())
    support = np.mean([others.max(axis=0) > own for own, others in resampled], axis=0)
    margins, found = others.max(axis=0) - own, []
    for at in np.argsort(-margins, kind="stable"):
        if margins[at] > 0 and sizes[level.members[at]] > 1:
            closer = others[:, at].argmax()
            candidates = known[level.members == closer]
            nearest = candidates[similarity.matrix[known[at], candidates].argmax()]
            names = level.names[level.members[at]], level.names[closer]
            found.append(Misplaced(int(known[at]), *names, int(nearest), support[at]))
    return found
