"""Fit a descriptor's PCA basis or whitening to your own images."""

import os
from collections.abc import Iterable
from functools import partial

import numpy as np

from covaria.arrays import Array
from covaria.defaults import DEFAULT_DETECTOR
from covaria.descriptors.base import Descriptor
from covaria.descriptors.projections.estimation import fit_basis, fit_whitening
from covaria.descriptors.projections.fitted import FittedDescriptor, WhitenedDescriptor
from covaria.descriptors.projections.projection import Projection, shipped_projection
from covaria.descriptors.projections.reduced import unprojected
from covaria.descriptors.registry import as_patch_descriptor
from covaria.errors import require
from covaria.extraction.options import Extraction
from covaria.extraction.resolver import DescriptorLike, DetectorLike, outside_method
from covaria.imaging.reading import ImageLike
from covaria.imaging.scene import Scene
from covaria.runtime.tasks import Workers, map_tasks

# How far two detections of one region lie apart: deviations, in radii, of a frame's elements.
_SHAPE_ERROR = 0.1
_POSITION_ERROR = 0.15


def fit_projection(
    descriptor: DescriptorLike,
    images: Iterable[ImageLike | Scene],
    length: int | None = None,
    *,
    whiten: bool | None = None,
    detector: DetectorLike = DEFAULT_DETECTOR,
    max_features: int | None = 2000,
    upright: bool = False,
    workers: Workers = 1,
) -> Projection:
    """Fit a projection, for a descriptor's `projection` option or for `Reduced`.

    Args:
        descriptor: As in `describe`. The fit takes its raw vectors.
        images: Any number, read one at a time. Keep those that you evaluate on out of them.
        length: How many components to keep. By default, the descriptor's usual length.
        whiten: Fit a Mahalanobis distance rather than a PCA basis, from the differences that
            small errors in each region's frame cause. By default, what the descriptor ships with.
        detector, max_features, upright: Which regions of each image are described, and how.
        workers: A number of threads, or an executor. The fit does not depend on it.

    Returns:
        The projection, with the most telling component first.

    Example:
        >>> import covaria
        >>> from skimage.data import camera, coins
        >>> basis = covaria.fit_projection("sift", [camera()], length=32)
        >>> short = covaria.descriptors.Reduced("sift", 32, projection=basis)
        >>> covaria.extract(coins(), descriptor=short, max_features=100).descriptors.shape
        (100, 32)
    """
    method = as_patch_descriptor(outside_method(descriptor))
    extraction = Extraction(detector=detector, max_features=max_features, upright=upright)
    one_image = isinstance(images, str | os.PathLike | np.ndarray)
    require(isinstance(images, Iterable) and not one_image, "images must be a list of images")
    raw, source = unprojected(method)
    inputs = raw.of_nothing().shape[1]
    ships_whitened = isinstance(method, WhitenedDescriptor)
    if whiten is None:
        whiten = ships_whitened
    if length is None:
        ships_reduced = isinstance(method, FittedDescriptor) and not ships_whitened
        length = shipped_projection(source).length if ships_reduced else inputs

    if whiten:
        pairs = map_tasks(partial(_true_and_disturbed, raw, extraction), images, workers)
        return fit_whitening(pairs, inputs, length, source)
    batches = map_tasks(partial(_descriptors, raw, extraction), images, workers)
    return fit_basis(batches, inputs, length, source)


def _descriptors(method: Descriptor, extraction: Extraction, image: ImageLike | Scene) -> Array:
    scene = Scene.of(image)
    return _described(method, scene, extraction.regions_of(scene).frames)


def _true_and_disturbed(
    method: Descriptor, extraction: Extraction, image: ImageLike | Scene
) -> tuple[Array, Array]:
    """An image's descriptors, and those of slightly wrong frames."""
    scene = Scene.of(image)
    frames = extraction.regions_of(scene).frames
    deviations = [_SHAPE_ERROR, _SHAPE_ERROR, _POSITION_ERROR]  # for the columns of [A | centre]
    errors = np.random.default_rng(len(frames)).normal(0, deviations, frames.shape)
    disturbed = frames + frames[:, :, :2] @ errors
    return _described(method, scene, frames), _described(method, scene, disturbed)


def _described(method: Descriptor, scene: Scene, frames: Array) -> Array:
    return method.of_frames(scene.scale_space, frames).astype(np.float32)
