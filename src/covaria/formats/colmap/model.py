"""The cameras and poses of a COLMAP model, as text or binary. Its 3D points are not read.

pycolmap's reader is not used, because it drops an image whose line of points is missing and cuts
names at a space, both in silence.
"""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.files.tables.text import read_bytes, read_text

# In the order of their numbers in a binary file, each with its count of parameters.
_CAMERA_MODELS = {
    "SIMPLE_PINHOLE": 3,
    "PINHOLE": 4,
    "SIMPLE_RADIAL": 4,
    "RADIAL": 5,
    "OPENCV": 8,
    "OPENCV_FISHEYE": 8,
    "FULL_OPENCV": 12,
    "FOV": 5,
    "SIMPLE_RADIAL_FISHEYE": 4,
    "RADIAL_FISHEYE": 5,
    "THIN_PRISM_FISHEYE": 12,
    "RAD_TAN_THIN_PRISM_FISHEYE": 16,
}
_OBSERVATION = np.dtype([("x", "<f8"), ("y", "<f8"), ("point", "<i8")])
_NO_POINT = -1
_IMAGE_LINE = "IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME"


class ModelCamera(NamedTuple):
    """A camera, in the stored pixels, with the first pixel's centre at (0.5, 0.5)."""

    model: str
    size: tuple[int, int]
    parameters: tuple[float, ...]


class ModelImage(NamedTuple):
    """A registered image, with x_camera = R X + t."""

    name: str
    camera_id: int
    quaternion: Array  # of R, as w, x, y, z
    translation: Array
    point_ids: Array  # of the 3D points that it shows


def is_model(folder: Path) -> bool:
    """Return whether a folder holds a model's cameras and images."""
    return _suffix(folder) is not None


def read_model(folder: Path) -> tuple[dict[int, ModelCamera], list[ModelImage]]:
    """Return a model's cameras by their numbers, and its images. Binary files come first."""
    if _suffix(folder) == ".bin":
        cameras = _binary_cameras(_BinaryFile(folder / "cameras.bin"))
        return dict(cameras), list(_binary_images(_BinaryFile(folder / "images.bin")))
    return dict(_text_cameras(folder / "cameras.txt")), list(_text_images(folder / "images.txt"))


def _suffix(folder: Path) -> str | None:
    for suffix in (".bin", ".txt"):
        if all((folder / (stem + suffix)).is_file() for stem in ("cameras", "images")):
            return suffix
    return None


def _text_cameras(path: Path) -> Iterator[tuple[int, ModelCamera]]:
    for place, line in _lines(path):
        try:
            camera_id, model, width, height, *words = line.split()
            camera = ModelCamera(model, (int(width), int(height)), tuple(map(float, words)))
            number = int(camera_id)
        except ValueError:
            raise CovariaError(f"{place}: expected CAMERA_ID MODEL WIDTH HEIGHT PARAMS") from None
        count = _CAMERA_MODELS.get(model, len(words))
        require(len(words) == count, f"{place}: {model} has {count} parameters, not {len(words)}")
        yield number, camera


def _text_images(path: Path) -> list[ModelImage]:
    """After an image's line comes one of X Y POINT3D_ID triples, which may be empty or left out."""
    images: list[ModelImage] = []
    awaits_points = False
    for place, line in _lines(path):
        point_ids = _point_ids(line) if awaits_points else None
        if point_ids is None:
            images.append(_text_image(place, line))
        else:
            images[-1] = images[-1]._replace(point_ids=point_ids)
        awaits_points = point_ids is None
    return images


def _text_image(place: str, line: str) -> ModelImage:
    try:
        _, qw, qx, qy, qz, tx, ty, tz, camera_id, name = line.split(maxsplit=9)
        quaternion, translation = np.array([qw, qx, qy, qz], float), np.array([tx, ty, tz], float)
        return ModelImage(name, int(camera_id), quaternion, translation, np.empty(0, np.int64))
    except ValueError:
        raise CovariaError(f"{place}: expected {_IMAGE_LINE}") from None


def _point_ids(line: str) -> Array | None:
    try:
        ids = np.array(line.split(), float).reshape(-1, 3)[:, 2]
    except ValueError:
        return None
    return ids[ids >= 0].astype(np.int64)


def _lines(path: Path) -> Iterator[tuple[str, str]]:
    for number, line in enumerate(map(str.strip, read_text(path).split("\n")), 1):
        if line and not line.startswith("#"):
            yield f"{path}, line {number}", line


class _BinaryFile:
    """Little-endian values, one after another."""

    def __init__(self, path: Path) -> None:
        self.path, self._content, self._position = path, read_bytes(path), 0

    def take(self, size: int) -> bytes:
        start, self._position = self._position, self._position + size
        require(start <= self._position <= len(self._content), f"{self.path} is cut short")
        return self._content[start : self._position]

    def integers(self, layout: str) -> tuple[int, ...]:
        return struct.unpack(f"<{layout}", self.take(struct.calcsize(f"<{layout}")))

    def doubles(self, count: int) -> Array:
        return np.frombuffer(self.take(8 * count), "<f8")

    def name(self) -> str:
        end = self._content.find(b"\0", self._position)
        return os.fsdecode(self.take(end + 1 - self._position)[:-1])


def _binary_cameras(file: _BinaryFile) -> Iterator[tuple[int, ModelCamera]]:
    models = list(_CAMERA_MODELS)
    for _ in range(*file.integers("Q")):
        camera_id, number, width, height = file.integers("IIQQ")
        require(
            number < len(models),
            f"{file.path}: camera {camera_id} has the unknown model {number}; "
            "run colmap image_undistorter first",
        )
        parameters = file.doubles(_CAMERA_MODELS[models[number]])
        yield camera_id, ModelCamera(models[number], (width, height), tuple(parameters.tolist()))


def _binary_images(file: _BinaryFile) -> Iterator[ModelImage]:
    for _ in range(*file.integers("Q")):
        file.integers("I")  # the image's own number
        quaternion, translation = file.doubles(4), file.doubles(3)
        (camera_id,), name = file.integers("I"), file.name()
        (count,) = file.integers("Q")
        ids = np.frombuffer(file.take(count * _OBSERVATION.itemsize), _OBSERVATION)["point"]
        yield ModelImage(name, camera_id, quaternion, translation, ids[ids != _NO_POINT])
