"""End-stopped cells (Heitger et al., Vision Research 1992): the biologically inspired points."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from covaria.arrays import Array
from covaria.detectors.base import Detector
from covaria.detectors.extrema import map_peaks
from covaria.detectors.selection import Selection
from covaria.errors import require_range
from covaria.features import RADIUS_PER_SIGMA, Features, circular_frames
from covaria.imaging.scene import Scene

_ORIENTATIONS = 6
_FREQUENCY = 2.3  # of the filters, in radians a σ
_SPACING = 0.8  # d, in σ
_RADIAL_WEIGHT = 4.0
_INHIBITION = 2.0


@dataclass(frozen=True, kw_only=True)
class Heitger(Detector):
    """Points where the energy of oriented filters ends: corners, junctions and ends of lines.

    Even and odd Gabor filters give each orientation's energy C. Its first and second differences
    along the line are the single- and double-stopped responses, which tangential and radial
    inhibition silence on straight edges.

    Attributes:
        sigma: The filters' Gaussian envelope, in pixels.
        threshold: The least response, in standard deviations of the image.
    """

    sigma: float = 2.0
    threshold: float = 0.005

    def __post_init__(self) -> None:
        require_range("sigma", self.sigma, 1, 100)
        require_range("threshold", self.threshold, 0, np.inf)

    def find(self, scene: Scene, selection: Selection) -> Features:
        centres, response = map_peaks(self.key_point_map(scene.standardised()), self.threshold)
        return selection.choose(circular_frames(centres, RADIUS_PER_SIGMA * self.sigma), response)

    def key_point_map(self, image: Array) -> Array:
        """The strongest end-stopped response less the inhibition, at each pixel."""
        stopped, inhibition = np.zeros((2, *image.shape), np.float32)
        spacing = _SPACING * self.sigma
        for turn in range(_ORIENTATIONS // 2):
            angles = np.pi * (turn / _ORIENTATIONS + np.array([0, 0.5]))
            energies = [_energy(image, self.sigma, angle) for angle in angles]
            for angle, energy, crossing in zip(angles, energies, energies[::-1], strict=True):
                normal = spacing * np.array([math.cos(angle), math.sin(angle)])
                along = np.array([-normal[1], normal[0]])
                single = cv2.absdiff(_shifted(energy, along), _shifted(energy, -along))
                double = energy - (_shifted(energy, 2 * along) + _shifted(energy, -2 * along)) / 2
                np.maximum(stopped, np.maximum(single, double), out=stopped)
                for side in (normal, -normal):
                    inhibition += np.maximum(_shifted(energy, side) - energy, 0)
                    radial = energy - _RADIAL_WEIGHT * _shifted(crossing, side / 2)
                    inhibition += np.maximum(radial, 0)
        return stopped - _INHIBITION * inhibition


def _energy(image: Array, sigma: float, angle: float) -> Array:
    """√(even² + odd²) of the zero-mean Gabor pair whose waves run in this direction."""
    offsets = np.arange(-math.ceil(3 * sigma), math.ceil(3 * sigma) + 1) / sigma
    envelope = np.exp(-(offsets**2) / 2)
    envelope /= envelope.sum()
    across = envelope * np.exp(1j * _FREQUENCY * math.cos(angle) * offsets)
    down = envelope * np.exp(1j * _FREQUENCY * math.sin(angle) * offsets)

    def filtered(in_x: Array, in_y: Array) -> Array:
        return cv2.sepFilter2D(image, -1, in_x, in_y, borderType=cv2.BORDER_REPLICATE)

    even = filtered(across.real, down.real) - filtered(across.imag, down.imag)
    even -= filtered(across.real.sum() * envelope, down.real.sum() * envelope)
    odd = filtered(across.real, down.imag) + filtered(across.imag, down.real)
    return cv2.magnitude(even, odd)


def _shifted(energy: Array, offset: Array) -> Array:
    """The map's bilinear values at p + offset."""
    size = energy.shape[::-1]
    return cv2.getRectSubPix(energy, size, tuple(np.subtract(size, 1) / 2 + offset))
