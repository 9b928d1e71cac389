"""The two stages of extraction: `detect` and `describe`."""

from collections.abc import Callable, Iterable
from functools import partial

from covaria.arrays import Array
from covaria.defaults import DEFAULT_DESCRIPTOR, DEFAULT_DETECTOR
from covaria.descriptors.base import ORIENTATIONS, Descriptor, describe_frames
from covaria.descriptors.orientation_histogram import frames_at_strong_peaks
from covaria.detectors.selection import Selection
from covaria.errors import require
from covaria.extraction.resolver import (
    Describer,
    DescriptorLike,
    DetectorLike,
    as_descriptor,
    as_detector,
)
from covaria.features import Features, trusted_features, upright_frames
from covaria.imaging.reading import ImageLike
from covaria.imaging.scene import Scene


def detect(
    image: ImageLike | Scene,
    detector: DetectorLike = DEFAULT_DETECTOR,
    *,
    max_features: int | None = None,
    mask: ImageLike | None = None,
) -> Features:
    """Find regions in an image.

    Args:
        image: A path, a Pillow image, an array or a `Scene`.
        detector: A name such as "mser", "mser(delta=0.1)", "mser+dog", "classic:dog" or
            "opencv:SIFT", an object from `covaria.detectors`, or a function from the grey image
            to `Features`.
        max_features: Keep at most this many, counted after masking, shape adaptation and
            non-maximum suppression. None keeps all that pass the detector's threshold.
        mask: An image of the same size. Centres lie only where it is not zero.

    Returns:
        The regions, strongest first, in the image's pixels.

    Example:
        >>> import covaria
        >>> from skimage.data import camera
        >>> regions = covaria.detect(camera(), max_features=100)
        >>> regions.frames.shape
        (100, 2, 3)
    """
    method = as_detector(detector)
    scene = Scene.of(image)
    return method.find(scene, Selection(scene.size, max_features, scene.allowed(mask)))


def describe(
    image: ImageLike | Scene,
    regions: Features,
    descriptor: DescriptorLike = DEFAULT_DESCRIPTOR,
    *,
    upright: bool = False,
    keep_orientation: bool = False,
) -> Features:
    """Describe regions.

    Args:
        image: A path, a Pillow image, an array or a `Scene`.
        regions: From any detector. Where a patch leaves the image, the border pixels repeat.
            A flat patch, or a centre outside the image, gives zeros, which never match.
        descriptor: A name such as "gloh", "sift(clip=0.3)" or "opencv:ORB", an object from
            `covaria.descriptors`, or a function from (n, 32, 32) patches to an (n, d) array.
        upright: Keep the image's vertical rather than turn to the dominant gradient. This
            matches better where no image is rotated.
        keep_orientation: Describe the frames exactly as given.

    Returns:
        The regions in their order, each with its descriptor and the frame that was described.

    Example:
        >>> import covaria
        >>> from skimage.data import camera
        >>> scene = covaria.Scene(camera())
        >>> regions = covaria.detect(scene, max_features=100)
        >>> covaria.describe(scene, regions, "sift").descriptors.shape
        (100, 128)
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
    """Describe regions with several descriptors, faster than with one call for each.

    They share the scale space, the orientations, and patches of equal size and magnification.

    Returns:
        What `describe` gives for each descriptor, in their order.
    """
    require(
        isinstance(descriptors, Iterable) and not isinstance(descriptors, str),
        f"descriptors must be a list, not {descriptors!r}",
    )
    methods = [as_descriptor(descriptor) for descriptor in descriptors]
    require(not (upright and keep_orientation), "choose one of upright and keep_orientation")
    scene = Scene.showing(image, regions)
    if keep_orientation:
        return _described(scene, regions, methods)
    orient = partial(oriented_regions, scene, regions, upright=upright)
    return describe_oriented(scene, orient, methods)


def describe_oriented(
    scene: Scene, orient: Callable[[Describer], Features], methods: list[Describer]
) -> list[Features]:
    """Return each method's features, of the regions that `orient` gives for it.

    Methods that find the orientation in the same way share that work, and their patches.
    """
    described: dict[int, Features] = {}
    for orientation in dict.fromkeys(map(_orientation, methods)):
        rows = [at for at, method in enumerate(methods) if _orientation(method) == orientation]
        alike = [methods[at] for at in rows]
        described.update(zip(rows, _described(scene, orient(alike[0]), alike), strict=True))
    return [described[at] for at in range(len(methods))]


def oriented_regions(
    scene: Scene, regions: Features, method: Describer, *, upright: bool, every_peak: bool = False
) -> Features:
    """Return the regions upright, or turned to the dominant gradient as a method finds it.

    With `every_peak`, the orientation "peaks" gives a row for each of a region's strong peaks.
    """
    frames, response = upright_frames(regions.frames), regions.response
    if not upright and every_peak and _orientation(method) == "peaks":
        frames, rows = frames_at_strong_peaks(scene.scale_space, frames)
        response = response[rows]
    elif not upright:
        frames = ORIENTATIONS[_orientation(method)](scene.scale_space, frames)
    return trusted_features(frames, response, scene.size)


def _described(scene: Scene, regions: Features, methods: list[Describer]) -> list[Features]:
    frames = regions.frames
    # Such a patch is mostly streaks of border pixels, which look alike in unrelated images.
    outside = (~Selection(scene.size).admits(frames)).nonzero()[0]
    described = []
    for method, vectors in zip(methods, _vectors(methods, scene, frames), strict=True):
        if len(outside):
            vectors[outside] = 0
        described.append(
            trusted_features(
                frames, regions.response, scene.size, vectors, method.name, method.identity
            )
        )
    return described


def _orientation(method: Describer) -> str:
    return method.orientation if isinstance(method, Descriptor) else Descriptor.orientation


def _vectors(methods: list[Describer], scene: Scene, frames: Array) -> list[Array]:
    """Covaria's own descriptors run together, so that they share patches."""
    own = [method for method in methods if isinstance(method, Descriptor)]
    of_own = iter(describe_frames(own, scene.scale_space, frames) if own else [])
    return [
        next(of_own) if isinstance(method, Descriptor) else method.vectors(scene, frames)
        for method in methods
    ]
