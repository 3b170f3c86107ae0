"""Small things that several test files need."""

import dataclasses
from pathlib import Path

import numpy as np

from slimeneat.compute.lanes import from_blocks, to_blocks
from slimeneat.game import blocks
from slimeneat.game.courts import Courts
from slimeneat.game.features import OBSERVATIONS
from slimeneat.game.players import Controls, Players
from slimeneat.game.rules import Body, Buttons, Game, Tally, View, step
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


def step_from(backend, rules, bodies, held, buttons):
    """One step of many games, giving the new bodies, `state` and the reward. After a point, the ball is void.

    `bodies` is `state` × 10; `buttons` is the right's, then the left's.
    """
    count = len(bodies)
    if backend.name == "numba":
        courts = Courts(count, rules)
        for row, table in {
            blocks.RIGHT: bodies[:, :4],
            blocks.BALL: bodies[:, 4:8],
            blocks.LEFT: bodies[:, 8:],
            blocks.HELD: held[:, None],
            blocks.VIEW: bodies / 10,
            blocks.PRESSES: buttons,
        }.items():
            courts.blocks[:, row : row + table.shape[1]] = to_blocks(table)
        observations, outcome = courts.report(step=True)
        assert np.array_equal(observations[0], from_blocks(courts.blocks[:, blocks.VIEW : blocks.PRESSES], count))
        rows = np.add.outer([blocks.RIGHT, blocks.BALL, blocks.LEFT], range(4)).ravel()
        return from_blocks(courts.blocks[:, rows], count), observations[0], outcome[0]
    import torch

    def columns(table):
        return torch.tensor(table.T, dtype=torch.float32, device=backend.device)

    def table_of(*bodies):
        return torch.stack([number for body in bodies for number in body], dim=1).cpu().numpy()

    right, ball, left = (Body(*part) for part in columns(bodies).split(4))
    seen = View(*(Body(*part) for part in columns(bodies / 10).split(4)))
    game = Game(right, left, ball, columns(held), Tally(*columns(np.zeros((count, 4)))), seen)
    game, _ = step(game, *(Buttons(*part) for part in (columns(buttons) > 0).split(3)), rules == "v1")
    reward = (game.tally.won - game.tally.lost).cpu().numpy()
    return table_of(game.right, game.ball, game.left), table_of(*game.seen), reward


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
