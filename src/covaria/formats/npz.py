"""Covaria's own file: the fields of `Features` as plain NumPy arrays, with no pickle."""

from pathlib import Path
from typing import Any

import numpy as np

from covaria.features import Features
from covaria.files.npz import npz_kind, open_npz, stored_version

_VERSION_KEY, _VERSION = "covaria_features_version", 1

NPZ_FEATURES = npz_kind("npz features", _VERSION_KEY)


def write_npz(path: Path, features: Features) -> None:
    """Write every field that is not None."""
    fields: dict[str, Any] = {_VERSION_KEY: _VERSION} | vars(features)
    with path.open("wb") as file:  # Given a name, NumPy would add a suffix to it.
        np.savez(file, **{name: value for name, value in fields.items() if value is not None})


def read_npz(path: Path) -> Features:
    """Read what `write_npz` wrote."""
    with open_npz(path) as arrays:
        stored_version(arrays, _VERSION_KEY, _VERSION, "Covaria features")
        size, name = arrays.get("image_size"), arrays.get("descriptor_name")
        return Features(
            arrays["frames"],
            arrays["response"],
            None if size is None else tuple(size),
            arrays.get("descriptors"),
            None if name is None else str(name),
        )
