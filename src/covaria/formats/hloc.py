"""hloc's HDF5 files: one group of arrays for each image, and one for each pair.

Its keypoints are in the pixels as they are stored, with Covaria's origin. Its descriptors are
columns of length 1, since its matchers take dot products.
"""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.features import RADIUS_PER_SIGMA, Features
from covaria.files.replacing import FileKind
from covaria.files.writing import PathLike, whole_file
from covaria.formats.exif import Exif
from covaria.formats.sift_order import swap_convention
from covaria.formats.store import Store
from covaria.matches import Matches
from covaria.runtime.extras import import_extra

_VERSION_KEY, _VERSION = "covaria_hloc_version", 1
_KIND_KEY = "descriptor"


@contextmanager
def open_hloc(
    path: PathLike, root: PathLike, *, matches: PathLike | None = None
) -> Iterator[Store]:
    """Yield new or existing hloc files. They change only if the block succeeds.

    Args:
        path: The feature file.
        root: The folder that hloc will get as its image folder.
        matches: The match file, if matches will be added.
    """
    h5py = import_extra("h5py", "hloc")
    with ExitStack() as stack:
        pairs = None
        if matches is not None:
            require(Path(matches).resolve() != Path(path).resolve(), "hloc needs two files")
            pairs = stack.enter_context(_working_copy(h5py, Path(matches), "matches0"))
            require(
                Path(path).exists() or not len(pairs),
                f"{matches} holds the matches of other features; move it, or choose another name",
            )
        features = stack.enter_context(_working_copy(h5py, Path(path), "keypoints"))
        yield _Files(Path(root), h5py, features, pairs)


def require_distinct_keys(names: Iterable[str]) -> None:
    """Check that hloc can tell the images apart in a match file."""
    seen: dict[str, str] = {}
    for name in names:
        other = seen.setdefault(_key(name), name)
        require(other == name, f"hloc's match file cannot tell {other} from {name}; rename one")


def _key(*names: str) -> str:
    return "/".join(name.replace("/", "-") for name in names)


@contextmanager
def _working_copy(h5py: Any, path: Path, dataset: str) -> Iterator[Any]:
    """A draft of the file, which must be empty or hold the given dataset in its first group."""
    before = _stamp(path)
    with whole_file(path, FileKind("an HDF5 file", h5py.is_hdf5, "is not")) as draft:
        if before:
            require(h5py.is_hdf5(path), f"{path} is not an HDF5 file; choose another name")
            shutil.copy(path, draft)
        try:
            file = h5py.File(draft, "a", libver=("v110", "v110"))
        except OSError as error:
            raise CovariaError(f"cannot add to {path}: {error}") from error
        with file:
            first = _first_group(file)
            require(first is None or dataset in first, f"{path} is not hloc's file of {dataset}")
            file.attrs[_VERSION_KEY] = _VERSION
            yield file
        require(_stamp(path) == before, f"another program changed {path}, so nothing was added")


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.stat().st_size, path.stat().st_mtime_ns) if path.is_file() else None


def _first_group(file: Any) -> Any:
    return file.visititems(lambda _, item: item.parent if hasattr(item, "dtype") else None)


@dataclass
class _Files(Store):
    h5py: Any
    features: Any
    pairs: Any

    def __post_init__(self) -> None:
        first = _first_group(self.features)
        self.kind = self.features.attrs.get(_KIND_KEY, None if first is None else "another tool's")
        self.untimed = self.h5py.h5p.create(self.h5py.h5p.DATASET_CREATE)
        self.untimed.set_obj_track_times(False)  # One input then always gives the same bytes.
        # Asking HDF5 for each name would be slow.
        paths: list[str] = []
        self.features.visit(paths.append)
        self.images = {path.rpartition("/")[0] for path in paths}
        self.types = {code: self.h5py.h5t.py_create(np.dtype(code)) for code in "efilq"}
        self.names: dict[str, str] = {}

    def has_features(self, name: str) -> bool:
        return name in self.images

    def has_matches(self, a: str, b: str) -> bool:
        require(self.pairs is not None, "give open_hloc a match file")
        for name in (a, b):
            require_distinct_keys([self.names.setdefault(_key(name), name), name])
        return _key(a, b) in self.pairs or _key(b, a) in self.pairs

    def descriptors(self, name: str) -> Array:
        require(f"{name}/descriptors" in self.features, f"the file has no descriptors for {name}")
        return self.features[name]["descriptors"][()].T

    def _count(self, name: str) -> int:
        return len(self.features[name]["keypoints"])

    def _write(self, name: str, features: Features, exif: Exif) -> None:
        kind = features.descriptor_name or "unnamed"
        if self.kind is None:
            self.kind = self.features.attrs[_KIND_KEY] = kind
        require(kind == self.kind, f"the file holds {self.kind} descriptors, not {kind}")
        frames = features.frames.astype(np.float32)
        arrays = {
            "keypoints": frames[:, :, 2],
            "scores": features.response,
            "scales": (features.radii / RADIUS_PER_SIGMA).astype(np.float32),
            "oris": np.degrees(np.arctan2(frames[:, 1, 0], frames[:, 0, 0])),
            "frames": frames,
            "image_size": np.array(features.image_size),
        }
        if features.descriptors is not None:
            columns = swap_convention(features.descriptors, kind).T.astype(np.float32, order="C")
            columns /= np.maximum(np.sqrt(np.einsum("ij,ij->j", columns, columns)), 1e-30)
            arrays["descriptors"] = columns
        self._write_group(self.features, name, arrays)
        self.images.add(name)

    def _write_matches(self, a: str, b: str, matches: Matches) -> None:
        rows, partners = matches.pairs.T
        cosines = np.einsum("ij,ij->i", self.descriptors(a)[rows], self.descriptors(b)[partners])
        count = self._count(a)
        indices, scores = np.full(count, -1, np.int32), np.zeros(count, np.float16)
        indices[rows], scores[rows] = partners, (cosines + 1) / 2
        self._write_group(self.pairs, _key(a, b), {"matches0": indices, "matching_scores0": scores})

    def _write_group(self, file: Any, name: str, arrays: dict[str, Array]) -> None:
        # h5py's create_dataset takes several times as long, which shows on small images.
        group, h5py = file.create_group(name), self.h5py
        for key, values in arrays.items():
            layout = self.types[values.dtype.char], h5py.h5s.create_simple(values.shape)
            dataset = h5py.h5d.create(group.id, key.encode(), *layout, self.untimed)
            dataset.write(h5py.h5s.ALL, h5py.h5s.ALL, np.ascontiguousarray(values), layout[0])
