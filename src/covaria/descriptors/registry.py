"""Descriptors by name, and `describe`."""

from collections.abc import Callable
from typing import TypeAlias

from covaria import descriptors
from covaria.descriptors.base import Descriptor, PatchFunction
from covaria.descriptors.orientation import oriented_frames
from covaria.errors import look_up, require
from covaria.features import Array, Features, upright_frames
from covaria.imaging.reading import ImageLike
from covaria.imaging.scene import Scene

DescriptorLike: TypeAlias = str | Descriptor | Callable[[Array], Array]

# Class names, so that a method's module is imported only when it is used.
DESCRIPTORS = {
    "sift": "Sift",
    "rootsift": "RootSift",
}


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
        descriptor: A name, an object from `covaria.descriptors`, or a function from
            (n, 32, 32) patches to an (n, d) array.
        upright: Keep the image's vertical rather than turn to the dominant gradient. This
            matches better where no image is rotated.
        keep_orientation: Describe the frames exactly as given.
    """
    method = as_descriptor(descriptor)
    require(isinstance(regions, Features), "regions must be Features: see Features.from_ellipses")
    require(not (upright and keep_orientation), "choose one of upright and keep_orientation")
    scene = Scene.of(image)
    require(
        regions.image_size in (None, scene.size),
        f"the regions belong to an image of size {regions.image_size}, not {scene.size}",
    )
    frames = regions.frames if keep_orientation else upright_frames(regions.frames)
    if not (upright or keep_orientation):
        frames = oriented_frames(scene.scale_space, frames)
    values = method.of_frames(scene.scale_space, frames)
    return Features(frames, regions.response, scene.size, values, method.name)


def as_descriptor(descriptor: DescriptorLike) -> Descriptor:
    """The `Descriptor` that a name or a function stands for."""
    if isinstance(descriptor, Descriptor):
        return descriptor
    if isinstance(descriptor, str):
        return getattr(descriptors, look_up("descriptor", descriptor, DESCRIPTORS))()
    require(
        callable(descriptor) and not isinstance(descriptor, type),
        f"a descriptor is a name, a Descriptor instance or a function, not {descriptor!r}",
    )
    return PatchFunction(descriptor)
