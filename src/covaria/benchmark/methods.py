"""Anyone's detector or descriptor, in the one form that the runner calls."""

import os
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from covaria.benchmark.protocols.overlap import shapes_of
from covaria.detectors.base import Detector
from covaria.errors import CovariaError, require
from covaria.extraction.opencv_method import OpenCVMethod
from covaria.extraction.resolver import as_descriptor, as_detector, outside_method
from covaria.extraction.stages import describe_each, detect
from covaria.features import Features
from covaria.formats.files import read_features
from covaria.imaging.reading import ImageLike
from covaria.imaging.scene import Scene

Methods: TypeAlias = Mapping[str, Any] | Iterable[Any] | Any
"""One method, several, or several under labels of your choice."""


@dataclass(frozen=True)
class RegionFiles:
    """Regions, and perhaps descriptors, in Oxford-format files beside the images.

    Attributes:
        suffix: With ".hesaff", img1.ppm has its regions in img1.hesaff or img1.ppm.hesaff.
        magnification: How many times larger than the detected regions the ellipses are.
        ranked: Whether rows come strongest first. A file that has no responses and is not
            ranked cannot be cut to a budget, so all its regions take part.
    """

    suffix: str
    magnification: float = 1.0
    ranked: bool = False

    def __post_init__(self) -> None:
        require(self.suffix.strip("."), "region files need a suffix, such as files:.hesaff")
        require(self.magnification > 0, f"magnification must be positive, not {self.magnification}")
        object.__setattr__(self, "suffix", "." + self.suffix.removeprefix("."))

    @property
    def name(self) -> str:
        """Such as "files:.hesaff"."""
        return f"files:{self.suffix}"

    def cache_identity(self) -> None:
        """None: the regions are in files that may change, so they are never cached."""

    def beside(self, image: ImageLike) -> Path:
        """The file that belongs to an image."""
        if not isinstance(image, str | os.PathLike):
            raise CovariaError(f"{self.name} needs images on disk, not a synthetic sequence")
        path = Path(image)
        files = [path.parent / (start + self.suffix) for start in (path.stem, path.name)]
        found = [file for file in files if file.is_file()]
        require(found, f"{files[0]} is missing, and so is {files[1].name}")
        return found[0]


def find_regions(
    method: Any, image: ImageLike, scene: Scene, budget: int | None
) -> tuple[Features, bool]:
    """A detector's regions in an image, and whether they come strongest first."""
    ranked = False
    if isinstance(method, RegionFiles):
        path, ranked = method.beside(image), method.ranked
        found = read_features(path, image_size=scene.size, magnification=method.magnification)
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
    """The regions with each descriptor's vectors. They share orientations and patches."""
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
    """Return the checked detectors under their labels."""
    by_label = labelled(detectors, _resolved)
    for label, method in by_label.items():
        if not isinstance(method, RegionFiles):
            checked = as_detector(method)
            by_label[label] = method if callable(method) else checked
    return by_label


def labelled_descriptors(descriptors: Methods) -> dict[str, Any]:
    """Return the checked descriptors under their labels."""
    by_label = labelled(descriptors, _resolved)
    for label, method in by_label.items():
        require(
            not isinstance(method, RegionFiles),
            f"give {label} as a detector: its descriptors come with its regions",
        )
        by_label[label] = as_descriptor(method)
    return by_label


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


def _resolved(method: Any) -> Any:
    """Only a benchmark can take "files:SUFFIX"."""
    if isinstance(method, str) and method.startswith("files:"):
        return RegionFiles(method.removeprefix("files:"))
    return outside_method(method)
