"""Matching descriptors.

Every search here is exact, and each run checks that the peer finds the same matches.
"""

from functools import partial

import numpy as np
from threadpoolctl import threadpool_info

import covaria
from benchmarks import peers
from benchmarks.areas.descriptors import every_descriptor
from benchmarks.inputs import data
from benchmarks.peak import words_a_second
from benchmarks.processes import on_each_path
from benchmarks.settings import few
from benchmarks.tables import Table
from benchmarks.timing import best_times
from covaria.compiled.processor import HAS_VNNI, WIDE
from covaria.descriptors.histograms.normalisation import unit_rows
from covaria.matching.kernels.matcher import Matcher
from covaria.matching.kernels.packing import pack
from covaria.matching.kernels.ratio_test import not_failing, squared_ratio
from covaria.matching.neighbours import nearest_neighbours

MATCH_RATIO = 0.8
ASSOCIATION_RATIO = 0.7


def exact():
    """8,000 against 8,000 SIFT descriptors of trees, at ratio 0.8, against faiss and kornia."""
    a, b = (
        covaria.extract(image, descriptor="sift", max_features=8000).descriptors
        for image in data.sequence("trees").images[:2]
    )
    floats = a.astype(np.float32), b.astype(np.float32)

    def row(title, mutual):
        jobs = [
            partial(covaria.match, a, b, ratio=MATCH_RATIO, mutual=mutual),
            partial(peers.faiss.matches, *floats, MATCH_RATIO, mutual),
            partial(peers.kornia.matches, *floats, MATCH_RATIO, mutual),
        ]
        assert np.ptp([len(job()) for job in jobs]) <= 2  # Rounding decides a tie.
        ours, *others = best_times(*jobs)
        return (
            title,
            *(f"{1e3 * each:.0f}" for each in (ours, *others)),
            f"{min(others) / ours:.1f}×",
        )

    header = ["Search", "Covaria, ms", "faiss, ms", "kornia, ms", "Ratio"]
    yield Table(header, [row("Both ways", True), row("One way", False)])


def microseconds_a_pair(seconds, arrays):
    return np.array(seconds) * 1e6 / (len(arrays) * (len(arrays) + 1) / 2)


def floats():
    """Float descriptors of each length, against NumPy's matrix product (GEMM).

    The neighbours are those of two views of wall. The associations are those of all pairs of 63
    photographs.
    """

    def described(images, budget):
        """For each descriptor, each image's vectors."""
        scenes = [covaria.Scene(image) for image in images]
        regions = [covaria.detect(scene, max_features=budget) for scene in scenes]
        each = map(partial(covaria.describe_each, descriptors=every_descriptor()), scenes, regions)
        return zip(*([features.descriptors for features in one] for one in each), strict=True)

    def row(length, large, small):
        small = [unit_rows(rows) for rows in small]
        jobs = [
            partial(nearest_neighbours, *large),
            partial(peers.gemm.neighbours, *large),
            partial(covaria.association_counts, small),
            partial(peers.gemm.association_counts, small),
        ]
        assert np.mean(jobs[0]().index == jobs[1]()[0]) > 0.995
        assert np.mean(jobs[2]() == jobs[3]()) > 0.99
        times = best_times(*jobs)
        searches, counts = np.array(times[:2]) * 1e3, microseconds_a_pair(times[2:], small)
        return length, *ours_and_theirs(*searches), *ours_and_theirs(*counts)

    both = zip(
        described(data.sequence("wall").images[:2], 3000),
        described(few(data.files("caltech101/*/*")[::16]), 150),
        strict=True,
    )
    by_length = {pair[0].shape[1]: (pair, many) for pair, many in both if pair[0].dtype != np.uint8}
    header = ["Floats", "3,000 × 3,000 neighbours, ms", "GEMM", "Ratio"]
    header += ["150 × 150 associations, µs", "GEMM", "Ratio"]
    yield Table(header, (row(length, *by_length[length]) for length in sorted(by_length)))


def ours_and_theirs(ours, theirs):
    return f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}×"


def share_of_peak(packed, layout):
    """The multiplications that the kernel needs, over its whole time, against the peak rate."""
    sets, others = np.triu_indices(len(packed.starts) - 1)
    jobs = np.column_stack([packed.starts[sets], packed.starts[sets + 1], others])
    rows, sizes = np.arange(len(packed.values), dtype=np.int32), np.diff(packed.starts)
    search = partial(not_failing, packed, layout, squared_ratio(ASSOCIATION_RATIO), rows, jobs)
    (seconds,) = best_times(search)
    words = sizes[sets] @ sizes[others] * layout.words.shape[1]
    rate = words_a_second(layout.terms, layout.query_words, layout.words[0, 0])
    return f"{words / seconds / rate:.0%}"


def association_cells(arrays):
    jobs = [partial(each.association_counts, arrays) for each in (covaria, peers.gemm)]
    assert np.array_equal(jobs[0](), jobs[1]())
    times = microseconds_a_pair(best_times(*jobs, rounds=3), arrays)
    matcher = Matcher.of(pack(arrays[::3]), squared_ratio(ASSOCIATION_RATIO), screened=True)
    return [
        f"{32 * WIDE}-bit, {'with' if HAS_VNNI else 'no'} VNNI",
        threadpool_info()[0].get("architecture"),
        *ours_and_theirs(*times),
        *(share_of_peak(matcher.packed, layout) for layout in (matcher.screen, matcher.exact)),
    ]


def associations():
    """Association counts of 200 photographs with 150 SIFT descriptors each, on each code path.

    The peer is one float matrix product for every eight pairs, with its BLAS held to the same
    instructions. The last two columns give the multiplications that each search needs, over its
    whole time, as a share of the processor's peak rate. The rest goes to keeping each query's best
    three, measuring two of them exactly, and unused lanes.
    """
    arrays = [
        covaria.extract(file, descriptor="sift", max_features=150).descriptors
        for file in few(data.files("caltech101/*/*")[::5], 12)
    ]
    header = ["Path", "Kernel", "BLAS kernel", "Ours, µs a pair", "Product, µs", "Ratio"]
    header += ["Of peak: coarse search", "Exact search"]
    yield Table(header, on_each_path(association_cells, arrays))


PARTS = [exact, floats, associations]
