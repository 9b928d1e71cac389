"""How much of matching is done, with the work that follows the pairs' searches counted in.

A pair that overlaps is far from finished when its matches are found: its tracks are refined and
its geometry is fitted only after the last search. So each step is weighed by what it costs.
"""

import math

from covaria.runtime.progress import Progress

STAGE = "Matching pairs"

# Typical times, where giving up on a pair takes 1.
_TRYING, _MATCHING, _FITTING = 1.0, 4.0, 1.0
_REFINING_AN_IMAGE, _REFINING_A_MEGAPIXEL = 6.0, 7.0


class Effort:
    """Reports the share of the whole work that is done, as that share of the pairs.

    Args:
        progress: Is called whenever the count changes. That never falls.
        megapixels: Of each image whose keypoints may be refined.
    """

    def __init__(self, progress: Progress, megapixels: list[float]) -> None:
        self._progress, self._images = progress, len(megapixels)
        mean_megapixels = sum(megapixels) / max(len(megapixels), 1)
        self._refining_one = _REFINING_AN_IMAGE + _REFINING_A_MEGAPIXEL * mean_megapixels
        self._pairs = self._tried = self._overlapping = self._fitted = self._done = 0
        self._refined_share = 0.0

    def expect(self, pairs: int) -> None:
        """Add pairs to the total. A selection does so in each of its rounds."""
        if pairs:
            self._pairs += pairs
            self._progress(STAGE, self._done, self._pairs)

    def tried(self, overlaps: bool) -> None:
        """Count a pair that has been searched."""
        self._tried += 1
        self._overlapping += overlaps
        self._report()

    def refined(self, share: float) -> None:
        """Note that refinement has come so far, from 0 to 1."""
        self._refined_share = share
        self._report()

    def fitted(self) -> None:
        """Count an overlapping pair that has been stored."""
        self._fitted += 1
        self._report()

    def _report(self) -> None:
        # The pairs that are left will overlap about as often as the others did (Laplace's rule).
        overlap_rate = (self._overlapping + 1) / (self._tried + 2)
        overlapping = self._overlapping + overlap_rate * (self._pairs - self._tried)
        refining = self._refining_one * min(self._images, 2 * overlapping)
        whole = _TRYING * self._pairs + (_MATCHING + _FITTING) * overlapping + refining
        left = _TRYING * (self._pairs - self._tried) + _MATCHING * (overlapping - self._overlapping)
        left += _FITTING * (overlapping - self._fitted) + refining * (1 - self._refined_share)
        done = self._pairs - math.ceil(self._pairs * left / whole) if self._pairs else 0
        if done > self._done:
            self._done = done
            self._progress(STAGE, done, self._pairs)
