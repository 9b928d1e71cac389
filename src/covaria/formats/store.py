"""What COLMAP's database and hloc's files have in common."""

import zlib
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require, require_range
from covaria.features import Features
from covaria.formats.exif import Exif
from covaria.identity import DescriptorIdentity, common_identity
from covaria.imaging.decoding import image_size
from covaria.matches import Matches, MatchesLike, as_matches

_SAME_POSITION = 0.01  # pixels; stores round to float32


@dataclass(frozen=True)
class NewImage:
    """What a store is given for one image.

    Attributes:
        name: Its path from the root.
        features: In the pixels as they are stored.
        exif: The file's EXIF data.
        checksum: Of the file, or None if there is none.
        uncertainty: The expected error of a keypoint's position, in pixels.
    """

    name: str
    features: Features
    exif: Exif
    checksum: str | None
    uncertainty: float


@dataclass(repr=False)
class Store(ABC):
    """The features and matches of many images. Nothing that it holds is ever replaced.

    Attributes:
        root: The folder of the images. An image's name is its path from there, with slashes.
        path: The file that holds the features.
        identity: That of its descriptors, as far as it is known. It takes no others.
    """

    root: Path
    path: Path
    identity: DescriptorIdentity

    def add(
        self, name: str, features: Features, exif: Exif | None = None, *, uncertainty: float = 1.0
    ) -> None:
        """Add an image's features, as `extract` gives them for its file.

        Args:
            name: The image's path from `root`.
            features: They are moved to the stored pixels by the file's EXIF data.
            exif: That data, if the file is not to be asked.
            uncertainty: For hloc: the image's size over that of the copy that was searched.
        """
        require(not self.has_features(name), f"{name} already has features")
        require_range("uncertainty", uncertainty, 1e-3, 1e6)
        if features.descriptor_identity is not None:
            self.require_descriptor(features.descriptor_identity)
        exif = exif or Exif.read(self.root / name)
        identity = common_identity([self.identity, features.descriptor_identity])
        checksum = _checksum_of(self.root / name)
        self._write(NewImage(name, exif.stored(features), exif, checksum, uncertainty))
        self.identity = identity

    def add_matches(self, a: str, b: str, matches: MatchesLike) -> None:
        """Add the matches, or (k, 2) row numbers, between two images that have been added."""
        for name in (a, b):
            require(self.has_features(name), f"{name} has no features yet")
        require(a != b, f"{a} cannot be matched with itself")
        require(not self.has_matches(a, b), f"{a} and {b} already have matches")
        try:
            checked = as_matches(matches, self._count(a), self._count(b))
        except CovariaError as error:
            raise CovariaError(f"{a} and {b}: {error}") from None
        self._write_matches(a, b, checked)

    def require_descriptor(self, identity: DescriptorIdentity) -> None:
        """Raise an error unless such descriptors can be matched with those that it holds."""
        require(
            self.identity.agrees_with(identity),
            f"{self.path} holds {self.identity} descriptors, not {identity}; "
            "use the same descriptor, or another file",
        )

    def file_has_changed(self, name: str) -> bool:
        """Return whether an image's file differs from the one whose features were added.

        Of an image that another program added, only the size is known.
        """
        checksum = self._checksum(name)
        if checksum is not None:
            return checksum != _checksum_of(self.root / name)
        stored_size = self.image_size(name)
        try:
            size = image_size(self.root / name)
        except CovariaError:  # The other program may read more formats.
            return False
        return stored_size is not None and sorted(size) != sorted(stored_size)

    def holds(self, name: str, features: Features) -> bool:
        """Return whether an image's keypoints lie where `add` would put these features."""
        centres = Exif.read(self.root / name).stored(features).centres
        stored = self.centres(name)
        return stored.shape == centres.shape and np.allclose(stored, centres, atol=_SAME_POSITION)

    def __repr__(self) -> str:
        return f"Store({str(self.path)!r}, {self.identity})"

    @abstractmethod
    def has_features(self, name: str) -> bool:
        """Return whether the image has been added."""

    @abstractmethod
    def has_matches(self, a: str, b: str) -> bool:
        """Return whether the pair has been matched, in either order."""

    @abstractmethod
    def descriptors(self, name: str) -> Array:
        """Return an image's (n, d) descriptors as they are stored, for `match`."""

    @abstractmethod
    def centres(self, name: str) -> Array:
        """Return an image's (n, 2) keypoints, in its stored pixels with Covaria's origin."""

    @abstractmethod
    def matches(self, a: str, b: str) -> Array | None:
        """Return a pair's (k, 2) row numbers in `a` and in `b`, or None if it was not matched."""

    @abstractmethod
    def _count(self, name: str) -> int: ...

    @abstractmethod
    def image_size(self, name: str) -> tuple[int, int] | None:
        """Return the (width, height) of an image's stored pixels, if that is recorded."""

    @abstractmethod
    def _checksum(self, name: str) -> str | None: ...

    @abstractmethod
    def _write(self, image: NewImage) -> None: ...

    @abstractmethod
    def _write_matches(self, a: str, b: str, matches: Matches) -> None: ...


def _checksum_of(path: Path) -> str | None:
    try:
        content = path.read_bytes()
    except OSError:
        return None
    return f"{len(content)}-{zlib.crc32(content):08x}"
