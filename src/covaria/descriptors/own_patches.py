"""Descriptors of patches that users cut out themselves.

The patches are resized and stacked into one tall image, with a margin around each that repeats
its border. The orientation and the sampler of image regions then work on that image.
"""

import math
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.defaults import DEFAULT_DESCRIPTOR
from covaria.descriptors.base import ORIENTATIONS, PatchBlock, describe_blocks, in_blocks
from covaria.descriptors.histograms.pooling import triangles
from covaria.descriptors.linear import LinearMap
from covaria.descriptors.registry import PatchDescriptorLike, as_patch_descriptor
from covaria.errors import require
from covaria.features import circular_frames
from covaria.imaging.levels import Level, LevelPlan, Levels
from covaria.imaging.patches import sample_patches
from covaria.imaging.scale_space import CAMERA_BLUR

_FLAT_RANGE = 1e-6  # of the values' size: a few float32 steps
# The size and magnification of the patch that is oriented. The harmonics' window then has a σ of
# a quarter of the side. Lowe's patch is three times the detected region, as in the papers.
_ORIENTATION_PATCHES = {"harmonics": (16, 4.0), "histogram": (32, 3.0), "peaks": (32, 3.0)}


def describe_patches(
    patches: Iterable[ArrayLike],
    descriptor: PatchDescriptorLike = DEFAULT_DESCRIPTOR,
    *,
    upright: bool = False,
) -> Array:
    """Describe your own grey patches.

    Each patch is the whole measurement region. It is resized to the descriptor's patch, and
    normalised for brightness and contrast.

    Args:
        patches: (n, height, width), or a list of (height, width) arrays of any sizes, in any
            numeric type and range. An oblong is stretched to a square.
        descriptor: As in `describe`.
        upright: Describe the patches as they lie, rather than turned to their dominant gradient.

    Returns:
        (n, d) descriptors, one row for each patch.

    Example:
        >>> import covaria
        >>> from skimage.data import camera
        >>> covaria.describe_patches([camera()[100:165, 200:265]], "gloh").shape
        (1, 128)
    """
    method = as_patch_descriptor(descriptor)
    require(isinstance(patches, Iterable), "patches must be an (n, height, width) array")
    given = [np.asarray(patch) for patch in patches]
    by_shape = defaultdict(list)
    for index, patch in enumerate(given):
        by_shape[patch.shape].append(index)
    for shape in by_shape:
        # The rows of one colour picture would otherwise pass for narrow patches.
        fits = len(shape) == 2 and min(shape) > (0 if shape[0] == shape[1] else 4)
        require(fits, f"each patch must be a grey (height, width) array, not {shape}")
    if not given:
        return method.of_nothing()
    groups = [rows for same in by_shape.values() for rows in in_blocks(np.array(same))]
    stacks = (np.array([given[row] for row in rows]) for rows in groups)
    orientation = None if upright else method.orientation
    blocks = (own_patch_block(stack, method.magnification, orientation) for stack in stacks)
    return describe_blocks([method], blocks)[0][np.argsort(np.concatenate(groups))]


def own_patch_block(patches: Array, reach: float, orientation: str | None = None) -> PatchBlock:
    """(n, height, width) patches that show their regions at the magnification `reach`.

    They are turned by one of `ORIENTATIONS`, or with None left as they lie.
    """
    pixels = _standardised(patches)
    turns = np.eye(2)
    if orientation is not None:
        stack = _Stack(pixels, *_ORIENTATION_PATCHES[orientation], share=1)
        turns = ORIENTATIONS[orientation](stack, stack.frames)[:, :, :2] / stack.radius

    def sample(size: int, magnification: float) -> Array:
        stack = _Stack(pixels, size, magnification, share=magnification / reach)
        stack.frames[:, :, :2] = turns * stack.radius
        return sample_patches(stack, stack.frames, size, magnification)

    return PatchBlock(sample)


def _standardised(patches: Array) -> Array:
    """Each patch as float32 with mean 0 and deviation 1, or as zeros if it is flat."""
    require(patches.dtype.kind in "buif", f"patches must be numbers, not {patches.dtype}")
    pixels = patches.astype(np.result_type(patches, np.float32))
    low, high = pixels.min(axis=(1, 2), keepdims=True), pixels.max(axis=(1, 2), keepdims=True)
    require(np.isfinite([low, high]).all(), "the patches hold NaN or infinite values")
    flat = high - low <= _FLAT_RANGE * np.abs(high)
    pixels -= pixels.mean(axis=(1, 2), keepdims=True)
    pixels /= np.where(flat, np.inf, high - low)
    variance = np.einsum("nij,nij->n", pixels, pixels)[:, None, None] / math.prod(pixels.shape[1:])
    pixels /= np.where(flat, 1, np.sqrt(variance))
    return pixels.astype(np.float32, copy=False)


class _Stack(Levels):
    """One level, in which the middle `share` of each patch is `size` pixels wide."""

    def __init__(self, patches: Array, size: int, magnification: float, share: float) -> None:
        # The margin holds the corners of a turned patch, with the sampler's border of one.
        half_diagonal = (size + 1) / math.sqrt(2)
        margin = math.ceil(half_diagonal - (size - 1) / 2)
        count, side = len(patches), size + 2 * margin
        for _ in range(2):
            patches = _resizing(patches.shape[2], size / share, side).on_rows(patches)
        super().__init__(LevelPlan([Level(side, count * side, 1, CAMERA_BLUR)]))
        self.pixels[: patches.size].reshape(patches.shape)[:] = patches
        self.radius = size / (2 * magnification)
        centres = (side - 1) / 2 + np.arange(count)[:, None] * [0, side]
        self.frames = circular_frames(centres, self.radius)


@lru_cache(maxsize=64)
def _resizing(width: int, new_width: float, side: int) -> LinearMap:
    """From a row of `width` pixels to the middle `side` pixels of that row resized."""
    from scipy.ndimage import gaussian_filter1d

    step = width / new_width
    positions = (np.arange(side) - (side - 1) / 2) * step + (width - 1) / 2
    weights = triangles(positions, np.arange(width))
    if step > 1:
        weights = gaussian_filter1d(weights, CAMERA_BLUR * math.sqrt(step**2 - 1), axis=0)
    return LinearMap(weights)
