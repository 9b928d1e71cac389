"""Correct matches, repeatability and matching score on the 40 Oxford pairs at 1,000 regions.

A correct match is a mutual nearest neighbour within 3 px of the truth, counted once for each
3 px cell of the first image, so that duplicates gain nothing.
"""

import timing  # isort: skip

import cv2
import numpy as np

import covaria
from covaria.formats.opencv import from_keypoints

REGIONS = 1000
GROUPS = {
    "tuned on": ["graf", "boat", "bikes", "leuven"],
    "held out": ["wall", "bark", "trees", "ubc"],
}


def ours(path):
    return covaria.extract(path, max_features=REGIONS)


def opencv_rootsift(path):
    image = cv2.imread(str(path), cv2.IMREAD_GRAYSCALE)
    keypoints, values = cv2.SIFT_create(REGIONS, contrastThreshold=0.005).detectAndCompute(
        image, None
    )
    roots = np.sqrt(values / values.sum(axis=1, keepdims=True))
    return from_keypoints(keypoints, image.shape[::-1], roots)


def correct_matches(a, b, homography):
    first, second = covaria.match(a, b, ratio=None).pairs.T
    mapped = cv2.perspectiveTransform(a.centres[None, first], homography)[0]
    correct = np.linalg.norm(mapped - b.centres[second], axis=1) <= 3
    return len(np.unique(a.centres[first[correct]] // 3, axis=0))


def scores(extract, folder):
    """For each of a sequence's five pairs: correct matches, repeatability, matching score."""
    first = extract(folder / "img1.png")
    pairs = [
        (first, extract(folder / f"img{n}.png"), np.loadtxt(folder / f"H1to{n}p"))
        for n in range(2, 7)
    ]
    measures = covaria.repeatability, covaria.matching_score
    return [
        [correct_matches(*pair), *(measure(*pair, protocol="oxford").score for measure in measures)]
        for pair in pairs
    ]


def rows():
    for title, extract in [("Covaria", ours), ("OpenCV SIFT, as RootSIFT", opencv_rootsift)]:
        groups = {
            group: np.concatenate(
                [scores(extract, timing.data_folder() / "oxford" / n) for n in names]
            )
            for group, names in GROUPS.items()
        }
        groups["all 40"] = np.concatenate(list(groups.values()))
        groups["graf at 50° and 60°"] = groups["tuned on"][3:5]
        for group, values in groups.items():
            correct, repeated, matched = values.mean(axis=0)
            yield title, group, f"{correct:.0f}", f"{repeated:.1%}", f"{matched:.1%}"


if __name__ == "__main__":
    header = ["Extractor", "Pairs", "Correct matches", "Repeatability", "Matching score"]
    timing.print_table(header, rows())
