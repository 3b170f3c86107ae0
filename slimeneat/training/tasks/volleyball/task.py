"""How a generation plays volleyball: against a league of the run's opponent, its own members and a hall of fame."""

from dataclasses import replace
from typing import Any

import numpy as np

from slimeneat.agents.evaluation import play_episodes
from slimeneat.agents.loading import AgentSpec, load_player
from slimeneat.agents.players import NetworkPlayer
from slimeneat.backends.base import Backend
from slimeneat.backends.stepper import Stepper
from slimeneat.errors import InputError
from slimeneat.evolution.generation import Generation, Purpose, skeleton
from slimeneat.evolution.learners.strategy import EvolutionStrategy
from slimeneat.networks.genomes import Genomes
from slimeneat.networks.simd import is_differentiable
from slimeneat.sims.policy import Policy
from slimeneat.sims.results import Rollouts
from slimeneat.sims.seeding import Stream, random_table
from slimeneat.sims.volleyball.agents import baseline, policy_from_document
from slimeneat.sims.volleyball.rules import MAX_STEPS
from slimeneat.sims.volleyball.sim import Volleyball
from slimeneat.training.checkpoints import Champion, Checkpoint, State
from slimeneat.training.tasks.base import Scored, Task, challenge, same_shape
from slimeneat.training.tasks.volleyball import shot_values
from slimeneat.training.tasks.volleyball.config import NOT_DIFFERENTIABLE, LeagueSettings, VolleyballConfig
from slimeneat.training.tasks.volleyball.policy_gradient import PolicyGradient, new_critic

_START_FACTOR = 16  # times a challenger's games, for the agent of `init`
_SAMPLE_GAMES, _SAMPLE_STEPS = 32, 600
_SAMPLE_SEED = -1  # no user can ask for it, so no agent is ever scored on these games


class VolleyballTask(Task[VolleyballConfig]):
    """Its memory holds the `opponent`, and may hold a `hall` of fame, a `critic`, the model of `shots`, and the
    `contenders` of a generation that had no challenge."""

    def __init__(
        self,
        config: VolleyballConfig,
        backend: Backend,
        checkpoint: Checkpoint | None = None,
        init: AgentSpec | None = None,
    ) -> None:
        """`init` stands in for the file that the config names."""
        self.env = Volleyball(config.rules)
        if checkpoint:  # whose agents' files may have gone since
            policy = policy_from_document(checkpoint.champion_document, checkpoint.path)
            checkpoint.require(isinstance(document := checkpoint.state.memory.get("opponent"), dict), "opponent")
            self.opponent = policy_from_document(document, checkpoint.path)  # type: ignore[arg-type]
        else:
            policy = self._load(init or config.init) if config.init else self._new_policy(config)
            self.opponent = self._load(config.opponent)
        super().__init__(config, backend, policy.genomes)
        self.policy = replace(policy, env=self.env)
        self.file_sections = self.env.file_sections(self.policy)
        if config.whiten and config.weight_step.enabled:
            self.learner = EvolutionStrategy(config, _sample_features(self.env, policy.features))

    def first_state(self) -> State:
        config = self.config
        spread = 0.0 if config.init else config.network.weight_spread
        generation = Generation.first(self.template, spread, config.population.size, config.seed)
        if config.policy_step.enabled:
            if not is_differentiable(self.template):
                raise InputError(NOT_DIFFERENTIABLE)
            # A pooled gradient suits every carrier of a gene only if they all start from the same weights.
            generation = replace(generation, genomes=generation.genomes.take([0] * config.population.size))
        return State(generation, Champion(self.template), 0.0, 0, self.first_memory())

    def first_memory(self) -> dict[str, Any]:
        memory: dict[str, Any] = {"opponent": self.opponent.document()}
        if self.config.policy_step.enabled:
            memory["critic"] = new_critic(self.template.inputs, self.config)
        if self.config.fitness.goal == "shots":
            memory["shots"] = shot_values.new_model(np.random.default_rng(self.config.seed))
        return memory

    def check(self, checkpoint: Checkpoint) -> None:
        super().check(checkpoint)
        for name, value in checkpoint.state.memory.items():
            checkpoint.require(name not in ("hall", "contenders") or same_shape(value, self.template), name)
            checkpoint.require(name not in ("critic", "shots") or len(value) == 1, name)

    def ask(self) -> Genomes:
        """Draw this generation's league, and take any policy step against it."""
        generation = self.generation
        self._rng = generation.random(Purpose.TASK)
        population = self.policy.with_genomes(generation.genomes)
        self._league = draw_league(self.opponent, population, self.memory.get("hall"), self.config.league, self._rng)
        if self.config.policy_step.enabled:
            policies = [population, *self._league]
            learner = PolicyGradient(self.config, policies, self.memory["critic"], self._rng, self.backend.threads)
            generation = replace(generation, genomes=learner.ask(generation))
            self.memory["critic"] = learner.critic
            self.steps += learner.steps
        return self.learner.ask(generation)

    def fitness(self, candidates: Genomes) -> np.ndarray:
        """Have every candidate play the same games, a set against each member of the league."""
        config, number = self.config, self.generation.number
        goal, steps = config.fitness.goal, config.fitness.steps
        games = config.fitness.games * len(self._league)
        serves = random_table(self.env, config.seed, number * games + np.arange(games), Stream.TRAINING)
        policy = self.policy.with_genomes(candidates)
        capacity = shot_values.log_capacity(steps) if goal == "shots" else 0
        sets = [
            self.backend.rollout(self.env, [policy, opponent], own_serves, steps, capacity)
            for opponent, own_serves in zip(self._league, np.split(serves, len(self._league)), strict=True)
        ]
        rollouts = Rollouts.of_episodes(sets)
        tally = rollouts.statistics
        self.steps += int(rollouts.steps.sum())
        if goal == "survival":
            return np.where(tally.clean_for(steps), 2.0, tally.clean_steps / steps).mean(axis=1) / 2
        if goal == "score":
            points = (tally.won - config.loss_weight(number) * tally.lost).sum(axis=1)
        else:  # the model values these shots before it is fitted to them, so it cannot have learnt their luck
            model = self.memory["shots"]
            points = sum(shot_values.expected_points(model, part.log) for part in sets)
            points = points - config.loss_weight(number) * tally.lost.sum(axis=1)
            shots = np.concatenate([part.log.entries for part in sets])
            self.memory["shots"] = shot_values.fitted(model, shots, self._rng)
        # Points per step tell beginners apart, where every final score is −5.
        return points * MAX_STEPS / rollouts.steps.sum(axis=1)

    def validate(self, champion: Champion, scored: Scored) -> tuple[Champion, float | None]:
        number, every = self.generation.number, self.config.champion.every
        leaders = scored.genomes.take(scored.leaders)
        if (league := self.config.league).veterans:
            self.memory["hall"] = with_leader(self.memory.get("hall"), leaders.take([0]), number, league.hall)
        if number >= every and (number + 1) % every:
            self.memory["contenders"] = leaders
            return champion, None
        self.memory.pop("contenders", None)
        return self._challenge(champion, leaders, number)

    def finish(self, champion: Champion) -> Champion:
        """Give the last generation its challenge, if it was not due one."""
        if "contenders" not in self.memory:
            return champion
        return self._challenge(champion, self.memory["contenders"], self.generation.number - 1)[0]

    def _challenge(self, champion: Champion, contenders: Genomes, number: int) -> tuple[Champion, float]:
        config = self.config
        # With no fixed place, the run's opponent is never met, so the champion must be matched in person.
        opponent = self.opponent if config.league.fixed else self.policy.with_genomes(champion.genome)
        survival = config.fitness.goal == "survival"
        steps = config.fitness.steps if survival else MAX_STEPS

        def play(genomes: Genomes, numbers: np.ndarray) -> np.ndarray:
            policies = self.policy.with_genomes(genomes), opponent
            rollouts = play_episodes(self.env, policies, config.seed, Stream.VALIDATION, numbers, steps, self.backend)
            self.steps += int(rollouts.steps.sum())
            return rollouts.statistics.clean_for(steps) if survival else rollouts.score

        if config.init and champion.score is None:
            start_score = play(champion.genome, np.arange(_START_FACTOR * config.champion.games)).mean()
            champion = champion._replace(score=float(start_score))
        to_beat = champion.score if config.league.fixed or champion.score is None else 0.0
        return challenge(champion, to_beat, contenders, number, config.champion.games, play)

    def _load(self, spec: AgentSpec) -> Policy:
        policy = load_player(spec, self.env)
        if not isinstance(policy, Policy):
            raise InputError(f"training takes only networks as agents, not a {type(policy).__name__}")
        return policy

    def _new_policy(self, config: VolleyballConfig) -> Policy:
        features, readouts = config.player.feature_names(), config.player.readouts()
        template = skeleton(len(features), 1 + max(readout.output for readout in readouts), config.network)
        return Policy(template, self.env, features, readouts, MAX_STEPS)


def draw_league(
    opponent: Policy, population: Policy, hall: Genomes | None, settings: LeagueSettings, rng: np.random.Generator
) -> list[Policy]:
    """Draw a generation's opponents. Until the hall has a member, the population stands in for it."""
    league = [opponent] * settings.fixed
    for pool, count in ((population.genomes, settings.peers), (hall or population.genomes, settings.veterans)):
        members = np.resize(rng.permutation(len(pool)), count)
        league += [population.with_genomes(pool.take([member])) for member in members]
    return league


def with_leader(hall: Genomes | None, leader: Genomes, number: int, size: int) -> Genomes:
    """Return the hall after generation `number`: the leaders of evenly spaced generations, back to the first."""
    if hall is None:
        return leader
    spacing = 1 << ((number - 1) // size).bit_length()
    if number % spacing:
        return hall
    hall = Genomes.joined([hall, leader])
    return hall if len(hall) <= size else hall.take(np.arange(0, len(hall), 2))


def _sample_features(sim: Volleyball, features: tuple[str, ...]) -> np.ndarray:
    """Watch the baseline play itself. Any long rallies show how features vary, and these need no training."""
    stepper = Stepper(sim, _SAMPLE_GAMES, features)
    stepper.seed[:] = _SAMPLE_SEED
    stepper.number[:] = np.arange(_SAMPLE_GAMES)
    everywhere = np.ones(_SAMPLE_GAMES, np.bool_)
    stepper.reset(everywhere)
    right, left = (NetworkPlayer(baseline(), stepper, player) for player in range(2))
    seen = []
    for _ in range(_SAMPLE_STEPS):
        right.act(everywhere)
        observations, _outcomes = stepper.step(opponent=left.arrays)
        seen.append(observations[0])
    return np.concatenate(seen)
