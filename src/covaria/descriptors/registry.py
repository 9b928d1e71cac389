"""Descriptors by name, and `describe`."""

import sys
from collections.abc import Callable, Iterable
from typing import TypeAlias

import numpy as np

from covaria import descriptors
from covaria.arrays import Array
from covaria.descriptors.base import Descriptor, PatchFunction, describe_frames
from covaria.descriptors.orientation import oriented_frames
from covaria.errors import look_up, require
from covaria.features import Features, upright_frames
from covaria.imaging.reading import ImageLike
from covaria.imaging.scene import Scene

DescriptorLike: TypeAlias = str | Descriptor | Callable[[Array], Array]

# Class names, so that a method's module is imported only when it is used.
DESCRIPTORS = {
    "sift": "Sift",
    "rootsift": "RootSift",
    "dsp-sift": "DspSift",
    "gloh": "Gloh",
    "pca-sift": "PcaSift",
    "shape-context": "ShapeContext",
    "cross-correlation": "CrossCorrelation",
    "steerable-filters": "SteerableFilters",
    "differential-invariants": "DifferentialInvariants",
    "complex-filters": "ComplexFilters",
    "moments": "Moments",
    "gradient-moments": "GradientMoments",
    "spin": "Spin",
}

SHORT_NAMES = {
    "pca": "pca-sift",
    "sc": "shape-context",
    "cc": "cross-correlation",
    "jla": "steerable-filters",
    "koen": "differential-invariants",
    "cf": "complex-filters",
    "mom": "gradient-moments",
}
"""The names that the papers and the Oxford programs use."""

_CLASSES = DESCRIPTORS | {short: DESCRIPTORS[name] for short, name in SHORT_NAMES.items()}


def describe(
    image: ImageLike | Scene,
    regions: Features,
    descriptor: DescriptorLike = "rootsift",
    *,
    upright: bool = False,
    keep_orientation: bool = False,
) -> Features:
    """Describe regions. Row i of the result is region i, with the frame that was described.

    Args:
        image: A path, a Pillow image, an array or a `Scene`.
        regions: From any detector. Where a patch leaves the image, the border pixels repeat.
            A flat patch, or a centre outside the image, gives zeros, which never match.
        descriptor: A name, an object from `covaria.descriptors`, or a function from
            (n, 32, 32) patches to an (n, d) array.
        upright: Keep the image's vertical rather than turn to the dominant gradient. This
            matches better where no image is rotated.
        keep_orientation: Describe the frames exactly as given.
    """
    return describe_each(
        image, regions, [descriptor], upright=upright, keep_orientation=keep_orientation
    )[0]


def describe_each(
    image: ImageLike | Scene,
    regions: Features,
    descriptors: Iterable[DescriptorLike],
    *,
    upright: bool = False,
    keep_orientation: bool = False,
) -> list[Features]:
    """What `describe` gives for each of several descriptors, in their order.

    They share the scale space, the orientations, and patches of equal size and magnification.
    """
    require(
        isinstance(descriptors, Iterable) and not isinstance(descriptors, str),
        f"descriptors must be a list, not {descriptors!r}",
    )
    methods = [as_descriptor(descriptor) for descriptor in descriptors]
    require(not (upright and keep_orientation), "choose one of upright and keep_orientation")
    scene = Scene.showing(image, regions)
    frames = regions.frames if keep_orientation else upright_frames(regions.frames)
    if not (upright or keep_orientation):
        frames = oriented_frames(scene.scale_space, frames)
    described = describe_frames(methods, scene.scale_space, frames)
    # Such a patch is mostly streaks of border pixels, which look alike in unrelated images.
    (x, y), (width, height) = regions.centres.T, scene.size
    outside = np.flatnonzero((np.minimum(x, y) < -0.5) | (x > width - 0.5) | (y > height - 0.5))
    for values in described:
        values[outside] = 0
    return [
        Features(frames, regions.response, scene.size, values, method.name)
        for method, values in zip(methods, described, strict=True)
    ]


def as_descriptor(descriptor: DescriptorLike) -> Descriptor:
    """The `Descriptor` that a name or a function stands for."""
    if isinstance(descriptor, Descriptor):
        return descriptor
    if isinstance(descriptor, str):
        return getattr(descriptors, look_up("descriptor", descriptor, _CLASSES))()
    require(
        callable(descriptor) and not isinstance(descriptor, type),
        f"a descriptor is a name, a Descriptor instance or a function, not {descriptor!r}",
    )
    if "torch" in sys.modules and isinstance(descriptor, sys.modules["torch"].nn.Module):
        return descriptors.patch_network(descriptor)
    return PatchFunction(descriptor)
