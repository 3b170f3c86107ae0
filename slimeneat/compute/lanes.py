"""A numba value type that holds one float32 per game and lives in SIMD registers.

LLVM's auto-vectoriser gives up on a loop as large as a game step, so the vectors are explicit. No operation
carries a fast-math flag: a function gives the same bits wherever it is inlined.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

# Networks hold few values at once, so they run on whole rows, whose registers hide each other's latency.
# Physics holds many, so it runs on one register's worth of a row at a time, a strip. The results are the same.
WIDTH = 32
_STRIP_WIDTH = 16 if binding.get_host_cpu_features().get("avx512f") else 8
STRIPS = WIDTH // _STRIP_WIDTH
PARTIAL_SUMS = 8
_CACHE_LINE = 64


class _Vector(types.Type):
    element: Any

    def __init__(self, width: int) -> None:
        self.width = width
        super().__init__(f"slimeneat.{type(self).__name__}({width})")


class Lanes(_Vector):
    element = ir.FloatType()


class Mask(_Vector):
    element = ir.IntType(1)


@register_model(Lanes)
@register_model(Mask)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, ir.VectorType(kind.element, kind.width))


def define(function: Callable[..., Any], arity: int, result: Callable[[int], Any], emit: Callable[..., Any]) -> None:
    """Teach numba `function` for calls with a vector argument. `emit(builder, *vectors)` writes its LLVM."""

    def width_of(kinds: Any) -> int | None:
        return next((kind.width for kind in kinds if isinstance(kind, _Vector)), None)

    def typer(*kinds: Any) -> Any:
        return result(width) if (width := width_of(kinds)) else None

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return emit(builder, *(_widen(context, builder, *pair, width_of(signature.args)) for pair in pairs))

    # numba reads the typer's parameters, so they have to be spelt out.
    typers = (lambda a: typer(a), lambda a, b: typer(a, b), lambda a, b, c: typer(a, b, c))
    type_callable(function)(lambda _: typers[arity - 1])
    for scalars in range(arity):
        lower_builtin(function, *[types.Number] * scalars, _Vector, *[types.Any] * (arity - scalars - 1))(lower)


def llvm_function(name: str) -> Callable[..., Any]:
    def emit(builder: Any, *vectors: Any) -> Any:
        kind = vectors[0].type
        signature, full_name = ir.FunctionType(kind, [kind] * len(vectors)), f"llvm.{name}.v{kind.count}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, full_name), vectors)

    return emit


def _widen(context: Any, builder: Any, kind: Any, value: Any, width: Any) -> Any:
    """Broadcast a scalar as float32, which also keeps Python literals from promoting to float64."""
    if isinstance(kind, _Vector):
        return value
    scalar, index = context.cast(builder, value, kind, types.float32), ir.IntType(32)
    first = builder.insert_element(ir.VectorType(ir.FloatType(), width)(ir.Undefined), scalar, index(0))
    return builder.shuffle_vector(first, first, ir.VectorType(index, width)(None))


Rows = np.ndarray | tuple[np.ndarray, int]  # a float32 array of shape (rows, WIDTH), alone or with a strip number


def _width_of_rows(kind: Any) -> int:
    array, width = (kind[0], _STRIP_WIDTH) if isinstance(kind, types.BaseTuple) else (kind, WIDTH)
    if (array.dtype, array.ndim, array.layout) != (types.float32, 2, "C"):
        raise TypeError(f"{array} does not hold rows of lanes")
    return width


def _pointer(context: Any, builder: Any, kind: Any, rows: Any, row: Any) -> Any:
    vector = ir.VectorType(ir.FloatType(), _width_of_rows(kind))
    if isinstance(kind, types.BaseTuple):
        kind, (rows, strip) = kind[0], cgutils.unpack_tuple(builder, rows)
        row = builder.add(builder.mul(row, row.type(STRIPS)), strip)
    return builder.gep(
        builder.bitcast(context.make_array(kind)(context, builder, rows).data, vector.as_pointer()), [row]
    )


@intrinsic
def load(_: Any, rows: Any, row: Any) -> Any:
    """Read one row of `Rows`. The index is not checked."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_pointer(context, builder, rows, *values), align=4)

    return Lanes(_width_of_rows(rows))(rows, types.intp), lower


@intrinsic
def store(_: Any, rows: Any, row: Any, value: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        vector = _widen(context, builder, value, values[2], _width_of_rows(rows))
        builder.store(vector, _pointer(context, builder, rows, *values[:2]), align=4)

    return types.none(rows, types.intp, value), lower


@intrinsic
def splat(_: Any, scalar: Any) -> Any:
    """A whole row of one value."""
    return Lanes(WIDTH)(scalar), lambda context, builder, _, values: _widen(context, builder, scalar, values[0], WIDTH)


@intrinsic
def store_columns(_: Any, table: Any, column: Any, rows: Any) -> Any:
    """Transpose a tuple of four whole rows into `table[:WIDTH, column : column + 4]`, with no check of bounds."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        def shuffled(a: Any, b: Any, picks: Any) -> Any:
            return builder.shuffle_vector(a, b, ir.VectorType(ir.IntType(32), len(picks))(list(picks)))

        a, b, c, d = cgutils.unpack_tuple(builder, values[2])
        halves = shuffled(a, b, range(2 * WIDTH)), shuffled(c, d, range(2 * WIDTH))
        woven = shuffled(*halves, [row * WIDTH + lane for lane in range(WIDTH) for row in range(4)])
        array = context.make_array(table)(context, builder, values[0])
        for lane in range(WIDTH):
            four = shuffled(woven, woven, range(4 * lane, 4 * lane + 4))
            cell = cgutils.get_item_pointer(context, builder, table, array, [values[1].type(lane), values[1]])
            builder.store(four, builder.bitcast(cell, four.type.as_pointer()), align=4)

    return types.none(table, types.intp, rows), lower


@intrinsic
def add_product(_: Any, sums: Any, row: Any, a: Any, b: Any) -> Any:
    """Add the dot product of two whole rows to the PARTIAL_SUMS float32 in `sums[row]`. The index is not checked."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        part, picks = (ir.VectorType(kind, PARTIAL_SUMS) for kind in (ir.FloatType(), ir.IntType(32)))
        data = context.make_array(sums)(context, builder, values[0]).data
        cell = builder.gep(builder.bitcast(data, part.as_pointer()), [values[1]])
        total = builder.load(cell, align=4)
        for start in range(0, WIDTH, PARTIAL_SUMS):
            lanes = picks(list(range(start, start + PARTIAL_SUMS)))
            total = llvm_function("fma")(builder, *(builder.shuffle_vector(v, v, lanes) for v in values[2:]), total)
        builder.store(total, cell, align=4)

    return types.none(sums, types.intp, a, b), lower


def block_count(lanes: int) -> int:
    return -(-lanes // WIDTH)


def zeroed_rows(*shape: int) -> np.ndarray:
    """A float32 array of shape (*shape, WIDTH) that starts on a cache line."""
    size = math.prod(shape) * WIDTH
    raw = np.zeros(size + _CACHE_LINE // 4, np.float32)
    skip = -raw.ctypes.data % _CACHE_LINE // 4
    return raw[skip : skip + size].reshape(*shape, WIDTH)


def to_blocks(table: np.ndarray) -> np.ndarray:
    """Lay a (count, columns) table out as (blocks, columns, WIDTH), padded with zeros."""
    padded = np.zeros((block_count(len(table)) * WIDTH, table.shape[1]), np.float32)
    padded[: len(table)] = table
    return padded.reshape(-1, WIDTH, table.shape[1]).transpose(0, 2, 1).copy()


def from_blocks(blocks: np.ndarray, count: int) -> np.ndarray:
    """The inverse of `to_blocks`, over any leading axes."""
    return blocks.swapaxes(-1, -2).reshape(*blocks.shape[:-3], -1, blocks.shape[-2])[..., :count, :]
