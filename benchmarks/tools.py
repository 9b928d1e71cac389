"""`covaria extract`'s overhead and start-up, matching against its peers, and graf's pairs."""

import timing  # isort: skip

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from unittest import mock

import faiss
import kornia.feature
import numpy as np
import torch

import covaria
from covaria.batch import extraction
from covaria.benchmark.homographies import map_points, points_inside, read_homography

DATA = timing.data_folder()
GRAF = DATA / "oxford" / "graf"
ONE_KERNEL = """
import numba, numpy

@numba.njit(cache=True)
def total(values):
    result = 0.0
    for value in values:
        result += value
    return result

total(numpy.ones(8))
"""


def overhead(folder, format):
    """The share of one run's processor time that is neither decoding nor extraction."""
    inside = []

    def timed(function):
        def run(*arguments, **options):
            start = time.process_time()
            result = function(*arguments, **options)
            inside.append(time.process_time() - start)
            return result

        return run

    names = ["_decode", "_extract"]
    wrapped = {name: timed(getattr(extraction, name)) for name in names}
    with tempfile.TemporaryDirectory() as out, mock.patch.multiple(extraction, **wrapped):
        start = time.process_time()
        count = len(covaria.extract_files(folder, Path(out, "features"), format).regions)
        total = time.process_time() - start
    return f"{count:,} in {total:.1f} s", f"{1 - sum(inside) / total:.1%}"


def overhead_rows():
    for format in ("npz", "colmap", "hloc"):
        overhead(GRAF / "img1.png", format)  # Loads the kernels and the format's library.
        for folder in ("oxford", "caltech101"):
            yield format, folder, *overhead(DATA / folder, format)


def start_up_row():
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "kernel.py").write_text(ONE_KERNEL)
        extract = ["-m", "covaria", "extract", GRAF / "img1.png", "--out", Path(folder, "a.npz")]
        # Both get compiled bytecode, as after pip install.
        bytecode = {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": folder}
        run = partial(subprocess.run, check=True, capture_output=True, env=os.environ | bytecode)
        jobs = [
            partial(run, [sys.executable, *words])
            for words in (extract, [Path(folder, "kernel.py")])
        ]
        ours, floor = timing.best_times(*jobs, rounds=8, clock=time.perf_counter)
    return f"{ours:.2f} s", f"{floor:.2f} s", f"{ours / floor:.2f}"


def faiss_matches(a, b, mutual):
    def passing(queries, candidates):
        squares, nearest = faiss.knn(queries, candidates, 2)
        return np.where(squares[:, 0] <= 0.8**2 * squares[:, 1], nearest[:, 0], -1)

    partners = passing(a, b)
    rows = np.flatnonzero(partners >= 0)
    # As in Covaria, only the partners of passing rows are searched the other way.
    return rows[passing(b[partners[rows]], a) == rows] if mutual else rows


def matching_rows():
    paths = (DATA / "oxford" / "trees" / name for name in ("img1.png", "img2.png"))
    a, b = (
        covaria.extract(path, descriptor="sift", max_features=8000).descriptors for path in paths
    )
    assert len(a) == len(b) == 8000
    floats = a.astype(np.float32), b.astype(np.float32)
    for mutual, with_kornia in [
        (True, kornia.feature.match_smnn),
        (False, kornia.feature.match_snn),
    ]:
        jobs = [
            partial(covaria.match, a, b, mutual=mutual),
            partial(faiss_matches, *floats, mutual),
            partial(with_kornia, *map(torch.from_numpy, floats), 0.8),
        ]
        assert abs(len(jobs[0]()) - len(jobs[1]())) <= 2
        ours, *peers = timing.best_times(*jobs)
        times = (f"{1000 * seconds:.0f} ms" for seconds in (ours, *peers))
        yield "mutual" if mutual else "one way", *times, f"{min(peers) / ours:.1f}×"


def registration_rows():
    grid = np.mgrid[:800:4, :640:4].reshape(2, -1).T.astype(float)
    for view in range(2, 7):
        found = covaria.match_images(GRAF / "img1.png", GRAF / f"img{view}.png")
        truth = map_points(grid, read_homography(GRAF / f"H1to{view}p"))
        errors = np.hypot(*(map_points(grid, found.matrix) - truth).T)
        error = errors[points_inside(truth, found.b.image_size)].mean()
        yield f"{10 * view}°", len(found.matches), f"{error:.1f} px"


if __name__ == "__main__":
    torch.set_num_threads(1)
    timing.print_machine()
    header = ["Format", "Folder", "Images", "Outside decoding and extraction"]
    timing.print_table(header, overhead_rows())
    header = ["covaria extract, one 800 × 640 image", "Numba and one kernel", "Ratio"]
    timing.print_table(header, [start_up_row()])
    header = ["8,000 × 8,000 SIFT, ratio 0.8", "Covaria", "faiss", "kornia", "Ratio"]
    timing.print_table(header, matching_rows())
    timing.print_table(["graf", "Verified matches", "Mean error"], registration_rows())
