"""Regions that another program has written beside the images, as a detector."""

import os
from dataclasses import dataclass
from pathlib import Path

from covaria.detectors.base import Detector
from covaria.detectors.selection import Selection
from covaria.errors import CovariaError, require, require_range
from covaria.features import Features
from covaria.imaging.resizing import rescaled
from covaria.imaging.scene import Scene


@dataclass(frozen=True)
class RegionFiles(Detector):
    """Regions, and perhaps descriptors, in Oxford-format or .npz files beside the images.

    Attributes:
        suffix: With ".hesaff", img1.ppm has its regions in img1.hesaff or img1.ppm.hesaff.
        magnification: How many times larger than the detected regions the ellipses are.
        ranked: Whether rows come strongest first. A file that has no responses and is not
            ranked cannot be cut to a benchmark's budget, so all its regions take part.
    """

    suffix: str
    magnification: float = 1.0
    ranked: bool = False

    def __post_init__(self) -> None:
        require(self.suffix.strip("."), "region files need a suffix, such as files:.hesaff")
        require_range("magnification", self.magnification, 1e-6, 1e6)
        object.__setattr__(self, "suffix", "." + self.suffix.removeprefix("."))

    @property
    def name(self) -> str:
        """Such as "files:.hesaff"."""
        return f"files:{self.suffix}"

    def cache_identity(self) -> None:
        """None: the regions are in files that may change, so they are never cached."""

    def find(self, scene: Scene, selection: Selection) -> Features:
        """Return the file's strongest regions. Without responses, those are its first ones."""
        return selection.strongest(self.read(scene))

    def read(self, scene: Scene) -> Features:
        """Return all regions of a scene's file, in the file's order and the scene's pixels."""
        from covaria.formats.files import read_features

        found = read_features(
            self.beside(scene.path),
            image_size=scene.original_size,
            magnification=self.magnification,
        )
        return rescaled(found, scene.original_size, scene.size)

    def beside(self, image: object) -> Path:
        """Return the file that belongs to an image."""
        if not isinstance(image, str | os.PathLike):
            raise CovariaError(f"{self.name} needs images on disk, given by their paths")
        path = Path(image)
        files = [path.parent / (start + self.suffix) for start in (path.stem, path.name)]
        found = [file for file in files if file.is_file()]
        require(found, f"{files[0]} is missing, and so is {files[1].name}")
        return found[0]
