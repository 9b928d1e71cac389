"""Vectors of numbers for kernels, with + - * / < <= > >= & | as in NumPy.

A vector has `LANES` lanes: sixteen with AVX-512, and eight elsewhere. The primitives that make one
also take another width, as a constant, and the rest follow their operands. Use `LANES` along rows
and whole patches, `NARROW` where a run is too short to fill sixteen lanes, and a width of its own
for a quantity of the method, such as SIFT's eight bins.

Each primitive is a plain NumPy function, which runs when the JIT is off, followed by its
compiled form. Indices are flat: they count elements of a C-contiguous array of any rank.
"""

import ctypes
import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from covaria.compiled import private, processor
from covaria.compiled.lowering import (
    Emit,
    VectorType,
    as_vector,
    call_intrinsic,
    comparisons,
    element_pointer,
    is_flat,
    lanewise,
    lowers,
    shared_vector,
    shuffle,
)

type Vector = Any

LANES = processor.LANES
NARROW = 8
_HOST = types.literal(LANES)


class _Value(np.ndarray[Any, Any]):
    """A compiled vector is a value: after `a = b = splat(0)`, `a += …` leaves b alone."""

    __iadd__, __isub__, __imul__ = np.ndarray.__add__, np.ndarray.__sub__, np.ndarray.__mul__  # type: ignore[assignment]


def _vector_of(dtype: Any, lanes: Any) -> VectorType | None:
    """The type of `lanes` elements. Numba offers a constant as a plain integer first."""
    is_constant = isinstance(lanes, types.IntegerLiteral)
    return VectorType(dtype, lanes.literal_value) if is_constant else None


def _holds_floats(vector: Any) -> bool:
    return isinstance(vector, VectorType) and vector.dtype == types.float32


def aligned_empty(shape: tuple[int, ...], dtype: Any) -> Any:
    """An array that starts a cache line, so that a load of whole vectors never straddles two."""
    padded = np.empty(math.prod(shape) * np.dtype(dtype).itemsize + 64, np.uint8)
    address = ctypes.addressof(ctypes.c_char.from_buffer(padded))  # NumPy's own way is slower.
    return np.ndarray(shape, dtype, padded, offset=-address % 64)


def aligned_zeros(shape: tuple[int, ...], dtype: Any) -> Any:
    """The same, filled with zeros."""
    zeros = aligned_empty(shape, dtype)
    zeros.fill(0)
    return zeros


def load(array: Any, index: int, lanes: int = LANES) -> Vector:
    """The elements from `index` on."""
    return array.reshape(-1)[index + np.arange(lanes)].view(_Value)


def _type_load(array: Any, index: Any, lanes: Any = _HOST) -> VectorType | None:
    return _vector_of(array.dtype, lanes) if is_flat(array) else None


@lowers(load, _type_load, types.Array, types.VarArg(types.Integer))
def emit_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The compiled form of a function that returns the vector at (array, index)."""
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    vector = context.get_value_type(signature.return_type)
    pointer = element_pointer(context, builder, signature.args[0], values[0], index, vector)
    return builder.load(pointer, align=1)


def store(array: Any, index: int, vector: Vector) -> None:
    """Write a vector to the elements from `index` on."""
    array.reshape(-1)[index + np.arange(len(vector))] = vector


def _type_store(array: Any, index: Any, vector: Any) -> Any:
    return types.none if is_flat(array) and array.dtype == vector.dtype else None


@lowers(store, _type_store, types.Array, types.Integer, VectorType)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    array, index, vector = values
    index = context.cast(builder, index, signature.args[1], types.intp)
    pointer = element_pointer(context, builder, signature.args[0], array, index, vector.type)
    builder.store(vector, pointer, align=1)
    return context.get_dummy_value()


def prefetch(array: Any, index: int) -> None:
    """Start to fetch an element into the second-level cache. No index can fail."""


def _type_prefetch(array: Any, index: Any) -> Any:
    return types.none if is_flat(array) else None


@lowers(prefetch, _type_prefetch, types.Array, types.Integer)
def _prefetch(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    start = context.make_array(signature.args[0])(context, builder, values[0]).data
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    pointer = builder.bitcast(builder.gep(start, [index]), ir.IntType(8).as_pointer())
    to_read, second_level, as_data = (private.int32_t(code) for code in (0, 2, 1))
    arguments = [pointer, to_read, second_level, as_data]
    call_intrinsic(builder, "llvm.prefetch.p0", ir.VoidType(), arguments)
    return context.get_dummy_value()


def load_pairs(
    array: Any, base: int, offsets: Any, first: int, lanes: int = LANES
) -> tuple[Vector, Vector]:
    """Gather float32 neighbours: array[base + o] and array[base + o + 1], for o in the offsets."""
    indices = base + load(offsets, first, lanes).astype(np.intp)
    return array.reshape(-1)[indices], array.reshape(-1)[indices + 1]


def _type_load_pairs(array: Any, base: Any, offsets: Any, first: Any, lanes: Any = _HOST) -> Any:
    fits = is_flat(array) and is_flat(offsets) and array.dtype == types.float32
    floats = _vector_of(types.float32, lanes)
    return types.UniTuple(floats, 2) if fits and floats else None


@lowers(load_pairs, _type_load_pairs, types.VarArg(types.Any))
def _load_pairs(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    # One 64-bit load fetches both neighbours, which beats a hardware gather of each.
    array, base, offsets, first = values[:4]
    array_type, base_type, offsets_type, first_type = signature.args[:4]
    floats = signature.return_type.dtype
    lanes = floats.lanes
    base = context.cast(builder, base, base_type, types.intp)
    first = context.cast(builder, first, first_type, types.intp)
    one = context.get_value_type(offsets_type.dtype)
    two = ir.IntType(2 * one.width)  # Loads are the limit, so the offsets come in twos as well.
    halves = [ir.Constant(ir.VectorType(ir.DoubleType(), lanes // 2), ir.Undefined)] * 2
    for lane in range(lanes):
        at = builder.add(first, first.type(lane - lane % 2))
        pointer = element_pointer(
            context, builder, offsets_type, offsets, at, ir.VectorType(one, 2)
        )
        word = builder.load(builder.bitcast(pointer, two.as_pointer()), align=1)
        offset = builder.trunc(builder.ashr(word, two(lane % 2 * one.width)), one)  # little-endian
        index = builder.add(base, context.cast(builder, offset, offsets_type.dtype, types.intp))
        pair = ir.VectorType(ir.FloatType(), 2)
        pointer = element_pointer(context, builder, array_type, array, index, pair)
        both = builder.load(builder.bitcast(pointer, ir.DoubleType().as_pointer()), align=1)
        # Lanes 0 1 4 5 … and 2 3 6 7 …: the order in which no shuffle crosses 128 bits.
        half, slot = lane // 2 % 2, lane // 4 * 2 + lane % 2
        halves[half] = builder.insert_element(halves[half], both, ir.IntType(32)(slot))
    low, high = (builder.bitcast(half, context.get_value_type(floats)) for half in halves)
    lefts = [four + pick for four in range(0, lanes, 4) for pick in (0, 2, lanes, lanes + 2)]
    sides = [shuffle(builder, low, high, [lane + side for lane in lefts]) for side in (0, 1)]
    return context.make_tuple(builder, signature.return_type, sides)


def splat(number: Any, lanes: int = LANES) -> Vector:
    """A float32 vector with one number in every lane."""
    return np.full(lanes, number, np.float32).view(_Value)


def _type_splat(number: Any, lanes: Any = _HOST) -> VectorType | None:
    return _vector_of(types.float32, lanes)


@lowers(splat, _type_splat, types.VarArg(types.Number))
def _splat(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return as_vector(context, builder, values[0], signature.args[0], signature.return_type)


def lane_numbers(lanes: int = LANES) -> Vector:
    """The float32 vector 0, 1, 2, …"""
    return np.arange(lanes, dtype=np.float32)


@lowers(lane_numbers, lambda lanes=_HOST: _vector_of(types.float32, lanes), types.VarArg(types.Any))
def _lane_numbers(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    floats = context.get_value_type(signature.return_type)
    return ir.Constant(floats, [float(lane) for lane in range(floats.count)])


def select(mask: Vector, if_set: Any, otherwise: Any) -> Vector:
    """Choose lane by lane. One of the two choices may be a number."""
    return np.where(mask, if_set, otherwise)


@lowers(select, lambda mask, a, b: shared_vector(a, b), VectorType, types.Any, types.Any)
def _select(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    choices = [
        as_vector(context, builder, value, source, signature.return_type)
        for value, source in zip(values[1:], signature.args[1:], strict=True)
    ]
    return builder.select(values[0], *choices)


def minimum(left: Any, right: Any) -> Vector:
    """The smaller in each lane; `right` where either is NaN."""
    return np.where(left < right, left, right)


def maximum(left: Any, right: Any) -> Vector:
    """The larger in each lane; `right` where either is NaN."""
    return np.where(left > right, left, right)


def _choices(symbol: str) -> tuple[Emit, Emit]:
    """The float and the integer form of `a if a symbol b else b`."""

    def choose(compare: Any) -> Any:
        return lambda builder, a, b: builder.select(compare(builder, a, b), a, b)

    on_floats, on_integers = comparisons(symbol)
    return choose(on_floats), choose(on_integers)


lanewise(minimum, *_choices("<"))
lanewise(maximum, *_choices(">"))


def absolute(vector: Vector) -> Vector:
    """|x| in each lane."""
    return np.abs(vector)


def square_root(vector: Vector) -> Vector:
    """√x in each lane."""
    return np.sqrt(vector)


def floor(vector: Vector) -> Vector:
    """⌊x⌋ in each lane, still as floats."""
    return np.floor(vector)


def _lower_unary(function: Any, name: str) -> None:
    @lowers(function, lambda vector: vector if _holds_floats(vector) else None, VectorType)
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        floats = values[0].type
        return call_intrinsic(builder, f"llvm.{name}.v{floats.count}f32", floats, values)


_lower_unary(absolute, "fabs")
_lower_unary(square_root, "sqrt")
_lower_unary(floor, "floor")


def truncate(vector: Vector) -> Vector:
    """Floats as int32, rounded towards zero."""
    return vector.astype(np.int32)


def _type_truncate(vector: Any) -> VectorType | None:
    return VectorType(types.int32, vector.lanes) if _holds_floats(vector) else None


@lowers(truncate, _type_truncate, VectorType)
def _truncate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.fptosi(values[0], context.get_value_type(signature.return_type))


def as_bytes(vector: Vector) -> Vector:
    """An int32 vector of values from 0 to 255, as uint8."""
    return vector.astype(np.uint8)


def _type_as_bytes(vector: Any) -> VectorType | None:
    return VectorType(types.uint8, vector.lanes) if vector.dtype == types.int32 else None


@lowers(as_bytes, _type_as_bytes, VectorType)
def _as_bytes(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.trunc(values[0], context.get_value_type(signature.return_type))


def total(vector: Vector) -> Any:
    """The sum of a float32 vector's lanes."""
    return np.asarray(vector).sum()


def largest(vector: Vector) -> Any:
    """The largest of a float32 vector's lanes, none of which may be NaN."""
    return np.asarray(vector).max()


def _lower_reduction(function: Any, combine: Emit) -> None:
    @lowers(function, lambda vector: types.float32 if _holds_floats(vector) else None, VectorType)
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector, half = values[0], signature.args[0].lanes // 2
        while half:
            low = shuffle(builder, vector, vector, range(half))
            vector = combine(builder, low, shuffle(builder, vector, vector, range(half, 2 * half)))
            half //= 2
        return builder.extract_element(vector, private.int32_t(0))


_lower_reduction(total, ir.IRBuilder.fadd)
_lower_reduction(largest, _choices(">")[0])


def bits(mask: Vector) -> int:
    """A mask as an integer, with lane i in bit i. It is 0 where no lane is set."""
    return sum(1 << int(lane) for lane in np.flatnonzero(mask))


@lowers(bits, lambda mask: types.intp if mask.dtype == types.boolean else None, VectorType)
def _bits(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    packed = builder.bitcast(values[0], ir.IntType(signature.args[0].lanes))
    return builder.zext(packed, private.intp_t)


def trailing_zeros(number: int) -> int:
    """The first lane that is set in the result of `bits`, which must not be 0."""
    return int(number & -number).bit_length() - 1


@lowers(trailing_zeros, lambda number: number, types.Integer)
def _trailing_zeros(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.cttz(values[0], private.true_bit)


def set_bits(number: int) -> int:
    """How many bits of an unsigned integer are 1."""
    return int(number).bit_count()


@lowers(set_bits, lambda number: number, types.Integer)
def _set_bits(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.ctpop(values[0])
