"""Cameras with known poses, and the true geometry of two of them."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.benchmark.homographies import map_points
from covaria.errors import CovariaError, require
from covaria.runtime.extras import import_extra

# The largest entry of R Rᵀ − I. A rotation that was written with four decimals stays below it.
_ROTATION_TOLERANCE = 1e-3


@dataclass(frozen=True, eq=False)
class Lens:
    """A lens's distortion, as COLMAP models it.

    Attributes:
        model, parameters: COLMAP's, such as "SIMPLE_RADIAL" with f, cx, cy, k.
        to_model: (3, 3), from Covaria's pixels to those that the parameters are given in.
        to_pinhole: (3, 3), from the model's rays to the pixels of a camera without distortion.
    """

    model: str
    parameters: tuple[float, ...]
    to_model: Array = field(repr=False)
    to_pinhole: Array = field(repr=False)

    def undistorted(self, points: Array) -> Array:
        """Return where a pinhole camera would show (n, 2) points."""
        camera = import_extra("poselib", "bench").Camera(self.model, self.parameters, 0, 0)
        rays = camera.unproject(map_points(points, self.to_model))
        return map_points(np.reshape(rays, (-1, 2)), self.to_pinhole)


@dataclass(frozen=True, eq=False, repr=False)
class Camera:
    """A camera that shows the point X at x ∼ K (R X + t). The first pixel's centre is (0, 0).

    Attributes:
        K, R, t: (3, 3), (3, 3) and (3,).
        lens: Its distortion, if it has any.
    """

    K: Array
    R: Array
    t: Array
    lens: Lens | None = None

    def __post_init__(self) -> None:
        for name, shape in (("K", (3, 3)), ("R", (3, 3)), ("t", (3,))):
            object.__setattr__(self, name, _numbers(name, getattr(self, name), shape))
        is_triangular = np.allclose(np.tril(self.K, -1), 0) and np.isclose(self.K[2, 2], 1)
        require(
            is_triangular and (self.K.diagonal() > 0).all(),
            "K is not a camera matrix: [[fx, s, cx], [0, fy, cy], [0, 0, 1]], with fx, fy > 0",
        )
        require(self.rounding <= _ROTATION_TOLERANCE, "R is not a rotation: it is not orthonormal")
        require(np.linalg.det(self.R) > 0, "R is not a rotation: it mirrors")

    @property
    def centre(self) -> Array:
        """(3,): where the camera stands."""
        return -self.R.T @ self.t

    @property
    def rounding(self) -> float:
        """How far R is from orthonormal, which tells with how many digits it was stored."""
        return float(np.abs(self.R @ self.R.T - np.eye(3)).max())

    def undistorted(self, points: Array) -> Array:
        """Return (n, 2) points of the image as K alone would show them."""
        return self.lens.undistorted(points) if self.lens and len(points) else points

    def __repr__(self) -> str:
        lens = f", {self.lens.model}" if self.lens else ""
        centre = ", ".join(f"{value:.4g}" for value in self.centre)
        return f"Camera(focal length {self.K[0, 0]:.0f} px{lens}, at ({centre}))"


@dataclass(frozen=True, eq=False)
class CameraPair:
    """The truth about two views of a 3D scene: their cameras `a` and `b`."""

    a: Camera
    b: Camera

    @property
    def rotation(self) -> Array:
        """(3, 3): the R of X_b = R X_a + t."""
        return self.b.R @ self.a.R.T

    @property
    def translation(self) -> Array:
        """(3,): the t of X_b = R X_a + t. Its length is the baseline."""
        return self.b.t - self.rotation @ self.a.t

    @property
    def fundamental(self) -> Array:
        """(3, 3): F = K_b⁻ᵀ [t]ₓ R K_a⁻¹, with x_bᵀ F x_a = 0 for undistorted points."""
        essential = np.cross(np.eye(3), self.translation) @ self.rotation
        return np.linalg.inv(self.b.K).T @ essential @ np.linalg.inv(self.a.K)

    @property
    def angle(self) -> float:
        """The angle between the two optical axes, in degrees."""
        return float(np.degrees(np.arccos(np.clip(self.rotation[2, 2], -1, 1))))


def _numbers(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Array:
    """Rows may also come end to end, and a vector as a column."""
    wanted = f"{name} must be {' × '.join(map(str, shape))} finite numbers"
    try:
        array = np.array(values, np.float64).reshape(shape)
    except (TypeError, ValueError):
        raise CovariaError(wanted) from None
    require(np.isfinite(array).all(), wanted)
    return array
