"""The other detectors.

`mser`, `harris` and `blobs` use the images and the method of [extraction](extraction.md#speed):
Covaria gets the peer's number of features as its budget.
"""

from functools import partial

import numpy as np

import covaria
from benchmarks import peers
from benchmarks.contests import Contest, at_three_sizes
from benchmarks.inputs import data
from benchmarks.processes import in_new_process, peak_bytes
from benchmarks.settings import few, sized
from benchmarks.tables import Table
from benchmarks.timing import best_times
from covaria import detectors
from covaria.benchmark import evaluate
from covaria.detectors.registry import DETECTORS
from covaria.imaging.reading import as_bytes

SLOW = "ibr", "ebr", "salient"
WITHOUT_PEER = "improved-harris", "foerstner", "cottier", "heitger", "horaud", *SLOW


def alone(detector):
    return partial(covaria.detect, detector=detector)


def mser():
    """MSER with its ellipses, against OpenCV's lists of pixels.

    OpenCV's regions include nested near-copies that Covaria's defaults drop, so further rows loosen
    our limits to come near its count.
    """
    loose = detectors.Mser(max_variation=10, min_growth=1, min_area=20)
    peer = "OpenCV's `detectRegions`", peers.opencv.mser_pixels
    yield at_three_sizes(
        Contest("MSER", alone("mser"), *peer), Contest("MSER, limits loosened", alone(loose), *peer)
    )


def harris():
    """Harris's corners, against `cornerHarris` and the usual search for its peaks."""
    yield at_three_sizes(Contest("Harris", alone("harris"), "OpenCV", peers.opencv.harris_peaks))


def blobs():
    """DoG, Harris-Laplace and Harris-Affine, against OpenCV and VLFeat.

    Where OpenCV's SIFT finds more than Covaria can, it is limited to Covaria's number. Like it, the
    classic DoG doubles the image.
    """
    # With no threshold, the budget alone decides.
    dog = detectors.DifferenceOfGaussians(threshold=0)
    default = partial(covaria.extract, detector=dog, descriptor="sift")
    classic = partial(covaria.extract, detector="classic:dog", descriptor="classic:sift")
    sift = "OpenCV's SIFT", peers.opencv.sift_keypoints
    yield at_three_sizes(
        Contest("DoG + SIFT", default, *sift, peer_takes_limit=True),
        Contest("The same, `classic:`", classic, *sift, peer_takes_limit=True),
        Contest(
            "Harris-Laplace",
            alone(detectors.HarrisLaplace(threshold=0)),
            "OpenCV contrib",
            peers.opencv.harris_laplace_keypoints,
        ),
        Contest(
            "Harris-Affine",
            alone(detectors.HarrisAffine(threshold=0)),
            "VLFeat",
            partial(peers.vlfeat.affine_regions, method=peers.vlfeat.HARRIS_LAPLACE),
        ),
    )


def others():
    """The detectors with no peer of their kind, with no budget, beside OpenCV's SIFT for scale."""
    image_sets = {
        "graf": data.first_views(["graf"]),
        "wall, bark, trees, ubc": few(data.first_views(data.CHECKED_ON), 1),
        "12 of Caltech-101": few(map(data.grey, data.files("caltech101/*/*0007.jpg")[:12]), 1),
    }
    methods = {f"`{name}`": alone(name) for name in WITHOUT_PEER}
    methods["OpenCV's SIFT"] = peers.opencv.sift_keypoints

    def column(images):
        jobs = (lambda method=method: list(map(method, images)) for method in methods.values())
        return [f"{1e3 * seconds / len(images):,.1f}" for seconds in best_times(*jobs, rounds=2)]

    columns = map(column, image_sets.values())
    yield Table(["Milliseconds an image", *image_sets], zip(methods, *columns, strict=True))


def quality():
    """Each detector and its peer on the 40 Oxford pairs: the Oxford protocol, 1,000 regions.

    All regions are scored by the same code and described by Covaria's SIFT, so that the matching
    score compares detectors alone. "Not tuned on" is the 20 pairs of wall, bark, trees and ubc.
    """
    vlfeat, opencv = peers.vlfeat, peers.opencv
    adapted = detectors.HessianLaplace(adaptation=detectors.ShapeAdaptation())
    vlfeat_harris, vlfeat_hessian = (
        partial(vlfeat.many_affine_regions, method=method)
        for method in (vlfeat.HARRIS_LAPLACE, vlfeat.HESSIAN_LAPLACE)
    )
    compared = {
        "harris-affine": ("harris-affine", "VLFeat", vlfeat_harris),
        "hessian-laplace, adapted": (adapted, "VLFeat", vlfeat_hessian),
        "dog": ("dog", "OpenCV", opencv.dog),
        "harris-laplace": ("harris-laplace", "OpenCV", opencv.harris_laplace),
        "mser": ("mser", "OpenCV", opencv.mser),
    }

    def run(detector, sequences):
        return evaluate(sequences, {"tested": detector}, "sift", **data.OXFORD_PROTOCOL)

    def scores(results, **where):
        measures = "repeatability", "matching_score"
        return ", ".join(f"{results.mean(measure, **where):.1%}" for measure in measures)

    def counts(results):
        return f"{results.mean('correspondences'):.0f} of {results.mean('common_regions'):.0f}"

    def row(name, detector, peer_name, peer):
        ours = run(detector, data.sequences())
        theirs = run(lambda grey: peer(as_bytes(grey)), data.sequences())
        own_cells = scores(ours), counts(ours), scores(ours, sequence=data.CHECKED_ON)
        return name, *own_cells, f"{peer_name}: {scores(theirs)}", counts(theirs)

    header = ["Detector", "Repeatability, matching score", "Corresponding", "Not tuned on"]
    rows = (row(name, *methods) for name, methods in compared.items())
    yield Table([*header, "Peer", "Peer's corresponding"], rows)

    def on_graf(name):
        first, *_, last = run(name, data.sequence("graf")).select("repeatability")
        return name, *(f"{pair.value:.0%} ({pair.chance:.0%})" for pair in (first, last))

    yield Table(["Detector", "graf at 20° (chance)", "At 60°"], map(on_graf, SLOW))


def cost_a_pixel(name, sizes):
    """Nanoseconds a pixel at each size, and the resident bytes a pixel at the last."""
    tile = data.grey(data.path("oxford/ubc/img1.png"))
    images = [np.tile(tile, (9, 9))[:height, :width].copy() for width, height in sizes]
    covaria.detect(tile[:200, :200], name)
    before, times = peak_bytes(), []
    for image in images:
        job = partial(covaria.detect, image, name)
        (seconds,) = best_times(job, rounds=5 if image.size < 1e6 else 1)
        times.append(seconds * 1e9 / image.size)
    return times, (peak_bytes() - before) / images[-1].size


def growth():
    """Time and memory a pixel up to 39 megapixels, on copies of one photograph, with no budget.

    Bytes are those of the largest size. `ibr`, `ebr` and `salient` stop at 12 megapixels.
    """
    sizes = sized([(800, 600), (4000, 3000), (7110, 5427)], [(80, 60), (90, 70), (100, 80)])

    def row(name):
        times, memory = in_new_process(cost_a_pixel, name, sizes[:2] if name in SLOW else sizes)
        cells = [*(f"{nanoseconds:,.0f}" for nanoseconds in times), ""][: len(sizes)]
        return f"`{name}`", *cells, f"{times[-1] / times[0]:.1f}×", f"{memory:.0f}"

    header = [f"ns a pixel, {width} × {height}" for width, height in sizes]
    yield Table(["Detector", *header, "Growth", "Bytes a pixel"], map(row, few(DETECTORS)))


PARTS = [mser, harris, blobs, others, quality, growth]
