"""A kernel is compiled again when, and only when, its stored code cannot be used."""

import runpy
import subprocess
import sys
import threading
from collections import namedtuple

import numba
import numpy as np
import pytest

from covaria.compiled import kernel_cache
from covaria.compiled.digest import kernel_digest
from covaria.imaging.filters import gaussian_blur

pytestmark = pytest.mark.skipif(numba.config.DISABLE_JIT, reason="compiles")

SOURCE = '''
import numpy as np
from covaria.compiled.jit import inline, kernel

STEP, TABLE, UNUSED = 2, np.array([10, 20]), 5

@inline
def stepped(x, times=1):
    """Some words."""
    return x + STEP * times

@kernel
def entry(x):
    return stepped(x) + TABLE[1]
'''


@pytest.fixture
def load(tmp_path, monkeypatch):
    """Gives the kernel as a new process would find it, with its cache below `tmp_path`."""
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path / "kernels"))

    def entry(source=SOURCE):
        (tmp_path / "example.py").write_text(source)
        return runpy.run_path(str(tmp_path / "example.py"), run_name=__name__)["entry"]

    return entry


def compiles(entry, expected=23):
    assert entry(1) == expected
    return not entry.stats.cache_hits


def test_comments_and_other_code_do_not_matter(load):
    assert compiles(load())
    edited = SOURCE.replace("Some words", "Other\nwords").replace(", 5", ", 6  # a comment")
    assert not compiles(load(edited))


@pytest.mark.parametrize(
    ("old", "new", "result"),
    [("= 2,", "= 3,", 24), ("20]", "30]", 33), ("x + STEP", "x - STEP", 19), ("s=1", "s=2", 25)],
)
def test_what_a_kernel_reaches_does_matter(load, old, new, result):
    assert compiles(load())
    assert compiles(load(SOURCE.replace(old, new)), result)


def test_the_order_of_an_arguments_fields_matters(load):
    pairs = namedtuple("Pair", "a b")(1, 2), namedtuple("Pair", "b a")(1, 2)
    assert len({kernel_digest(load().py_func, [numba.typeof(pair)]) for pair in pairs}) == 2


@pytest.mark.parametrize("damage", ["empty", "cut", "one bit"])
def test_a_damaged_file_is_made_again(load, tmp_path, damage):
    assert compiles(load())
    (path,) = tmp_path.rglob("*.nbc")
    content = np.frombuffer(path.read_bytes(), np.uint8).copy()
    content[len(content) // 2] ^= damage == "one bit"
    path.write_bytes(content[: {"empty": 0, "cut": len(content) // 2}.get(damage)])
    assert compiles(load())
    assert not compiles(load())


@pytest.mark.skipif(sys.platform == "win32", reason="needs a limit on the size of files")
def test_a_full_disk_costs_only_time(load, tmp_path):
    import resource

    entry, limits = load(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        result = entry(1)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert result == 23
    assert not [*tmp_path.rglob("*.nbc"), *tmp_path.rglob("*.tmp")]
    assert compiles(load())


def test_a_kernel_runs_where_no_folder_is_writable(load, tmp_path, monkeypatch):
    (tmp_path / "kernels").touch()
    (tmp_path / "__pycache__").touch()
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "kernels"))
    assert compiles(load())


def test_a_loaded_kernel_can_be_called_by_another(load):
    assert compiles(load())
    entry = load()
    assert not compiles(entry)
    assert numba.njit(lambda x: entry(x) + 1)(1) == 24


def test_each_set_of_argument_types_has_its_own_file(load, tmp_path):
    entry = load()
    assert (entry(1), entry(0.5)) == (23, 22.5)
    entry = load()
    assert (entry(0.5), entry(1)) == (22.5, 23)
    assert len(entry.stats.cache_hits) == len([*tmp_path.rglob("*.nbc")]) == 2


@pytest.fixture
def removed(load, tmp_path):
    """Where the kernel's file belongs, and the content that has been taken from there."""
    assert compiles(load())
    (path,) = tmp_path.rglob("*.nbc")
    content = path.read_bytes()
    path.unlink()
    return path, content


def test_a_kernel_that_another_is_compiling_is_awaited(load, removed, monkeypatch):
    path, content = removed
    is_claimed, is_missed = threading.Event(), threading.Event()
    monkeypatch.setattr(kernel_cache, "WATCHERS", [lambda *_: is_missed.set()])

    def other():
        with kernel_cache.claim(path, wait=0):
            is_claimed.set()
            is_missed.wait()
            threading.Event().wait(0.2)
            path.write_bytes(content)

    threading.Thread(target=other, daemon=True).start()
    is_claimed.wait()
    assert not compiles(load())


def test_a_lock_that_is_never_released_costs_only_time(load, removed, monkeypatch):
    monkeypatch.setattr(kernel_cache, "_LONGEST_WAIT", 0.05)
    with kernel_cache.claim(removed[0], wait=0) as is_claimed:
        assert is_claimed
        assert compiles(load())


def test_loading_a_kernel_imports_no_compiler():
    code = """
import sys, numpy
from covaria.imaging.filters import gaussian_blur
assert gaussian_blur(numpy.eye(3), 1).all()
print(*sys.modules)
"""
    gaussian_blur(np.eye(3), 1)
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numba.np.arraymath", "scipy.linalg", "filelock"} & set(modules)
