"""Extractors as matchers: each image is described once, and each pair matched by the ratio test."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from covaria.arrays import Array
from covaria.batch.images import decoded_key, room_for_images
from covaria.benchmark.method_options import MethodOptions, options_of
from covaria.benchmark.methods import OWN, distinct_regions, find_regions
from covaria.benchmark.pairs.matchers import PairMethod, Run
from covaria.benchmark.pairs.scoring import Found
from covaria.benchmark.pairs.sets import PairSet
from covaria.benchmark.pairs.timing import timed, warm_up_once, warm_up_pictures
from covaria.errors import naming
from covaria.extraction.opencv_method import OpenCVMethod
from covaria.extraction.options import Extraction
from covaria.extraction.region_files import RegionFiles
from covaria.extraction.resolver import Describer
from covaria.extraction.stages import describe
from covaria.features import Features
from covaria.imaging.scene import Scene
from covaria.matching.neighbours import match
from covaria.runtime.blocks import map_pairs
from covaria.runtime.cached import cached_map
from covaria.runtime.keys import content_key, settings_key
from covaria.runtime.progress import tracked

VERSION = 1
"""Raise it when the matches of given features change. The cache keys on it."""

RATIO = 0.8
"""Matches hold in both directions, and pass the ratio test at this value."""


@dataclass(frozen=True)
class Extractor(PairMethod):
    """A detector with a descriptor.

    Attributes:
        detector: A `Detector`, a function or `RegionFiles`.
        descriptor: None keeps the detector's own descriptors.
        budget: The most regions an image, or None.
    """

    detector: Any
    descriptor: Describer | None
    budget: int | None

    def find(self, pairs: PairSet, run: Run) -> Iterator[Found]:
        key_of = partial(
            decoded_key, partial(content_key, settings_key(self) if run.cache else None)
        )
        paths = [pairs.folder / name for name in pairs.images]
        extracted = cached_map(self._timed_features, paths, key_of, run.cache, run.workers)
        extracted = tracked(extracted, "Describing images", len(paths), run.progress)
        features, seconds = {}, {}
        for name, timed_features in zip(pairs.images, extracted, strict=True):
            features[name], seconds[name] = timed_features
        found = matched_pairs(pairs, features.__getitem__, run)
        for pair, one in zip(pairs.pairs, found, strict=True):
            # A pair counts as if its two images were new, as it does for a whole matcher.
            total = seconds[pair.a] + seconds[pair.b] + (one.seconds or 0)
            yield one._replace(seconds=None if isinstance(self.detector, RegionFiles) else total)

    def stated_options(self) -> MethodOptions:
        parts = {"detector": options_of(self.detector)}
        if self.descriptor is not None:
            parts["descriptor"] = options_of(self.descriptor)
        descriptor = OWN if self.descriptor is None else self.descriptor.name
        return MethodOptions.joined(
            parts, descriptor=descriptor, max_features=self.budget, ratio=RATIO
        )

    def check(self, sets: tuple[PairSet, ...]) -> None:
        if isinstance(self.detector, RegionFiles):
            for pairs in sets:
                for name in pairs.images:
                    self.detector.beside(pairs.folder / name)

    def _timed_features(self, image: Path) -> tuple[Features, float]:
        settings = settings_key(self)
        uses_opencv = any(isinstance(one, OpenCVMethod) for one in (self.detector, self.descriptor))
        is_ours = settings is not None and not uses_opencv
        warm_up_once(settings if is_ours else None, lambda: self._features(warm_up_pictures()[0]))
        with naming(image.name), room_for_images([image]):
            return timed(partial(self._features, image), is_ours=is_ours)

    def _features(self, image: Path | Array) -> Features:
        scene = Scene(image)
        if self.descriptor is not None and is_built_in(self.detector):
            extraction = Extraction(
                detector=self.detector, descriptor=self.descriptor, max_features=self.budget
            )
            return extraction.features_of(scene)
        regions, _ = find_regions(self.detector, scene, self.budget)
        if self.descriptor is None:
            return regions
        return describe(scene, distinct_regions(regions), self.descriptor)


def is_built_in(detector: Any) -> bool:
    """Return whether a detector is one of Covaria's, none of which brings descriptors."""
    return type(detector).__module__.startswith("covaria.detectors.")


def matched_pairs(pairs: PairSet, features_of: Callable[[str], Features], run: Run) -> list[Found]:
    """Return each pair's matched points, and the time that matching alone took."""
    names = pairs.images
    numbers = {name: number for number, name in enumerate(names)}
    wanted = [(numbers[pair.a], numbers[pair.b]) for pair in pairs.pairs]
    found = dict(
        map_pairs(
            _match, np.array(wanted), lambda at: features_of(names[at]), run.cache, run.workers
        )
    )
    return [found[pair] for pair in wanted]


def _match(a: Features, b: Features) -> Found:
    if not (len(a) and len(b)):  # A method that found nothing may not say what its descriptors are.
        return Found(np.empty((0, 2)), np.empty((0, 2)), 0.0)
    warm_up_once(settings_key(_match, a.descriptor_identity), partial(match, a, b, ratio=RATIO))
    matches, seconds = timed(partial(match, a, b, ratio=RATIO), is_ours=True)
    rows_a, rows_b = matches.pairs.T
    return Found(a.centres[rows_a], b.centres[rows_b], seconds)
