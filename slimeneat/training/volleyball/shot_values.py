"""Shot values: a small network learns each shot's chance of winning, and fitness counts those chances.

Against a good opponent about one shot in twenty wins, so the points of a few games are mostly luck. The chances have
the same mean, and far less variance.
"""

import numpy as np

from slimeneat.compute.lanes import WIDTH, to_blocks, zeroed_rows
from slimeneat.game.shots import OUTCOME, UNDECIDED, Shots
from slimeneat.networks.compiler import compile_genomes, gene_rows
from slimeneat.networks.genomes import Genomes
from slimeneat.networks.numba_backward import loss_gradients, zeroed_sums
from slimeneat.networks.numba_step import record_outputs
from slimeneat.training.evolution.founders import fan_in_spread, skeleton
from slimeneat.training.evolution.settings import NetworkSettings

_INPUTS = OUTCOME
# What is usual for the ball's x, y, vx and vy and then the opponent's, in the units of `state`.
_CENTRE = np.array([-0.02, 0.9, -1.0, 0.0, 0.3, 0.25, 0.0, 0.0], np.float32)
_SPREAD = np.array([0.02, 0.25, 0.4, 0.6, 0.2, 0.12, 1.2, 0.8], np.float32)
_SHAPE = NetworkSettings(hidden=[32, 16], activations=["relu"], output_activation="sigmoid")
_FIRST_LOG_ODDS = -3.0
_BATCHES, _BATCH_SIZE = 8, 64 * WIDTH  # per generation, at most
_RATE, _MOMENTUM, _LONGEST_GRADIENT = 2.5, 0.9, 0.05


def new_shot_model(rng: np.random.Generator) -> Genomes:
    """It gives every shot about the same small chance, which at first simply rewards returning the ball."""
    model = skeleton(_INPUTS, 1, _SHAPE)
    model.genes["weight"] = rng.normal(0, fan_in_spread(model))
    model.genes["weight"][0] = _FIRST_LOG_ODDS  # the output's bias
    return model


def is_shot_model(model: Genomes | None) -> bool:
    """Whether a network from a checkpoint has the shape that the kernels rely on."""
    return bool(model and (len(model), model.inputs, model.outputs) == (1, _INPUTS, 1))


def expected_points(model: Genomes, shots: Shots) -> np.ndarray:
    """For each player, the sum of its shots' chances of winning."""
    players = np.arange(len(shots.counts)).repeat(shots.counts)
    return np.bincount(players, shot_values(model, shots.rows), len(shots.counts))


def shot_values(model: Genomes, shots: np.ndarray) -> np.ndarray:
    """The chance of winning of each row of `Shots.rows`."""
    network = compile_genomes(model)
    chances = np.empty((1, 1, 1, len(shots)), np.float32)
    record_outputs(_input_blocks(shots)[:, None], 1, *network[1:], zeroed_rows(network.slots), chances)
    return chances.ravel()


def fitted(model: Genomes, shots: np.ndarray, rng: np.random.Generator) -> Genomes:
    """The model after a few steps of gradient descent with momentum, on the cross-entropy of the decided shots."""
    decided = np.flatnonzero(shots[:, OUTCOME] != UNDECIDED)
    sample = rng.choice(decided, min(len(decided), _BATCHES * _BATCH_SIZE), replace=False)

    network, rows = compile_genomes(model), np.hstack(gene_rows(model))[0]
    weights, velocity = model.genes["weight"][rows], model.genes["velocity"][rows]
    gradient = np.empty((1, len(rows)), np.float32)
    values, slopes = zeroed_rows(2, network.slots)
    sums = zeroed_sums(len(rows))
    for start in range(0, len(sample), _BATCH_SIZE):
        batch = shots.take(sample[start : start + _BATCH_SIZE], axis=0)
        # Every shot has the same weight, so a short batch takes a short step.
        targets = to_blocks(np.column_stack((batch[:, OUTCOME], np.full(len(batch), 1 / _BATCH_SIZE))))
        loss_gradients(np.hstack((_input_blocks(batch), targets)), *network[1:], values, slopes, sums, gradient)
        length = np.sqrt(np.square(gradient).sum())
        clipped = gradient[0] * (_LONGEST_GRADIENT / max(length, _LONGEST_GRADIENT))
        velocity += (1 - _MOMENTUM) * (clipped - velocity)
        weights += _RATE * velocity
        network.nodes["bias"], network.edges["weight"] = np.split(weights, [network.nodes.shape[1]])

    model = model.copy()
    model.genes["weight"][rows], model.genes["velocity"][rows] = weights, velocity
    return model


def _input_blocks(shots: np.ndarray) -> np.ndarray:
    blocks = to_blocks(shots[:, :_INPUTS])
    blocks -= _CENTRE[:, None]
    blocks /= _SPREAD[:, None]
    return blocks
