"""What is wrong with single images: their labels, their duplicates, and leaks between splits."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.runtime.progress import Progress, silent
from covaria.runtime.tasks import Workers
from covaria.sources.splits import role_of
from covaria.taxonomy.audit.copies import find_originals
from covaria.taxonomy.audit.duplicates import Duplicate, find_duplicates
from covaria.taxonomy.audit.evidence import image_vectors, read_sketches
from covaria.taxonomy.audit.labels import FLAGGED_ABOVE, judge_labels
from covaria.taxonomy.collection import Collection

if TYPE_CHECKING:
    import pandas as pd

    from covaria.taxonomy.similarity import ClassSimilarity

_IMAGE_COLUMNS = "path split label suggested_label suspicion mislabelled duplicate_group skipped"
_BOX_COLUMNS = "left top right bottom"
_DUPLICATE_COLUMNS = "a b kind matches leak conflict"


class Leak(NamedTuple):
    """Of a split's `images`, how many are `leaked`: they also occur in training."""

    split: str
    leaked: int
    images: int

    def __str__(self) -> str:
        verb = "occurs" if self.leaked == 1 else "occur"
        return f"{self.leaked:,} of {self.images:,} {self.split} images also {verb} in training"


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """The verdict on each of the M examples of `collection.everything`, of every split.

    Attributes:
        suspicion: (M,). The chance that the label is wrong, or NaN for a skipped example.
        suggested: The name of each one's likeliest class, or None for a skipped example.
        groups: (M,). The same number from 1 for the images of one picture, or else 0.
        duplicates: The pairs within those groups, with leaks first and conflicts next.
        saw_images: False if there were only vectors, so that only equal ones are duplicates.
    """

    collection: Collection
    suspicion: Array
    suggested: list[str | None]
    groups: Array
    duplicates: list[Duplicate]
    saw_images: bool

    @cached_property
    def ranking(self) -> Array:
        """(M,): all examples, the most suspect first and the skipped ones last."""
        return np.argsort(-self.suspicion, kind="stable")

    @property
    def flagged(self) -> Array:
        """The examples whose label is more likely wrong than right, the most suspect first."""
        return self.ranking[: np.count_nonzero(self.suspicion > FLAGGED_ABOVE)]

    @property
    def estimated_wrong(self) -> int:
        """How many labels are wrong, flagged or not."""
        return round(np.nansum(self.suspicion))

    @cached_property
    def leaks(self) -> list[Leak]:
        """For each test or validation split, how many of its images also occur in training."""
        splits = [example.split for example in self.collection.everything]
        sizes = Counter(filter(None, splits))
        training = {name for name in sizes if role_of(name) == "train"}
        training = training or set(self.collection.reading.used_splits)
        in_training = np.unique(self.groups[[name in training for name in splits]])
        is_leaked = (self.groups > 0) & np.isin(self.groups, in_training)
        leaked = Counter(splits[at] for at in np.flatnonzero(is_leaked))
        held_out = [
            name for name in sizes if name not in training and role_of(name) != "unlabelled"
        ]
        held_out.sort(key=lambda name: role_of(name) != "test")
        return [Leak(name, leaked[name], sizes[name]) for name in held_out]

    @property
    def redundant(self) -> int:
        """How many images repeat another: all but one of each group."""
        return int(np.count_nonzero(self.groups) - self.groups.max())

    def image_rows(self) -> Iterator[list[Any]]:
        """Yield the header and the rows of images.csv, in the order of `ranking`."""
        collection = self.collection
        box_titles = _BOX_COLUMNS.split() if any(one.box for one in collection.everything) else []
        yield _IMAGE_COLUMNS.split() + box_titles
        for at in self.ranking.tolist():
            example, suspicion = collection.everything[at], float(self.suspicion[at])
            yield [
                collection.shown(example.path),
                example.split,
                example.label,
                self.suggested[at],
                suspicion,
                suspicion > FLAGGED_ABOVE,
                int(self.groups[at]) or None,
                collection.reasons.get(at),
                *(example.box or [None] * 4)[: len(box_titles)],
            ]

    def duplicate_rows(self) -> Iterator[list[Any]]:
        """Yield the header and the rows of duplicates.csv."""
        yield list(_DUPLICATE_COLUMNS.split())
        for pair in self.duplicates:
            names = self._named(pair.a), self._named(pair.b)
            yield [*names, pair.kind, pair.matches, pair.leak, pair.conflict]

    def images_frame(self) -> "pd.DataFrame":
        """Return images.csv as a DataFrame, indexed by position in `collection.everything`."""
        return _frame(self.image_rows(), "duplicate_group").set_index(self.ranking)

    def duplicates_frame(self) -> "pd.DataFrame":
        """Return duplicates.csv as a DataFrame."""
        return _frame(self.duplicate_rows(), "matches")

    def figures(self) -> dict[str, Any]:
        """Return the counts with which summary.json begins."""
        return {
            "leaked_images": sum(leak.leaked for leak in self.leaks),
            "leaks": [leak._asdict() for leak in self.leaks],
            "duplicate_groups": int(self.groups.max()),
            "redundant_images": self.redundant,
            "conflicting_pairs": sum(pair.conflict for pair in self.duplicates),
            "flagged_labels": len(self.flagged),
            "estimated_wrong_labels": self.estimated_wrong,
        }

    def cases(self) -> dict[str, Any]:
        """Return the lists of summary.json."""
        return {
            "mislabelled": [
                {
                    "file": self._named(at),
                    "class": self.collection.everything[at].label,
                    "closer_class": self.suggested[at],
                    "suspicion": float(self.suspicion[at]),
                }
                for at in self.flagged
            ],
            "near_duplicates": [
                {
                    "files": [self._named(pair.a), self._named(pair.b)],
                    "verified_matches": pair.matches,
                }
                for pair in self.duplicates
            ],
        }

    def _named(self, position: int) -> str:
        return self.collection.named(self.collection.everything[position])

    def __repr__(self) -> str:
        leaked = f", {sum(leak.leaked for leak in self.leaks):,} leaked" if self.leaks else ""
        counts = f"{len(self.flagged):,} mislabelled, {self.redundant:,} duplicates{leaked}"
        return f"Audit({len(self.groups):,} images: {counts})"


def audit(
    similarity: "ClassSimilarity", workers: Workers = 1, progress: Progress = silent
) -> Audit:
    """Return the `Audit` of a run's collection. Likely duplicates are read again."""
    collection, evidence = similarity.collection, similarity.evidence
    sketches, originals = evidence.sketches, evidence.originals
    if sketches is None or originals is None:
        if sketches is None:
            sketches = read_sketches(collection.everything, workers, progress)
        known = np.arange(len(collection.everything)) if originals is None else originals
        distinct = {at: one for at, one in sketches.items() if known[at] == at}
        originals = find_originals(collection, distinct, workers, progress)[known]
    groups, duplicates = find_duplicates(collection, sketches, originals, workers, progress)
    suspicion, suggested = _label_verdicts(similarity, groups, progress)
    return Audit(collection, suspicion, suggested, groups, duplicates, bool(sketches))


def _label_verdicts(
    similarity: "ClassSimilarity", groups: Array, progress: Progress
) -> tuple[Array, list[str | None]]:
    """`Audit.suspicion` and `Audit.suggested`."""
    everything = similarity.collection.everything
    positions = np.concatenate([similarity.collection.used, similarity.evidence.held_out])
    given = [everything[at].label for at in positions]
    names = list(dict.fromkeys(filter(None, given)))
    numbers: dict[str | None, int] = {name: number for number, name in enumerate(names)}
    labels = np.array([numbers.get(name, -1) for name in given])

    suspicion, best = np.full(len(everything), np.nan), labels
    suspicion[positions] = 0
    if similarity.classes_differ:  # Or else the labels say nothing of the images, right or wrong.
        vectors = image_vectors(similarity.comparison, similarity.tally, similarity.evidence)
        pictures = np.where(groups[positions], len(everything) + groups[positions], positions)
        suspicion[positions], best = judge_labels(vectors, labels, pictures, progress)
    suggested: list[str | None] = [None] * len(everything)
    for at, label in zip(positions.tolist(), best.tolist(), strict=True):
        suggested[at] = names[label] if label >= 0 else None
    return suspicion, suggested


def _frame(rows: Iterator[list[Any]], whole_numbers: str) -> "pd.DataFrame":
    import pandas as pd

    header, *body = rows
    return pd.DataFrame(body, columns=header).astype({whole_numbers: "Int64"})
