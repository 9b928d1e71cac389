"""Run a script on each code path that this processor has, with BLAS held to the same set."""

import os
import platform
import subprocess
import sys

from covaria.compiled.dot import HAS_SHORT_SUMS

AVX2 = {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": "+avx2,+fma", "PEER_BLAS": "Haswell"}
GENERIC = {"NUMBA_CPU_NAME": "generic"}
GENERIC |= {"PEER_BLAS": "Nehalem"} if platform.machine() in ("x86_64", "AMD64") else {}
PATHS = {"Host": {}, **({"AVX2": AVX2} if HAS_SHORT_SUMS else {}), "Generic": GENERIC}


def on_each_path(*arguments):
    """Each path's name, and what a Python process with the arguments prints there."""
    for name, variables in PATHS.items():
        command, environment = [sys.executable, *arguments], os.environ | variables
        yield name, subprocess.check_output(command, env=environment, encoding="utf-8").strip()
