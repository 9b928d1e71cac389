"""The features of many image files."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import covaria
from covaria.arrays import Array
from covaria.batch.images import map_images
from covaria.errors import CovariaError, require
from covaria.extraction.options import Extraction
from covaria.features import Features
from covaria.files.folders import Skipped
from covaria.files.pictures import picture_bytes
from covaria.files.writing import PathLike
from covaria.imaging.decoding import UnreadableImageError, image_size
from covaria.imaging.masks import read_mask
from covaria.imaging.scene import Scene
from covaria.runtime.cache import Cache
from covaria.runtime.keys import content_key, settings_key
from covaria.runtime.progress import Progress
from covaria.runtime.tasks import Workers
from covaria.sources.listing import mask_of


class Extracted(NamedTuple):
    """One file's features, as a viewer shows it, and their drawing as PNG bytes.

    The cache keeps this, so it holds none of the file's tags, such as a GPS position.
    """

    features: Features
    drawing: bytes | None


@dataclass(frozen=True, eq=False)
class _Decoded:
    path: Path
    scene: Scene
    mask: Array | None


def extract_each(
    root: Path,
    names: Sequence[str],
    settings: Extraction,
    workers: Workers,
    progress: Progress,
    cache: Cache | None = None,
) -> Iterator[Extracted | Skipped]:
    """Check that each image has its mask, then yield their results in order."""
    for mask in filter(None, dict.fromkeys(mask_of(name, settings.mask) for name in names)):
        image_size(mask)
    masks = None if settings.mask is None else Path(settings.mask).absolute()
    read, process = partial(_decode, root, masks, settings.max_size), partial(_extract, settings)
    drawn_by = covaria.__version__ if settings.draw else None  # Drawings have no version.
    key = settings_key(_extract, replace(settings, mask=None), drawn_by) if cache else None

    def key_of(path: Path) -> bytes | None:
        return content_key(key, path, _mask_path(root, masks, path))

    paths = [root / name for name in names]
    return map_images(
        read, process, paths, workers=workers, progress=progress, cache=cache, key_of=key_of
    )


def _mask_path(root: Path, masks: PathLike | None, path: Path) -> Path | None:
    return None if masks is None else mask_of(path.relative_to(root).as_posix(), masks)


def _decode(root: Path, masks: PathLike | None, max_size: int | None, path: Path) -> _Decoded:
    mask_path = _mask_path(root, masks, path)
    mask = None if mask_path is None else _fitting_mask(mask_path, image_size(path))
    return _Decoded(path, Scene(path, max_size=max_size), mask)


def _fitting_mask(path: Path, size: tuple[int, int]) -> Array:
    try:
        mask_size = image_size(path)
        message = "it is {} × {} pixels, but its mask is {} × {}".format(*size, *mask_size)
        require(mask_size == size, message)
        return read_mask(path)
    except UnreadableImageError as error:  # Its reason alone would blame the image.
        raise CovariaError(f"cannot read its mask {error.name}: {error.reason}") from None


def _extract(settings: Extraction, images: list[_Decoded]) -> list[Extracted]:
    (image,) = images
    features = settings.features_of(image.scene, image.mask)
    drawing = picture_bytes(settings.draw(image.path, features)) if settings.draw else None
    return [Extracted(features, drawing)]
