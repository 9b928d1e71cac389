"""An OpenCV `Feature2D` as a detector and as a descriptor."""

import threading
from dataclasses import dataclass, field, replace
from operator import attrgetter
from typing import Any

import numpy as np

from covaria.arrays import Array
from covaria.detectors.base import Detector
from covaria.detectors.selection import Selection
from covaria.errors import CovariaError, require
from covaria.features import Features
from covaria.formats.opencv import SIFT_RADIUS_PER_SIZE, from_keypoints, to_keypoints
from covaria.identity import EUCLIDEAN, HAMMING, DescriptorIdentity
from covaria.imaging.reading import as_bytes
from covaria.imaging.scene import Scene
from covaria.naming import options_text, split_options
from covaria.runtime.extras import import_extra

# Some of OpenCV's objects keep scratch space, so two threads must not enter one.
_OPENCV = threading.Lock()


@dataclass(frozen=True)
class OpenCVMethod(Detector):
    """Wraps a `cv2.Feature2D`. Its regions come with its own descriptors, if it has any.

    Binary descriptors become one 0 or 1 a bit, and are matched by Hamming distance.

    Attributes:
        feature2d: Such as `cv2.SIFT_create()`.
        radius_per_size: A region's radius over its keypoint's `size`. By default 1.5 for SIFT,
            which makes it 3σ, and 0.5 for the others.
    """

    feature2d: Any
    radius_per_size: float | None = None

    def __post_init__(self) -> None:
        is_method = isinstance(self.feature2d, _cv2().Feature2D)
        require(is_method, f"{self.feature2d!r} is no Feature2D")
        require(self._radius_per_size > 0, "radius_per_size must be positive")

    @property
    def name(self) -> str:
        """Such as "opencv:SIFT"."""
        return f"opencv:{type(self.feature2d).__name__.removeprefix('xfeatures2d_')}"

    @property
    def identity(self) -> DescriptorIdentity:
        """The name and the metric. OpenCV does not tell which options change its vectors."""
        return DescriptorIdentity(self.name, metric=HAMMING if self._is_binary else EUCLIDEAN)

    def find(self, scene: Scene, selection: Selection) -> Features:
        """Return the strongest keypoints. One with several orientations counts once for each."""
        return selection.strongest(self._detect_with(self.feature2d, scene))

    def describe(self, scene: Scene, regions: Features) -> Features:
        """Return oriented regions, described as circles. Those that OpenCV drops get zeros."""
        return replace(
            regions,
            descriptors=self.vectors(scene, regions.frames),
            descriptor_name=self.name,
            descriptor_identity=self.identity,
        )

    def vectors(self, scene: Scene, frames: Array) -> Array:
        """Return the (n, d) descriptors of oriented frames."""
        self.require_descriptor()
        if not len(frames):
            return self.of_nothing()
        # `compute` drops and reorders keypoints, so each carries its row as its response.
        regions = Features(frames, np.arange(len(frames)), scene.size)
        keypoints = to_keypoints(
            regions, radius_per_size=self._radius_per_size, method=self.feature2d
        )
        kept, values = self._call(self.feature2d.compute, as_bytes(scene.grey), keypoints)
        vectors = self._as_vectors(values)
        descriptors = np.zeros((len(regions), vectors.shape[1]), vectors.dtype)
        descriptors[[int(keypoint.response) for keypoint in kept]] = vectors
        return descriptors

    def of_nothing(self) -> Array:
        """Return the (0, d) result for no regions, which tells the length and the type."""
        return self._as_vectors(None)

    def require_descriptor(self) -> None:
        """Raise an error if the method only detects."""
        require(self.feature2d.descriptorSize(), f"{self.name} has no descriptor")

    @property
    def _radius_per_size(self) -> float:
        if self.radius_per_size is not None:
            return self.radius_per_size
        return SIFT_RADIUS_PER_SIZE if isinstance(self.feature2d, _cv2().SIFT) else 0.5

    @property
    def _is_binary(self) -> bool:
        return self.feature2d.defaultNorm() in (_cv2().NORM_HAMMING, _cv2().NORM_HAMMING2)

    def _detect_with(self, feature2d: Any, scene: Scene) -> Features:
        image, radius_per_size = as_bytes(scene.grey), self._radius_per_size
        if not feature2d.descriptorSize():
            keypoints = self._call(feature2d.detect, image, None)
            return from_keypoints(keypoints, scene.size, radius_per_size=radius_per_size)
        keypoints, values = self._call(feature2d.detectAndCompute, image, None)
        return replace(
            from_keypoints(keypoints, scene.size, radius_per_size=radius_per_size),
            descriptors=self._as_vectors(values),
            descriptor_name=self.name,
            descriptor_identity=self.identity,
        )

    def _as_vectors(self, values: Array | None) -> Array:
        if values is None:
            holds_floats = self.feature2d.descriptorType() == _cv2().CV_32F
            shape = 0, self.feature2d.descriptorSize()
            values = np.empty(shape, np.float32 if holds_floats else np.uint8)
        return np.unpackbits(values, axis=1) if self._is_binary else values

    def _call(self, method: Any, *arguments: object) -> Any:
        try:
            with _OPENCV:
                return method(*arguments)
        except _cv2().error as error:
            raise CovariaError(f"{self.name} failed in {method.__name__}: {error.err}") from error


@dataclass(frozen=True, kw_only=True)
class _NamedOpenCVMethod(OpenCVMethod):
    """OpenCV's objects cannot be pickled, so a worker makes its own from the text."""

    feature2d: Any = field(compare=False)
    text: str

    def find(self, scene: Scene, selection: Selection) -> Features:
        feature2d, has_options = self.feature2d, "(" in self.text
        if selection.max_features and hasattr(feature2d, "setMaxFeatures") and not has_options:
            feature2d = _created(self.text)  # its own, as other threads may have other budgets
            feature2d.setMaxFeatures(selection.max_features)  # ORB would stop at 500.
        return selection.strongest(self._detect_with(feature2d, scene))

    def __reduce__(self) -> tuple[Any, ...]:
        return named_opencv_method, (self.text,)


def named_opencv_method(text: str) -> OpenCVMethod:
    """Return the method for a class's name, such as "ORB" or "ORB(nlevels=4)"."""
    return _NamedOpenCVMethod(feature2d=_created(text), text=text)


def _created(text: str) -> Any:
    name, options = split_options(text)
    try:
        create = attrgetter(name)(_cv2()).create
    except AttributeError:
        example = "such as SIFT, ORB or xfeatures2d.HarrisLaplaceFeatureDetector"
        raise CovariaError(f"this OpenCV cannot create {name!r}; name a class, {example}") from None
    try:
        return create(**options)
    except (TypeError, _cv2().error) as error:
        given = options_text(options) or "no options"
        raise CovariaError(f"this OpenCV cannot create {name!r} with {given}") from error


def _cv2() -> Any:
    return import_extra("cv2", "opencv")
