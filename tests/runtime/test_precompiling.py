"""Helper processes fill the kernel cache, and nothing depends on them."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import numba
import numpy as np
import psutil
import pytest
from pictures import texture

from covaria import CovariaError, extract, match_images
from covaria.runtime.precompiling import helpers, plans
from covaria.runtime.precompiling.plans import FILE, planned_calls

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="compiles")

JOBS = list(json.loads(FILE.read_bytes())["jobs"])

# No main guard. It reports a miss without compiling, so only a helper can fill the cache.
SCRIPT = """
import sys, threading, pathlib
from covaria.runtime.precompiling import expect, helpers
from covaria.runtime.precompiling.plans import planned_calls

print("started", flush=True)
helpers.usable_cores = lambda: 2
expect(sys.argv[1])
helpers._on_miss(planned_calls(sys.argv[1:2])[0].kernel, pathlib.Path(sys.argv[2]))
"""


@pytest.fixture
def start(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "kernels"))
    monkeypatch.delenv("COVARIA_COMPILE_HELPERS")

    def started(job, rest):
        (tmp_path / "script.py").write_text(SCRIPT + rest)
        program = [sys.executable, tmp_path / "script.py", job, tmp_path]
        return psutil.Popen(program, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)

    return started


def test_the_plans_are_up_to_date():
    script = Path(__file__).parents[2] / "scripts" / "record_kernels.py"
    called = json.loads(subprocess.check_output([sys.executable, script, *JOBS]))
    message = "run scripts/record_kernels.py"
    assert set(map(json.dumps, called)) == set(map(json.dumps, planned_calls(JOBS))), message


def test_a_plan_suits_a_processor_with_other_lanes(monkeypatch):
    def record(lanes):
        return numba.from_dtype(np.dtype([("x", "f4", lanes), ("y", "f4", 3), ("z", "i8")]))

    monkeypatch.setattr(plans, "LANES", 8)
    stored = json.dumps(plans.as_json(record(8)))
    monkeypatch.setattr(plans, "LANES", 16)
    assert plans.as_type(json.loads(stored)) == record(16)


@pytest.mark.parametrize(
    ("job", "expected"),
    [
        (extract, {"extract"}),
        (lambda image: extract(image, "dog"), set()),
        (lambda image: match_images(image, image, "affine"), {"extract", "homography"}),
    ],
)
def test_jobs_say_what_they_will_need(monkeypatch, job, expected):
    monkeypatch.setattr(helpers, "_expected", set())
    job(texture(96, 96))
    assert helpers._expected == expected


def test_a_helper_compiles_what_the_job_then_loads(start):
    rest = """
for thread in set(threading.enumerate()) - {threading.current_thread()}:
    thread.join()
import numpy
from covaria.imaging.warping import warp
print(warp(numpy.array([[0, 2, 4]]), numpy.array([[1, 0, 0.5], [0, 1, 0]]), (3, 1)).tolist())
"""
    printed, _ = start("warp", rest).communicate()
    assert printed == "started\n[[0.0, 1.0, 3.0]]\n"  # and no word of compiling


def test_helpers_end_with_a_parent_that_is_killed(start, tmp_path):
    with start("homography", "threading.Event().wait(60)") as parent:
        while not (children := parent.children()):
            assert parent.poll() is None
            time.sleep(0.02)
        parent.kill()
    (helper,) = children
    with suppress(psutil.NoSuchProcess):
        while helper.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.02)
    assert len([*tmp_path.rglob("*.nbc")]) <= 1


@pytest.mark.parametrize(
    ("cores", "memory", "allowed", "count"),
    [(1, 64e9, "", 0), (4, 64e9, "", 3), (64, 64e9, "", 7), (8, 1.2e9, "", 2), (8, 64e9, "0", 0)],
)
def test_helpers_keep_to_the_limits(monkeypatch, cores, memory, allowed, count):
    monkeypatch.setattr(helpers, "usable_cores", lambda: cores)
    monkeypatch.setattr(helpers, "free_memory", lambda: int(memory))
    monkeypatch.setenv("COVARIA_COMPILE_HELPERS", allowed)
    assert helpers.helper_count() == count


def test_a_program_that_embeds_python_gets_no_helpers(monkeypatch):
    monkeypatch.setattr(helpers, "usable_cores", lambda: 4)
    monkeypatch.setattr(sys, "executable", "/Applications/Blender")
    monkeypatch.setenv("COVARIA_COMPILE_HELPERS", "3")
    assert helpers.helper_count() == 0


def test_a_bad_number_of_helpers_is_named(monkeypatch):
    monkeypatch.setenv("COVARIA_COMPILE_HELPERS", "many")
    with pytest.raises(CovariaError, match="COVARIA_COMPILE_HELPERS must be a whole number"):
        helpers.helper_count()
