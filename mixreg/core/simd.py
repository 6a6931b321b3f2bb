"""Packs of floats that numba kernels treat as numbers, one row of the data to a lane.

Left to itself, the compiler vectorises only innermost loops, and never `exp` or `log`. With
packs, a loop over any number of covariates can sit inside the loop over rows, and intermediate
values stay in registers. Packs support ``+ - * /`` with each other and with floats. `exp` and `log`
also take floats in a kernel, and arrays outside one.

Packs are read from and written to the lines of C-contiguous 2-D arrays, with no bounds check.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    overload,
    register_model,
    type_callable,
)

from mixreg.core.arrays import Floats

Pack = Any

NARROW = 8 if binding.get_host_cpu_features().get("avx512f") else 4
"""Lanes in one register: for loops that hold many running sums."""
WIDE = 4 * NARROW
"""Lanes in four registers: for chains of arithmetic, whose latency they hide."""

EXP_LIMIT = 230.0
"""`exp` clamps its argument here, so that products of three results are never subnormal."""


def aligned_lines(count: int, length: int) -> Floats:
    """Return zeroed lines of at least `length` floats, each starting on a cache line."""
    # An odd number of cache lines keeps one column's entries out of the same cache set.
    stride = 8 * (-(-length // 8) | 1)
    memory = np.zeros(count * stride + 8)
    skip = -memory.__array_interface__["data"][0] % 64 // 8
    return memory[skip : skip + count * stride].reshape(count, stride)


class _PackType(types.Type):
    def __init__(self, lanes: int):
        self.lanes = lanes
        super().__init__(name=f"Pack{lanes}")


@register_model(_PackType)
class _PackModel(models.PrimitiveModel):
    def __init__(self, manager: Any, pack: _PackType):
        super().__init__(manager, pack, ir.VectorType(ir.DoubleType(), pack.lanes))


def _broadcast(builder: Any, scalar: Any, lanes: int) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, lanes), ir.Undefined)
    first = builder.insert_element(empty, scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, empty, ir.VectorType(ir.IntType(32), lanes)(None))


def _address(context: Any, builder: Any, signature: Any, values: Any, lanes: int) -> Any:
    array = context.make_array(signature.args[0])(context, builder, values[0])
    line, column = (context.cast(builder, values[i], signature.args[i], types.intp) for i in (1, 2))
    offset = builder.add(builder.mul(line, builder.extract_value(array.shape, 1)), column)
    pointer = ir.VectorType(ir.DoubleType(), lanes).as_pointer()
    return builder.bitcast(builder.gep(array.data, [offset]), pointer)


def _loader(lanes: int) -> Callable[[Floats, int, int], Pack]:
    @intrinsic
    def load(typing: Any, array: Any, line: Any, column: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return builder.load(_address(context, builder, signature, values, lanes), align=8)

        return _PackType(lanes)(array, types.intp, types.intp), emit

    return load


def _filler(lanes: int) -> Callable[[float], Pack]:
    @intrinsic
    def fill(typing: Any, value: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return _broadcast(builder, values[0], lanes)

        return _PackType(lanes)(types.float64), emit

    return fill


load, load_narrow = _loader(WIDE), _loader(NARROW)
fill, fill_narrow = _filler(WIDE), _filler(NARROW)


@intrinsic
def store(typing: Any, array: Any, line: Any, column: Any, pack: Any) -> Any:
    """Write a pack to ``array[line, column:]``."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        builder.store(values[3], _address(context, builder, signature, values, pack.lanes), align=8)

    return types.void(array, types.intp, types.intp, pack), emit


@intrinsic
def total(typing: Any, pack: Any) -> Any:
    """Add up the lanes, in a fixed order."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        value, lanes = values[0], pack.lanes
        while lanes > 1:
            lanes //= 2
            picks = ir.VectorType(ir.IntType(32), lanes)
            low, high = (picks(list(range(start, start + lanes))) for start in (0, lanes))
            value = builder.fadd(*(builder.shuffle_vector(value, value, i) for i in (low, high)))
        return builder.extract_element(value, ir.IntType(32)(0))

    return types.float64(pack), emit


def _lanewise(function: Any, emit: Callable[..., Any], arity: int = 2) -> None:
    """Define `function` on packs and floats by the instructions that `emit` writes."""

    def result(*operands: Any) -> _PackType | None:
        return next((kind for kind in operands if isinstance(kind, _PackType)), None)

    typers = {1: lambda a: result(a), 2: lambda a, b: result(a, b)}
    type_callable(function)(lambda context: typers[arity])

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = signature.return_type.lanes
        packs = [
            value
            if isinstance(kind, _PackType)
            else _broadcast(builder, context.cast(builder, value, kind, types.float64), lanes)
            for kind, value in zip(signature.args, values, strict=True)
        ]
        return emit(builder, *packs)

    mixed = [(_PackType, _PackType), (_PackType, types.Number), (types.Number, _PackType)]
    for kinds in mixed if arity == 2 else [(_PackType,)]:
        lower_builtin(function, *kinds)(lower)


def _arithmetic(instruction: str) -> Callable[..., Any]:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=("contract",))


def _constant(like: Any, value: float) -> Any:
    return like.type([value] * like.type.count)


def _larger(builder: Any, a: Any, b: Any) -> Any:
    # A NaN in `b` is passed on, so that clamping cannot hide it.
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


def _smaller(builder: Any, a: Any, b: Any) -> Any:
    return builder.select(builder.fcmp_ordered("<", a, b), a, b)


def _multiply_add(builder: Any, a: Any, b: Any, c: Any) -> Any:
    kind = ir.FunctionType(a.type, [a.type] * 3)
    name = f"llvm.fmuladd.v{a.type.count}f64"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), [a, b, c])


def _polynomial(builder: Any, x: Any, coefficients: list[float]) -> Any:
    value = _constant(x, coefficients[-1])
    for coefficient in reversed(coefficients[:-1]):
        value = _multiply_add(builder, value, x, _constant(x, coefficient))
    return value


def _bits(builder: Any, x: Any) -> Any:
    return builder.bitcast(x, ir.VectorType(ir.IntType(64), x.type.count))


_ROUNDER = 1.5 * 2.0**52  # adding it leaves the nearest integer in the low bits


def _exp(builder: Any, x: Any) -> Any:
    # exp x = 2^m exp r, with m whole and |r| at most ln(2)/2.
    x = _smaller(builder, _constant(x, EXP_LIMIT), _larger(builder, _constant(x, -EXP_LIMIT), x))
    rounded = _multiply_add(builder, x, _constant(x, 1 / math.log(2)), _constant(x, _ROUNDER))
    whole = builder.fsub(rounded, _constant(x, _ROUNDER))
    rest = _multiply_add(builder, whole, _constant(x, -math.log(2)), x)
    series = _bits(builder, _polynomial(builder, rest, [1 / math.factorial(j) for j in range(12)]))
    exponent = builder.shl(_bits(builder, rounded), _constant(series, 52))
    return builder.bitcast(builder.add(series, exponent), x.type)


def _log(builder: Any, x: Any) -> Any:
    # log x = m log 2 + 2 atanh((f - 1)/(f + 1)), with f = x / 2^m between 1/√2 and √2.
    bits = _bits(builder, x)
    above = builder.sub(bits, _bits(builder, _constant(x, math.sqrt(0.5))))
    whole = builder.ashr(above, _constant(bits, 52))
    fraction = builder.bitcast(builder.sub(bits, builder.shl(whole, _constant(bits, 52))), x.type)
    one = _constant(x, 1.0)
    ratio = builder.fdiv(builder.fsub(fraction, one), builder.fadd(fraction, one))
    series = _polynomial(builder, builder.fmul(ratio, ratio), [2 / (2 * j + 1) for j in range(10)])
    octaves = builder.fmul(builder.sitofp(whole, x.type), _constant(x, math.log(2)))
    return _multiply_add(builder, ratio, series, octaves)


def larger(a: Pack, b: Pack) -> Pack:
    """Return the larger value of each lane."""
    return np.maximum(a, b)


def exp(x: Pack) -> Pack:
    """Return the exponential of each lane, clamped to ±`EXP_LIMIT`, to 13 digits."""
    return np.exp(np.clip(x, -EXP_LIMIT, EXP_LIMIT))


def log(x: Pack) -> Pack:
    """Return the logarithm of each lane. Lanes must be positive, finite and not subnormal."""
    return np.log(x)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _lanewise(getattr(operator, _name), _arithmetic(_instruction))
    _lanewise(getattr(operator, "i" + _name), _arithmetic(_instruction))
_lanewise(larger, _larger)
_lanewise(exp, _exp, arity=1)
_lanewise(log, _log, arity=1)
overload(exp)(lambda x: (lambda x: math.exp(x)) if isinstance(x, types.Float) else None)
overload(log)(lambda x: (lambda x: math.log(x)) if isinstance(x, types.Float) else None)
