"""`Features`, and the geometry of frames and ellipses.

x is the column, y the row, and the first pixel's centre is (0, 0). A frame [A | centre] maps
the unit disc onto a region. The ellipse (x, y, a, b, c) is the same region without its
orientation: [[a, b], [b, c]] = (A Aᵀ)⁻¹.
"""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from covaria.arrays import Array
from covaria.errors import CovariaError, require, require_count
from covaria.identity import HAMMING, DescriptorIdentity

RADIUS_PER_SIGMA = 3.0
"""A scale-space detector's region has this radius, in units of its detection scale."""

_BINARY_KINDS = ("orb", "brisk", "akaze", "brief", "freak", "latch", "beblid", "teblid")


@dataclass(frozen=True, eq=False, repr=False)
class Features:
    """An image's regions, with their descriptors once they are described. Immutable.

    Attributes:
        frames: (n, 2, 3) float64. Each [A | centre] maps the unit disc onto a detected region.
        response: (n,) float32. Larger is stronger; only one detector's values are comparable.
        image_size: (width, height), or None where a file did not record it.
        descriptors: (n, d) uint8 or float32, or None.
        descriptor_name: The kind of descriptor, or None where it is unknown.
        descriptor_identity: The name again, with the options, weights and metric, as far as
            they are known. Descriptors are matched only if their identities agree.
    """

    frames: Array
    response: Array
    image_size: tuple[int, int] | None
    descriptors: Array | None = None
    descriptor_name: str | None = None
    descriptor_identity: DescriptorIdentity | None = None

    def __post_init__(self) -> None:
        frames = self._freeze("frames", np.float64)
        require(frames.shape[1:] == (2, 3), f"frames must be (n, 2, 3), not {frames.shape}")
        require(np.isfinite(frames).all(), "frames must be finite")
        require((determinants(frames) > 0).all(), "frames must have a positive determinant")
        response = self._freeze("response", np.float32)
        require(response.shape == (len(frames),), "response must hold one value for each frame")
        require(np.isfinite(response).all(), "response must be finite")
        if self.descriptors is not None:
            object.__setattr__(self, "descriptors", as_descriptors(self.descriptors))
            rows = len(self._freeze("descriptors", None))
            require(rows == len(frames), f"{rows} descriptors do not fit {len(frames)} regions")
        object.__setattr__(self, "descriptor_identity", self._identity())
        if self.image_size is not None:
            require(len(self.image_size) == 2, "image_size must be (width, height)")
            width, height = self.image_size
            require_count("the image width", width)
            require_count("the image height", height)
            object.__setattr__(self, "image_size", (int(width), int(height)))

    def _identity(self) -> DescriptorIdentity | None:
        if self.descriptors is None:
            return None
        identity = self.descriptor_identity or DescriptorIdentity()
        holds_bytes = self.descriptors.dtype == np.uint8
        metric = identity.metric
        if metric is None and holds_bytes and _is_binary_kind(self.descriptor_name):
            metric = HAMMING
        if metric == HAMMING and not holds_bytes:  # as after a projection of the bits
            metric = None
        if (identity.name, identity.metric) == (self.descriptor_name, metric):
            return identity
        return replace(identity, name=self.descriptor_name, metric=metric)

    def _freeze(self, field: str, dtype: DTypeLike | None) -> Array:
        array = np.array(getattr(self, field), dtype=dtype, order="C")
        array.flags.writeable = False
        object.__setattr__(self, field, array)
        return array

    def __reduce__(self) -> tuple[type[Self], tuple[Any, ...]]:
        # Through the constructor, so that copies and pickles stay read-only.
        return type(self), tuple(vars(self).values())

    @classmethod
    def from_ellipses(
        cls,
        ellipses: ArrayLike,
        image_size: tuple[int, int] | None = None,
        *,
        response: ArrayLike | None = None,
        descriptors: ArrayLike | None = None,
        descriptor_name: str | None = None,
    ) -> Self:
        """Return upright regions for rows of x, y, a, b, c: a·dx² + 2b·dx·dy + c·dy² ≤ 1."""
        frames = frames_from_ellipses(ellipses)
        return cls(
            frames,
            np.zeros(len(frames)) if response is None else np.asarray(response),
            image_size,
            None if descriptors is None else np.asarray(descriptors),
            descriptor_name,
        )

    @property
    def centres(self) -> Array:
        """(n, 2): x and y."""
        return self.frames[:, :, 2]

    @property
    def radii(self) -> Array:
        """(n,): the radius of the circle with each region's area."""
        return np.sqrt(determinants(self.frames))

    @property
    def ellipses(self) -> Array:
        """(n, 5): x, y, a, b, c."""
        return ellipses_from_frames(self.frames)

    def __len__(self) -> int:
        return len(self.frames)

    def __getitem__(self, index: int | slice | ArrayLike) -> Self:
        """Select rows as NumPy does. One integer gives `Features` of length 1."""
        rows = np.atleast_1d(np.arange(len(self))[index])  # type: ignore[index]
        return replace(
            self,
            frames=self.frames[rows],
            response=self.response[rows],
            descriptors=None if self.descriptors is None else self.descriptors[rows],
        )

    def __repr__(self) -> str:
        described = ""
        if self.descriptors is not None:
            described = f", {self.descriptor_name or 'descriptors'} × {self.descriptors.shape[1]}"
        return f"Features({len(self)} regions{described}, image_size={self.image_size})"


def trusted_features(
    frames: Array,
    response: Array,
    image_size: tuple[int, int] | None,
    descriptors: Array | None = None,
    name: str | None = None,
    identity: DescriptorIdentity | None = None,
) -> Features:
    """`Features` of regions that were checked before, as they were or turned.

    Only the descriptors are checked. The arrays are not copied, so nothing else may change them.
    """
    if descriptors is not None:
        descriptors = _frozen(as_descriptors(descriptors))
    features = object.__new__(Features)
    vars(features).update(
        frames=_frozen(frames),
        response=_frozen(response),
        image_size=image_size,
        descriptors=descriptors,
        descriptor_name=name,
        descriptor_identity=identity,
    )
    vars(features).update(descriptor_identity=features._identity())
    return features


def _frozen(array: Array) -> Array:
    array = np.ascontiguousarray(array)
    array.setflags(write=False)
    return array


def _is_binary_kind(name: str | None) -> bool:
    return (name or "").lower().removeprefix("opencv:") in _BINARY_KINDS


def as_descriptors(values: ArrayLike) -> Array:
    """Check an (n, d) array of descriptors. Bytes stay bytes; other numbers become float32."""
    array = np.asarray(values)
    if array.dtype.kind not in "buif":  # Naming a type takes longer than all the other checks.
        raise CovariaError(f"descriptors must be numbers, not {array.dtype}")
    require(array.ndim == 2 and array.shape[1], f"descriptors must be (n, d), not {array.shape}")
    if array.dtype != np.uint8:
        array = array.astype(np.float32, copy=False)
        require(np.isfinite(array).all(), "descriptors must be finite")
    return array


def determinants(frames: Array) -> Array:
    """det A of each frame: the square of its equivalent radius."""
    return frames[:, 0, 0] * frames[:, 1, 1] - frames[:, 0, 1] * frames[:, 1, 0]


def circular_frames(centres: Array, radii: ArrayLike) -> Array:
    """The upright frames of circles."""
    frames = np.zeros((len(centres), 2, 3))
    frames[:, 0, 0] = frames[:, 1, 1] = radii
    frames[:, :, 2] = centres
    return frames


def is_ellipse(ellipses: Array) -> Array:
    """Which rows of x, y, a, b, c are finite and positive definite."""
    a, b, c = ellipses[:, 2:].T
    with np.errstate(invalid="ignore", over="ignore"):
        return np.isfinite(ellipses).all(axis=1) & (a > 0) & (a * c > b * b)


def frames_from_ellipses(ellipses: ArrayLike) -> Array:
    """Upright frames: A is lower triangular, so the patch's y axis points down the image."""
    rows = np.asarray(ellipses, dtype=np.float64)
    if rows.size == 0:
        return np.empty((0, 2, 3))
    require(rows.shape[1:] == (5,), f"ellipses must be (n, 5): x y a b c, not {rows.shape}")
    valid = is_ellipse(rows)
    require(valid.all(), f"row {valid.argmin()} is not an ellipse: it needs a > 0 and ac > b²")
    a, b, c = rows[:, 2:].T
    frames = np.zeros((len(rows), 2, 3))
    frames[:, 0, 0] = np.sqrt(c / (a * c - b * b))
    frames[:, 1, 0] = -b / c * frames[:, 0, 0]
    frames[:, 1, 1] = 1 / np.sqrt(c)
    frames[:, :, 2] = rows[:, :2]
    return frames


def ellipses_from_frames(frames: Array) -> Array:
    """Rows of x, y, a, b, c, with [[a, b], [b, c]] = (A Aᵀ)⁻¹."""
    (a11, a12, x), (a21, a22, y) = frames.transpose(1, 2, 0)
    scale = determinants(frames) ** -2
    a, b, c = a21 * a21 + a22 * a22, -(a11 * a21 + a12 * a22), a11 * a11 + a12 * a12
    return np.column_stack([x, y, a * scale, b * scale, c * scale])


def upright_frames(frames: Array) -> Array:
    """The same regions, turned so that each patch's y axis points down the image."""
    upright = frames.copy()
    (a, b, _), (c, d, _) = frames.transpose(1, 2, 0)
    if b.any() or not (a > 0).all():  # Most detectors' frames are upright already.
        width = np.hypot(a, b)
        cos, sin = a / width, b / width
        upright[:, 0, 0], upright[:, 0, 1] = width, 0
        upright[:, 1, 0], upright[:, 1, 1] = c * cos + d * sin, d * cos - c * sin
    return upright
