"""From two images to their verified matches."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import ArrayLike

from covaria.arrays import Array
from covaria.defaults import DEFAULT_DESCRIPTOR, DEFAULT_DETECTOR
from covaria.detectors.blobs.hessian import HessianAffine
from covaria.detectors.selection import Selection
from covaria.errors import look_up, require, require_count
from covaria.extraction.options import Extraction
from covaria.extraction.resolver import DescriptorLike, DetectorLike
from covaria.extraction.stages import describe
from covaria.features import Features, determinants
from covaria.identity import HAMMING
from covaria.imaging.masks import read_mask
from covaria.imaging.reading import ImageLike
from covaria.imaging.scene import Scene
from covaria.matches import Matches
from covaria.matching.correspondences import NO_ROW
from covaria.matching.fit_options import FitOptions
from covaria.matching.kernels.packing import comparable_arrays, metric_of
from covaria.matching.kernels.ratio_test import squared_ratio
from covaria.matching.passes.nearest import Conditions
from covaria.matching.passes.search import Search
from covaria.matching.side import Side
from covaria.matching.verification import Verification, verification
from covaria.runtime.precompiling import expect
from covaria.runtime.tasks import map_tasks

VERSION = 2
"""Raised when the results change, so that benchmarks do not reuse stored ones."""

# Doubling takes twice the time. A plane is settled by few points, but a pose gains from each one.
_FEW_PIXELS = 100_000
_MOST_PIXELS_DOUBLED = {"fundamental": 400_000, "essential": 1_000_000}
_EFFORTS = {"thorough": Search.all_passes, "quick": Search.first_pass}


@dataclass(frozen=True, eq=False, repr=False)
class ImageMatch(Verification):
    """A `Verification`, with what led to it. Its points and local affine maps are refined.

    Attributes:
        a, b: The features of the two images. After the extracted ones come any further regions
            that the search has matched, with a response of 0.
        candidates: The matches that were judged. Inexact ones are left out where most are exact.
        pass_name: The pass that found the model: "affine", "upright", "tilted", "mirrored" or
            "turned". None if the images are unrelated.
    """

    a: Features
    b: Features
    candidates: Matches
    pass_name: str | None = field(default=None, kw_only=True)

    def _figures(self) -> str:
        return super()._figures() + (f", {self.pass_name} pass" if self.pass_name else "")


def match_images(
    image_a: ImageLike | Scene | Features,
    image_b: ImageLike | Scene | Features,
    model: str = "homography",
    *,
    intrinsics: ArrayLike | None = None,
    masks: Sequence[ImageLike | None] | None = None,
    effort: str = "thorough",
    detector: DetectorLike = DEFAULT_DETECTOR,
    descriptor: DescriptorLike = DEFAULT_DESCRIPTOR,
    max_features: int | None = 8192,
    max_size: int | None = None,
    upright: bool = False,
    ratio: float | None = None,
    mutual: bool = True,
    threshold: float | None = None,
    seed: int = 0,
    workers: int = 1,
) -> ImageMatch:
    """Find the geometry that two images share, and the matches that agree with it.

    The first pass extracts features, keeps the nearest neighbours that other matches support,
    refines them on the pixels, and verifies a model. If that gives a weak model or none, further
    passes allow for other light or sensors, extreme tilts and mirror images.

    Args:
        image_a, image_b: Paths, Pillow images, arrays or `Scene`s. Described `Features` may
            stand for either. Then no match is refined, and no pass that needs pixels is tried.
        model, intrinsics, seed: As for `verify`.
        masks: (mask_a, mask_b), each None or of its image's size. Matches lie only where they
            are not zero.
        effort: "thorough", or "quick" for the first pass alone.
        detector, descriptor, max_features, upright: As for `extract`, in the first pass.
            The default detector also searches a small image at twice its size.
        max_size: Work on copies with at most this longer side. Coordinates stay the originals'.
        ratio: Have the first pass's matches pass this ratio test too.
        mutual: Keep only those of them that are nearest in both directions.
        threshold: As for `verify`. The default grows where a pass works on a reduced copy.
        workers: How many threads to use. The result does not depend on it.

    Returns:
        An `ImageMatch`, which is false if the images are unrelated.

    Example:
        >>> import covaria
        >>> from skimage.data import camera
        >>> found = covaria.match_images(camera()[:, :400], 255 - camera()[:, 30:], "similarity")
        >>> found.pass_name, round(found.matrix[0, 2])
        ('upright', -30)
    """
    options = FitOptions.checked(model, threshold, seed, intrinsics)
    run = look_up("effort", effort, _EFFORTS)
    extraction = Extraction(
        detector=detector,
        descriptor=descriptor,
        max_features=max_features,
        max_size=max_size,
        upright=upright,
    )
    squared_ratio(ratio)
    require_count("workers", workers)
    masks = (None, None) if masks is None else masks
    is_pair = isinstance(masks, tuple | list) and len(masks) == 2
    require(is_pair, "masks must be a pair: (mask_a, mask_b), of which one may be None")

    expect(model if options.is_epipolar else "homography")
    a, b = _sides((image_a, image_b), masks, extraction, model, workers)
    options = options.widened(b.fine_step)
    best = run(Search(a, b, options, Conditions(ratio, mutual), extraction))
    best = best.concluded().sharpened(b.fine_step)

    found = best.candidates
    features_a, rows_a = _extended(image_a, a, found.rows[:, 0], found.regions_a, descriptor)
    features_b, rows_b = _extended(image_b, b, found.rows[:, 1], found.regions_b, descriptor)
    distances = found.distances.copy()
    is_new = np.isnan(distances)
    distances[is_new] = _distances(features_a[rows_a[is_new]], features_b[rows_b[is_new]])
    candidates = Matches(np.column_stack([rows_a, rows_b]), distances)
    fitted = best.fitted if best.is_verified else None
    verified = verification(options, fitted, found, candidates, best.log10_false_alarms)
    return ImageMatch(
        **vars(verified),
        a=features_a,
        b=features_b,
        candidates=candidates,
        pass_name=best.name if verified else None,
    )


def _sides(
    images: Sequence[ImageLike | Scene | Features],
    masks: Sequence[ImageLike | None],
    extraction: Extraction,
    model: str,
    workers: int,
) -> list[Side]:
    """Read both images and masks, so that bad input is named at once, and then extract."""

    def read(index: int) -> tuple[Scene, Array | None] | Side:
        image, mask = images[index], masks[index]
        if isinstance(image, Features):
            return Side(_masked(image, mask))
        scene = Scene.of(image, max(workers // 2, 1), extraction.max_size)
        return scene, scene.allowed(mask)

    def extract(source: tuple[Scene, Array | None] | Side) -> Side:
        if isinstance(source, Side):
            return source
        scene, allowed = source
        return Side(_suited(extraction, scene, model).features_of(scene, allowed), scene, allowed)

    sources = list(map_tasks(read, range(2), workers))
    return list(map_tasks(extract, sources, workers))


def _suited(extraction: Extraction, scene: Scene, model: str) -> Extraction:
    """The default detector searches a small image at twice its size too."""
    is_small = math.prod(scene.size) <= _MOST_PIXELS_DOUBLED.get(model, _FEW_PIXELS)
    if is_small and scene.size == scene.original_size and extraction.detector == DEFAULT_DETECTOR:
        return replace(extraction, detector=HessianAffine(doubled=True))
    return extraction


def _masked(features: Features, mask: ImageLike | None) -> Features:
    """The same rows. Outside the mask the descriptors are zeros, which never match."""
    if mask is None or features.descriptors is None:
        return features
    allowed = read_mask(mask)
    size = features.image_size or (allowed.shape[1], allowed.shape[0])
    is_inside = Selection(size, mask=allowed).admits(features.frames)
    return replace(features, descriptors=features.descriptors * is_inside[:, None])


def _extended(
    given: object, side: Side, rows: Array, regions: Array, descriptor: DescriptorLike
) -> tuple[Features, Array]:
    """An image's features followed by the regions that have no row yet, and each region's row."""
    features = given if isinstance(given, Features) else side.features
    is_new = rows == NO_ROW
    if not is_new.any():
        return features, rows
    frames = regions[is_new]
    frames[:, :, 1] *= np.sign(determinants(frames))[:, None]  # the same ellipse, not mirrored
    new = Features(side.in_scene(frames), np.zeros(len(frames)), side.pixels.size)
    new = describe(side.pixels, new, descriptor, keep_orientation=True)
    assert features.descriptors is not None
    assert new.descriptors is not None
    extended = replace(
        features,
        frames=np.concatenate([features.frames, frames]),
        response=np.concatenate([features.response, new.response]),
        descriptors=np.concatenate([features.descriptors, new.descriptors]),
    )
    return extended, np.where(is_new, len(features) + is_new.cumsum() - 1, rows)


def _distances(a: Features, b: Features) -> Array:
    """Between the descriptors of each row, as `match` measures them."""
    first, second = comparable_arrays([a, b])
    squares = np.square(first.astype(np.float32) - second).sum(axis=1)
    return squares if metric_of([a, b]) == HAMMING else np.sqrt(squares)
