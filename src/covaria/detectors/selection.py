"""From a detector's candidates to its result: rank, refine, mask, suppress, and keep a budget."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import kernel
from covaria.detectors.suppression import NEAR_COPIES, DistinctRegions, SuppressionLimits
from covaria.errors import require, require_count
from covaria.features import Features

type Refine = Callable[[Array], tuple[Array, Array]]
"""Takes frames; returns as many improved frames, and which of them are usable."""

_USUAL_SURVIVAL_RATE = 0.85  # of the candidates that are refined
_ROW_BITS = 32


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
        _admit(_for_kernels(frames, np.float64), self.image_size, self.mask, admitted)
        return admitted

    def strongest(self, found: Features) -> Features:
        """Return the strongest admitted rows of finished features, with their descriptors."""
        ranked = strongest_first(found.response, self.admits(found.frames))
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
        frames = _for_kernels(frames, np.float64)
        ranked = strongest_first(response, self.admits(frames))
        budget = len(ranked) if self.max_features is None else self.max_features
        if refine is None:
            kept = DistinctRegions(self.image_size, suppression, capacity=min(budget, len(ranked)))
            rows, _ = kept.add(frames, ranked, budget)
            frames = frames.take(rows, axis=0)
        else:
            rows, frames = self._refined(frames, ranked, budget, refine, suppression)
        return Features(frames, response[rows], self.image_size)

    def _refined(
        self,
        frames: Array,
        ranked: Array,
        budget: int,
        refine: Refine,
        limits: SuppressionLimits | None,
    ) -> tuple[Array, Array]:
        """The rows that are kept, and their refined frames."""
        # Suppression comes first too, since near copies would be refined to one region.
        seeds = DistinctRegions(self.image_size, limits, capacity=len(ranked))
        results = DistinctRegions(self.image_size, limits, capacity=min(budget, len(ranked)))
        kept_rows, kept_frames = [ranked[:0]], [frames[:0]]
        tried = kept = 0
        while kept < budget and len(ranked):
            batch, ranked = seeds.add(frames, ranked, _batch_size(budget, kept, tried))
            refined, usable = refine(frames.take(batch, axis=0))
            refined = _for_kernels(refined, np.float64)
            (admitted,) = (usable & self.admits(refined)).nonzero()
            new, _ = results.add(refined, admitted, budget - kept)
            kept_rows.append(batch[new])
            kept_frames.append(refined.take(new, axis=0))
            tried += len(batch)
            kept += len(new)
        return np.concatenate(kept_rows), np.concatenate(kept_frames)


def _batch_size(budget: int, kept: int, tried: int) -> int:
    """Many candidates drop out. The share kept so far tells how many more are needed."""
    missing = budget - kept
    survival_rate = (kept + _USUAL_SURVIVAL_RATE) / (tried + 1)  # never 0
    # The survivors vary by about their root. A few too many cost less than one more batch.
    return math.ceil((missing + 2 * math.sqrt(missing)) / survival_rate)


def _for_kernels(array: Array, dtype: type) -> Array:
    """Any other layout, and a read-only array, would have a kernel compiled again."""
    return np.array(array, dtype, order="C", copy=None if array.flags.writeable else True)


@kernel
def _admit(frames: Array, size: tuple[int, int], mask: Array | None, admitted: Array) -> None:
    for index in range(len(frames)):
        x, y = frames[index, 0, 2] + 0.5, frames[index, 1, 2] + 0.5
        admitted[index] = 0 <= x < size[0] and 0 <= y < size[1]
        if mask is not None and admitted[index]:
            admitted[index] = mask[int(y), int(x)]


def strongest_first(response: Array, admitted: Array) -> Array:
    """The admitted rows in the order of falling float32 responses, with equal ones as they were."""
    # Sorting integers that hold both the response and the row is far faster than a stable argsort.
    keys = np.empty(len(response), np.int64)
    keys = keys[: _write_keys(_for_kernels(response, np.float32).view(np.int32), admitted, keys)]
    keys.sort()
    keys &= 2**_ROW_BITS - 1
    return keys


@kernel
def _write_keys(response_bits: Array, admitted: Array, keys: Array) -> int:
    count = 0
    for row in range(len(response_bits)):
        # A float's bits are a sign and a magnitude, and the magnitudes sort as integers do.
        magnitude = np.int64(response_bits[row] & 0x7FFFFFFF)
        falling = magnitude if response_bits[row] < 0 else -magnitude
        keys[count] = (falling << _ROW_BITS) | row
        count += admitted[row]
    return count
