"""The gradient of one step of a compiled feed-forward network, on SIMD lanes."""

import numpy as np

from slimeneat.compute.jit import routine
from slimeneat.compute.lanes import add_product, load, splat, store
from slimeneat.compute.ops import fma, where
from slimeneat.networks.activations import IDENTITY, RELU, TANH
from slimeneat.networks.genomes import Genomes, is_delayed
from slimeneat.networks.numba_step import Index

DIFFERENTIABLE = (TANH, RELU, IDENTITY)  # the activations whose slope follows from their value


def is_differentiable(genomes: Genomes) -> bool:
    genes = genomes.genes
    remembers = is_delayed(genes["innovation"]).any() or genes["leak"].any()
    return not remembers and bool(np.isin(genes["activation"], DIFFERENTIABLE).all())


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
