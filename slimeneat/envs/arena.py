"""What the single, vector and two-player envs have in common: courts, seeding, observations and a screen."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from slimeneat.envs import interface
from slimeneat.envs.screen import Screen
from slimeneat.errors import InputError
from slimeneat.game.courts import Courts, Report
from slimeneat.game.drawing import draw_on, mirrored
from slimeneat.game.features import OBSERVATIONS
from slimeneat.game.rules import Rules
from slimeneat.game.serves import MAX_SEED

MAX_COURTS, MAX_PIXEL_COURTS = 2**22, 2**14


class Arena:
    def __init__(self, count: int, observation: str, actions: str, rules: Rules, render_mode: str | None) -> None:
        self.observation_space = interface.observation_space(observation)
        self.action_space, self.discrete = interface.action_space(actions), actions == "discrete"
        self._pixels = observation == "pixels"
        if not 1 <= count <= (limit := MAX_PIXEL_COURTS if self._pixels else MAX_COURTS):
            raise InputError(f"num_envs should be from 1 to {limit:,}, not {count}")
        self.courts, self.screen = Courts(count, rules, OBSERVATIONS.get(observation, ())), Screen(render_mode)
        self.everywhere, self._seeded = np.ones(count, np.bool_), np.zeros(count, np.bool_)

    def reset(
        self, which: np.ndarray, seeds: Sequence[int | None], options: dict[str, Any] | None, rng: np.random.Generator
    ) -> None:
        """A court with a seed starts that seed's game 0; one without goes on to its next game."""
        serves, courts = interface.first_serves(options), self.courts
        for court in np.flatnonzero(which).tolist():
            seed = seeds[court]
            if seed is not None or not self._seeded[court]:
                courts.seed[court] = rng.integers(MAX_SEED) if seed is None else int(seed) & MAX_SEED
                courts.number[court], self._seeded[court] = 0, True
        courts.restart(which, serves)

    def observe(self, report: Report) -> Report:
        """The courts' report, with pictures as its observations if those were asked for."""
        if not self._pixels:
            return report
        pictures = np.empty((2, self.courts.count, *self.observation_space.shape), np.uint8)
        self._draw(pictures, range(self.courts.count))
        return pictures, report[1]

    def restart(self, which: np.ndarray, report: Report) -> None:
        """Start the next game on some courts, and bring `report` up to date."""
        self.courts.restart(which)
        observations, outcome = report
        if self._pixels:
            self._draw(observations, np.flatnonzero(which).tolist())
            observations = np.empty((2, self.courts.count, 0), np.float32)
        self.courts.amend((observations, outcome), which)

    def render(self, court: int) -> np.ndarray | None:
        return self.screen.render(self.courts.scene(court))

    def _draw(self, pictures: np.ndarray, courts: Iterable[int]) -> None:
        for court in courts:
            scene = self.courts.scene(court)
            draw_on(pictures[0, court], scene, interface.PIXEL_PALETTE)
            draw_on(pictures[1, court], mirrored(scene), interface.PIXEL_PALETTE)
