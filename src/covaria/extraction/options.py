"""The one record of extraction options. Every public signature that extracts fills it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from PIL import Image

from covaria.defaults import DEFAULT_DESCRIPTOR, DEFAULT_DETECTOR
from covaria.errors import require_count
from covaria.extraction.opencv_method import OpenCVMethod
from covaria.extraction.resolver import (
    Describer,
    DescriptorLike,
    DetectorLike,
    as_descriptor,
    as_detector,
)
from covaria.extraction.stages import describe_oriented, detect, oriented_regions
from covaria.features import Features
from covaria.files.writing import PathLike
from covaria.imaging.reading import ImageLike
from covaria.imaging.resizing import rescaled
from covaria.imaging.scene import Scene
from covaria.runtime.precompiling import expect

type Draw = Callable[[Path, Features], Image.Image]


@dataclass(frozen=True, kw_only=True)
class Extraction:
    """What to do with each image. The options are checked when the record is made.

    Attributes:
        detector, descriptor, max_features, max_size, upright: As for `extract`.
        mask: For `extract_files`: one image for all, or a folder that holds a.jpg.png or a.png
            for each a.jpg.
        draw: For `extract_files`: a function from an image's path and features to a picture,
            such as `draw_regions`.
    """

    detector: DetectorLike = DEFAULT_DETECTOR
    descriptor: DescriptorLike = DEFAULT_DESCRIPTOR
    max_features: int | None = None
    max_size: int | None = None
    upright: bool = False
    mask: PathLike | None = None
    draw: Draw | None = None

    def __post_init__(self) -> None:
        detector = as_detector(self.detector)
        as_descriptor(self.descriptor)
        if self.max_features is not None:
            require_count("max_features", self.max_features, least=0)
        if self.max_size is not None:
            require_count("max_size", self.max_size)
        if type(detector) is type(as_detector(DEFAULT_DETECTOR)):
            expect("extract")

    def cache_identity(self) -> tuple[object, object]:
        """Return the methods, since a name alone carries no version."""
        return as_detector(self.detector), as_descriptor(self.descriptor)

    def features_of(
        self, image: ImageLike | Scene, mask: ImageLike | None = None, workers: int = 1
    ) -> Features:
        """Return one image's described regions. The arguments are those of `extract`."""
        return self.features_by_each([self.descriptor], image, mask, workers)[0]

    def features_by_each(
        self,
        descriptors: Sequence[DescriptorLike],
        image: ImageLike | Scene,
        mask: ImageLike | None = None,
        workers: int = 1,
    ) -> list[Features]:
        """Return what `features_of` gives with each of some descriptors, from one detection."""
        scene = Scene.of(image, workers, self.max_size)
        detector = as_detector(self.detector)
        regions = detect(scene, detector, max_features=self.max_features, mask=mask)

        def is_done(method: Describer) -> bool:
            """OpenCV describes as it detects, at its own orientations."""
            return isinstance(method, OpenCVMethod) and method == detector and not self.upright

        methods = [as_descriptor(descriptor) for descriptor in descriptors]
        to_do = [method for method in methods if not is_done(method)]
        described = iter(describe_oriented(scene, partial(self._oriented, scene, regions), to_do))
        each = (regions if is_done(method) else next(described) for method in methods)
        return [rescaled(features, scene.size, scene.original_size) for features in each]

    def regions_of(self, scene: Scene, mask: ImageLike | None = None) -> Features:
        """Return a scene's regions, with the frames that would be described."""
        regions = detect(scene, self.detector, max_features=self.max_features, mask=mask)
        return self._oriented(scene, regions, as_descriptor(self.descriptor))

    def _oriented(self, scene: Scene, regions: Features, method: Describer) -> Features:
        oriented = oriented_regions(scene, regions, method, upright=self.upright, every_peak=True)
        # A second orientation counts against the budget too.
        return oriented[: self.max_features] if len(oriented) > len(regions) else oriented
