"""Training on a one-player env: a Sim at kernel speed, or any other through Gymnasium."""

import itertools
import math
import time
from collections.abc import Callable
from dataclasses import replace
from importlib.resources import files
from typing import Any, ClassVar, Literal

import numpy as np
from gymnasium import spaces
from pydantic import Field, JsonValue

from slimeneat.agents.evaluation import play_episodes
from slimeneat.agents.gym_episodes import Watch, progress_of
from slimeneat.backends.base import Backend
from slimeneat.errors import InputError
from slimeneat.evolution.generation import skeleton
from slimeneat.evolution.settings import GameCount
from slimeneat.files import Model
from slimeneat.networks.genomes import Genomes
from slimeneat.networks.network import Network, NetworkSpec, load_network
from slimeneat.networks.scaling import Scaling
from slimeneat.sims.base import Environment
from slimeneat.sims.catalog import MAX_STEPS, env_policy
from slimeneat.sims.gym_env import GymEnv
from slimeneat.sims.policy import Policy
from slimeneat.sims.results import Rollouts
from slimeneat.sims.seeding import Stream
from slimeneat.training.checkpoints import Champion, Checkpoint, State
from slimeneat.training.config import LIMITS, UNUSED_WITH_INIT, RunConfig, Table, flat_settings, layered, read_preset
from slimeneat.training.tasks.base import OutOfTime, Scored
from slimeneat.training.tasks.finalists import FinalistTask
from slimeneat.training.tasks.function import GENERAL_PRESET, checked_fitness

_STRATEGY_PRESET = files(__package__) / "strategy.toml"
_FEW_WEIGHTS = 24
_GENOMES_PER_NEWCOMER, _MOST_NEWCOMERS = 10, 2  # to the finalists, in each generation
_EARLY_WINNERS = 2
_CLOSING_EPISODES, _CLOSING_SHARE = 50, 0.02  # per finalist, and of the run's steps; both are upper limits
_LOOKS, _LEAST_TRIALS = (12, 25, 50, 100, 200, 400), 100  # episodes that test a champion against the goal
_SAMPLE_STEPS, _SAMPLE_SECONDS = 2000, 3.0
_MODEST = 100  # the largest observation that plain random weights suit


class EnvSettings(Model):
    id: str = Field(description="the Gymnasium id, which `--env` sets")
    episodes: int = Field(default=1, ge=1, le=1024, description="episodes per candidate and generation")
    steps: int = Field(ge=1, le=MAX_STEPS, description="steps at which an episode is cut")
    trials: GameCount = Field(default=5, description="fresh episodes per finalist and generation")
    kwargs: dict[str, JsonValue] = Field(default={}, description="keywords for the env")
    scale: bool = Field(default=True, description="search as if each observation had mean 0 and spread 1")


class EnvConfig(RunConfig):
    may_change_on_resume: ClassVar[tuple[str, ...]] = (*LIMITS, "goal")

    kind: Literal["env"] = "env"
    goal: float | None = Field(default=None, description="stop once the champion's score reaches this")
    init: str | None = Field(default=None, description="a network that every founder copies")
    env: EnvSettings

    @property
    def score_name(self) -> str:
        return f"score on {self.env.id.rpartition(':')[2]}"

    def unused_settings(self) -> dict[str, str]:
        return super().unused_settings() | (UNUSED_WITH_INIT if self.init else {})


def env_preset(env: Environment, given: Table) -> Table:
    """Return the defaults for an env, which include its own threshold and time limit.

    Mutation is quickest to find a few weights, and the weight step to tune many. `given` settings may choose either.
    """
    observations = getattr(env, "observation_space", None)
    is_continuous = isinstance(observations, spaces.Box | None)
    has_many_weights = len(env.state_names) * spaces.flatdim(env.action_space) > _FEW_WEIGHTS
    steps_weights = flat_settings(given).get("weight_step.enabled", is_continuous and has_many_weights)
    own: Table = {"seconds": 60, "goal": env.spec.reward_threshold, "env": {"steps": env.max_steps}}
    if isinstance(observations, spaces.Discrete):  # such an env is cheap, and one episode of it is mostly luck
        own["env"]["episodes"] = 4
    # A tanh output would saturate, and tie actions that the network ranks apart.
    own["network"] = {"output_activation": "identity"}
    return layered(read_preset(_STRATEGY_PRESET if steps_weights else GENERAL_PRESET), own)


class EnvTask(FinalistTask[EnvConfig]):
    """Fitness is the mean return. Each generation's fittest join the finalists, who all play a few fresh episodes.

    The population's weights are for scaled observations. What plays, and is saved, has that scaling folded in.
    """

    window = max(_LOOKS)

    def __init__(
        self,
        config: EnvConfig,
        backend: Backend,
        env: Environment,
        checkpoint: Checkpoint | None = None,
        init: NetworkSpec | None = None,
    ) -> None:
        self.env = env
        self.opponent = None
        template = skeleton(len(env.state_names), spaces.flatdim(env.action_space), config.network)
        if checkpoint:
            self._scaling = _saved_scaling(checkpoint, template.inputs)
        else:
            self._scaling = _sampled_scaling(env, config.seed, config.env.steps) if config.env.scale else None
        if config.init and not checkpoint:
            network = init if isinstance(init, Network) else load_network(config.init)
            template = self.start = env_policy(network.genome, env, config.init).genomes
            template = self._scaling.inverse().folded_into(template) if self._scaling else template
        super().__init__(config, backend, template)
        self.policy = replace(Policy.plain(template, env), max_steps=config.env.steps)
        self.file_sections = env.file_sections(self.policy)
        self._fittest_so_far = self.playable(template)  # of a first generation that runs out of time

    def first_state(self) -> State:
        state = super().first_state()
        founders = state.generation.genomes
        if not self.start:
            founders.genes["weight"][founders.node_mask] = 0  # a random bias would drown small observations
        if (
            self._scaling
            and np.abs(self._scaling).max() < _MODEST
            and not (self.start or self.config.weight_step.enabled)
        ):
            # Many envs' own scales say what matters, so every other founder is drawn in those.
            plain = self._scaling.inverse().folded_into(founders)
            founders.genes[founders.owner % 2 == 0] = plain.genes[founders.owner % 2 == 0]
        scaling = {name: values.tolist() for name, values in self._scaling._asdict().items()} if self._scaling else {}
        return state._replace(memory=state.memory | scaling)

    def begin(self, state: State) -> None:
        super().begin(state)
        self._steps_before = state.steps
        self._fresh_episodes = itertools.count(self.generation.number << 20)

    def resumed(self, state: State) -> State:
        """Test a champion that had reached its goal again, since the goal may have changed."""
        if not self.is_solved(state):
            return state
        self.begin(state)
        self.finalists.is_solved = False
        return state._replace(champion=self.crown(state.champion, self.generation.number), memory=self.memory)

    def playable(self, genomes: Genomes) -> Genomes:
        return self._scaling.folded_into(genomes) if self._scaling else genomes

    def fitness(self, candidates: Genomes) -> np.ndarray:
        """Play every candidate. On an easy env, the first generation ends once a few have reached the goal."""
        config, networks = self.config, self.playable(candidates)
        goal = None if self.generation.number or config.weight_step.enabled or not self._plays_in_turn else config.goal
        if goal is not None and 0 < -goal < config.env.steps / 2:
            # Such a goal is usually a number of steps, so a trial that stops there finds any winners far sooner.
            fitness, has_winners = self._mean_returns(networks, goal, math.ceil(-goal) + 2)
            if has_winners:
                return fitness
        return self._mean_returns(networks, goal, config.env.steps)[0]

    def _mean_returns(self, networks: Genomes, goal: float | None, steps: int) -> tuple[np.ndarray, bool]:
        """Play networks in order, until enough have reached any `goal` in whole episodes. Also says if they did."""
        episodes, is_cut = self.config.env.episodes, steps < self.config.env.steps

        def winners(so_far: Rollouts) -> np.ndarray:
            is_whole = (so_far.steps > 0) & (so_far.steps < steps if is_cut else True)
            return np.flatnonzero(is_whole.all(axis=1) & (so_far.score.mean(axis=1) >= (goal or 0)))

        def is_enough(so_far: Rollouts) -> bool:
            return goal is not None and len(winners(so_far)) >= _EARLY_WINNERS

        numbers = self.generation.number * episodes + np.arange(episodes)
        rollouts = self._play(networks, numbers, Stream.TRAINING, steps, is_enough)
        fitness = rollouts.score.mean(axis=1)
        # Those after the last winner needed do not count, so the result does not depend on how play was shared out.
        count = int(winners(rollouts)[_EARLY_WINNERS - 1]) + 1 if is_enough(rollouts) else len(networks)
        if not (is_finished := rollouts.steps[:count].all(axis=1)).all():
            self._fittest_so_far = networks.take([np.where(is_finished, fitness[:count], -np.inf).argmax()])
            raise OutOfTime
        self.steps += int(rollouts.steps[:count].sum())
        if is_cut:
            fitness[(rollouts.steps >= steps).any(axis=1)] = fitness[:count].min()
        fitness[count:] = fitness[:count].min()
        return fitness, is_enough(rollouts)

    def validate(self, champion: Champion, scored: Scored) -> tuple[Champion, float | None]:
        finalists = self.finalists
        count = min(math.ceil(len(scored.genomes) / _GENOMES_PER_NEWCOMER), _MOST_NEWCOMERS)
        fittest = self.playable(scored.genomes.take(np.argsort(-scored.fitness, kind="stable")[:count]))
        self._fittest_so_far = fittest.take([0])
        for index in reversed(range(len(fittest))):
            finalists.enter(fittest.take([index]))
        returns = self._score_finalists(self.config.env.trials)
        fresh_score = float(returns[finalists.genomes().find(self._fittest_so_far)].mean())
        return self.crown(champion, self.generation.number + 1), fresh_score

    def confirm(self) -> None:
        looks = [total for total in _LOOKS if total >= _LEAST_TRIALS or self._plays_in_turn]
        self.finalists.confirm(
            lambda genome, count: self._fresh_returns(genome, count)[0], looks, lambda: _LEAST_TRIALS
        )

    def finish(self, champion: Champion) -> Champion:
        """Score the finalists some more. A run that ran out of time in its first generation has none."""
        if champion.score is None:
            genome = self.start or self._fittest_so_far
            return Champion(genome, 0 if self.start else 1, float(self._fresh_returns(genome, 1).mean()))
        affordable = _CLOSING_SHARE * self._steps_before / (len(self.finalists.members) * self.config.env.steps)
        if self.finalists.is_solved or affordable < 1:
            return champion
        self._score_finalists(min(int(affordable), _CLOSING_EPISODES))
        return self.finalists.choose(champion, self.generation.number)

    def close(self) -> None:
        self.env.close()

    @property
    def _plays_in_turn(self) -> bool:
        """Whether time follows the count of episodes. Otherwise, many take little longer than one."""
        return isinstance(self.env, GymEnv) and not self.env.has_vector_env

    def _score_finalists(self, episodes: int) -> np.ndarray:
        self.finalists.is_noisy = True  # equal returns are often only a cap
        returns = self._fresh_returns(self.finalists.genomes(), episodes)
        for finalist, scores in zip(self.finalists.members, returns, strict=True):
            self.finalists.add_scores(finalist, scores.tolist())
        return returns

    def _fresh_returns(self, genomes: Genomes, episodes: int) -> np.ndarray:
        numbers = np.fromiter(self._fresh_episodes, np.int64, episodes)
        rollouts = self._play(genomes, numbers, Stream.VALIDATION, self.config.env.steps)
        if not rollouts.steps.all():
            raise OutOfTime
        self.steps += int(rollouts.steps.sum())
        return rollouts.score

    def _play(
        self,
        genomes: Genomes,
        numbers: np.ndarray,
        stream: Stream,
        steps: int,
        is_enough: Callable[[Rollouts], bool] | None = None,
    ) -> Rollouts:
        def after_each_piece(so_far: Rollouts) -> bool:
            self.show_progress(f"{'training' if stream is Stream.TRAINING else 'testing'}: {progress_of(so_far)}")
            return bool(is_enough and is_enough(so_far))

        config = self.config
        policies = [self.policy.with_genomes(genomes)]
        watch = Watch(self.seconds_left(), after_each_piece)
        rollouts = play_episodes(self.env, policies, config.seed, stream, numbers, steps, self.backend, watch)
        checked_fitness(rollouts.score.mean(axis=1), len(genomes), self.generation.number + 1)
        return rollouts


def _sampled_scaling(env: Environment, seed: int, steps: int) -> Scaling:
    """Measure an env's observations under random actions. One-hot and constant numbers keep their scale."""
    env = env if isinstance(env, GymEnv) else GymEnv(env.id, env.kwargs)
    rng = np.random.default_rng(seed)
    instance = env.instance
    seen: list[np.ndarray] = []
    instance.action_space.seed(seed)
    deadline = time.monotonic() + _SAMPLE_SECONDS
    while len(seen) < _SAMPLE_STEPS and time.monotonic() < deadline:
        seen.append(env.inputs(instance.reset(seed=int(rng.integers(2**32)))[0]))
        for _ in range(min(steps, _SAMPLE_STEPS // 8)):
            observation, _, terminated, truncated, _ = instance.step(instance.action_space.sample())
            if terminated or truncated or time.monotonic() > deadline:
                break
            seen.append(env.inputs(observation))
    sample = np.array(seen)
    if not np.isfinite(sample).all():
        raise InputError(f"{env.id} gave an observation with NaN or infinity")
    is_flag = np.isin(sample, (0, 1)).all(axis=0)
    spread = np.maximum(sample.std(axis=0), 1e-4 * np.abs(sample).max(axis=0))  # float32 could resolve no less
    return Scaling(
        np.where(is_flag, 0, sample.mean(axis=0)),
        np.where(is_flag | (np.ptp(sample, axis=0) == 0), np.maximum(spread, 1), spread),
    )


def _saved_scaling(checkpoint: Checkpoint, inputs: int) -> Scaling | None:
    memory: Any = checkpoint.state.memory
    if "scale" not in memory:
        return None
    for name in Scaling._fields:
        values = memory.get(name)
        is_list = isinstance(values, list) and len(values) == inputs
        checkpoint.require(is_list and all(isinstance(x, float) and abs(x) < 1e30 for x in values), name)
    checkpoint.require(min(memory["scale"]) > 1e-30, "scale")
    return Scaling(np.array(memory["centre"]), np.array(memory["scale"]))
