import numpy as np

from slimeneat.networks.genomes import Genomes, edge_genes, node_genes
from slimeneat.training.evolution.whitening import Whitener


def test_a_nodes_noise_has_the_inverse_of_its_own_inputs_moments():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(5000, 3)) @ rng.normal(size=(3, 3)) + [2, 0, -1]
    # The output (3) reads inputs 0 and 2 and the hidden node (4), which reads inputs 1 and 2.
    genome = Genomes.single(3, 1, node_genes([3, 4], [2, 1]), edge_genes([0, 2, 4, 1, 2], [3, 3, 3, 4, 4], 0.0))
    directions = rng.standard_normal((200_000, 7), np.float32)
    Whitener.of(inputs).whiten(genome, directions)

    wanted = np.eye(7)
    for genes, columns in ((slice(0, 3), [0, 2]), (slice(4, 7), [1, 2])):
        seen = np.c_[np.ones(5000), inputs[:, columns]]
        wanted[genes, genes] = np.linalg.inv(seen.T @ seen / 5000 + 0.25 * np.eye(3))
    np.testing.assert_allclose(np.cov(directions.T), wanted, atol=0.03)
