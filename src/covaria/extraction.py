"""Detection and description in one call."""

from covaria.descriptors.registry import DescriptorLike, as_descriptor, describe
from covaria.detectors.registry import DetectorLike, detect
from covaria.features import Features
from covaria.imaging.reading import ImageLike
from covaria.imaging.scene import Scene


def extract(
    image: ImageLike | Scene,
    detector: DetectorLike = "hessian-affine",
    descriptor: DescriptorLike = "rootsift",
    *,
    max_features: int | None = None,
    mask: ImageLike | None = None,
    upright: bool = False,
) -> Features:
    """`detect`, then `describe`, on one scale space. The arguments are theirs."""
    method = as_descriptor(descriptor)
    scene = Scene.of(image)
    regions = detect(scene, detector, max_features=max_features, mask=mask)
    return describe(scene, regions, method, upright=upright)
