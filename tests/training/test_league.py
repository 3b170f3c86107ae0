from dataclasses import replace

import numpy as np
import pytest

from slimeneat.agents.agent import NetworkAgent
from slimeneat.agents.evaluation import evaluate
from slimeneat.agents.loading import load_player
from slimeneat.compute.device import CPU
from slimeneat.game.players import Players
from slimeneat.networks.files import document_from_genome
from slimeneat.networks.genomes import Genomes, node_genes
from slimeneat.training.volleyball.config import LeagueSettings, build_config
from slimeneat.training.volleyball.league import draw_opponents, inducted, play_league
from slimeneat.training.volleyball.state import VolleyballState
from tests.builders import assert_same, chaser, random_players
from tests.references import network_outputs

QUICK = ["weight_step.pairs=8", "policy_step.updates=3", "fitness.steps=150", "champion.games=8"]


def labelled(number):
    return Genomes.single(1, 1, node_genes([1], 1, number))


@pytest.mark.parametrize("size", [2, 6, 16])
def test_the_hall_spans_the_run_evenly(size):
    hall = None
    for number in range(200):
        hall = inducted(hall, labelled(number), number, size)
        members = hall.genes["weight"]
        assert min(number + 1, size // 2 + 1) <= len(members) <= size
        if number:
            (spacing,) = set(np.diff(members))
            assert members[0] == 0 <= number - members[-1] < spacing


def test_opponents_come_from_each_source():
    population = Players(Genomes.joined([labelled(n) for n in range(5)]), chaser().controls)
    hall, fixed = Genomes.joined([labelled(10), labelled(11)]), chaser()
    drawn = draw_opponents(fixed, population, hall, LeagueSettings(peers=3, veterans=2), np.random.default_rng(0))
    labels = [opponent.genomes.genes["weight"][0] for opponent in drawn[1:]]
    assert drawn[0] is fixed
    assert len(set(labels[:3]) & set(range(5))) == 3
    assert set(labels[3:]) == {10, 11}


def test_a_league_is_played_on_every_back_end(backend):
    players, config = random_players(np.random.default_rng(0), 3, "aiming"), build_config(assignments=QUICK)
    idle = Players(Genomes.single(1, 3, node_genes([1, 2, 3], 1, -1)), chaser().controls)
    won = [play_league(players, [idle, load_player("baseline")], config, 0, on)[0].won for on in (CPU, backend)]
    assert (won[0] == won[1]).mean() > 0.97
    against_idle, against_baseline = np.split(won[1], 2, axis=1)
    assert against_idle.sum() > 3 * against_baseline.sum()


def test_selfplay_never_meets_the_opponent():
    state = VolleyballState.initial(build_config("selfplay", assignments=QUICK))
    state = replace(state, opponent=None)  # any game against it would fail
    for _ in range(12):
        state, _ = state.advance(CPU)
    assert state.champion.generation > 1


def test_the_squeeze_preset_beats_the_baseline_within_a_few_generations():
    state = VolleyballState.initial(build_config("squeeze", assignments=["champion.games=32"]))
    assert not state.generation.genomes.hidden_counts().any()
    for _ in range(8):
        state, _ = state.advance(CPU)
    result = evaluate(NetworkAgent(state.player))
    assert result.mean - result.ci95 > 0


def test_linked_units_change_nothing_until_they_learn():
    config = build_config("squeeze", assignments=["mutation.add_unit=5", "mutation.unit_links=3"])
    generation, rows = VolleyballState.initial(config).generation, np.random.default_rng(0).normal(size=(3, 27))
    before = network_outputs(document_from_genome(generation.genomes.take([0])), rows)
    for _ in range(4):
        generation = generation.breed(generation.genomes.hidden_counts().astype(float), config).next
    document = document_from_genome(generation.genomes.take([3]))
    assert sum(min(edge["source"], edge["target"]) >= 30 and not edge["delayed"] for edge in document["edges"]) > 20
    assert_same(network_outputs(document, rows), before)
