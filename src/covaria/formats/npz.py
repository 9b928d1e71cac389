"""Covaria's own file: the fields of `Features` as plain NumPy arrays, with no pickle."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from covaria.errors import CovariaError, require
from covaria.features import Features

_VERSION_KEY, _VERSION = "covaria_features_version", 1


def write_npz(path: Path, features: Features) -> None:
    """Write every field that is not None."""
    fields: dict[str, Any] = {_VERSION_KEY: _VERSION} | vars(features)
    with path.open("wb") as file:  # Given a name, NumPy would add a suffix to it.
        np.savez(file, **{name: value for name, value in fields.items() if value is not None})


def read_npz(path: Path) -> Features:
    """Read what `write_npz` wrote."""
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as arrays:
            require(_VERSION_KEY in arrays, "it holds no Covaria features")
            version = arrays[_VERSION_KEY].tolist()
            require(version == _VERSION, f"its version is {version}; this Covaria reads {_VERSION}")
            size, name = arrays.get("image_size"), arrays.get("descriptor_name")
            return Features(
                arrays["frames"],
                arrays["response"],
                None if size is None else tuple(size),
                arrays.get("descriptors"),
                None if name is None else str(name),
            )
    except (OSError, ValueError, KeyError, TypeError, EOFError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise CovariaError(f"cannot read {path}: {reason}") from error
    except (zipfile.BadZipFile, zlib.error) as error:
        raise CovariaError(f"cannot read {path}: it is damaged, or no .npz file") from error
