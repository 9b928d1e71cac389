"""Altered copies of an image, and the way back from them to its own pixels."""

import math
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.imaging.filters import gaussian_blur
from covaria.imaging.resizing import resize
from covaria.imaging.scene import Scene
from covaria.imaging.warping import warp
from covaria.matching.local.maps import resizing_map
from covaria.matching.side import Side

_BLOCK = 4  # Local means and contrasts are smooth, so they are computed on blocks of pixels.
_MEAN_SIGMA, _CONTRAST_SIGMA = 24.0, 12.0  # in pixels
_FAINTEST_CONTRAST = 0.1  # of the whole image's: fainter parts are amplified no further
_LEVELLED_RANGE = 4.0  # in local standard deviations either way


class View(NamedTuple):
    """A copy of an image."""

    grey: Array
    allowed: Array | None  # where regions may lie
    to_original: Array  # 3 × 3

    @property
    def size(self) -> tuple[int, int]:
        """(width, height)."""
        return self.grey.shape[1], self.grey.shape[0]

    def resized(self, size: tuple[int, int]) -> "View":
        """The view with another (width, height)."""
        allowed = None if self.allowed is None else resize(self.allowed, size) > 0.99
        to_original = self.to_original @ resizing_map(size, self.size)
        return View(resize(self.grey, size).clip(0, 1), allowed, to_original)


def reduced_view(side: Side, most_pixels: int) -> View:
    """The image, reduced if it is large. What only fine detail shows, the first pass has found."""
    scene = side.pixels
    view = View(scene.grey, side.allowed, resizing_map(scene.size, side.size))
    zoom = math.sqrt(most_pixels / scene.grey.size)
    return view if zoom > 0.9 else view.resized(_scaled(view.size, zoom, zoom))


def levelled(view: View) -> Scene:
    """The view with the same mean and contrast everywhere, so that shadows get regions too."""
    blocks = _scaled(view.size, 1 / _BLOCK, 1 / _BLOCK)
    mean = gaussian_blur(resize(view.grey, blocks), _MEAN_SIGMA / _BLOCK)
    detail = view.grey - resize(mean, view.size)
    variance = gaussian_blur(resize(detail * detail, blocks), _CONTRAST_SIGMA / _BLOCK)
    # The last term is a tenth of an 8-bit step: it keeps a flat image flat.
    variance += _FAINTEST_CONTRAST**2 * view.grey[::_BLOCK, ::_BLOCK].var() + 1e-7
    detail *= resize(0.5 / _LEVELLED_RANGE / np.sqrt(variance), view.size)
    return Scene((detail + 0.5).clip(0, 1))


def tilted(view: View, angle: float, tilt: float) -> View:
    """The view as seen from aside: `tilt` times narrower along the direction `angle`."""
    if angle != 0:
        # Turning is the slow part, so it takes every second sample. Resizing averages the rest.
        cos, sin = math.cos(angle), math.sin(angle)
        view = _warped(view, np.array([[cos / 2, sin / 2], [-sin, cos]]))
        tilt /= 2
    return view.resized(_scaled(view.size, 1 / tilt, 1))


def _warped(view: View, linear: Array) -> View:
    """The whole view under a linear map. The corners that this opens repeat the nearest pixels."""
    right, bottom = np.subtract(view.size, 1)
    corners = np.array([[0, 0], [right, 0], [0, bottom], [right, bottom]]) @ linear.T
    transform = np.vstack([np.column_stack([linear, -corners.min(axis=0)]), [0, 0, 1]])
    size = np.ptp(corners, axis=0).round().astype(int) + 1
    grey = warp(view.grey, transform, size.tolist(), border="edge", samples=1)
    return View(grey, None, view.to_original @ np.linalg.inv(transform))


def _scaled(size: tuple[int, int], across: float, down: float) -> tuple[int, int]:
    return max(1, round(size[0] * across)), max(1, round(size[1] * down))
