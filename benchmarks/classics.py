"""The classics against other implementations, and against Covaria's defaults.

With --write, it renews docs/detectors.md. Name parts to run only them: dog, regions, gains.
The peers are OpenCV, pycolmap (VLFeat's SIFT), pyhesaff, and Debian's libvlfeat-dev.
"""

from dataclasses import replace
from functools import partial

from pages import NAMED, publish_table
from timing import best_times, data_folder, grey_images

# isort: split
import cv2
import detector_peers as peers
import numpy as np
import pycolmap
import pyhesaff
from scipy.spatial import KDTree

import covaria
from covaria.benchmark import evaluate, read_sequence
from covaria.features import RADIUS_PER_SIGMA
from covaria.formats import from_pyhesaff

PAGE = "detectors.md"
HELD_OUT = "wall", "bark", "trees", "ubc"
# Mikolajczyk's files hold ellipses of about this share of 3σ.
HIS_SIZE = 0.55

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


def places(keypoints):
    """Rows of x, y and σ. A place with several orientations counts once."""
    return np.unique([(*point.pt, point.size / 2) for point in keypoints], axis=0)


def share_found(wanted, found):
    """Within 1 px, and a quarter in scale."""
    near = KDTree(found[:, :2]).query_ball_point(wanted[:, :2], 1)
    ratios = (found[some, 2] / sigma for some, sigma in zip(near, wanted[:, 2], strict=True))
    return np.mean([(np.abs(each - 1) < 0.25).any() for each in ratios])


def our_places(detector, image, count):
    regions = covaria.detect(image, detector, max_features=count)
    return np.column_stack([regions.centres, regions.radii / RADIUS_PER_SIGMA])


def vlfeat_places(image):
    options = pycolmap.FeatureExtractionOptions(num_threads=1)
    options.sift.max_num_features = 10**6
    extractor = pycolmap.FeatureExtractor.create(options, pycolmap.Device.cpu)
    keypoints, _ = extractor.extract_from_uint8_array(image)
    return np.array([(point.x - 0.5, point.y - 0.5, point.compute_scale()) for point in keypoints])


def dog():
    images = grey_images("oxford/*/img1.png")
    # By default OpenCV doubles the image on a grid that is shifted by a quarter of a pixel.
    exact, shifted = (cv2.SIFT.create(enable_precise_upscale=on) for on in (True, False))
    wanted = [[places(sift.detect(image)) for image in images] for sift in (exact, shifted)]
    of_vlfeat = [vlfeat_places(image) for image in images]
    finders = {
        "`classic:dog`": lambda at, count: our_places("classic:dog", images[at], count),
        "VLFeat, in COLMAP": lambda at, count: of_vlfeat[at],
        "`dog`": lambda at, count: our_places("dog", images[at], count),
    }

    def shares(find):
        for each_image in wanted:
            found = [share_found(its, find(at, 2 * len(its))) for at, its in enumerate(each_image)]
            yield f"{np.mean(found):.0%} ({min(found):.0%})"

    header = ["Share found (in the worst image)", "`enable_precise_upscale`", "OpenCV's default"]
    publish_table(PAGE, "dog", header, ([name, *shares(find)] for name, find in finders.items()))

    extract = partial(covaria.extract, detector="classic:dog", descriptor="classic:sift")
    jobs = {
        "OpenCV's SIFT": lambda image: shifted.detectAndCompute(image, None)[0],
        "`classic:dog` with `classic:sift`": extract,
    }
    counts = [np.mean([len(job(image)) for image in images]) for job in jobs.values()]
    over_images = (lambda job=job: [job(image) for image in images] for job in jobs.values())
    seconds = np.array(best_times(*over_images)) / len(images)
    rows = (
        [name, f"{count:,.0f}", f"{1e3 * time:.0f}", f"{seconds[0] / time:.1f}×"]
        for name, count, time in zip(jobs, counts, seconds, strict=True)
    )
    publish_table(PAGE, "dog-speed", ["One core", "Features", "ms an image", "Speed"], rows)


def regions():
    (image,) = grey_images("oxford/graf/img1.png")
    size = image.shape[::-1]
    his = covaria.read_features(data_folder() / "regions/graf-img1.hesaff", image_size=size)
    keypoints, _ = pyhesaff.detect_feats_in_image(np.dstack([image] * 3))
    found = {
        "`classic:hessian-affine`": covaria.detect(image, "classic:hessian-affine"),
        "pyhesaff": from_pyhesaff(keypoints, image_size=size),
        "VLFeat, Hessian": peers.vlfeat_affine(image, peers.HESSIAN),
        "VLFeat, Hessian-Laplace": peers.vlfeat_affine(image, peers.HESSIAN_LAPLACE),
        "`hessian-affine`": covaria.detect(image, "hessian-affine"),
    }

    def scores(features):
        strongest = features[np.argsort(-features.response, kind="stable")[: len(his)]]
        for zoom, error in (1, 0.4), (HIS_SIZE, 0.4), (HIS_SIZE, 0.2):
            zoomed = replace(strongest, frames=strongest.frames * [zoom, zoom, 1])
            repeated = covaria.repeatability(his, zoomed, np.eye(3), "oxford", overlap_error=error)
            yield f"{repeated.score:.0%}"

    header = ["Regions in common", "At 3σ", "At his size", "At his size, error < 20%"]
    publish_table(PAGE, "regions", header, ([name, *scores(one)] for name, one in found.items()))


def gains():
    sequences = [read_sequence(data_folder() / "oxford" / name) for name in HELD_OUT]
    options = {"protocol": "oxford", "max_features": 1000, "evaluations": ["regions", "matching"]}

    def both(results, measure, kind, name):
        means = (results.mean(measure, **{kind: form}) for form in (f"classic:{name}", name))
        return " → ".join(f"{mean:.0%}" for mean in means)

    def rows():
        for name, departure in DEPARTURES.items():
            forms = {form: form for form in (f"classic:{name}", name)}
            results = evaluate(sequences, forms, "sift", **options)
            measures = "repeatability", "matching_score"
            yield [f"`{name}`", departure, *(both(results, m, "detector", name) for m in measures)]
        for name, departure in DESCRIPTOR_DEPARTURES.items():
            forms = {form: form for form in (f"classic:{name}", name)}
            results = evaluate(sequences, "hessian-affine", forms, **options)
            yield [f"`{name}`", departure, "", both(results, "matching_score", "descriptor", name)]

    header = ["Method", "Unlike its paper, the default", "Repeatability", "Matching score"]
    publish_table(PAGE, "gains", header, rows())


if __name__ == "__main__":
    for part in (dog, regions, gains):
        if part.__name__ in NAMED or not NAMED:
            part()
