"""A volleyball run: what it holds, and how it plays a generation."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from slimeneat.agents.files import document_from_player, player_from_document
from slimeneat.agents.loading import load_player
from slimeneat.compute.device import Backend
from slimeneat.errors import InputError
from slimeneat.game.baseline import baseline
from slimeneat.game.pilots import sample_features
from slimeneat.game.players import Controls, Players, Results
from slimeneat.game.rollout import play
from slimeneat.game.rules import MAX_STEPS
from slimeneat.game.serves import Stream, serve_table
from slimeneat.game.shots import Shots
from slimeneat.networks.genomes import Genomes
from slimeneat.networks.numba_backward import is_differentiable
from slimeneat.training.challenge import challenge
from slimeneat.training.evolution.founders import skeleton
from slimeneat.training.evolution.generation import Generation, Outcome
from slimeneat.training.evolution.whitening import Whitener
from slimeneat.training.state import Champion, Saved, State, Verdict
from slimeneat.training.volleyball.config import NOT_DIFFERENTIABLE, Config
from slimeneat.training.volleyball.league import draw_opponents, inducted, play_league
from slimeneat.training.volleyball.policy_step import new_critic, practise
from slimeneat.training.volleyball.shot_values import expected_points, fitted, is_shot_model, new_shot_model

_SAMPLE_GAMES, _SAMPLE_STEPS = 32, 600


@dataclass(frozen=True, kw_only=True)
class VolleyballState(State[Config]):
    KIND = "volleyball"

    controls: Controls
    opponent: Players
    hall: Genomes | None = None
    critic: Genomes | None = None
    shot_model: Genomes | None = None

    @staticmethod
    def initial(config: Config) -> VolleyballState:
        if config.init:
            ancestor, spread = load_player(config.init), 0.0
        else:
            controls, spread = config.player.controls(), config.network.weight_spread
            outputs = 1 + max(trigger.output for trigger in controls.triggers)
            ancestor = Players(skeleton(len(controls.features), outputs, config.network), controls)
        generation, critic = Generation.first(ancestor.genomes, spread, config.population.size, config.seed), None
        if config.policy_step.enabled:
            if not is_differentiable(ancestor.genomes):
                raise InputError(NOT_DIFFERENTIABLE)
            # A pooled gradient suits every carrier of a gene only if they all start from the same weights.
            generation = replace(generation, genomes=generation.genomes.take([0] * config.population.size))
            critic = new_critic(ancestor.genomes.inputs, config, np.random.default_rng(config.seed))
        return VolleyballState(
            config=config,
            generation=replace(generation, whitener=_whitener(config, ancestor.controls)),
            champion=Champion(ancestor.genomes),
            controls=ancestor.controls,
            opponent=load_player(config.opponent),
            critic=critic,
            shot_model=new_shot_model(np.random.default_rng(config.seed)) if config.fitness.goal == "shots" else None,
        )

    @staticmethod
    def restore(saved: Saved) -> VolleyballState:
        hall, critic = saved.others.get("hall"), saved.others.get("critic")
        state = VolleyballState(
            **saved.fields(Config),
            controls=player_from_document(saved.record.champion, saved.path).controls,
            opponent=player_from_document(saved.record.opponent or {}, saved.path),
            hall=hall,
            critic=critic,
            shot_model=saved.others.get("shots"),
        )
        champion = state.champion.genome
        if hall and (hall.inputs, hall.outputs) != (champion.inputs, champion.outputs):
            raise saved.damaged("its hall of fame does not match its champion")
        has_critic = bool(critic and (len(critic), critic.inputs, critic.outputs) == (1, champion.inputs, 1))
        if has_critic != state.config.policy_step.enabled:
            raise saved.damaged("its critic does not match its settings")
        if is_shot_model(state.shot_model) != (state.config.fitness.goal == "shots"):
            raise saved.damaged("its shot model does not match its settings")
        return replace(state, generation=replace(state.generation, whitener=_whitener(state.config, state.controls)))

    @property
    def player(self) -> Players:
        """The champion."""
        return Players(self.champion.genome, self.controls, self.config.rules)

    def describe_score(self) -> str:
        if self.config.fitness.goal == "survival":
            return f"no drop {self.champion.score:.0%}"
        return super().describe_score() + " against the last champion" * (not self.config.league.fixed)

    def champion_document(self) -> dict[str, Any]:
        return {**document_from_player(self.player), "about": {"generation": self.champion.generation}}

    def save(self, folder: Path) -> None:
        others = {"hall": self.hall, "critic": self.critic, "shots": self.shot_model}
        self._save(folder, others, document_from_player(self.opponent))

    def rehearse(self, backend: Backend) -> None:
        self.advance(backend)

    def play(self, backend: Backend) -> tuple[VolleyballState, np.ndarray, int]:
        config, generation, critic, steps = self.config, self.generation, self.critic, 0
        number, rng = generation.number, generation.task_random()
        population = Players(generation.genomes, self.controls)
        opponents = draw_opponents(self.opponent, population, self.hall, config.league, rng)
        if config.policy_step.enabled and critic:
            genomes, critic, steps = practise(population, critic, opponents, config, number, rng, backend.threads)
            generation = replace(generation, genomes=genomes)
        candidates = Players(generation.candidates(config), self.controls)
        results, shots = play_league(candidates, opponents, config, number, backend)
        played = replace(self, generation=generation, critic=critic)
        if self.shot_model:
            played = replace(played, shot_model=fitted(self.shot_model, Shots.joined(shots).rows, rng))
        return played, self._fitness(results, shots), steps + int(results.steps.sum())

    def _fitness(self, results: Results, shots: list[Shots]) -> np.ndarray:
        steps = self.config.fitness.steps
        if self.config.fitness.goal == "survival":
            return np.where(results.clean_for(steps), 2.0, results.clean_steps / steps).mean(axis=1) / 2
        # Points per step tell beginners apart, where every final score is −5.
        loss_weight = self.config.loss_weight(self.generation.number)
        if self.shot_model:  # not yet fitted to these shots, so it cannot have learnt their luck
            won = sum(expected_points(self.shot_model, part) for part in shots)
            points = won - loss_weight * results.lost.sum(axis=1)
        else:
            points = (results.won - loss_weight * results.lost).sum(axis=1)
        return points * MAX_STEPS / results.steps.sum(axis=1)

    def judge(self, outcome: Outcome, backend: Backend) -> Verdict:
        config, champion, number = self.config, self.champion, self.generation.number
        if number >= config.champion.every and (number + 1) % config.champion.every:
            return Verdict(champion)
        survival, rival, to_beat = config.fitness.goal == "survival", self.opponent, champion.score
        if not config.league.fixed:  # the run's opponent is never met, so the champion must be matched in person
            rival, to_beat = self.player, None if champion.score is None else 0.0

        def trial(genomes: Genomes, numbers: np.ndarray) -> tuple[np.ndarray, int]:
            serves = serve_table(config.seed, numbers, Stream.SELECTION)
            steps = config.fitness.steps if survival else MAX_STEPS
            results = play(Players(genomes, self.controls), rival, serves, steps, config.rules, backend)
            return results.clean_for(steps) if survival else results.score, int(results.steps.sum())

        return challenge(champion, to_beat, outcome.leaders, number, config.champion.games, trial)

    def succeeded_by(self, outcome: Outcome) -> VolleyballState:
        hall, league = self.hall, self.config.league
        if league.veterans:
            hall = inducted(hall, outcome.leaders.take([0]), self.generation.number, league.hall)
        return replace(self, generation=outcome.next, hall=hall)


def _whitener(config: Config, controls: Controls) -> Whitener | None:
    """Any long rallies show how the features vary, and the baseline's are at hand before anything is learnt."""
    if not (config.whiten and config.weight_step.enabled):
        return None
    return Whitener.of(sample_features(baseline(), controls.features, _SAMPLE_GAMES, _SAMPLE_STEPS, config.rules))
