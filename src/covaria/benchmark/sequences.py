"""Image sequences with known homographies, and reading them from Oxford and HPatches folders."""

import re
from dataclasses import dataclass
from pathlib import Path

from covaria.arrays import Array
from covaria.benchmark.homographies import as_homography, read_homography
from covaria.errors import require
from covaria.files.folders import list_entries, list_folder
from covaria.files.suffixes import RAW_SUFFIXES
from covaria.files.writing import PathLike
from covaria.imaging.reading import ImageLike

VIEWPOINT = "viewpoint angle (°)"
ZOOM = "zoom factor"
JPEG = "JPEG compression (%)"
_IMAGE_NUMBER = "image"

# Transformation, scene type, unit, and the amounts of images 2 to 6.
_OXFORD = {
    "graf": ("viewpoint", "structured", VIEWPOINT, (20, 30, 40, 50, 60)),
    "wall": ("viewpoint", "textured", VIEWPOINT, (20, 30, 40, 50, 60)),
    "boat": ("zoom", "structured", ZOOM, (1.12, 1.38, 1.9, 2.35, 2.8)),
    "bark": ("zoom", "textured", ZOOM, (1.2, 1.8, 2.5, 3, 4)),
    "bikes": ("blur", "structured", "image (increasing blur)", (2, 3, 4, 5, 6)),
    "trees": ("blur", "textured", "image (increasing blur)", (2, 3, 4, 5, 6)),
    "leuven": ("light", "structured", "image (decreasing light)", (2, 3, 4, 5, 6)),
    "ubc": ("jpeg", "structured", JPEG, (60, 80, 90, 95, 98)),
}
_HPATCHES = {"i_": "light", "v_": "viewpoint"}
_IMAGE_STEM = re.compile(r"(img)?([1-9]\d*)")
_HOMOGRAPHY = re.compile(r"(?:H1to|H_1_)(\d+)p?")
_FOLDER_DEPTH = 2


@dataclass(frozen=True, eq=False, repr=False)
class Sequence:
    """Views of one plane. The first image is compared with each of the others.

    Attributes:
        name: What tables and plots call it.
        images: Paths or arrays, the reference first.
        homographies: 3 × 3 each. `homographies[k]` maps `images[0]` onto `images[k + 1]`.
        transformation: What changes, such as "viewpoint" or "blur".
        scene_type: "structured", "textured", or empty where it is unknown.
        unit: What the amounts measure.
        amounts: The size of the change for each homography. By default, the image numbers.
    """

    name: str
    images: tuple[ImageLike, ...]
    homographies: tuple[Array, ...]
    transformation: str = "unknown"
    scene_type: str = ""
    unit: str = _IMAGE_NUMBER
    amounts: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        pairs = len(self.images) - 1
        require(pairs > 0, f"sequence {self.name} needs at least two images")
        object.__setattr__(self, "homographies", tuple(map(as_homography, self.homographies)))
        object.__setattr__(self, "amounts", tuple(self.amounts) or tuple(range(2, pairs + 2)))
        require(
            len(self.homographies) == len(self.amounts) == pairs,
            f"sequence {self.name} needs a homography and an amount for each image but the first",
        )

    def __repr__(self) -> str:
        return f"Sequence({self.name!r}, {len(self.images)} images, {self.transformation})"


def read_sequence(folder: PathLike) -> Sequence:
    """Return one folder's sequence: img1, img2, … with H1to2p, …, or 1, 2, … with H_1_2, …"""
    path = Path(folder)
    require(path.is_dir(), f"{path} is not a folder")
    images = _numbered_images(path)
    require(1 in images, f"{path} holds no first image, such as img1.ppm or 1.ppm")
    others = range(2, max([*images, *homography_numbers(path)]) + 1)
    for number in others:
        require(number in images, f"{path} lacks image {number}")
    pattern = "H1to{}p" if images[1].stem == "img1" else "H_1_{}"
    homographies = tuple(read_homography(path / pattern.format(number)) for number in others)

    name, files = path.resolve().name, tuple(images[number] for number in sorted(images))
    if name in _OXFORD:
        transformation, scene_type, unit, amounts = _OXFORD[name]
        if len(others) <= len(amounts):
            known = amounts[: len(others)]
            return Sequence(name, files, homographies, transformation, scene_type, unit, known)
    return Sequence(name, files, homographies, _HPATCHES.get(name[:2], "unknown"))


def read_sequences(folder: PathLike) -> list[Sequence]:
    """Read a sequence's folder, or all sequences up to two levels below a folder.

    Returns:
        The sequences: Oxford's in the order of the papers, and then the others by path.
    """
    path = Path(folder)
    require(path.is_dir(), f"{path} is not a folder")
    folders = sequence_folders(path)
    require(
        folders,
        f"{path} holds no sequence: img1, img2, H1to2p, … or 1, 2, H_1_2, …; "
        "for scenes and hard pairs, use evaluate_pairs",
    )
    rank = {name: position for position, name in enumerate(_OXFORD)}
    folders.sort(key=lambda found: rank.get(found.name, len(rank)))
    return [read_sequence(found) for found in folders]


def sequence_folders(folder: Path, depth: int = _FOLDER_DEPTH) -> list[Path]:
    """Return the folders that hold a first image or a homography."""
    if 1 in _numbered_images(folder) or homography_numbers(folder):
        return [folder]
    below = list_folder(folder)[1] if depth else []
    return [found for subfolder in below for found in sequence_folders(subfolder, depth - 1)]


def homography_numbers(folder: Path) -> list[int]:
    """Return the numbers of the images that a folder has homographies for."""
    files, _ = list_entries(folder)
    return [int(named[1]) for named in map(_HOMOGRAPHY.fullmatch, files) if named]


def _numbered_images(folder: Path) -> dict[int, Path]:
    # People convert images and keep both. The last one wins: the archives' own PPM or PGM.
    images, _ = list_folder(folder)
    readable = (file for file in images if file.suffix.lower() not in RAW_SUFFIXES)
    files = sorted(readable, key=lambda file: (file.suffix in (".ppm", ".pgm"), file.suffix))
    return {int(stem[2]): file for file in files if (stem := _IMAGE_STEM.fullmatch(file.stem))}
