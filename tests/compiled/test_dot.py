"""The dot product on Arm: compiled for it from any host, and run where the host is one."""

import platform

import numba
import numpy as np
import pytest
from llvmlite import binding, ir
from naive_matching import related_sets, slow_match
from numba import types
from numba.core.registry import cpu_target

from covaria import match
from covaria.compiled import dot, processor
from covaria.compiled.lowering import VectorType
from covaria.matching.kernels import encodings

LINUX, MACOS = "aarch64-unknown-linux-gnu", "arm64-apple-darwin"


@pytest.fixture(scope="module", autouse=True)
def _every_target():
    binding.initialize_all_targets()
    binding.initialize_all_asmprinters()


def assembly_of_add_dots(triple, model, word_type):
    context = cpu_target.target_context
    sums, words = VectorType(types.int32, 4), VectorType(word_type, 4)
    signature = sums(sums, words, types.int32)
    result, *arguments = map(context.get_value_type, [sums, *signature.args])
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(result, arguments), "add_dots")
    builder = ir.IRBuilder(function.append_basic_block())
    builder.ret(dot._add_dots(context, builder, signature, function.args))
    machine = binding.Target.from_triple(triple).create_target_machine(model)
    return machine.emit_assembly(binding.parse_assembly(str(module)))


@pytest.mark.parametrize(
    ("triple", "model", "instruction"),
    [
        (MACOS, "apple-m1", "udot"),
        (LINUX, "neoverse-n1", "udot"),  # Graviton 2
        (LINUX, "neoverse-v1", "udot"),  # Graviton 3
        (LINUX, "cortex-a72", "smull"),  # Graviton 1, Raspberry Pi 4
        (LINUX, "generic", "smull"),
    ],
)
def test_bytes_are_multiplied_with_the_best_that_an_arm_has(
    monkeypatch, triple, model, instruction
):
    has_udot = processor.has_udot(triple, model, "")
    for name, value in {"HAS_UDOT": has_udot, "HAS_VNNI": False, "HAS_AVX2": False}.items():
        monkeypatch.setattr(dot, name, value)
        monkeypatch.setattr(encodings, name, value, raising=False)
    monkeypatch.setattr(dot, "WIDE", 4)
    words = encodings.exact_encoding(np.ones((1, 128), np.uint8)).query_words
    assembly = assembly_of_add_dots(triple, model, numba.from_dtype(words.dtype))
    assert [name for name in ("udot", "smull") if name in assembly] == [instruction]


@pytest.mark.skipif(platform.machine() not in ("aarch64", "arm64"), reason="needs Arm")
def test_the_matcher_is_exact_on_arm():
    a, b = related_sets(0, (37, 23), 70)
    assert a.max() > 127  # Signed products would differ.
    assert match(a, b).pairs.tolist() == slow_match(a, b, 0.8) != []
    if numba.config.CPU_NAME == "neoverse-n1":  # as in .ci/check-arm
        assert encodings.exact_encoding(a).query_words.dtype == np.uint32
