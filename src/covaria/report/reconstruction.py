"""The page of a reconstruction: its points and cameras, its matches, and what was left out."""

from collections import Counter
from pathlib import Path

import numpy as np
from PIL import Image

from covaria.arrays import Array
from covaria.batch.models.result import Reconstruction, SparseModel
from covaria.errors import CovariaError
from covaria.files.names import as_unicode
from covaria.imaging.reading import read_picture
from covaria.report.page import image_uri, write_page

_MOST_POINTS = 40_000  # of all models together
_MOST_THUMBNAILS = 120
_THUMBNAIL_SIDE = 128
_UNITS = 1000  # The viewer's whole numbers have so many to the scene's radius.
_FRAMED_SHARE = 0.9  # of the points lie within that radius


def write_report(result: Reconstruction, path: Path, title: str, root: Path) -> None:
    """Write the page. The thumbnails of the images that were left out come from `root`."""
    names = [name for model in result.models for name in model.names] + list(result.left_out)
    number = {name: at for at, name in enumerate(names)}
    edges = [[number[a], number[b], count] for (a, b), count in result.matches.items() if count]
    overlaps = Counter(image for a, b, _ in edges for image in (a, b))
    point_count = sum(len(model.points) for model in result.models)
    stride = point_count // _MOST_POINTS + 1
    pictured = list(result.left_out)[:_MOST_THUMBNAILS]
    write_page(
        path,
        "reconstruction.html",
        title=f"Reconstruction of {title}",
        result=result,
        image_count=len(names),
        overlaps={name: overlaps[at] for name, at in number.items()},
        thumbnails={name: _thumbnail(root / name) for name in pictured},
        stride=stride,
        data={
            "names": list(map(as_unicode, names)),
            "edges": edges,
            "models": [_for_viewer(model, stride) for model in result.models],
        },
    )


def _for_viewer(model: SparseModel, stride: int) -> dict[str, list[int]]:
    """Flat lists, with y up, the points about the origin, and the cameras in front of them."""
    middle = np.median(model.points, axis=0)
    distances = np.linalg.norm(model.points - middle, axis=1)
    to_cameras = np.linalg.norm(model.centres - middle, axis=1)
    radius = max(np.quantile(distances, _FRAMED_SHARE), np.quantile(to_cameras, _FRAMED_SHARE))
    axes = _upright_axes(model.up, (model.centres - middle).mean(axis=0))

    def whole(vectors: Array) -> list[int]:
        return list((_UNITS * vectors @ axes.T).round().astype(int).ravel().tolist())

    return {
        "points": whole((model.points[::stride] - middle) / radius),
        "colours": model.colours[::stride].ravel().tolist(),
        "centres": whole((model.centres - middle) / radius),
        "axes": whole(model.poses[:, :, :3]),
    }


def _upright_axes(up: Array, towards: Array) -> Array:
    """Right-handed rows x, y, z, of which y is `up` and z lies nearest to `towards`."""
    basis, triangle = np.linalg.qr(np.column_stack([up, towards]))
    y, z = (basis * np.where(triangle.diagonal() < 0, -1, 1)).T
    return np.array([np.cross(y, z), y, z])


def _thumbnail(path: Path) -> str | None:
    try:
        picture: Image.Image = read_picture(path, at_least=_THUMBNAIL_SIDE)
    except CovariaError:
        return None
    picture.thumbnail((_THUMBNAIL_SIDE, _THUMBNAIL_SIDE))
    return image_uri(picture)
