"""Run detectors and descriptors over sequences."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

from covaria.batch.images import decoded_key, room_for_images
from covaria.benchmark import methods
from covaria.benchmark.measures import descriptor_values, detector_values
from covaria.benchmark.protocols.hpatches import OVERSIZED
from covaria.benchmark.protocols.points import information_content
from covaria.benchmark.protocols.regions import repeatability
from covaria.benchmark.results import EVALUATIONS, Example, Results, Row, Settings, grouped, mean_of
from covaria.benchmark.sequences import Sequence, read_sequences
from covaria.defaults import DEFAULT_DETECTOR
from covaria.errors import CovariaError, require
from covaria.features import Features
from covaria.files.writing import PathLike
from covaria.imaging.reading import ImageLike
from covaria.imaging.scene import Scene
from covaria.runtime.cache import Cache, CacheLike, as_cache
from covaria.runtime.cached import cached_map
from covaria.runtime.keys import content_key, settings_key
from covaria.runtime.progress import Progress, silent, tracked
from covaria.runtime.tasks import Workers, map_tasks

OWN = "own"
"""The label of the descriptors that come with a detector's regions."""

# Enough images to keep many threads busy, and few enough to hold all their features.
_SEQUENCES_AT_ONCE = 4
_FULL_BUDGET = 0.8
_DESCRIPTOR_EVALUATIONS = {"matching", "recall", "hpatches"}


class _Found(NamedTuple):
    regions: Features
    ranked: bool
    described: dict[str, Features]


_View: TypeAlias = dict[str, _Found]
_Pair: TypeAlias = tuple[Sequence, int, _View, _View]


def evaluate(
    sequences: PathLike | Sequence | Iterable[Sequence],
    detectors: methods.Methods = DEFAULT_DETECTOR,
    descriptors: methods.Methods = (),
    *,
    protocol: str = "default",
    max_features: int | None = None,
    overlap_error: float = 0.4,
    descriptor_overlap_error: float = 0.5,
    evaluations: Iterable[str] = EVALUATIONS,
    workers: Workers = 1,
    progress: Progress = silent,
    cache: CacheLike = False,
) -> Results:
    """Score every detector, and every descriptor on every detector's regions.

    Each image is read once, each detector runs once on it, and all share its scale space.

    Args:
        sequences: An Oxford or HPatches folder, or `Sequence` objects.
        detectors: One, a list, or a dictionary from labels. Each is anything that `detect`
            takes, an OpenCV `Feature2D`, or `RegionFiles`. Descriptors that come with the
            regions are scored too, under the label "own".
        descriptors: Likewise: anything that `describe` takes, or an OpenCV `Feature2D`.
        protocol, max_features, overlap_error, descriptor_overlap_error, evaluations: As in
            `Settings`.
        workers: A number of threads, or an executor.
        progress: Called as pairs are finished.
        cache: True for the user's cache, a folder, or a `Cache`: results kept between runs.
    """
    chosen = (evaluations,) if isinstance(evaluations, str) else tuple(evaluations)
    settings = Settings(protocol, max_features, overlap_error, descriptor_overlap_error, chosen)
    finders = methods.labelled_detectors(detectors)
    describers = methods.labelled_descriptors(descriptors)
    require(finders, "choose at least one detector")
    require(OWN not in describers, f"the label {OWN!r} is kept for a detector's own descriptors")
    all_sequences = _checked_sequences(sequences, finders)
    describing = bool(_DESCRIPTOR_EVALUATIONS.intersection(chosen))
    extract = partial(_extract, finders, describers, settings.budget, describing)

    rows: list[Row] = []
    examples: list[Example] = []
    references: dict[str, list[Features]] = {label: [] for label in finders}
    total = sum(len(sequence.homographies) for sequence in all_sequences)
    scored = _scored_pairs(all_sequences, extract, settings, workers, as_cache(cache))
    for pair, pair_rows in tracked(scored, "Scoring pairs", total, progress):
        sequence, image, first, _ = pair
        rows += pair_rows
        for label in finders if image == 2 else ():
            references[label].append(first[label].regions)
        if sequence is all_sequences[0] and image == min(3, len(sequence.images)):
            examples += _examples(pair, settings)
    notes = list(_budget_notes(rows, settings.budget)) if settings.budget else []
    if set(chosen) <= _DESCRIPTOR_EVALUATIONS and not any(row.descriptor for row in rows):
        notes.append("The chosen evaluations need descriptors, and there are none.")
    if "information" in chosen:
        rows += _information_rows(all_sequences, references, protocol)
    if "hpatches" in chosen and {sequence.name for sequence in all_sequences} >= OVERSIZED:
        rows = [r for r in rows if r.measure != "matching_accuracy" or r.sequence not in OVERSIZED]
        notes.append("As published, matching accuracy leaves out eight large HPatches sequences.")
    return Results(settings, all_sequences, tuple(rows), tuple(examples), tuple(notes))


def _checked_sequences(given: Any, detectors: dict[str, Any]) -> tuple[Sequence, ...]:
    if isinstance(given, str | os.PathLike):
        given = read_sequences(given)
    sequences = (given,) if isinstance(given, Sequence) else tuple(given)
    valid = sequences and all(isinstance(sequence, Sequence) for sequence in sequences)
    require(valid, "sequences must be a folder, or one or more Sequence objects")
    name, uses = Counter(sequence.name for sequence in sequences).most_common(1)[0]
    require(uses == 1, f"two sequences are called {name}")
    for method in detectors.values():
        if isinstance(method, methods.RegionFiles):
            for sequence in sequences:
                for image in sequence.images:
                    method.beside(image)
    return sequences


def _scored_pairs(
    sequences: tuple[Sequence, ...],
    extract: partial[_View],
    settings: Settings,
    workers: Workers,
    cache: Cache | None,
) -> Iterator[tuple[_Pair, list[Row]]]:
    for start in range(0, len(sequences), _SEQUENCES_AT_ONCE):
        group = sequences[start : start + _SEQUENCES_AT_ONCE]
        views = iter(list(_views(extract, [i for s in group for i in s.images], workers, cache)))
        pairs: list[_Pair] = []
        for sequence in group:
            first, *others = islice(views, len(sequence.images))
            pairs += [(sequence, image, first, other) for image, other in enumerate(others, 2)]
        yield from zip(pairs, map_tasks(partial(_score, settings), pairs, workers), strict=True)


def _views(
    extract: partial[_View], images: list[ImageLike], workers: Workers, cache: Cache | None
) -> Iterator[_View]:
    key_of = partial(content_key, settings_key(extract) if cache else None)
    found = (Path(one).absolute() if isinstance(one, str | os.PathLike) else one for one in images)
    return cached_map(extract, found, partial(decoded_key, key_of), cache, workers)


def _extract(
    detectors: dict[str, Any],
    descriptors: dict[str, Any],
    budget: int | None,
    describing: bool,
    image: ImageLike,
) -> _View:
    with room_for_images([image]):
        scene, view = Scene(image), {}
        for label, detector in detectors.items():
            regions, ranked = methods.find_regions(detector, image, scene, budget)
            described = {}
            if describing:
                if regions.descriptors is not None:
                    described[OWN] = regions
                described |= methods.describe_regions(descriptors, scene, regions)
            view[label] = _Found(replace(regions, descriptors=None), ranked, described)
        return view


def _score(settings: Settings, pair: _Pair) -> list[Row]:
    sequence, image, first, second = pair
    homography, amount = sequence.homographies[image - 2], sequence.amounts[image - 2]
    where = sequence.name, sequence.transformation, sequence.scene_type, image, amount
    rows: list[Row] = []
    for detector, one in first.items():
        two = second[detector]
        ranked = one.ranked and two.ranked
        values = {"": detector_values(one.regions, two.regions, homography, settings, ranked)}
        try:
            for descriptor in one.described | two.described:
                a, b = _described_pair(one, two, descriptor)
                values[descriptor] = descriptor_values(a, b, homography, settings)
            for descriptor, measured in values.items():
                rows += [Row(*where, settings.protocol, detector, descriptor, *v) for v in measured]
        except CovariaError as error:
            place = f"{detector} on {sequence.name}, images 1 and {image}"
            raise CovariaError(f"{place}: {error}") from error
    return rows


def _described_pair(one: _Found, two: _Found, descriptor: str) -> tuple[Features, Features]:
    """Both sides' features. A method that found nothing may not say what its descriptors are."""
    known = one.described.get(descriptor, two.described.get(descriptor))
    assert known is not None
    a, b = (
        side.described.get(descriptor, side.regions)
        if len(side.regions)
        else replace(known[:0], image_size=side.regions.image_size)
        for side in (one, two)
    )
    return a, b


def _examples(pair: _Pair, settings: Settings) -> Iterator[Example]:
    sequence, image, first, second = pair
    for label in first if "regions" in settings.evaluations else ():
        a, b = first[label].regions, second[label].regions
        homography, error = sequence.homographies[image - 2], settings.overlap_error
        pairs = repeatability(a, b, homography, settings.protocol, overlap_error=error).pairs
        yield Example(label, sequence, image, a, b, pairs)


def _budget_notes(rows: list[Row], budget: int) -> Iterator[str]:
    counted = (row for row in rows if row.measure in ("regions", "reference_regions"))
    for label, counts in grouped(counted, "detector").items():
        if max(row.value for row in counts) > budget:
            yield f"{label} has no responses to rank by, so all its regions count, beyond {budget}."
        elif mean_of(counts) < _FULL_BUDGET * budget:
            fewest = min(row.value for row in counts)
            yield f"{label} gives as few as {fewest} regions an image, of a budget of {budget}."


def _information_rows(
    sequences: tuple[Sequence, ...], points: dict[str, list[Features]], protocol: str
) -> Iterator[Row]:
    found = information_content([sequence.images[0] for sequence in sequences], points)
    for label, bits in found.bits.items():
        value = "information_content", found.points, bits, found.chance
        yield Row("", "", "", None, None, protocol, label, "", *value)
