"""Each detector against its peer, on one core. A ratio is the peer's time over ours.

With a peer of its own kind, a detector gets the peer's count as its budget, and no threshold.
`--large` prints instead how time and memory grow, up to 7110 × 5427 pixels.
"""

import timing  # isort: skip

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import cv2
import detector_peers as peers
import numpy as np

import covaria
from covaria import detectors
from covaria.detectors.registry import DETECTORS

LARGE_SIZES = [(800, 600), (4000, 3000), (7110, 5427)]


def opencv_sift(image):
    return cv2.SIFT.create().detectAndCompute(image, None)[0]


def opencv_mser(image):
    return cv2.MSER.create().detectRegions(image)[0]


def budgeted(detector, call=covaria.detect):
    return lambda image, budget: call(image, detector, max_features=budget)


def unlimited(name):
    return lambda image, _: covaria.detect(image, name)


# A peer, then each detector that it times, with the ratio to reach.
CONTESTS = {
    "OpenCV SIFT": (
        opencv_sift,
        {
            "dog + sift": (
                budgeted(
                    detectors.DifferenceOfGaussians(threshold=0),
                    partial(covaria.extract, descriptor="sift"),
                ),
                2,
            ),
            **{
                name: (unlimited(name), 0.5)
                for name in ["improved-harris", "foerstner", "cottier", "heitger", "horaud", "ibr"]
            },
            "ebr": (unlimited("ebr"), 0.1),
            "salient": (unlimited("salient"), 0.05),
        },
    ),
    "OpenCV contrib": (
        peers.harris_laplace_keypoints,
        {"harris-laplace": (budgeted(detectors.HarrisLaplace(threshold=0)), 2)},
    ),
    "VLFeat": (
        partial(peers.vlfeat_affine, method=peers.HARRIS_LAPLACE),
        {"harris-affine": (budgeted(detectors.HarrisAffine(threshold=0)), 8)},
    ),
    "detectRegions": (opencv_mser, {"mser": (unlimited("mser"), 2)}),
    "cornerHarris + peaks": (peers.harris_peaks, {"harris": (budgeted("harris"), 1)}),
}


def read(pattern):
    paths = sorted(timing.data_folder().glob(pattern))
    return [cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths]


def contest(images, peer, ours):
    """A cell for each of our detectors: milliseconds an image, and the ratio."""
    budgets = [len(peer(image)) for image in images]
    jobs = [lambda run=run: list(map(run, images, budgets)) for run, _ in ours.values()]
    (first,) = timing.best_times(lambda: peer(images[0]), rounds=1)
    rounds = 2 if len(ours) > 1 or first > 0.2 else 9
    theirs, *times = timing.best_times(lambda: list(map(peer, images)), *jobs, rounds=rounds)
    scale = 1e3 / len(images)
    return [f"{t * scale:.1f} / {theirs * scale:.1f} ms, {theirs / t:.2f}×" for t in times]


def contest_rows(image_sets):
    for title, (peer, ours) in CONTESTS.items():
        try:
            columns = [contest(images, peer, ours) for images in image_sets.values()]
        except peers.MissingPeerError as missing:
            columns = [[missing] * len(ours)] * len(image_sets)
        for (name, (_, target)), *cells in zip(ours.items(), *columns, strict=True):
            yield name, title, *cells, f"{target}×"


def cost_a_pixel(name, size):
    """Nanoseconds and resident bytes a pixel, on copies of one photograph. Needs a new process."""
    (tile,) = read("oxford/ubc/img1.png")
    image = np.tile(tile, (9, 9))[: size[1], : size[0]].copy()
    covaria.detect(tile[:200, :200], name)
    before = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    run = partial(covaria.detect, image, name)
    (seconds,) = timing.best_times(run, rounds=3 if image.size < 1e6 else 1)
    kilobytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before
    return seconds * 1e9 / image.size, kilobytes * 1024 / image.size


def growth_rows():
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool:
        for name in DETECTORS:
            # These two take a minute each on the largest size.
            sizes = LARGE_SIZES[:2] if name in ("ebr", "salient") else LARGE_SIZES
            costs = list(pool.map(partial(cost_a_pixel, name), sizes))
            times = [f"{nanoseconds:.0f}" for nanoseconds, _ in costs]
            yield name, *[*times, ""][: len(LARGE_SIZES)], f"{costs[-1][1]:.0f}"


if __name__ == "__main__":
    timing.print_machine()
    if "--large" in sys.argv:
        header = [f"ns a pixel, {width} × {height}" for width, height in LARGE_SIZES]
        timing.print_table(["Detector", *header, "Bytes a pixel"], growth_rows())
    else:
        image_sets = {
            "graf": read("oxford/graf/img1.png"),
            "wall, bark, trees, ubc": read("oxford/[wtu]*/img1.png") + read("oxford/bark/img1.png"),
            "12 of Caltech-101": read("caltech101/*/*0007.jpg")[:12],
        }
        timing.print_table(["Detector", "Peer", *image_sets, "Target"], contest_rows(image_sets))
