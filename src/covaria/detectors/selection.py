"""From a detector's candidates to its result: rank, refine, mask, suppress, and keep a budget."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.detectors.suppression import NEAR_COPIES, SuppressionLimits, distinct_regions
from covaria.errors import require, require_count
from covaria.features import Features

type Refine = Callable[[Array], tuple[Array, Array]]
"""Takes frames; returns as many improved frames, and which of them are usable."""

# A few candidates too many cost less than one more batch.
_MARGIN = 1.125
_LEAST_BATCH = 8


@dataclass(frozen=True, eq=False)
class Selection:
    """Which regions the caller wants.

    Attributes:
        image_size: (width, height). Centres must lie in the image.
        max_features: How many at most, or None for all.
        mask: (height, width) booleans that are true where centres may lie, or None.
    """

    image_size: tuple[int, int]
    max_features: int | None = None
    mask: Array | None = None

    def __post_init__(self) -> None:
        if self.max_features is not None:
            require_count("max_features", self.max_features, least=0)
        if self.mask is not None:
            require(
                self.mask.shape[::-1] == self.image_size,
                f"the mask's shape is {self.mask.shape}, the image's {self.image_size[::-1]}",
            )

    def admits(self, frames: Array) -> Array:
        """Return whether the pixel nearest each frame's centre is in the image and the mask."""
        admitted = np.empty(len(frames), np.bool_)
        _admit(np.require(frames, np.float64, ["C", "W"]), self.image_size, self.mask, admitted)
        return admitted

    def strongest(self, found: Features) -> Features:
        """Return the strongest admitted rows of finished features, with their descriptors."""
        ranked = strongest_first(found.response)
        ranked = ranked[self.admits(found.frames)[ranked]]
        return replace(found[ranked[: self.max_features]], image_size=self.image_size)

    def choose(
        self,
        frames: Array,
        response: Array,
        *,
        refine: Refine | None = None,
        suppression: SuppressionLimits | None = NEAR_COPIES,
    ) -> Features:
        """Keep the strongest admitted candidates.

        Args:
            frames: (n, 2, 3) candidates, in any order.
            response: (n,) their strengths. Equal ones keep their order.
            refine: From some frames to as many better ones, and which of those are usable. It
                runs on only as many candidates as the budget needs.
            suppression: Drop a region that is within these limits of a stronger one. With
                None, there is no non-maximum suppression.

        Returns:
            The regions, strongest first. A smaller budget gives the first rows of a larger one.
        """
        ranked = strongest_first(response)
        ranked = ranked[self.admits(frames)[ranked]]
        budget = len(ranked) if self.max_features is None else self.max_features
        kept, kept_frames = ranked[:0], frames[:0]
        seeds = frames[:0]  # the frames that went into `refine`
        examined = 0
        while len(kept) < budget and examined < len(ranked):
            batch = ranked[examined : examined + _batch_size(budget, len(kept), examined)]
            batch_frames = frames.take(batch, axis=0)
            examined += len(batch)
            if refine is not None:
                if suppression is not None:  # Copies would be refined to one region.
                    batch, batch_frames = self._distinct(batch, batch_frames, seeds, suppression)
                    seeds = _joined(seeds, batch_frames)
                batch_frames, usable = refine(batch_frames)
                usable = usable & self.admits(batch_frames)
                batch, batch_frames = batch[usable], batch_frames.compress(usable, axis=0)
            if suppression is not None:
                batch, batch_frames = self._distinct(batch, batch_frames, kept_frames, suppression)
            kept = _joined(kept, batch)
            kept_frames = _joined(kept_frames, batch_frames)
        return Features(kept_frames[:budget], response[kept[:budget]], self.image_size)

    def _distinct(
        self, rows: Array, frames: Array, earlier: Array, limits: SuppressionLimits
    ) -> tuple[Array, Array]:
        """The rows and frames that repeat neither an earlier frame nor each other."""
        both = _joined(earlier, frames)
        new = distinct_regions(both, self.image_size, limits, known=len(earlier))[len(earlier) :]
        return rows[new], frames.compress(new, axis=0)


def _batch_size(budget: int, kept: int, examined: int) -> int:
    """Many candidates drop out. The share kept so far tells how many more are needed."""
    missing = budget - kept
    survival_rate = (kept + 2) / (examined + 2)  # 1 at first, and never 0
    return int(_MARGIN * missing / survival_rate) + _LEAST_BATCH


def _joined(first: Array, second: Array) -> Array:
    """The first batch is often the only one, and too large to copy for nothing."""
    return np.concatenate([first, second]) if len(first) else second


@kernel
def _admit(frames: Array, size: tuple[int, int], mask: Array | None, admitted: Array) -> None:
    for index in range(len(frames)):
        x, y = frames[index, 0, 2] + 0.5, frames[index, 1, 2] + 0.5
        admitted[index] = 0 <= x < size[0] and 0 <= y < size[1]
        if mask is not None and admitted[index]:
            admitted[index] = mask[int(y), int(x)]


def strongest_first(response: Array) -> Array:
    """The order of falling float32 responses, with equal ones as they were."""
    # Sorting integers that hold both the response and the row is far faster than a stable argsort.
    negated = np.float32(0) - response.astype(np.float32)  # 0 − x, since −x may be −0
    bits = negated.view(np.int32).astype(np.int64)
    # A float's bits are a sign and a magnitude, and the magnitudes sort as integers do.
    magnitude = bits & 0x7FFFFFFF
    keys = np.where(bits < 0, -magnitude, magnitude)
    rows = np.arange(len(keys))
    return np.sort((keys << 32) | rows) & 0xFFFFFFFF
