"""Find and read the scenes and the sets of hard pairs in a folder."""

from collections.abc import Iterator
from pathlib import Path

from covaria.benchmark.homographies import points_inside
from covaria.benchmark.pairs import scenes
from covaria.benchmark.pairs.sets import ImagePair, MarkedPoints, PairSet
from covaria.errors import naming, require
from covaria.files.folders import walk
from covaria.files.writing import PathLike
from covaria.formats.colmap.model import is_model
from covaria.imaging.decoding import image_size

MARKED_FILE = "pairs.json"

_FOLDER_DEPTH = 3  # as in scenes/fountain/sparse/0
_MODEL_FOLDERS = ("sparse", "model")
_MARKED_KEYS = {"a", "b", "model", "points", "limit"}
_MOSTLY = 0.9  # A point on the border may have been marked just beyond it.


def read_pair_sets(folder: PathLike, *, images: PathLike | None = None) -> list[PairSet]:
    """Read a scene or a set of hard pairs, or all of them up to three levels below a folder.

    A scene has a cameras.json or a COLMAP model, and perhaps a pairs.txt. Hard pairs have a
    pairs.json. Every camera is checked against its image.

    Args:
        folder: Where to look.
        images: The folder of the images, if they lie neither beside those files nor in the
            COLMAP project's images/.

    Returns:
        The sets, in the order of their paths.

    Example:
        >>> from covaria import benchmark
        >>> _ = benchmark.rendered_scene("corner", views=3)
        >>> benchmark.read_pair_sets("corner")
        [PairSet('corner', 3 pairs with cameras)]
    """
    path = Path(folder)
    require(path.is_dir(), f"{path} is not a folder")
    require(images is None or Path(images).is_dir(), f"{images} is not a folder")
    found = list(pair_set_folders(path))
    require(found, f"{path} holds no {scenes.CAMERAS_FILE}, COLMAP model or {MARKED_FILE}")
    names = [_project(place).resolve().name for place in found]
    if len(set(names)) < len(names):
        names = [Path(path.resolve().name, place.relative_to(path)).as_posix() for place in found]
    image_folder = None if images is None else Path(images)
    return [_read(name, place, image_folder) for name, place in zip(names, found, strict=True)]


def pair_set_folders(folder: Path) -> Iterator[Path]:
    """Yield the folders that describe a set. Nothing below one counts as another."""
    found: list[Path] = []
    for place, files, _ in walk(folder, _FOLDER_DEPTH):
        describes = scenes.CAMERAS_FILE in files or MARKED_FILE in files or is_model(place)
        if describes and not any(map(place.is_relative_to, found)):
            found.append(place)
            yield place


def _read(name: str, folder: Path, images: Path | None) -> PairSet:
    if (folder / scenes.CAMERAS_FILE).is_file():
        return scenes.scene_from_json(name, folder, images or folder)
    if (folder / MARKED_FILE).is_file():
        return _marked_pairs(name, folder / MARKED_FILE, images or folder)
    return scenes.scene_from_colmap(name, folder, _project(folder), images)


def _project(folder: Path) -> Path:
    """The folder above a COLMAP model's sparse/0, sparse or model. Any other is its own."""
    whole = folder.absolute()
    if whole.name.isdigit() and whole.parent.name in _MODEL_FOLDERS:
        return whole.parents[1]
    return whole.parent if whole.name in _MODEL_FOLDERS else folder


def _marked_pairs(name: str, path: Path, images: Path) -> PairSet:
    entries = scenes.read_json(path)
    require(isinstance(entries, list), f"{path} must hold a list of pairs")
    pairs = []
    for number, entry in enumerate(entries, 1):
        with naming(f"{path}, pair {number}"):
            is_whole = isinstance(entry, dict) and entry.keys() >= _MARKED_KEYS
            require(is_whole, "it needs a, b, model, points and limit")
            truth = MarkedPoints(entry["model"], entry["points"], entry["limit"])
            pair = ImagePair(str(entry["a"]), str(entry["b"]), truth)
            for image, points in ((pair.a, truth.points[:, :2]), (pair.b, truth.points[:, 2:])):
                width, height = size = image_size(images / image)
                require(
                    points_inside(points, size).mean() > _MOSTLY,
                    f"its points lie outside {image}, whose size is {width} × {height}",
                )
        pairs.append(pair)
    return PairSet(name, images, tuple(pairs))
