"""Run extractors and matchers over scenes and hard pairs."""

import os
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from covaria.benchmark.methods import Methods
from covaria.benchmark.pairs.cameras import CameraPair
from covaria.benchmark.pairs.figures import FEWEST_PAIRS
from covaria.benchmark.pairs.matchers import Run
from covaria.benchmark.pairs.methods import labelled_methods
from covaria.benchmark.pairs.reading import read_pair_sets
from covaria.benchmark.pairs.results import PairExample, PairResults, PairRow
from covaria.benchmark.pairs.scoring import Found, Scores, poselib_version, score_pair
from covaria.benchmark.pairs.sets import ImagePair, PairSet
from covaria.errors import naming, require, require_count
from covaria.files.writing import PathLike
from covaria.runtime.cache import CacheLike, as_cache
from covaria.runtime.cached import cached_map
from covaria.runtime.keys import settings_key
from covaria.runtime.progress import Progress, silent, tracked
from covaria.runtime.tasks import Workers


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
        max_features: The budget for each image, of each detector and of `match_images`. By default
            8,192, and 0 for no limit.
        workers: A number of threads, or an executor.
        progress: Called as pairs are finished.
        cache: True for the user's cache, a folder, or a `Cache`: results kept between runs.

    Returns:
        `PairResults`, with a row for each method and pair.

    Example:
        >>> from covaria import benchmark
        >>> scene = benchmark.rendered_scene("corner", views=3, sweep=30)
        >>> results = benchmark.evaluate_pairs(scene, detectors="dog")
        >>> results.figure("solved", "dog")
        3 (3 to 3)
    """
    if max_features is not None:
        require_count("max_features", max_features, least=0)
    all_sets = _checked_sets(sets)
    scoring = settings_key(score_pair, poselib_version())
    methods = labelled_methods(matchers, detectors, descriptors, max_features, all_sets)
    run = Run(as_cache(cache), workers, progress)

    rows: list[PairRow] = []
    examples = []
    notes = [note for pairs in all_sets for note in pairs.notes]
    options = {label: method.stated_options() for label, method in methods.items()}
    all_pairs = [(pairs, pair) for pairs in all_sets for pair in pairs.pairs]
    drawn = _middling(all_sets[0])
    for label, method in methods.items():
        with naming(label):
            # All matching comes first, since fitting beside it would count towards its time.
            each = (one for pairs in all_sets for one in method.find(pairs, run))
            all_found = list(tracked(each, f"{label}: matching", len(all_pairs), progress))
            notes += [f"{label}: {note}" for note in method.notes(all_sets)]
        each_scores = _scores([pair for _, pair in all_pairs], all_found, scoring, run)
        all_scores = tracked(each_scores, f"{label}: fitting", len(all_pairs), progress)
        for (pairs, pair), found, scores in zip(all_pairs, all_found, all_scores, strict=True):
            angle = pair.truth.angle if isinstance(pair.truth, CameraPair) else None
            where = pairs.name, pair.a, pair.b, angle
            how = label, str(options[label]), found.seconds
            rows.append(PairRow(*where, *how, **scores._asdict()))
            if pair is drawn:
                examples.append(PairExample(label, pairs, pair, found.points_a, found.points_b))
    if len(all_pairs) < FEWEST_PAIRS:
        notes.append(
            f"With fewer than {FEWEST_PAIRS} pairs, the intervals are too narrow to trust."
        )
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


def _scores(
    pairs: list[ImagePair], found: list[Found], scoring: bytes | None, run: Run
) -> Iterator[Scores]:
    # The time is no part of a score's key, so a user's matcher that repeats itself is recalled.
    tasks = [(p.truth, one._replace(seconds=None)) for p, one in zip(pairs, found, strict=True)]
    return cached_map(_score, tasks, partial(settings_key, scoring), run.cache, run.workers)


def _score(task: tuple[Any, Found]) -> Scores:
    return score_pair(*task)


def _middling(pairs: PairSet) -> ImagePair:
    """The pair to draw: that with the median angle, or the middle one of the list."""
    by_angle = sorted(pairs.pairs, key=lambda pair: getattr(pair.truth, "angle", 0))
    return by_angle[len(by_angle) // 2]
