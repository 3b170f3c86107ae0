"""What one node computes. Files store these names, so their meanings never change."""

from typing import Literal, get_args

from slimeneat.compute.jit import inlined
from slimeneat.compute.ops import Batch, clip, exp, fma, sin, tanh

Activation = Literal["tanh", "sigmoid", "relu", "identity", "gauss", "sin", "abs", "square", "clamped"]
ACTIVATIONS: tuple[Activation, ...] = get_args(Activation)
TANH, SIGMOID, RELU, IDENTITY, GAUSS, SIN, ABS, SQUARE, CLAMPED = range(len(ACTIVATIONS))

LIMIT = 1e6  # bounds every value, weight and bias, so that no sum can overflow float32


@inlined
def activate(code: int, x: Batch) -> Batch:
    if code == TANH:
        return tanh(x)
    if code == SIGMOID:
        return fma(tanh(x * 0.5), 0.5, 0.5)
    if code == CLAMPED:
        return clip(x, -1.0, 1.0)
    if code == RELU:
        return clip(x, 0.0, LIMIT)
    x = clip(x, -LIMIT, LIMIT)
    if code == GAUSS:
        return exp(-(x * x))
    if code == SIN:
        return sin(x)
    if code == ABS:
        return abs(x)
    if code == SQUARE:
        return clip(x * x, 0.0, LIMIT)
    return x


@inlined
def leak_into(previous: Batch, fresh: Batch, leak: Batch | float) -> Batch:
    # The offset rounds away anything below 1e-27: a decaying value would otherwise turn subnormal, and slow.
    return fma(previous, leak, fresh * (1.0 - leak)) + 1e-20 - 1e-20
