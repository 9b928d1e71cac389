"""Fitted linear maps: PCA bases and whitenings, and their files."""

import hashlib
from dataclasses import dataclass
from functools import cache, cached_property
from importlib import resources

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.descriptors.linear import LinearMap
from covaria.errors import require, require_count
from covaria.features import as_descriptors
from covaria.files.npz import npz_kind, open_npz, stored_version
from covaria.files.writing import PathLike, whole_file

_VERSION = 1
_FILE_KIND = npz_kind("a projection", "version", "source", "mean", "matrix")


@dataclass(frozen=True, eq=False, repr=False)
class Projection:
    """The map x ↦ (x − mean) · matrix, with the most telling component first. Immutable.

    Attributes:
        mean: (D,) float32.
        matrix: (D, d) float32.
        source: The name of the descriptor that it was fitted on, or "" where that is unknown.
    """

    mean: Array
    matrix: Array
    source: str = ""

    def __post_init__(self) -> None:
        for field in ("mean", "matrix"):
            array = np.array(getattr(self, field), np.float32, order="C")
            require(np.isfinite(array).all(), f"a projection's {field} must be finite")
            array.flags.writeable = False
            object.__setattr__(self, field, array)
        require(
            self.matrix.ndim == 2 and self.matrix.size and self.mean.shape == self.matrix.shape[:1],
            f"a projection needs a (D,) mean and a (D, d) matrix, "
            f"not {self.mean.shape} and {self.matrix.shape}",
        )

    @property
    def length(self) -> int:
        """d, the length of what it gives."""
        return self.matrix.shape[1]

    @cached_property
    def digest(self) -> str:
        """Eight hexadecimal digits that tell one fit from another."""
        return hashlib.sha256(self.mean.tobytes() + self.matrix.tobytes()).hexdigest()[:8]

    @cached_property
    def offset(self) -> Array:
        """(d,): mean · matrix."""
        return self._multiply(self.mean[None])[0]

    @cached_property
    def _multiply(self) -> LinearMap:
        return LinearMap(self.matrix)

    def __call__(self, descriptors: ArrayLike) -> Array:
        """Map (n, D) descriptors to (n, d) floats. A row of zeros, which never matches, stays."""
        rows = as_descriptors(descriptors)
        self.require_input(rows.shape[1])
        values = self._multiply(rows)
        values -= self.offset
        values[~(rows != 0).any(axis=1)] = 0
        return values

    def require_input(self, length: int) -> None:
        """Check that it takes vectors of this length."""
        takes = len(self.mean)
        require(length == takes, f"the projection takes vectors of length {takes}, not {length}")

    def first(self, length: int) -> "Projection":
        """Return the projection on the first `length` components."""
        require_count("length", length)
        require(length <= self.length, f"the projection has {self.length} components, not {length}")
        return Projection(self.mean, self.matrix[:, :length], self.source)

    def save(self, path: PathLike) -> None:
        """Write a NumPy .npz file of `version`, `source`, `mean` and `matrix`."""
        with whole_file(path, _FILE_KIND) as draft, draft.open("wb") as file:
            np.savez_compressed(
                file, version=_VERSION, source=self.source, mean=self.mean, matrix=self.matrix
            )

    @classmethod
    def load(cls, path: PathLike) -> "Projection":
        """Return the projection that `save` wrote. Nothing is unpickled."""
        with open_npz(path) as arrays:
            stored_version(arrays, "version", _VERSION, "projection")
            return cls(arrays["mean"], arrays["matrix"], str(arrays["source"]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Projection) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(self.digest)

    def __repr__(self) -> str:
        return f"Projection({self.source!r}, {len(self.mean)} → {self.length}, {self.digest})"


@cache
def shipped_projection(source: str) -> Projection:
    """The projection inside the package for a built-in descriptor."""
    files = {file.name: file for file in (resources.files(__package__) / "bases").iterdir()}
    require(f"{source}.npz" in files, f"{source} needs a projection: see covaria.fit_projection")
    with resources.as_file(files[f"{source}.npz"]) as path:
        return Projection.load(path)
