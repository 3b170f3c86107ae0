"""A run on any Gymnasium env."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from slimeneat.agents.env_agents import named_in_file, open_env
from slimeneat.agents.episodes import Race, play_episodes
from slimeneat.compute.device import Backend
from slimeneat.errors import InputError
from slimeneat.game.serves import Stream
from slimeneat.networks.genomes import Genomes
from slimeneat.training.challenge import CHALLENGERS, challenge
from slimeneat.training.custom.config import EnvConfig
from slimeneat.training.custom.state import CustomState, checked_fitness, first_fields
from slimeneat.training.evolution.generation import Outcome
from slimeneat.training.state import Saved, Verdict


@dataclass(frozen=True, kw_only=True)
class EnvState(CustomState[EnvConfig]):
    KIND = "env"

    @staticmethod
    def initial(config: EnvConfig) -> EnvState:
        facts = open_env(config.env.id)
        state = EnvState(**first_fields(config, facts.inputs, facts.outputs))
        founders = state.generation.genomes
        founders.genes["weight"][founders.node_mask] = 0  # a random bias would drown small observations
        return state

    @staticmethod
    def restore(saved: Saved, env: str | None) -> EnvState:
        state = EnvState(**saved.fields(EnvConfig))
        if env not in (None, state.config.env.id):
            raise InputError(f"{saved.path.parent} is a run on {state.config.env.id}, not on {env}")
        open_env(env or named_in_file(state.config.env.id, saved.path)).check(state.champion.genome, saved.path)
        return state

    def champion_document(self) -> dict[str, Any]:
        return {**super().champion_document(), "env": {"id": self.config.env.id, "steps": self.config.env.steps}}

    def play(self, backend: Backend) -> tuple[EnvState, np.ndarray, int]:
        config, number = self.config, self.generation.number
        numbers = number * config.env.episodes + np.arange(config.env.episodes)
        race = None if config.goal is None else Race(config.goal, CHALLENGERS)
        returns, steps = self._returns(self.generation.candidates(config), numbers, Stream.TRAINING, backend, race)
        return self, returns.mean(axis=1), steps

    def judge(self, outcome: Outcome, backend: Backend) -> Verdict:
        def trial(genomes: Genomes, numbers: np.ndarray) -> tuple[np.ndarray, int]:
            return self._returns(genomes, numbers, Stream.SELECTION, backend)

        contenders = outcome.genomes.take(np.argsort(-outcome.fitness, kind="stable")[:CHALLENGERS])
        champion, number, env = self.champion, self.generation.number, self.config.env
        return challenge(
            champion, champion.score, contenders, number, env.trials, trial, open_env(env.id).is_vectorised
        )

    def _returns(
        self, genomes: Genomes, numbers: np.ndarray, stream: Stream, backend: Backend, race: Race | None = None
    ) -> tuple[np.ndarray, int]:
        env = self.config.env
        keys = [(stream, self.config.seed, number) for number in numbers.tolist()]
        returns, steps = play_episodes(env.id, genomes, keys, env.steps, backend.cluster, race)
        checked_fitness(returns.mean(axis=1), len(genomes), self.generation.number + 1)
        return returns, int(steps.sum())
