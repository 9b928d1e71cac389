"""Detection and description in one call."""

from covaria.descriptors.registry import DescriptorLike, as_descriptor, describe
from covaria.detectors.registry import DetectorLike, detect
from covaria.errors import require_count
from covaria.features import Features
from covaria.imaging.reading import ImageLike, read_image
from covaria.imaging.scene import Scene


def extract(
    image: ImageLike | Scene,
    detector: DetectorLike = "hessian-affine",
    descriptor: DescriptorLike = "rootsift",
    *,
    max_features: int | None = None,
    mask: ImageLike | None = None,
    upright: bool = False,
    max_size: int | None = None,
    workers: int = 1,
) -> Features:
    """`detect`, then `describe`, on one scale space. The arguments are theirs.

    With `max_size`, a larger image is first reduced to that many pixels on its longer side.
    The mask and the result are still in the original pixels. `workers` threads share the work
    on the one image, which pays from about a megapixel on; the result is the same.
    """
    method = as_descriptor(descriptor)
    if max_size is not None:
        from covaria.imaging.resizing import reduced, rescaled

        require_count("max_size", max_size)
        grey = image.grey if isinstance(image, Scene) else read_image(image)
        small, mask = reduced(grey, None if mask is None else read_image(mask), max_size)
        found = extract(
            Scene(small, workers),
            detector,
            method,
            max_features=max_features,
            mask=mask,
            upright=upright,
        )
        return rescaled(found, small.shape[::-1], grey.shape[::-1])
    scene = image if isinstance(image, Scene) else Scene(image, workers)
    regions = detect(scene, detector, max_features=max_features, mask=mask)
    return describe(scene, regions, method, upright=upright)
