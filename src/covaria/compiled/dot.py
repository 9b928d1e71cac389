"""The dot-product primitive of the matcher, lowered to the best that the processor has.

It works on 32-bit words. A word is one float, or packs several descriptor bytes: four where
the processor multiplies bytes (VNNI), and otherwise two, as 16-bit integers.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core.registry import cpu_target

from covaria.compiled.lowering import VectorType, as_vector, call_intrinsic, lowers, shuffle
from covaria.compiled.vector import Vector, lower_load

_, _, _FEATURE_LIST = cpu_target.target_context.codegen().magic_tuple()
_FEATURES = {name[1:] for name in _FEATURE_LIST.split(",") if name.startswith("+")}

WIDE = 16 if "avx512bw" in _FEATURES else 8
"""The lanes of the widest vector that the processor multiplies."""

BYTES_PER_WORD = 4 if ("avx512vnni" if WIDE == 16 else "avxvnni") in _FEATURES else 2

HAS_SHORT_SUMS = "avx2" in _FEATURES and WIDE == 8 and BYTES_PER_WORD == 2
"""Whether 7-bit bytes, summed in 16 bits, multiply twice as fast as whole bytes do."""


def load_wide(array: Any, index: int) -> Vector:
    """The elements from `index` on that fill `WIDE` words."""
    return array.reshape(-1)[index + np.arange(WIDE * 4 // array.itemsize)]


lower_load(load_wide, lambda bits: WIDE * 32 // bits)


def filled(like: Vector, number: Any) -> Vector:
    """A vector of the same type as `like`, with one number in every lane."""
    return np.full_like(like, number)


@lowers(filled, lambda like, number: like, VectorType, types.Number)
def _filled(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return as_vector(context, builder, values[1], signature.args[1], signature.return_type)


def add_dots(sums: Vector, words: Vector, word: Any) -> Vector:
    """Add to each lane the dot product of that lane's word with one other word.

    Of four packed bytes, those in `words` are unsigned and those in `word` signed. With
    `HAS_SHORT_SUMS`, a lane may be int16: two 7-bit bytes, which `word` holds twice over.
    """
    if words.dtype == np.float32:
        return sums + words * word
    if words.dtype == np.int16:
        pair = np.array([word]).view(np.int8)[:2]
        return sums + words.view(np.int8).reshape(-1, 2).astype(np.int16) @ pair
    unsigned, signed = (np.uint8, np.int8) if BYTES_PER_WORD == 4 else (np.int16, np.int16)
    parts = words.view(unsigned).reshape(len(words), -1).astype(np.int32)
    return sums + parts @ np.array([word]).view(signed)


@lowers(add_dots, lambda sums, words, word: sums, VectorType, VectorType, types.Number)
def _add_dots(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    sums, words, word = values
    vector = signature.return_type
    if vector.dtype == types.int16:
        pairs = as_vector(context, builder, word, signature.args[2], VectorType(types.int32, WIDE))
        operands = [builder.bitcast(v, ir.VectorType(ir.IntType(8), 32)) for v in (words, pairs)]
        products = call_intrinsic(builder, "llvm.x86.avx2.pmadd.ub.sw", sums.type, operands)
        return builder.add(sums, products)
    others = as_vector(context, builder, word, signature.args[2], vector)
    if vector.dtype == types.float32:
        return builder.fadd(sums, builder.fmul(words, others))
    parts = ir.VectorType(ir.IntType(32 // BYTES_PER_WORD), WIDE * BYTES_PER_WORD)
    operands = [builder.bitcast(operand, parts) for operand in (words, others)]
    if BYTES_PER_WORD == 4:
        # LLVM types these operands as bytes from version 22 on, and as words before.
        operands = operands if binding.llvm_version_info >= (22,) else [words, others]
        name = f"llvm.x86.avx512.vpdpbusd.{32 * WIDE}"
        return call_intrinsic(builder, name, sums.type, [sums, *operands])
    if "avx2" in _FEATURES:
        name = "llvm.x86.avx512.pmaddw.d.512" if WIDE == 16 else "llvm.x86.avx2.pmadd.wd"
        return builder.add(sums, call_intrinsic(builder, name, sums.type, operands))
    widened = [builder.sext(part, ir.VectorType(ir.IntType(32), 2 * WIDE)) for part in operands]
    products = builder.mul(*widened)
    even, odd = (shuffle(builder, products, products, range(i, 2 * WIDE, 2)) for i in (0, 1))
    return builder.add(sums, builder.add(even, odd))
