"""Detection and description in one call."""

from covaria.defaults import DEFAULT_DESCRIPTOR, DEFAULT_DETECTOR
from covaria.extraction.options import Extraction
from covaria.extraction.resolver import DescriptorLike, DetectorLike, as_descriptor, as_detector
from covaria.features import Features
from covaria.imaging.reading import ImageLike
from covaria.imaging.scene import Scene


def extract(
    image: ImageLike | Scene,
    detector: DetectorLike = DEFAULT_DETECTOR,
    descriptor: DescriptorLike = DEFAULT_DESCRIPTOR,
    *,
    max_features: int | None = None,
    mask: ImageLike | None = None,
    upright: bool = False,
    max_size: int | None = None,
    workers: int = 1,
) -> Features:
    """Find and describe an image's regions: `detect`, then `describe`, on one scale space.

    Args:
        image, detector, max_features, mask: As for `detect`.
        descriptor, upright: As for `describe`.
        max_size: First reduce a larger image to this many pixels on its longer side. The mask
            and the result are still in the original pixels.
        workers: How many threads share the work on the one image. This pays from about a
            megapixel on, and the result is the same.

    Returns:
        The described regions, strongest first.

    Example:
        >>> import covaria
        >>> from skimage.data import camera
        >>> covaria.extract(camera(), max_features=500)
        Features(500 regions, rootsift × 128, image_size=(512, 512))
    """
    extraction = Extraction(
        detector=as_detector(detector),
        descriptor=as_descriptor(descriptor),
        max_features=max_features,
        max_size=max_size,
        upright=upright,
    )
    return extraction.features_of(image, mask, workers)
