"""The verified geometry of a pair of images, as a store takes it."""

from typing import NamedTuple

import numpy as np

from covaria.arrays import Array


class TwoViews(NamedTuple):
    """The models that were found, in the stored pixels with Covaria's origin. None for the others.

    Attributes:
        fundamental: x_bᵀ F x_a = 0.
        essential: The same for rays, if both cameras are known and agree with the matches.
        homography: x_b ∼ H x_a, for the plane that holds the most matches.
        is_planar: Whether that plane holds nearly all, as it does if the camera only turned.
    """

    fundamental: Array | None = None
    essential: Array | None = None
    homography: Array | None = None
    is_planar: bool = False

    def reversed(self) -> "TwoViews":
        """Return the geometry from `b` to `a`."""
        return TwoViews(
            fundamental=None if self.fundamental is None else self.fundamental.T,
            essential=None if self.essential is None else self.essential.T,
            homography=None if self.homography is None else np.linalg.pinv(self.homography),
            is_planar=self.is_planar,
        )
