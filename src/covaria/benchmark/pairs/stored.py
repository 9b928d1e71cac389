"""Matches or features that another program has stored: a COLMAP database, or hloc's files."""

from abc import abstractmethod
from collections.abc import Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from covaria.arrays import Array
from covaria.benchmark.homographies import map_points, points_inside
from covaria.benchmark.method_options import MethodOptions
from covaria.benchmark.pairs.extractors import RATIO, matched_pairs
from covaria.benchmark.pairs.matchers import PairMethod, Run
from covaria.benchmark.pairs.scoring import Found
from covaria.benchmark.pairs.sets import PairSet
from covaria.errors import CovariaError, naming, require
from covaria.features import Features, circular_frames
from covaria.files.writing import PathLike
from covaria.formats.colmap.database import read_colmap
from covaria.formats.exif import Exif
from covaria.formats.hloc.files import read_hloc
from covaria.formats.store import Store
from covaria.imaging.decoding import image_size
from covaria.matches import as_matches

_MOSTLY = 0.99  # A detector may put a few keypoints just beyond the border.


class _Stored(PairMethod):
    """A store with none of a set's pairs stands for an extractor, and its features are matched."""

    @abstractmethod
    def _read(self, pairs: PairSet) -> AbstractContextManager[Store]: ...

    def stated_options(self) -> MethodOptions:
        return MethodOptions({name: str(path) for name, path in vars(self).items() if path})

    def check(self, sets: tuple[PairSet, ...]) -> None:
        images: dict[tuple[Path, str], Path] = {}
        for pairs in sets:
            with self._read(pairs) as store:
                for name, stored in _stored_names(store, pairs).items():
                    image = pairs.folder / name
                    other = images.setdefault((store.path, stored), image)
                    require(other == image, f"{store.path} cannot tell {other} from {image}")

    def notes(self, sets: tuple[PairSet, ...]) -> list[str]:
        notes = []
        for pairs in sets:
            with self._read(pairs) as store:
                lacking = sum(rows is None for rows in _stored_matches(store, pairs))
            if lacking == len(pairs.pairs):
                notes.append(f"no pair of {pairs.name} is stored; matched here at ratio {RATIO}.")
            elif lacking:
                notes.append(
                    f"{lacking} pairs of {pairs.name} are not stored, and count as failed."
                )
        return notes

    def find(self, pairs: PairSet, run: Run) -> Iterator[Found]:
        with self._read(pairs) as store:
            names = _stored_names(store, pairs)
            centres = {name: _centres(store, names[name], pairs.folder / name) for name in names}
            stored = _stored_matches(store, pairs)
            if all(rows is None for rows in stored):

                def features_of(name: str) -> Features:
                    return _features(store, names[name], centres[name])

                found = matched_pairs(pairs, features_of, run)
                yield from (one._replace(seconds=None) for one in found)
                return
        for pair, rows in zip(pairs.pairs, stored, strict=True):
            a, b = centres[pair.a], centres[pair.b]
            with naming(f"{pair.a} with {pair.b}"):
                rows_a, rows_b = as_matches(() if rows is None else rows, len(a), len(b)).pairs.T
            yield Found(a[rows_a], b[rows_b], None)


@dataclass(frozen=True)
class ColmapMatches(_Stored):
    """The matches of a COLMAP database, before its own verification. It is only read.

    Attributes:
        database: Its path, or its name in or just above each set's folder of images.
    """

    database: PathLike

    @property
    def name(self) -> str:
        """Such as "colmap:database.db"."""
        return f"colmap:{self.database}"

    def _read(self, pairs: PairSet) -> AbstractContextManager[Store]:
        return read_colmap(_located(self.database, pairs), pairs.folder)


@dataclass(frozen=True)
class HlocMatches(_Stored):
    """The keypoints and matches of hloc's files. They are only read.

    Attributes:
        features: The feature file's path, or its name in or just above each set's folder of images.
        matches: Likewise the match file, or None to have the descriptors matched.
    """

    features: PathLike
    matches: PathLike | None = None

    @property
    def name(self) -> str:
        """Such as "hloc:features.h5,matches.h5"."""
        return "hloc:" + ",".join(str(path) for path in (self.features, self.matches) if path)

    def _read(self, pairs: PairSet) -> AbstractContextManager[Store]:
        matches = None if self.matches is None else _located(self.matches, pairs)
        return read_hloc(_located(self.features, pairs), pairs.folder, matches=matches)


def _located(path: PathLike, pairs: PairSet) -> Path:
    places = [Path(path), pairs.folder / path, pairs.folder.parent / path]
    return next((place for place in places if place.is_file()), places[0])


def _stored_names(store: Store, pairs: PairSet) -> dict[str, str]:
    """A store names an image by its path from some folder above it. The longest such name wins."""
    names = {}
    for name in pairs.images:
        parts = (pairs.folder / name).parts
        endings = (Path(*parts[start:]).as_posix() for start in range(len(parts)))
        stored = next(filter(store.has_features, endings), None)
        if stored is None:
            raise CovariaError(f"{store.path} has no features for {name}, of {pairs.name}")
        names[name] = stored
    return names


def _stored_matches(store: Store, pairs: PairSet) -> list[Array | None]:
    names = _stored_names(store, pairs)
    return [store.matches(names[pair.a], names[pair.b]) for pair in pairs.pairs]


def _centres(store: Store, name: str, image: Path) -> Array:
    """The keypoints in the picture as a viewer shows it."""
    size = image_size(image)
    to_upright = np.linalg.inv(Exif.read(image).to_stored(size))
    centres = map_points(np.asarray(store.centres(name), np.float64).reshape(-1, 2), to_upright)
    stored_size = store.image_size(name) or size
    fits = points_inside(centres, size).sum() >= _MOSTLY * len(centres)
    require(
        fits and sorted(stored_size) == sorted(size),
        f"the keypoints of {name} in {store.path} are for another size than the image's",
    )
    return centres


def _features(store: Store, name: str, centres: Array) -> Features:
    descriptors = store.descriptors(name) if len(centres) else None
    frames, response = circular_frames(centres, 1), np.zeros(len(centres))
    return Features(frames, response, None, descriptors, store.identity.name, store.identity)
