"""The operations that Sims and activations are written in, beside Python's arithmetic and comparisons.

Each acts on a batch: NumPy values, a torch tensor, traced values, symbols, or lanes inside a kernel.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numpy as np
from llvmlite import ir
from numba.extending import overload

from slimeneat.compute.jit import INLINED, Function, inlined
from slimeneat.compute.lanes import Emitter, define, llvm_function
from slimeneat.compute.tracing import Traced, apply, branch_if_any, flatten, unflatten

Batch = Any  # one number or truth value per episode
Tree = TypeVar("Tree")  # a batch, or nested tuples of batches

_PI_HIGH = 3.1415927410125732  # the float32 nearest π; the remainder is subtracted separately


def array_library(array: Any) -> Any:
    """Return the module torch for a tensor, numpy for a number, and for anything else the library that it names."""
    if hasattr(array, "__array_namespace__"):
        return array.__array_namespace__()
    if not hasattr(array, "is_cuda"):
        return np
    import torch

    return torch


def _instruction(emit: Emitter) -> Callable[[Function], Function]:
    """Decorate an operation on arrays, so that on traced values and lanes it is the instruction `emit`."""

    def decorate(on_arrays: Function) -> Function:
        @functools.wraps(on_arrays)
        def operation(*arguments: Any) -> Any:
            is_traced = any(isinstance(argument, Traced) for argument in arguments)
            return apply(emit, *arguments) if is_traced else on_arrays(*arguments)

        define(operation, on_arrays.__code__.co_argcount, emit)
        return cast(Function, operation)

    return decorate


def _approximation(series: Callable[[Batch], Batch]) -> Callable[[Batch], Batch]:
    """Decorate a series, so that traced values and lanes use it, and arrays their library's function of that name."""

    @functools.wraps(series)
    def operation(x: Batch) -> Batch:
        return series(x) if isinstance(x, Traced) else getattr(array_library(x), series.__name__)(x)

    overload(operation, jit_options=INLINED, strict=False)(lambda x: series)
    return operation


def where(condition: Batch, yes: Any, no: Any) -> Any:
    """Pick `yes` where `condition` holds and `no` elsewhere. They are numbers, batches or like trees of them."""
    if isinstance(condition, bool):
        return yes if condition else no
    pairs = zip(flatten(yes), flatten(no), strict=True)
    return unflatten(no, [a if a is b else _select(condition, a, b) for a, b in pairs])


define(where, 3, ir.IRBuilder.select)


@_instruction(ir.IRBuilder.select)
def _select(condition: Batch, yes: Batch, no: Batch) -> Batch:
    return array_library(condition).where(condition, yes, no)


def when(condition: Batch, compute: Callable[[], Tree], otherwise: Tree) -> Tree:
    """Return `where(condition, compute(), otherwise)`, for a rare condition: SIMD code skips needless work."""
    if isinstance(condition, Traced):
        return branch_if_any(condition, lambda: where(condition, compute(), otherwise), otherwise)
    return where(condition, compute(), otherwise)


@_instruction(llvm_function("fma"))
def fma(a: Batch, b: Batch, c: Batch) -> Batch:
    """Return a · b + c, which SIMD code rounds only once."""
    return a * b + c


@_instruction(lambda builder, x, low: builder.select(builder.fcmp_ordered(">", x, low), x, low))
def at_least(x: Batch, low: float) -> Batch:
    return array_library(x).clip(x, low, None)


@_instruction(lambda builder, x, high: builder.select(builder.fcmp_ordered("<", x, high), x, high))
def at_most(x: Batch, high: float) -> Batch:
    return array_library(x).clip(x, None, high)


@inlined
def clip(x: Batch, low: float, high: float) -> Batch:
    return at_most(at_least(x, low), high)


@_instruction(llvm_function("sqrt"))
def sqrt(x: Batch) -> Batch:
    return array_library(x).sqrt(x)


@_instruction(llvm_function("ceil"))
def ceil(x: Batch) -> Batch:
    return array_library(x).ceil(x)


@_instruction(llvm_function("rint"))
def rint(x: Batch) -> Batch:
    """Round to the nearest whole number."""
    return array_library(x).round(x)


def _emit_power_of_two(builder: Any, whole: Any) -> Any:
    integers = ir.VectorType(ir.IntType(32), whole.type.count)
    exponent = builder.add(builder.fptosi(whole, integers), integers(127))
    return builder.bitcast(builder.shl(exponent, integers(23)), whole.type)


@_instruction(_emit_power_of_two)
def _power_of_two(whole: Batch) -> Batch:
    return 2.0**whole


def _emit_exponent(builder: Any, x: Any) -> Any:
    integers = ir.VectorType(ir.IntType(32), x.type.count)
    return builder.sitofp(builder.sub(builder.lshr(builder.bitcast(x, integers), integers(23)), integers(127)), x.type)


@_instruction(_emit_exponent)
def _exponent(x: Batch) -> Batch:
    """Return the whole part of log₂ x."""
    return np.floor(np.log2(x))


@_approximation
def log(x: Batch) -> Batch:
    """Return the natural logarithm of a number from 10⁻³⁷ to 10³⁷."""
    twos = _exponent(x * math.sqrt(2))
    mantissa = x * _power_of_two(-twos)
    r = (mantissa - 1.0) / (mantissa + 1.0)
    s = r * r
    return fma(fma(fma(fma(fma(s, 2 / 9, 2 / 7), s, 2 / 5), s, 2 / 3), s, 2.0), r, twos * math.log(2))


@_approximation
def tanh(x: Batch) -> Batch:
    x = clip(x, -7.6, 7.6)
    s = x * x
    numerator = fma(fma(fma(s, 1.1844756115e-05, 2.9886088883e-03), s, 1.2960336873e-01), s, 9.9999990654e-01)
    denominator = fma(fma(fma(s, 2.5946443992e-07, 2.4403713790e-04), s, 2.3968348659e-02), s, 4.6293592003e-01)
    return x * numerator / fma(denominator, s, 1.0)


@_approximation
def exp(x: Batch) -> Batch:
    x = clip(x, -60.0, 60.0)  # keeps products of the result clear of slow subnormal numbers
    twos = rint(x * (1 / math.log(2)))
    r = fma(twos, -math.log(2), x)
    tail = fma(fma(fma(r, 1 / 720, 1 / 120), r, 1 / 24), r, 1 / 6)
    return fma(fma(fma(tail, r, 0.5), r, 1.0), r, 1.0) * _power_of_two(twos)


@_approximation
def sin(x: Batch) -> Batch:
    half_turns = rint(x * (1 / math.pi))
    r = clip(fma(half_turns, _PI_HIGH - math.pi, fma(half_turns, -_PI_HIGH, x)), -2.0, 2.0)
    r = where(abs(fma(rint(half_turns * 0.5), -2.0, half_turns)) > 0.5, -r, r)
    s = r * r
    tail = fma(fma(fma(fma(s, -1 / 39916800, 1 / 362880), s, -1 / 5040), s, 1 / 120), s, -1 / 6)
    return fma(tail * s, r, r)


def cos(x: Batch) -> Batch:
    return sin(x + math.pi / 2)
