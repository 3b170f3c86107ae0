"""Everything that a volleyball run needs to go on, and its files."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from slimeneat.agents.files import document_from_player, player_from_document
from slimeneat.agents.loading import CHAMPION_FILE, load_player
from slimeneat.errors import InputError
from slimeneat.files import Model, validate, write_text
from slimeneat.game.players import Players
from slimeneat.networks.files import dump_document
from slimeneat.networks.genomes import Genomes
from slimeneat.networks.numba_backward import is_differentiable
from slimeneat.training.checkpoints import load_checkpoint, save_checkpoint
from slimeneat.training.evolution.founders import skeleton
from slimeneat.training.evolution.generation import Generation
from slimeneat.training.runs import CHECKPOINT_FILE, CONFIG_FILE
from slimeneat.training.volleyball.config import NOT_DIFFERENTIABLE, Config
from slimeneat.training.volleyball.policy_step import new_critic


@dataclass(frozen=True)
class Champion:
    player: Players
    generation: int
    score: float | None  # on the games that chose it, so a little flattering; None until it has played

    def document(self) -> dict[str, Any]:
        return {**document_from_player(self.player), "about": {"generation": self.generation}}


class _Task(Model):
    """The trainer's part of a checkpoint's header."""

    config: Config
    opponent: dict[str, Any]
    champion: dict[str, Any]
    champion_generation: int
    champion_score: float | None
    seconds: float
    steps: int


@dataclass(frozen=True)
class State:
    config: Config
    opponent: Players
    generation: Generation  # bred but not yet played, so its number is also how many are done
    champion: Champion
    seconds: float = 0.0
    steps: int = 0
    hall: Genomes | None = None
    critic: Genomes | None = None

    @staticmethod
    def initial(config: Config) -> State:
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
        return State(config, load_player(config.opponent), generation, Champion(ancestor, 0, None), critic=critic)

    @property
    def is_finished(self) -> bool:
        seconds, generations = self.config.seconds, self.config.generations
        return bool(seconds and self.seconds >= seconds) or bool(generations and self.generation.number >= generations)

    def save(self, folder: Path) -> None:
        """The checkpoint holds everything; the other two files are copies for people."""
        champion = self.champion.document()
        task = _Task(
            config=self.config,
            opponent=document_from_player(self.opponent),
            champion=champion,
            champion_generation=self.champion.generation,
            champion_score=self.champion.score,
            seconds=self.seconds,
            steps=self.steps,
        )
        save_checkpoint(
            folder / CHECKPOINT_FILE, self.generation, task.model_dump(), {"hall": self.hall, "critic": self.critic}
        )
        write_text(folder / CONFIG_FILE, self.config.to_toml())
        if self.champion.score is not None:
            write_text(folder / CHAMPION_FILE, dump_document(champion))

    @staticmethod
    def load(folder: Path) -> State:
        path = folder / CHECKPOINT_FILE
        generation, header, others = load_checkpoint(path)
        task = validate(_Task, header, path)
        champion, opponent = player_from_document(task.champion, path), player_from_document(task.opponent, path)
        hall, critic = others.get("hall"), others.get("critic")
        shapes = {(part.inputs, part.outputs) for part in (generation.genomes, champion.genomes, hall) if part}
        if len(shapes) > 1 or (critic and (len(critic), critic.outputs)) != (
            (1, 1) if task.config.policy_step.enabled else None
        ):
            raise InputError(f"{path} is damaged: its population does not match its champion")
        champion_record = Champion(champion, task.champion_generation, task.champion_score)
        return State(task.config, opponent, generation, champion_record, task.seconds, task.steps, hall, critic)
