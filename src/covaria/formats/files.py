"""One image's features in a file: `read_features` and `write_features`."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from covaria.errors import look_up, require
from covaria.features import Features
from covaria.files.replacing import FileKind
from covaria.files.writing import PathLike, whole_file
from covaria.formats import npz, oxford


@dataclass(frozen=True)
class _Format:
    read: Callable[[Path], Features]
    write: Callable[[Path, Features], None]
    kind: FileKind
    suffix: str | None = None


FORMATS = {
    "npz": _Format(npz.read_npz, npz.write_npz, npz.NPZ_FEATURES, ".npz"),
    "oxford": _Format(oxford.read_oxford, oxford.write_format_1, oxford.OXFORD_FEATURES),
    "oxford2": _Format(oxford.read_oxford, oxford.write_format_2, oxford.OXFORD_FEATURES),
}


def read_features(
    path: PathLike,
    format: str | None = None,
    *,
    image_size: tuple[int, int] | None = None,
    magnification: float = 1.0,
) -> Features:
    """Read one image's features. Both Oxford formats are recognised by their content.

    Args:
        path: The file.
        format: A name from `FORMATS`. By default the suffix decides.
        image_size: (width, height), which Oxford files do not record.
        magnification: How many times larger than the detected regions the file's ellipses
            are. Some descriptor programs store their measurement regions, which are 3 times.
    """
    require(0 < magnification < math.inf, f"magnification must be positive, not {magnification}")
    features = _format(path, format).read(Path(path))
    return replace(
        features,
        frames=features.frames / [magnification, magnification, 1],
        image_size=features.image_size if image_size is None else image_size,
    )


def write_features(path: PathLike, features: Features, format: str | None = None) -> None:
    """Write one image's features, whole or not at all.

    "npz", the default for that suffix, holds everything.
    "oxford" holds ellipses and descriptors. "oxford2" also holds orientation and response.
    """
    chosen = _format(path, format)
    with whole_file(path, chosen.kind) as draft:
        chosen.write(draft, features)


def _format(path: PathLike, name: str | None) -> _Format:
    if name is not None:
        return look_up("format", name, FORMATS)
    # Oxford files have no suffix of their own: they are named after the method.
    suffix = Path(path).suffix.lower()
    return next((known for known in FORMATS.values() if known.suffix == suffix), FORMATS["oxford"])
