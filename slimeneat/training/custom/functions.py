"""Evolution by a fitness function, in one call."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from slimeneat.compute.cluster import connect
from slimeneat.compute.device import Backend
from slimeneat.errors import InputError
from slimeneat.networks.genomes import Genomes
from slimeneat.networks.network import Network, NetworkBatch
from slimeneat.training import trainer
from slimeneat.training.custom.config import FunctionConfig, function_config
from slimeneat.training.custom.state import CustomState, as_list, checked_fitness, first_fields
from slimeneat.training.evolution.generation import Outcome
from slimeneat.training.state import Champion, Metrics, Saved, Verdict


@dataclass(frozen=True)
class Fitness:
    function: Callable[[Any], Any]
    takes_batch: bool

    def __call__(self, genomes: Genomes, generation: int) -> list[Any]:
        batch = NetworkBatch(genomes)
        if self.takes_batch:
            return as_list(self.function(batch), len(batch), generation)
        return [self.function(network) for network in batch]


@dataclass(frozen=True, kw_only=True)
class FunctionState(CustomState[FunctionConfig]):
    """The champion is the candidate with the highest fitness ever given."""

    KIND = "function"

    fitness: Fitness | None = None  # unset where the caller tells the values

    @cached_property
    def candidates(self) -> Genomes:
        return self.generation.candidates(self.config)

    def play(self, backend: Backend) -> tuple[FunctionState, np.ndarray, int]:
        assert self.fitness
        candidates, number = self.candidates, self.generation.number + 1
        if not backend.cluster:
            return self.scored(self.fitness(candidates, number))
        calls = ((candidates.take(share), number) for share in backend.cluster.shares(len(candidates)))
        return self.scored([value for part in backend.cluster.map(self.fitness, calls) for value in part])

    def scored(self, values: Any) -> tuple[FunctionState, np.ndarray, int]:
        """What `play` returns, from the candidates' unchecked fitness. A step is one network's evaluation."""
        candidates, number, champion = self.candidates, self.generation.number + 1, self.champion
        fitness = checked_fitness(values, len(candidates), number)
        if champion.score is None or fitness.max() > champion.score:
            champion = Champion(candidates.take([fitness.argmax()]), number, float(fitness.max()))
        return replace(self, champion=champion), fitness, len(fitness)

    def judge(self, outcome: Outcome, backend: Backend) -> Verdict:
        return Verdict(self.champion)

    def summary(self, metrics: Metrics | None = None) -> Evolved:
        assert self.champion.score is not None
        counts = self.generation.number, self.seconds
        return Evolved(self.champion.score, self.is_solved, *counts, metrics, self.champion.genome)


@dataclass(frozen=True)
class Evolved:
    """A run so far."""

    fitness: float  # of `network`
    solved: bool  # whether that reaches the goal
    generations: int
    seconds: float
    metrics: Metrics | None  # the last generation's, if this call played one
    _genome: Genomes = field(repr=False)

    @cached_property
    def network(self) -> Network:
        """The fittest so far."""
        return NetworkBatch(self._genome)[0]


def evolve(
    fitness: Callable[[Any], Any],
    inputs: int | None = None,
    outputs: int | None = None,
    *,
    batch: bool = False,
    goal: float | None = None,
    generations: int | None = None,
    seconds: float | None = None,
    size: int | None = None,
    seed: int | None = None,
    settings: Mapping[str, Any] | None = None,
    callback: Callable[[Evolved], object] | None = None,
    out: str | PathLike[str] | None = None,
    resume: str | PathLike[str] | None = None,
    ray: str | None = None,
) -> Evolved:
    """Evolve networks until the `goal` or a limit, which is 1,000 generations unless one is given.

    `fitness` takes a `Network` and gives a number, of which higher is better. With `batch`, it takes a `NetworkBatch`
    and gives a number for each. `callback` is called after each generation, and stops the run by returning True.
    `out` is a new run folder, and `resume` one to continue. `ray` is a cluster's address, or "local"; a
    batch is then one core's share of the population.
    """
    function, latest = Fitness(fitness, batch), None
    fixed = {"inputs": inputs, "outputs": outputs, "goal": goal, "seed": seed}
    limits: dict[str, Any] = {"seconds": seconds, "generations": generations}

    def restore(saved: Saved) -> FunctionState:
        if saved.record.kind != FunctionState.KIND:
            raise InputError(f"{resume} was not made by evolve(); continue it with: slimeneat train --resume")
        state = FunctionState(**saved.fields(FunctionConfig), fitness=function)
        if out or function_config(settings, size, state.config.model_dump(), **fixed) != state.config:
            raise InputError("a resumed run keeps its settings and folder; only its limits may change")
        return state

    def observe(state: FunctionState, metrics: Metrics) -> object:
        nonlocal latest
        latest = metrics
        reply = callback and callback(state.summary(metrics))
        return isinstance(reply, bool | np.bool_) and bool(reply)  # not the count that `file.write` returns

    config = None if resume else function_config(settings, size, None, **fixed, **limits)
    with connect(ray) as cluster:
        backend = Backend(cluster=cluster)
        if config:
            first = FunctionState(**first_fields(config, config.inputs, config.outputs), fitness=function)
            return trainer.train(first, Path(out) if out else None, backend, observe).summary(latest)
        return trainer.resume(Path(resume or ""), restore, backend, observe, **limits).summary(latest)
