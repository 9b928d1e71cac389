"""Drawings and plots, which name Covaria as their maker so that it may replace them."""

import io
from pathlib import Path
from typing import TYPE_CHECKING

from PIL import Image
from PIL.PngImagePlugin import PngImageFile, PngInfo

from covaria.files.lettering import all_letters
from covaria.files.replacing import FileKind
from covaria.files.writing import PathLike, whole_file

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MAKER = "Covaria"
_PLOT_MAKER = "Covaria, with Matplotlib"
_PLOT_MARKS = f"<dc:title>{_PLOT_MAKER}</dc:title>", f"/Creator ({_PLOT_MAKER})"  # SVG and PDF


def picture_bytes(picture: Image.Image) -> bytes:
    """A PNG file of the kind `DRAWING`."""
    buffer, notes = io.BytesIO(), PngInfo()
    notes.add_text("Software", _MAKER)
    picture.save(buffer, "png", pnginfo=notes, compress_level=1)
    return buffer.getvalue()


def save_figure(figure: "Figure", path: PathLike, dpi: float | None = None) -> None:
    """Write a .png, .svg or .pdf file of the kind `PLOT`, whole or not at all."""
    format = Path(path).suffix.lower().removeprefix(".")
    field = "Software" if format == "png" else "Creator"
    with whole_file(path, PLOT) as draft, all_letters(figure, format):
        figure.savefig(draft, dpi=dpi, metadata={field: _PLOT_MAKER})


def _maker_of_png(path: Path) -> str | None:
    try:
        with PngImageFile(path) as image:
            return image.info.get("Software")
    except SyntaxError:  # Pillow's word for another format.
        return None


def is_own_picture(path: Path) -> bool:
    """Whether a file is a PNG drawing or plot that Covaria made."""
    return path.suffix.lower() == ".png" and _maker_of_png(path) in (_MAKER, _PLOT_MAKER)


def _is_plot(path: Path) -> bool:
    if path.suffix.lower() == ".png":
        return _maker_of_png(path) == _PLOT_MAKER
    content = path.read_bytes()
    return any(mark.encode() in content for mark in _PLOT_MARKS)


DRAWING = FileKind("a drawing by Covaria", lambda path: _maker_of_png(path) == _MAKER)
PLOT = FileKind("a plot by Covaria", _is_plot)
