"""Traced machine code against the same functions run on NumPy."""

from typing import NamedTuple

import numba
import numpy as np
import pytest

from slimeneat.compute import ops
from slimeneat.compute.lanes import WIDTH, zeroed_rows
from slimeneat.compute.tracing import compile_traced, flatten, run_traced, unflatten


class Pair(NamedTuple):
    x: object
    y: object


@numba.njit
def call(address, source, target):
    return run_traced(address, source, target)


def nested_branches(p):
    inner = ops.when(p.y > 2.5, lambda: Pair(p.x * 3, 7.0), p)
    return ops.when(p.x < -2.5, lambda: ops.when(p.y < 0, lambda: Pair(p.y, p.x), inner._replace(x=p.y + 1)), inner)


@pytest.mark.parametrize(
    "function",
    [
        lambda p: (p.x + 1, 1 - p.x, 2 * p.y, 3 / p.y, p.x / p.y, -p.x, abs(p.y), np.float32(2) * p.x, 4.5),
        lambda p: (p.x > p.y, 0 >= p.x, (p.x < 1) & ~(p.y <= 0), (p.x >= 1) | (p.y > 2)),  # noqa: SIM300
        lambda p: (ops.sqrt(abs(p.x)), ops.ceil(p.x), ops.rint(p.y), ops.clip(p.x, -1, 2), ops.fma(p.x, p.y, 1)),
        lambda p: (ops.sin(p.x), ops.cos(p.x), ops.tanh(p.y), ops.exp(p.y)),
        lambda p: ops.where(p.x > 0, (p, 1.0), (Pair(p.y, 0.0), 2.0)),
        lambda p: (ops.rint(p.x) == 1, ops.rint(p.y) != 0, (p.x > 0) * 2.0, p.y - (p.x < 0), p.x**3, p.y**1),
        lambda p: (ops.where(False, p.x, p.y), ops.where(p.x > 0, p.y > 0, p.x)),
        nested_branches,
    ],
)
def test_machine_code_computes_what_numpy_does(function):
    code, rng = compile_traced(function, Pair(0, 0)), np.random.default_rng(0)
    source, target = zeroed_rows(2), zeroed_rows(code.rows)
    for _ in range(50):
        source[:] = rng.uniform(-3, 3, (2, WIDTH)) * rng.choice([0.1, 1])
        any_first = call(code.address, source, target)
        wanted = np.broadcast_arrays(*flatten(function(Pair(*source))))
        np.testing.assert_allclose(target, wanted, rtol=1e-5, atol=1e-6)
        assert any_first == (target[0] > 0).any()


def test_in_place_every_row_is_read_before_any_is_written():
    block = zeroed_rows(3)
    block[:] = [[1], [2], [3]]
    code = compile_traced(lambda t: (t[1], t[0], t[2]), (0, 0, 0), in_place=True)
    call(code.address, block, block)
    assert block[:, 0].tolist() == [2, 1, 3]


def test_an_if_on_a_batch_says_what_to_use():
    with pytest.raises(TypeError, match="use `where`"):
        compile_traced(lambda p: p.x if p.y > 0 else p.y, Pair(0, 0))


def test_a_number_as_a_condition_says_what_to_write():
    with pytest.raises(TypeError, match="write `> 0`"):
        compile_traced(lambda p: ops.where(p.x, 1.0, 2.0), Pair(0, 0))


def test_a_tree_survives_flattening():
    tree = Pair((1, Pair(2, ())), 3)
    assert flatten(tree) == [1, 2, 3]
    assert repr(unflatten(tree, [1, 2, 3])) == repr(tree)
