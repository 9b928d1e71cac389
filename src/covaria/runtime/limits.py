"""The cores and the memory that this process may use: the least that any limit on it allows.

proclimits reads cgroups and Windows job objects. `ulimit`, the affinity mask, and SLURM's
variables, for sites that do not enforce them through cgroups, are added here.
"""

import math
import os
import sys
from collections.abc import Iterator

import proclimits

# A thread's stack and heap, and an image too small to wait for room, with a share of the libraries.
_BYTES_A_THREAD = 300_000_000
_SLURM_MEGABYTE = 2**20

_own_limit: int | None = None


def usable_cores() -> int:
    """Return how many threads this process can keep busy, and has the memory for."""
    budget = proclimits.get_memory_budget()
    memory_limits = [budget and budget.limit, *(limit for limit, _ in _process_limits())]
    bounds = [
        len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count(),
        proclimits.get_cpu_limit(),
        _slurm_cores(),
        *(max(limit // _BYTES_A_THREAD, 1) for limit in memory_limits if limit),
    ]
    return math.ceil(min(filter(None, bounds), default=1))


def free_memory() -> int:
    """Return how many more bytes this process can take now."""
    import psutil

    used = psutil.Process().memory_info()
    bounds = [psutil.virtual_memory().available]
    bounds += [limit - getattr(used, counted, used.rss) for limit, counted in _process_limits()]
    if budget := proclimits.get_memory_budget():
        bounds.append(budget.available)
    return max(min(bounds), 0)


def limit_memory(size: int | None) -> None:
    """Declare a limit in bytes that the system does not know of, such as a Dask worker's."""
    global _own_limit
    _own_limit = size


def _process_limits() -> Iterator[tuple[int, str]]:
    """Each limit in bytes, and psutil's name for the memory that counts against it."""
    if _own_limit:
        yield _own_limit, "rss"
    a_core = _number("SLURM_MEM_PER_CPU")
    if megabytes := _number("SLURM_MEM_PER_NODE") or a_core * (_slurm_cores() or 1):
        yield megabytes * _SLURM_MEGABYTE, "rss"
    if sys.platform != "win32":
        import resource

        kinds = {resource.RLIMIT_AS: "vms", resource.RLIMIT_DATA: "data"}
        for kind, counted in kinds.items():
            soft, _ = resource.getrlimit(kind)
            if soft != resource.RLIM_INFINITY:
                yield soft, counted


def _slurm_cores() -> int:
    return _number("SLURM_CPUS_PER_TASK") or _number("SLURM_CPUS_ON_NODE")


def _number(variable: str) -> int:
    value = os.environ.get(variable, "")
    return int(value) if value.isdecimal() else 0
