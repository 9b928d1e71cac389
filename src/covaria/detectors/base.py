"""What every detector is."""

from abc import ABC, abstractmethod

from covaria.detectors.selection import Selection
from covaria.features import Features
from covaria.imaging.scene import Scene


class Detector(ABC):
    """A detection method with its options. Subclasses are frozen dataclasses."""

    @abstractmethod
    def find(self, scene: Scene, selection: Selection) -> Features:
        """Propose candidate regions, and return those that `selection.choose` keeps."""
