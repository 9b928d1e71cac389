"""What COLMAP's database and hloc's files have in common."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import Path

from covaria.arrays import Array
from covaria.errors import require
from covaria.features import Features
from covaria.formats.exif import Exif
from covaria.matches import Matches


@dataclass
class Store(ABC):
    """The features and matches of many images. Nothing that it holds is ever replaced.

    Attributes:
        root: The folder of the images. An image's name is its path from there, with slashes.
    """

    root: Path

    def add(self, name: str, features: Features, exif: Exif | None = None) -> None:
        """Add an image's features, as `extract` gives them for its file.

        They are moved to the stored pixels by the file's EXIF data, which `exif` can supply.
        """
        require(not self.has_features(name), f"{name} already has features")
        exif = exif or Exif.read(self.root / name)
        self._write(name, exif.stored(features), exif)

    def add_matches(self, a: str, b: str, matches: Matches) -> None:
        """Add the matches between two images that have been added."""
        for name in (a, b):
            require(self.has_features(name), f"{name} has no features yet")
        require(a != b, f"{a} cannot be matched with itself")
        require(not self.has_matches(a, b), f"{a} and {b} already have matches")
        require(
            ((matches.pairs >= 0) & (matches.pairs < (self._count(a), self._count(b)))).all(),
            f"the matches do not belong to {a} and {b}",
        )
        self._write_matches(a, b, matches)

    @abstractmethod
    def has_features(self, name: str) -> bool:
        """Whether the image has been added."""

    @abstractmethod
    def has_matches(self, a: str, b: str) -> bool:
        """Whether the pair has been matched, in either order."""

    @abstractmethod
    def descriptors(self, name: str) -> Array:
        """An image's (n, d) descriptors as they are stored, for `match`."""

    @abstractmethod
    def _count(self, name: str) -> int: ...

    @abstractmethod
    def _write(self, name: str, features: Features, exif: Exif) -> None: ...

    @abstractmethod
    def _write_matches(self, a: str, b: str, matches: Matches) -> None: ...
