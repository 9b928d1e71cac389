"""What the benchmark scripts share: the data folder, fair timing, and their tables.

Import this before NumPy, so that every library is held to one thread.
"""

import itertools
import os
import platform
import sys
import time
from pathlib import Path

for _variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[_variable] = "1"
# The commands must do their work in every round, and leave the user's cache alone.
os.environ["COVARIA_CACHE"] = "0"
os.environ["OPENCV_FOR_THREADS_NUM"] = "1"
# Naming an older core would slow the peers' BLAS, so only a script that means to can do it.
os.environ.pop("OPENBLAS_CORETYPE", None)
if "PEER_BLAS" in os.environ:
    os.environ["OPENBLAS_CORETYPE"] = os.environ["PEER_BLAS"]
os.environ.pop("OPENBLAS_L2_SIZE", None)


def data_folder():
    """The folder that COVARIA_DATA names."""
    if not os.environ.get("COVARIA_DATA"):
        sys.exit("Set COVARIA_DATA to the folder that holds oxford/ and caltech101/.")
    return Path(os.environ["COVARIA_DATA"])


def grey_images(pattern):
    """The data folder's images that fit a pattern, as bytes."""
    import cv2

    return [
        cv2.imread(str(path), cv2.IMREAD_GRAYSCALE) for path in sorted(data_folder().glob(pattern))
    ]


def best_times(*jobs, rounds=5, clock=time.process_time):
    """The least seconds of each job. They take turns, so that noise meets them all alike."""
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for index, job in enumerate(jobs):
            start = clock()
            job()
            best[index] = min(best[index], clock() - start)
    return best


def markdown_lines(header, rows):
    for row in itertools.chain([header, ["---"] * len(header)], rows):
        yield "| " + " | ".join(map(str, row)) + " |"


def print_table(header, rows):
    """Print a Markdown table, each row as soon as it is known."""
    print()
    for line in markdown_lines(header, rows):
        print(line, flush=True)


def print_machine():
    from llvmlite import binding

    processor = f"{platform.machine()} {binding.get_host_cpu_name()}, {os.cpu_count()} cores"
    print(f"{processor}, Python {platform.python_version()}")
