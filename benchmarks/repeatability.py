"""The time to score a pair of images, against a compiled twin of the 2005 raster count."""

import timing  # isort: skip

import math
import tracemalloc
from functools import partial

import numba
import numpy as np

import covaria
from covaria.benchmark import read_sequence
from covaria.benchmark.homographies import map_frames
from covaria.benchmark.protocols.assignment import one_to_one
from covaria.detectors import HessianAffine
from covaria.features import ellipses_from_frames

F = np.float32


@numba.njit
def raster_errors(first, second):
    """Every pair's overlap error as the script counts it: point by point, in single precision."""
    errors = np.ones((len(first), len(second)), np.float32)
    for i in range(len(first)):
        radius = (first[i, 2] * first[i, 4] - first[i, 3] ** 2) ** F(-0.25)
        shrink = (radius / F(30)) ** 2
        one = first[i, 2] * shrink, first[i, 3] * shrink, first[i, 4] * shrink
        for j in range(len(second)):
            dx, dy = second[j, 0] - first[i, 0], second[j, 1] - first[i, 1]
            if dx * dx + dy * dy < 16 * radius * radius:
                two = second[j, 2] * shrink, second[j, 3] * shrink, second[j, 4] * shrink
                errors[i, j] = count_points(one, two, dx, dy)
    return errors


@numba.njit
def count_points(one, two, dx, dy):
    (a, b, c), (d, e, f) = one, two
    wide, high = math.sqrt(c / (a * c - b * b)), math.sqrt(a / (a * c - b * b))
    wider, higher = math.sqrt(f / (d * f - e * e)), math.sqrt(d / (d * f - e * e))
    left, right = np.floor(min(-wide, dx - wider)), np.ceil(max(wide, dx + wider))
    top, bottom = np.floor(min(-high, dy - higher)), np.ceil(max(high, dy + higher))
    step = min(right - left, bottom - top) / F(50)
    shared = union = 0
    x = left
    while x <= right:
        y = top
        while y <= bottom:
            u, v = x - dx, y - dy
            in_one = a * x * x + F(2) * b * x * y + c * y * y < 1
            in_two = d * u * u + F(2) * e * u * v + f * v * v < 1
            shared += in_one & in_two
            union += in_one | in_two
            y += step
        x += step
    return 1 - shared / union


def against_the_raster(name, image, count=3000):
    sequence = read_sequence(timing.data_folder() / "oxford" / name)
    homography, detector = sequence.homographies[image - 2], HessianAffine(threshold=0)
    a, b = (
        covaria.detect(sequence.images[k], detector, max_features=count) for k in (0, image - 1)
    )
    result = covaria.repeatability(a, b, homography, "oxford")
    first = a.ellipses[result.common[0]].astype(F)
    mapped = map_frames(b.frames[result.common[1]], np.linalg.inv(homography))
    twin = partial(raster_errors, first, ellipses_from_frames(mapped).astype(F))
    errors = twin()
    correspondences = len(one_to_one(np.argwhere(errors < 0.4), errors[errors < 0.4]))
    ours = [partial(covaria.repeatability, a, b, homography, p) for p in ("oxford", "default")]
    oxford, default, baseline = timing.best_times(*ours, twin)
    return [
        f"{name} 1→{image}, {len(a)} and {len(b)}",
        f"{result.correspondences} / {correspondences}",
        *(f"{1000 * seconds:.1f}" for seconds in (oxford, default, baseline)),
        f"{baseline / oxford:.0f}× / {baseline / default:.0f}×",
    ]


def random_views(count, side):
    """Ellipses of mixed sizes, seven in ten of which are found again with some noise."""
    random = np.random.default_rng(0)
    shapes = np.eye(2) + random.uniform(-0.4, 0.4, (count, 2, 2))
    shapes *= 4 * np.exp(random.exponential(0.5, (count, 1, 1)).clip(0, 3))
    first = np.dstack([shapes, random.uniform(0, side, (count, 2))])
    second = first.copy()
    second[:, :, :2] @= np.eye(2) + random.uniform(-0.12, 0.12, (count, 2, 2))
    second[:, :, 2] += random.normal(0, 1, (count, 2))
    lost = random.random(count) < 0.3
    second[lost, :, 2] = random.uniform(0, side, (lost.sum(), 2))
    return [covaria.Features(frames, np.zeros(count), (side, side)) for frames in (first, second)]


def growth(count, side):
    row = [f"{count:,}", f"{side} × {side}"]
    for protocol in ("oxford", "default"):
        job = partial(covaria.repeatability, *random_views(count, side), np.eye(3), protocol)
        (seconds,) = timing.best_times(job)
        tracemalloc.start()
        job()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        row += [f"{1000 * seconds:.1f}", f"{1e6 * seconds / count:.1f}", f"{peak / count:.0f}"]
    return row


if __name__ == "__main__":
    timing.print_machine()
    header = ["Pair, regions", "Correspondences: ours / twin", "oxford, ms", "default, ms"]
    pairs = [("graf", 2), ("graf", 4), ("wall", 2), ("trees", 3), ("ubc", 2), ("bark", 2)]
    timing.print_table(
        [*header, "Raster twin, ms", "Ratio"],
        (against_the_raster(*pair) for pair in pairs),
    )
    costs = ["µs a region", "Bytes a region"]
    sizes = [(3000, 720), (10_000, 1315), (30_000, 2277), (10_000, 720), (30_000, 720)]
    timing.print_table(
        ["Regions", "Image", "oxford, ms", *costs, "default, ms", *costs],
        (growth(*size) for size in sizes),
    )
