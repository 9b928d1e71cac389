"""What COLMAP's database and hloc's files have in common."""

import zlib
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require, require_range
from covaria.features import Features, determinants
from covaria.formats.exif import Exif
from covaria.formats.two_views import TwoViews
from covaria.identity import DescriptorIdentity, common_identity
from covaria.imaging.decoding import image_size
from covaria.matches import Matches, MatchesLike, as_matches

_SAME_SHAPE = 0.01  # pixels; stores round to float32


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
    """The features and matches of many images. No image or pair is ever replaced.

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
        checksum = checksum_of(self.root / name)
        self._write(NewImage(name, exif.stored(features), exif, checksum, uncertainty))
        self.identity = identity

    def add_matches(
        self, a: str, b: str, matches: MatchesLike, geometry: TwoViews | None = None
    ) -> None:
        """Add the matches, or (k, 2) row numbers, between two images that have been added.

        With their `geometry`, COLMAP takes them as verified.
        """
        for name in (a, b):
            require(self.has_features(name), f"{name} has no features yet")
        require(a != b, f"{a} cannot be matched with itself")
        require(not self.has_matches(a, b), f"{a} and {b} already have matches")
        try:
            checked = as_matches(matches, self.count(a), self.count(b))
        except CovariaError as error:
            raise CovariaError(f"{a} and {b}: {error}") from None
        self._write_matches(a, b, checked, geometry)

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
            return checksum != checksum_of(self.root / name)
        stored_size = self.image_size(name)
        try:
            size = image_size(self.root / name)
        except CovariaError:  # The other program may read more formats.
            return False
        return stored_size is not None and sorted(size) != sorted(stored_size)

    def holds(self, name: str, features: Features) -> bool:
        """Return whether an image's keypoints are these features, whose centres may have moved."""
        given, stored = Exif.read(self.root / name).stored(features), self.frames(name)
        if len(stored) != len(given):
            return False
        shifts = np.linalg.norm(stored[:, :, 2] - given.centres, axis=1)
        has_shapes = np.allclose(stored[:, :, :2], given.frames[:, :, :2], atol=_SAME_SHAPE)
        return has_shapes and bool((shifts <= 2 * given.radii).all())

    def may_move(self, names: Sequence[str]) -> list[bool]:
        """Return for each image whether Covaria added it from its file, and it has no matches."""
        matched = self._matched_among(names)
        return [
            name not in matched and bool(self._checksum(name)) and not self.file_has_changed(name)
            for name in names
        ]

    def frames(self, name: str) -> Array:
        """Return an image's (n, 2, 3) frames. A keypoint that has no shape is a unit circle."""
        frames = self._frames(name).astype(np.float64)
        require(np.isfinite(frames[:, :, 2]).all(), f"the keypoints of {name} are damaged")
        areas = determinants(frames)
        frames[~(np.isfinite(areas) & (areas > 0)), :, :2] = np.eye(2)
        return frames

    def features(self, name: str) -> Features:
        """Return an image's keypoints and descriptors, for matching with its other images."""
        frames, descriptors = self.frames(name), self._compact_descriptors(name)
        require(len(frames) == len(descriptors), f"the descriptors of {name} are damaged")
        # The others' tools keep no order of strength, but their largest regions serve as well.
        is_ranked = self._checksum(name) is not None
        response = -np.arange(len(frames)) if is_ranked else determinants(frames)
        identity = DescriptorIdentity(metric=self.identity.metric)
        return Features(frames, response, self.image_size(name), descriptors, None, identity)

    def camera_matrix(self, name: str) -> Array | None:
        """Return an image's (3, 3) K with Covaria's origin, if its focal length is known."""
        return None

    def _compact_descriptors(self, name: str) -> Array:
        return self.descriptors(name)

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
    def count(self, name: str) -> int:
        """Return an image's number of keypoints."""

    @abstractmethod
    def move_keypoints(self, name: str, rows: Array, centres: Array) -> None:
        """Give new (k, 2) centres to some keypoints of an image that `may_move`."""

    @abstractmethod
    def _matched_among(self, names: Sequence[str]) -> set[str]: ...

    @abstractmethod
    def _frames(self, name: str) -> Array: ...

    @abstractmethod
    def image_size(self, name: str) -> tuple[int, int] | None:
        """Return the (width, height) of an image's stored pixels, if that is recorded."""

    @abstractmethod
    def _checksum(self, name: str) -> str | None: ...

    @abstractmethod
    def _write(self, image: NewImage) -> None: ...

    @abstractmethod
    def _write_matches(
        self, a: str, b: str, matches: Matches, geometry: TwoViews | None
    ) -> None: ...


def turned_circles(centres: Array, radii: Array, angles: Array) -> Array:
    """Return the (n, 2, 3) frames of keypoints that have only a scale and an angle in radians."""
    cos, sin = radii * np.cos(angles), radii * np.sin(angles)
    return np.array([[cos, -sin, centres[:, 0]], [sin, cos, centres[:, 1]]]).transpose(2, 0, 1)


def checksum_of(path: Path) -> str | None:
    """Return a text that changes with the file, or None if that cannot be read."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    return f"{len(content)}-{zlib.crc32(content):08x}"
