"""Correct matches, repeatability and matching score of the default extractor and its peers.

A correct match is a mutual nearest neighbour within 3 px of the truth, counted once for each
3 px cell of the first image, so that duplicates gain nothing.
"""

import timing  # isort: skip

from functools import partial

import cv2
import extractor_peers as peers
import numpy as np
from skimage import data

import covaria
from covaria.benchmark import synthetic_sequence
from covaria.benchmark.homographies import map_points
from covaria.detectors import HessianAffine

TUNED_ON, CHECKED_ON = ["graf", "boat", "bikes", "leuven"], ["wall", "bark", "trees", "ubc"]
CHANGES = {"viewpoint": 50, "zoom": 1.6, "rotation": 45, "blur": 2, "jpeg": 90}


def ours(image, budget, **options):
    return covaria.extract(image, HessianAffine(**options), max_features=budget)


EXTRACTORS = {
    "Covaria": ours,
    "Covaria, `fitted=False`": partial(ours, fitted=False),
    "kornia Hessian": partial(peers.kornia_hessian, affine=False),
    "kornia Hessian + affine": partial(peers.kornia_hessian, affine=True),
    "pycolmap affine": peers.pycolmap_affine,
    "VLFeat Hessian-Affine, our RootSIFT": peers.vlfeat_hessian_affine,
    "OpenCV SIFT, as RootSIFT": peers.opencv_rootsift,
}


def correct_matches(a, b, truth):
    first, second = covaria.match(a, b, ratio=None).pairs.T
    correct = np.linalg.norm(truth(a.centres[first]) - b.centres[second], axis=1) <= 3
    return len(np.unique(a.centres[first[correct]] // 3, axis=0))


def scores(extract, images, homographies):
    """For each pair: correct matches, repeatability, matching score, and the median radius."""
    a, *others = map(extract, images)
    return [
        [
            correct_matches(
                a, b, lambda points, homography=homography: map_points(points, homography)
            ),
            covaria.repeatability(a, b, homography, "oxford").score,
            covaria.matching_score(a, b, homography, "oxford").score,
            np.median(a.radii),
        ]
        for b, homography in zip(others, homographies, strict=True)
    ]


def oxford_scores(extract, name):
    truths = [np.loadtxt(timing.data_folder() / f"oxford/{name}/H1to{n}p") for n in range(2, 7)]
    return scores(partial(extract, budget=1000), timing.grey_images(f"oxford/{name}/img*"), truths)


def summary(rows):
    correct, repeated, matched, _ = np.mean(rows, axis=0)
    return f"{correct:.0f}, {repeated:.1%}, {matched:.1%}"


def oxford_rows():
    for title, extract in EXTRACTORS.items():
        tuned, checked = (
            np.concatenate([oxford_scores(extract, name) for name in names])
            for names in (TUNED_ON, CHECKED_ON)
        )
        both, steep = np.concatenate([tuned, checked]), f"{tuned[3:5, 0].mean():.1f}"
        yield title, *map(summary, (both, tuned, checked)), steep, f"{both[:, 3].mean():.1f}"


def stereo_matches(extract):
    """Correct matches in a real scene with depth: the motorcycle of Middlebury 2014."""
    *images, disparity = data.stereo_motorcycle()
    a, b = (extract(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), 1000) for image in images)

    def truth(points):
        x, y = points.round().astype(int).T
        return np.column_stack([points[:, 0] - disparity[y, x], points[:, 1]])

    return correct_matches(a, b, truth)


def elsewhere_rows():
    photographs = timing.grey_images("caltech256/*/*0001.jpg")
    sequences = [
        synthetic_sequence(photograph, change, [amount], max_size=640)
        for photograph in photographs
        for change, amount in CHANGES.items()
    ]
    for title, extract in EXTRACTORS.items():
        rows = [
            scores(partial(extract, budget=300), one.images, one.homographies)[0]
            for one in sequences
        ]
        yield title, summary(rows), stereo_matches(extract)


if __name__ == "__main__":
    header = ["Extractor", "All 40 pairs", "Tuned on", "Checked on", "graf at 50° and 60°"]
    timing.print_table([*header, "Radius, px"], oxford_rows())
    timing.print_table(["Extractor", "Caltech-256 views", "Stereo pair"], elsewhere_rows())
