"""Detectors by name, and `detect`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

from covaria import detectors
from covaria.arrays import Array
from covaria.detectors.base import Detector
from covaria.detectors.selection import Selection, strongest_first
from covaria.errors import look_up, require
from covaria.features import Features
from covaria.imaging.reading import ImageLike, read_image
from covaria.imaging.scene import Scene

DetectorLike: TypeAlias = str | Detector | Callable[[Array], Features]

# Class names, so that a method's module is imported only when it is used.
DETECTORS = {
    "harris": "Harris",
    "improved-harris": "ImprovedHarris",
    "foerstner": "Foerstner",
    "cottier": "Cottier",
    "heitger": "Heitger",
    "horaud": "Horaud",
    "log": "LaplacianOfGaussian",
    "dog": "DifferenceOfGaussians",
    "harris-laplace": "HarrisLaplace",
    "hessian-laplace": "HessianLaplace",
    "harris-affine": "HarrisAffine",
    "hessian-affine": "HessianAffine",
    "mser": "Mser",
    "ibr": "Ibr",
    "ebr": "Ebr",
    "salient": "Salient",
}


def detect(
    image: ImageLike | Scene,
    detector: DetectorLike = "hessian-affine",
    *,
    max_features: int | None = None,
    mask: ImageLike | None = None,
) -> Features:
    """Find regions in an image, strongest first.

    Args:
        image: A path, a Pillow image, an array or a `Scene`.
        detector: A name, several joined by "+", an object from `covaria.detectors`, or a
            function from the grey image to `Features`.
        max_features: Keep at most this many, counted after masking, shape adaptation and
            merging of duplicates. None keeps all that pass the detector's threshold.
        mask: An image of the same size. Centres lie only where it is not zero.
    """
    method = as_detector(detector)
    scene = Scene.of(image)
    allowed = None if mask is None else read_image(mask) > 0
    return method.find(scene, Selection(scene.size, max_features, allowed))


def as_detector(detector: DetectorLike) -> Detector:
    """The `Detector` that a name or a function stands for."""
    if isinstance(detector, Detector):
        return detector
    if isinstance(detector, str) and "+" in detector:
        return detectors.Combined(tuple(as_detector(name.strip()) for name in detector.split("+")))
    if isinstance(detector, str):
        return getattr(detectors, look_up("detector", detector, DETECTORS))()
    require(
        callable(detector) and not isinstance(detector, type),
        f"a detector is a name, a Detector instance or a function, not {detector!r}",
    )
    return _FunctionDetector(detector)


@dataclass(frozen=True)
class _FunctionDetector(Detector):
    function: Callable[[Array], Features]

    def find(self, scene: Scene, selection: Selection) -> Features:
        found = self.function(scene.grey)
        require(isinstance(found, Features), "a detector function must return Features")
        ranked = strongest_first(found.response)
        ranked = ranked[selection.admits(found.frames)[ranked]]
        return replace(found[ranked[: selection.max_features]], image_size=scene.size)
