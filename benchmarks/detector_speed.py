"""The detectors that extraction.py leaves out, on one core. A ratio is the peer's time over ours.

Harris gets its peer's count as its budget.
`--large` prints instead how time and memory grow, up to 7110 × 5427 pixels.
"""

import timing  # isort: skip

import multiprocessing
import resource
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial

import detector_peers as peers
import numpy as np

import covaria
from covaria.detectors.registry import DETECTORS

LARGE_SIZES = [(800, 600), (4000, 3000), (7110, 5427)]


def budgeted(name):
    return lambda image, budget: covaria.detect(image, name, max_features=budget)


def unlimited(name):
    return lambda image, _: covaria.detect(image, name)


WITHOUT_PEER = ["improved-harris", "foerstner", "cottier", "heitger", "horaud", "ibr"]
WITHOUT_PEER += ["ebr", "salient"]
# A peer, then each detector that is timed against it.
CONTESTS = {
    "OpenCV SIFT": (peers.sift_keypoints, {name: unlimited(name) for name in WITHOUT_PEER}),
    "cornerHarris + peaks": (peers.harris_peaks, {"harris": budgeted("harris")}),
}


def contest(images, peer, ours):
    """A cell for each of our detectors: milliseconds an image, and the ratio."""
    budgets = [len(peer(image)) for image in images]
    jobs = [lambda run=run: list(map(run, images, budgets)) for run in ours.values()]
    rounds = 2 if len(ours) > 1 else 15
    theirs, *times = timing.best_times(lambda: list(map(peer, images)), *jobs, rounds=rounds)
    scale = 1e3 / len(images)
    return [f"{t * scale:.1f} / {theirs * scale:.1f} ms, {theirs / t:.2f}×" for t in times]


def contest_rows(image_sets):
    for title, (peer, ours) in CONTESTS.items():
        columns = [contest(images, peer, ours) for images in image_sets.values()]
        for name, *cells in zip(ours, *columns, strict=True):
            yield name, title, *cells


def cost_a_pixel(name, size):
    """Nanoseconds and resident bytes a pixel, on copies of one photograph. Needs a new process."""
    (tile,) = timing.grey_images("oxford/ubc/img1.png")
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
            "graf": timing.grey_images("oxford/graf/img1.png"),
            "wall, bark, trees, ubc": timing.grey_images("oxford/[wtu]*/img1.png")
            + timing.grey_images("oxford/bark/img1.png"),
            "12 of Caltech-101": timing.grey_images("caltech101/*/*0007.jpg")[:12],
        }
        timing.print_table(["Detector", "Peer", *image_sets], contest_rows(image_sets))
