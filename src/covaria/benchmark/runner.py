"""Run detectors and descriptors over sequences."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from covaria.arrays import Array
from covaria.batch.images import decoded_key, room_for_images
from covaria.benchmark import methods
from covaria.benchmark.measures import Value, descriptor_values, detector_values
from covaria.benchmark.method_options import options_of
from covaria.benchmark.methods import OWN
from covaria.benchmark.protocols.hpatches import OVERSIZED
from covaria.benchmark.protocols.points import information_content
from covaria.benchmark.protocols.regions import repeatability
from covaria.benchmark.results import EVALUATIONS, Example, Results, Row, Settings, grouped, mean_of
from covaria.benchmark.sequences import Sequence, read_sequences
from covaria.defaults import DEFAULT_DETECTOR
from covaria.errors import naming, require
from covaria.features import Features
from covaria.files.writing import PathLike
from covaria.imaging.reading import ImageLike
from covaria.imaging.scene import Scene
from covaria.runtime.cache import Cache, CacheLike, as_cache
from covaria.runtime.cached import cached_map
from covaria.runtime.keys import content_key, settings_key
from covaria.runtime.progress import Progress, silent, tracked
from covaria.runtime.tasks import Workers, map_tasks

# Enough images to keep many threads busy, and few enough to hold all their features.
_SEQUENCES_AT_ONCE = 4
_FULL_BUDGET = 0.8  # A detector that gives less of its budget on average gets a note.
_SECOND_IMAGE = 2  # Images count from 1, as their files do.
_DRAWN_IMAGE = 3
_DESCRIPTOR_EVALUATIONS = {"matching", "recall", "hpatches"}


class _Found(NamedTuple):
    """What one detector gives for one image."""

    regions: Features
    ranked: bool  # whether the strongest come first
    described: dict[str, Features]  # by the descriptor's label


type _View = dict[str, _Found]  # by the detector's label


class _Pair(NamedTuple):
    """A sequence's first image, and the one of this number."""

    sequence: Sequence
    image: int
    first: _View
    second: _View

    @property
    def homography(self) -> Array:
        return self.sequence.homographies[self.image - _SECOND_IMAGE]

    @property
    def amount(self) -> float:
        return self.sequence.amounts[self.image - _SECOND_IMAGE]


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
        sequences: An Oxford or HPatches folder, or `Sequence` objects. For 3D scenes and hard
            pairs, see `evaluate_pairs`.
        detectors: One, a list, or a dictionary from labels. Each is anything that `detect`
            takes, an OpenCV `Feature2D`, or `RegionFiles`. Descriptors that come with the
            regions are scored too, under the label "own".
        descriptors: Likewise: anything that `describe` takes, or an OpenCV `Feature2D`.
        protocol, max_features, overlap_error, descriptor_overlap_error, evaluations: As in
            `Settings`.
        workers: A number of threads, or an executor.
        progress: Called as pairs are finished.
        cache: True for the user's cache, a folder, or a `Cache`: results kept between runs.

    Returns:
        `Results`, with one row for each measured value.

    Example:
        >>> from covaria import benchmark
        >>> from skimage.data import camera
        >>> sequence = benchmark.synthetic_sequence(camera(), "viewpoint", [30], max_size=256)
        >>> results = benchmark.evaluate(sequence, "dog", evaluations=["regions"])
        >>> results.mean("repeatability") > results.mean("repeatability", "chance")
        True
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
    first_views: list[_View] = []
    drawn_image = min(_DRAWN_IMAGE, len(all_sequences[0].images))
    total = sum(len(sequence.homographies) for sequence in all_sequences)
    scored = _scored_pairs(all_sequences, extract, settings, workers, as_cache(cache))
    for pair, pair_rows in tracked(scored, "Scoring pairs", total, progress):
        rows += pair_rows
        if pair.image == _SECOND_IMAGE:
            first_views.append({k: one._replace(described={}) for k, one in pair.first.items()})
        if pair.sequence is all_sequences[0] and pair.image == drawn_image:
            examples += _examples(pair, settings)

    notes = list(_budget_notes(rows, settings.budget)) if settings.budget else []
    if set(chosen) <= _DESCRIPTOR_EVALUATIONS and not any(row.descriptor for row in rows):
        notes.append("The chosen evaluations need descriptors, and there are none.")
    if "information" in chosen:
        rows += _information_rows(all_sequences, first_views, protocol)
    if "hpatches" in chosen and {sequence.name for sequence in all_sequences} >= OVERSIZED:
        rows = [r for r in rows if r.measure != "matching_accuracy" or r.sequence not in OVERSIZED]
        notes.append("As published, matching accuracy leaves out eight large HPatches sequences.")
    return Results(
        settings,
        all_sequences,
        tuple(rows),
        tuple(examples),
        tuple(notes),
        detector_options={label: options_of(method) for label, method in finders.items()},
        descriptor_options={label: options_of(method) for label, method in describers.items()},
    )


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
        images = [image for sequence in group for image in sequence.images]
        views = iter(list(_views(extract, images, workers, cache)))
        pairs: list[_Pair] = []
        for sequence in group:
            first, *others = islice(views, len(sequence.images))
            for image, other in enumerate(others, _SECOND_IMAGE):
                pairs.append(_Pair(sequence, image, first, other))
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
            regions, ranked = methods.find_regions(detector, scene, budget)
            described = {}
            if describing:
                if regions.descriptors is not None:
                    described[OWN] = regions
                described |= methods.describe_regions(descriptors, scene, regions)
            view[label] = _Found(replace(regions, descriptors=None), ranked, described)
        return view


def _score(settings: Settings, pair: _Pair) -> list[Row]:
    sequence = pair.sequence
    where = sequence.name, sequence.transformation, sequence.scene_type, pair.image, pair.amount
    rows = []
    for detector in pair.first:
        with naming(f"{detector} on {sequence.name}, images 1 and {pair.image}"):
            for descriptor, value in _values(settings, pair, detector):
                rows.append(Row(*where, settings.protocol, detector, descriptor, *value))
    return rows


def _values(settings: Settings, pair: _Pair, detector: str) -> Iterator[tuple[str, Value]]:
    """Each value with its descriptor's label, which is empty for the detector alone."""
    first, second = pair.first[detector], pair.second[detector]
    ranked = first.ranked and second.ranked
    for value in detector_values(first.regions, second.regions, pair.homography, settings, ranked):
        yield "", value
    for descriptor, known in (second.described | first.described).items():
        a, b = (_described(side, descriptor, known) for side in (first, second))
        for value in descriptor_values(a, b, pair.homography, settings):
            yield descriptor, value


def _described(side: _Found, descriptor: str, known: Features) -> Features:
    """A method that found nothing may not say what its descriptors are. The other side does."""
    if not len(side.regions):
        return replace(known[:0], image_size=side.regions.image_size)
    return side.described.get(descriptor, side.regions)


def _examples(pair: _Pair, settings: Settings) -> Iterator[Example]:
    if "regions" not in settings.evaluations:
        return
    for label in pair.first:
        a, b = pair.first[label].regions, pair.second[label].regions
        found = repeatability(
            a, b, pair.homography, settings.protocol, overlap_error=settings.overlap_error
        )
        yield Example(label, pair.sequence, pair.image, a, b, found.pairs)


def _budget_notes(rows: list[Row], budget: int) -> Iterator[str]:
    counted = (row for row in rows if row.measure in ("regions", "reference_regions"))
    for label, counts in grouped(counted, "detector").items():
        if max(row.value for row in counts) > budget:
            yield f"{label} has no responses to rank by, so all its regions count, beyond {budget}."
        elif mean_of(counts) < _FULL_BUDGET * budget:
            fewest = min(row.value for row in counts)
            yield f"{label} gives as few as {fewest} regions an image, of a budget of {budget}."


def _information_rows(
    sequences: tuple[Sequence, ...], first_views: list[_View], protocol: str
) -> Iterator[Row]:
    points = {label: [view[label].regions for view in first_views] for label in first_views[0]}
    found = information_content([sequence.images[0] for sequence in sequences], points)
    for label, bits in found.bits.items():
        value = "information_content", found.points, bits, found.chance
        yield Row("", "", "", None, None, protocol, label, "", *value)
