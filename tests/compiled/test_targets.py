"""The same kernels on other instruction sets and without the JIT, each in its own process."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose
from pictures import texture

from covaria import extract

AVX2 = "+avx,+avx2,+fma"
VNNI = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": f"{AVX2},+avxvnni"}
VNNI_512 = VNNI | {"NUMBA_CPU_FEATURES": f"{AVX2},+avx512f,+avx512bw,+avx512vl,+avx512vnni"}
NO_JIT = {"NUMBA_DISABLE_JIT": "1"}
on_x86 = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86-64")

MATCHES_EXACTLY = """
from naive_matching import related_sets, slow_match
from covaria import match
a, b = related_sets(0, (37, 23), 70)
assert match(a, b).pairs.tolist() == slow_match(a, b, 0.8) != []
"""


def run(code, environment, *arguments):
    paths = [str(Path(__file__).parents[1]), *sys.path]
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)} | environment
    done = subprocess.run(
        [sys.executable, "-c", code, *arguments], env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done


@pytest.mark.parametrize(
    "target", [NO_JIT, {"NUMBA_CPU_NAME": "generic"}], ids=["plain", "generic"]
)
def test_other_targets_give_the_same_features_and_matches(tmp_path, target):
    code = """
import sys, numpy, covaria, pictures
found = covaria.extract(pictures.texture(48, 56), max_features=4)
numpy.savez(sys.argv[1], frames=found.frames, descriptors=found.descriptors)
"""
    run(code + MATCHES_EXACTLY, target, tmp_path / "found.npz")
    expected, found = extract(texture(48, 56), max_features=4), np.load(tmp_path / "found.npz")
    assert_allclose(found["frames"], expected.frames, atol=0.01)
    assert_allclose(found["descriptors"], expected.descriptors.astype(int), atol=2)


@on_x86
@pytest.mark.parametrize("target", [VNNI, VNNI_512], ids=["256", "512"])
def test_bytes_packed_for_vnni_match_exactly(target):
    check = "from covaria.compiled.dot import BYTES_PER_WORD; assert BYTES_PER_WORD == 4"
    run(check + MATCHES_EXACTLY, target | NO_JIT)


@on_x86
@pytest.mark.parametrize("target", [VNNI, VNNI_512], ids=["256", "512"])
def test_the_dot_product_compiles_to_vnni(target):
    code = """
import numba
from covaria.compiled.dot import add_dots, load_wide
from covaria.compiled.vector import store

@numba.njit("void(i4[::1], i4[::1])")
def step(sums, words):
    store(sums, 0, add_dots(load_wide(sums, 0), load_wide(words, 1), words[0]))
print(*step.inspect_asm().values())
"""
    assert "vpdpbusd" in run(code, target).stdout


def test_kernels_compile_once_and_say_so(tmp_path):
    code = (
        "import numpy; from covaria.imaging.filters import gaussian_blur as b; b(numpy.eye(3), 1)"
    )
    cache = {"NUMBA_CACHE_DIR": str(tmp_path)}
    assert run(code, cache).stderr.count("Compiling kernels") == 1
    assert run(code, cache).stderr == ""


def test_vector_loads_obey_bounds_checking():
    code = """
import numpy, pytest
from covaria.compiled.vector import load, total
from numba import njit

add = njit(lambda array, index: total(load(array, index)))
assert add(numpy.ones(9, "f"), 1) == 8
for index in (-1, 2):
    with pytest.raises(IndexError):
        add(numpy.ones(9, "f"), index)
"""
    run(code, {"NUMBA_BOUNDSCHECK": "1"})
