"""One step of a compiled network on SIMD lanes: one network, WIDTH independent rows."""

import numpy as np

from slimeneat.compute.jit import kernel, routine, rule
from slimeneat.compute.lanes import WIDTH, load, splat, store
from slimeneat.compute.ops import Batch, fma, tanh
from slimeneat.networks.activations import LIMIT, activate, leak_into
from slimeneat.networks.compiler import PLAIN_TANH, RELAY, SIGN_ONLY

Index = np.uint64  # unsigned, which spares numba's check for negative indices
_ONE, _TWO = Index(1), Index(2)


@routine
def step_network(values: np.ndarray, inputs: int, node_count: int, nodes: np.ndarray, edges: np.ndarray) -> None:
    """Update the nodes' slots of `values`, a (slots, WIDTH) array whose input slots are filled."""
    edge, slot = Index(0), inputs
    for position in range(Index(node_count)):
        node = nodes[position]
        stop = Index(node.stop)
        if node.shortcut == RELAY:
            value = load(values, edges[edge].source)
        else:
            value = _sum(values, edges, edge, stop, node.bias)
            if node.shortcut == PLAIN_TANH:
                value = tanh(value)
            elif node.shortcut != SIGN_ONLY:
                value = activate(node.activation, value)
                value = leak_into(load(values, slot), value, node.leak) if node.leak else value
        store(values, slot, value)
        edge, slot = stop, slot + 1


@rule
def _sum(values: np.ndarray, edges: np.ndarray, edge: Index, stop: Index, bias: float) -> Batch:
    even, odd = splat(bias), splat(0.0)  # two sums, so that each hides the other's latency
    while edge + _ONE < stop:
        even = fma(load(values, edges[edge].source), edges[edge].weight, even)
        odd = fma(load(values, edges[edge + _ONE].source), edges[edge + _ONE].weight, odd)
        edge += _TWO
    if edge < stop:
        even = fma(load(values, edges[edge].source), edges[edge].weight, even)
    return even + odd


@kernel
def record_outputs(
    inputs: np.ndarray,
    settle: int,
    node_count: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    outputs: np.ndarray,
    values: np.ndarray,
    record: np.ndarray,
) -> None:
    """Show every network blocks of (moments, inputs, WIDTH) from rest, holding each moment for `settle` steps.

    `record` has shape (networks, outputs, moments, rows). An output slot below 0 is left as it is.
    """
    for i in range(len(nodes)):
        for block in range(len(inputs)):
            for slot in range(len(values)):
                store(values, slot, 0.0)
            for moment in range(inputs.shape[1]):
                for slot in range(inputs.shape[2]):
                    store(values, slot, load(inputs[block, moment], slot))
                for _ in range(settle):
                    step_network(values, inputs.shape[2], node_count[i], nodes[i], edges[i])
                for output in range(outputs.shape[1]):
                    if outputs[i, output] >= 0:
                        source, target = values[outputs[i, output]], record[i, output, moment, block * WIDTH :]
                        for lane in range(min(WIDTH, len(target))):
                            target[lane] = source[lane]


@kernel
def step_rows(
    tables: np.ndarray,
    values: np.ndarray,
    node_count: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    outputs: np.ndarray,
    record: np.ndarray,
) -> bool:
    """One step of each network on its table of rows, or on the only table. Does nothing if an input is not finite.

    `values` has shape (networks, blocks, slots, WIDTH), and `record` (networks, rows, outputs).
    """
    finite, inputs = True, tables.shape[2]
    for value in tables.flat:
        finite &= abs(value) < np.inf
    for i in range(len(nodes) if finite else 0):
        for number in range(values.shape[1]):
            block, first = values[i, number], number * WIDTH
            rows, results = tables[min(i, len(tables) - 1), first : first + WIDTH], record[i, first : first + WIDTH]
            for lane in range(len(rows)):
                for slot in range(inputs):
                    block[slot, lane] = min(max(rows[lane, slot], -LIMIT), LIMIT)
            step_network(block, inputs, node_count[i], nodes[i], edges[i])
            for output in range(outputs.shape[1]):
                for lane in range(len(rows)):
                    results[lane, output] = block[outputs[i, output], lane]
    return finite
