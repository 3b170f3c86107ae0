"""Small things that several test files need."""

import dataclasses
from pathlib import Path

import numpy as np

from slimeneat.game.features import OBSERVATIONS
from slimeneat.game.players import Controls, Players
from slimeneat.networks.files import genome_from_document
from slimeneat.networks.genomes import Genomes, edge_genes, node_genes
from slimeneat.training import tasks, trainer
from slimeneat.training.state import Saved
from slimeneat.training.volleyball.state import VolleyballState
from tests.references import random_graph


def population_of(documents):
    return Genomes.joined([genome_from_document(document, "test") for document in documents])


def random_players(rng, count, observation="relative"):
    features = OBSERVATIONS[observation]
    documents = [random_graph(rng, len(features), 3, hidden=int(rng.integers(12))) for _ in range(count)]
    return Players(population_of(documents), Controls(features))


def chaser():
    """Stands a little behind where the ball will land, which is enough for long rallies."""
    nodes = node_genes([1, 2, 3], depth=1, bias=[-0.3, 0.1, -1])
    return Players(Genomes.single(1, 3, nodes, edge_genes(0, [1, 2], [-1, 1])), Controls(("landing_dx",)))


class Script:
    """An agent that presses recorded buttons."""

    def __init__(self, buttons):
        self.buttons = buttons

    def reset(self):
        self.step = -1

    def act(self, state):
        self.step += 1
        return self.buttons[self.step % len(self.buttons)]


class Wrapped:
    """Hides that an agent is a network, so that it is played through `act`."""

    def __init__(self, agent):
        self.agent = agent

    def reset(self):
        self.agent.reset()

    def act(self, state):
        return self.agent.act(state)


def assert_same(one, other):
    """Exact equality of dataclasses that hold arrays."""
    if dataclasses.is_dataclass(one):
        for field in dataclasses.fields(one):
            assert_same(getattr(one, field.name), getattr(other, field.name))
    elif isinstance(one, tuple):
        for pair in zip(one, other, strict=True):
            assert_same(*pair)
    elif isinstance(one, np.ndarray):
        assert np.array_equal(one, other)
    else:
        assert one == other


def train(config, folder, *more, **options):
    return trainer.train(VolleyballState.initial(config), folder, *more, **options)


def resume(folder, *more, **options):
    return trainer.resume(folder, VolleyballState.restore, *more, **options)


def saved_state(folder):
    return tasks.restore(Saved.read(Path(folder)))
