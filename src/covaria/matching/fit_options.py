"""The options of a robust fit, checked."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array, to_numpy
from covaria.errors import look_up, require, require_count, require_range
from covaria.matching.correspondences import Correspondences
from covaria.matching.estimation import Estimate, estimate
from covaria.matching.estimation.models import MODELS, PLANAR

# In pixels. Calibrated cameras have no distortion left to allow for.
_THRESHOLDS = {
    "homography": 3.0,
    "affine": 3.0,
    "similarity": 3.0,
    "fundamental": 2.0,
    "essential": 1.25,
}


@dataclass(frozen=True)
class FitOptions:
    """Which model to fit, and how closely."""

    model: str
    threshold: float
    seed: int
    intrinsics: tuple[Array, Array] | None
    is_threshold_chosen: bool

    @classmethod
    def checked(
        cls, model: str, threshold: float | None, seed: int, intrinsics: ArrayLike | None
    ) -> Self:
        """The options of `verify`, with the model's default for a threshold of None."""
        default = look_up("model", model, _THRESHOLDS)
        if threshold is not None:
            require_range("threshold", threshold, 0.01, 1000)
        require_count("seed", seed, least=0)
        if model == "essential":
            require(intrinsics is not None, "the model 'essential' needs the cameras' intrinsics")
        else:
            require(intrinsics is None, f"intrinsics are for the model 'essential', not {model!r}")
        return cls(
            model=model,
            threshold=default if threshold is None else float(threshold),
            seed=int(seed),
            intrinsics=None if intrinsics is None else _camera_matrices(intrinsics),
            is_threshold_chosen=threshold is not None,
        )

    @property
    def sample_size(self) -> int:
        """How many point matches determine the model."""
        return MODELS[self.model].points_needed

    @property
    def is_epipolar(self) -> bool:
        """Whether the model takes a point to a line, and not to a point."""
        return MODELS[self.model].family != PLANAR

    def widened(self, factor: float) -> Self:
        """These options for points that are so many times coarser. A chosen threshold stays."""
        if self.is_threshold_chosen or factor <= 1:
            return self
        return replace(self, threshold=factor * self.threshold)

    def fit(self, matches: Correspondences, starts: int = 1) -> Estimate | None:
        """The model that most matches agree on, or None. It is the best of `starts` searches."""
        if len(matches) <= self.sample_size:
            return None
        estimates = (
            estimate(
                self.model,
                matches.points_a,
                matches.points_b,
                matches.maps,
                threshold=self.threshold,
                seed=self.seed + start,
                intrinsics=self.intrinsics,
                weights=1 / matches.variances,
            )
            for start in range(starts)
        )
        return max(filter(None, estimates), key=self._agreement, default=None)

    def _agreement(self, fitted: Estimate) -> float:
        """MSAC's score: an exact inlier counts 1, and one at the threshold 0."""
        return float(np.sum(1 - (fitted.errors[fitted.inliers] / self.threshold) ** 2))


def _camera_matrices(intrinsics: ArrayLike) -> tuple[Array, Array]:
    """K_a and K_b, from both or from one for both."""
    wanted = "intrinsics must be one 3 × 3 camera matrix, or a pair of them"
    if isinstance(intrinsics, Sequence):
        require(len({to_numpy(part).shape for part in intrinsics}) == 1, wanted)
    given = to_numpy(intrinsics)
    require(given.dtype.kind in "iuf" and given.shape in ((3, 3), (2, 3, 3)), wanted)
    first, second = np.broadcast_to(given, (2, 3, 3)).astype(np.float64)
    for camera in first, second:
        is_camera = np.isfinite(camera).all() and not np.tril(camera, -1).any()
        require(
            is_camera and (camera.diagonal() > 0).all(),
            "a camera matrix must be [[fx, s, cx], [0, fy, cy], [0, 0, 1]], with fx and fy above 0",
        )
    return first / first[2, 2], second / second[2, 2]
