"""From two images to their verified matches."""

from dataclasses import dataclass

from covaria.defaults import DEFAULT_DESCRIPTOR, DEFAULT_DETECTOR
from covaria.extraction.pipeline import extract
from covaria.extraction.resolver import DescriptorLike, DetectorLike
from covaria.features import Features
from covaria.imaging.reading import ImageLike, read_image
from covaria.matches import Matches
from covaria.matching.kernels.ratio_test import squared_ratio
from covaria.matching.neighbours import match
from covaria.matching.verification import Verification, model_settings, verify
from covaria.runtime.tasks import map_tasks


@dataclass(frozen=True, eq=False)
class ImageMatch(Verification):
    """A `Verification`, with what led to it.

    Attributes:
        a, b: The features of the two images.
        candidates: The matches of their descriptors, before verification.
    """

    a: Features
    b: Features
    candidates: Matches


def match_images(
    image_a: ImageLike,
    image_b: ImageLike,
    model: str = "homography",
    *,
    detector: DetectorLike = DEFAULT_DETECTOR,
    descriptor: DescriptorLike = DEFAULT_DESCRIPTOR,
    max_features: int | None = 8192,
    max_size: int | None = None,
    upright: bool = False,
    ratio: float | None = 0.8,
    mutual: bool = True,
    threshold: float | None = None,
    seed: int = 0,
    workers: int = 1,
) -> ImageMatch:
    """`extract` from both images, `match` and `verify`. The arguments are theirs.

    Where `max_size` reduces the second image, the default threshold grows by the same factor.
    """
    _, limit = model_settings(model, threshold)
    squared_ratio(ratio)
    greys = [read_image(image_a), read_image(image_b)]
    if threshold is None and max_size:
        limit *= max(1, max(greys[1].shape) / max_size)

    def features_of(grey: ImageLike) -> Features:
        return extract(
            grey,
            detector,
            descriptor,
            max_features=max_features,
            upright=upright,
            max_size=max_size,
        )

    a, b = map_tasks(features_of, greys, workers)
    candidates = match(a, b, ratio=ratio, mutual=mutual)
    verified = verify(a, b, candidates, model, threshold=limit, seed=seed)
    return ImageMatch(**vars(verified), a=a, b=b, candidates=candidates)
