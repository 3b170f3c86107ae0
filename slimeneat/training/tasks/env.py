"""Training on a one-player env: a Sim at kernel speed, or any other through Gymnasium."""

from dataclasses import replace
from typing import Literal

import numpy as np
from gymnasium.spaces import flatdim
from pydantic import Field

from slimeneat.agents.evaluation import play_episodes
from slimeneat.agents.gym_episodes import EarlyStop
from slimeneat.backends.base import Backend
from slimeneat.evolution.generation import skeleton
from slimeneat.evolution.settings import GameCount
from slimeneat.files import Model
from slimeneat.networks.genomes import Genomes
from slimeneat.sims.base import Environment
from slimeneat.sims.catalog import MAX_STEPS
from slimeneat.sims.gym_env import GymEnv
from slimeneat.sims.policy import Policy
from slimeneat.sims.seeding import Stream
from slimeneat.training.checkpoints import Champion, State
from slimeneat.training.config import RunConfig, Table, layered, read_preset
from slimeneat.training.tasks.base import CHALLENGERS, Scored, Task, challenge
from slimeneat.training.tasks.function import GENERAL_PRESET, checked_fitness


class EnvSettings(Model):
    id: str = Field(description="the Gymnasium id, which `--env` sets")
    episodes: int = Field(default=1, ge=1, le=1024, description="episodes per candidate and generation")
    steps: int = Field(ge=1, le=MAX_STEPS, description="steps at which an episode is cut")
    trials: GameCount = Field(default=5, description="fresh episodes per challenger; a rematch has four times as many")


class EnvConfig(RunConfig):
    kind: Literal["env"] = "env"
    goal: float | None = Field(default=None, description="stop once the champion's score reaches this")
    env: EnvSettings


def env_preset(env: Environment) -> Table:
    """Return the defaults for an env, which include its own threshold and time limit."""
    own = {"seconds": 60, "goal": env.spec.reward_threshold, "env": {"steps": env.max_steps}}
    # A tanh output would saturate, and tie actions that the network ranks apart.
    return layered(read_preset(GENERAL_PRESET), {**own, "network": {"output_activation": "identity"}})


class EnvTask(Task[EnvConfig]):
    """Fitness is the mean return. Each generation's three fittest challenge the champion."""

    def __init__(self, config: EnvConfig, backend: Backend, env: Environment) -> None:
        super().__init__(config, backend, skeleton(len(env.state_names), flatdim(env.action_space), config.network))
        self.env = env
        self.policy = replace(Policy.plain(self.template, env), max_steps=config.env.steps)
        self.opponent = None
        self.file_sections = env.file_sections(self.policy)

    def first_state(self) -> State:
        state = super().first_state()
        founders = state.generation.genomes
        founders.genes["weight"][founders.node_mask] = 0  # a random bias would drown small observations
        return state

    def fitness(self, candidates: Genomes) -> np.ndarray:
        episodes, goal = self.config.env.episodes, self.config.goal
        numbers = self.generation.number * episodes + np.arange(episodes)
        early_stop = None if goal is None else EarlyStop(goal, CHALLENGERS)
        return self._returns(candidates, numbers, Stream.TRAINING, early_stop).mean(axis=1)

    def validate(self, champion: Champion, scored: Scored) -> tuple[Champion, float]:
        contenders = scored.genomes.take(np.argsort(-scored.fitness, kind="stable")[:CHALLENGERS])
        at_once = isinstance(self.env, GymEnv) and self.env.has_vector_env
        number, trials = self.generation.number, self.config.env.trials
        return challenge(champion, champion.score, contenders, number, trials, self._returns, at_once)

    def close(self) -> None:
        self.env.close()

    def _returns(
        self, genomes: Genomes, numbers: np.ndarray, stream: Stream = Stream.VALIDATION, stop: EarlyStop | None = None
    ) -> np.ndarray:
        config = self.config
        policies = [self.policy.with_genomes(genomes)]
        rollouts = play_episodes(self.env, policies, config.seed, stream, numbers, config.env.steps, self.backend, stop)
        checked_fitness(rollouts.score.mean(axis=1), len(genomes), self.generation.number + 1)
        self.steps += int(rollouts.steps.sum())
        return rollouts.score
