"""The same kernels on other instruction sets and without the JIT, each in its own process."""

import os
import platform
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import small_results
from llvmlite.binding import llvm_version_info
from numpy.testing import assert_allclose
from pictures import texture

from covaria import extract
from covaria.compiled.vector import LANES

AVX2 = "+avx,+avx2,+fma"
VNNI = {"NUMBA_CPU_NAME": "x86-64", "NUMBA_CPU_FEATURES": f"{AVX2},+avxvnni"}
VNNI_512 = {
    "NUMBA_CPU_NAME": "cascadelake",  # where LLVM would rather use 256 bits
    "NUMBA_CPU_FEATURES": f"{AVX2},+avx512f,+avx512bw,+avx512vl,+avx512vnni",
    "COVARIA_LANES": "",
}
OTHER_WIDTH = {"COVARIA_LANES": "16" if LANES == 8 else "8"}
NO_JIT = {"NUMBA_DISABLE_JIT": "1"}
on_x86 = pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs x86-64")
older_llvm = pytest.mark.xfail(
    llvm_version_info < (22,), reason="LLVM 15 multiplies with pmullw and pmulhw on plain SSE2"
)

MATCHES_EXACTLY = """
from naive_matching import related_sets, slow_match
from covaria import association_counts
from covaria import match
a, b = related_sets(0, (37, 23), 70)
assert match(a, b).pairs.tolist() == slow_match(a, b, 0.8) != []
counts = [[len(slow_match(one, other, 0.7)) for other in (a, b)] for one in (a, b)]
assert association_counts([a, b]).tolist() == counts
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
    "target", [NO_JIT, {"NUMBA_CPU_NAME": "generic"} | OTHER_WIDTH], ids=["plain", "generic"]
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
    check = "from covaria.compiled.processor import HAS_VNNI; assert HAS_VNNI"
    run(check + MATCHES_EXACTLY, target | NO_JIT)


@on_x86
@pytest.mark.parametrize(
    ("target", "instructions"),
    [
        (VNNI, {"i4, u4": "vpdpbusd.*ymm", "i2, u2": "vpmaddubsw.*ymm"}),
        (VNNI_512, {"i4, u4": "vpdpbusd.*zmm", "i2, u2": "vpmaddubsw.*zmm"}),
        pytest.param({"NUMBA_CPU_NAME": "generic"}, {"i4, i4": "pmaddwd"}, marks=older_llvm),
    ],
    ids=["256", "512", "generic"],
)
def test_the_dot_product_compiles_to_the_best_instruction(target, instructions):
    code = f"""
import re, numba
from covaria.compiled.dot import add_dots, load_wide, squared_distance
from covaria.compiled.vector import store

def step(sums, words, others, values):
    store(sums, 0, add_dots(load_wide(sums, 0), load_wide(words, 0), others[0]))
    return squared_distance(values, 0, 1)

for kinds, instruction in {instructions}.items():
    compiled = numba.njit(f"({{kinds.replace(',', '[::1],')}}[::1], i4[::1], u1[:, ::1])")(step)
    text = "".join(compiled.inspect_asm().values())
    assert re.search(instruction, text) and "pmul" not in text
"""
    run(code, target)


@on_x86
def test_avx512_gets_sixteen_lanes_in_one_register():
    code = """
import re, numba
from covaria.compiled.vector import LANES, load, square_root, store

def step(values):
    store(values, 0, square_root(load(values, 0)))

text = "".join(numba.njit("(f4[::1],)")(step).inspect_asm().values())
assert LANES == 16 and re.findall("vsqrtps.*([xyz]mm)", text)[0] == "zmm"
"""
    run(code, VNNI_512)


def test_the_other_methods_give_the_same_at_the_other_width(tmp_path):
    code = """
import sys, numpy, small_results
numpy.savez(sys.argv[1], **small_results.of_each_method())
"""
    run(code, OTHER_WIDTH | NO_JIT, tmp_path / "found.npz")
    found = np.load(tmp_path / "found.npz")
    for name, expected in small_results.of_each_method().items():
        tolerance = 1 if expected.dtype == np.uint8 else 0.01
        assert expected.any(), name
        assert_allclose(found[name].astype(float), expected, atol=tolerance, err_msg=name)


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

add = njit(lambda array, index: total(load(array, index, 8)))
assert add(numpy.ones(9, "f"), 1) == 8
for index in (-1, 2):
    with pytest.raises(IndexError):
        add(numpy.ones(9, "f"), index)
"""
    run(code, {"NUMBA_BOUNDSCHECK": "1"})
