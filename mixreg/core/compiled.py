"""How the package's numba kernels are compiled.

numba has no public way to set a function's attributes, or to replace its cache. So the package
states an upper bound on numba, which may be raised when tests/core/test_compiled.py passes.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, TypeVar

import numba
from numba.core import compiler, compiler_machinery, event, lowering, typed_passes
from numba.extending import overload, register_jitable

from mixreg.core.cache import KernelCache

Function = TypeVar("Function", bound=Callable[..., Any])


class _CompactLower(lowering.Lower):
    def pre_lower(self) -> None:
        super().pre_lower()
        self.function.attributes.add("optsize")


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class _CompactLowering(typed_passes.NativeLowering):
    _name = "mixreg_compact_lowering"
    lowering_class = _CompactLower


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


class _CompileNotice(event.Listener):
    given = False

    def on_start(self, compilation: Any) -> None:
        ours = compilation.data["dispatcher"].py_func.__module__.startswith("mixreg.")
        if ours and not _CompileNotice.given:
            _CompileNotice.given = True
            print("mixreg: compiling for this machine; later runs skip this.", file=sys.stderr)

    def on_end(self, compilation: Any) -> None:
        pass


@contextmanager
def compile_notice() -> Iterator[None]:
    """Say in one line why the call is slow, if a kernel has to be compiled."""
    with event.install_listener("numba:compile", _CompileNotice()):
        yield
