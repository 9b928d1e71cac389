"""Sequences made from one photograph, with exact homographies."""

import io
import math
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image
from scipy.ndimage import gaussian_filter

from covaria.arrays import Array
from covaria.benchmark.homographies import map_frames, map_points
from covaria.benchmark.sequences import JPEG, VIEWPOINT, ZOOM, Sequence
from covaria.errors import look_up, require, require_count
from covaria.features import circular_frames
from covaria.imaging.reading import ImageLike, as_bytes, read_image, read_reduced
from covaria.imaging.warping import warp

# The camera's distance from the photograph, in lengths of its longer side.
_DISTANCE = 2.0
_MOST_SAMPLES = 8
_ROUNDING = 1e-6  # so that a zoom of exactly 2 takes two samples, not three


def _viewpoint(grey: Array, degrees: float) -> tuple[Array, Array]:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    # Turned about its vertical axis, the point (x, y) lies at x cos θ and is x sin θ further away.
    distance = _DISTANCE * max(grey.shape)
    return warped_view(grey, np.array([[cos, 0, 0], [0, 1, 0], [sin / distance, 0, 1]]))


def _zoom(grey: Array, factor: float) -> tuple[Array, Array]:
    return warped_view(grey, np.diag([1, 1, factor]))


def _rotation(grey: Array, degrees: float) -> tuple[Array, Array]:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    size, canvas = np.array(grey.shape[::-1]), _turning_window(grey)
    turn = np.array([[cos, -sin, 0], [sin, cos, 0], [0, 0, 1]])
    homography = _shift((canvas - 1) / 2) @ turn @ _shift(-(size - 1) / 2)
    return warp(grey, homography, canvas, cubic=True), homography


def _turning_window(grey: Array) -> Array:
    """The size of a central square that stays inside the photograph at every angle."""
    size = np.array(grey.shape[::-1])
    margins = np.ceil((size - size.min() / math.sqrt(2)) / 2).astype(int)
    return size - 2 * np.minimum(margins, (size - 1) // 2)


def _blur(grey: Array, sigma: float) -> tuple[Array, Array]:
    return gaussian_filter(grey, sigma, mode="mirror"), np.eye(3)


def _jpeg(grey: Array, percent: float) -> tuple[Array, Array]:
    buffer = io.BytesIO()
    Image.fromarray(as_bytes(grey)).save(buffer, "jpeg", quality=round(100 - percent))
    return read_image(Image.open(buffer)), np.eye(3)


def _light(grey: Array, percent: float) -> tuple[Array, Array]:
    return grey * (1 - percent / 100), np.eye(3)


def _noise(grey: Array, levels: float) -> tuple[Array, Array]:
    return grey + np.random.default_rng(0).normal(0, levels / 255, grey.shape), np.eye(3)


@dataclass(frozen=True)
class _Change:
    """How to make a view and its homography, the default amounts, and the part that is kept."""

    apply: Callable[[Array, float], tuple[Array, Array]]
    unit: str
    amounts: tuple[float, ...]
    limits: tuple[float, float]
    window: Callable[[Array], Array] = lambda grey: np.array(grey.shape[::-1])


TRANSFORMATIONS = {
    "viewpoint": _Change(_viewpoint, VIEWPOINT, (20, 30, 40, 50, 60), (-80, 80)),
    "zoom": _Change(_zoom, ZOOM, (1.25, 1.6, 2, 2.8, 4), (0.25, 8)),
    "rotation": _Change(
        _rotation, "rotation (°)", (15, 30, 45, 90, 135), (-360, 360), _turning_window
    ),
    "blur": _Change(_blur, "blur σ (px)", (1, 2, 3, 4, 5), (0, 50)),
    "jpeg": _Change(_jpeg, JPEG, (60, 80, 90, 95, 98), (0, 99)),
    "light": _Change(_light, "light removed (%)", (30, 50, 70, 80, 90), (0, 100)),
    "noise": _Change(_noise, "noise σ (grey levels)", (2, 5, 10, 20, 40), (0, 255)),
}


def synthetic_sequence(
    image: ImageLike,
    transformation: str,
    amounts: Iterable[float] | None = None,
    *,
    name: str | None = None,
    max_size: int = 1024,
) -> Sequence:
    """Make a sequence of 8-bit grey views of a photograph.

    Args:
        image: The photograph.
        transformation: "viewpoint", "zoom" (outwards), "rotation", "blur", "jpeg", "light" or
            "noise".
        amounts: One for each view, in the transformation's unit. By default there are five.
        name: By default, the file's stem and the transformation.
        max_size: A photograph with a longer side than this is reduced first.

    Returns:
        The `Sequence`: the photograph and its views, with exact homographies.

    Example:
        >>> from skimage.data import camera
        >>> synthetic_sequence(camera(), "zoom", [1.5, 2])
        Sequence('image-zoom', 3 images, zoom)
    """
    change = look_up("transformation", transformation, TRANSFORMATIONS)
    amounts = change.amounts if amounts is None else tuple(amounts)
    low, high = change.limits
    within = all(low <= amount <= high for amount in amounts)
    require(within, f"the {change.unit} must lie in {low}..{high}, not {amounts}")
    require_count("max_size", max_size)
    grey = np.ma.getdata(read_reduced(read_image(image), max_size)[0])
    views = [change.apply(grey, amount) for amount in amounts]
    width, height = window = change.window(grey)
    left, top = corner = (grey.shape[::-1] - window) // 2
    reference = grey[top : top + height, left : left + width]
    stem = Path(image).stem if isinstance(image, str | os.PathLike) else "image"
    return Sequence(
        name or f"{stem}-{transformation}",
        (as_bytes(reference), *(as_bytes(view) for view, _ in views)),
        tuple(homography @ _shift(corner) for _, homography in views),
        transformation,
        unit=change.unit,
        amounts=amounts,
    )


def warped_view(grey: Array, about_centre: Array) -> tuple[Array, Array]:
    """Return the view on a canvas that just holds it, and its homography.

    `about_centre` takes the image's centre as its origin. Mirror images fill the corners.
    """
    size = np.array(grey.shape[::-1])
    homography = about_centre @ _shift(-(size - 1) / 2)
    corners = np.array([[0, 0], [1, 0], [0, 1], [1, 1]]) * size - 0.5
    outline = map_points(corners, homography)
    homography = _shift(-outline.min(axis=0) - 0.5) @ homography
    canvas = np.maximum(np.ptp(outline, axis=0).round().astype(int), 1)
    # Like a sensor, each pixel averages its area: enough samples to miss no source pixel.
    jacobians = map_frames(circular_frames(corners, 1), homography)[:, :, :2]
    source_pixels_a_pixel = 1 / np.linalg.svdvals(jacobians).min()
    samples = min(math.ceil(source_pixels_a_pixel - _ROUNDING), _MOST_SAMPLES)
    return warp(grey, homography, canvas, cubic=True, samples=samples), homography


def _shift(offset: Array) -> Array:
    return np.array([[1, 0, offset[0]], [0, 1, offset[1]], [0, 0, 1]])
