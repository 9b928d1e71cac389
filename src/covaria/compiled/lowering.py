"""Teaches Numba a SIMD vector type. It is generic LLVM IR, so every processor runs it."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import lower_builtin, models, register_model, type_callable

from covaria.compiled import private

Emit = Callable[..., Any]


class VectorType(types.Type):
    """`lanes` numbers of one type, held in registers."""

    def __init__(self, dtype: Any, lanes: int) -> None:
        self.dtype, self.lanes = dtype, lanes
        super().__init__(f"{dtype}x{lanes}")


@register_model(VectorType)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: VectorType) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(element, vector.lanes))


def lowers(
    function: Any, typer: Callable[..., Any], *argument_types: Any
) -> Callable[[Emit], Emit]:
    """Give a function a compiled form: `typer` names its result type, the decorated emits IR."""

    def register(emit: Emit) -> Emit:
        type_callable(function)(lambda context: typer)
        lower_builtin(function, *argument_types)(emit)
        return emit

    return register


def shuffle(builder: Any, first: Any, second: Any, lanes: Sequence[int]) -> Any:
    """Pick lanes from two vectors laid end to end."""
    picks = ir.Constant(ir.VectorType(ir.IntType(32), len(lanes)), list(lanes))
    return builder.shuffle_vector(first, second, picks)


def as_vector(context: Any, builder: Any, value: Any, source: Any, vector: VectorType) -> Any:
    """Copy a number into every lane, in the vector's own precision. A vector passes through."""
    if isinstance(source, VectorType):
        return value
    empty = ir.Constant(context.get_value_type(vector), ir.Undefined)
    number = context.cast(builder, value, source, vector.dtype)
    single = builder.insert_element(empty, number, ir.IntType(32)(0))
    return shuffle(builder, single, empty, [0] * vector.lanes)


def element_pointer(
    context: Any, builder: Any, array_type: Any, array: Any, index: Any, target: Any
) -> Any:
    """Point at the `target` value that starts at a flat index, checked if Numba checks bounds."""
    parts = context.make_array(array_type)(context, builder, array)
    if context.enable_boundscheck:
        for step in (0, getattr(target, "count", 1) - 1):
            reached = builder.add(index, index.type(step))
            private.do_boundscheck(context, builder, reached, parts.nitems)
    return builder.bitcast(builder.gep(parts.data, [index]), target.as_pointer())


def call_intrinsic(builder: Any, name: str, result: Any, arguments: Sequence[Any]) -> Any:
    """Call an LLVM intrinsic by its full name."""
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return builder.call(private.get_or_insert_function(builder.module, kind, name), arguments)


def is_flat(array: Any) -> bool:
    """Whether a Numba type is an array that one flat index can address."""
    return isinstance(array, types.Array) and array.layout == "C"


def shared_vector(*operands: Any) -> VectorType | None:
    """The one vector type among operands that are otherwise numbers, if there is one."""
    others = {operand for operand in operands if not isinstance(operand, types.Number)}
    vector = others.pop() if len(others) == 1 else None
    return vector if isinstance(vector, VectorType) else None


def lanewise(function: Any, on_floats: Emit, on_integers: Emit, gives_mask: bool = False) -> None:
    """Lower a binary function of two vectors, or of a vector and a number."""

    def typer(left: Any, right: Any) -> VectorType | None:
        vector = shared_vector(left, right)
        return VectorType(types.boolean, vector.lanes) if vector and gives_mask else vector

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = shared_vector(*signature.args)
        assert vector
        operands = [
            as_vector(context, builder, value, source, vector)
            for value, source in zip(values, signature.args, strict=True)
        ]
        operation = on_floats if isinstance(vector.dtype, types.Float) else on_integers
        return operation(builder, *operands)

    lowers(function, typer, VectorType, VectorType)(emit)
    lower_builtin(function, VectorType, types.Number)(emit)
    lower_builtin(function, types.Number, VectorType)(emit)


def comparisons(symbol: str) -> tuple[Emit, Emit]:
    """The float and the integer form of a comparison."""
    return (
        lambda builder, left, right: builder.fcmp_ordered(symbol, left, right),
        lambda builder, left, right: builder.icmp_signed(symbol, left, right),
    )


def _lower_operators() -> None:
    build = ir.IRBuilder
    for plain, in_place, on_floats, on_integers in [
        (operator.add, operator.iadd, build.fadd, build.add),
        (operator.sub, operator.isub, build.fsub, build.sub),
        (operator.mul, operator.imul, build.fmul, build.mul),
        (operator.truediv, operator.itruediv, build.fdiv, build.fdiv),
        (operator.and_, operator.iand, build.and_, build.and_),
        (operator.or_, operator.ior, build.or_, build.or_),
    ]:
        lanewise(plain, on_floats, on_integers)
        lanewise(in_place, on_floats, on_integers)
    for function, symbol in [
        (operator.lt, "<"),
        (operator.le, "<="),
        (operator.gt, ">"),
        (operator.ge, ">="),
    ]:
        lanewise(function, *comparisons(symbol), gives_mask=True)


@lowers(len, lambda vector: types.intp if isinstance(vector, VectorType) else None, VectorType)
def _lanes(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return private.intp_t(signature.args[0].lanes)


_lower_operators()
