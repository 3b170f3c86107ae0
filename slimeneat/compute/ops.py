"""The operations that rules, features and activations are written in.

Called from Python they act on torch tensors. Inside a kernel they act on SIMD lanes, as defined in the second half.
"""

import math
import operator
from typing import TYPE_CHECKING, Any

from llvmlite import ir
from numba import types
from numba.extending import overload

from slimeneat.compute.jit import INLINED, rule
from slimeneat.compute.lanes import Lanes, Mask, define, llvm_function

# One value per game: a tensor, or lanes in a kernel.
if TYPE_CHECKING:
    from torch import Tensor as Batch
else:
    Batch = Any


def where(condition: Batch, yes: Batch | float, no: Batch | float) -> Batch:
    import torch

    return torch.where(condition, yes, no)


def anywhere(condition: Batch) -> bool:
    """Whether to do work that only matters under `condition`. Asking a GPU would stall it, so tensors say yes."""
    return True


def fma(a: Batch, b: Batch | float, c: Batch | float) -> Batch:
    return a * b + c


def at_least(x: Batch, low: float) -> Batch:
    return x.clamp(min=low)


def at_most(x: Batch, high: float) -> Batch:
    return x.clamp(max=high)


@rule
def clip(x: Batch, low: float, high: float) -> Batch:
    return at_most(at_least(x, low), high)


def sqrt(x: Batch) -> Batch:
    return x.sqrt()


def ceil(x: Batch) -> Batch:
    return x.ceil()


def nearest(x: Batch) -> Batch:
    return x.round()


def tanh(x: Batch) -> Batch:
    return x.tanh()


def exp(x: Batch) -> Batch:
    return x.exp()


def sin(x: Batch) -> Batch:
    return x.sin()


def _power_of_two(whole: Batch) -> Batch:
    return whole.exp2()


def _emit_power_of_two(builder: Any, whole: Any) -> Any:
    integers = ir.VectorType(ir.IntType(32), whole.type.count)
    exponent = builder.add(builder.fptosi(whole, integers), integers(127))
    return builder.bitcast(builder.shl(exponent, integers(23)), whole.type)


def _emit_anywhere(builder: Any, mask: Any) -> Any:
    packed = ir.IntType(mask.type.count)
    return builder.icmp_unsigned("!=", builder.bitcast(mask, packed), packed(0))


def _comparison(sign: str) -> Any:
    return lambda builder, a, b: builder.fcmp_ordered(sign, a, b)


define(operator.add, 2, Lanes, ir.IRBuilder.fadd)
define(operator.sub, 2, Lanes, ir.IRBuilder.fsub)
define(operator.mul, 2, Lanes, ir.IRBuilder.fmul)
define(operator.truediv, 2, Lanes, ir.IRBuilder.fdiv)
define(operator.neg, 1, Lanes, ir.IRBuilder.fneg)
define(operator.lt, 2, Mask, _comparison("<"))
define(operator.le, 2, Mask, _comparison("<="))
define(operator.gt, 2, Mask, _comparison(">"))
define(operator.ge, 2, Mask, _comparison(">="))
define(operator.and_, 2, Mask, ir.IRBuilder.and_)
define(operator.or_, 2, Mask, ir.IRBuilder.or_)
define(operator.invert, 1, Mask, ir.IRBuilder.not_)
define(where, 3, Lanes, ir.IRBuilder.select)
define(anywhere, 1, lambda _: types.boolean, _emit_anywhere)
define(at_least, 2, Lanes, lambda builder, x, low: builder.select(builder.fcmp_ordered(">", x, low), x, low))
define(at_most, 2, Lanes, lambda builder, x, high: builder.select(builder.fcmp_ordered("<", x, high), x, high))
define(abs, 1, Lanes, llvm_function("fabs"))
define(fma, 3, Lanes, llvm_function("fma"))
define(sqrt, 1, Lanes, llvm_function("sqrt"))
define(ceil, 1, Lanes, llvm_function("ceil"))
define(nearest, 1, Lanes, llvm_function("rint"))
define(_power_of_two, 1, Lanes, _emit_power_of_two)


@overload(tanh, jit_options=INLINED, strict=False)
def _tanh_on_lanes(x: Any) -> Any:
    def minimax_ratio(x: Batch) -> Batch:
        x = clip(x, -7.6, 7.6)
        s = x * x
        above = fma(fma(fma(s, 1.1844756115e-05, 2.9886088883e-03), s, 1.2960336873e-01), s, 9.9999990654e-01)
        below = fma(fma(fma(s, 2.5946443992e-07, 2.4403713790e-04), s, 2.3968348659e-02), s, 4.6293592003e-01)
        return x * above / fma(below, s, 1.0)

    return minimax_ratio


@overload(exp, jit_options=INLINED, strict=False)
def _exp_on_lanes(x: Any) -> Any:
    def scaled_series(x: Batch) -> Batch:
        x = clip(x, -60.0, 60.0)  # keeps products of the result clear of slow subnormal numbers
        twos = nearest(x * (1 / math.log(2)))
        r = fma(twos, -math.log(2), x)
        tail = fma(fma(fma(r, 1 / 720, 1 / 120), r, 1 / 24), r, 1 / 6)
        return fma(fma(fma(tail, r, 0.5), r, 1.0), r, 1.0) * _power_of_two(twos)

    return scaled_series


_PI_HIGH = 3.1415927410125732  # the float32 nearest π; the remainder is subtracted separately


@overload(sin, jit_options=INLINED, strict=False)
def _sin_on_lanes(x: Any) -> Any:
    def folded_series(x: Batch) -> Batch:
        half_turns = nearest(x * (1 / math.pi))
        r = clip(fma(half_turns, _PI_HIGH - math.pi, fma(half_turns, -_PI_HIGH, x)), -2.0, 2.0)
        r = where(abs(fma(nearest(half_turns * 0.5), -2.0, half_turns)) > 0.5, -r, r)
        s = r * r
        tail = fma(fma(fma(fma(s, -1 / 39916800, 1 / 362880), s, -1 / 5040), s, 1 / 120), s, -1 / 6)
        return fma(tail * s, r, r)

    return folded_series
