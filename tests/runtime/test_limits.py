import os
import subprocess
import sys
from types import SimpleNamespace

import proclimits
import psutil
import pytest

from covaria.runtime import limits

GIGABYTE = 2**30


@pytest.fixture
def large_machine(monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=2**40))
    monkeypatch.setattr(proclimits, "get_cpu_limit", lambda: None)
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: None)
    for name in [name for name in os.environ if name.startswith("SLURM_")]:
        monkeypatch.delenv(name)
    assert (limits.usable_cores(), limits.free_memory()) == (64, 2**40)


def test_a_containers_limits_hold(large_machine, monkeypatch):
    monkeypatch.setattr(proclimits, "get_cpu_limit", lambda: 4.5)
    assert limits.usable_cores() == 5
    budget = SimpleNamespace(limit=GIGABYTE, available=GIGABYTE // 2)
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: budget)
    assert (limits.usable_cores(), limits.free_memory()) == (3, GIGABYTE // 2)


@pytest.mark.parametrize("memory", [("SLURM_MEM_PER_NODE", "16384"), ("SLURM_MEM_PER_CPU", "4096")])
def test_slurms_limits_hold(large_machine, monkeypatch, memory):
    monkeypatch.setenv("SLURM_CPUS_ON_NODE", "8")
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "4")
    monkeypatch.setenv(*memory)
    assert limits.usable_cores() == 4
    used = psutil.Process().memory_info().rss
    assert limits.free_memory() == pytest.approx(16 * GIGABYTE - used, abs=2**26)


@pytest.mark.skipif(sys.platform != "linux", reason="needs limits that are enforced")
@pytest.mark.parametrize("kind", ["RLIMIT_AS", "RLIMIT_DATA"])
def test_two_tasks_fit_under_a_ulimit_that_has_room_for_one(kind):
    program = f"""
import mmap, resource, time
from covaria.runtime.memory import room_for
from covaria.runtime.tasks import map_tasks

def work(size):
    with room_for(size), mmap.mmap(-1, size, mmap.MAP_PRIVATE):
        time.sleep(0.1)

resource.setrlimit(resource.{kind}, (1_000_000_000,) * 2)
list(map_tasks(work, [550_000_000] * 2, workers=2))
"""
    subprocess.run([sys.executable, "-c", program], check=True)
