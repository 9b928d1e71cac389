"""The files of `covaria match`: a table, the model, and pictures."""

import math
from pathlib import Path

import numpy as np
from imagecodecs import PNG, png_encode
from PIL import Image

from covaria.arrays import Array
from covaria.files.tables import write_table
from covaria.files.writing import json_text
from covaria.imaging.reading import ImageLike, as_bytes, read_image, read_picture
from covaria.imaging.warping import warp
from covaria.matching.estimation.models import MODELS, PLANAR
from covaria.matching.images import ImageMatch
from covaria.report.drawing import draw_matches

FILES = TABLE, MODEL, PICTURE, WARPED, OVERLAY = (
    "matches.csv",
    "model.json",
    "matches.png",
    "warped.png",
    "overlay.png",
)

_VERSION = 2
_COLUMNS = ("x_a", "y_a", "x_b", "y_b", "distance", "error", "m11", "m12", "m21", "m22")
_CELLS_DRAWN = 12  # a side
_MOST_LINES = 40
_OVERLAY_CONTRAST = 0.22  # the standard deviation that both images get, about a mean of 0.5


def write_match(folder: Path, found: ImageMatch, image_a: ImageLike, image_b: ImageLike) -> None:
    """Write those of `FILES` that apply.

    Unrelated images get an empty table and a picture without ellipses. Only a model that takes
    points to points gives a warped image and an overlay.
    """
    columns = [found.points_a, found.points_b, found.matches.distances, found.errors]
    columns.append(found.local_affines[..., :2].reshape(-1, 4))
    write_table(folder / TABLE, [_COLUMNS, *np.column_stack(columns).round(5).tolist()])
    (folder / MODEL).write_text(json_text(_summary(found)), encoding="utf-8")

    shown = found.matches[spread_out(found.points_a)]
    has_lines = len(shown) <= _MOST_LINES
    pictures = {PICTURE: draw_matches(image_a, found.a, image_b, found.b, shown, lines=has_lines)}
    if found.matrix is not None and MODELS[found.model].family == PLANAR:
        target = read_image(image_b)
        pictures[WARPED] = _warped(image_a, found.matrix, target.shape, found.points_b[0])
        pictures[OVERLAY] = _overlay(pictures[WARPED], target)
    for name, picture in pictures.items():
        # Pillow tries every filter on each row, and takes three times as long.
        png = png_encode(np.asarray(picture), 1, strategy=PNG.STRATEGY.RLE, filter=PNG.FILTER.UP)
        (folder / name).write_bytes(png)


def _summary(found: ImageMatch) -> dict[str, object]:
    false_alarms = found.log10_false_alarms
    arrays = {"matrix": found.matrix, "rotation": found.rotation, "translation": found.translation}
    return {
        "version": _VERSION,
        "related": found.related,
        "model": found.model,
        "pass": found.pass_name,
        **{name: None if array is None else array.tolist() for name, array in arrays.items()},
        "features": [len(found.a), len(found.b)],
        "candidates": len(found.candidates),
        "inliers": len(found.matches),
        "log10_false_alarms": round(false_alarms, 1) if math.isfinite(false_alarms) else None,
    }


def _warped(image: ImageLike, matrix: Array, shape: tuple[int, ...], match: Array) -> Image.Image:
    """The first image in the pixels of the second, and transparent where it does not reach."""
    height, width = shape
    colours = np.asarray(read_picture(image))
    moved = warp(colours, matrix, (width, height), border="edge")
    cover = warp(np.ones(colours.shape[:2]), matrix, (width, height), border=0, samples=1)
    # Beyond its horizon, a homography shows a ghost of the plane. Any match is on the near side.
    along_x, along_y, constant = np.linalg.inv(matrix)[2]
    depths = along_x * np.arange(width) + along_y * np.arange(height)[:, None] + constant
    cover *= depths * (along_x * match[0] + along_y * match[1] + constant) > 0
    return Image.fromarray(
        np.dstack([as_bytes(moved / 255) * (cover > 0)[..., None], as_bytes(cover)])
    )


def _overlay(warped: Image.Image, target: Array) -> Image.Image:
    """The warped image in magenta on the second in green. Where they agree, that makes grey."""
    is_covered = np.asarray(warped.getchannel("A")) > 127
    first = np.asarray(warped.convert("L"), np.float32)
    if not is_covered.any():
        return Image.fromarray(as_bytes(target))
    magenta, green = (
        0.5 + _OVERLAY_CONTRAST * (grey - grey[is_covered].mean()) / (grey[is_covered].std() or 1)
        for grey in (first, target)
    )
    magenta = np.where(is_covered, magenta, green)
    return Image.fromarray(as_bytes(np.dstack([magenta, green, magenta])))


def spread_out(points: Array) -> Array:
    """The first row in each cell of a coarse grid. A thousand ellipses would hide the image."""
    if not len(points):
        return np.empty(0, np.intp)
    cell = max(np.ptp(points, axis=0).max() / _CELLS_DRAWN, 1)
    return np.sort(np.unique(points // cell, axis=0, return_index=True)[1])
