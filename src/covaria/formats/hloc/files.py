"""Features and matches in hloc's files: one group of arrays for each image, and for each pair.

Its keypoints are in the pixels as they are stored, with Covaria's origin. Its descriptors are
columns of length 1, since its matchers take dot products.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np

from covaria.arrays import Array
from covaria.descriptors.histograms.normalisation import unit_rows
from covaria.errors import require
from covaria.features import RADIUS_PER_SIGMA, Features
from covaria.files.names import as_unicode
from covaria.files.writing import PathLike
from covaria.formats.hloc.hdf5 import Group, Hdf5File, open_hdf5, read_hdf5
from covaria.formats.implied_identity import implied_identity
from covaria.formats.opencv import packed_bits
from covaria.formats.sift_order import SIFT_KINDS, swap_convention
from covaria.formats.store import NewImage, Store, turned_circles
from covaria.formats.two_views import TwoViews
from covaria.identity import HAMMING, DescriptorIdentity
from covaria.matches import Matches

_VERSION_KEY, _VERSION = "covaria_hloc_version", 2
_NAME_KEY, _IDENTITY_KEY, _CHECKSUM_KEY = "descriptor", "descriptor_identity", "file_checksum"
_UNNAMED = "unnamed"

_PAIRS_A_WRITE = 256
_REMEMBERED_IMAGES = 64  # 1.2 MB each at 8,192 regions of SIFT
_SIFT_NORM = 512


@contextmanager
def open_hloc(
    path: PathLike, root: PathLike, *, matches: PathLike | None = None
) -> Iterator[Store]:
    """Open new or existing hloc files. They change only if the block succeeds.

    Args:
        path: The feature file. It takes one kind of descriptor.
        root: The folder that hloc will get as its image folder.
        matches: The match file, if matches will be added.

    Returns:
        A context that gives the `Store`. Meanwhile other runs are refused these files.
    """
    with ExitStack() as stack:
        pairs = None
        if matches is not None:
            require(Path(matches).resolve() != Path(path).resolve(), "hloc needs two files")
            pairs = stack.enter_context(_open(Path(matches), "matches0"))
        features = stack.enter_context(_open(Path(path), "keypoints"))
        store = _Files(Path(root), Path(path), features, pairs)
        require(
            store.images or not store.pair_keys,
            f"{matches} holds the matches of other features; move it, or choose another name",
        )
        yield store
        # The matches are whole before the features appear, and appear after them.
        if pairs is not None:
            store.write_waiting_pairs()
            pairs.finish()


@contextmanager
def read_hloc(
    path: PathLike, root: PathLike, *, matches: PathLike | None = None
) -> Iterator[Store]:
    """Return a context that gives the `Store` of existing files, for reading only."""
    with ExitStack() as stack:
        features = stack.enter_context(_open(Path(path), "keypoints", read_hdf5))
        pairs = None
        if matches is not None:
            pairs = stack.enter_context(_open(Path(matches), "matches0", read_hdf5))
        yield _Files(Path(root), Path(path), features, pairs)


def require_distinct_keys(names: Iterable[str]) -> None:
    """Check that hloc can tell the images apart in a match file."""
    seen: dict[str, str] = {}
    for name in names:
        other = seen.setdefault(_key(name), name)
        require(other == name, f"hloc's match file cannot tell {other} from {name}; rename one")


def _key(name: str) -> str:
    return as_unicode(name).replace("/", "-")


@contextmanager
def _open(path: Path, dataset: str, opener: Any = open_hdf5) -> Iterator[Hdf5File]:
    """The file must be empty, or hold the given dataset in its first group."""

    def is_hlocs(file: Any) -> bool:
        first = file.visititems(lambda _, item: item.parent if hasattr(item, "dtype") else None)
        return first is None or dataset in first

    with opener(path) as file:
        require(file.read(is_hlocs), f"{path} is not hloc's file of {dataset}")
        version = file.read(lambda opened: opened.attrs.get(_VERSION_KEY, _VERSION))
        newer = f"{path} has format version {version}; this Covaria reads up to {_VERSION}"
        require(version <= _VERSION, newer)
        yield file


def _groups_with(file: Any, dataset: str) -> set[str]:
    paths: list[bytes] = []
    file.id.links.visit(paths.append)
    parts = (path.decode(errors="backslashreplace").rpartition("/") for path in paths)
    return {group for group, _, name in parts if name == dataset}


class _Files(Store):
    def __init__(self, root: Path, path: Path, features: Hdf5File, pairs: Hdf5File | None) -> None:
        self._features, self._pairs = features, pairs
        # Asking HDF5 for each name would be slow.
        self.images = features.read(lambda file: _groups_with(file, "keypoints"))
        self.pair_keys = pairs.read(lambda file: _groups_with(file, "matches0")) if pairs else set()
        self._names_by_key: dict[str, str] = {}
        self._waiting: list[Group] = []
        self._remembered = lru_cache(_REMEMBERED_IMAGES)(self._read_compact)
        self._known_frames = lru_cache(_REMEMBERED_IMAGES)(self._read_frames)
        self._checksums = cache(self._read_checksum)
        self._sizes = cache(lambda name: self._array(name, "image_size"))
        self._counts = cache(lambda name: len(self.centres(name)))
        super().__init__(root, path, features.read(self._stored_identity))

    def has_features(self, name: str) -> bool:
        return as_unicode(name) in self.images

    def has_matches(self, a: str, b: str) -> bool:
        require(self._pairs is not None, "give open_hloc a match file")
        return bool(self._pair_key(a, b) or self._pair_key(b, a))

    def matches(self, a: str, b: str) -> Array | None:
        forward = self._pair_key(a, b)
        key = forward or self._pair_key(b, a)
        if self._pairs is None or key is None:
            return None
        self.write_waiting_pairs()
        partner_of = self._pairs.read(lambda file: file[key]["matches0"][()]).ravel()
        rows = np.flatnonzero(partner_of >= 0)
        pairs = np.column_stack([rows, partner_of[rows]])
        return pairs if forward else pairs[:, ::-1]

    def descriptors(self, name: str) -> Array:
        vectors = self._read_descriptors(name)
        return (vectors > 0).astype(np.uint8) if self.identity.metric == HAMMING else vectors

    def write_waiting_pairs(self) -> None:
        """Pairs are written in batches, since handing work to HDF5's thread takes time."""
        if self._pairs is not None and self._waiting:
            self._pairs.add(self._waiting, {_VERSION_KEY: _VERSION})
            self._waiting = []

    def _pair_key(self, a: str, b: str) -> str | None:
        keys = self._distinct_key(a), self._distinct_key(b)
        # Older versions of hloc joined the two by an underscore, and newer ones still read that.
        return next((key for sign in "/_" if (key := sign.join(keys)) in self.pair_keys), None)

    def _distinct_key(self, name: str) -> str:
        key = _key(name)
        other = self._names_by_key.setdefault(key, name)
        if other != name:
            require_distinct_keys([other, name])
        return key

    def _stored_identity(self, file: Any) -> DescriptorIdentity:
        if _IDENTITY_KEY in file.attrs:
            return DescriptorIdentity.from_json(file.attrs[_IDENTITY_KEY])
        if _NAME_KEY in file.attrs:  # Version 1 stored only the name.
            name = file.attrs[_NAME_KEY]
            return implied_identity(None if name == _UNNAMED else name)
        return DescriptorIdentity("another tool's" if self.images else None)

    def _array(self, name: str, dataset: str) -> Array | None:
        path = f"{as_unicode(name)}/{dataset}"
        return self._features.read(lambda file: file[path][()] if path in file else None)

    def _read_descriptors(self, name: str) -> Array:
        columns = self._array(name, "descriptors")
        require(columns is not None, f"the file has no descriptors for {name}")
        return np.ascontiguousarray(cast(Array, columns).T, np.float32)

    def _compact_descriptors(self, name: str) -> Array:
        vectors = self._remembered(name)
        return (vectors > 0).astype(np.uint8) if self.identity.metric == HAMMING else vectors

    def _read_compact(self, name: str) -> Array:
        """SIFT becomes the bytes that it was, which are matched several times as fast."""
        if self.identity.name not in SIFT_KINDS:
            return self._read_descriptors(name)
        columns = self._array(name, "descriptors")
        require(columns is not None, f"the file has no descriptors for {name}")
        scaled = np.multiply(cast(Array, columns), _SIFT_NORM, dtype=np.float32)
        return np.ascontiguousarray(
            scaled.round(out=scaled).clip(0, 255, scaled).astype(np.uint8).T
        )

    def _frames(self, name: str) -> Array:
        return self._known_frames(name)

    def _read_frames(self, name: str) -> Array:
        if (frames := self._array(name, "frames")) is not None:
            return frames
        centres = self.centres(name).astype(np.float64).reshape(-1, 2)
        scales, degrees = self._array(name, "scales"), self._array(name, "oris")
        if scales is None or degrees is None:
            scales = degrees = np.zeros(len(centres))
        return turned_circles(centres, RADIUS_PER_SIGMA * scales, np.radians(degrees))

    def move_keypoints(self, name: str, rows: Array, centres: Array) -> None:
        frames = self._known_frames(name)  # The remembered ones change too.
        frames[rows, :, 2] = centres
        if len(rows):
            self._features.overwrite(f"{as_unicode(name)}/frames", frames)
            self._features.overwrite(f"{as_unicode(name)}/keypoints", frames[:, :, 2])

    def _matched_among(self, names: Sequence[str]) -> set[str]:
        keys = {key for pair in self.pair_keys for key in pair.split("/")}
        # Where older versions of hloc joined two keys by an underscore, either may hold one too.
        joined = [pair for pair in self.pair_keys if "/" not in pair]
        for pair in joined:
            cuts = (at for at, sign in enumerate(pair) if sign == "_")
            keys.update(part for at in cuts for part in (pair[:at], pair[at + 1 :]))
        return {name for name in names if _key(name) in keys}

    def count(self, name: str) -> int:
        return self._counts(name)

    def centres(self, name: str) -> Array:
        return cast(Array, self._array(name, "keypoints"))

    def image_size(self, name: str) -> tuple[int, int] | None:
        size = self._sizes(name)
        return None if size is None else (int(size[0]), int(size[1]))

    def _checksum(self, name: str) -> str | None:
        return self._checksums(name)

    def _read_checksum(self, name: str) -> str | None:
        return self._features.read(lambda file: file[as_unicode(name)].attrs.get(_CHECKSUM_KEY))

    def _write(self, image: NewImage) -> None:
        features = image.features
        frames = features.frames.astype(np.float32)
        arrays = {
            "keypoints": frames[:, :, 2],
            "scores": features.response,
            "scales": (features.radii / RADIUS_PER_SIGMA).astype(np.float32),
            "oris": np.degrees(np.arctan2(frames[:, 1, 0], frames[:, 0, 0])),
            "frames": frames,
            "image_size": np.array(features.image_size),
        }
        of_file: dict[str, object] = {_VERSION_KEY: _VERSION}
        if features.descriptor_identity is not None:
            arrays["descriptors"] = _unit_vectors(features).T
            if self.identity == DescriptorIdentity():
                of_file[_NAME_KEY] = features.descriptor_name or _UNNAMED
                of_file[_IDENTITY_KEY] = features.descriptor_identity.to_json()
        elif not self.images:
            of_file[_IDENTITY_KEY] = self.identity.to_json()
        # hloc multiplies its limits on the errors of matches by the uncertainty.
        attributes: dict[str, dict[str, object]] = {"keypoints": {"uncertainty": image.uncertainty}}
        if image.checksum:
            attributes["."] = {_CHECKSUM_KEY: image.checksum}
        name = as_unicode(image.name)
        self._features.add([Group(name, arrays, attributes)], of_file)
        self.images.add(name)

    def _write_matches(self, a: str, b: str, matches: Matches, geometry: TwoViews | None) -> None:
        rows, partners = matches.pairs.T
        partner_of = np.broadcast_to(np.int32(-1), self.count(a))
        scores = np.broadcast_to(np.float16(0), len(partner_of))
        if len(rows):
            partner_of, scores = partner_of.copy(), scores.copy()
            partner_of[rows] = partners
            cosines = _cosines(self._remembered(a)[rows], self._remembered(b)[partners])
            scores[rows] = (cosines + 1) / 2  # as hloc's nearest-neighbour matcher scores

        key = f"{_key(a)}/{_key(b)}"
        self._waiting.append(Group(key, {"matches0": partner_of, "matching_scores0": scores}))
        self.pair_keys.add(key)
        if len(self._waiting) >= _PAIRS_A_WRITE:
            self.write_waiting_pairs()


def _cosines(first: Array, second: Array) -> Array:
    first, second = first.astype(np.float32), second.astype(np.float32)
    lengths = np.sqrt(np.vecdot(first, first) * np.vecdot(second, second))
    return np.vecdot(first, second) / np.maximum(lengths, 1e-12)


def _unit_vectors(features: Features) -> Array:
    """(n, d) float32. Bits become ±1, so that dot products rank as Hamming distances do."""
    values = cast(Array, features.descriptors)
    if cast(DescriptorIdentity, features.descriptor_identity).metric == HAMMING:
        values = np.unpackbits(packed_bits(values), axis=1) * 2.0 - 1
    return unit_rows(swap_convention(values, features.descriptor_name).astype(np.float32))
