"""From what a user names to the methods that run on pairs, each under its label."""

import inspect
from functools import partial
from typing import Any

from covaria.benchmark.methods import (
    Methods,
    find_regions,
    labelled,
    labelled_descriptors,
    labelled_detectors,
)
from covaria.benchmark.pairs.extractors import Extractor, is_built_in
from covaria.benchmark.pairs.matchers import FunctionMatcher, MatchImages, PairMethod
from covaria.benchmark.pairs.sets import PairSet
from covaria.benchmark.pairs.stored import ColmapMatches, HlocMatches
from covaria.defaults import DEFAULT_DESCRIPTOR, DEFAULT_DETECTOR
from covaria.detectors.base import Detector
from covaria.errors import naming, require
from covaria.extraction.resolver import as_descriptor, outside_method
from covaria.imaging.scene import Scene
from covaria.matching.images import match_images
from covaria.naming import split_options

DEFAULT_BUDGET = 8192
"""The most regions that an extractor gives for an image, as in `match_images`."""

_FORMS = "match_images, FILE.py:NAME, colmap:DATABASE or hloc:FEATURES,MATCHES"


def labelled_methods(
    matchers: Methods,
    detectors: Methods,
    descriptors: Methods,
    max_features: int | None,
    sets: tuple[PairSet, ...],
) -> dict[str, PairMethod]:
    """Return the matchers and then the extractors, all checked against the sets."""
    budget = DEFAULT_BUDGET if max_features is None else max_features or None
    methods: dict[str, PairMethod] = labelled(matchers, as_matcher)
    finders, describers = labelled_detectors(detectors), labelled_descriptors(descriptors)
    if describers and not finders:
        finders = labelled_detectors(DEFAULT_DETECTOR)
    for name, detector in finders.items():
        takes_one = isinstance(detector, Detector) or _takes(detector, 1)
        require(takes_one, f"{name} must take one image; a function of two is a matcher")
        with naming(name):
            brings_own = _brings_descriptors(detector, sets[0])
        chosen: dict[str, Any] = {f"{name} + {label}": one for label, one in describers.items()}
        if brings_own:
            chosen = {name: None} | chosen
        for label, descriptor in (chosen or {name: as_descriptor(DEFAULT_DESCRIPTOR)}).items():
            require(label not in methods, f"two methods are called {label}")
            methods[label] = Extractor(detector, descriptor, budget)
    methods = methods or {MatchImages.name: MatchImages()}
    for label, method in methods.items():
        if isinstance(method, MatchImages) and max_features is not None:
            options = {"max_features": budget} | method.options
            methods[label] = MatchImages(estimator=method.estimator, **options)
        method.check(sets)
    return methods


def as_matcher(given: Any) -> PairMethod:
    """Return the whole matcher that a text or a function stands for."""
    if isinstance(given, str):
        kind, _, files = given.partition(":")
        if kind == "colmap":
            return ColmapMatches(files)
        if kind == "hloc":
            return HlocMatches(*files.split(",", 1))
        if given.partition("(")[0].strip() == MatchImages.name:
            return MatchImages(**split_options(given)[1])
    method = outside_method(given)
    if isinstance(method, PairMethod):
        return method
    if method is match_images:
        return MatchImages()
    if isinstance(method, partial) and method.func is match_images:
        return MatchImages(**method.keywords)
    require(not isinstance(method, Detector), f"{given} is no whole matcher; give it as a detector")
    require(
        not isinstance(method, str),
        f"unknown matcher {given!r}; write {_FORMS}, or name a detector",
    )
    require(callable(method), f"a matcher is a function from two paths to points, not {method!r}")
    matcher = FunctionMatcher(method)
    require(_takes(method, 2), f"{matcher.name} must take two paths; an extractor is a detector")
    return matcher


def _takes(function: Any, count: int) -> bool:
    try:
        inspect.signature(function).bind(*range(count))
    except TypeError:
        return False
    except ValueError:  # A compiled function may have no signature.
        pass
    return True


def _brings_descriptors(detector: Any, pairs: PairSet) -> bool:
    """Only its regions can tell. The trial also lets it load its weights before it is timed."""
    for name in () if is_built_in(detector) else pairs.images:
        regions, _ = find_regions(detector, Scene(pairs.folder / name), None)
        if len(regions) or regions.descriptors is not None:
            return regions.descriptors is not None
    return False
