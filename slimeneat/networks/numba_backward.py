"""The gradient of one step of a compiled feed-forward network, on SIMD lanes."""

import numpy as np

from slimeneat.compute.jit import kernel, routine, rule
from slimeneat.compute.lanes import PARTIAL_SUMS, add_product, block_count, load, splat, store, zeroed_rows
from slimeneat.compute.ops import fma, where
from slimeneat.networks.activations import IDENTITY, RELU, TANH
from slimeneat.networks.genomes import Genomes
from slimeneat.networks.numba_step import Index, step_network

DIFFERENTIABLE = (TANH, RELU, IDENTITY)  # the activations whose slope follows from their value


def is_differentiable(genomes: Genomes) -> bool:
    return not genomes.remembers() and bool(np.isin(genomes.genes["activation"], DIFFERENTIABLE).all())


@routine
def backpropagate(
    values: np.ndarray,
    slopes: np.ndarray,
    inputs: int,
    node_count: int,
    nodes: np.ndarray,
    edges: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add to `sums`, which has a row per node and then per edge, the gradient of Σ slopes · values.

    `values` is as `step_network` left it. `slopes` has the same shape, and is all zeros afterwards.
    """
    edge_sums, ones = sums[len(nodes) :], splat(1.0)
    for position in range(node_count - 1, -1, -1):
        node, slot = nodes[position], inputs + position
        slope, value = load(slopes, slot), load(values, slot)
        store(slopes, slot, 0.0)
        if node.activation == TANH:
            slope = slope * fma(value, -value, 1.0)
        elif node.activation == RELU:
            slope = where(value > 0.0, slope, 0.0)
        add_product(sums, position, slope, ones)
        for edge in range(Index(nodes[position - 1].stop if position else 0), Index(node.stop)):
            source = edges[edge].source
            add_product(edge_sums, edge, slope, load(values, source))
            if source >= inputs:
                store(slopes, source, fma(slope, edges[edge].weight, load(slopes, source)))


def zeroed_sums(parameters: int) -> np.ndarray:
    return zeroed_rows(block_count(parameters * PARTIAL_SUMS)).reshape(-1, PARTIAL_SUMS)


@rule
def collect(sums: np.ndarray, gradient: np.ndarray) -> None:
    """Empty `sums` into `gradient`."""
    for row in range(len(gradient)):
        total = np.float32(0)
        for part in range(PARTIAL_SUMS):
            total += sums[row, part]
            sums[row, part] = 0
        gradient[row] = total


@kernel
def loss_gradients(
    blocks: np.ndarray,
    node_count: np.ndarray,
    nodes: np.ndarray,
    edges: np.ndarray,
    outputs: np.ndarray,
    values: np.ndarray,
    slopes: np.ndarray,
    sums: np.ndarray,
    gradients: np.ndarray,
) -> None:
    """For each network, the direction that lowers its one output's loss. A block holds inputs, target and weight.

    The loss is half the squared error. For a sigmoid output it is the cross-entropy, whose slope at the node's sum is
    the error itself, which `backpropagate` passes on unchanged.
    """
    inputs = blocks.shape[1] - 2
    for i in range(len(nodes)):
        for number in range(len(blocks)):
            block = blocks[number]
            for slot in range(inputs):
                store(values, slot, load(block, slot))
            step_network(values, inputs, node_count[i], nodes[i], edges[i])
            store(slopes, outputs[i, 0], (load(block, inputs) - load(values, outputs[i, 0])) * load(block, inputs + 1))
            backpropagate(values, slopes, inputs, node_count[i], nodes[i], edges[i], sums)
        collect(sums, gradients[i])
