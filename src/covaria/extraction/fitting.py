"""Fit a descriptor's PCA basis or whitening to your own images."""

import os
from collections.abc import Iterable
from functools import partial

import numpy as np

from covaria.arrays import Array
from covaria.defaults import DEFAULT_DETECTOR
from covaria.descriptors.base import Descriptor
from covaria.descriptors.orientation import oriented_frames
from covaria.descriptors.projections.estimation import fit_basis, fit_whitening
from covaria.descriptors.projections.fitted import FittedDescriptor, WhitenedDescriptor
from covaria.descriptors.projections.projection import Projection, shipped_projection
from covaria.descriptors.projections.reduced import unprojected
from covaria.errors import require
from covaria.extraction.resolver import DescriptorLike, DetectorLike, as_descriptor
from covaria.extraction.stages import detect
from covaria.features import upright_frames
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
    """
    method = as_descriptor(descriptor)
    one_image = isinstance(images, str | os.PathLike | np.ndarray)
    require(isinstance(images, Iterable) and not one_image, "images must be a list of images")
    raw, source = unprojected(method)
    inputs = raw.of_nothing().shape[1]
    whiten = isinstance(method, WhitenedDescriptor) if whiten is None else whiten
    if length is None:
        reduces = isinstance(method, FittedDescriptor) and not isinstance(
            method, WhitenedDescriptor
        )
        length = shipped_projection(source).length if reduces else inputs
    task = partial(_describe, raw, detector, max_features, upright, whiten)
    described = map_tasks(task, images, workers)
    if whiten:
        return fit_whitening(
            ((first, second) for first, second in described), inputs, length, source
        )
    return fit_basis((values for (values,) in described), inputs, length, source)


def _describe(
    method: Descriptor,
    detector: DetectorLike,
    max_features: int | None,
    upright: bool,
    disturb: bool,
    image: ImageLike | Scene,
) -> list[Array]:
    """An image's descriptors and, with `disturb`, those of slightly wrong frames."""
    scene = Scene.of(image)
    frames = upright_frames(detect(scene, detector, max_features=max_features).frames)
    versions = [frames if upright else oriented_frames(scene.scale_space, frames)]
    if disturb:
        deviations = [_SHAPE_ERROR, _SHAPE_ERROR, _POSITION_ERROR]
        errors = np.random.default_rng(len(frames)).normal(0, deviations, frames.shape)
        versions.append(versions[0] + versions[0][:, :, :2] @ errors)
    return [method.of_frames(scene.scale_space, each).astype(np.float32) for each in versions]
