"""Association counts of 150 × 128 bytes an image, against a blocked matrix product.

Each code path that this processor can run gets its own process, with BLAS held to the same set.
"""

import timing  # isort: skip

import sys
import tempfile
from pathlib import Path

import numpy as np
import peak
from code_paths import on_each_path
from gemm import gemm_association_counts
from threadpoolctl import threadpool_info

import covaria
from covaria.compiled.dot import HAS_VNNI, WIDE
from covaria.matching.kernels.matcher import Matcher
from covaria.matching.kernels.packing import pack
from covaria.matching.kernels.ratio_test import not_failing, squared_ratio


def share_of_peak(packed, layout):
    """The multiplications that the kernel needs, over its whole time, against the peak rate."""
    sets, others = np.triu_indices(len(packed.starts) - 1)
    jobs = np.column_stack([packed.starts[sets], packed.starts[sets + 1], others])
    rows, sizes = np.arange(len(packed.values), dtype=np.int32), np.diff(packed.starts)
    (seconds,) = timing.best_times(
        lambda: not_failing(packed, layout, squared_ratio(0.7), rows, jobs)
    )
    words = sizes[sets] @ sizes[others] * layout.words.shape[1]
    rate = peak.words_a_second(layout.terms, layout.query_words, layout.words[0, 0])
    return f"{words / seconds / rate:.0%}"


def row(arrays):
    equal = np.array_equal(covaria.association_counts(arrays), gemm_association_counts(arrays))
    seconds = timing.best_times(
        lambda: covaria.association_counts(arrays),
        lambda: gemm_association_counts(arrays),
        rounds=3,
    )
    ours, theirs = np.array(seconds) * 1e6 / (len(arrays) * (len(arrays) + 1) / 2)
    matcher = Matcher.of(pack(arrays[::3]), squared_ratio(0.7), screened=True)
    return [
        f"{32 * WIDE}-bit, {'with' if HAS_VNNI else 'no'} VNNI",
        threadpool_info()[0].get("architecture"),
        *(f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}×"),
        equal,
        *(share_of_peak(matcher.packed, layout) for layout in (matcher.screen, matcher.exact)),
    ]


def rows():
    paths = sorted(timing.data_folder().glob("caltech101/*/*"))[::5]
    found = (covaria.extract(path, descriptor="sift", max_features=150) for path in paths)
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "descriptors.npz")
        np.savez(saved, *(features.descriptors for features in found))
        yield from on_each_path(__file__, saved)


if __name__ == "__main__":
    if len(sys.argv) > 1:
        print(*row(list(np.load(sys.argv[1]).values())), sep=" | ")
    else:
        timing.print_machine()
        header = ["Path", "Kernel", "BLAS kernel", "Ours, µs a pair", "Product, µs", "Ratio"]
        header += ["Equal counts", "Of peak: coarse search", "Exact search"]
        timing.print_table(header, rows())
