"""The models that two images can share, and the checked options of a fit."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array, to_numpy
from covaria.errors import look_up, require, require_count, require_range
from covaria.matching.correspondences import Correspondences
from covaria.matching.estimation import Estimate, estimate


class Model(NamedTuple):
    """A kind of geometry."""

    sample_size: int  # how many point matches determine it
    threshold: float  # the default, in pixels
    is_epipolar: bool  # It takes a point to a line, not to a point.


MODELS = {
    "homography": Model(4, 3.0, is_epipolar=False),
    "affine": Model(3, 3.0, is_epipolar=False),
    "similarity": Model(2, 3.0, is_epipolar=False),
    "fundamental": Model(7, 2.0, is_epipolar=True),
    "essential": Model(5, 2.0, is_epipolar=True),
}


@dataclass(frozen=True)
class Fitting:
    """What to fit, and how closely."""

    name: str
    threshold: float
    seed: int
    intrinsics: tuple[Array, Array] | None
    is_threshold_chosen: bool

    @classmethod
    def checked(
        cls, name: str, threshold: float | None, seed: int, intrinsics: ArrayLike | None
    ) -> Self:
        """The options of `verify`, with the model's default for a threshold of None."""
        model = look_up("model", name, MODELS)
        if threshold is not None:
            require_range("threshold", threshold, 0.01, 1000)
        require_count("seed", seed, least=0)
        if name == "essential":
            require(intrinsics is not None, "the model 'essential' needs the cameras' intrinsics")
        else:
            require(intrinsics is None, f"intrinsics are for the model 'essential', not {name!r}")
        return cls(
            name,
            model.threshold if threshold is None else float(threshold),
            int(seed),
            None if intrinsics is None else _camera_matrices(intrinsics),
            is_threshold_chosen=threshold is not None,
        )

    @property
    def model(self) -> Model:
        """The kind of geometry."""
        return MODELS[self.name]

    def at_least(self, threshold: float) -> Self:
        """These options for coarser points. A threshold that the user chose stays."""
        if self.is_threshold_chosen or threshold <= self.threshold:
            return self
        return type(self)(self.name, threshold, self.seed, self.intrinsics, False)

    def fit(self, matches: Correspondences) -> Estimate | None:
        """The model that most matches agree on, or None."""
        if len(matches) <= self.model.sample_size:
            return None
        return estimate(
            self.name,
            matches.points_a,
            matches.points_b,
            matches.maps,
            threshold=self.threshold,
            seed=self.seed,
            intrinsics=self.intrinsics,
            weights=1 / matches.variances,
        )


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
