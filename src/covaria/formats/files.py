"""The table of formats, and one image's features in a file."""

import math
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from covaria.errors import CovariaError, look_up, require
from covaria.features import Features
from covaria.files.replacing import FileKind
from covaria.files.writing import PathLike, whole_file
from covaria.formats.colmap.database import open_colmap
from covaria.formats.hloc.files import open_hloc
from covaria.formats.npz import NPZ_FEATURES, read_npz, write_npz
from covaria.formats.oxford import OXFORD_FEATURES, read_oxford, write_format_1, write_format_2
from covaria.formats.store import Store


@dataclass(frozen=True)
class FileFormat:
    """A format with one file for each image."""

    suffix: str
    kind: FileKind
    read: Callable[[Path], Features]
    write: Callable[[Path, Features], None]


@dataclass(frozen=True)
class StoreFormat:
    """A format with one file for many images."""

    suffix: str
    open: Callable[..., AbstractContextManager[Store]]


_oxford = partial(FileFormat, ".txt", OXFORD_FEATURES, read_oxford)

FORMATS: dict[str, FileFormat | StoreFormat] = {
    "npz": FileFormat(".npz", NPZ_FEATURES, read_npz, write_npz),
    "oxford": _oxford(write_format_1),
    "oxford2": _oxford(write_format_2),
    "oxford2-13": _oxford(partial(write_format_2, columns=13)),
    "colmap": StoreFormat(".db", open_colmap),
    "hloc": StoreFormat(".h5", open_hloc),
}


def read_features(
    path: PathLike,
    format: str | None = None,
    *,
    image_size: tuple[int, int] | None = None,
    magnification: float = 1.0,
) -> Features:
    """Read one image's features. The Oxford formats are told apart by their content.

    Args:
        path: The file.
        format: "npz" or "oxford". By default the suffix decides.
        image_size: (width, height), which Oxford files do not record.
        magnification: How many times larger than the detected regions the file's ellipses
            are. Some descriptor programs store their measurement regions, which are 3 times.

    Returns:
        The features, in the file's order. Oxford format 1 gives upright frames and no response.

    Example:
        >>> from pathlib import Path
        >>> _ = Path("a.hesaff").write_text("1.0 1 \\n 20 30 0.04 0 0.04")  # x y a b c
        >>> read_features("a.hesaff").radii.round(3)
        array([5.])
    """
    require(0 < magnification < math.inf, f"magnification must be positive, not {magnification}")
    features = file_format(path, format).read(Path(path))
    return replace(
        features,
        frames=features.frames / [magnification, magnification, 1],
        image_size=features.image_size if image_size is None else image_size,
    )


def write_features(path: PathLike, features: Features, format: str | None = None) -> None:
    """Write one image's features, whole or not at all. Only features are ever replaced.

    Args:
        path: The file.
        features: With or without descriptors.
        format: "npz", the default for that suffix, holds everything. "oxford" holds ellipses and
            descriptors. "oxford2" also holds orientation and response, in the 12 columns of
            compute_descriptors.ln, and "oxford2-13" in the 13 of extract_features.ln.

    Example:
        >>> import covaria, skimage
        >>> write_features("camera.npz", covaria.extract(skimage.data.camera(), max_features=50))
        >>> read_features("camera.npz").descriptors.shape
        (50, 128)
    """
    chosen = file_format(path, format)
    with whole_file(path, chosen.kind) as draft:
        chosen.write(draft, features)


def implied_format(path: PathLike) -> str | None:
    """Return the name of the first format that has this file's suffix, or None."""
    suffix = Path(path).suffix.lower()
    return next((name for name, format in FORMATS.items() if format.suffix == suffix), None)


def file_format(path: PathLike, name: str | None) -> FileFormat:
    """Return the format of one image's file."""
    # Oxford files mostly have no suffix of their own: they are named after the method.
    name = name or implied_format(path) or "oxford"
    format = look_up("format", name, FORMATS)
    if isinstance(format, StoreFormat):
        opener = f"covaria.formats.{format.open.__name__}"
        raise CovariaError(f"{path}: the format {name} holds many images; use {opener}")
    return format
