"""Extraction: Hessian-Affine regions with SIFT.

The default extractor against the libraries that one would pick instead.
"""

from functools import partial

import numpy as np
from PIL import Image

import covaria
from benchmarks import peers
from benchmarks.contests import MEASURES, Contest, at_three_sizes
from benchmarks.inputs import data, views
from benchmarks.peak import words_a_second
from benchmarks.processes import in_new_process, on_each_path, peak_bytes
from benchmarks.settings import few, sized
from benchmarks.tables import Table
from benchmarks.timing import WALL, best_times
from covaria.benchmark import synthetic_sequence
from covaria.benchmark.homographies import map_points
from covaria.descriptors.histograms.sift import Sift, sift_histograms
from covaria.detectors import HessianAffine
from covaria.detectors.cornerness import Cornerness
from covaria.imaging.filters import BLOCK, blur_flat, gaussian_taps
from covaria.imaging.patches import sample_patches

CORRECT_WITHIN = 3  # pixels
SYNTHETIC_CHANGES = {"viewpoint": 50, "zoom": 1.6, "rotation": 45, "blur": 2, "jpeg": 90}
SCORES = ["Correct matches", "Repeatability", "Matching score"]


def against(name, peer, **options):
    # With no threshold, the budget alone decides.
    ours = partial(covaria.extract, detector=HessianAffine(threshold=0), descriptor="sift")
    return Contest("Hessian-Affine + SIFT", ours, name, peer, **options)


def speed():
    """Time for an image in memory, at three sizes, against four peers.

    The images are 50 of Caltech-101, the eight first Oxford images, and a mosaic of Oxford images.
    Each peer runs at its defaults, and Covaria gets the peer's number of features as its budget.
    Where OpenCV finds more than Covaria can, it is limited to Covaria's number. pyhesaff runs
    upright, which is its faster mode. Both SIFTs double the image first. XFeat runs in PyTorch.
    All get the whole image, although COLMAP's own pipeline would reduce the largest.
    """
    yield at_three_sizes(
        against("pyhesaff", peers.hesaff.upright_keypoints),
        against("OpenCV's SIFT", peers.opencv.sift_keypoints, peer_takes_limit=True),
        against("COLMAP's SIFT", peers.colmap.keypoints),
        against("XFeat", peers.xfeat.keypoints),
    )


def by_covaria(image, budget, **options):
    return covaria.extract(image, HessianAffine(**options), max_features=budget)


def by_vlfeat(image, budget):
    regions = peers.vlfeat.many_affine_regions(image, peers.vlfeat.HESSIAN)
    return covaria.describe(image, regions[np.argsort(-regions.response)[:budget]])


def each_extractor(name, measure):
    """Each title, and the measure of its function from a byte image and a budget to `Features`."""
    yield "Covaria", measure(by_covaria)
    yield "Covaria, `fitted=False`", measure(partial(by_covaria, fitted=False))
    yield "VLFeat's Hessian-Affine, our RootSIFT", measure(by_vlfeat)
    for title, extract in {
        "kornia's Hessian": partial(peers.kornia.hessian, affine=False),
        "kornia's Hessian + affine": partial(peers.kornia.hessian, affine=True),
        "COLMAP's SIFT": peers.colmap.largest_features,
        "COLMAP's SIFT, affine": partial(peers.colmap.largest_features, **peers.colmap.AFFINE),
        "OpenCV's SIFT, as RootSIFT": peers.opencv.rootsift,
        "XFeat": peers.xfeat.features,
    }.items():
        yield title, peers.saved((name, title), partial(measure, extract))


def correct_matches(a, b, truth):
    first, second = covaria.match(a, b, ratio=None).pairs.T
    errors = np.linalg.norm(truth(a.centres[first]) - b.centres[second], axis=1)
    return len(np.unique(a.centres[first[errors <= CORRECT_WITHIN]] // CORRECT_WITHIN, axis=0))


def pair_scores(a, b, homography):
    """Those of `SCORES`. Points that have no size have no overlap either."""
    correct = correct_matches(a, b, lambda points: map_points(points, homography))
    if np.ptp(a.radii) == 0:
        return correct, np.nan, np.nan
    measures = covaria.repeatability, covaria.matching_score
    return correct, *(measure(a, b, homography, "oxford").score for measure in measures)


def mean_cells(scores):
    correct, *shares = np.mean(scores, axis=0)
    return f"{correct:.0f}", *("–" if np.isnan(share) else f"{share:.1%}" for share in shares)


def quality():
    """Correct matches, repeatability and matching score on the Oxford pairs, at 1,000 regions.

    A correct match is a mutual nearest neighbour within 3 px, counted once for each 3 px cell. The
    other two follow the Oxford protocol, which needs regions: XFeat's points have no size. COLMAP
    gives no responses, so its largest regions are kept, as it does itself.

    The first table has the 20 pairs of wall, bark, trees and ubc, and the second those of graf,
    boat, bikes and leuven, on which Covaria's options were tuned. The discount near the border was
    chosen with both in view, so the first four are not wholly unseen. No fitted weight saw any.
    """

    def measure(extract):
        scores = {}
        for sequence in data.sequences():
            a, *others = (extract(image, sized(1000, 50)) for image in data.grey_views(sequence))
            scores[sequence.name] = list(
                map(partial(pair_scores, a), others, sequence.homographies)
            )
        return scores

    def cells(scores, names):
        return mean_cells(np.concatenate([scores[name] for name in names]))

    results = dict(each_extractor("oxford", measure))
    rows = ((title, *cells(scores, data.CHECKED_ON)) for title, scores in results.items())
    yield Table(["Not tuned on", *SCORES], rows)
    rows = (
        (title, *cells(scores, data.TUNED_ON), mean_cells(scores["graf"][3:])[0])
        for title, scores in results.items()
    )
    yield Table(["Tuned on", *SCORES, "Correct, graf at 50° and 60°"], rows)


def synthetic():
    """The same scores on images that played no part in any choice.

    Five synthetic views of each of 20 photographs of Caltech-256, at 300 regions. The last column
    has the correct matches of one real stereo pair at 1,000 regions: the motorcycle of Middlebury
    2014 (Scharstein et al.), from scikit-image.
    """
    from skimage.data import stereo_motorcycle

    sequences = [
        synthetic_sequence(data.grey(file), change, [amount], max_size=640)
        for file in few(data.files("caltech256/*/*0001.jpg"), 1)
        for change, amount in SYNTHETIC_CHANGES.items()
    ]
    *stereo, disparity = (each[: sized(None, 100)] for each in stereo_motorcycle())
    stereo = [np.array(Image.fromarray(image).convert("L")) for image in stereo]

    def seen_from_the_right(points):
        x, y = points.round().astype(int).T
        return np.column_stack([points[:, 0] - disparity[y, x], points[:, 1]])

    def measure(extract):
        scores = [
            pair_scores(*(extract(image, 300) for image in pair.images), *pair.homographies)
            for pair in sequences
        ]
        left, right = (extract(image, 1000) for image in stereo)
        return *mean_cells(scores), correct_matches(left, right, seen_from_the_right)

    rows = ((title, *cells) for title, cells in each_extractor("synthetic", measure))
    yield Table(["Extractor", *SCORES, "Stereo pair"], rows)


def workers():
    """One image of 12 megapixels on two threads, with no budget, by the wall clock."""
    (image,) = views.three_sizes()[-1].images
    jobs = [partial(covaria.extract, image, workers=count) for count in (1, 2)]
    one, two = best_times(*jobs, rounds=4, clock=WALL)
    row = f"{one * 1e3:,.0f}", f"{two * 1e3:,.0f}", f"{one / two:.2f}×"
    yield Table(["One worker, ms", "Two", "Ratio"], [row])


def against_pyhesaff():
    return against("pyhesaff", peers.hesaff.upright_keypoints).cells(few(data.first_views()), 1)


def paths():
    """Each code path of this processor against pyhesaff, at half a megapixel.

    `NUMBA_CPU_NAME` and `NUMBA_CPU_FEATURES` choose the path. On x86-64 the generic one has SSE2
    alone.
    """
    yield Table(["Path", *MEASURES], on_each_path(against_pyhesaff))


def extracting(files, rounds):
    """The pixels, regions and seconds of all the files together, and the peak of memory."""
    covaria.extract(data.path("oxford/graf/img1.png"))
    sizes = [(np.prod(found.image_size), len(found)) for found in map(covaria.extract, files)]
    peak = peak_bytes()
    (seconds,) = best_times(lambda: [len(covaria.extract(file)) for file in files], rounds=rounds)
    return *np.sum(sizes, axis=0), seconds, peak


def large():
    """Time and memory a pixel at 40 megapixels: `extract` with its defaults, from a file.

    The large image is a JPEG tiled with the Oxford photographs, and the small ones are pieces of
    it. Bytes are those beyond the peak of the process that extracts the small ones.
    """
    whole = views.tiled_jpeg(7600, 5300)
    pieces = in_new_process(views.pieces_of, whole)
    *small, small_peak = in_new_process(extracting, pieces, 3)
    *large, large_peak = in_new_process(extracting, [whole], 2)

    def row(files, pixels, regions, seconds):
        each = f"{pixels / files / 1e6:.1f}", f"{regions / files:,.0f}"
        return *each, f"{seconds / pixels * 1e9:.0f}"

    added = (large_peak - small_peak) / large[0]
    rows = [(*row(len(pieces), *small), ""), (*row(1, *large), f"{added:.0f}")]
    yield Table(["Megapixels", "Regions", "ns a pixel", "Bytes a pixel"], rows)


def kernel_jobs(sigma=2.0):
    """A name, a call, how many values it makes or reads, and the multiply-adds of each."""
    scene = covaria.Scene(data.path("oxford/boat/img1.png"))
    grey, taps = scene.grey, 2 * len(gaussian_taps(sigma)) - 1
    source, target = np.pad(grey.ravel(), (0, BLOCK)), np.empty(grey.size + BLOCK, np.float32)
    yield "Blur, σ = 2", partial(blur_flat, source, target, grey.shape, sigma), grey.size, 2 * taps
    harris = partial(Cornerness(sigma, 0.05).write, grey, target)
    yield "Harris's measure, σ = 2", harris, grey.size, 3 + 3 * 2 * taps + 4
    frames = covaria.extract(scene, max_features=256).frames
    sample = partial(sample_patches, scene.scale_space, frames, Sift.patch_size, 3.0)
    patches = sample()
    # The position, the bilinear weights, and the 3 × 3 stencil.
    yield "Patch sampler", sample, patches.size, 4 + 3 + 9
    # The length, the angle, and a share for each of two bins in four cells.
    yield "SIFT's histograms", partial(sift_histograms, patches), patches.size, 2 + 3 + 8


def kernels():
    """How close the image kernels come to the processor's peak rate of multiply-adds.

    The peak is that of a loop that stays in registers. Each kernel is credited only with the
    multiply-adds of its plain formula, and not with its loads, roots or table look-ups.
    """
    floats = np.zeros(64, np.float32)
    rate = words_a_second(floats, floats, floats[0])

    def rows():
        for name, job, values, each in kernel_jobs():
            (seconds,) = best_times(job, rounds=50)
            share = values * each / seconds / rate
            yield name, f"{seconds / values * 1e9:.2f}", each, f"{share:.0%}"
        yield "Peak", "", f"{rate / 1e9:.0f} a nanosecond", ""

    yield Table(["Kernel", "ns a pixel or sample", "Multiply-adds", "Of peak"], rows())


PARTS = [speed, quality, synthetic, workers, paths, large, kernels]
