"""Networks as players: which features go in, and how outputs become buttons."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from slimeneat.game.rules import Buttons, Rules
from slimeneat.networks.compiler import Networks, compile_genomes
from slimeneat.networks.diagram import Diagram, diagram
from slimeneat.networks.genomes import Genomes


class Trigger(NamedTuple):
    """A button is pressed when `sign · (output − threshold)` is above 0; with sign 0, never."""

    output: int
    sign: int
    threshold: float


NEVER = Trigger(0, 0, 0.0)
DISCRETE_BUTTONS = np.array([(0, 0, 0), (1, 0, 0), (1, 0, 1), (0, 0, 1), (0, 1, 1), (0, 1, 0)], np.float64)
THREE_BUTTONS = tuple(Trigger(output, 1, 0.0) for output in range(3))


class Controls(NamedTuple):
    features: tuple[str, ...]
    triggers: tuple[Trigger, ...] = THREE_BUTTONS  # forward, backward, jump


@dataclass(frozen=True)
class Players:
    """One or more genomes that share their controls."""

    genomes: Genomes
    controls: Controls
    rules: Rules | None = None  # those that they were trained under, if that is known

    def __len__(self) -> int:
        return len(self.genomes)

    @cached_property
    def networks(self) -> Networks:
        return compile_genomes(self.genomes)

    def diagram(self) -> Diagram:
        """Of a lone player. Each output is named for the buttons that it presses."""
        buttons = list(zip(Buttons._fields, self.controls.triggers, strict=True))
        pressed = ([name for name, t in buttons if t.sign and t.output == i] for i in range(self.genomes.outputs))
        return diagram(self.genomes, self.controls.features, ["/".join(names) for names in pressed])


class Results(NamedTuple):
    """The right player's tally of each game, as (players, games) arrays."""

    won: np.ndarray
    lost: np.ndarray
    steps: np.ndarray
    clean_steps: np.ndarray

    @staticmethod
    def joined(parts: Sequence["Results"], axis: int = -1) -> "Results":
        """End to end, along the games or, with axis 0, the players."""
        return Results(*(np.concatenate(field, axis) for field in zip(*parts, strict=True)))

    @property
    def score(self) -> np.ndarray:
        return self.won - self.lost

    def clean_for(self, steps: int) -> np.ndarray:
        """Whether no point was lost in the first `steps` steps."""
        return (self.lost == 0) | (self.clean_steps >= steps)
