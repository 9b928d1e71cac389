"""What is wrong with single images: their labels, and their duplicates."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from covaria.runtime.progress import Progress, silent
from covaria.runtime.tasks import Workers
from covaria.taxonomy.audit.pairs import NearDuplicate, near_duplicates
from covaria.taxonomy.collection import Collection
from covaria.taxonomy.similarity import ClassSimilarity


@dataclass(frozen=True)
class Mislabelled:
    """An image that is more like another class than like its own, by `margin`."""

    image: int
    closer_label: int
    margin: float


@dataclass(frozen=True, eq=False, repr=False)
class Audit:
    """Each list has its clearest case first. Images and classes are positions in the collection."""

    mislabelled: list[Mislabelled]
    near_duplicates: list[NearDuplicate]

    def summary(self, collection: Collection) -> dict[str, Any]:
        """Return its part of summary.json."""

        def file(image: int) -> str:
            return collection.named(collection.examples[image])

        return {
            "mislabelled": [
                {
                    "file": file(case.image),
                    "class": collection.classes[collection.labels[case.image]],
                    "closer_class": collection.classes[case.closer_label],
                    "margin": case.margin,
                }
                for case in self.mislabelled
            ],
            "near_duplicates": [
                {
                    "files": [file(image) for image in case.images],
                    "verified_matches": len(case.matched.first) if case.matched else None,
                }
                for case in self.near_duplicates
            ],
        }

    def __repr__(self) -> str:
        duplicates = f"{len(self.near_duplicates):,} near-duplicates"
        return f"Audit({len(self.mislabelled):,} mislabelled images, {duplicates})"


def audit(similarity: ClassSimilarity, workers: Workers = 1, progress: Progress = silent) -> Audit:
    """Return the wrong labels and the duplicates. Some images are read again."""
    return Audit(_mislabelled(similarity), near_duplicates(similarity, workers, progress))


def _mislabelled(similarity: ClassSimilarity) -> list[Mislabelled]:
    """The images nearest another class, and more like it than a tenth of its own images are."""
    if not similarity.classes_differ:
        return []
    nearest, collection = similarity.nearest_classes, similarity.collection
    by_class = np.split(nearest.own, collection.sizes.cumsum()[:-1])
    typical = np.array([np.quantile(likeness, 0.1) for likeness in by_class])
    is_suspect = (nearest.margins > 0) & (nearest.own + nearest.margins >= typical[nearest.other])
    ranked = np.argsort(-nearest.margins, kind="stable")
    return [
        Mislabelled(image, int(nearest.other[image]), float(nearest.margins[image]))
        for image in ranked[is_suspect[ranked]].tolist()
    ]
