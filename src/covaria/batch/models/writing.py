"""A model's files: COLMAP's own, the same with pinhole cameras and their images, and a PLY file."""

import shutil
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from covaria.arrays import Array
from covaria.batch.images import room_for_images
from covaria.batch.models.mapping import load_pycolmap
from covaria.batch.models.result import SparseModel
from covaria.files.drafts import WriteError
from covaria.files.names import with_ending
from covaria.formats.exif import Exif
from covaria.imaging.reading import read_picture
from covaria.runtime.progress import Progress, tracked
from covaria.runtime.tasks import map_tasks

_SAVING = {".jpg": {"quality": 95}, ".jpeg": {"quality": 95}, ".png": {"compress_level": 1}}
_MESH_CELLS = 48  # a side. Within a cell, distortion is taken to be bilinear.
_TO_STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


class _View(NamedTuple):
    """One image's work. Keypoints have COLMAP's origin."""

    source: Path
    target: Path
    camera: Any
    pinhole: Any
    keypoints: Array  # (k, 2), those that show a 3D point


def write_model(
    model: Any, number: int, root: Path, out: Path, threads: int, progress: Progress
) -> SparseModel:
    """Write distorted/NUMBER, sparse/NUMBER and its images. That changes `model` to pinholes."""
    images = sorted(model.images.values(), key=lambda image: image.name)
    names = [image.name for image in images]
    pinholes = {key: _pinhole(camera) for key, camera in model.cameras.items()}
    point_ids = np.array(sorted(model.point3D_ids()))
    observed = [image.get_observation_points2D() for image in images]
    views = [
        _View(
            root / image.name,
            out / "images" / _output_name(image.name),
            image.camera,
            pinholes[image.camera_id],
            np.reshape([point.xy for point in points], (-1, 2)),
        )
        for image, points in zip(images, observed, strict=True)
    ]

    colours, counts, up = np.zeros((len(point_ids), 3)), np.zeros(len(point_ids)), np.zeros(3)
    poses = np.array([image.cam_from_world().matrix() for image in images])
    stage = f"Writing the images of model {number}"
    written = tracked(map_tasks(_write_image, views, threads), stage, len(views), progress)
    for points, pose, (seen, down) in zip(observed, poses, written, strict=True):
        rows = np.searchsorted(point_ids, [point.point3D_id for point in points])
        colours[rows] += seen
        counts[rows] += 1
        up -= down @ pose[:2, :3]
    colours = (colours / np.maximum(counts, 1)[:, None]).round().astype(np.uint8)
    points3d = [model.point3D(key) for key in point_ids.tolist()]
    for point, colour in zip(points3d, colours, strict=True):
        point.color = colour

    result = SparseModel(
        names=names,
        poses=poses,
        focal_lengths=np.array([image.camera.mean_focal_length() for image in images]),
        observations=np.array([len(points) for points in observed]),
        points=np.array([point.xyz for point in points3d]),
        colours=colours,
        reprojection_error=model.compute_mean_reprojection_error(),
        up=up / (np.linalg.norm(up) or 1),
    )
    _write_files(model, out / "distorted" / str(number))
    _undistort(model, pinholes)
    _write_files(model, out / "sparse" / str(number))
    return result


def write_ply(model: SparseModel, path: Path) -> None:
    """Write the points and their colours as a binary PLY file."""
    properties = [f"float {axis}" for axis in "xyz"] + ["uchar red", "uchar green", "uchar blue"]
    header = ["ply", "format binary_little_endian 1.0", f"element vertex {len(model.points)}"]
    header += [*(f"property {text}" for text in properties), "end_header", ""]
    vertices = np.empty(len(model.points), [("place", "<f4", 3), ("colour", "u1", 3)])
    vertices["place"], vertices["colour"] = model.points, model.colours
    path.write_bytes("\n".join(header).encode() + vertices.tobytes())


def _output_name(name: str) -> str:
    return name if Path(name).suffix.lower() in _SAVING else with_ending(name, ".jpg")


def _pinhole(camera: Any) -> Any:
    """COLMAP's choice: the same focal length, and a size that leaves no blank pixel."""
    if camera.model.name == "PINHOLE":
        return camera
    pycolmap = load_pycolmap()
    return pycolmap.undistort_camera(pycolmap.UndistortCameraOptions(), camera)


def _moved(points: Array, camera: Any, other: Any) -> Array:
    """Where the other camera shows what one shows at (n, 2) points. They stay if it cannot."""
    rays = np.column_stack([camera.cam_from_img(points), np.ones(len(points))])
    moved = other.img_from_cam(rays)
    return np.where(np.isfinite(moved), moved, points)


def _write_image(view: _View) -> tuple[Array, Array]:
    """Returns the colour at each keypoint, and the direction that is down in the stored pixels."""
    with room_for_images([view.source]):
        exif, picture = Exif.read(view.source), read_picture(view.source)
        if exif.orientation in _TO_STORED:
            picture = picture.transpose(_TO_STORED[exif.orientation])
        columns, rows = view.keypoints.astype(int).clip(0, np.subtract(picture.size, 1)).T
        colours = np.asarray(picture)[rows, columns]

        view.target.parent.mkdir(parents=True, exist_ok=True)
        is_plain = exif.orientation not in _TO_STORED and view.source.suffix == view.target.suffix
        if view.pinhole is view.camera and is_plain:
            shutil.copyfile(view.source, view.target)
        else:
            if view.pinhole is not view.camera:
                picture = _undistorted(picture, view.camera, view.pinhole)
            picture.save(view.target, None, **_SAVING[view.target.suffix.lower()])
    return colours, np.array(exif.down)


def _undistorted(picture: Image.Image, camera: Any, pinhole: Any) -> Image.Image:
    size = pinhole.width, pinhole.height
    xs, ys = (np.unique(np.linspace(0, side, _MESH_CELLS + 1).round()).astype(int) for side in size)
    corners = list(product(xs.tolist(), ys.tolist()))
    source = dict(
        zip(corners, _moved(np.array(corners, float), pinhole, camera).tolist(), strict=True)
    )
    mesh = [
        (
            (left, top, right, bottom),
            source[left, top] + source[left, bottom] + source[right, bottom] + source[right, top],
        )
        for (left, right), (top, bottom) in product(pairwise(xs.tolist()), pairwise(ys.tolist()))
    ]
    return picture.transform(size, Image.Transform.MESH, mesh, Image.Resampling.BILINEAR)


def _undistort(model: Any, pinholes: dict[int, Any]) -> None:
    for image in model.images.values():
        image.name = _output_name(image.name)
        keypoints, pinhole = list(image.points2D), pinholes[image.camera_id]
        moved = _moved(np.array([point.xy for point in keypoints]), image.camera, pinhole)
        for point, place in zip(keypoints, moved, strict=True):
            point.xy = place
    for key, pinhole in pinholes.items():
        camera = model.cameras[key]
        camera.model, camera.params = pinhole.model, np.array(pinhole.params)
        camera.width, camera.height = pinhole.width, pinhole.height


def _write_files(model: Any, folder: Path) -> None:
    folder.mkdir(parents=True)
    try:
        model.write(folder)
        load_pycolmap().Reconstruction(folder)  # It does not notice a failed write by itself.
    except (ValueError, RuntimeError, IndexError, MemoryError) as error:
        raise WriteError(folder, "it is incomplete; is there room for it?") from error
