"""The descriptors.

[Mikolajczyk's comparisons](mikolajczyk.md#descriptors) have how well each one matches.
"""

from functools import partial

import numpy as np

import covaria
from benchmarks import peers
from benchmarks.inputs import data
from benchmarks.settings import sized
from benchmarks.tables import Table
from benchmarks.timing import best_times
from covaria.benchmark import evaluate
from covaria.descriptors import DifferentialInvariants, Reduced, SteerableFilters
from covaria.descriptors.registry import DESCRIPTORS
from covaria.extraction.resolver import as_descriptor


def every_descriptor():
    shorter = SteerableFilters(length=13), DifferentialInvariants(length=8)
    return [*map(as_descriptor, DESCRIPTORS), *shorter]


def speed():
    """Each descriptor on 3,000 regions of wall and of ubc, and on patches of your own."""
    scenes = [covaria.Scene(image) for image in data.first_views(["wall", "ubc"])]
    regions = [covaria.detect(scene, max_features=3000) for scene in scenes]
    methods, count = every_descriptor(), sum(map(len, regions))
    patches = np.array(
        [scenes[0].grey[k % 500 :, k // 5 :][:65, :65] for k in range(sized(2000, 10))]
    )

    def describe(method):
        return [covaria.describe(*each, method) for each in zip(scenes, regions, strict=True)]

    times = best_times(*(partial(describe, method) for method in methods), rounds=7)
    own = best_times(*(partial(covaria.describe_patches, patches, m) for m in methods), rounds=3)
    rows = (
        (
            method.name,
            f"{seconds / count * 1e6:.1f}",
            f"{seconds / times[0]:.2f}",
            f"{own_seconds / len(patches) * 1e6:.0f}",
        )
        for method, seconds, own_seconds in zip(methods, times, own, strict=True)
    )
    yield Table(["Descriptor", "µs a region", "× SIFT", "µs for your own 65 × 65 patch"], rows)


def dsp():
    """DSP-SIFT against COLMAP's, on COLMAP's regions of ubc.

    COLMAP cannot describe given regions, so its time is only what its nine further sizes add.
    """
    (image,) = data.first_views(["ubc"])
    affine = peers.colmap.AFFINE
    regions = peers.colmap.features(image, domain_size_pooling=True, **affine)
    jobs = [
        partial(covaria.describe, covaria.Scene(image), regions, "dsp-sift"),
        partial(peers.colmap.extract, image, domain_size_pooling=True, **affine),
        partial(peers.colmap.extract, image, **affine),
    ]
    own, pooled, plain = np.array(best_times(*jobs, rounds=3)) / len(regions) * 1e6
    row = len(regions), f"{own:.1f}", f"{pooled - plain:.0f}", f"{(pooled - plain) / own:.1f}×"
    yield Table(["Regions", "Ours, µs each", "COLMAP", "Ratio"], [row])


def lengths():
    """`Reduced` descriptors of each length, with the default detector.

    A figure is the average precision of nearest-neighbour matches for images 1→4 of the eight
    Oxford sequences, at 1,000 regions.
    """
    names, reduced, whole = ("sift", "gloh"), (8, 16, 32, 64, 128), 272
    methods = {f"{name} {length}": Reduced(name, length) for name in names for length in reduced}
    methods[f"gloh {whole}"] = "gloh(projection=None)"
    pairs = [data.with_images(sequence, 4) for sequence in data.sequences()]
    results = evaluate(pairs, "hessian-affine", methods, evaluations=["recall"])

    def cell(label):
        if label not in methods:
            return "–"
        return f"{results.mean('average_precision_nearest', descriptor=label):.3f}"

    rows = ((f"`{name}`", *(cell(f"{name} {n}") for n in (*reduced, whole))) for name in names)
    yield Table(["Length", *reduced, whole], rows)


PARTS = [speed, dsp, lengths]
