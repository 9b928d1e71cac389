"""What a photograph's EXIF data tells a reconstruction, and its pixels as they are stored."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from PIL.ExifTags import GPS, IFD, Base

from covaria.arrays import Array
from covaria.errors import CovariaError
from covaria.features import Features
from covaria.formats.sift_order import upside_down
from covaria.imaging.decoding import Encoded, open_image

# For each orientation, the directions in the stored pixels of the viewer's x and y axes.
_AXES = {
    1: ((1, 0), (0, 1)),
    2: ((-1, 0), (0, 1)),
    3: ((-1, 0), (0, -1)),
    4: ((1, 0), (0, -1)),
    5: ((0, 1), (1, 0)),
    6: ((0, -1), (1, 0)),
    7: ((0, -1), (-1, 0)),
    8: ((0, 1), (-1, 0)),
}
_FILM_DIAGONAL = math.hypot(36, 24)  # of 35 mm film, in millimetres
_MILLIMETRES_PER_UNIT = {2: 25.4, 3: 10.0, 4: 1.0, 5: 0.001}


@dataclass(frozen=True)
class Exif:
    """The facts that a file records about its picture. None stands for a missing one.

    Attributes:
        orientation: EXIF's code, from 1 to 8.
        camera: Make, model and focal length.
        position: Latitude and longitude in degrees, and altitude in metres.
        focal_length: In lengths of the picture's longer side.
        place: Latitude and longitude, also where the altitude is missing.
    """

    orientation: int | None = None
    camera: tuple[str, str, str] | None = None
    position: tuple[float, float, float] | None = None
    focal_length: float | None = None
    place: tuple[float, float] | None = None

    @classmethod
    def read(cls, source: Encoded) -> Self:
        """The facts of an image file, from its header. Damaged tags count as missing."""
        camera = position = focal_length = place = None
        with open_image(source) as file:
            with suppress(Exception):
                tags = file.exif()
                gps = tags.get_ifd(IFD.GPSInfo)
                position = _position(gps)
                on_ground = _position({**gps, GPS.GPSAltitude: 0})
                # A receiver that has no fix writes zeros.
                place = on_ground[:2] if on_ground and any(on_ground) else None
                details = tags.get_ifd(IFD.Exif)
                camera = _camera(tags, details)
                focal_length = _focal_length(details, file.size)
            return cls(file.orientation, camera, position, focal_length, place)

    @property
    def down(self) -> tuple[int, int]:
        """The viewer's y axis in the stored pixels."""
        return _AXES[self.orientation or 1][1]

    def to_stored(self, size: tuple[int, int]) -> Array:
        """The (3, 3) map from the viewer's picture of this size to the stored pixels."""
        linear = np.transpose(_AXES[self.orientation or 1])
        # An axis that runs backwards starts at the last pixel.
        offset = (linear.sum(axis=1) < 0) * (np.abs(linear) @ size - 1)
        return np.vstack([np.column_stack([linear, offset]), [0, 0, 1]])

    def stored(self, features: Features) -> Features:
        """Features of the picture as a viewer shows it, moved to the pixels as they are stored."""
        if features.image_size is None:
            raise CovariaError("these features do not know their image's size")
        if self.orientation in (None, 1):
            return features
        to_stored = self.to_stored(features.image_size)
        linear = to_stored[:2, :2]
        size = np.abs(linear) @ features.image_size
        frames, descriptors = linear @ features.frames, features.descriptors
        frames[:, :, 2] += to_stored[:2, 2]
        if np.linalg.det(linear) < 0:  # Frames stay right-handed, so a mirror flips their y axis.
            frames[:, :, 1] *= -1
            if descriptors is not None:
                descriptors = upside_down(descriptors, features.descriptor_name)
        return replace(features, frames=frames, descriptors=descriptors, image_size=tuple(size))


def _camera(tags: Mapping[int, Any], details: dict[int, Any]) -> tuple[str, str, str] | None:
    focal = details.get(Base.FocalLengthIn35mmFilm) or details.get(Base.FocalLength)
    make, model = str(tags.get(Base.Make, "")), str(tags.get(Base.Model, ""))
    return (make, model, str(focal)) if focal else None


def _focal_length(details: dict[int, Any], size: tuple[int, int]) -> float | None:
    if equivalent := details.get(Base.FocalLengthIn35mmFilm):
        length = float(equivalent) / _FILM_DIAGONAL * math.hypot(*size) / max(size)
    else:
        unit = _MILLIMETRES_PER_UNIT.get(details.get(Base.FocalPlaneResolutionUnit, 2), math.nan)
        pixels_per_millimetre = float(details.get(Base.FocalPlaneXResolution, 0)) / unit
        # The resolution is that of the picture as it was taken, before any resizing.
        taken = max(details.get(Base.ExifImageWidth, 0), details.get(Base.ExifImageHeight, 0))
        pixels = float(details.get(Base.FocalLength, 0)) * pixels_per_millimetre
        length = pixels / (taken or max(size))
    return length if 0 < length < math.inf else None


def _position(tags: dict[int, Any]) -> tuple[float, float, float] | None:
    try:
        north, east = (
            float(np.array(tags[tag], float) @ [1, 1 / 60, 1 / 3600])
            for tag in (GPS.GPSLatitude, GPS.GPSLongitude)
        )
        up = float(tags[GPS.GPSAltitude])
    except (KeyError, TypeError, ValueError):
        return None
    position = (
        -north if tags.get(GPS.GPSLatitudeRef) == "S" else north,
        -east if tags.get(GPS.GPSLongitudeRef) == "W" else east,
        -up if tags.get(GPS.GPSAltitudeRef) in (1, b"\x01") else up,
    )
    return position if all(map(math.isfinite, position)) else None
