import random

import neat
import numpy as np
import pytest

from slimeneat.networks.genomes import Genomes, edge_genes, node_genes
from slimeneat.studies.compare import arms
from slimeneat.studies.compare.study import median_interval, wilson_interval


@pytest.mark.parametrize("solved", [True, False])
def test_both_engines_give_one_graph_the_same_predictions(solved):
    """So the arms differ in their search alone."""
    rows, _ = arms.arm_config(4, 10, 0).rows()
    config = arms.neat_config(pop_size=10, num_inputs=4)
    random.seed(0)
    for genome in neat.Population(config).population.values():
        for _ in range(20):
            genome.mutate(config.genome_config)
        ids = {key: number for number, key in enumerate([*config.genome_config.input_keys, *sorted(genome.nodes)])}
        nodes = node_genes([ids[key] for key in genome.nodes], 1, [node.bias for node in genome.nodes.values()])
        edges = [edge_genes(ids[a], ids[b], edge.weight) for (a, b), edge in genome.connections.items() if edge.enabled]
        (ours,) = arms.synchronous_predictions(Genomes.single(4, int(not solved), nodes, *edges), rows)
        theirs = arms.neat_predictions(genome, config, rows, solved)
        np.testing.assert_allclose(ours, theirs, atol=5e-3 if solved else 1e-4)  # the readout magnifies float32 error


def test_the_wilson_interval_matches_tables():
    assert wilson_interval(0, 10) == pytest.approx((0, 0.2775), abs=1e-4)
    assert wilson_interval(7, 10) == pytest.approx((0.3968, 0.8922), abs=1e-4)


def test_the_medians_interval_matches_the_sign_tests_table():
    assert [median_interval(range(1, count + 1)) for count in (5, 6, 10, 20)] == [None, (1, 6), (2, 9), (6, 15)]
