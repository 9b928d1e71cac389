"""One run's options. They travel in the environment, so that every new process has them."""

import os
from pathlib import Path

ROOT = Path(__file__).parents[1]

_ONE_THREAD = "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "OPENCV_FOR_THREADS_NUM"


class BenchmarkError(Exception):
    """Something is missing. The message says what to do."""


def configure(work, baseline, *, quick, write):
    """Set the environment of the processes that will measure."""
    work = work.absolute() / "quick" if quick else work.absolute()
    work.mkdir(parents=True, exist_ok=True)
    os.environ.update(
        dict.fromkeys(_ONE_THREAD, "1"),
        BENCHMARKS_WORK=str(work),
        BENCHMARKS_BASELINE=str(baseline.absolute() if baseline else ""),
        BENCHMARKS_QUICK="1" if quick else "",
        BENCHMARKS_WRITE="1" if write else "",
        # The commands must do their work in every round, and leave the user's cache alone.
        COVARIA_CACHE="0",
        # Programs keep their compiled bytecode, as they have it after pip install.
        PYTHONDONTWRITEBYTECODE="",
    )
    # These could slow the peers' BLAS.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)


def work_folder():
    """Where generated inputs and saved results lie."""
    return Path(os.environ["BENCHMARKS_WORK"])


def baseline():
    """The environment variables under which a new process runs the older Covaria, or None."""
    if not (source := os.environ["BENCHMARKS_BASELINE"]):
        return None
    if not Path(source, "covaria", "__init__.py").is_file():
        raise BenchmarkError(f"--baseline must be a folder that holds covaria/, not {source}")
    return {"PYTHONPATH": source, "NUMBA_CACHE_DIR": str(work_folder() / "baseline-kernels")}


def is_quick():
    return bool(os.environ["BENCHMARKS_QUICK"])


def is_writing():
    return bool(os.environ["BENCHMARKS_WRITE"])


def sized(full, quick):
    """The first, or with --quick the second."""
    return quick if is_quick() else full


def few(items, count=2):
    """All of them as a list, or with --quick only the first."""
    return list(items)[: sized(None, count)]
