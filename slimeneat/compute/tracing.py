"""Compile a plain Python function of batches to SIMD machine code, which kernels then call by its address.

The function runs once on `Traced` values, and each operation on them writes an LLVM instruction. That takes
milliseconds, so nothing is cached on disk, and every game shares the same kernels.

Arguments and results are trees: tuples or NamedTuples, nested to any depth. Each leaf is one row of a block.
"""

import functools
import operator
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from llvmlite import binding, ir
from numba import types
from numba.core.compiler_lock import global_compiler_lock
from numba.extending import intrinsic

from slimeneat.compute.lanes import OPERATORS, WIDTH, Emitter, array_pointer

_FEATURES = binding.get_host_cpu_features()
# Physics holds many values at once, so a traced function works on one register of a row per call.
_REGISTER = ir.VectorType(ir.FloatType(), 16 if _FEATURES.get("avx512f") else 8)
_REGISTERS_PER_ROW = WIDTH // _REGISTER.count
_SIGNATURE = ir.FunctionType(ir.IntType(32), [_REGISTER.as_pointer()] * 2)
# How many of an instruction's first arguments are truth values.
_CONDITIONS: Any = {ir.IRBuilder.select: 1, ir.IRBuilder.not_: 1, ir.IRBuilder.and_: 2, ir.IRBuilder.or_: 2}


def flatten(tree: Any) -> list[Any]:
    """List the leaves of a tree, in order."""
    return [leaf for branch in tree for leaf in flatten(branch)] if isinstance(tree, tuple) else [tree]


@functools.cache
def leaf_count(tree: Any) -> int:
    """Count the leaves of a tree of plain numbers, which is how many rows it takes."""
    return len(flatten(tree))


def unflatten(template: Any, leaves: Iterable[Any]) -> Any:
    """Build a tree with the shape and types of `template` from `leaves`."""
    remaining = iter(leaves)
    if not isinstance(template, tuple):
        return next(remaining)
    return getattr(template, "_make", tuple)([unflatten(branch, remaining) for branch in template])


class Traced:
    """One value per lane, as a function sees it while it is traced. `emit()` gives its LLVM vector."""

    __array_ufunc__ = None  # so that a NumPy scalar defers to our reflected operators

    def __init__(self, builder: Any, emit: Callable[[], Any]) -> None:
        self.builder = builder
        self.emit = emit

    def __bool__(self) -> bool:
        raise TypeError("a batch has one value per episode, so `if`, `and`, `or` and `not` cannot take it; use `where`")

    def __pow__(self, exponent: int) -> Any:
        return functools.reduce(operator.mul, [self] * exponent) if exponent > 0 else NotImplemented


def apply(emit: Emitter, *arguments: Any) -> Traced:
    """Write one operation on traced values and numbers. Where it takes a number, a truth value is 1 or 0."""
    builder = next(argument.builder for argument in arguments if isinstance(argument, Traced))
    conditions = _CONDITIONS.get(emit, 0)
    masks = [_vector(argument) for argument in arguments[:conditions]]
    if any(mask.type == _REGISTER for mask in masks):
        raise TypeError("a condition must be a comparison; a truth value kept in the state is a number, so write `> 0`")
    result = emit(builder, *masks, *(_floats(builder, argument) for argument in arguments[conditions:]))
    return Traced(builder, lambda: result)


for _operator, (_, _emit, _) in OPERATORS.items():
    _name = _operator.__name__.rstrip("_")
    setattr(Traced, f"__{_name}__", lambda *arguments, emit=_emit: apply(emit, *arguments))
    setattr(Traced, f"__r{_name}__", lambda right, left, emit=_emit: apply(emit, left, right))


def branch_if_any(condition: Traced, compute: Callable[[], Any], otherwise: Any) -> Any:
    """Return the tree `compute()` if `condition` holds in any lane. Otherwise skip its code and return `otherwise`."""
    builder = condition.builder
    skipped = [_floats(builder, leaf) for leaf in flatten(otherwise)]
    entry = builder.block
    with builder.if_then(_any_lane(builder, condition.emit())):
        pairs = enumerate(zip(flatten(compute()), flatten(otherwise), strict=True))
        changed = {index: _floats(builder, new) for index, (new, old) in pairs if new is not old}
        inside = builder.block
    leaves = flatten(otherwise)
    for index, vector in changed.items():
        phi = builder.phi(_REGISTER)
        phi.add_incoming(skipped[index], entry)
        phi.add_incoming(vector, inside)
        leaves[index] = Traced(builder, functools.partial(lambda value: value, phi))
    return unflatten(otherwise, leaves)


class MachineCode(NamedTuple):
    address: int  # for `run_traced`; it means nothing in another process
    rows: int  # how many it writes
    engine: Any  # owns the memory at that address


@global_compiler_lock
def compile_traced(function: Callable[[Any], Any], template: Any, in_place: bool = False) -> MachineCode:
    """Compile a function from a tree like `template`, held in one block, to a tree that goes into another.

    With `in_place`, the two blocks must be the same, and rows that the function passes on are not written.
    """
    module = ir.Module()
    builder = ir.IRBuilder(ir.Function(module, _SIGNATURE, "traced").append_basic_block())
    source, target = builder.function.args

    def pointer(block: Any, row: int) -> Any:
        return builder.gep(block, [ir.IntType(32)(row * _REGISTERS_PER_ROW)])

    def reader(row: int) -> Traced:
        # Loaded in each basic block that uses it, so that a rare branch's inputs take no registers elsewhere.
        load_in = functools.cache(lambda _: builder.load(pointer(source, row), align=4))
        return Traced(builder, lambda: load_in(builder.block))

    inputs = [reader(row) for row in range(leaf_count(template))]
    outputs = flatten(function(unflatten(template, inputs)))
    changed = [row for row, leaf in enumerate(outputs) if not (in_place and leaf is inputs[row])]
    vectors = {row: _floats(builder, outputs[row]) for row in changed}  # before any store
    any_first = _any_lane(builder, builder.fcmp_ordered(">", _floats(builder, outputs[0]), _vector(0)))
    for row, vector in vectors.items():
        builder.store(vector, pointer(target, row), align=4)
    builder.ret(builder.zext(any_first, _SIGNATURE.return_type))
    engine = binding.create_mcjit_compiler(binding.parse_assembly(str(module)), _host_machine())
    return MachineCode(engine.get_function_address("traced"), len(outputs), engine)


@intrinsic
def run_traced(_: Any, address: Any, source: Any, target: Any) -> Any:
    """From a kernel, run machine code on two blocks. Returns whether its first result is above 0 in any lane."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        function = builder.inttoptr(values[0], _SIGNATURE.as_pointer())
        found = _SIGNATURE.return_type(0)
        for register in map(ir.IntType(32), range(_REGISTERS_PER_ROW)):
            blocks = zip((source, target), values[1:], strict=True)
            pointers = [array_pointer(context, builder, kind, block, _REGISTER, register) for kind, block in blocks]
            found = builder.or_(found, builder.call(function, pointers))
        return builder.icmp_unsigned("!=", found, found.type(0))

    return types.boolean(types.intp, source, target), lower


class HoldsAddresses:
    """Base of objects that keep addresses in cached properties, which a copy or pickle must work out afresh."""

    def __getstate__(self) -> dict[str, Any]:
        attributes = vars(self).items()
        return {k: v for k, v in attributes if not isinstance(getattr(type(self), k, None), functools.cached_property)}


def _vector(value: Any) -> Any:
    return value.emit() if isinstance(value, Traced) else _constant(float(value).hex())


@functools.cache
def _constant(hexadecimal: str) -> Any:
    """Return a constant vector. The key is text, since 0.0 == −0.0."""
    return _REGISTER(float.fromhex(hexadecimal))


def _floats(builder: Any, value: Any) -> Any:
    """Return a value as it is stored, which for a mask is 1 or 0."""
    vector = _vector(value)
    return vector if vector.type == _REGISTER else builder.select(vector, _vector(1), _vector(0))


def _any_lane(builder: Any, mask: Any) -> Any:
    packed = ir.IntType(_REGISTER.count)
    return builder.icmp_unsigned("!=", builder.bitcast(mask, packed), packed(0))


def _host_machine() -> Any:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    return target.create_target_machine(binding.get_host_cpu_name(), _FEATURES.flatten(), jit=True)
