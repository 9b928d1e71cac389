"""A scene that needs no data set: two walls and a floor, seen from exactly known cameras."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from covaria.arrays import Array
from covaria.benchmark.pairs.cameras import Camera
from covaria.benchmark.pairs.scenes import CAMERAS_FILE, scene_from_json
from covaria.benchmark.pairs.sets import PairSet
from covaria.errors import require, require_count, require_range
from covaria.files.writing import PathLike, json_text, result_folder
from covaria.imaging.reading import ImageLike, as_bytes, read_image
from covaria.imaging.warping import warp

# The walls are the planes x = 0, y = 0 and z = 0, and z points up. The cameras stand on an arc
# about the corner's edge, at two heights in turn, and look at one point.
_DISTANCE = 2.0
_HEIGHTS = (1.1, 1.25)
_TARGET = np.full(3, 0.25)
_FOCAL_LENGTH = 1.2  # in widths of the image
_TEXTURE_PIXELS_A_UNIT = 300
_SAMPLES = 2  # a side of each pixel

_TEXTURE_SIDE = 768
_LEAVES = 9000
_SMALLEST_LEAF, _LARGEST_LEAF = 4, 60  # radii, in the texture's pixels


def rendered_scene(
    folder: PathLike,
    *,
    views: int = 8,
    sweep: float = 76,
    size: tuple[int, int] = (480, 360),
    textures: Sequence[ImageLike] | None = None,
    seed: int = 0,
) -> PairSet:
    """Write view0.png, view1.png, … and their cameras.json. No other file is ever replaced.

    Args:
        folder: Where to write them.
        views: How many.
        sweep: The degrees of arc between the first camera and the last, up to 85.
        size: Each image's (width, height).
        textures: Three pictures for the walls and the floor. By default, random overlapping shapes.
        seed: For those shapes.

    Returns:
        The scene, with all pairs of its views.

    Example:
        >>> from covaria import benchmark
        >>> scene = benchmark.rendered_scene("corner", views=3, sweep=40)
        >>> scene, round(scene.pairs[1].truth.angle)
        (PairSet('corner', 3 pairs with cameras), 43)
    """
    require_count("views", views, least=2)
    require_range("sweep", sweep, 1, 85)
    require_count("seed", seed, least=0)
    width, height = size
    require_count("the width", width)
    require_count("the height", height)
    require(textures is None or len(textures) == 3, "textures must be three pictures")
    random = np.random.default_rng(seed)
    walls = [read_image(picture) for picture in textures or [_leaves(random) for _ in range(3)]]

    azimuths = np.radians(45 + np.linspace(-sweep / 2, sweep / 2, views))
    cameras = {
        f"view{number}.png": _camera(azimuth, _HEIGHTS[number % 2], size)
        for number, azimuth in enumerate(azimuths)
    }
    entries = {
        name: {"K": camera.K.tolist(), "R": camera.R.tolist(), "t": camera.t.tolist()}
        | {"width": width, "height": height}
        for name, camera in cameras.items()
    }
    path = Path(folder)
    with result_folder(path, "rendered_scene", [*cameras, CAMERAS_FILE]) as drafts:
        for name, camera in cameras.items():
            Image.fromarray(as_bytes(_view(camera, walls, size))).save(drafts / name)
        (drafts / CAMERAS_FILE).write_text(json_text(entries), encoding="utf-8")
    return scene_from_json(path.resolve().name, path, path)


def _camera(azimuth: float, elevation: float, size: tuple[int, int]) -> Camera:
    centre = np.array([_DISTANCE * math.cos(azimuth), _DISTANCE * math.sin(azimuth), elevation])
    forward = (_TARGET - centre) / np.linalg.norm(_TARGET - centre)
    right = np.cross(forward, [0, 0, 1]) / np.hypot(*forward[:2])
    rotation = np.array([right, np.cross(forward, right), forward])
    width, height = size
    focal = _FOCAL_LENGTH * width
    matrix = np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])
    return Camera(matrix, rotation, -rotation @ centre)


def _view(camera: Camera, walls: list[Array], size: tuple[int, int]) -> Array:
    """Each pixel shows the wall that its ray meets first."""
    x, y = np.meshgrid(*map(np.arange, size))
    rays = np.dstack([x, y, np.ones_like(x)]) @ (camera.R.T @ np.linalg.inv(camera.K)).T
    # The ray C + s·r meets the plane of axis i at s = −Cᵢ / rᵢ, so first where rᵢ / Cᵢ is lowest.
    nearest_wall = (rays / camera.centre).argmin(axis=2)
    seen = []
    for axis, texture in enumerate(walls):
        # The texture's two axes are the world's other two: x ∼ K [rⱼ rₖ t] (u, v, 1).
        in_plane = np.delete(camera.R, axis, axis=1) / _TEXTURE_PIXELS_A_UNIT
        homography = camera.K @ np.column_stack([in_plane, camera.t])
        seen.append(warp(texture, homography, size, samples=_SAMPLES))
    return np.choose(nearest_wall, seen)


def _leaves(random: np.random.Generator) -> Image.Image:
    """A dead-leaves picture. With radii of density r⁻³, it has like detail at every scale."""
    radii = random.uniform(_LARGEST_LEAF**-2, _SMALLEST_LEAF**-2, _LEAVES) ** -0.5
    centres = random.uniform(0, _TEXTURE_SIDE, (_LEAVES, 1, 2))
    corners = centres + radii[:, None, None] * random.normal(size=(_LEAVES, 3, 2))
    picture = Image.new("L", (_TEXTURE_SIDE, _TEXTURE_SIDE), 128)
    pen = ImageDraw.Draw(picture)
    for triangle, grey in zip(corners, random.integers(20, 236, _LEAVES), strict=True):
        pen.polygon(triangle.ravel().tolist(), int(grey))
    return picture
