"""Run a whole program as a user would, and measure it."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

import timing

# Programs keep their compiled bytecode, as they have it after pip install.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    megabytes: float


def python(*arguments, environment=None):
    """Start Python with the arguments, and wait for it."""
    start, quiet = time.perf_counter(), subprocess.DEVNULL
    with tempfile.TemporaryFile("w+") as errors:
        words = [sys.executable, *map(str, arguments)]
        process = subprocess.Popen(words, stdout=quiet, stderr=errors, env=environment)
        _, process.returncode, usage = os.wait4(process.pid, 0)
        if process.returncode:
            errors.seek(0)
            sys.exit(errors.read())
    return Run(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def covaria(command, *arguments, environment=None):
    """Run a command that takes --out, into a folder that is then removed."""
    with tempfile.TemporaryDirectory() as out:
        return python("-m", "covaria", command, *arguments, "--out", out, environment=environment)


def taxonomy(measure, workers):
    """The main job on the 1,000 photographs."""
    data = timing.data_folder()
    options = ["--measure", measure, "--workers", workers]
    return covaria(
        "taxonomy", data / "caltech101", "--reference", data / "caltech101-reference.csv", *options
    )
