"""Starts helper processes when a job first misses a kernel in the cache.

Numba compiles one function at a time in a process, so threads would not do. The helpers are new
interpreters, which need no guard in the user's script. They only fill the cache, so the job's
results never depend on them, and it compiles whatever they have not begun.
"""

import os
import sys
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import numba

from covaria.compiled.kernel_cache import WATCHERS, claim
from covaria.errors import require
from covaria.runtime.limits import free_memory, usable_cores

_MOST_HELPERS = 7  # With more, a job only waits for its slowest kernel.
_BYTES_A_HELPER = 500_000_000  # twice its peak, to leave the job its share

_expected: set[str] = set()
_handed_out: set[str] = set()


def expect(*jobs: str) -> None:
    """Note that some jobs of plans.json are about to run. It costs nothing once they have."""
    _expected.update(jobs)


def helper_count() -> int:
    """Return how many helpers the cores, the memory and COVARIA_COMPILE_HELPERS allow."""
    allowed = os.environ.get("COVARIA_COMPILE_HELPERS") or str(_MOST_HELPERS)
    require(allowed.isdecimal(), f"COVARIA_COMPILE_HELPERS must be a whole number, not {allowed!r}")
    # In a frozen or embedding program, `sys.executable` would start that program again.
    if getattr(sys, "frozen", False) or not Path(sys.executable or "").name.startswith("python"):
        return 0
    return min(int(allowed), usable_cores() - 1, free_memory() // _BYTES_A_HELPER)


def _on_miss(kernel: str, folder: Path) -> None:
    from covaria.runtime.precompiling.plans import planned_calls

    jobs = list(_expected)
    planned = {call.kernel for call in planned_calls(jobs)}
    if kernel in planned - _handed_out and (count := helper_count()):
        _handed_out.update(planned)
        with suppress(RuntimeError):  # A limit on processes may allow no further thread.
            threading.Thread(target=_run_helpers, args=(jobs, count, folder), daemon=True).start()


def _run_helpers(jobs: list[str], count: int, folder: Path) -> None:
    from subprocess import DEVNULL, PIPE, Popen

    command = [sys.executable, "-P", "-m", "covaria.runtime.precompiling", *jobs]
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, sys.path)),
        "NUMBA_CACHE_DIR": numba.config.CACHE_DIR,
        "OMP_NUM_THREADS": "1",
    }
    # Of many workers that begin one job together, only the first starts helpers.
    with claim(folder / "helpers", wait=0) as is_first, ExitStack() as running, suppress(OSError):
        for _ in range(count * is_first):
            helper = Popen(command, stdin=PIPE, stdout=DEVNULL, stderr=DEVNULL, env=environment)
            running.enter_context(helper)
            running.callback(helper.wait)  # before its pipe closes


WATCHERS.append(_on_miss)
