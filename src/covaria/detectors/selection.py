"""From a detector's candidates to its result: rank, refine, mask, merge, and stop at the budget."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from covaria.detectors.duplicates import NEAR_COPIES, Separation, distinct_regions
from covaria.errors import require, require_count
from covaria.features import Array, Features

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

    def admits(self, centres: Array) -> Array:
        """Which of the (n, 2) centres have their nearest pixel in the image and in the mask."""
        x, y = np.floor(centres + 0.5).T
        inside = (x >= 0) & (y >= 0) & (x < self.image_size[0]) & (y < self.image_size[1])
        if self.mask is not None:
            inside[inside] = self.mask[y[inside].astype(np.intp), x[inside].astype(np.intp)]
        return inside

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
        budget = len(ranked) if self.max_features is None else self.max_features
        seeds, kept, kept_frames, examined = ranked[:0], ranked[:0], frames[:0], 0
        while len(kept) < budget and examined < len(ranked):
            # Many candidates drop out. The share kept so far tells how many more are needed.
            wanted = (budget - len(kept)) * (examined + 2) // (len(kept) + 2) * 9 // 8 + 8
            batch, examined = ranked[examined : examined + wanted], examined + wanted
            batch = batch[self.admits(frames[batch, :, 2])]
            if merge and refine is not None:  # Copies would be refined to one region.
                known, seeds = len(seeds), np.concatenate([seeds, batch])
                seeds = seeds[distinct_regions(frames[seeds], self.image_size, separation)]
                batch = seeds[known:]
            batch_frames = frames[batch]
            if refine is not None:
                batch_frames, usable = refine(batch_frames)
                usable = usable & self.admits(batch_frames[:, :, 2])
                batch, batch_frames = batch[usable], batch_frames[usable]
            kept = np.concatenate([kept, batch])
            kept_frames = np.concatenate([kept_frames, batch_frames])
            if merge:
                distinct = distinct_regions(kept_frames, self.image_size, separation)
                kept, kept_frames = kept[distinct], kept_frames[distinct]
        return Features(kept_frames[:budget], response[kept[:budget]], self.image_size)


def strongest_first(response: Array) -> Array:
    """The order of falling float32 responses, with equal ones as they were."""
    # One integer holds both response and row. Sorting those is far faster than a stable argsort.
    bits = (np.float32(0) - response.astype(np.float32)).view(np.int32).astype(np.int64)
    rising = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)
    return np.sort(rising << 32 | np.arange(len(bits))) & 0xFFFFFFFF
