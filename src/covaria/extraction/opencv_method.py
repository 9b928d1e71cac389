"""An OpenCV `Feature2D` as a detector and as a descriptor."""

import math
import threading
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np

from covaria.arrays import Array
from covaria.detectors.base import Detector
from covaria.detectors.registry import as_detector
from covaria.detectors.selection import Selection
from covaria.errors import CovariaError, require
from covaria.features import Features
from covaria.formats.opencv import SIFT_RADIUS_PER_SIZE, from_keypoints, sift_octave, to_keypoints
from covaria.imaging.reading import as_bytes
from covaria.imaging.scene import Scene

# Some of OpenCV's objects keep scratch space, so two threads must not enter one.
_OPENCV = threading.Lock()


@dataclass(frozen=True)
class OpenCVMethod(Detector):
    """Wraps a `cv2.Feature2D`. Its regions come with its own descriptors, if it has any.

    Binary descriptors become one 0 or 1 a bit, so that Euclidean distance ranks as Hamming's.

    Attributes:
        feature2d: Such as `cv2.SIFT_create()`.
        radius_per_size: A region's radius over its keypoint's `size`. By default 1.5 for SIFT,
            which makes it 3σ, and 0.5 for the others.
    """

    feature2d: Any
    radius_per_size: float | None = None

    def __post_init__(self) -> None:
        require(isinstance(self.feature2d, cv2.Feature2D), f"{self.feature2d!r} is no Feature2D")
        require(self._radius_per_size > 0, "radius_per_size must be positive")

    @property
    def name(self) -> str:
        """Such as "opencv:SIFT"."""
        return f"opencv:{type(self.feature2d).__name__.removeprefix('xfeatures2d_')}"

    @property
    def _radius_per_size(self) -> float:
        if self.radius_per_size is not None:
            return self.radius_per_size
        return SIFT_RADIUS_PER_SIZE if isinstance(self.feature2d, cv2.SIFT) else 0.5

    def find(self, scene: Scene, selection: Selection) -> Features:
        """The strongest keypoints. A keypoint with several orientations counts once for each."""
        image, descriptors = as_bytes(scene.grey), None
        if self.feature2d.descriptorSize():
            keypoints, values = self._call("detectAndCompute", image, None)
            descriptors = self._as_vectors(values)
        else:
            keypoints = self._call("detect", image, None)
        found = from_keypoints(
            keypoints, scene.size, descriptors, radius_per_size=self._radius_per_size
        )
        found = replace(found, descriptor_name=None if descriptors is None else self.name)
        return as_detector(lambda _: found).find(scene, selection)

    def describe(self, scene: Scene, regions: Features) -> Features:
        """Describe oriented regions as circles. Those that OpenCV drops get a row of zeros."""
        require(self.feature2d.descriptorSize(), f"{self.name} has no descriptor")
        keypoints = to_keypoints(regions, radius_per_size=self._radius_per_size)
        for row, keypoint in enumerate(keypoints):
            keypoint.octave, keypoint.class_id = self._octave(keypoint.size, min(scene.size)), row
        kept, values = (
            self._call("compute", as_bytes(scene.grey), keypoints) if keypoints else ((), None)
        )
        vectors = self._as_vectors(values)
        descriptors = np.zeros((len(regions), vectors.shape[1]), vectors.dtype)
        descriptors[[keypoint.class_id for keypoint in kept]] = vectors
        return replace(regions, descriptors=descriptors, descriptor_name=self.name)

    def _octave(self, size: float, shorter_side: int) -> int:
        """SIFT and ORB choose their pyramid level by `octave`, and not by `size`."""
        method = self.feature2d
        if isinstance(method, cv2.SIFT):
            return sift_octave(size, shorter_side, method.getNOctaveLayers(), method.getSigma())
        if isinstance(method, cv2.ORB):
            level = round(math.log(size / method.getPatchSize(), method.getScaleFactor()))
            return min(max(level, 0), method.getNLevels() - 1)
        return 0

    def _as_vectors(self, values: Array | None) -> Array:
        binary = self.feature2d.defaultNorm() in (cv2.NORM_HAMMING, cv2.NORM_HAMMING2)
        if values is None:
            values = np.empty((0, self.feature2d.descriptorSize()), np.uint8)
        return np.unpackbits(values, axis=1) if binary else values

    def _call(self, method: str, *arguments: object) -> Any:
        try:
            with _OPENCV:
                return getattr(self.feature2d, method)(*arguments)
        except cv2.error as error:
            raise CovariaError(f"{self.name} failed in {method}: {error.err}") from error
