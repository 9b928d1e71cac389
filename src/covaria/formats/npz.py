"""Covaria's own file: the fields of `Features` as plain NumPy arrays, with no pickle."""

from pathlib import Path
from typing import Any

import numpy as np

from covaria.features import Features
from covaria.files.npz import npz_kind, open_npz, stored_version
from covaria.formats.implied_identity import implied_identity
from covaria.identity import DescriptorIdentity

_VERSION_KEY, _VERSION = "covaria_features_version", 2

NPZ_FEATURES = npz_kind("npz features", _VERSION_KEY)


def write_npz(path: Path, features: Features) -> None:
    """Write every field that is not None."""
    fields: dict[str, Any] = {_VERSION_KEY: _VERSION} | vars(features)
    if features.descriptor_identity is not None:
        fields["descriptor_identity"] = features.descriptor_identity.to_json()
    with path.open("wb") as file:  # Given a name, NumPy would add a suffix to it.
        np.savez(file, **{name: value for name, value in fields.items() if value is not None})


def read_npz(path: Path) -> Features:
    """Return the features in a file of any version."""
    with open_npz(path) as arrays:
        version = stored_version(arrays, _VERSION_KEY, _VERSION, "Covaria features")
        size = arrays.get("image_size")
        name = str(arrays["descriptor_name"]) if "descriptor_name" in arrays else None
        if version == 1:
            identity = implied_identity(name)
        else:
            identity = DescriptorIdentity.from_json(str(arrays.get("descriptor_identity", "{}")))
        return Features(
            arrays["frames"],
            arrays["response"],
            None if size is None else tuple(size),
            arrays.get("descriptors"),
            name,
            identity,
        )
