"""Anyone's detector or descriptor, in the one form that the runner calls."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from covaria.benchmark.protocols.overlap import shapes_of
from covaria.detectors.base import Detector, FunctionDetector
from covaria.errors import require
from covaria.extraction.opencv_method import OpenCVMethod
from covaria.extraction.region_files import RegionFiles as RegionFiles
from covaria.extraction.resolver import Describer, as_descriptor, as_detector, outside_method
from covaria.extraction.stages import describe_each, detect
from covaria.features import Features
from covaria.imaging.scene import Scene

OWN = "own"
"""The label of the descriptors that come with a detector's regions."""

type Methods = Mapping[str, Any] | Iterable[Any] | Any
"""One method, several, or several under labels of your choice."""


def find_regions(method: Any, scene: Scene, budget: int | None) -> tuple[Features, bool]:
    """Return a detector's regions in an image, and whether they come strongest first."""
    ranked = False
    if isinstance(method, RegionFiles):
        found, ranked = method.read(scene), method.ranked
    elif _takes_a_budget(method):
        return detect(scene, method, max_features=budget), True
    else:
        found = detect(scene, method)
    # Without responses the first rows may be one corner or one scale: cutting would be unfair.
    if ranked or len(np.unique(found.response)) > 1:
        return found[np.argsort(-found.response, kind="stable")[:budget]], True
    return found, len(found) < 2


def _takes_a_budget(method: Any) -> bool:
    """Most of OpenCV's detectors do not, and some give no responses to rank by."""
    if isinstance(method, OpenCVMethod):
        return hasattr(method.feature2d, "setMaxFeatures")
    return isinstance(method, Detector)


def describe_regions(
    methods: dict[str, Any], scene: Scene, regions: Features
) -> dict[str, Features]:
    """Return the regions with each descriptor's vectors. They share orientations and patches."""
    if not methods:
        return {}
    described = describe_each(scene, distinct_regions(regions), methods.values())
    return dict(zip(methods, described, strict=True))


def distinct_regions(regions: Features) -> Features:
    """Return each ellipse once, for a descriptor that finds the orientations itself.

    Copies of a region, one for each orientation, would get one vector and so fail every ratio test.
    """
    _, firsts = np.unique(shapes_of(regions.frames).round(4), axis=0, return_index=True)
    return regions[np.sort(firsts)]


def labelled_detectors(detectors: Methods) -> dict[str, Any]:
    """Return the checked detectors under their labels. A function stays a function."""
    return labelled(detectors, _detector)


def labelled_descriptors(descriptors: Methods) -> dict[str, Describer]:
    """Return the checked descriptors under their labels."""
    outside = labelled(descriptors, outside_method)
    return {label: as_descriptor(method) for label, method in outside.items()}


def labelled(methods: Methods, resolve: Callable[[Any], Any]) -> dict[str, Any]:
    """Return `resolve` of each method, under its key, its text or its name."""
    if isinstance(methods, Mapping):
        return {str(label): resolve(method) for label, method in methods.items()}
    by_label: dict[str, Any] = {}
    is_several = isinstance(methods, Iterable) and not isinstance(methods, str)
    for given in methods if is_several else [methods]:
        method = resolve(given)
        label = given if isinstance(given, str) else name_of(method)
        require(label not in by_label, f"two methods are called {label}")
        by_label[label] = method
    return by_label


def name_of(method: Any) -> str:
    """Return the label of a method that was given none."""
    method = getattr(method, "func", method)  # of a `functools.partial`
    return str(getattr(method, "name", None) or getattr(method, "__name__", type(method).__name__))


def _detector(given: Any) -> Any:
    method = as_detector(given)
    return method.function if isinstance(method, FunctionDetector) else method
