"""Every name that Covaria takes from Numba's undocumented parts. No other module may.

A Numba release may change any of them. tests/compiled/test_private.py then says which.
"""

import copy
import inspect
import pickle
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

from llvmlite.binding import Linkage, parse_assembly, parse_bitcode
from numba import types
from numba.core import caching
from numba.core.cgutils import (
    alloca_once,
    do_boundscheck,
    for_range_slice,
    get_or_insert_function,
    int32_t,
    intp_t,
    true_bit,
)
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler, CompileResult, Flags
from numba.core.registry import cpu_target
from numba.core.serialize import dumps
from numba.core.typing.templates import AbstractTemplate, infer_global

__all__ = [
    "alloca_once",
    "do_boundscheck",
    "for_range_slice",
    "get_or_insert_function",
    "int32_t",
    "intp_t",
    "true_bit",
]

NO_REFERENCE_COUNTS = {"_nrt": False}
NO_C_WRAPPER = {"no_cfunc_wrapper": True}
_NO_WRAPPERS = {"nopython": True, "no_cpython_wrapper": True, **NO_C_WRAPPER}

SKIPPED_PASSES = {
    # For what kernels do not use: `with`, closures, array expressions and mixed tuples in loops.
    "with_lifting",
    "inline_closure_likes",
    "make_function_op_code_to_jit_function",
    "nopython_rewrites",
    "literal_unroll",
    # LLVM inlines.
    "inline_inlinables",
    "inline_overloads",
    # It marks where references end, and kernels count none.
    "ir_legalization",
    "annotate_types",
}


def target() -> tuple[str, str, str]:
    """Return the triple, model and features that Numba compiles for, as LLVM names them."""
    triple, model, features = cpu_target.target_context.codegen().magic_tuple()
    return triple, model, features


class _UnoptimisedLibrary(JITCodeLibrary):
    """LLVM IR as Numba lowered it."""

    def _optimize_functions(self, module: Any) -> None:
        pass


class _SubroutineLibrary(_UnoptimisedLibrary):
    """Gets no machine code of its own. Numba would optimise it alone and again in each caller."""

    def finalize(self) -> None:
        self._finalized = True


class _KernelLibrary(_UnoptimisedLibrary):
    """A kernel with its own copy of each subroutine, all optimised together and once.

    Copies may order their sums differently. If they shared a name, the first to be loaded would
    serve every kernel, and a result's last bits would depend on what the process did before.
    """

    level: int  # of optimisation

    def finalize(self) -> None:
        self._linking_libraries = _reached_from(self)
        super().finalize()

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == Linkage.linkonce_odr:
                function.linkage = Linkage.internal
        passes = self._codegen._module_pass_manager(opt=self.level)
        manager, *builder = passes if isinstance(passes, tuple) else [passes]  # before Numba 0.62
        manager.run(self._final_module, *builder)


def _reached_from(library: Any) -> list[Any]:
    """Callers come before their callees, since the linker takes only what is already called."""
    order: dict[Any, None] = {}

    def visit(caller: Any) -> None:
        for callee in caller._linking_libraries:
            if callee not in order:
                visit(callee)
                order[callee] = None

    visit(library)
    return list(reversed(order))


class _Operator(types.Function):
    """An operator that remembers its signatures. Numba tries dozens of templates at each use."""

    def __init__(self, templates: Any) -> None:
        super().__init__(templates)
        self._signatures: dict[tuple[Any, ...], Any] = {}

    def get_call_type(self, context: Any, args: Any, kws: Any) -> Any:
        key = *args, *dict(kws).items()
        if key not in self._signatures:
            self._signatures[key] = super().get_call_type(context, args, kws)
        return self._signatures[key]


@cache
def _typing_context() -> Any:
    """Numba's own, with `_Operator`s. The user's functions are not affected."""
    shared, operator = cpu_target.typing_context, cache(_Operator)

    def resolve_value_type(value: Any) -> Any:
        kind = shared.resolve_value_type(value)
        is_operator = getattr(value, "__module__", None) == "_operator"
        return operator(kind.templates) if is_operator else kind

    context = copy.copy(shared)
    context.resolve_value_type = resolve_value_type
    return context


class _LeanCompiler(Compiler):
    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.state.typingctx = self.state.targetctx.typing_context = _typing_context()

    def define_pipelines(self) -> list[Any]:
        (pipeline,) = super().define_pipelines()
        pipeline.passes = [one for one in pipeline.passes if one[0].name() not in SKIPPED_PASSES]
        pipeline.finalize()
        return [pipeline]


class KernelCompiler(_LeanCompiler):
    """The `pipeline_class` of a kernel."""

    level = 3

    def __init__(self, typingctx: Any, targetctx: Any, library: Any, *others: Any) -> None:
        library = _KernelLibrary(targetctx.codegen(), "kernel")
        library.level = self.level
        library.enable_object_caching()
        super().__init__(typingctx, targetctx, library, *others)


class QuickCompiler(KernelCompiler):
    """At -O2, LLVM does not copy a loop for each way through its branches."""

    level = 2


def register_subroutine(function: Callable[..., Any], options: dict[str, Any]) -> None:
    """Let kernels call a plain function, which is lowered once for each set of argument types.

    Numba's `register_jitable` would compile it again for each set of its callers' options.
    """

    @cache
    def lowered(kinds: tuple[Any, ...]) -> Any:
        context = cpu_target.target_context
        flags = cpu_target.options.parse_as_flags(Flags(), options | _NO_WRAPPERS)
        flags.no_compile = True
        library = _SubroutineLibrary(context.codegen(), function.__name__)
        compiler = _LeanCompiler(context.typing_context, context, library, kinds, None, flags, {})
        result = compiler.compile_extra(function)
        context.insert_user_function((function, kinds), result.fndesc, [library])
        return result.signature

    class Template(AbstractTemplate):
        key = function

        def generic(self, args: Any, kws: Any) -> Any:
            signature = inspect.signature(function)
            given = signature.bind(*args, **kws).arguments
            kinds = tuple(
                given[name] if name in given else types.Omitted(parameter.default)
                for name, parameter in signature.parameters.items()
            )
            return lowered(kinds).replace(pysig=signature)

        def get_impl_key(self, sig: Any) -> Any:
            return function, sig.args

    infer_global(function, types.Function(Template))


class CacheHooks(caching.NullCache):
    """What a compiled function asks before it compiles a signature, and tells afterwards."""

    def attach(self, dispatcher: Any) -> None:
        """Become the cache of a function that `numba.njit` returned."""
        dispatcher._cache = self

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        """Return the machine code for a signature, or None to have it compiled."""

    def save_overload(self, sig: Any, cres: Any) -> None:
        """Keep the machine code that was just compiled."""


def cache_folder(function: Callable[..., Any]) -> Path:
    """Return where Numba would cache a function. It raises RuntimeError if nowhere is writable."""
    return Path(caching.FunctionCache(function).cache_path)


def pickled(compiled: Any) -> bytes:
    """Return a compiled kernel as bytes."""
    if compiled.library.has_dynamic_globals:
        raise pickle.PicklingError("the code holds addresses of this process")
    (name, kind, (machine_code, bitcode)), *others = compiled._reduce()
    # Numba parses the bitcode as it loads, which is most of the time, to learn this one name.
    wrapper = compiled.fndesc.llvm_cpython_wrapper_name
    outline = parse_assembly(f'define void @"{wrapper}"() {{ ret void }}').as_bitcode()
    return dumps((bitcode, (name, kind, (machine_code, outline)), *others))


def unpickled(content: bytes) -> Any:
    """Load a kernel. Numba's own cache would first import all its compiler, and SciPy's BLAS."""
    bitcode, *parts = pickle.loads(content)
    compiled = CompileResult._rebuild(cpu_target.target_context, *parts)
    compiled.library._get_module_for_linking = partial(parse_bitcode, bitcode)  # for a caller
    return compiled
