"""A recorded game, and its file. A file holds positions rather than actions, so it plays back with no agents."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field, model_validator

from slimeneat.agents.agent import Agent, NetworkAgent
from slimeneat.agents.seats import Match
from slimeneat.files import Model, check_format, validate, write_text
from slimeneat.game.pilots import Pilot
from slimeneat.game.rules import LIVES, MAX_STEPS, NET_TOP, Rules
from slimeneat.networks.diagram import Diagram

FORMAT, VERSION = "slimeneat-replay", 2
_UNITS = np.array([100] * 6 + [1, 1])  # positions are stored in hundredths, a fifth of a pixel at the usual size

Track = Annotated[list[Annotated[int, Field(ge=-5000, le=5000)]], Field(min_length=1, max_length=MAX_STEPS + 1)]
Points = Annotated[list[Annotated[int, Field(ge=0, le=LIVES)]], Field(max_length=MAX_STEPS + 1)]


@dataclass(frozen=True)
class Replay:
    right_name: str
    left_name: str
    rules: Rules
    scenes: np.ndarray  # one for the start and one per step, as `drawing.draw` takes them
    network: Diagram | None = None  # the right player's, which files leave out
    activations: np.ndarray | None = None  # (scenes, the diagram's nodes)

    @cached_property
    def points_through_the_net(self) -> list[int]:
        """The steps that end a point won by a ball that got to the loser's side at or below the top of the net."""
        x, y, right_points, left_points = self.scenes[:, 4:].T
        found, serve = [], 0
        for end in (np.flatnonzero(np.diff(right_points + left_points)) + 1).tolist():
            winners_side = 1 if right_points[end] > right_points[end - 1] else -1
            visits = serve + np.flatnonzero(x[serve:end] * winners_side > 0)
            if len(visits):
                last = visits[-1]
                # The scene at `end` shows the next serve. A ball that changed sides as it landed was far too low.
                if last + 1 == end or y[last] + (y[last + 1] - y[last]) * x[last] / (x[last] - x[last + 1]) <= NET_TOP:
                    found.append(end)
            serve = end
        return found


def record(
    right: Agent, left: Agent, names: tuple[str, str], seed: int, steps: int = MAX_STEPS, rules: Rules | None = None
) -> Replay:
    """Play game 0 of `seed`."""
    match, scenes, activations = Match(right, left, seed, rules), [], []
    pilot = match.pilots[0]
    for _ in islice(match.next_game(), steps + 1):
        scenes.append(match.courts.scene(0))
        if isinstance(pilot, Pilot):
            activations.append(pilot.activations(0))
    if not isinstance(right, NetworkAgent):
        return Replay(*names, match.rules, np.array(scenes))
    return Replay(*names, match.rules, np.array(scenes), right.player.diagram(), np.array(activations))


class _File(Model):
    format: str
    version: int
    right: str
    left: str
    rules: Rules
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


_TRACKS = list(_File.model_fields)[5:]


def save_replay(replay: Replay, path: Path) -> None:
    tracks = dict(zip(_TRACKS, np.round(replay.scenes * _UNITS).astype(int).T.tolist(), strict=True))
    names = {"right": replay.right_name, "left": replay.left_name}
    document = {"format": FORMAT, "version": VERSION, **names, "rules": replay.rules, **tracks}
    write_text(path, json.dumps(document, separators=(",", ":")) + "\n")


def replay_from_document(document: dict[str, Any], origin: object) -> Replay:
    check_format(document, FORMAT, VERSION, origin)
    if document["version"] == 1:  # from when there were no other rules
        document = document | {"rules": "v0"}
    file = validate(_File, document, origin)
    scenes = np.ascontiguousarray(np.transpose(list(file.tracks())) / _UNITS, np.float32)
    return Replay(file.right, file.left, file.rules, scenes)
