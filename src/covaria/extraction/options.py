"""The one record of extraction options. Every public signature that extracts fills it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

from PIL import Image

from covaria.defaults import DEFAULT_DESCRIPTOR, DEFAULT_DETECTOR
from covaria.errors import require_count
from covaria.extraction.opencv_method import OpenCVMethod
from covaria.extraction.resolver import DescriptorLike, DetectorLike, as_descriptor, as_detector
from covaria.extraction.stages import describe, detect, oriented_regions
from covaria.features import Features
from covaria.files.writing import PathLike
from covaria.imaging.reading import ImageLike
from covaria.imaging.resizing import rescaled
from covaria.imaging.scene import Scene

Draw: TypeAlias = Callable[[Path, Features], Image.Image]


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
        as_detector(self.detector)
        as_descriptor(self.descriptor)
        if self.max_features is not None:
            require_count("max_features", self.max_features, least=0)
        if self.max_size is not None:
            require_count("max_size", self.max_size)

    def cache_identity(self) -> tuple[object, object]:
        """Return the methods, since a name alone carries no version."""
        return as_detector(self.detector), as_descriptor(self.descriptor)

    def features_of(
        self, image: ImageLike | Scene, mask: ImageLike | None = None, workers: int = 1
    ) -> Features:
        """Return one image's described regions. The arguments are those of `extract`."""
        scene = Scene.of(image, workers, self.max_size)
        return rescaled(self._in_scene(scene, mask), scene.size, scene.original_size)

    def regions_of(self, scene: Scene, mask: ImageLike | None = None) -> Features:
        """Return a scene's regions, with the frames that would be described."""
        regions = detect(scene, self.detector, max_features=self.max_features, mask=mask)
        return self._oriented(scene, regions)

    def _in_scene(self, scene: Scene, mask: ImageLike | None) -> Features:
        detector, descriptor = as_detector(self.detector), as_descriptor(self.descriptor)
        regions = detect(scene, detector, max_features=self.max_features, mask=mask)
        if isinstance(descriptor, OpenCVMethod) and descriptor == detector and not self.upright:
            return regions  # OpenCV has described them, at its own orientations.
        return describe(scene, self._oriented(scene, regions), descriptor, keep_orientation=True)

    def _oriented(self, scene: Scene, regions: Features) -> Features:
        oriented = oriented_regions(scene, regions, as_descriptor(self.descriptor), self.upright)
        # A second orientation counts against the budget too.
        return oriented[: self.max_features] if len(oriented) > len(regions) else oriented
