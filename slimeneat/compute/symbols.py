"""Record a function of batches as a list of operations, to be written out in another language."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Sequence
from types import SimpleNamespace
from typing import Any

from slimeneat.compute.lanes import OPERATORS


class Symbol:
    """The result of one operation. Its arguments are numbers and other symbols."""

    __array_ufunc__ = None  # so that a NumPy scalar defers to our reflected operators

    def __init__(self, operation: str, *arguments: Any) -> None:
        self.operation = operation
        self.arguments = [each if isinstance(each, Symbol) else float(each) for each in arguments]

    def __array_namespace__(self) -> Any:
        return _LIBRARY

    def __bool__(self) -> bool:
        raise TypeError("a symbol has no value yet")


def _clip(x: Symbol, low: float | None, high: float | None) -> Symbol:
    return Symbol("minimum", x, high) if low is None else Symbol("maximum", x, low)  # `ops` gives one bound at a time


_FUNCTIONS = ("where", "sqrt", "ceil", "round", "tanh", "exp", "sin", "log")
_LIBRARY = SimpleNamespace(clip=_clip, **{name: functools.partial(Symbol, name) for name in _FUNCTIONS})
for _operator in OPERATORS:
    _name = _operator.__name__.rstrip("_")
    setattr(Symbol, f"__{_name}__", lambda *arguments, name=_name: Symbol(name, *arguments))
    setattr(Symbol, f"__r{_name}__", lambda right, left, name=_name: Symbol(name, left, right))


def column(table: str, index: int) -> Symbol:
    """Return the symbol for one number of a named argument."""
    return Symbol(table, index)


def weighted_sum(bias: float, weights: Sequence[float], values: Sequence[Any]) -> Symbol:
    """Return one operation, "dot", whose arguments are the bias, the weights and then the values."""
    return Symbol("dot", bias, *weights, *values)


def in_order(results: Iterable[Any]) -> list[Symbol]:
    """List every symbol that some results need, each after its own arguments."""
    ordered: dict[int, Symbol] = {}
    waiting = [each for each in results if isinstance(each, Symbol)][::-1]
    while waiting:
        missing = [each for each in waiting[-1].arguments if isinstance(each, Symbol) and id(each) not in ordered]
        if missing:
            waiting += reversed(missing)
        else:
            ordered.setdefault(id(waiting[-1]), waiting.pop())
    return list(ordered.values())
