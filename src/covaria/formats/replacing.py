"""Single files that a command writes. Each gives way only to another of its kind."""

import io
from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from covaria.errors import CovariaError, require
from covaria.files.writing import whole_file
from covaria.formats.files import read_features
from covaria.imaging.decoding import open_image

_MARK = "Software", "Covaria"


def features_file(path: Path, format: str) -> AbstractContextManager[Path]:
    """As `whole_file`, where an existing file must hold features in this format."""
    return _replacing(path, f"{format} features", lambda path: read_features(path, format))


def picture_file(path: Path) -> AbstractContextManager[Path]:
    """As `whole_file`, where an existing file must come from `picture_bytes`."""
    return _replacing(path, "a drawing by Covaria", _require_mark)


def picture_bytes(picture: Image.Image) -> bytes:
    """A PNG file that names Covaria as its maker."""
    buffer, notes = io.BytesIO(), PngInfo()
    notes.add_text(*_MARK)
    picture.save(buffer, "png", pnginfo=notes, compress_level=1)
    return buffer.getvalue()


def _require_mark(path: Path) -> None:
    with open_image(path) as image:
        require(_MARK in image.info.items(), "another program wrote it")


def _replacing(
    path: Path, kind: str, check: Callable[[Path], object]
) -> AbstractContextManager[Path]:
    message = f"{path} exists and does not hold {kind}; move it, or choose another name"
    require(path.is_file() or not path.exists(), message)
    if path.exists() and path.stat().st_size:
        try:
            check(path)
        except CovariaError as error:
            raise CovariaError(message) from error
    return whole_file(path.resolve())
