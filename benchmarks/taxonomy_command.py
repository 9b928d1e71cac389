"""`covaria taxonomy --measure associations` against a script of pyhesaff and NumPy.

Takes about five minutes. The peer only sums the counts: it writes no statistics and no report.
"""

import timing  # isort: skip

import sys
import tempfile
import time
from functools import partial

import commands
import numpy as np


def peer():
    import cv2
    import pyhesaff
    from gemm import gemm_association_counts

    paths = sorted(timing.data_folder().glob("caltech101/*/*.jpg"))
    images = (cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in paths)
    # pyhesaff has no budget and gives no responses, so its first 150 regions are kept.
    counts = gemm_association_counts([pyhesaff.detect_feats_in_image(i)[1][:150] for i in images])
    members = np.eye(50)[np.unique([path.parent for path in paths], return_inverse=True)[1]]
    print(members.T @ counts @ members)


def stages(workers):
    """The seconds of each stage, and the resulting matrix."""
    import covaria

    started, seconds = {}, {}

    def clock(stage, done, total):
        seconds[stage] = time.perf_counter() - started.setdefault(stage, time.perf_counter())

    folder = timing.data_folder() / "caltech101"
    result = covaria.class_similarity(folder, "associations", workers=workers, progress=clock)
    return seconds, result.matrix


def rows():
    commands.covaria("demo", "--measure", "associations")  # fills the kernel cache
    ours, theirs = commands.taxonomy("associations", 1), commands.python(__file__, "peer")
    seconds = f"{ours.cpu_seconds:.1f} s", f"{theirs.cpu_seconds:.1f} s"
    yield "Whole command, one core", *seconds, f"{theirs.cpu_seconds / ours.cpu_seconds:.1f}×"
    both = commands.taxonomy("associations", 2)
    yield "Peak memory, two workers", f"{both.megabytes:.0f} MB", "", ""
    runs = [[stages(workers) for workers in (1, 2)] for _ in range(3)]
    assert all(np.array_equal(first, second) for (_, first), (_, second) in runs)
    for stage in runs[0][0][0]:
        yield two_worker_row(stage, *(min(run[side][0][stage] for run in runs) for side in (0, 1)))
    jobs = [partial(extract_oxford, workers) for workers in (1, 2)]
    yield two_worker_row(
        "Extracting the 48 Oxford images",
        *timing.best_times(*jobs, rounds=3, clock=time.perf_counter),
    )


def extract_oxford(workers):
    import covaria

    with tempfile.TemporaryDirectory() as out:
        covaria.extract_files(timing.data_folder() / "oxford", out, workers=workers)


def two_worker_row(work, one, two):
    return (
        f"{work}, two workers against one",
        f"{two:.1f} s",
        f"{one:.1f} s",
        f"{one / two:.2f}×",
    )


if __name__ == "__main__":
    if sys.argv[1:] == ["peer"]:
        peer()
    else:
        timing.print_machine()
        timing.print_table(["Work", "Ours", "Peer", "Ratio"], rows())
