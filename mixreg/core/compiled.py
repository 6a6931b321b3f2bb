"""How the package's numba kernels are compiled.

numba has no public way to set a function's attributes, choose its passes or replace its cache. So
the package states an upper bound on numba, which may be raised when the tests pass.
"""

import gc
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from llvmlite import binding
from numba import types
from numba.core import codegen, compiler, compiler_machinery, event, lowering, typed_passes
from numba.extending import models, overload, register_jitable, register_model, typeof_impl

from mixreg.core.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])
Record = TypeVar("Record", bound=tuple)


class _Library(codegen.JITCodeLibrary):
    """Optimises once. numba's two earlier rounds serve reference counts, which we do not have."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager(opt=2)
        passes.run(self._final_module, builder)


class _Inner(_Library):
    """A kernel that is only ever linked into others, and so needs no machine code of its own."""

    def _optimize_final_module(self) -> None:
        # Just enough to shrink it, since it is optimised again wherever it is linked.
        passes = binding.create_new_module_pass_manager()
        passes.add_always_inliner_pass()
        passes.add_sroa_pass()
        passes.add_instruction_combine_pass()
        passes.add_simplify_cfg_pass()
        passes.add_global_dead_code_eliminate_pass()
        passes.run(self._final_module, self._codegen._pass_builder(opt=1))

    def _finalize_final_module(self) -> None:
        self._finalized = True

    @property
    def codegen(self) -> Any:
        """What numba gives a function's Python environment to, which no kernel reads."""
        return _WithoutEnvironment(self._codegen)


class _WithoutEnvironment:
    def __init__(self, generator: Any):
        self._generator = generator

    def __getattr__(self, name: str) -> Any:
        return (lambda *_: None) if name == "set_env" else getattr(self._generator, name)


class _CompactLower(lowering.Lower):
    def pre_lower(self) -> None:
        super().pre_lower()
        self.function.attributes.add("optsize")


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _CompactLowering(typed_passes.NativeLowering):
    _name = "mixreg_compact_lowering"
    lowering_class = _CompactLower

    def run_pass(self, state: Any) -> bool:
        kind = _Inner if state.flags.no_cpython_wrapper else _Library
        state.library = kind(state.targetctx.codegen(), state.func_id.func_qualname)
        state.library.enable_object_caching()
        return super().run_pass(state)


class _CompactCompiler(compiler.CompilerBase):
    """numba's pipeline, without LLVM's unrolling: our loops are short, or vectorised by hand."""

    def define_pipelines(self) -> list[Any]:
        pipeline = compiler.DefaultPassBuilder.define_nopython_pipeline(self.state)
        swaps = {typed_passes.NativeLowering: _CompactLowering}
        pipeline.passes = [(swaps.get(step, step), name) for step, name in pipeline.passes]
        pipeline.finalize()
        return [pipeline]


# Kernels allocate nothing, so they need no reference counts, which are slow to compile and run.
_OPTIONS = {
    "_nrt": False,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "pipeline_class": _CompactCompiler,
}


def entry(function: Function, pipeline: type = _CompactCompiler) -> Function:
    """Compile a kernel that Python calls. It releases the GIL, and is cached on disk."""
    dispatcher = numba.njit(nogil=True, **_OPTIONS | {"pipeline_class": pipeline})(function)
    with suppress(RuntimeError):  # no folder can be written, so every run compiles
        dispatcher._cache = KernelCache(function)
    return dispatcher


def looped_entry(function: Function) -> Function:
    """Compile an `entry` with long, plain loops, which LLVM vectorises only in its own pipeline."""
    return entry(function, compiler.Compiler)


def kernel(function: Function) -> Function:
    """Compile a function that only other kernels call."""
    return numba.njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: Function) -> Function:
    """Compile a small function into each kernel that calls it."""
    return numba.njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def pointwise(function: Function) -> Function:
    """Let one row's formula serve kernels, on floats or packs, and Python, on arrays."""
    return register_jitable(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def implements(interface: Callable[..., Any], *owners: type) -> Callable[[Function], Function]:
    """Make a function the body of `interface`, when its first argument is one of the `owners`.

    The owners are named tuples. The choice is made at compile time, so a kernel holds only the
    code that it needs and can still be cached, unlike one that takes functions as arguments.
    """

    def register(body: Function) -> Function:
        @overload(interface, jit_options=_OPTIONS | {"no_cpython_wrapper": True}, strict=False)
        def choose(*arguments: Any) -> Function | None:
            return body if getattr(arguments[0], "instance_class", None) in owners else None

        return body

    return register


class _Whole(types.NamedTuple):
    """The type of a named tuple that is `passed_whole`."""


@register_model(_Whole)
class _WholeModel(models.TupleModel):
    def get_argument_type(self) -> Any:
        return self.get_value_type()

    def as_argument(self, builder: Any, value: Any) -> Any:
        return value

    from_argument = as_argument


def passed_whole(kind: type[Record]) -> type[Record]:
    """Let kernels pass a large named tuple as one value. Field by field is slow to compile."""
    typeof_impl.register(kind)(
        lambda value, context: _Whole([typeof_impl(field, context) for field in value], kind)
    )
    return kind


class _Compiling(event.Listener):
    """Gives the notice once, and pauses the collector, which slows the compiler by a tenth."""

    has_told, depth, was_collecting = False, 0, False

    def on_start(self, compilation: Any) -> None:
        # numba holds a lock while it compiles, so these calls nest.
        if _is_ours(compilation):
            if not _Compiling.has_told:
                _Compiling.has_told = True
                print("mixreg: compiling for this machine; later runs skip this.", file=sys.stderr)
            if _Compiling.depth == 0:
                _Compiling.was_collecting = gc.isenabled()
                gc.disable()
            _Compiling.depth += 1

    def on_end(self, compilation: Any) -> None:
        if _is_ours(compilation):
            _Compiling.depth -= 1
            if _Compiling.depth == 0 and _Compiling.was_collecting:
                gc.enable()


def _is_ours(compilation: Any) -> bool:
    return compilation.data["dispatcher"].py_func.__module__.startswith("mixreg.")


event.register("numba:compile", _Compiling())
