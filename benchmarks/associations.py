"""Association counts of 150 × 128 bytes an image, against a blocked matrix product."""

import timing  # isort: skip

import numpy as np
from gemm import gemm_association_counts
from threadpoolctl import threadpool_info

import covaria
from covaria.compiled.dot import BYTES_PER_WORD, WIDE

if __name__ == "__main__":
    paths = sorted(timing.data_folder().glob("caltech101/*/*"))[::5]
    arrays = [
        covaria.extract(path, descriptor="sift", max_features=150).descriptors for path in paths
    ]
    equal = np.array_equal(covaria.association_counts(arrays), gemm_association_counts(arrays))
    seconds = timing.best_times(
        lambda: covaria.association_counts(arrays),
        lambda: gemm_association_counts(arrays),
        rounds=3,
    )
    ours, theirs = np.array(seconds) * 1e6 / (len(arrays) * (len(arrays) + 1) / 2)
    path = f"{32 * WIDE}-bit, {'with' if BYTES_PER_WORD == 4 else 'no'} VNNI"
    blas = threadpool_info()[0].get("architecture")
    timing.print_machine()
    timing.print_table(
        ["Kernel", "BLAS kernel", "Ours, µs a pair", "Product, µs", "Ratio", "Equal counts"],
        [[path, blas, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}×", equal]],
    )
