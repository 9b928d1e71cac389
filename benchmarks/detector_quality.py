"""Each detector and its peer on the 40 Oxford pairs: the Oxford protocol, 1,000 regions.

All regions are described by Covaria's SIFT, so that the matching score compares detectors alone.
Name detectors on the command line to run only their rows.
"""

import timing  # isort: skip

import sys
from functools import partial

import detector_peers as peers
import numpy as np

from covaria.benchmark import evaluate
from covaria.detectors import HessianLaplace, ShapeAdaptation

REGIONS = 1000
CHECKED_ON = ["wall", "bark", "trees", "ubc"]
# At its own thresholds VLFeat finds far fewer regions than the budget.
VLFEAT_HARRIS = partial(peers.vlfeat_affine, method=peers.HARRIS_LAPLACE, threshold=2e-8)
VLFEAT_HESSIAN = partial(peers.vlfeat_affine, method=peers.HESSIAN_LAPLACE, threshold=5e-4)
# Each detector's peer.
COMPARED = {
    "harris-affine": ("VLFeat", VLFEAT_HARRIS),
    "hessian-laplace, adapted": ("VLFeat", VLFEAT_HESSIAN),
    "dog": ("OpenCV", peers.opencv_dog),
    "harris-laplace": ("OpenCV", peers.opencv_harris_laplace),
    "mser": ("OpenCV", peers.opencv_mser),
}
OBJECTS = {"hessian-laplace, adapted": HessianLaplace(adaptation=ShapeAdaptation())}
WITHOUT_PEER = ["ibr", "ebr", "salient"]


def run(detector, sequence=""):
    return evaluate(
        timing.data_folder() / "oxford" / sequence,
        {"tested": detector},
        "sift",
        protocol="oxford",
        max_features=REGIONS,
        evaluations=["regions", "matching"],
    )


def on_bytes(peer):
    return lambda grey: peer(np.round(grey * 255).astype(np.uint8))


def scores(results, **where):
    measures = "repeatability", "matching_score"
    return ", ".join(f"{results.mean(measure, **where):.1%}" for measure in measures)


def counts(results):
    return f"{results.mean('correspondences'):.0f} of {results.mean('common_regions'):.0f}"


def compared_rows(names):
    for name in names:
        title, peer = COMPARED[name]
        ours = run(OBJECTS.get(name, name))
        try:
            theirs = run(on_bytes(peer))
            peer_cells = f"{title}: {scores(theirs)}", counts(theirs)
        except peers.MissingPeerError as missing:
            peer_cells = f"{title}: {missing}", ""
        checked = scores(ours, sequence=CHECKED_ON)
        yield name, scores(ours), counts(ours), checked, *peer_cells


def graf_rows(names):
    for name in names:
        rows = run(name, "graf").select("repeatability")
        cells = [f"{row.value:.0%} ({row.chance:.0%})" for row in (rows[0], rows[-1])]
        yield name, *cells


def chosen(names):
    return [name for name in names if name.split(",")[0] in sys.argv[1:] or not sys.argv[1:]]


if __name__ == "__main__":
    header = ["Detector", "Repeatability, matching score", "Corresponding", "Check half"]
    header += ["Peer", "Peer's corresponding"]
    timing.print_table(header, compared_rows(chosen(COMPARED)))
    header = ["Detector", "graf at 20° (chance)", "At 60°"]
    timing.print_table(header, graf_rows(chosen(WITHOUT_PEER)))
