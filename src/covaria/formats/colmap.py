"""COLMAP's database.

Its keypoints are x, y, a11, a12, a21, a22 in units of σ, in the pixels as they are stored, with
the first pixel's centre at (0.5, 0.5).
"""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from covaria.arrays import Array
from covaria.errors import CovariaError, require
from covaria.features import RADIUS_PER_SIGMA, Features
from covaria.files.drafts import draft_folder
from covaria.files.replacing import FileKind
from covaria.files.writing import PathLike, whole_file
from covaria.formats.exif import Exif
from covaria.formats.sift_order import SIFT_KINDS, swap_convention
from covaria.formats.store import Store
from covaria.matches import Matches
from covaria.runtime.extras import import_extra

_TABLES = {"cameras", "images", "keypoints", "descriptors", "matches"}


@contextmanager
def open_colmap(path: PathLike, root: PathLike, *, single_camera: bool = False) -> Iterator[Store]:
    """Yield a new or existing COLMAP database. It changes only if the block succeeds.

    It takes the descriptors sift, rootsift and dsp-sift, or regions without descriptors.
    Cameras, rigs, frames and GPS positions are set up as COLMAP's own import does.

    Args:
        path: The database.
        root: The folder that COLMAP will get as its image path.
        single_camera: Give new images of one size one camera, whatever their EXIF data says.
    """
    colmap = import_extra("pycolmap", "colmap")
    with (
        _working_copy(Path(path)) as draft,
        colmap.Database.open(draft) as database,
        colmap.DatabaseTransaction(database),
    ):
        yield _Database(Path(root), colmap, database, single_camera)


def require_colmap_descriptor(kind: str | None) -> None:
    """Check that COLMAP can hold this kind of descriptor."""
    require(kind in SIFT_KINDS, f"COLMAP takes {', '.join(SIFT_KINDS)}, not {kind}; hloc takes any")


@contextmanager
def _working_copy(path: Path) -> Iterator[Path]:
    """A draft of the database. SQLite copies an existing one out and back, in one transaction."""
    if not path.is_file():
        with whole_file(path, FileKind("new", lambda _: False)) as draft:
            yield draft
        return
    try:
        with (
            closing(sqlite3.connect(path)) as original,
            draft_folder(path.parent) as folder,
        ):
            tables = {name for (name,) in original.execute("SELECT name FROM sqlite_master")}
            require(not tables or tables >= _TABLES, f"{path} is not a COLMAP database")
            original.executescript("BEGIN IMMEDIATE; ROLLBACK")  # Fails if it is in use.
            version = original.execute("PRAGMA data_version").fetchone()
            draft = folder / path.name
            with closing(sqlite3.connect(draft)) as copy:
                original.backup(copy)
            yield draft
            original.executescript("BEGIN IMMEDIATE; ROLLBACK")
            unchanged = original.execute("PRAGMA data_version").fetchone() == version
            require(unchanged, f"another program changed {path} meanwhile, so nothing was added")
            with closing(sqlite3.connect(draft)) as copy:
                copy.backup(original)
    except sqlite3.Error as error:
        raise CovariaError(f"cannot add to {path}: {error}") from error


@dataclass
class _Database(Store):
    colmap: Any
    database: Any
    single_camera: bool
    cameras: dict[object, tuple[Any, int]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.images = {image.name: image for image in self.database.read_all_images()}

    def has_features(self, name: str) -> bool:
        return name in self.images and self.database.exists_keypoints(self._id(name))

    def has_matches(self, a: str, b: str) -> bool:
        ids = self._id(a), self._id(b)
        return self.database.exists_matches(*ids) or self.database.exists_two_view_geometry(*ids)

    def descriptors(self, name: str) -> Array:
        stored = self.database.read_descriptors(self._id(name))
        sift = stored.type == self.colmap.FeatureExtractorType.SIFT
        require(sift, f"the database holds no SIFT descriptors for {name}")
        return np.array(stored.data, np.uint8).reshape(-1, 128)

    def _id(self, name: str) -> int:
        require(name in self.images, f"{name} is not in the database")
        return self.images[name].image_id

    def _count(self, name: str) -> int:
        return self.database.num_keypoints_for_image(self._id(name))

    def _write(self, name: str, features: Features, exif: Exif) -> None:
        size, kind = features.image_size, features.descriptor_name
        if features.descriptors is not None:
            require_colmap_descriptor(kind)
        if name in self.images:
            camera = self.database.read_camera(self.images[name].camera_id)
            known = camera.width, camera.height
            require(known == size, f"{name} has the size {size}, but its camera has {known}")
        else:
            self.images[name] = self._new_image(name, size, exif)
        shapes = features.frames[:, :, :2].reshape(-1, 4) / RADIUS_PER_SIGMA
        keypoints = np.hstack([features.centres + 0.5, shapes], dtype=np.float32)
        self.database.write_keypoints(self._id(name), keypoints)
        if features.descriptors is not None:
            values = swap_convention(features.descriptors, kind)
            stored = self.colmap.FeatureDescriptors(self.colmap.FeatureExtractorType.SIFT, values)
            self.database.write_descriptors(self._id(name), stored)

    def _write_matches(self, a: str, b: str, matches: Matches) -> None:
        self.database.write_matches(self._id(a), self._id(b), matches.pairs.astype(np.uint32))

    def _new_image(self, name: str, size: Any, exif: Exif) -> Any:
        # pycolmap.import_images would do this too, but decode every image again, on one thread.
        key = size if self.single_camera else (size, exif.camera or name)
        if key not in self.cameras:
            self.cameras[key] = self._new_camera(name, size, exif)
        camera, rig_id = self.cameras[key]
        image = self.colmap.Image(name=name, camera_id=camera.camera_id)
        image.image_id = self.database.write_image(image)
        frame = self.colmap.Frame()
        frame.rig_id = rig_id
        frame.add_data_id(image.data_id)
        self.database.write_frame(frame)
        prior = self.colmap.PosePrior()
        prior.corr_data_id = image.data_id
        if exif.position:
            prior.position = exif.position
            prior.coordinate_system = self.colmap.PosePriorCoordinateSystem.WGS84
        if exif.orientation:
            prior.gravity = (*exif.down, 0)
        if exif.position or exif.orientation:
            self.database.write_pose_prior(prior)
        return image

    def _new_camera(self, name: str, size: Any, exif: Exif) -> tuple[Any, int]:
        if exif.camera:
            camera = self.colmap.infer_camera_from_image(self.root / name)
        else:
            defaults = self.colmap.ImageReaderOptions()
            focal = defaults.default_focal_length_factor * max(size)
            camera = self.colmap.Camera.create_from_model_name(
                0, defaults.camera_model, focal, *size
            )
        camera.camera_id = self.database.write_camera(camera)
        rig = self.colmap.Rig()
        rig.add_ref_sensor(camera.sensor_id)
        return camera, self.database.write_rig(rig)
