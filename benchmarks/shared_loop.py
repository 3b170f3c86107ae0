"""One step of a game that a whole population plays together, beside neat-python: python benchmarks/shared_loop.py

Both sides step the same networks, which neat-python evolved for 30 generations, with one output each. neat-python gets
its rows as lists, and we get one array. Seeds 0 to 4 give a median and a range.
"""

import random
import tempfile
from pathlib import Path

import neat
import numpy as np
from neat.export import export_network_json
from timing import best_seconds, header, row

import slimeneat
from slimeneat.networks.genomes import Genomes
from slimeneat.networks.network import NetworkBatch
from slimeneat.studies.compare.arms import neat_config

STEPS = 300


def evolved(size, inputs, seed):
    random.seed(seed)
    config = neat_config(pop_size=size, num_inputs=inputs, num_outputs=1, feed_forward=True)
    rows = np.random.default_rng(seed).normal(size=(8, inputs)).tolist()

    def judge(genomes, _):
        for _, genome in genomes:
            network = neat.nn.FeedForwardNetwork.create(genome, config)
            genome.fitness = -sum(abs(network.activate(each)[0] - np.tanh(each[0] * each[1])) for each in rows)

    population = neat.Population(config)
    population.run(judge, 30)
    return [neat.nn.FeedForwardNetwork.create(genome, config) for genome in population.population.values()]


def as_batch(networks):
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{index}.json") for index in range(len(networks))]
        for network, file in zip(networks, files, strict=True):
            export_network_json(network, str(file))
        return NetworkBatch.of(Genomes.joined([slimeneat.load_network(file).genome for file in files]))


def microseconds(size, inputs, share_alive, seed):
    theirs = evolved(size, inputs, seed)
    ours, rng = as_batch(theirs), np.random.default_rng(seed)
    table, alive = rng.normal(size=(len(theirs), inputs)), rng.random(len(theirs)) < share_alive
    living = [(theirs[index], table[index].tolist()) for index in np.flatnonzero(alive)]
    steps = lambda: ours.step(table, alive), lambda: [network.activate(own) for network, own in living]
    np.testing.assert_allclose(steps[0]()[alive], steps[1](), atol=1e-4)
    return [1e6 / STEPS * best_seconds(lambda step=step: [step() for _ in range(STEPS)], 5) for step in steps]


header("Networks", "Inputs", "Alive", "slimeneat, µs", "neat-python, µs", "Ratio")
for case in ((150, 3, 1.0), (150, 8, 1.0), (150, 3, 0.2), (15, 3, 1.0), (1500, 3, 1.0)):
    ours, theirs = np.transpose([microseconds(*case, seed) for seed in range(5)])
    ratios = theirs / ours
    spread = f"{np.median(ratios):.1f}× ({ratios.min():.1f}–{ratios.max():.1f})"
    row(f"{case[0]:,}", case[1], f"{case[2]:.0%}", f"{np.median(ours):.1f}", f"{np.median(theirs):.0f}", spread)
