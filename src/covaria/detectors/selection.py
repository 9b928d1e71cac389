"""From a detector's candidates to its result: rank, refine, mask, merge, and stop at the budget."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.detectors.duplicates import NEAR_COPIES, Separation, distinct_regions
from covaria.errors import require, require_count
from covaria.features import Features

Refine: TypeAlias = Callable[[Array], tuple[Array, Array]]
"""Takes frames; returns as many improved frames, and which of them are usable."""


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
        """Which frames have the pixel nearest their centre in the image and in the mask."""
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
        merge: bool = True,
        separation: Separation = NEAR_COPIES,
    ) -> Features:
        """Keep the strongest admitted candidates. Equal responses keep their order.

        `refine` runs on only as many candidates as the budget needs. With `merge`, a region
        within `separation` of a stronger one is dropped. A smaller budget always gives
        the first rows of a larger one.
        """
        ranked = strongest_first(response)
        ranked = ranked[self.admits(frames)[ranked]]
        budget = len(ranked) if self.max_features is None else self.max_features
        kept, kept_frames, seeds, examined = ranked[:0], frames[:0], frames[:0], 0
        while len(kept) < budget and examined < len(ranked):
            # Many candidates drop out. The share kept so far tells how many more are needed.
            wanted = (budget - len(kept)) * (examined + 2) // (len(kept) + 2) * 9 // 8 + 8
            batch, examined = ranked[examined : examined + wanted], examined + wanted
            batch_frames = frames.take(batch, axis=0)
            if merge and refine is not None:  # Copies would be refined to one region.
                batch, batch_frames = self._new(batch, batch_frames, seeds, separation)
                seeds = _joined(seeds, batch_frames)
            if refine is not None:
                batch_frames, usable = refine(batch_frames)
                usable = usable & self.admits(batch_frames)
                batch, batch_frames = batch[usable], batch_frames.compress(usable, axis=0)
            if merge:
                batch, batch_frames = self._new(batch, batch_frames, kept_frames, separation)
            kept = _joined(kept, batch)
            kept_frames = _joined(kept_frames, batch_frames)
        return Features(kept_frames[:budget], response[kept[:budget]], self.image_size)

    def _new(
        self, rows: Array, frames: Array, earlier: Array, separation: Separation
    ) -> tuple[Array, Array]:
        """The rows and frames that repeat neither an earlier frame nor each other."""
        both = _joined(earlier, frames)
        new = distinct_regions(both, self.image_size, separation, len(earlier))[len(earlier) :]
        return rows[new], frames.compress(new, axis=0)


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
    # One integer holds both response and row. Sorting those is far faster than a stable argsort.
    bits = (np.float32(0) - response.astype(np.float32)).view(np.int32).astype(np.int64)
    rising = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)
    return np.sort(rising << 32 | np.arange(len(bits))) & 0xFFFFFFFF
