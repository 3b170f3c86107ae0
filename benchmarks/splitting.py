"""How much splitting an edge with a tanh node changes a network's output: python benchmarks/splitting.py

The network is one edge of weight 1 from an input to an identity output. Each cell is the change in the output, as a
share of the input, on each step after the input is first held.
"""

import numpy as np
from timing import header, row

from slimeneat.evolution.mutation import Mutator, add_node
from slimeneat.evolution.settings import Evolution
from slimeneat.networks.activations import IDENTITY
from slimeneat.networks.genomes import Genomes, edge_genes, node_genes
from slimeneat.networks.network import NetworkBatch

STEPS = (1, 2, 3, 10)
WHOLE = Genomes.single(1, 1, node_genes([1], 1, activation=IDENTITY), edge_genes(0, 1, 1.0))


def response(genome, size):
    network = NetworkBatch.of(genome)[0]
    return np.array([network.activate([size])[0] for _ in range(max(STEPS))])[np.subtract(STEPS, 1)]


header("Input", "New node's leak", *(f"Step {step}" for step in STEPS))
for size in (0.1, 0.5, 1.0, 3.0):
    for leak in (0.0, 0.5):
        mutator = Mutator(Evolution(), np.ones(1, bool), 2, np.random.default_rng(0))
        split = add_node(mutator, WHOLE.copy(), np.array([0]))
        split.genes["leak"][split.hidden_mask] = leak
        row(size, leak, *(f"{change:.1%}" for change in abs(response(split, size) - response(WHOLE, size)) / size))
