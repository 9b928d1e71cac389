"""End-stopped cells (Heitger et al., Vision Research 1992): the biologically inspired points."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.compiled.jit import inline, kernel
from covaria.compiled.vector import (
    LANES,
    Vector,
    absolute,
    load,
    maximum,
    splat,
    square_root,
    store,
)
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
_BAND_PIXELS = 2**20
_BAND_REACHES = 16  # A band has at least so many times the rows of its margin.


class _Gabor(NamedTuple):
    """The centre and one side of each factor of a Gabor filter, envelope · e^(i(ωx·x + ωy·y))."""

    envelope: Array
    cos_x: Array
    sin_x: Array
    cos_y: Array
    sin_y: Array
    mean: float  # of the even filter, as a share of the envelope's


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
        """Return the strongest end-stopped response less the inhibition, at each pixel."""
        radius, margin = math.ceil(3 * self.sigma), math.ceil(2 * _SPACING * self.sigma) + 1
        # Band by band, so that the many planes stay in the cache however large the image is.
        reach = radius + margin
        rows = max(_BAND_PIXELS // image.shape[1], _BAND_REACHES * reach)
        response = np.empty(image.shape, np.float32)
        for first in range(0, len(image), rows):
            top = max(first - reach, 0)
            band = self._band_map(image[top : first + rows + reach], radius, margin)
            response[first : first + rows] = band[first - top :][:rows]
        return response

    def _band_map(self, image: Array, radius: int, margin: int) -> Array:
        (height, width), spacing = image.shape, _SPACING * self.sigma
        padded = _padded(np.asarray(image, np.float32), radius)

        def energy_at(angle: float) -> Array:
            energy = np.empty((height, width + LANES), np.float32)
            rows = np.empty((3, padded.shape[1]), np.float32)
            _energy(padded, _gabor(self.sigma, radius, angle), width, rows, energy)
            return _padded(energy[:, :width], margin)

        stopped, inhibition = np.zeros((2, height, width + -width % LANES), np.float32)
        for turn in range(_ORIENTATIONS // 2):
            angles = np.pi * (turn / _ORIENTATIONS + np.array([0, 0.5]))
            energies = [energy_at(angle) for angle in angles]
            for angle, energy, crossing in zip(angles, energies, energies[::-1], strict=True):
                normal = spacing * math.cos(angle), spacing * math.sin(angle)
                _stop_ends(energy, crossing, margin, normal, stopped, inhibition)
        return (stopped - _INHIBITION * inhibition)[:, :width]


def _padded(image: Array, margin: int) -> Array:
    """The image with its border repeated, and on the right enough for whole vectors."""
    return np.pad(image, [(margin, margin), (margin, margin + 2 * LANES)], mode="edge")


def _gabor(sigma: float, radius: int, angle: float) -> _Gabor:
    """The filter whose waves run in this direction."""
    offsets = np.arange(-radius, radius + 1) / sigma
    envelope = np.exp(-(offsets**2) / 2)
    envelope /= envelope.sum()
    in_x = envelope * np.exp(1j * _FREQUENCY * math.cos(angle) * offsets)
    in_y = envelope * np.exp(1j * _FREQUENCY * math.sin(angle) * offsets)
    halves = np.array([envelope, in_x.real, in_x.imag, in_y.real, in_y.imag], np.float32)
    envelope, cos_x, sin_x, cos_y, sin_y = halves[:, radius:].copy()
    return _Gabor(envelope, cos_x, sin_x, cos_y, sin_y, float(in_x.real.sum() * in_y.real.sum()))


@kernel
def _energy(padded: Array, gabor: _Gabor, width: int, rows: Array, energy: Array) -> None:
    """√(even² + odd²) of the Gabor pair, with the even filter's mean taken out."""
    radius, stride = len(gabor.envelope) - 1, padded.shape[1]
    smooth_row, cos_row, sin_row = rows[0], rows[1], rows[2]
    for y in range(len(energy)):
        # Down the columns first. Cosines weigh the sum of two mirrored pixels, sines the rise.
        for x in range(0, stride - LANES, LANES):
            at = (y + radius) * stride + x
            smooth = gabor.envelope[0] * load(padded, at)
            cos, sin = smooth, splat(0.0)
            for tap in range(1, radius + 1):
                both, rise = _mirrored(padded, at, tap * stride)
                smooth += gabor.envelope[tap] * both
                cos += gabor.cos_y[tap] * both
                sin += gabor.sin_y[tap] * rise
            store(smooth_row, x, smooth)
            store(cos_row, x, cos)
            store(sin_row, x, sin)
        # Then along the row: (cos_x + i sin_x)(cos + i sin) = even + i odd.
        for x in range(0, width, LANES):
            at = radius + x
            smooth = gabor.envelope[0] * load(smooth_row, at)
            even, odd = gabor.cos_x[0] * load(cos_row, at), gabor.cos_x[0] * load(sin_row, at)
            for tap in range(1, radius + 1):
                smooth += gabor.envelope[tap] * _mirrored(smooth_row, at, tap)[0]
                cos_both, cos_rise = _mirrored(cos_row, at, tap)
                sin_both, sin_rise = _mirrored(sin_row, at, tap)
                even += gabor.cos_x[tap] * cos_both - gabor.sin_x[tap] * sin_rise
                odd += gabor.cos_x[tap] * sin_both + gabor.sin_x[tap] * cos_rise
            even -= gabor.mean * smooth
            store(energy[y], x, square_root(even * even + odd * odd))


@inline
def _mirrored(values: Array, at: int, apart: int) -> tuple[Vector, Vector]:
    before, after = load(values, at - apart), load(values, at + apart)
    return before + after, after - before


@kernel
def _stop_ends(
    energy: Array,
    crossing: Array,
    margin: int,
    normal: tuple[float, float],
    stopped: Array,
    inhibition: Array,
) -> None:
    """Add one orientation's part. `normal` is the step d across its lines."""
    across_x, across_y = normal
    along_x, along_y = -across_y, across_x
    height, width = stopped.shape
    for y in range(height):
        for x in range(0, width, LANES):
            at = (y + margin) * energy.shape[1] + margin + x
            here = load(energy, at)
            ahead, behind = _either_side(energy, at, along_x, along_y)
            single = absolute(ahead - behind)
            ahead, behind = _either_side(energy, at, 2 * along_x, 2 * along_y)
            double = here - 0.5 * (ahead + behind)
            store(stopped[y], x, maximum(load(stopped[y], x), maximum(single, double)))

            left, right = _either_side(energy, at, across_x, across_y)
            tangential = maximum(left - here, 0.0) + maximum(right - here, 0.0)
            left, right = _either_side(crossing, at, across_x / 2, across_y / 2)
            radial = maximum(here - _RADIAL_WEIGHT * left, 0.0)
            radial += maximum(here - _RADIAL_WEIGHT * right, 0.0)
            store(inhibition[y], x, load(inhibition[y], x) + tangential + radial)


@inline
def _either_side(image: Array, at: int, dx: float, dy: float) -> tuple[Vector, Vector]:
    return _shifted(image, at, dx, dy), _shifted(image, at, -dx, -dy)


@inline
def _shifted(image: Array, at: int, dx: float, dy: float) -> Vector:
    """The bilinear values at an offset from the pixels that begin at the flat index `at`."""
    stride = image.shape[1]
    columns, rows = math.floor(dx), math.floor(dy)
    right, down = dx - columns, dy - rows
    at += rows * stride + columns
    top = (1 - right) * load(image, at) + right * load(image, at + 1)
    bottom = (1 - right) * load(image, at + stride) + right * load(image, at + stride + 1)
    return (1 - down) * top + down * bottom
