"""Hemery's comparison of descriptors: which one sees a collection's classes and categories?"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from covaria.arrays import Array
from covaria.defaults import DEFAULT_DETECTOR
from covaria.errors import look_up, require, require_count
from covaria.extraction.options import Extraction
from covaria.extraction.resolver import DescriptorLike, DetectorLike, as_descriptor
from covaria.extraction.stages import describe_each, detect
from covaria.files.writing import PathLike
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
from covaria.taxonomy.study.results import FEWEST_CATEGORIES, Study
from covaria.taxonomy.survey import survey

PAPER_DESCRIPTORS = ("cf", "jla", "koen", "sc", "sift", "pca", "gloh", "cc")

_PAPER_IMAGES_A_CLASS = 20
_PAPER_LEFT_OUT = "Household"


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
    max_features: int = Associations.max_features,
    ratio: float = Associations.ratio,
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

    Returns:
        A `Study`, whose `scores[descriptor][protocol]` hold the paper's tables.

    Example:
        >>> from covaria.taxonomy import write_demo_collection
        >>> write_demo_collection("classes", views=2)
        >>> study = descriptor_study("classes/coffee", descriptors=["sift"])
        >>> study.scores["sift"]["corrected"].objects.auc > 0.5
        True
    """
    measures: dict[str, Associations] = {}
    given = [descriptors] if isinstance(descriptors, str) else descriptors
    for descriptor in map(as_descriptor, given):
        require(
            descriptor.name not in measures, f"the descriptor {descriptor.name} is listed twice"
        )
        measures[descriptor.name] = Associations(detector, descriptor, max_features, ratio)
    require(measures, "choose at least one descriptor")
    require_count("seed", seed, 0)
    collection = read_collection(
        folder, labels, split=split, per_class=per_class, names=names, progress=progress
    )
    categories = fit_reference(collection, reference)
    leave_out = _checked_left_out(leave_out, categories)

    describe = partial(_describe, [measure.extraction() for measure in measures.values()])
    store = as_cache(cache)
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
    for column, (name, measure) in enumerate(measures.items()):
        descriptions = [by_descriptor[column] for by_descriptor in found.descriptions]
        counts = measure.compare(descriptions, labelling.labels)
        sums = counts.class_sums(labelling, workers, partial(_named_stage, progress, name), store)
        similarities[name] = ClassSimilarity(
            found.collection, counts, labelling, sums, measure, "corrected", categories, keep_copies
        )
        seconds[name] = seconds_a_pair(counts.descriptors, ratio)
    region_counts = [len(by_descriptor[0]) for by_descriptor in found.descriptions]
    return Study(similarities, seconds, float(np.mean(region_counts)), leave_out)


def paper_subset(folder: PathLike) -> Collection:
    """Choose the images of the paper's experiment from Caltech-256's folder or archive.

    Returns:
        A `Collection` of the paper's 50 classes, with the first 20 images of each.
    """
    collection = read_collection(folder)
    wanted = read_reference("hemery").classes
    index = ClassIndex(collection.classes)

    def size_of(name: str) -> int:
        label = index.find(name)
        return 0 if label is None else collection.sizes[label]

    short = [name for name in wanted if size_of(name) < _PAPER_IMAGES_A_CLASS]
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
    enough = len(known) >= FEWEST_CATEGORIES
    require(enough, "leaving a category out needs a reference with at least three")
    # The last part of a path will do where only one category ends in it.
    ending = [full for full in known if full.casefold().split("/")[-1] == name.casefold()]
    if name not in known and len(ending) == 1:
        return ending[0]
    return look_up("category", name, {full: full for full in known})


def _describe(extractions: list[Extraction], images: list[Array]) -> list[list[Array]]:
    """For each image, one array for each record. The records differ only in their descriptors."""
    shared = extractions[0]
    descriptors = [extraction.descriptor for extraction in extractions]
    described = []
    for scene in map(Scene, images):
        regions = detect(scene, shared.detector, max_features=shared.max_features)
        by_descriptor = describe_each(scene, regions, descriptors)
        described.append([description_of(at_unit_length(features)) for features in by_descriptor])
    return described


def _named_stage(progress: Progress, name: str, stage: str, done: int, total: int) -> None:
    progress(f"Matching {name}", done, total)
