"""What makes the torch path quick on a GPU, checked without one."""

import numpy as np
import pytest
import torch
from torch._dynamo.testing import CompileCounter

from slimeneat.compute import torch_runner
from slimeneat.game import torch_games, torch_rollout
from slimeneat.game.baseline import baseline
from slimeneat.game.features import OBSERVATIONS
from slimeneat.game.players import Controls, Players
from slimeneat.game.rollout import play
from slimeneat.game.serves import serve_table
from tests.builders import chaser, population_of, random_players
from tests.references import random_graph

CPU = torch.device("cpu")


def games_of(players, count=8, device=CPU, fuse=False):
    return torch_rollout.set_up(
        players, np.arange(len(players)), baseline(), serve_table(0, np.arange(count)), True, 3, device, fuse
    )


def sized(*hidden):
    rng, features = np.random.default_rng(0), OBSERVATIONS["relative"]
    graphs = [random_graph(rng, len(features), 3, size, ("tanh",)) for size in hidden]
    for graph in graphs:  # every hidden node feeds an output, so that none is left out
        linked = {(edge["source"], edge["target"]) for edge in graph["edges"]}
        ends = [(node["id"], len(features)) for node in graph["nodes"]]
        graph["edges"] += [{"source": s, "target": t, "weight": 0.1, "delayed": True} for s, t in set(ends) - linked]
    return Players(population_of(graphs), Controls(features))


@pytest.fixture
def counter():
    torch.compiler.reset()
    yield CompileCounter()
    torch.compiler.reset()


def test_a_whole_step_compiles_as_one_graph(counter):
    players = random_players(np.random.default_rng(0), 3)
    compiled, plain = games_of(players), games_of(players)
    step = torch.compile(compiled.step, fullgraph=True, backend=counter)
    with torch.no_grad():
        for _ in range(80):
            step(), plain.step()
    assert counter.frame_count == 1
    assert all(map(torch.equal, torch_games.tensors(compiled.game), torch_games.tensors(plain.game)))
    assert all(map(torch.equal, compiled.log, plain.log))


def test_growth_compiles_nothing_again(counter, monkeypatch):
    compile_for_real = torch.compile
    monkeypatch.setattr(
        torch, "compile", lambda function, **options: compile_for_real(function, backend=counter, **options)
    )
    monkeypatch.setattr(torch_games, "fused", torch_runner.fused.__wrapped__)
    with torch.no_grad():
        games_of(sized(0, 0, 0), fuse=True).step()
        at_first = counter.frame_count
        for players, count in ((sized(1, 2), 4), (sized(3, 9, 9, 20), 12), (sized(60, 70), 40), (sized(5), 100)):
            games_of(players, count, fuse=True).step()
    assert 0 < at_first == counter.frame_count


def test_a_step_never_reads_back_from_the_device():
    """Meta tensors hold no data, so any `.item()`, branch on a value or stray CPU tensor would raise."""
    games = games_of(random_players(np.random.default_rng(0), 3), device=torch.device("meta"))
    games.step()
    assert games.game.tally.steps.is_meta


def test_one_large_genome_does_not_pad_the_others():
    pieces = torch_rollout.pieces(sized(2, 3, 150, 1).networks, baseline().networks, 8, 0, 2**30)
    assert [sorted(members) for members, _ in pieces] == [[0, 1, 3], [2]]


def test_work_is_split_to_fit_memory_with_the_same_result(torch_backend, monkeypatch):
    players, serves = sized(0, 4, 2, 1, 3), serve_table(0, np.arange(50))
    whole = play(players, chaser(), serves, 100, "v1", torch_backend)
    monkeypatch.setattr(torch_rollout, "memory_budget", lambda device: 50_000)
    assert len(list(torch_rollout.pieces(players.networks, chaser().networks, 50, 0, 50_000))) >= 4
    split = play(players, chaser(), serves, 100, "v1", torch_backend)
    assert (np.array(split) == np.array(whole)).all(axis=0).mean() > 0.98
