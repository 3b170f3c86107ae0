import numpy as np
import pytest

from slimeneat.backends.cpu import CPU
from slimeneat.evolution.generation import Generation, skeleton
from slimeneat.evolution.learners.ridge import Ridge, solve
from slimeneat.evolution.settings import Evolution
from slimeneat.networks.files import document_from_genome
from slimeneat.networks.genomes import Genomes, edge_genes, node_genes
from slimeneat.networks.rows import Rows
from slimeneat.training.tasks.recipes import ridge_recipe
from tests.references import network_step

PENALTY = 1e-3


def least_squares(features, targets):
    """One genome's ridge as an ordinary least-squares problem, with a row added per weight."""
    design = np.c_[features.T, np.ones(features.shape[1])]
    prior = np.diag(np.r_[np.sqrt(PENALTY * features.shape[1] * (1 + features.var(axis=1))), 0])
    wanted = np.r_[targets.T, np.zeros((len(prior), len(targets)))]
    return (design @ np.linalg.lstsq(np.r_[design, prior], wanted)[0]).T


@pytest.fixture(scope="module")
def genomes():
    """Recurrent, leaky graphs of many sizes."""
    rng, settings = (
        np.random.default_rng(0),
        Evolution(**ridge_recipe(0, 12, add_unit=0.4, add_edge=1.0, leak_rate=0.1)),
    )
    generation = Generation.first(skeleton(3, 0, settings.network), 1.0, 12, 0)
    kept = []
    for _ in range(12):
        generation, _ = generation.breed(rng.random(12), settings)
        kept.append(generation.genomes.take([-1]))
    return Genomes.joined(kept)


def random_rows(moments=1):
    rng = np.random.default_rng(1)
    return Rows(rng.normal(size=(moments, 37, 3)), rng.normal(size=(2, moments * 37)), classify=False)


@pytest.mark.parametrize(("moments", "settle"), [(1, 3), (3, 1)])
def test_the_batched_solve_equals_a_float64_reference_per_genome(backend, genomes, moments, settle):
    rows = random_rows(moments)
    batched = Ridge(rows, settle, PENALTY, backend).predictions(genomes)
    assert len(set(genomes.hidden_counts())) > 2
    for index, ours in enumerate(batched):
        document, states, features = document_from_genome(genomes.take([index])), [{}] * len(rows), []
        for moment in rows.inputs:
            for _ in range(settle):
                states = [network_step(document, row, state) for row, state in zip(moment, states, strict=True)]
            features += [list(state.values()) for state in states]
        np.testing.assert_allclose(ours, least_squares(np.transpose(features), rows.targets), atol=1e-4)


def test_padding_leaves_predictions_unchanged_and_the_saved_network_gives_them(backend, genomes):
    rows = random_rows()
    ridge = Ridge(rows, 3, PENALTY, backend)
    for index, padded in enumerate(ridge.predictions(genomes)):
        alone = genomes.take([index])
        np.testing.assert_allclose(ridge.predictions(alone)[0], padded, atol=1e-10 if backend == CPU else 1e-5)
        np.testing.assert_allclose(rows.predictions(ridge.with_readout(alone), 3), padded, atol=1e-4)


def test_duplicate_constant_and_huge_features_do_not_break_the_solve():
    signal = np.random.default_rng(0).normal(size=50)
    awkward = np.array([signal, signal, 1e6 * np.sign(signal), 1e6 * np.sign(signal), np.full(50, 1e6), np.zeros(50)])
    weights, intercepts = solve(awkward[None], 2 * signal[None] + 1, 1e-7)
    np.testing.assert_allclose((weights @ awkward + intercepts)[0, 0], 2 * signal + 1, atol=1e-4)


def test_units_that_overflow_still_give_a_finite_fit(backend):
    runaway = Genomes.single(
        3, 0, node_genes([3, 4], 1, 1e6, 7), edge_genes([[0], [3], [4]], [3, 4], 1e6, delayed=True)
    )
    rows = random_rows()
    (outputs,) = Ridge(rows, 20, 1e-7, backend).predictions(runaway)
    assert rows.error(outputs) <= rows.targets.var(axis=1).mean()
