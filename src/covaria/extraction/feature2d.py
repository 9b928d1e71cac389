"""Covaria behind the interface of OpenCV's detectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from covaria.arrays import Array
from covaria.defaults import DEFAULT_DETECTOR
from covaria.errors import require, require_count
from covaria.extraction.options import Extraction
from covaria.extraction.resolver import DescriptorLike, DetectorLike
from covaria.extraction.stages import describe
from covaria.features import Features
from covaria.formats.opencv import from_keypoints, to_descriptors, to_keypoints
from covaria.imaging.scene import Scene
from covaria.runtime.extras import import_extra

if TYPE_CHECKING:
    import cv2

type Keypoints = tuple["cv2.KeyPoint", ...]

_FLAT = np.zeros((1, 1), np.uint8)


@dataclass(frozen=True)
class Feature2D:
    """Stands in for `cv2.SIFT_create()`: the same calls, argument names and result types.

    Images are grey, BGR or BGRA arrays. Keypoints are `cv2.KeyPoint`s with their
    ellipse in `class_id`. Descriptors are float32.

    Attributes:
        nfeatures: Keep this many of the strongest, or with 0 all.
        detector, descriptor, upright: As for `extract`.
    """

    nfeatures: int = 0
    detector: DetectorLike = DEFAULT_DETECTOR
    descriptor: DescriptorLike = "sift"
    upright: bool = False

    def __post_init__(self) -> None:
        require_count("nfeatures", self.nfeatures, least=0)
        self._extraction()

    def detect(self, image: Array, mask: Array | None = None) -> Keypoints:
        """Return oriented keypoints, strongest first, where the mask is not zero."""
        return tuple(to_keypoints(self._extraction().regions_of(_scene(image), mask)))

    def compute(
        self, image: Array, keypoints: Sequence["cv2.KeyPoint"], descriptors: Any = None
    ) -> tuple[Keypoints, Array]:
        """Return the keypoints, from any detector, and a descriptor for each."""
        return tuple(keypoints), self._descriptors(_scene(image), from_keypoints(keypoints))

    def detectAndCompute(
        self, image: Array, mask: Array | None = None, descriptors: Any = None
    ) -> tuple[Keypoints, Array]:
        """Return what `detect` and `compute` give, from one scale space."""
        scene = _scene(image)
        regions = self._extraction().regions_of(scene, mask)
        return tuple(to_keypoints(regions)), self._descriptors(scene, regions)

    def descriptorSize(self) -> int:
        """Return the length of a descriptor."""
        return self.compute(_FLAT, [])[1].shape[1]

    def descriptorType(self) -> int:
        """Return `cv2.CV_32F`."""
        return import_extra("cv2", "opencv").CV_32F

    def defaultNorm(self) -> int:
        """Return `cv2.NORM_L2`."""
        return import_extra("cv2", "opencv").NORM_L2

    def getDefaultName(self) -> str:
        """Return the name, in OpenCV's style."""
        return "Feature2D.Covaria"

    def _extraction(self) -> Extraction:
        return Extraction(
            detector=self.detector,
            descriptor=self.descriptor,
            max_features=self.nfeatures or None,
            upright=self.upright,
        )

    def _descriptors(self, scene: Scene, regions: Features) -> Array:
        return to_descriptors(describe(scene, regions, self.descriptor, keep_orientation=True))


def _scene(image: Array) -> Scene:
    require(isinstance(image, np.ndarray), f"the image must be an array, not {image!r:.40}")
    return Scene(image[..., 2::-1] if image.ndim == 3 and image.shape[2] > 2 else image)
