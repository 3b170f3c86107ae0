"""A recorded game, and its file. A file holds positions rather than actions, so it needs no agents and no rules."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from slimeneat.agents.agent import Agent, NetworkAgent
from slimeneat.agents.seats import Match
from slimeneat.files import Model, check_format, validate, write_text
from slimeneat.game.pilots import Pilot
from slimeneat.game.rules import LIVES, MAX_STEPS
from slimeneat.networks.diagram import Diagram

FORMAT, VERSION = "slimeneat-replay", 1
_UNITS = np.array([100] * 6 + [1, 1])  # positions are stored in hundredths, a fifth of a pixel at the usual size

Track = Annotated[list[Annotated[int, Field(ge=-5000, le=5000)]], Field(min_length=1, max_length=MAX_STEPS + 1)]
Points = Annotated[list[Annotated[int, Field(ge=0, le=LIVES)]], Field(max_length=MAX_STEPS + 1)]


@dataclass(frozen=True)
class Replay:
    right_name: str
    left_name: str
    scenes: np.ndarray  # one for the start and one per step, as `drawing.draw` takes them
    network: Diagram | None = None  # the right player's, which files leave out
    activations: np.ndarray | None = None  # (scenes, the diagram's nodes)


def record(right: Agent, left: Agent, names: tuple[str, str], seed: int, steps: int = MAX_STEPS) -> Replay:
    """Play game 0 of `seed`."""
    match, scenes, activations = Match(right, left, seed), [], []
    pilot = match.pilots[0]
    for _ in islice(match.next_game(), steps + 1):
        scenes.append(match.courts.scene(0))
        if isinstance(pilot, Pilot):
            activations.append(pilot.activations(0))
    if not isinstance(right, NetworkAgent):
        return Replay(*names, np.array(scenes))
    return Replay(*names, np.array(scenes), right.player.diagram(), np.array(activations))


class _File(Model):
    format: str
    version: int
    right: str
    left: str
    right_x: Track
    right_y: Track
    left_x: Track
    left_y: Track
    ball_x: Track
    ball_y: Track
    right_points: Points
    left_points: Points

    def tracks(self) -> Iterable[list[int]]:
        return (getattr(self, name) for name in _TRACKS)

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if len(set(map(len, self.tracks()))) > 1:
            raise ValueError("its tracks differ in length")
        return self


_TRACKS = list(_File.model_fields)[4:]


def save_replay(replay: Replay, path: Path) -> None:
    tracks = dict(zip(_TRACKS, np.round(replay.scenes * _UNITS).astype(int).T.tolist(), strict=True))
    document = {"format": FORMAT, "version": VERSION, "right": replay.right_name, "left": replay.left_name, **tracks}
    write_text(path, json.dumps(document, separators=(",", ":")) + "\n")


def replay_from_document(document: dict[str, Any], origin: object) -> Replay:
    check_format(document, FORMAT, VERSION, origin)
    file = validate(_File, document, origin)
    return Replay(file.right, file.left, np.ascontiguousarray(np.transpose(list(file.tracks())) / _UNITS, np.float32))
