"""The one place where a name, a function or another library's object becomes a method.

| Text | Stands for |
|---|---|
| `mser`, `mser(delta=0.1)` | A built-in method, perhaps with options |
| `classic:dog`, `classic:dog(threshold=0.03)` | The same with the options of its paper |
| `mser+dog` | Several detectors under one budget |
| `opencv:ORB`, `opencv:ORB(nlevels=4)` | A class of OpenCV, with the arguments of its `create` |
| `files:.hesaff`, `files:.hesaff(ranked=true)` | Region files beside the images |
| `FILE.py:NAME` | What a Python file defines under that name |
"""

import re
import runpy
import sys
from collections.abc import Callable
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from covaria import detectors
from covaria.arrays import Array
from covaria.descriptors.base import Descriptor
from covaria.descriptors.registry import DESCRIPTORS, PatchDescriptorLike, as_patch_descriptor
from covaria.detectors.base import Detector, FunctionDetector
from covaria.detectors.registry import CLASSIC_DETECTORS, DETECTORS
from covaria.errors import CovariaError, require
from covaria.extraction.opencv_method import OpenCVMethod, named_opencv_method
from covaria.extraction.region_files import RegionFiles
from covaria.features import Features
from covaria.naming import named_method, split_list, split_options, with_options

type DetectorLike = str | Detector | Callable[[Array], Features]
type DescriptorLike = PatchDescriptorLike | OpenCVMethod
type Describer = Descriptor | OpenCVMethod

_OPENCV = "opencv:"
_FILES = "files:"
_IN_FILE = re.compile(r"(?P<file>.+\.py):(?P<name>\w+)")


def as_detector(detector: DetectorLike) -> Detector:
    """Return the `Detector` that a text, a function or an OpenCV object stands for."""
    if isinstance(detector, Detector):
        return detector
    if isinstance(detector, str) and detector in DETECTORS:
        return _built_in_detector(detector)
    if isinstance(detector, str):
        parts = split_list(detector, "+")
        if len(parts) > 1 and not _is_one_file(detector):
            return detectors.Combined(tuple(map(as_detector, parts)))
    method = outside_method(detector)
    if isinstance(method, Detector):
        return method
    if isinstance(method, str):
        return _built_in_detector(method)
    require(
        callable(method) and not isinstance(method, type),
        f"a detector is a name, a Detector instance or a function, not {method!r}",
    )
    return FunctionDetector(method)


@lru_cache(maxsize=64)
def _built_in_detector(text: str) -> Detector:
    """Methods are frozen, so one object serves for every image."""
    return named_method("detector", text, DETECTORS, detectors, CLASSIC_DETECTORS)


def as_descriptor(descriptor: DescriptorLike) -> Describer:
    """Return the method that a text, a function, a network or an OpenCV object stands for."""
    if isinstance(descriptor, Descriptor):
        return descriptor
    if isinstance(descriptor, str) and descriptor in DESCRIPTORS:
        return _default_descriptor(descriptor)
    method = outside_method(descriptor)
    if isinstance(method, RegionFiles):
        raise CovariaError(f"give {method.name} as a detector: descriptors come with its regions")
    if isinstance(method, OpenCVMethod):
        method.require_descriptor()
        return method
    return as_patch_descriptor(method)


# Only plain names: an option may name a file, which may change.
_default_descriptor = cache(as_patch_descriptor)


def outside_method(method: Any) -> Any:
    """Return the method that lies outside Covaria, wrapped or loaded. The rest stays as it is."""
    if isinstance(method, str):
        if method.startswith(_OPENCV):
            return named_opencv_method(method.removeprefix(_OPENCV))
        if method.startswith(_FILES):
            suffix, options = split_options(method.removeprefix(_FILES))
            return with_options(RegionFiles, "files:", options | {"suffix": suffix})
        if in_file := _IN_FILE.fullmatch(method):
            method = _defined_in(Path(in_file["file"]), in_file["name"])
    cv2 = sys.modules.get("cv2")  # Whoever holds one of its objects has imported it.
    return OpenCVMethod(method) if cv2 and isinstance(method, cv2.Feature2D) else method


def _is_one_file(text: str) -> bool:
    """A path may hold a plus sign too."""
    in_file = _IN_FILE.fullmatch(text)
    return in_file is not None and Path(in_file["file"]).is_file()


def _defined_in(file: Path, name: str) -> Any:
    require(file.is_file(), f"{file} is missing")
    defined = runpy.run_path(str(file))
    require(name in defined, f"{file} does not define {name}")
    return defined[name]
