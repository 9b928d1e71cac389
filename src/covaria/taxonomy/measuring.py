"""From a labelled collection to its `ClassSimilarity`."""

from dataclasses import replace
from typing import Any

from covaria.errors import look_up, require_count
from covaria.runtime.cache import Cache, CacheLike, as_cache
from covaria.runtime.precompiling import expect
from covaria.runtime.progress import Progress, silent
from covaria.runtime.tasks import Workers
from covaria.taxonomy.audit.evidence import Evidence, held_out_comparison, held_out_positions
from covaria.taxonomy.collection import Source, read_collection
from covaria.taxonomy.measures.base import Measure
from covaria.taxonomy.measures.registry import as_measure, prepared
from covaria.taxonomy.reference import ReferenceLike
from covaria.taxonomy.similarity import SELF_PAIRS, ClassSimilarity, fit_reference
from covaria.taxonomy.statistics.labelling import Labelling
from covaria.taxonomy.survey import Survey, survey


def class_similarity(
    folder: Source,
    measure: str | Measure | None = None,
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
        measure: "learned", "pooled", "associations", or an object that carries its options. By
            default "learned" or, with a warning, "pooled" if its weights cannot be had.
        reference: Categories to score against; see `read_reference`. Nested class folders are
            their own reference. It never influences the similarities.
        protocol: "corrected" never compares an image with itself or a copy. "paper" does,
            and gives "associations" the classic detector and descriptors.
        keep_copies: Treat copies of one picture as different images.
        seed: For the permutations and the bootstrap.
        workers: A number of threads, or an executor. The result does not depend on it.
        progress: Called with a stage's name, its finished steps and its total.
        cache: True for the user's cache, a folder, or a `Cache`: results kept between runs.
        options: The named measure's options, such as `ratio` or `model`.

    Returns:
        The `ClassSimilarity`, with the matrix, the tree and the scores.

    Example:
        >>> from covaria.taxonomy import write_demo_collection
        >>> write_demo_collection("classes", views=2)
        >>> class_similarity("classes", "pooled").matrix.shape
        (17, 17)
    """
    is_paper = look_up("protocol", protocol, SELF_PAIRS)
    method = as_measure(measure, as_published=is_paper, **options)
    keep_copies = is_paper or keep_copies
    require_count("seed", seed, 0)
    collection = read_collection(
        folder, labels, split=split, per_class=per_class, names=names, progress=progress
    )
    categories = fit_reference(collection, reference)
    store = as_cache(cache)
    expect("survey", "audit")
    method, fallback = prepared(method, may_fall_back=measure is None and not options)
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
    similarity = compared(found, method, seed, workers, progress, store)
    return replace(
        similarity,
        protocol=protocol,
        reference=categories,
        keep_copies=keep_copies,
        fallback=fallback,
    )


def compared(
    found: Survey[Any],
    measure: Measure,
    seed: int,
    workers: Workers,
    progress: Progress,
    cache: Cache | None,
) -> ClassSimilarity:
    """Return the similarity of a survey's classes, with no reference."""
    comparison = measure.compare(found.descriptions, found.collection.labels)
    labelling = Labelling(found.collection.labels, found.copy_groups, seed)
    class_sums = comparison.class_sums(labelling, workers, progress, cache)
    is_described = [description is not None for description in found.all_descriptions]
    held_out = held_out_positions(found.collection, is_described)
    descriptions = [found.all_descriptions[at] for at in held_out]
    others = held_out_comparison(measure, comparison, found.descriptions, descriptions)
    evidence = Evidence(found.sketches, found.originals, held_out, others)
    return ClassSimilarity(
        found.collection, comparison, labelling, class_sums, measure, evidence=evidence
    )
