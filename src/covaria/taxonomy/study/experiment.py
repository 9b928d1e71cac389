"""Hemery's comparison of descriptors: which one sees a collection's classes and categories?"""

from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from covaria.arrays import Array
from covaria.defaults import PAPER_DETECTOR
from covaria.errors import look_up, require, require_count
from covaria.extraction.options import Extraction
from covaria.extraction.resolver import DescriptorLike, DetectorLike, as_descriptor
from covaria.files.writing import PathLike
from covaria.imaging.reading import read_grey
from covaria.runtime.cache import CacheLike, as_cache
from covaria.runtime.progress import Progress, silent
from covaria.runtime.tasks import Workers
from covaria.sources.labels import ClassIndex, listed
from covaria.sources.names import NamesLike
from covaria.taxonomy.collection import Collection, Source, read_collection
from covaria.taxonomy.measures.associations import Associations, at_unit_length, description_of
from covaria.taxonomy.measures.estimate import announce_time, seconds_a_pair
from covaria.taxonomy.measures.registry import as_measure
from covaria.taxonomy.measuring import compared
from covaria.taxonomy.reference import Reference, ReferenceLike, read_reference
from covaria.taxonomy.similarity import ClassSimilarity, fit_reference
from covaria.taxonomy.study.results import FEWEST_CATEGORIES, Study
from covaria.taxonomy.survey import Survey, survey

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
    detector: DetectorLike = PAPER_DETECTOR,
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
        descriptors: Anything that `describe` takes, each with a name of its own. A plain
            name stands for the classic form, such as "classic:sift"; an object is taken as it is.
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
    options = {"detector": detector, "max_features": max_features, "ratio": ratio}
    for descriptor in given:
        measure = as_measure("associations", as_published=True, descriptor=descriptor, **options)
        assert isinstance(measure, Associations)
        name = as_descriptor(measure.descriptor).name
        require(name not in measures, f"the descriptor {name} is listed twice")
        measures[name] = measure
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

    with_copies = _with_copies(collection, found)

    def compare(name: str, images: Survey[list[Array]]) -> ClassSimilarity:
        column = list(measures).index(name)
        own = [None if each is None else each[column] for each in images.all_descriptions]
        one_descriptor = Survey(images.collection, own, images.sketches, images.originals)
        stage = partial(_named_stage, progress, name)
        similarity = compared(one_descriptor, measures[name], seed, workers, stage, store)
        return replace(similarity, reference=categories, keep_copies=keep_copies)

    similarities, under_paper, seconds = {}, {}, {}
    for column, name in enumerate(measures):
        similarities[name] = compare(name, found)
        paper = similarities[name] if with_copies is found else compare(name, with_copies)
        under_paper[name] = replace(paper, protocol="paper", keep_copies=True)
        seconds[name] = seconds_a_pair([each[column] for each in found.descriptions], ratio)
    region_counts = [len(by_descriptor[0]) for by_descriptor in found.descriptions]
    return Study(similarities, seconds, float(np.mean(region_counts)), leave_out, under_paper)


def _with_copies(collection: Collection, found: Survey[list[Array]]) -> Survey[list[Array]]:
    """The survey as the paper's protocol has it, in which copies count as different images."""
    if len(set(found.copy_groups)) == len(collection.used):
        return found
    used = collection.used.tolist()
    unreadable = {at: "unreadable" for at in used if found.all_descriptions[at] is None}
    return Survey(collection.skipping(unreadable), found.all_descriptions, found.sketches, None)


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
    descriptors = [extraction.descriptor for extraction in extractions]
    by_image = (extractions[0].features_by_each(descriptors, image) for image in images)
    return [[description_of(at_unit_length(features)) for features in each] for each in by_image]


def _named_stage(progress: Progress, name: str, stage: str, done: int, total: int) -> None:
    progress(f"Matching {name}", done, total)
