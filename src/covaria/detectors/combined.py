"""Several detectors under one budget."""

from dataclasses import dataclass, replace

import numpy as np

from covaria.detectors.base import Detector
from covaria.detectors.selection import Selection
from covaria.errors import require
from covaria.features import Features
from covaria.imaging.scene import Scene


@dataclass(frozen=True)
class Combined(Detector):
    """Detectors that take turns to give their next strongest region; the name `a+b`.

    Their responses cannot be compared, so a region's response here is 1 over its rank with its
    own detector. A region that nearly coincides with an earlier one is dropped. A detector that
    runs out leaves its share of the budget to the others.
    """

    parts: tuple[Detector, ...]

    def __post_init__(self) -> None:
        require(
            isinstance(self.parts, tuple | list)
            and self.parts
            and all(isinstance(part, Detector) for part in self.parts),
            f"Combined takes a tuple of Detector instances, not {self.parts!r}",
        )
        object.__setattr__(self, "parts", tuple(self.parts))

    def find(self, scene: Scene, selection: Selection) -> Features:
        asked = selection.max_features
        while True:
            found = [
                part.find(scene, replace(selection, max_features=asked)) for part in self.parts
            ]
            chosen = selection.choose(
                np.concatenate([regions.frames for regions in found]),
                np.concatenate([1 / np.arange(1, len(regions) + 1) for regions in found]),
            )
            exhausted = asked is None or all(len(regions) < asked for regions in found)
            if exhausted or len(chosen) == selection.max_features:
                return chosen
            asked = 2 * max(map(len, found))  # Suppression left fewer than the budget.
