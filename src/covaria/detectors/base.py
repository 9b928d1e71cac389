"""What every detector is."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

from covaria.arrays import Array
from covaria.detectors.selection import Selection
from covaria.errors import require
from covaria.features import Features
from covaria.imaging.scene import Scene


class Detector(ABC):
    """A detection method with its options. Subclasses are frozen dataclasses."""

    version: ClassVar[int] = 1
    """Raise it when the results change, so that caches drop the old ones."""

    @abstractmethod
    def find(self, scene: Scene, selection: Selection) -> Features:
        """Propose candidate regions, and return those that `selection.choose` keeps."""


@dataclass(frozen=True)
class FunctionDetector(Detector):
    """A user's function from the grey image to `Features`."""

    function: Callable[[Array], Features]

    def find(self, scene: Scene, selection: Selection) -> Features:
        found = self.function(scene.grey)
        require(isinstance(found, Features), "a detector function must return Features")
        return selection.strongest(found)
