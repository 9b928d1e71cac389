"""What the audit keeps of each image: a thumbnail, and a few large regions with short keys.

Places are given in the image's unit square, from (0, 0) at its top left corner to (1, 1). So
neither its size nor its shape matters.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from covaria.arrays import Array
from covaria.descriptors import RootSift
from covaria.descriptors.histograms.normalisation import unit_rows
from covaria.detectors import DifferenceOfGaussians
from covaria.extraction.stages import describe, detect
from covaria.features import Features, circular_frames
from covaria.imaging.reading import as_bytes, stored_pixels
from covaria.imaging.resizing import resize
from covaria.imaging.scene import Scene
from covaria.sources.examples import size_of
from covaria.taxonomy.measures.pooled import shipped_vocabulary

VERSION = 1
"""Part of the cache's keys. Raise it when an image gives another sketch."""

THUMBNAIL_SIDE = 32
KEY_LENGTH = 32

_REGIONS = 27
_SEARCHED_SIDE = 80  # Regions are found at the area of a square of this side.
# A turn keeps the centre, while the strongest blobs may then lie in the padded corners.
_CENTRAL_RADII = (9.0, 10.7, 12.7, 15.0)
_DETECTOR = DifferenceOfGaussians(threshold=0.005)
_DESCRIPTOR = RootSift(magnification=2)
_MOST_ELONGATED = 8
_FLAT = 1e-4
_KEY_SCALE = 127  # Keys are unit vectors, stored as signed bytes.
# The whole image as a frame. Its y axis runs across, since a mirror flips a frame's y axis.
_WHOLE_FRAME = np.array([[[0, -0.5, 0.5], [0.5, 0, 0.5]]])
# SIFT's elements with x and y swapped, since the pooled measure's components know of flips of x.
_TRANSPOSED = np.arange(128).reshape(4, 4, 8).swapaxes(0, 1)[:, :, 2 - np.arange(8)].ravel()


class Sketch(NamedTuple):
    """One image, in under 3 KB. A flat image has a black thumbnail and no regions.

    Attributes:
        size: The image's (width, height).
        colour: (3,): its mean red, green and blue.
        thumbnail: (32, 32) bytes of grey, stretched to their whole range.
        frames: (n, 2, 3) in the unit square. The first is the whole image.
        keys: (n, 32) int8. Mirroring the image multiplies them by `mirror_signs()`.
    """

    size: tuple[int, int]
    colour: Array
    thumbnail: Array
    frames: Array
    keys: Array


def read_with_size(read: Callable[[Any], Array], image: Any) -> tuple[Array, tuple[int, int]]:
    """Return `read(image)`, which may be squeezed or reduced, and the image's own size."""
    pixels = read(image)
    is_array = isinstance(image, np.ndarray)  # Its channels may come first.
    return pixels, size_of(stored_pixels(image) if is_array else image)


def sketch(pixels: Array, size: tuple[int, int]) -> Sketch:
    """Return the sketch of a grey or RGB picture of a whole image whose true size is `size`."""
    small = resize(np.ma.getdata(pixels), size_at_area(size, _SEARCHED_SIDE))
    grey, colour = grey_of(small), np.resize(resize(small, (1, 1)), 3)
    thumbnail = resize(grey, (THUMBNAIL_SIDE, THUMBNAIL_SIDE))
    darkest, contrast = thumbnail.min(), np.ptp(thumbnail)
    if contrast < _FLAT:
        no_regions = np.empty((0, 2, 3), np.float32), np.empty((0, KEY_LENGTH), np.int8)
        return Sketch(size, colour, as_bytes(0 * thumbnail), *no_regions)
    thumbnail = (thumbnail - darkest) / contrast
    regions = find_regions(grey, _REGIONS, _CENTRAL_RADII)
    frames = np.vstack([_WHOLE_FRAME, unit_frames(regions)], dtype=np.float32)
    keys = unit_rows(np.vstack([_whole_key(thumbnail), _region_keys(regions)]))
    keys = np.rint(keys * _KEY_SCALE).astype(np.int8)
    return Sketch(size, colour, as_bytes(thumbnail), frames, keys)


def grey_of(pixels: Array) -> Array:
    """Return the plain mean of the channels, which swapping them does not change."""
    return pixels if pixels.ndim == 2 else pixels @ np.full(3, 1 / 3, np.float32)


def size_at_area(size: tuple[int, int], side: int) -> tuple[int, int]:
    """Return the (width, height) with the shape of `size` and the area of a square of `side`."""
    stretch = min(max(size[0] / size[1], 1 / _MOST_ELONGATED), _MOST_ELONGATED) ** 0.5
    return round(side * stretch), round(side / stretch)


def find_regions(grey: Array, count: int, central_radii: Sequence[float] = ()) -> Features:
    """Return the strongest blobs, and any discs about the centre, with RootSIFT.

    Circles suffice, since copies are not tilted.
    """
    scene = Scene((grey - grey.min()) / max(np.ptp(grey), np.float32(_FLAT)))
    blobs = detect(scene, _DETECTOR, max_features=count)
    centre = (np.array(scene.size) - 1) / 2
    discs = circular_frames(np.tile(centre, (len(central_radii), 1)), central_radii)
    frames = np.concatenate([discs, blobs.frames])
    return describe(scene, Features(frames, np.zeros(len(frames)), scene.size), _DESCRIPTOR)


def unit_frames(regions: Features) -> Array:
    """Return the regions' (n, 2, 3) frames in the unit square."""
    frames = regions.frames.copy()
    frames[:, :, 2] += 0.5
    return frames / np.array(regions.image_size)[:, None]


@cache
def mirror_signs() -> Array:
    """Return (32,) int8: −1 for the elements of a key that change sign in a mirror, or else 1."""
    return shipped_vocabulary().signs.astype(np.int8)


def _region_keys(regions: Features) -> Array:
    """RootSIFT's leading principal components, each of which is even or odd under a mirror."""
    descriptors = unit_rows(np.asarray(regions.descriptors, np.float32))
    centred = descriptors - descriptors.mean(axis=1, keepdims=True)
    return centred @ _key_basis()


@cache
def _key_basis() -> Array:
    basis = shipped_vocabulary().basis[_TRANSPOSED]
    return np.pad(basis, [(0, 0), (0, KEY_LENGTH - basis.shape[1])]).astype(np.float32)


def _whole_key(thumbnail: Array) -> Array:
    """The lowest cosine waves, weighted by frequency, since in photographs they fall as 1 / f."""
    return _weighted_waves() @ thumbnail.ravel()


@cache
def _weighted_waves() -> Array:
    """(32, pixels): the orthonormal cosine transform's waves, each times its frequency."""
    down, across = frequencies = _waves()
    phases = np.pi * (np.arange(THUMBNAIL_SIDE) + 0.5) / THUMBNAIL_SIDE
    columns, rows = np.cos(frequencies[:, :, None] * phases)
    waves = unit_rows((columns[:, :, None] * rows[:, None]).reshape(KEY_LENGTH, -1))
    return (waves * np.hypot(down, across)[:, None]).astype(np.float32)


def _waves() -> Array:
    """(2, 32) frequencies. A wave of odd frequency across stands where `mirror_signs` is −1."""
    by_frequency = sorted(np.ndindex(9, 9), key=lambda wave: np.hypot(*wave))[1:]
    even = (wave for wave in by_frequency if wave[1] % 2 == 0)
    odd = (wave for wave in by_frequency if wave[1] % 2 == 1)
    return np.array([next(even if sign > 0 else odd) for sign in mirror_signs()]).T
