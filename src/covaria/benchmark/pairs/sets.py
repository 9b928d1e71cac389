"""Pairs of images whose true geometry is known, and named sets of them."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from covaria.arrays import Array
from covaria.benchmark.pairs.cameras import CameraPair
from covaria.errors import CovariaError, look_up, require, require_range

_MODELS = dict.fromkeys(("homography", "fundamental"))


@dataclass(frozen=True, eq=False, repr=False)
class MarkedPoints:
    """The truth about a hard pair: points that are known to correspond.

    Attributes:
        model: What to fit: "homography" or "fundamental".
        points: (n, 4): x and y in the first image, then in the second.
        limit: A model solves the pair if the points' median error is below so many pixels.
    """

    model: str
    points: Array
    limit: float

    def __post_init__(self) -> None:
        look_up("model", str(self.model), _MODELS)
        require_range("limit", self.limit, 1e-3, 1e6)
        wanted = "points must be one or more rows of four finite numbers: x y x y"
        try:
            points = np.array(self.points, np.float64)
        except (TypeError, ValueError):
            raise CovariaError(wanted) from None
        require(points.shape[1:] == (4,) and len(points) and np.isfinite(points).all(), wanted)
        object.__setattr__(self, "points", points)

    def __repr__(self) -> str:
        return f"MarkedPoints({self.model}, {len(self.points)} points, limit {self.limit:g} px)"


@dataclass(frozen=True, eq=False)
class ImagePair:
    """Two images, by their paths from their set's folder, and the truth about them."""

    a: str
    b: str
    truth: CameraPair | MarkedPoints


@dataclass(frozen=True, eq=False, repr=False)
class PairSet:
    """The pairs of one scene, or a set of hard pairs.

    Attributes:
        name: What tables and plots call it.
        folder: Where the images are.
        pairs: All with cameras, or all with marked points.
        notes: What was left out on reading.
    """

    name: str
    folder: Path
    pairs: tuple[ImagePair, ...]
    notes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        # A worker may have another working folder.
        object.__setattr__(self, "folder", Path(self.folder).absolute())
        object.__setattr__(self, "pairs", tuple(self.pairs))
        require(self.pairs, " ".join([f"{self.name} has no pair to score.", *self.notes]))
        kinds = {type(pair.truth) for pair in self.pairs}
        require(len(kinds) == 1, f"{self.name} mixes pairs with cameras and with marked points")

    @property
    def has_cameras(self) -> bool:
        """Whether it is a scene, and not a set of pairs with marked points."""
        return isinstance(self.pairs[0].truth, CameraPair)

    @property
    def images(self) -> list[str]:
        """The names of the images that the pairs use."""
        return sorted({name for pair in self.pairs for name in (pair.a, pair.b)})

    def __repr__(self) -> str:
        truth = "cameras" if self.has_cameras else "marked points"
        return f"PairSet({self.name!r}, {len(self.pairs)} pairs with {truth})"
