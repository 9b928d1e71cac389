"""The classics.

The methods in their published form (`classic:`), against Covaria's defaults and against other
implementations.
"""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

import covaria
from benchmarks import peers
from benchmarks.inputs import data
from benchmarks.settings import few
from benchmarks.tables import Table
from covaria.benchmark import evaluate
from covaria.features import RADIUS_PER_SIGMA

# Mikolajczyk's files hold ellipses of about this share of 3σ.
ORIGINAL_SIZE = 0.55
# Mikolajczyk's detector at threshold 500 with its SIFT, on graf, under the Oxford protocol.
ORIGINAL = {
    "repeatability": ("Repeatability", ".1%", [0.675, 0.594, 0.484, 0.356, 0.246]),
    "correspondences": ("Correspondences", "d", [1424, 1079, 672, 315, 164]),
    "matching_score": ("Matching score", ".1%", [0.372, 0.270, 0.174, 0.127, 0.073]),
}

DISCOUNT = "discounts and suppresses peaks"
LAPLACIAN = "lets the peak over scale lie a level away"
SHAPE = "weighs gradients by their length"
DEPARTURES = {
    "harris": "Has a threshold tied to the image's deviation, not 1% of the largest response",
    "improved-harris": "The same",
    "log": f"Has an edge test; {LAPLACIAN}; {DISCOUNT}",
    "dog": f"Does not double the image; {LAPLACIAN}; has the Laplacian's scale; {DISCOUNT}",
    "harris-laplace": f"Has σ_I = σ_D, not 1.4 σ_D, from σ_D = 2, not 1; {DISCOUNT}",
    "hessian-laplace": DISCOUNT.capitalize(),
    "harris-affine": f"As `harris-laplace`; {SHAPE}, takes longer steps and stops sooner",
    "hessian-affine": "Takes the scale from the determinant, not the Laplacian; measures shape "
    f"and size with fitted weights; {DISCOUNT}",
    "mser": "Drops regions that reach the border; favours large ones",
    "ibr": "Does not double its ellipses",
}
DESCRIPTOR_DEPARTURES = {
    "sift": "Has one orientation, from fitted harmonics; cells of 3.3σ, not 3σ; gradients at "
    "0.6σ, not σ",
    "rootsift": "The same",
    "dsp-sift": "Has that orientation, and COLMAP's sizes and clip",
    "gloh": "Has that orientation, as have all the other descriptors",
}


def gains():
    """What the defaults change, and what that gains.

    Each figure is the classic's, then the default's, on the 20 pairs of wall, bark, trees and ubc,
    with 1,000 regions and the Oxford protocol. Detectors are scored with `sift`, and descriptors on
    `hessian-affine`.
    """
    sequences = few(data.sequences(data.CHECKED_ON), 1)

    def both(results, measure, kind, name):
        means = (results.mean(measure, **{kind: form}) for form in (f"classic:{name}", name))
        return " → ".join(f"{mean:.0%}" for mean in means)

    def rows():
        for name, departure in DEPARTURES.items():
            forms = {form: form for form in (f"classic:{name}", name)}
            results = evaluate(sequences, forms, "sift", **data.OXFORD_PROTOCOL)
            measures = "repeatability", "matching_score"
            yield [f"`{name}`", departure, *(both(results, m, "detector", name) for m in measures)]
        for name, departure in DESCRIPTOR_DEPARTURES.items():
            forms = {form: form for form in (f"classic:{name}", name)}
            results = evaluate(sequences, "hessian-affine", forms, **data.OXFORD_PROTOCOL)
            yield [f"`{name}`", departure, "", both(results, "matching_score", "descriptor", name)]

    header = ["Method", "Unlike its paper, the default", "Repeatability", "Matching score"]
    yield Table(header, rows())


def share_found(wanted, found):
    """Within 1 px, and a quarter in scale."""
    near = KDTree(found[:, :2]).query_ball_point(wanted[:, :2], 1)
    ratios = (found[some, 2] / sigma for some, sigma in zip(near, wanted[:, 2], strict=True))
    return np.mean([(np.abs(each - 1) < 0.25).any() for each in ratios])


def dog():
    """The share of OpenCV's SIFT keypoints that a detector finds too.

    A keypoint counts within 1 px and a quarter in scale, in the first image of each Oxford
    sequence. Covaria may return twice as many. By default OpenCV doubles the image on a grid that
    is a quarter of a pixel off, which changes the finest extrema.
    """
    finders = {
        "`classic:dog`": lambda image, most: covaria.detect(
            image, "classic:dog", max_features=most
        ),
        "VLFeat, in COLMAP": lambda image, _: peers.colmap.features(image, max_num_features=10**6),
        "`dog`": lambda image, most: covaria.detect(image, "dog", max_features=most),
    }

    def share(find, image, precise_upscale):
        wanted = peers.opencv.sift_places(image, precise_upscale)
        found = find(image, 2 * len(wanted))
        return share_found(wanted, np.column_stack([found.centres, found.radii / RADIUS_PER_SIGMA]))

    def cell(find, precise_upscale):
        shares = [share(find, image, precise_upscale) for image in data.first_views()]
        return f"{np.mean(shares):.0%} ({min(shares):.0%})"

    header = ["Share found (in the worst image)", "`enable_precise_upscale`", "OpenCV's default"]
    rows = ((name, cell(find, True), cell(find, False)) for name, find in finders.items())
    yield Table(header, rows)


def regions():
    """The regions in common with Mikolajczyk's own Hessian-Affine detector.

    A figure is the repeatability between the original's 2,454 regions of graf's first image and at
    most as many of each detector's. The original's ellipses have about 0.55 of the radius 3σ.
    """
    image, vlfeat = data.grey(data.path("oxford/graf/img1.png")), peers.vlfeat
    file = data.path("regions/graf-img1.hesaff")
    original = covaria.read_features(file, image_size=image.shape[::-1])
    found = {
        "`classic:hessian-affine`": covaria.detect(image, "classic:hessian-affine"),
        "pyhesaff": peers.hesaff.regions(image),
        "VLFeat, Hessian": vlfeat.affine_regions(image, vlfeat.HESSIAN),
        "VLFeat, Hessian-Laplace": vlfeat.affine_regions(image, vlfeat.HESSIAN_LAPLACE),
        "`hessian-affine`": covaria.detect(image, "hessian-affine"),
    }

    def scores(features):
        strongest = features[np.argsort(-features.response, kind="stable")[: len(original)]]
        for zoom, error in (1, 0.4), (ORIGINAL_SIZE, 0.4), (ORIGINAL_SIZE, 0.2):
            zoomed = replace(strongest, frames=strongest.frames * [zoom, zoom, 1])
            both = covaria.repeatability(original, zoomed, np.eye(3), "oxford", overlap_error=error)
            yield f"{both.score:.0%}"

    header = ["Regions in common", "At 3σ", "At the original's size", "The same, error < 20%"]
    yield Table(header, ([name, *scores(one)] for name, one in found.items()))


def graf():
    """Hessian-Affine with SIFT against the original, on graf under the Oxford protocol.

    The budget is 2,454 regions, which is what Mikolajczyk's detector finds in the first image at
    threshold 500. The rows of the original are not published figures. They are that code's output
    at that threshold in every image, scored by a separate implementation of the protocol.
    """
    sequence = data.sequence("graf")
    options = data.OXFORD_PROTOCOL | {"max_features": data.ORIGINAL_REGIONS}
    results = {
        form: evaluate(sequence, f"{prefix}hessian-affine", f"{prefix}sift", **options)
        for form, prefix in (("default", ""), ("classic", "classic:"))
    }

    def rows():
        for measure, (title, spec, original) in ORIGINAL.items():
            ours = {
                form: [row.value for row in one.select(measure)] for form, one in results.items()
            }
            for form, values in (ours | {"original": original}).items():
                yield f"{title}, {form}", *(format(value, spec) for value in values)

    yield Table(["graf", *(f"{amount}°" for amount in sequence.amounts)], rows())


PARTS = [gains, dog, regions, graf]
