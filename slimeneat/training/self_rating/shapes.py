"""Lists of layer sizes as networks, trained a population at a time."""

import functools

import numpy as np

from slimeneat.compute.lanes import to_blocks, zeroed_rows
from slimeneat.networks.compiler import compile_genomes
from slimeneat.networks.genomes import Genomes, source_of, target_of
from slimeneat.networks.network import NetworkBatch
from slimeneat.networks.numba_backward import loss_gradients, zeroed_sums
from slimeneat.training.evolution.descent import Adam
from slimeneat.training.evolution.founders import fan_in_spread, skeleton
from slimeneat.training.evolution.settings import NetworkSettings

LAYERS, WIDEST = 4, 12
_LEARNING_RATE = 0.03


@functools.cache
def _widest(inputs: int) -> Genomes:
    return skeleton(inputs, 1, NetworkSettings(hidden=[WIDEST] * LAYERS, output_activation="identity"))


def networks_of(shapes: np.ndarray, inputs: int, rng: np.random.Generator) -> Genomes:
    """Dense tanh networks with one output and fresh weights."""
    genomes = _widest(inputs).take(np.zeros(len(shapes), np.int64))
    hidden_absent = (np.arange(WIDEST) >= shapes[..., None]).reshape(len(shapes), -1)
    absent = np.pad(hidden_absent, ((0, 0), (inputs + 1, 1)))  # the last column answers for a node gene's source, −1
    innovation = genomes.genes["innovation"]
    genomes = genomes.without(
        absent[genomes.owner, target_of(innovation)] | absent[genomes.owner, source_of(innovation)]
    )
    genomes.genes["weight"] = rng.normal(0, 1.5 * fan_in_spread(genomes))
    return genomes


def trained(genomes: Genomes, rows: np.ndarray, targets: np.ndarray, steps: int) -> NetworkBatch:
    """Each network descends its own squared error on all the rows."""
    networks, optimiser = compile_genomes(genomes), Adam(genomes, pooled=False)
    blocks, gradient = to_blocks(np.column_stack((rows, targets, np.ones(len(rows))))), np.empty_like(optimiser.weights)
    (values, slopes), sums = zeroed_rows(2, networks.slots), zeroed_sums(gradient.shape[1])
    for step in range(steps):
        loss_gradients(blocks, *networks[1:], values, slopes, sums, gradient)
        optimiser.ascend(gradient, _LEARNING_RATE * min(1, 3 * (1 - step / steps)))
        optimiser.write_to(networks.nodes, networks.edges)
    return NetworkBatch(optimiser.genomes())


def errors(networks: NetworkBatch, rows: np.ndarray, targets: np.ndarray) -> np.ndarray:
    networks.reset()
    return np.square(networks.activate(rows)[..., 0] - targets).mean(axis=1)


def as_inputs(shapes: np.ndarray) -> np.ndarray:
    """Within ±1."""
    return (2 * shapes - 1 - WIDEST) / (WIDEST - 1)
