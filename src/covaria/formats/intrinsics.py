"""Cameras that the user has calibrated, from numbers, text or JSON."""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.errors import CovariaError, naming, require
from covaria.files.replacing import exists
from covaria.files.tables import read_text
from covaria.files.writing import PathLike
from covaria.formats.exif import Exif

_DISTORTION_LENGTHS = 0, 4, 5, 8  # k1, k2, p1, p2, and then k3, or k3 to k6
_P1, _P2 = 2, 3
_DISTORTION_KEYS = "distortion", "dist", "dist_coeffs", "distortion_coefficients", "D"
_FARTHEST_CENTRE = 0.25  # of a side. A principal point beyond it is for another size or turn.
_FORMS = "fx,fy,cx,cy, perhaps followed by k1,k2,p1,p2, or a 3 × 3 camera matrix"


class Intrinsics(NamedTuple):
    """One camera, with Covaria's origin.

    Attributes:
        focal_lengths, centre: (2,) each, in pixels.
        distortion: OpenCV's coefficients, or none.
        size: The (width, height) that it was stated to be for, if any.
    """

    focal_lengths: Array
    centre: Array
    distortion: Array
    size: tuple[int, int] | None = None

    @property
    def matrix(self) -> Array:
        """K, (3, 3)."""
        (fx, fy), (cx, cy) = self.focal_lengths, self.centre
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    def require_size(self, shown: tuple[int, int]) -> None:
        """Raise an error unless it may be for a picture that a viewer shows at this size."""
        is_central = np.abs(self.centre / shown - 0.5).max() <= _FARTHEST_CENTRE
        require(
            shown == self.size if self.size else is_central,
            "its intrinsics seem to be for another size than {} × {} pixels".format(*shown)
            + '; if they are right, state "width" and "height" beside "K" in a JSON file',
        )

    def stored(self, size: tuple[int, int], exif: Exif) -> "Intrinsics":
        """From the picture as a viewer shows it to the stored pixels, which have this size."""
        is_turned = exif.down[0] != 0
        shown = (size[1], size[0]) if is_turned else size
        self.require_size(shown)
        to_stored = exif.to_stored(shown)
        turn, distortion = to_stored[:2, :2], self.distortion.copy()
        if len(distortion):  # The tangential terms are the vector (p2, p1).
            distortion[[_P2, _P1]] = turn @ distortion[[_P2, _P1]]
        centre = turn @ self.centre + to_stored[:2, 2]
        return Intrinsics(np.abs(turn) @ self.focal_lengths, centre, distortion, size)


class Calibration(NamedTuple):
    """The cameras of some images by name, or one camera for all."""

    by_name: dict[str, Intrinsics]
    common: Intrinsics | None = None

    def of(self, name: str) -> Intrinsics | None:
        """Return an image's camera, if it is known."""
        return self.by_name.get(name, self.common)

    def require_any_of(self, names: list[str]) -> None:
        """Raise an error if it is for none of these images."""
        if self.by_name and self.by_name.keys().isdisjoint(names):
            named = next(iter(self.by_name))
            raise CovariaError(f"the intrinsics name {named}, but images are named like {names[0]}")


type IntrinsicsLike = PathLike | ArrayLike | Mapping[str, Any] | Calibration
"""fx, fy, cx, cy and then OpenCV's distortion, or a 3 × 3 K, as numbers, text or a file.

A dictionary or a JSON file may instead give one such entry, or {"K": …, "distortion": …}, for
each image's name.
"""


def read_calibration(given: IntrinsicsLike | None) -> Calibration:
    """Return the cameras that an argument stands for."""
    if given is None or isinstance(given, Calibration):
        return given or Calibration({})
    with naming("the intrinsics"):
        value = _parsed(given) if isinstance(given, str | os.PathLike) else given
        if not isinstance(value, Mapping) or "K" in value:
            return Calibration({}, _intrinsics(value))
    by_name = {}
    for name, entry in value.items():
        with naming(f"the intrinsics of {name}"):
            by_name[name] = _intrinsics(entry)
    require(by_name, "the intrinsics name no image")
    return Calibration(by_name)


def _parsed(given: PathLike) -> Any:
    is_file = exists(Path(given))
    text = read_text(Path(given)) if is_file else os.fspath(given)
    try:
        if text.lstrip().startswith(("{", "[")):
            return json.loads(text)
        return [float(word) for word in text.replace(",", " ").split()]
    except ValueError:
        what = "holds neither JSON" if is_file else "is neither a file"
        raise CovariaError(f"{given} {what} nor {_FORMS}") from None


def _intrinsics(entry: Any) -> Intrinsics:
    if not isinstance(entry, Mapping):
        entry = {"K": entry}
    require("K" in entry, f'give "K": {_FORMS}')
    numbers = _numbers(entry["K"])
    if len(numbers) == 9 and numbers[6:].tolist() == [0, 0, 1]:
        fx, skew, cx, _, fy, cy = numbers[:6]
        require(
            abs(skew) < 1e-4 * abs(fx) or not skew, "a camera matrix with skew is not supported"
        )
        numbers = np.array([fx, fy, cx, cy])
    stated = [_numbers(entry[key]) for key in _DISTORTION_KEYS if key in entry]
    distortion = np.concatenate([numbers[4:], *stated])
    require(len(numbers) >= 4 and len(distortion) in _DISTORTION_LENGTHS, f"give {_FORMS}")
    require((numbers[:2] > 0).all(), "the focal lengths must be above 0")
    size = (entry["width"], entry["height"]) if entry.keys() >= {"width", "height"} else None
    return Intrinsics(
        numbers[:2], numbers[2:4], distortion if distortion.any() else numbers[:0], size
    )


def _numbers(values: Any) -> Array:
    try:
        numbers = np.array(values, np.float64).ravel()
    except (TypeError, ValueError):
        raise CovariaError(f"give {_FORMS}") from None
    require(np.isfinite(numbers).all(), "the numbers must be finite")
    return numbers
