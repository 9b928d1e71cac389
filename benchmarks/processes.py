"""Functions and whole programs in new processes, with their own memory and environment."""

import multiprocessing
import os
import platform
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import NamedTuple

from benchmarks.settings import ROOT, BenchmarkError
from benchmarks.timing import WALL


class Run(NamedTuple):
    wall_seconds: float
    cpu_seconds: float
    megabytes: float


def new_process(**variables):
    """An executor of one process, which has these environment variables before it loads NumPy."""
    return ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _enter, (variables,))


def _enter(variables):
    os.environ.update(variables)
    if "PYTHONPATH" in variables:
        sys.path.insert(0, variables["PYTHONPATH"])


def in_new_process(function, *arguments, **variables):
    with new_process(**variables) as process:
        return process.submit(function, *arguments).result()


def on_each_path(function, *arguments):
    """Each of this processor's code paths, and the function's result there.

    The peers' BLAS is held to the same instructions.
    """
    from covaria.compiled.processor import HAS_AVX512

    paths = {"Host": {}}
    if HAS_AVX512:
        paths["AVX2"] = {
            "NUMBA_CPU_NAME": "x86-64-v3",
            "NUMBA_CPU_FEATURES": "+avx2,+fma",
            "OPENBLAS_CORETYPE": "Haswell",
        }
    paths["Generic"] = {"NUMBA_CPU_NAME": "generic"}
    if platform.machine() == "x86_64":
        paths["Generic"]["OPENBLAS_CORETYPE"] = "Nehalem"
    for name, variables in paths.items():
        yield name, *in_new_process(function, *arguments, **variables)


def peak_bytes():
    """This process's peak memory. getrusage's would start from the peak of its parent."""
    status = Path("/proc/self/status").read_text()
    return 1024 * int(status.split("VmHWM:")[1].split()[0])


def program(module, *arguments, one_core=False, **variables):
    """Run `python -m MODULE` as a user would, and measure it."""
    words = [sys.executable, "-m", module, *map(str, arguments)]
    if one_core:
        words = ["taskset", "--cpu-list", str(max(os.sched_getaffinity(0))), *words]
    with tempfile.TemporaryFile("w+") as errors:
        start = WALL()
        process = subprocess.Popen(
            words, stdout=subprocess.DEVNULL, stderr=errors, cwd=ROOT, env=os.environ | variables
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            errors.seek(0)
            raise BenchmarkError(f"{' '.join(words)} failed:\n{errors.read()}")
    return Run(WALL() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def command(*arguments, **options):
    """Run one of Covaria's commands, with a folder for --out that is then removed."""
    with tempfile.TemporaryDirectory() as folder:
        return program("covaria", *arguments, "--out", Path(folder, "out"), **options)
