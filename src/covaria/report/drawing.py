"""Pictures of regions on an image, and of matched regions on a pair."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from PIL import Image, ImageDraw

from covaria.arrays import Array
from covaria.errors import require, require_count
from covaria.features import Features
from covaria.files.writing import PathLike
from covaria.imaging.decoding import image_size
from covaria.imaging.reading import ImageLike, read_picture
from covaria.matches import MatchesLike, as_matches

_BRIGHT = ("#ffe119", "#00e5ff", "#ff4fa3", "#76ff03", "#ff9100", "#b388ff", "#ff3d3d", "#1de9b6")
_ANGLES = np.linspace(0, 2 * np.pi, 41)
_UNIT_CIRCLE = np.array([np.cos(_ANGLES), np.sin(_ANGLES), np.ones_like(_ANGLES)])
# Pillow's lines have hard edges, so they are drawn this many times too large and then reduced.
_OVERSAMPLING = 2
_GAP = 8


def draw_regions(
    image: ImageLike, regions: Features, *, colour: str = _BRIGHT[0], max_size: int = 1600
) -> Image.Image:
    """Return the image with each region's ellipse, at most `max_size` pixels a side.

    Example:
        >>> import covaria
        >>> from skimage.data import camera
        >>> regions = covaria.detect(camera(), max_features=50)
        >>> covaria.draw_regions(camera(), regions).save("regions.png")
    """
    require_count("max_size", max_size)
    picture = _picture(image, regions)
    zoom = min(1, max_size / max(picture.size))
    canvas, outlines = _enlarged(picture, regions.frames, zoom)
    _draw_outlines(canvas, outlines, [colour])
    return canvas.reduce(_OVERSAMPLING)


def draw_matches(
    image_a: ImageLike,
    a: Features,
    image_b: ImageLike,
    b: Features,
    pairs: MatchesLike,
    *,
    height: int = 600,
    lines: bool = True,
) -> Image.Image:
    """Return two images side by side, `height` pixels high, with each matched pair in one colour.

    `pairs` is `Matches`, or (k, 2): a row of `a` and a row of `b`.
    `lines` joins the centres of each pair.

    Example:
        >>> import covaria
        >>> from skimage.data import camera
        >>> left, right = camera()[:, :400], camera()[:, 100:]
        >>> a, b = (covaria.extract(image, max_features=50) for image in (left, right))
        >>> covaria.draw_matches(left, a, right, b, covaria.match(a, b), height=300).height
        300
    """
    require_count("height", height)
    rows = as_matches(pairs, len(a), len(b)).pairs
    first, second = _picture(image_a, a), _picture(image_b, b)
    left, starts = _enlarged(first, a.frames[rows[:, 0]], height / first.height)
    right, ends = _enlarged(second, b.frames[rows[:, 1]], height / second.height)
    _draw_outlines(left, starts, _BRIGHT)
    _draw_outlines(right, ends, _BRIGHT)
    offset = left.width + _GAP * _OVERSAMPLING
    canvas = Image.new("RGB", (offset + right.width, left.height), "white")
    canvas.paste(left)
    canvas.paste(right, (offset, 0))
    if lines:
        pen = ImageDraw.Draw(canvas)
        for start, end, colour in zip(starts, ends, cycle(_BRIGHT)):
            x, y = end[1:].mean(axis=0)
            pen.line([*start[1:].mean(axis=0), x + offset, y], colour, _OVERSAMPLING)
    return canvas.reduce(_OVERSAMPLING)


def draw_outline(image: PathLike, corners: Array | None, *, max_size: int) -> Image.Image:
    """Return a file's image with a polygon of (k, 2) corners, at most `max_size` pixels a side."""
    size = image_size(image)
    picture = read_picture(image, at_least=max_size)
    canvas, _ = _enlarged(picture, np.empty((0, 2, 3)), min(1, max_size / max(picture.size)))
    if corners is not None:
        closed = np.vstack([corners, corners[:1]])
        outline = (closed + 0.5) * np.divide(canvas.size, size)
        _draw_outlines(canvas, outline[None], _BRIGHT, width=3)
    return canvas.reduce(_OVERSAMPLING)


def _picture(image: ImageLike, regions: Features) -> Image.Image:
    picture = read_picture(image)
    require(
        regions.image_size in (None, picture.size),
        f"the regions belong to an image of size {regions.image_size}, not {picture.size}",
    )
    return picture


def _enlarged(picture: Image.Image, frames: Array, zoom: float) -> tuple[Image.Image, Array]:
    """The picture on the oversampled canvas, and each frame's closed outline there: (n, k, 2)."""
    width, height = (max(1, round(side * zoom)) for side in picture.size)
    size = width * _OVERSAMPLING, height * _OVERSAMPLING
    # Pillow truncates coordinates, so its origin is the first pixel's corner.
    outlines = ((frames @ _UNIT_CIRCLE).transpose(0, 2, 1) + 0.5) * np.divide(size, picture.size)
    # Reducing the canvas undoes the repetition of its pixels.
    resized = picture.resize((width, height), Image.Resampling.BICUBIC, reducing_gap=2)
    return resized.resize(size, Image.Resampling.NEAREST), outlines


def _draw_outlines(
    canvas: Image.Image, outlines: Array, colours: Sequence[str], width: int = 1
) -> None:
    pen = ImageDraw.Draw(canvas)
    paths = [outline.ravel().tolist() for outline in outlines]
    for path in paths:  # A dark rim keeps the line visible on any background.
        pen.line(path, "#202020", (width + 1) * _OVERSAMPLING + 1)
    for path, colour in zip(paths, cycle(colours)):
        pen.line(path, colour, width * _OVERSAMPLING + 1)
