"""What Covaria takes from Numba's undocumented parts. A failing test's name says what moved."""

import importlib
import inspect
import re
from pathlib import Path

import numba
import numpy as np
import pytest

import covaria

NAMES = {
    "caching:NullCache": [],
    "caching:FunctionCache": ["py_func"],
    "cgutils:alloca_once": ["builder", "ty", "zfill"],
    "cgutils:do_boundscheck": ["context", "builder", "ind", "dimlen"],
    "cgutils:for_range_slice": ["builder", "start", "stop", "step"],
    "cgutils:get_or_insert_function": ["module", "fnty", "name"],
    "cgutils:int32_t": [],
    "cgutils:intp_t": [],
    "cgutils:true_bit": [],
    "codegen:JITCodeLibrary": ["codegen", "name"],
    "codegen:JITCodeLibrary._optimize_final_module": [],
    "codegen:JITCodeLibrary._optimize_functions": ["ll_module"],
    "codegen:JITCodeLibrary.finalize": [],
    "codegen:JITCodeLibrary.enable_object_caching": [],
    "compiler:Compiler": ["typingctx", "targetctx", "library", "args", "return_type", "flags"],
    "compiler:Compiler.define_pipelines": [],
    "compiler:CompileResult._rebuild": ["target_context"],
    "compiler:CompileResult._reduce": [],
    "compiler:Flags.no_compile": [],
    "registry:cpu_target.options.parse_as_flags": ["flags", "options"],
    "registry:cpu_target.target_context.insert_user_function": ["func", "fndesc", "libs"],
    "registry:cpu_target.target_context.codegen": [],
    "registry:cpu_target.typing_context.resolve_value_type": ["val"],
    "serialize:dumps": ["obj"],
    "types:Function.get_call_type": ["context", "args", "kws"],
    "typing.templates:AbstractTemplate.get_impl_key": ["sig"],
    "typing.templates:infer_global": [],
}


@pytest.mark.parametrize("name", NAMES)
def test_numba_still_has(name):
    module, path = name.split(":")
    found = importlib.import_module(f"numba.core.{module}")
    for attribute in path.split("."):
        found = getattr(found, attribute)
    assert not NAMES[name] or set(NAMES[name]) <= set(inspect.signature(found).parameters)


def test_magic_tuple_still_ends_with_the_features():
    from numba.core.registry import cpu_target

    _, _, features = cpu_target.target_context.codegen().magic_tuple()
    assert re.fullmatch(r"([+-][\w.-]+,?)*", features)


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="compiles")
@pytest.mark.parametrize(
    ("option", "mark"), [("NO_REFERENCE_COUNTS", "NRT_decref"), ("NO_C_WRAPPER", "@cfunc.")]
)
def test_the_options_nrt_and_no_cfunc_wrapper_still_work(option, mark):
    from covaria.compiled import private

    def code(options):
        first = numba.njit(**options)(lambda array: array[0])
        first(np.ones(1))
        return "".join(first.inspect_llvm().values())

    assert mark in code({})
    assert mark not in code(getattr(private, option))


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="compiles")
def test_a_kernel_still_shares_no_subroutine_with_another():
    from covaria.compiled.private import KernelCompiler

    @numba.njit
    def halvings(number):  # It calls itself, so it cannot be inlined away.
        return 1 if number < 2 else halvings(number // 2) + halvings(number - number // 2)

    def code(**options):
        count = numba.njit(**options)(lambda number: halvings(number))
        assert count(5) == 5
        return "".join(count.inspect_llvm().values())

    assert "define linkonce_odr" in code()
    assert "define linkonce_odr" not in code(pipeline_class=KernelCompiler)


def test_the_attributes_cache_and_cache_path_are_still_there():
    from numba.core import caching, registry

    def function():
        pass

    assert isinstance(registry.CPUDispatcher(function)._cache, caching.NullCache)
    assert Path(caching.FunctionCache(function).cache_path).is_dir()


def test_the_skipped_passes_still_have_their_names():
    from numba.core import typed_passes, untyped_passes

    from covaria.compiled.private import SKIPPED_PASSES

    passes = [*vars(typed_passes).values(), *vars(untyped_passes).values()]
    assert SKIPPED_PASSES.issubset(getattr(one, "_name", None) for one in passes)


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="compiles")
def test_a_subroutine_is_lowered_once_for_all_its_callers(monkeypatch):
    from covaria.compiled import jit, private

    lowered = []
    finalize = private._SubroutineLibrary.finalize

    def noted(library):
        lowered.append(library.name)
        finalize(library)

    monkeypatch.setattr(private._SubroutineLibrary, "finalize", noted)

    @jit.subroutine
    def scaled(number, factor=2):
        return factor * number

    @jit.inline
    def odd(number):
        return scaled(number) + 1

    @jit.subroutine
    def both(number):
        return odd(number) + scaled(number) + scaled(4)

    entry = numba.njit(pipeline_class=private.KernelCompiler)(lambda number: both(number))
    assert entry(5) == 29
    assert sorted(lowered) == ["both", "odd", "scaled"]


def test_only_one_module_uses_private_names():
    private = re.compile(r"numba\.(core|np|cpython)\b|\b_nrt\b|magic_tuple|cgutils")
    sources = Path(covaria.__file__).parent.rglob("*.py")
    assert [path.name for path in sources if private.search(path.read_text("utf-8"))] == [
        "private.py"
    ]
