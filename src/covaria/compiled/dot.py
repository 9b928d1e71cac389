"""The matcher's dot product and distance, lowered to the best that the processor has.

The dot product works on words, which pack as many values as one lane multiplies at once.
The type of the vector of words says what they hold:

| Words   | Each holds          | The other word holds         | Sums    | Needs               |
|---------|---------------------|------------------------------|---------|---------------------|
| float32 | one float           | the same                     | float32 |                     |
| int32   | two 16-bit integers | the same                     | int32   |                     |
| uint32  | four unsigned bytes | four signed bytes            | int32   | `HAS_VNNI`          |
| uint32  | four unsigned bytes | the same                     | int32   | `HAS_UDOT`          |
| uint16  | two unsigned bytes  | two signed bytes, twice over | int16   | `HAS_AVX2`          |

Integer sums wrap around. For uint16, the two products of one word must add up within 16 bits.
"""

from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types

from covaria.compiled import private
from covaria.compiled.lowering import (
    VectorType,
    as_vector,
    call_intrinsic,
    element_pointer,
    is_flat,
    lowers,
    shuffle,
)
from covaria.compiled.processor import HAS_AVX2, HAS_UDOT, HAS_VNNI, WIDE
from covaria.compiled.vector import Vector, emit_load

_MULTIPLY_PAIRS = {  # by lanes, and by the bits of a value
    (8, 8): "llvm.x86.avx2.pmadd.ub.sw",
    (8, 16): "llvm.x86.avx2.pmadd.wd",
    (16, 8): "llvm.x86.avx512.pmaddubs.w.512",
    (16, 16): "llvm.x86.avx512.pmaddw.d.512",
}


def load_wide(array: Any, index: int) -> Vector:
    """The elements from `index` on that fill `WIDE` lanes of 32 bits."""
    return array.reshape(-1)[index + np.arange(WIDE * 4 // array.itemsize)]


def _type_load_wide(array: Any, index: Any) -> VectorType | None:
    return VectorType(array.dtype, WIDE * 32 // array.dtype.bitwidth) if is_flat(array) else None


lowers(load_wide, _type_load_wide, types.Array, types.Integer)(emit_load)


def filled(like: Vector, number: Any) -> Vector:
    """A vector of the same type as `like`, with one number in every lane."""
    return np.full_like(like, number)


@lowers(filled, lambda like, number: like, VectorType, types.Number)
def _filled(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return as_vector(context, builder, values[1], signature.args[1], signature.return_type)


def add_dots(sums: Vector, words: Vector, word: Any) -> Vector:
    """Add to each lane the dot product of that lane's word with one other word."""
    if words.dtype == np.float32:
        return sums + words * word
    other_bytes = np.uint8 if HAS_UDOT else np.int8
    own, other = (np.int16, np.int16) if words.dtype == np.int32 else (np.uint8, other_bytes)
    parts = words.view(own).reshape(len(words), -1).astype(np.int64)
    dots = parts @ np.array([word]).view(other)[: parts.shape[1]]
    saturated = dots.clip(-(2**15), 2**15 - 1) if words.dtype == np.uint16 else dots
    return sums + saturated.astype(sums.dtype)


@lowers(add_dots, lambda sums, words, word: sums, VectorType, VectorType, types.Number)
def _add_dots(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    sums, words, word = values
    kind, word_type = signature.args[1].dtype, signature.args[2]
    others = as_vector(context, builder, word, word_type, VectorType(word_type, WIDE))
    if kind == types.float32:
        return builder.fadd(sums, builder.fmul(words, others))
    bits = 16 if kind == types.int32 else 8
    parts = ir.VectorType(ir.IntType(bits), 32 * WIDE // bits)
    operands = [builder.bitcast(operand, parts) for operand in (words, others)]
    if kind == types.uint32 and HAS_UDOT:
        name = "llvm.aarch64.neon.udot.v4i32.v16i8"
        return call_intrinsic(builder, name, sums.type, [sums, *operands])
    if kind == types.uint32 and HAS_VNNI:
        # LLVM types these operands as bytes from version 22 on, and as words before.
        operands = operands if binding.llvm_version_info >= (22,) else [words, others]
        name = f"llvm.x86.avx512.vpdpbusd.{32 * WIDE}"
        return call_intrinsic(builder, name, sums.type, [sums, *operands])
    return builder.add(sums, _multiply_pairs(builder, *operands))


def _multiply_pairs(builder: Any, left: Any, right: Any) -> Any:
    """Multiply lane by lane, and add neighbours into lanes of twice the width."""
    bits, count = left.type.element.width, left.type.count
    if HAS_AVX2:
        result = ir.VectorType(ir.IntType(2 * bits), count // 2)
        return call_intrinsic(builder, _MULTIPLY_PAIRS[WIDE, bits], result, [left, right])
    wide = ir.VectorType(ir.IntType(2 * bits), count)
    products = builder.mul(builder.sext(left, wide), builder.sext(right, wide))
    return builder.add(*(shuffle(builder, products, products, range(i, count, 2)) for i in (0, 1)))


def values_a_step(itemsize: int) -> int:
    """How many floats or bytes `squared_distance` takes at a time."""
    return WIDE if itemsize == 4 else 2 * WIDE


def squared_distance(values: Any, row: int, other: int) -> float:
    """Between two rows of bytes or float32, whose length is a multiple of `values_a_step`."""
    difference = np.subtract(values[row], values[other], dtype=np.result_type(values, np.int16))
    return float(np.square(difference, dtype=float).sum())


@lowers(
    squared_distance,
    lambda values, row, other: types.float64,
    types.Array,
    types.Integer,
    types.Integer,
)
def _squared_distance(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    values, kind = arguments[0], signature.args[0]
    rows = [context.cast(builder, arguments[i], signature.args[i], types.intp) for i in (1, 2)]
    floats, step = kind.dtype == types.float32, values_a_step(kind.dtype.bitwidth // 8)
    length = builder.extract_value(context.make_array(kind)(context, builder, values).shape, 1)
    loaded = context.get_value_type(VectorType(kind.dtype, step))
    lanes = loaded if floats else ir.VectorType(ir.IntType(32), WIDE)
    sums = private.alloca_once(builder, lanes, zfill=True)
    with private.for_range_slice(builder, length.type(0), length, length.type(step)) as (at, _):
        starts = [builder.add(builder.mul(row, length), at) for row in rows]
        pointers = [element_pointer(context, builder, kind, values, i, loaded) for i in starts]
        sides = [builder.load(pointer, align=1) for pointer in pointers]
        add_squares = _add_float_squares if floats else _add_byte_squares
        builder.store(add_squares(builder, builder.load(sums), *sides), sums)
    reduction, start = (
        (f"fadd.v{WIDE}f32", [lanes.element(0)]) if floats else (f"add.v{WIDE}i32", [])
    )
    operands = [*start, builder.load(sums)]
    total = call_intrinsic(builder, f"llvm.vector.reduce.{reduction}", lanes.element, operands)
    return (builder.fpext if floats else builder.sitofp)(total, ir.DoubleType())


def _add_float_squares(builder: Any, sums: Any, left: Any, right: Any) -> Any:
    difference = builder.fsub(left, right)
    return builder.fadd(sums, builder.fmul(difference, difference))


def _add_byte_squares(builder: Any, sums: Any, left: Any, right: Any) -> Any:
    wide = ir.VectorType(ir.IntType(16), left.type.count)
    difference = builder.sub(builder.zext(left, wide), builder.zext(right, wide))
    return builder.add(sums, _multiply_pairs(builder, difference, difference))
