import graphlib
from types import SimpleNamespace

import numpy as np
import pytest

from slimeneat.evolution.generation import skeleton
from slimeneat.evolution.mutation import Mutator, cross, mutate
from slimeneat.evolution.selection import select
from slimeneat.evolution.settings import Evolution, MutationSettings
from slimeneat.evolution.species import Species, distance
from slimeneat.networks.files import document_from_genome, genome_from_document
from slimeneat.networks.genomes import Genomes, edge_genes, is_delayed, node_genes, source_of, target_of
from slimeneat.networks.network import NetworkBatch
from slimeneat.training.config import RunConfig
from slimeneat.training.tasks.base import Task
from slimeneat.training.trainer import Trainer
from tests.references import network_outputs

STILL = {name: 0.0 for name in MutationSettings.model_fields if name.endswith(("_rate", "_edge", "_node"))}
WILD = {
    "mutation": {
        "add_edge": 2.5,
        "add_node": 0.8,
        "remove_edge": 0.4,
        "remove_node": 0.2,
        "delayed": 0.3,
        "add_unit": 0.1,
        "copy_node": 0.1,
        "scale_node": 0.2,
        "scale_source": 0.2,
        "leak_rate": 0.1,
    },
    "network": {"activations": ["tanh", "sin", "gauss"]},
}


class Recorded(Task):
    def fitness(self, candidates):
        return np.asarray(self.fitness_of(candidates), float)

    def validate(self, champion, scored):
        self.scored = scored
        return champion, None


def evolve(fitness_of, generations, size=40, inputs=3, outputs=2, seed=0, population=(), **sections):
    """Yields each generation with its outcome."""
    config = RunConfig(kind="test", seed=seed, population={"size": size, **dict(population)}, **sections)
    task = Recorded(config, None, skeleton(inputs, outputs, config.network))
    task.fitness_of = fitness_of
    trainer = Trainer(task)
    for _ in range(generations):
        generation = trainer.state.generation
        trainer.step()
        leaders = task.scored.genomes.take(task.scored.leaders)
        yield generation, SimpleNamespace(next=trainer.state.generation, fitness=task.scored.fitness, leaders=leaders)


def noise(seed=0):
    rng = np.random.default_rng(seed)
    return lambda genomes: rng.normal(size=len(genomes))


def members(genomes):
    return [genomes.take([index]) for index in range(len(genomes))]


def mutated(genomes, **rates):
    settings = Evolution.model_validate({"mutation": STILL | rates})
    return mutate(Mutator(settings, np.ones(len(genomes), bool), 100, np.random.default_rng(0)), genomes)


def line(*edges, weight=1.0):
    """One input, one output, and hidden nodes that lie deeper the higher their ids."""
    hidden = sorted({node for edge in edges for node in edge} - {0, 1})
    nodes = node_genes([1, *hidden], depth=[1, *np.divide(hidden, 100)], bias=weight)
    return Genomes.single(1, 1, nodes, edge_genes(*np.transpose(edges), weight))


@pytest.mark.parametrize("seed", range(3))
def test_wild_mutation_keeps_every_genome_sound(seed):
    *_, (generation, _) = evolve(noise(seed), 40, seed=seed, **WILD)
    assert generation.genomes.hidden_counts().max() > 5
    rows = np.random.default_rng(seed).uniform(-1, 1, (2, 3))
    for genome in members(generation.genomes):
        innovation = genome.genes["innovation"]
        assert (np.diff(innovation) > 0).all()
        sorter = graphlib.TopologicalSorter()
        for edge in innovation[~genome.node_mask & ~is_delayed(innovation)]:  # disabled ones too: they may come back
            sorter.add(target_of(edge), source_of(edge))
        sorter.prepare()
        document = document_from_genome(genome)
        genome_from_document(document, "checks that every edge has both its ends")
        outputs = list(map(NetworkBatch.of(genome)[0].activate, rows))
        np.testing.assert_allclose(outputs, network_outputs(document, rows), atol=1e-3)


@pytest.mark.parametrize("step", [False, True])
@pytest.mark.parametrize("size", [2, 3, 41])
@pytest.mark.parametrize(
    "fitness",
    [lambda g: np.zeros(len(g)), lambda g: -1e9 - g.sizes, lambda g: np.full(len(g), -5.0)],
    ids=["zero", "negative", "constant"],
)
def test_hopeless_fitness_keeps_the_exact_population(fitness, size, step):
    sections = {"species": {"stagnation": 1, "protected": 1}, "weight_step": {"enabled": step}}
    for generation, outcome in evolve(fitness, 25, size, **sections):
        assert len(outcome.next.genomes) == outcome.next.species.sizes().sum() == size
        assert len(outcome.leaders) == len(generation.species) >= 1
        assert np.isfinite(outcome.next.genomes.genes["weight"]).all()


def test_removal_can_strip_a_genome_bare():
    *_, (generation, _) = evolve(lambda g: -g.sizes, 15, mutation=STILL | {"remove_edge": 3.0, "add_node": 0.1})
    bare = generation.genomes.take(np.flatnonzero(generation.genomes.sizes == 2))
    assert NetworkBatch.of(bare)[0].activate([1, 2, 3]) == pytest.approx(np.tanh(bare.genes["weight"][:2]), abs=1e-5)


def test_crossover_aligns_genes_and_takes_structure_from_the_fitter():
    fitter, other = line((0, 1), (0, 2), (2, 1), weight=1.0), line((0, 1), (0, 2), (0, 3), (3, 1), weight=2.0)
    children = cross(Genomes.joined([fitter, other]), np.zeros(2000, int), np.ones(2000, int), np.random.default_rng(0))
    genes = children.genes.reshape(2000, -1)
    assert (genes["innovation"] == fitter.genes["innovation"]).all()
    shared = np.isin(fitter.genes["innovation"], other.genes["innovation"])
    np.testing.assert_allclose((genes["weight"] == 2).mean(axis=0), shared / 2, atol=0.04)


def test_a_split_follows_the_paper_and_the_same_split_gets_the_same_number():
    children = mutated(line((0, 1), weight=0.7).take([0, 0, 0]), add_node=1.0)
    for child in members(children):
        edges = {(e["source"], e["target"]): e["weight"] for e in document_from_genome(child)["edges"]}
        assert edges == pytest.approx({(0, 100): 1, (100, 1): 0.7})


def test_silent_growth_leaves_behaviour_unchanged():
    parent = line((0, 1), (0, 2), (2, 1), weight=0.7)
    children = mutated(parent.take([0] * 10), add_node=3.0, add_edge=5.0, silent_nodes=True, new_edge_spread=0.0)
    assert children.edge_counts().min() > 10
    outputs = [NetworkBatch.of(genome)[0].activate([0.3])[0] for genome in (parent, *members(children))]
    assert outputs == pytest.approx([outputs[0]] * 11, abs=1e-6)


def test_adding_an_edge_can_enable_it_again():
    parent = line((0, 1))
    parent.genes["enabled"][1] = False
    assert mutated(parent, add_edge=1.0).edge_counts() == [1]


def test_distance_counts_lone_genes_and_mean_weight_difference():
    *_, (generation, _) = evolve(noise(), 15, **WILD)
    tables = [genome.genes.view(np.recarray) for genome in members(generation.genomes)]
    for a, b in zip(tables, tables[::-1], strict=True):
        one, other = (dict(zip(genes.innovation, genes.weight, strict=True)) for genes in (a, b))
        wanted = len(one.keys() ^ other.keys()) + 0.4 * np.mean(
            [abs(one[k] - other[k]) for k in one.keys() & other.keys()]
        )
        assert distance(a, b, 0.4, np.inf) == pytest.approx(wanted, rel=1e-5)
        for enough in (3, 10, 20):
            assert (distance(a, b, 0.4, enough) < enough) == (wanted < enough)


@pytest.mark.parametrize("target", [3, 12, 30])
def test_the_threshold_steers_toward_the_target(target):
    counts = [len(generation.species) for generation, _ in evolve(noise(), 150, 300, species={"target": target})]
    assert np.mean(counts[50:]) == pytest.approx(target, rel=0.25)


def two_species(sizes, stale=(0, 0), best=(-np.inf, -np.inf)):
    return Species(np.repeat([0, 1], sizes), np.arange(2), np.array(best, float), np.array(stale), 3.0, 2)


def test_fitness_is_shared_so_a_crowd_earns_no_more_than_a_few():
    matings = select(np.ones(100), two_species((90, 10)), Evolution(), np.random.default_rng(0))
    assert np.count_nonzero(matings.fitter >= 90) == 50


def test_a_stagnant_species_dies_unless_it_is_among_the_best():
    species, settings = two_species((10, 10), stale=(50, 50), best=(99, 99)), Evolution(species={"protected": 1})
    matings = select(np.arange(20.0), species, settings, np.random.default_rng(0))
    assert matings.surviving.tolist() == [1]
    assert matings.fitter.min() >= 18  # the top fifth of that species


def test_the_best_genome_passes_on_unchanged_and_lineage_is_kept():
    for generation, outcome in evolve(noise(), 20, **WILD):
        best = generation.genomes.take([outcome.fitness.argmax()]).genes.tobytes()
        assert best in [genome.genes.tobytes() for genome in members(outcome.next.genomes)]
        fitter, other = (outcome.next.parents - generation.number * 40).T
        assert (outcome.fitness[fitter] >= outcome.fitness[other]).all()
        assert np.array_equal(outcome.next.founder, generation.founder[fitter])


def test_the_size_penalty_holds_growth_back():
    sizes = [
        list(evolve(noise(), 40, population={"size_penalty": p}, **WILD))[-1][0].genomes.sizes.mean() for p in (0, 1)
    ]
    assert sizes[1] < sizes[0] / 2


@pytest.mark.parametrize("pairs", [1, 100])
def test_the_weight_step_alone_finds_an_optimum(pairs):
    goal = np.linspace(-2, 2, 8)
    sections = {"mutation": STILL, "species": {"target": 1}, "weight_step": {"enabled": True, "pairs": pairs}}
    *_, (_, outcome) = evolve(lambda g: -((g.genes["weight"].reshape(-1, 8) - goal) ** 2).sum(axis=1), 200, **sections)
    np.testing.assert_allclose(outcome.leaders.genes["weight"], goal, atol=0.1)


@pytest.mark.parametrize("seed", range(3))
def test_classic_neat_grows_a_solution_to_xor(seed):
    rows, wanted = [[0, 0], [0, 1], [1, 0], [1, 1]], np.array([[-1], [1], [1], [-1]])

    def fitness(genomes):
        return -((NetworkBatch.of(genomes).activate(rows) - wanted) ** 2).sum(axis=(1, 2))

    outcomes = (outcome for _, outcome in evolve(fitness, 200, 150, 2, 1, seed))
    winner = next(outcome.leaders.take([0]) for outcome in outcomes if outcome.fitness.max() > -0.5)
    assert winner.hidden_counts() > 0
