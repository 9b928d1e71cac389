"""What the processor that Numba compiles for can do, and so how wide the kernels' vectors are."""

import os

from llvmlite import binding

from covaria.compiled import private
from covaria.errors import look_up

# Σ xᵢ² of sixteen bytes, which LLVM compiles to `udot` wherever it may.
_SUM_OF_SQUARES = """
declare i32 @llvm.vector.reduce.add.v16i32(<16 x i32>)
define i32 @sum_of_squares(<16 x i8> %bytes) {
  %wide = zext <16 x i8> %bytes to <16 x i32>
  %squares = mul <16 x i32> %wide, %wide
  %sum = call i32 @llvm.vector.reduce.add.v16i32(<16 x i32> %squares)
  ret i32 %sum
}
"""


def has_udot(triple: str, model: str, features: str) -> bool:
    """Whether a target is an Arm processor with dot products of bytes.

    LLVM does not list them among the host's features, but infers them from its model. So ask it.
    """
    if not triple.startswith(("aarch64", "arm64")):
        return False
    machine = binding.Target.from_triple(triple).create_target_machine(model, features)
    return "udot" in machine.emit_assembly(binding.parse_assembly(_SUM_OF_SQUARES))


_TRIPLE, _MODEL, _FEATURES = private.target()


def _has(feature: str) -> bool:
    return f"+{feature}" in _FEATURES.split(",")


HAS_AVX2 = _has("avx2")
HAS_AVX512 = _has("avx512bw")
HAS_VNNI = _has("avx512vnni" if HAS_AVX512 else "avxvnni")
HAS_UDOT = has_udot(_TRIPLE, _MODEL, _FEATURES)

WIDE = 16 if HAS_AVX512 else 8 if HAS_AVX2 else 4
"""The 32-bit lanes of the processor's widest register."""


def _lanes() -> int:
    """The widest register's lanes, and at least eight. Any processor can run either width."""
    asked = os.environ.get("COVARIA_LANES")
    return look_up("COVARIA_LANES", asked, {"8": 8, "16": 16}) if asked else max(WIDE, 8)


LANES = _lanes()
