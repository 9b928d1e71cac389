"""Covaria behind the interface of OpenCV's detectors."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import cv2
import numpy as np

from covaria.arrays import Array
from covaria.defaults import DEFAULT_DETECTOR
from covaria.descriptors.orientation import oriented_frames
from covaria.errors import require, require_count
from covaria.extraction.resolver import DescriptorLike, DetectorLike, as_descriptor, as_detector
from covaria.extraction.stages import describe, detect
from covaria.features import Features, upright_frames
from covaria.formats.opencv import from_keypoints, to_descriptors, to_keypoints
from covaria.imaging.scene import Scene

Keypoints: TypeAlias = tuple[cv2.KeyPoint, ...]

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
        as_detector(self.detector)
        as_descriptor(self.descriptor)

    def detect(self, image: Array, mask: Array | None = None) -> Keypoints:
        """Oriented keypoints, strongest first, where the mask is not zero."""
        return tuple(to_keypoints(self._regions(_scene(image), mask)))

    def compute(
        self, image: Array, keypoints: Sequence[cv2.KeyPoint], descriptors: Any = None
    ) -> tuple[Keypoints, Array]:
        """The keypoints, from any detector, and a descriptor for each."""
        return tuple(keypoints), self._descriptors(_scene(image), from_keypoints(keypoints))

    def detectAndCompute(
        self, image: Array, mask: Array | None = None, descriptors: Any = None
    ) -> tuple[Keypoints, Array]:
        """`detect` and `compute`, on one scale space."""
        scene = _scene(image)
        regions = self._regions(scene, mask)
        return tuple(to_keypoints(regions)), self._descriptors(scene, regions)

    def descriptorSize(self) -> int:
        """The length of a descriptor."""
        return self.compute(_FLAT, [])[1].shape[1]

    def descriptorType(self) -> int:
        """`cv2.CV_32F`."""
        return cv2.CV_32F

    def defaultNorm(self) -> int:
        """`cv2.NORM_L2`."""
        return cv2.NORM_L2

    def getDefaultName(self) -> str:
        """The name, in OpenCV's style."""
        return "Feature2D.Covaria"

    def _regions(self, scene: Scene, mask: Array | None) -> Features:
        regions = detect(scene, self.detector, max_features=self.nfeatures or None, mask=mask)
        frames = upright_frames(regions.frames)
        if not self.upright:
            frames = oriented_frames(scene.scale_space, frames)
        return replace(regions, frames=frames)

    def _descriptors(self, scene: Scene, regions: Features) -> Array:
        return to_descriptors(describe(scene, regions, self.descriptor, keep_orientation=True))


def _scene(image: Array) -> Scene:
    require(isinstance(image, np.ndarray), f"the image must be an array, not {image!r:.40}")
    return Scene(image[..., 2::-1] if image.ndim == 3 and image.shape[2] > 2 else image)
