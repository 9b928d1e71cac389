"""The main detectors against their peers: one core, the peer's feature count, three image sizes."""

import timing  # isort: skip

import sys
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import detector_peers as peers
import numpy as np
import pyhesaff
from code_paths import on_each_path

import covaria
from covaria import detectors


class Contest(NamedTuple):
    work: str
    ours: Callable  # of an image and max_features
    peer_name: str
    peer: Callable  # of an image; it gives one row for each feature


def pyhesaff_features(image):
    # Upright: its rotation mode is slower still.
    return pyhesaff.detect_feats_in_image(image)[0]


def with_sift(detector):
    return partial(covaria.extract, detector=detector, descriptor="sift")


def alone(detector):
    return partial(covaria.detect, detector=detector)


# With no threshold, the budget alone decides.
HESSIAN = "Hessian-Affine + SIFT", with_sift(detectors.HessianAffine(threshold=0))
DOG = "DoG + SIFT", with_sift(detectors.DifferenceOfGaussians(threshold=0))
HARRIS_LAPLACE = "Harris-Laplace", alone(detectors.HarrisLaplace(threshold=0))
HARRIS_AFFINE = "Harris-Affine", alone(detectors.HarrisAffine(threshold=0))
LOOSE_MSER = detectors.Mser(max_variation=10, min_growth=1, min_area=20)
CONTESTS = [
    Contest(*HESSIAN, "pyhesaff", pyhesaff_features),
    Contest(*HESSIAN, "OpenCV SIFT", peers.sift_keypoints),
    Contest(*DOG, "OpenCV SIFT", peers.sift_keypoints),
    Contest(*HARRIS_LAPLACE, "OpenCV contrib", peers.harris_laplace_keypoints),
    Contest(*HARRIS_AFFINE, "VLFeat", partial(peers.vlfeat_affine, method=peers.HARRIS_LAPLACE)),
    Contest("MSER with ellipses", alone("mser"), "OpenCV detectRegions", peers.mser_pixels),
    Contest("MSER, limits loosened", alone(LOOSE_MSER), "OpenCV detectRegions", peers.mser_pixels),
]


def image_sets():
    """Byte images of about 0.06, 0.5 and 12 megapixels, and how often to time each set."""
    views = [image[:500, :750] for image in timing.grey_images("oxford/*/img[1246].png")]
    return {
        "0.06": (timing.grey_images("caltech101/*/*0007.jpg"), 5),
        "0.5": (timing.grey_images("oxford/*/img1.png"), 3),
        "12": ([np.block([views[start::8] for start in range(8)])], 2),
    }


def compared(contest, images, rounds):
    """Our and the peer's features and milliseconds an image, and the ratio."""
    budgets = [len(contest.peer(image)) for image in images]

    def ours():
        return [
            len(contest.ours(image, max_features=budget))
            for image, budget in zip(images, budgets, strict=True)
        ]

    counts, limits = ours(), [()] * len(images)
    if contest.peer is peers.sift_keypoints:
        # OpenCV doubles the image, so it finds more in some. It then gets our count as its limit.
        limits = [(count,) for count in counts]

    def theirs():
        pairs = zip(images, limits, strict=True)
        budgets_met[:] = [len(contest.peer(image, *limit)) for image, limit in pairs]

    budgets_met = []
    own, other = np.array(timing.best_times(ours, theirs, rounds=rounds)) * 1e3 / len(images)
    features = f"{np.mean(counts):,.0f} / {np.mean(budgets_met):,.0f}"
    return features, f"{own:,.1f}", f"{other:,.1f}", f"{other / own:.1f}×"


def contest_rows(sets):
    for contest in CONTESTS:
        for megapixels, (images, rounds) in sets.items():
            cells = compared(contest, images, rounds)
            yield contest.work, contest.peer_name, megapixels, *cells


def two_core_row(image):
    jobs = [partial(covaria.extract, image, workers=workers) for workers in (1, 2)]
    one, two = timing.best_times(*jobs, rounds=6, clock=time.perf_counter)
    return f"{one * 1e3:,.0f}", f"{two * 1e3:,.0f}", f"{one / two:.2f}×"


if __name__ == "__main__":
    sets, measures = image_sets(), ["Features, ours / peer's", "Ours, ms", "Peer, ms", "Ratio"]
    if "--path" in sys.argv:
        print(*compared(CONTESTS[0], sets["0.5"][0], rounds=1), sep=" | ")
    else:
        timing.print_machine()
        timing.print_table(["Work", "Peer", "Megapixels", *measures], contest_rows(sets))
        header = ["12 megapixels on one core, ms", "On two", "Ratio"]
        timing.print_table(header, [two_core_row(*sets["12"][0])])
        header = ["Path: Hessian-Affine + SIFT against pyhesaff, 0.5 megapixels", *measures]
        timing.print_table(header, on_each_path(__file__, "--path"))
