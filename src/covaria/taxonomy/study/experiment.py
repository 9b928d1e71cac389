"""Hemery's comparison of descriptors: which one sees a collection's classes and categories?"""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.defaults import DEFAULT_DETECTOR
from covaria.errors import look_up, require, require_count
from covaria.extraction.resolver import DescriptorLike, DetectorLike, as_descriptor
from covaria.extraction.stages import describe_each, detect
from covaria.files.replacing import text_kind
from covaria.files.tables import write_table
from covaria.files.writing import PathLike, whole_file
from covaria.imaging.reading import read_grey
from covaria.imaging.scene import Scene
from covaria.runtime.cache import CacheLike, as_cache
from covaria.runtime.progress import Progress, silent
from covaria.runtime.tasks import Workers
from covaria.sources.labels import ClassIndex, listed
from covaria.sources.names import NamesLike
from covaria.taxonomy.collection import Collection, Source, read_collection
from covaria.taxonomy.measures.associations import Associations, at_unit_length, description_of
from covaria.taxonomy.measures.estimate import announce_time, seconds_a_pair
from covaria.taxonomy.reference import Reference, ReferenceLike, read_reference
from covaria.taxonomy.similarity import ClassSimilarity, fit_reference
from covaria.taxonomy.statistics.labelling import Labelling
from covaria.taxonomy.statistics.scores import Separation
from covaria.taxonomy.survey import survey

PAPER_DESCRIPTORS = ("cf", "jla", "koen", "sc", "sift", "pca", "gloh", "cc")


_PAPER_IMAGES_A_CLASS = 20
_PAPER_LEFT_OUT = "Household"


class Scores(NamedTuple):
    """One descriptor's figures under one protocol: the paper's Tables 2 to 5.

    The last three are empty or None without categories, the last with fewer than three.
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
    """

    similarities: dict[str, ClassSimilarity]
    seconds_a_pair: dict[str, float]
    regions: float
    asked_left_out: str | None = None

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
        each = [_each_category(similarity) for similarity in self.similarities.values()]
        if len(each[0]) < 3:
            return None
        if self.asked_left_out in each[0]:
            return self.asked_left_out
        means = np.mean([[scores.auc for scores in one.values()] for one in each], axis=0)
        return list(each[0])[np.nan_to_num(means, nan=np.inf).argmin()]

    @cached_property
    def scores(self) -> dict[str, dict[str, Scores]]:
        """By descriptor, then by protocol: "paper" and "corrected"."""
        return {
            name: {"paper": self._scores(own.under("paper")), "corrected": self._scores(own)}
            for name, own in self.similarities.items()
        }

    def _scores(self, similarity: ClassSimilarity) -> Scores:
        without, reference = None, similarity.reference
        if reference and self.left_out:
            names, members = reference.categories(reference.depth)
            kept = np.array(reference.classes, object)[members != names.index(self.left_out)]
            without = replace(similarity, reference=reference.restricted(kept)).categories
        each = _each_category(similarity)
        return Scores(similarity.objects, each, similarity.categories, without)

    def write_csv(self, path: PathLike) -> None:
        """Write every figure as one row: table, descriptor, protocol, category, measure, value."""
        header = ["table", "descriptor", "protocol", "category", "measure", "value"]
        with whole_file(path, text_kind("a table of the study", ",".join(header))) as draft:
            write_table(draft, [header, *self._rows()])

    def _rows(self) -> Iterator[list[object]]:
        for name, by_protocol in self.scores.items():
            for protocol, scores in by_protocol.items():
                tables = [
                    ("objects", "", scores.objects),
                    *(("each_category", *item) for item in scores.each_category.items()),
                    ("categories", "", scores.categories),
                    ("categories_without", self.left_out, scores.categories_without_one),
                ]
                for table, category, figures in tables:
                    for measure, value in vars(figures).items() if figures else ():
                        if not np.isnan(value):
                            yield [table, name, protocol, category, measure, value]
            seconds = self.seconds_a_pair[name]
            yield ["time", name, "", "", "seconds_two_images", seconds]
            yield ["time", name, "", "", "seconds_two_objects", seconds * self.pairs_of_two_objects]

    def __repr__(self) -> str:
        return f"Study({', '.join(self.similarities)}; {len(self.first.collection.paths)} images)"


def descriptor_study(
    folder: Source,
    reference: "ReferenceLike | None" = None,
    descriptors: Iterable[DescriptorLike] = PAPER_DESCRIPTORS,
    *,
    labels: Any = None,
    split: str | None = None,
    per_class: int | None = None,
    names: "NamesLike | None" = None,
    detector: DetectorLike = DEFAULT_DETECTOR,
    max_features: int = 150,
    ratio: float = 0.7,
    leave_out: str | None = None,
    keep_copies: bool = False,
    seed: int = 0,
    workers: Workers = 1,
    progress: Progress = silent,
    cache: CacheLike = False,
) -> Study:
    """Score descriptors as Hemery et al. 2009 did, and under the corrected protocol.

    Args:
        folder, labels, split, per_class, names: The labelled images, as in `read_collection`.
        reference, keep_copies, seed, workers, progress, cache: As in `class_similarity`.
        descriptors: Anything that `describe` takes, each with a name of its own.
        detector, max_features, ratio: As in `Associations`. All descriptors share the regions.
        leave_out: The category that Table 5 leaves out. By default the weakest, or, for the
            paper's reference, the paper's choice.
    """
    given = [descriptors] if isinstance(descriptors, str) else list(descriptors)
    measures = [Associations(detector, as_descriptor(one), max_features, ratio) for one in given]
    titles = [as_descriptor(measure.descriptor).name for measure in measures]
    require(titles, "choose at least one descriptor")
    for name in titles:
        require(titles.count(name) == 1, f"the descriptor {name} is listed twice")
    require_count("seed", seed, 0)
    collection = read_collection(folder, labels, split=split, per_class=per_class, names=names)
    categories = fit_reference(collection, reference)
    leave_out = _checked_left_out(leave_out, categories)
    describe, store = partial(_describe, measures), as_cache(cache)
    announce_time(collection.files_or_examples, read_grey, describe, ratio, workers, store)
    found = survey(
        collection,
        read_grey,
        describe,
        keep_copies=keep_copies,
        other_splits=False,
        workers=workers,
        progress=progress,
        cache=store,
    )
    labelling = Labelling(found.collection.labels, found.pictures, seed)
    similarities, seconds = {}, {}
    for column, (name, measure) in enumerate(zip(titles, measures, strict=True)):
        counts = measure.compare([each[column] for each in found.descriptions], labelling.labels)
        sums = counts.class_sums(labelling, workers, partial(_named_stage, progress, name), store)
        similarities[name] = ClassSimilarity(
            found.collection, counts, labelling, sums, measure, "corrected", categories, keep_copies
        )
        seconds[name] = seconds_a_pair(counts.descriptors, ratio)
    regions = float(np.mean([len(each[0]) for each in found.descriptions]))
    return Study(similarities, seconds, regions, leave_out)


def paper_subset(folder: PathLike) -> Collection:
    """Of Caltech-256, the paper's 50 classes and the first 20 images of each."""
    collection, wanted = read_collection(folder), read_reference("hemery").classes
    index, sizes = ClassIndex(collection.classes), collection.sizes
    positions = {name: index.find(name) for name in wanted}
    short = [n for n, at in positions.items() if at is None or sizes[at] < _PAPER_IMAGES_A_CLASS]
    require(
        not short,
        f"the paper's subset needs Caltech-256; {folder} lacks {_PAPER_IMAGES_A_CLASS} images "
        f"of {listed(short)}",
    )
    return replace(collection.subset(wanted, _PAPER_IMAGES_A_CLASS), skipped=())


def _checked_left_out(name: str | None, reference: Reference | None) -> str | None:
    if name is None:
        return _PAPER_LEFT_OUT if reference and reference.published else None
    known = reference.categories(reference.depth)[0] if reference else []
    require(len(known) >= 3, "leaving a category out needs a reference with at least three")
    # The last part of a path will do where only one category ends in it.
    ending = [full for full in known if full.casefold().split("/")[-1] == name.casefold()]
    if name not in known and len(ending) == 1:
        return ending[0]
    return look_up("category", name, {full: full for full in known})


def _describe(measures: list[Associations], images: list[Array]) -> list[list[Array]]:
    """For each image, each measure's descriptors of the same regions."""
    shared, methods = measures[0], [measure.descriptor for measure in measures]
    described = []
    for scene in map(Scene, images):
        regions = detect(scene, shared.detector, max_features=shared.max_features)
        each = describe_each(scene, regions, methods)
        described.append([description_of(at_unit_length(features)) for features in each])
    return described


def _each_category(similarity: ClassSimilarity) -> dict[str, Separation]:
    return similarity.agreement.levels[-1].each if similarity.agreement else {}


def _named_stage(progress: Progress, name: str, stage: str, done: int, total: int) -> None:
    progress(f"Matching {name}", done, total)
