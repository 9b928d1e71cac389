"""The figures of a descriptor study: the paper's Tables 2 to 6."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from covaria.files.replacing import text_kind
from covaria.files.tables import write_table
from covaria.files.writing import PathLike, whole_file
from covaria.taxonomy.similarity import ClassSimilarity
from covaria.taxonomy.statistics.scores import Separation

FEWEST_CATEGORIES = 3
"""Table 5 leaves one category out, and needs two others to compare."""

_HEADER = ("table", "descriptor", "protocol", "category", "measure", "value")


class Scores(NamedTuple):
    """One descriptor's figures under one protocol.

    Attributes:
        objects: Table 2: whether images of one class are more alike than others.
        each_category: Table 3, by category. Empty without categories.
        categories: Table 4: whether classes of one category are more alike. None without any.
        categories_without_one: Table 5: the same without `Study.left_out`, or None.
    """

    objects: Separation
    each_category: dict[str, Separation]
    categories: Separation | None
    categories_without_one: Separation | None


@dataclass(frozen=True, eq=False, repr=False)
class Study:
    """The result of `descriptor_study`. Each dictionary has one entry for each descriptor.

    Attributes:
        similarities: Each descriptor's `ClassSimilarity`, under the corrected protocol.
        seconds_a_pair: The time to count two images' associations, on one thread: Table 6.
        regions: The mean number of regions in an image.
        asked_left_out: The category that Table 5 must leave out, or None for the weakest.
        under_paper: The same as `similarities` under the paper's protocol, which keeps copies.
    """

    similarities: dict[str, ClassSimilarity]
    seconds_a_pair: dict[str, float]
    regions: float
    asked_left_out: str | None
    under_paper: dict[str, ClassSimilarity]

    @property
    def first(self) -> ClassSimilarity:
        """The first descriptor's result. Its collection and reference are those of all."""
        return next(iter(self.similarities.values()))

    @property
    def pairs_of_two_objects(self) -> float:
        """How many pairs of images two classes of the mean size have."""
        return float(self.first.collection.sizes.mean() ** 2)

    @cached_property
    def left_out(self) -> str | None:
        """The category that Table 5 leaves out. The weakest has the lowest mean corrected AUC."""
        names = list(_each_category(self.first))
        if len(names) < FEWEST_CATEGORIES:
            return None
        if self.asked_left_out in names:
            return self.asked_left_out
        by_descriptor = map(_each_category, self.similarities.values())
        aucs = [[categories[name].auc for name in names] for categories in by_descriptor]
        # A category of one class has no AUC, and is never the weakest.
        mean_aucs = np.nan_to_num(np.mean(aucs, axis=0), nan=np.inf)
        return names[mean_aucs.argmin()]

    @cached_property
    def scores(self) -> dict[str, dict[str, Scores]]:
        """By descriptor, then by protocol: "paper" and "corrected"."""
        return {
            name: {
                "paper": self._scores(self.under_paper[name]),
                "corrected": self._scores(corrected),
            }
            for name, corrected in self.similarities.items()
        }

    def _scores(self, similarity: ClassSimilarity) -> Scores:
        without_one, reference = None, similarity.reference
        if reference and self.left_out:
            names, category_of_class = reference.categories(reference.depth)
            stays = category_of_class != names.index(self.left_out)
            smaller = reference.restricted(np.array(reference.classes, object)[stays])
            without_one = replace(similarity, reference=smaller).categories
        return Scores(
            similarity.objects, _each_category(similarity), similarity.categories, without_one
        )

    def write_csv(self, path: PathLike) -> None:
        """Write every figure as one row: table, descriptor, protocol, category, measure, value."""
        with whole_file(path, text_kind("a table of the study", ",".join(_HEADER))) as draft:
            write_table(draft, [_HEADER, *self._rows()])

    def _rows(self) -> Iterator[list[object]]:
        for descriptor, by_protocol in self.scores.items():
            for protocol, scores in by_protocol.items():
                for table, category, separation in self._tables(scores):
                    for measure, value in vars(separation).items():
                        if not np.isnan(value):
                            yield [table, descriptor, protocol, category, measure, value]
            two_images = self.seconds_a_pair[descriptor]
            two_objects = two_images * self.pairs_of_two_objects
            yield ["time", descriptor, "", "", "seconds_two_images", two_images]
            yield ["time", descriptor, "", "", "seconds_two_objects", two_objects]

    def _tables(self, scores: Scores) -> Iterator[tuple[str, str | None, Separation]]:
        """Each table's name, the category that it is about, and its figures."""
        yield "objects", "", scores.objects
        for category, separation in scores.each_category.items():
            yield "each_category", category, separation
        if scores.categories:
            yield "categories", "", scores.categories
        if scores.categories_without_one:
            yield "categories_without", self.left_out, scores.categories_without_one

    def __repr__(self) -> str:
        aucs = (f"{name} {one.objects.auc:.2f}" for name, one in self.similarities.items())
        return f"Study({len(self.first.collection.paths):,} images; AUC of {', '.join(aucs)})"


def _each_category(similarity: ClassSimilarity) -> dict[str, Separation]:
    return similarity.agreement.levels[-1].each if similarity.agreement else {}
