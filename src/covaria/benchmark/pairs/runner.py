"""Run extractors and matchers over scenes and hard pairs."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from covaria.benchmark.methods import Methods
from covaria.benchmark.pairs.cameras import CameraPair
from covaria.benchmark.pairs.matchers import PairMethod
from covaria.benchmark.pairs.methods import labelled_methods
from covaria.benchmark.pairs.reading import read_pair_sets
from covaria.benchmark.pairs.results import PairExample, PairResults, PairRow
from covaria.benchmark.pairs.scoring import Found, Scores, poselib_version, score_pair
from covaria.benchmark.pairs.sets import ImagePair, PairSet
from covaria.errors import naming, require, require_count
from covaria.files.writing import PathLike
from covaria.runtime.cache import Cache, CacheLike, as_cache
from covaria.runtime.cached import cached_map
from covaria.runtime.keys import settings_key
from covaria.runtime.progress import Progress, silent, tracked
from covaria.runtime.tasks import Workers

DEFAULT_BUDGET = 8192
"""The most regions that an extractor gives for an image, as in `match_images`."""


def evaluate_pairs(
    sets: PathLike | PairSet | Iterable[PathLike | PairSet],
    matchers: Methods = (),
    *,
    detectors: Methods = (),
    descriptors: Methods = (),
    max_features: int | None = None,
    workers: Workers = 1,
    progress: Progress = silent,
    cache: CacheLike = False,
) -> PairResults:
    """Score matchers and extractors by the geometry that their matches give.

    PoseLib, of the extra [bench], fits every method's model. With no method named, the one that
    is scored is `match_images`.

    Args:
        sets: Folders that `read_pair_sets` takes, or `PairSet` objects.
        matchers: One, a list, or a dictionary from labels. Each is `match_images`,
            `MatchImages(...)`, `ColmapMatches`, `HlocMatches`, a function from two paths to two
            (k, 2) arrays of points, or a text that `covaria bench --matcher` takes.
        detectors: As for `evaluate`. Their features are matched both ways at ratio 0.8. One that
            brings its own descriptors keeps them, and the others get the default.
        descriptors: As for `evaluate`. Each is scored on every detector's regions.
        max_features: Each detector's budget for each image: by default 8,192, and 0 for no limit.
        workers: A number of threads, or an executor.
        progress: Called as pairs are finished.
        cache: True for the user's cache, a folder, or a `Cache`: results kept between runs.

    Returns:
        `PairResults`, with a row for each method and pair.

    Example:
        >>> from covaria import benchmark
        >>> scene = benchmark.rendered_scene("corner", views=3, sweep=30)
        >>> results = benchmark.evaluate_pairs(scene, detectors="dog")  # doctest: +SKIP
        >>> results.figure("solved", "dog")  # doctest: +SKIP
        3 (3 to 3)
    """
    if max_features is not None:
        require_count("max_features", max_features, least=0)
    budget = DEFAULT_BUDGET if max_features is None else max_features or None
    all_sets = _checked_sets(sets)
    methods = labelled_methods(matchers, detectors, descriptors, budget, all_sets)
    scoring = settings_key(score_pair, poselib_version())
    store = as_cache(cache)

    rows: list[PairRow] = []
    examples = []
    options = {label: method.stated_options() for label, method in methods.items()}
    shown = _middling(all_sets[0])
    total = sum(len(pairs.pairs) for pairs in all_sets)
    for label, method in methods.items():
        scored = _scored(method, all_sets, scoring, store, workers)
        with naming(label):
            for pairs, pair, found, scores in tracked(scored, label, total, progress):
                angle = pair.truth.angle if isinstance(pair.truth, CameraPair) else None
                where = pairs.name, pair.a, pair.b, angle
                rows.append(PairRow(*where, label, str(options[label]), found.seconds, *scores))
                if pair is shown:
                    examples.append(PairExample(label, pairs, pair, found.points_a, found.points_b))
    notes = [note for pairs in all_sets for note in pairs.notes]
    for label, method in methods.items():
        notes += [f"{label}: {note}" for note in method.notes(all_sets)]
    return PairResults(all_sets, options, tuple(rows), tuple(examples), tuple(notes))


def _checked_sets(given: Any) -> tuple[PairSet, ...]:
    sets: list[PairSet] = []
    is_several = isinstance(given, Iterable) and not isinstance(given, str)
    for one in given if is_several else [given]:
        is_folder = isinstance(one, str | os.PathLike)
        require(is_folder or isinstance(one, PairSet), f"{one!r} is no folder and no PairSet")
        sets += read_pair_sets(one) if is_folder else [one]
    require(sets, "give at least one scene or set of pairs")
    name, uses = Counter(pairs.name for pairs in sets).most_common(1)[0]
    require(uses == 1, f"two data sets are called {name}")
    return tuple(sets)


def _scored(
    method: PairMethod,
    sets: tuple[PairSet, ...],
    scoring: bytes | None,
    cache: Cache | None,
    workers: Workers,
) -> Iterator[tuple[PairSet, ImagePair, Found, Scores]]:
    for pairs in sets:
        # All matching comes first, since fitting beside it would count towards its time.
        found = list(method.find(pairs, cache, workers))
        tasks = [
            (pair.truth, one._replace(seconds=None))
            for pair, one in zip(pairs.pairs, found, strict=True)
        ]
        scores = cached_map(_score, tasks, partial(settings_key, scoring), cache, workers)
        yield from ((pairs, *one) for one in zip(pairs.pairs, found, scores, strict=True))


def _score(task: tuple[Any, Found]) -> Scores:
    return score_pair(*task)


def _middling(pairs: PairSet) -> ImagePair:
    """The pair to draw: that with the median angle, or the middle one of the list."""
    by_angle = sorted(pairs.pairs, key=lambda pair: getattr(pair.truth, "angle", 0))
    return by_angle[len(by_angle) // 2]
