"""A scene's cameras, from cameras.json or a COLMAP model, and the pairs of them to score."""

import json
from itertools import combinations
from pathlib import Path
from typing import Any

import numpy as np
from scipy.sparse import csr_array, triu
from scipy.spatial.transform import Rotation

from covaria.arrays import Array
from covaria.benchmark.pairs.cameras import Camera, CameraPair, Lens
from covaria.benchmark.pairs.sets import ImagePair, PairSet
from covaria.errors import CovariaError, naming, require
from covaria.files.folders import list_folder
from covaria.files.tables import read_text
from covaria.formats.colmap.model import ModelCamera, ModelImage, read_model
from covaria.formats.exif import Exif
from covaria.imaging.decoding import image_size
from covaria.sources.listing import read_pairs

CAMERAS_FILE, PAIRS_FILE = "cameras.json", "pairs.txt"
MOST_PAIRS = 1000
"""Where no list says which pairs to score, a scene gives a random choice of at most so many."""

# The models that PoseLib can undo, each with its number of focal lengths. The principal point
# comes after those, and then the coefficients of the distortion.
_FOCAL_LENGTHS = {
    "SIMPLE_PINHOLE": 1,
    "PINHOLE": 2,
    "SIMPLE_RADIAL": 1,
    "RADIAL": 1,
    "OPENCV": 2,
    "FULL_OPENCV": 2,
    "OPENCV_FISHEYE": 2,
}
_TO_COLMAPS_ORIGIN = np.array([[1, 0, 0.5], [0, 1, 0.5], [0, 0, 1]])
_JSON_KEYS = ("K", "R", "t", "width", "height")
_FEWEST_SHARED_POINTS = 15  # COLMAP's own least number of matches for a pair
# How far from the image's middle, in parts of a side, a camera of no stated size may look.
_OFF_CENTRE = 0.1
# A baseline counts as none below this part of the cameras' spread.
_SHORTEST_BASELINE = 1e-4
_NAMES_IN_A_NOTE = 5


def scene_from_json(name: str, folder: Path, images: Path) -> PairSet:
    """Return the scene of the cameras.json in `folder`."""
    path = folder / CAMERAS_FILE
    entries = read_json(path)
    require(isinstance(entries, dict), f"{path} must give K, R and t under each image's name")
    pairs, notes = _pairs_to_score(name, [folder], list(entries), None, images, path)
    cameras = {}
    for image in sorted({image for pair in pairs for image in pair}):
        size = image_size(images / image)
        with naming(f"{path}, camera of {image}"):
            cameras[image] = _json_camera(entries[image], size)
    return _scene(name, images, cameras, pairs, notes)


def scene_from_colmap(name: str, model: Path, project: Path, images: Path | None) -> PairSet:
    """Return the scene of the COLMAP model in the folder `model`, which lies in `project`."""
    model_cameras, listed = read_model(model)
    require(listed, f"the model {model} holds no image")
    posed = {image.name: image for image in sorted(listed, key=lambda image: image.name)}
    images = images or _image_folder(project, list(posed))
    overlapping = _overlapping(list(posed.values()))
    folders = [model, project, images]
    pairs, notes = _pairs_to_score(name, folders, list(posed), overlapping, images, model)
    cameras = {}
    for image in sorted({image for pair in pairs for image in pair}):
        size, exif = image_size(images / image), Exif.read(images / image)
        number = posed[image].camera_id
        require(number in model_cameras, f"{model} lacks camera {number}, which is {image}'s")
        with naming(f"{model}, camera of {image}"):
            cameras[image] = _colmap_camera(model_cameras[number], posed[image], size, exif)
    return _scene(name, images, cameras, pairs, notes)


def read_json(path: Path) -> Any:
    """Return a JSON file's content, or raise an error that names the line."""
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise CovariaError(f"{path}, line {error.lineno}: not JSON: {error.msg}") from None


def _json_camera(entry: Any, size: tuple[int, int]) -> Camera:
    require(isinstance(entry, dict) and entry.keys() >= {"K", "R", "t"}, "it needs K, R and t")
    for key in entry.keys() - _JSON_KEYS:
        is_distortion = key.lower().startswith(("dist", "k1", "k2")) or key == "D"
        require(
            not (is_distortion and np.any(entry[key])),
            f"{key} cannot be used; give a lens with distortion as a COLMAP model",
        )
    camera = Camera(entry["K"], entry["R"], entry["t"])
    if "width" in entry or "height" in entry:
        _require_size((entry.get("width", size[0]), entry.get("height", size[1])), size)
    else:
        x, y = principal_point = camera.K[:2, 2]
        require(
            np.abs((principal_point + 0.5) / size - 0.5).max() <= _OFF_CENTRE,
            f"it seems to be for another size than the image's {size[0]} × {size[1]}, since its "
            f'principal point is ({x:.0f}, {y:.0f}); if that is right, state "width" and "height"',
        )
    return camera


def _colmap_camera(
    camera: ModelCamera, image: ModelImage, size: tuple[int, int], exif: Exif
) -> Camera:
    """COLMAP's cameras see the stored pixels, and Covaria's the picture as a viewer turns it."""
    require(
        camera.model in _FOCAL_LENGTHS,
        f"the lens model {camera.model} cannot be used; run colmap image_undistorter first",
    )
    to_stored = exif.to_stored(size)
    turn = np.eye(3)  # about the optical axis, from the stored camera to the upright one
    turn[:2, :2] = to_stored[:2, :2].T
    require(np.linalg.det(turn) > 0, "the image's EXIF orientation mirrors it")
    _require_size(camera.size, size if turn[0, 0] else (size[1], size[0]))

    count = _FOCAL_LENGTHS[camera.model]
    fx, fy = camera.parameters[0], camera.parameters[count - 1]
    cx, cy, *distortion = camera.parameters[count:]
    require(np.isfinite(distortion).all(), "its distortion must be finite")
    to_model = _TO_COLMAPS_ORIGIN @ to_stored
    to_pinhole = np.linalg.inv(to_model) @ [[fx, 0, cx], [0, fy, cy], [0, 0, 1]]
    bends = any(distortion) or camera.model.endswith("FISHEYE")
    lens = Lens(camera.model, camera.parameters, to_model, to_pinhole) if bends else None

    # A quaternion q stands for |q|² times a rotation, so `Camera` refuses all but unit ones.
    scale = image.quaternion @ image.quaternion
    require(0 < scale < np.inf, "R is not a rotation: its quaternion must have length 1")
    rotation = scale * Rotation.from_quat(image.quaternion, scalar_first=True).as_matrix()
    return Camera(to_pinhole @ turn.T, turn @ rotation, turn @ image.translation, lens)


def _require_size(stated: tuple[int, int], size: tuple[int, int]) -> None:
    require(
        stated == size,
        f"it is for the size {stated[0]} × {stated[1]}, but the image has {size[0]} × {size[1]}",
    )


def _image_folder(project: Path, names: list[str]) -> Path:
    above = project.resolve().parent
    for folder in (project / "images", project, above / "images", above):
        if any((folder / name).is_file() for name in names):
            return folder
    raise CovariaError(f"{project} has no images/{names[0]}; give the folder with --images")


def _overlapping(images: list[ModelImage]) -> list[tuple[str, str]] | None:
    """The pairs that share 3D points, or None if the model has none."""
    ids = np.concatenate([image.point_ids for image in images])
    if not len(ids):
        return None
    rows = np.repeat(np.arange(len(images)), [len(image.point_ids) for image in images])
    shows = csr_array((np.ones(len(ids)), (rows, np.unique(ids, return_inverse=True)[1])))
    first, second = triu(shows @ shows.T >= _FEWEST_SHARED_POINTS, k=1).nonzero()
    return sorted((images[a].name, images[b].name) for a, b in zip(first, second, strict=True))


def _pairs_to_score(
    name: str,
    folders: list[Path],
    posed: list[str],
    overlapping: list[tuple[str, str]] | None,
    images: Path,
    source: Path,
) -> tuple[list[tuple[str, str]], list[str]]:
    """Those of the first pairs.txt in the folders, or else the overlapping ones, or all."""
    known = set(posed)
    for path in (folder / PAIRS_FILE for folder in folders):
        if path.is_file():
            listed: dict[frozenset[str], tuple[str, str]] = {}
            for pair in read_pairs(path):
                for image in pair:
                    require(image in known, f"{source} has no camera for {image}, of {path.name}")
                listed.setdefault(frozenset(pair), pair)
            return list(listed.values()), []

    notes = []
    if unposed := [file.name for file in list_folder(images)[0] if file.name not in known]:
        notes.append(f"{name}: left out for lack of a camera: {_some(unposed)}.")
    pairs = list(combinations(sorted(posed), 2)) if overlapping is None else overlapping
    if len(pairs) > MOST_PAIRS:
        notes.append(
            f"{name}: {MOST_PAIRS:,} of its {len(pairs):,} pairs were drawn at random. "
            f"To choose others, list them in {PAIRS_FILE}."
        )
        chosen = np.random.default_rng(0).choice(len(pairs), MOST_PAIRS, replace=False)
        pairs = [pairs[at] for at in sorted(chosen)]
    return pairs, notes


def _scene(
    name: str,
    images: Path,
    cameras: dict[str, Camera],
    pairs: list[tuple[str, str]],
    notes: list[str],
) -> PairSet:
    """Two views from one place have no direction of travel, and no epipolar lines."""
    centres: Array = np.reshape([camera.centre for camera in cameras.values()], (-1, 3))
    spread = float(np.linalg.norm(np.ptp(centres, axis=0))) if cameras else 0.0
    kept, unmoved = [], []
    for a, b in pairs:
        truth = CameraPair(cameras[a], cameras[b])
        if np.linalg.norm(truth.translation) > max(_SHORTEST_BASELINE * spread, _noise(truth)):
            kept.append(ImagePair(a, b, truth))
        else:
            unmoved.append(f"{a} with {b}")
    if unmoved:
        notes = [*notes, f"{name}: left out for having no baseline: {_some(unmoved)}."]
    return PairSet(name, images, tuple(kept), tuple(notes))


def _noise(pair: CameraPair) -> float:
    """Ten times what the rounding of the rotations can add to t_b − R t_a."""
    rounding = max(pair.a.rounding, pair.b.rounding, 1e-9)
    return 10 * rounding * float(np.linalg.norm(pair.a.t))


def _some(names: list[str]) -> str:
    rest = len(names) - _NAMES_IN_A_NOTE
    return ", ".join(names[:_NAMES_IN_A_NOTE]) + (f" and {rest:,} more" if rest > 0 else "")
