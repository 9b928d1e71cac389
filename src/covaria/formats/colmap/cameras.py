"""An image's camera, rig, frame and pose prior, as COLMAP's own import sets them up."""

import os
from dataclasses import dataclass, field
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image
from PIL.ExifTags import IFD, Base
from PIL.TiffImagePlugin import IFDRational

from covaria.arrays import Array
from covaria.errors import naming
from covaria.formats.colmap.schema import Tables
from covaria.formats.exif import Exif
from covaria.formats.intrinsics import Calibration, Intrinsics
from covaria.runtime.extras import import_extra

FIRST_CENTRE = 0.5
"""Where COLMAP has the centre of the first pixel."""

# COLMAP's codes.
_SIMPLE_PINHOLE, _PINHOLE, _SIMPLE_RADIAL, _RADIAL, _OPENCV, _FULL_OPENCV = 0, 1, 2, 3, 4, 6
_CAMERA_SENSOR = 0
_WGS84 = 0

_DEFAULT_FOCAL_LENGTH = 1.2  # times the longer side
_UNKNOWN = np.full(3, np.nan)


@dataclass
class ImageImporter:
    """Adds images to a database. New images share a camera if their size and EXIF data agree.

    Attributes:
        single_camera: They share it if their size agrees.
        calibration: The cameras that are known. Images share one if its numbers agree.
    """

    tables: Tables
    single_camera: bool = False
    calibration: Calibration = field(default_factory=lambda: Calibration({}))
    _cameras: dict[object, tuple[int, int | None]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        # COLMAP needs a frame for every image or for none, as in a database that it has upgraded.
        self._uses_frames = "frames" in self.tables.columns and bool(
            self.tables.one("SELECT 1 FROM frames") or not self.tables.one("SELECT 1 FROM images")
        )

    def add(self, name: str, size: tuple[int, int], exif: Exif) -> int:
        """Add an image, and return its number."""
        shared: object
        if known := self.calibration.of(name):
            with naming(name):
                camera = _calibrated_camera(known.stored(size, exif))
            shared = size, camera["params"]
        else:
            camera = _guessed_camera(size, exif)
            shared = size if self.single_camera else (size, exif.camera or name)
        if shared not in self._cameras:
            self._cameras[shared] = self._add_camera(camera | {"width": size[0], "height": size[1]})
        camera_id, rig_id = self._cameras[shared]

        row: dict[str, object] = {"name": os.fsencode(name), "camera_id": camera_id}
        if exif.position:  # Its place until 3.9.
            row |= zip(("prior_tx", "prior_ty", "prior_tz"), exif.position, strict=True)
        image_id = self.tables.insert("images", row)

        if rig_id is not None:
            frame_id = self.tables.insert("frames", {"rig_id": rig_id})
            sensor = {"sensor_id": camera_id, "sensor_type": _CAMERA_SENSOR}
            self.tables.insert("frame_data", {"frame_id": frame_id, "data_id": image_id, **sensor})
        self._add_pose_prior(image_id, camera_id, exif)
        return image_id

    def _add_camera(self, camera: dict[str, object]) -> tuple[int, int | None]:
        """Returns the numbers of the camera and of its rig."""
        camera_id = self.tables.insert("cameras", camera)
        rig = {"ref_sensor_id": camera_id, "ref_sensor_type": _CAMERA_SENSOR}
        return camera_id, self.tables.insert("rigs", rig) if self._uses_frames else None

    def _add_pose_prior(self, image_id: int, camera_id: int, exif: Exif) -> None:
        columns = self.tables.columns.get("pose_priors", set())
        has_gravity = "gravity" in columns and exif.orientation
        if not (columns and (exif.position or has_gravity)):
            return
        prior = {
            "image_id": image_id,  # until 3.13; the next three since 4.0
            "corr_data_id": image_id,
            "corr_sensor_id": camera_id,
            "corr_sensor_type": _CAMERA_SENSOR,
            "position": _doubles(exif.position or _UNKNOWN),
            "coordinate_system": _WGS84 if exif.position else -1,
            "position_covariance": _doubles([_UNKNOWN] * 3),
            "gravity": _doubles((*exif.down, 0) if has_gravity else _UNKNOWN),
        }
        self.tables.insert("pose_priors", prior)


def known_camera_matrix(tables: Tables, image_id: int) -> Array | None:
    """Return an image's K with Covaria's origin, if it is known and the lens is an ordinary one."""
    query = """SELECT model, params FROM cameras JOIN images USING (camera_id)
        WHERE image_id = ? AND prior_focal_length"""
    model, values = tables.one(query, image_id) or (None, b"")
    parameters = np.frombuffer(values or b"").tolist()
    if model in (_SIMPLE_PINHOLE, _SIMPLE_RADIAL, _RADIAL):
        parameters = parameters[:1] + parameters
    elif model not in (_PINHOLE, _OPENCV, _FULL_OPENCV):
        return None
    if len(parameters) < 4 or not min(parameters[:2]) > 0:
        return None
    fx, fy, cx, cy = parameters[:4]
    return np.array([[fx, 0, cx - FIRST_CENTRE], [0, fy, cy - FIRST_CENTRE], [0, 0, 1]])


def _guessed_camera(size: tuple[int, int], exif: Exif) -> dict[str, object]:
    known = exif.focal_length or _focal_length_by_sensor(exif.camera)
    focal_length = (known or _DEFAULT_FOCAL_LENGTH) * max(size)
    parameters = _doubles([focal_length, size[0] / 2, size[1] / 2, 0])
    return {"model": _SIMPLE_RADIAL, "params": parameters, "prior_focal_length": bool(known)}


def _calibrated_camera(known: Intrinsics) -> dict[str, object]:
    distortion = known.distortion
    model = {0: _PINHOLE, 4: _OPENCV}.get(len(distortion), _FULL_OPENCV)
    if model == _FULL_OPENCV:
        distortion = np.pad(distortion, (0, 8 - len(distortion)))
    parameters = _doubles([*known.focal_lengths, *known.centre + FIRST_CENTRE, *distortion])
    return {"model": model, "params": parameters, "prior_focal_length": True}


def _doubles(values: ArrayLike) -> bytes:
    return np.array(values, np.float64).tobytes()


@cache
def _focal_length_by_sensor(camera: tuple[str, str, str] | None) -> float | None:
    """The focal length over the longer side, if pycolmap is there and knows this model's sensor.

    It is shown a tiny JPEG file of that camera, since it reads few formats, and reads them whole.
    """
    if camera is None or not find_spec("pycolmap"):
        return None
    tags = Image.Exif()
    tags[Base.Make], tags[Base.Model], millimetres = camera
    try:
        tags.get_ifd(IFD.Exif)[Base.FocalLength] = IFDRational(float(millimetres))
        with TemporaryDirectory() as folder:
            path = Path(folder, "camera.jpg")
            Image.new("L", (1, 1)).save(path, exif=tags)
            found = import_extra("pycolmap", "colmap").infer_camera_from_image(str(path))
    except (OSError, ValueError, OverflowError):
        return None
    return found.focal_length if found.has_prior_focal_length else None
