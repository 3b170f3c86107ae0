"""Saving volleyball with no display: a whole game as a replay file or a video, or a GIF of a few points."""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pygame

from slimeneat.replays.painter import Painter, picture_size
from slimeneat.replays.replay import Replay, save_replay
from slimeneat.replays.video import VIDEO_SUFFIXES, Video, described, save_video
from slimeneat.sims.volleyball.drawing import Scene
from slimeneat.sims.volleyball.rules import DT

_REPLAY_SUFFIXES = (".json", ".replay")
SUFFIXES = (*_REPLAY_SUFFIXES, *VIDEO_SUFFIXES)
_WIDTHS = {".gif": 720, ".mp4": 800}
_POINTS, _STEPS_BEFORE, _STEPS_AFTER = 3, 85, 15
_STEPS_WITH_NO_POINT = 300


class Clip(NamedTuple):
    replay: Replay
    steps: range


def save(replay: Replay, path: Path) -> str:
    """Save a whole game, and return a line about it."""
    if path.suffix.lower() in _REPLAY_SUFFIXES:
        save_replay(replay, path)
    else:
        save_video(_video([Clip(replay, range(len(replay.scenes)))], path), path)
    return f"{described(path)}: {len(replay.scenes) - 1:,} steps, {_score(replay)}"


def save_highlights(games: Iterator[Replay], path: Path) -> str:
    """Save the right player's first few won points as a GIF that is small enough to share, and return a line about it.

    If it wins none in all of `games`, the points are lost ones. With no points at all, it is the start of a game.
    """
    won: list[Clip] = []
    lost: list[Clip] = []
    first = None
    for replay in games:
        first = first or replay
        scenes = Scene(*replay.scenes.T)
        won += _points(replay, scenes.right_points)
        lost += _points(replay, scenes.left_points)
        if len(won) >= _POINTS:
            break
    assert first
    clips = (won or lost)[:_POINTS] or [Clip(first, range(min(len(first.scenes), _STEPS_WITH_NO_POINT)))]
    save_video(_video(clips, path), path, is_shareable=True)
    what = f"{len(clips)} {'won' if won else 'lost'} point{'s' * (len(clips) > 1)}" if won or lost else "no point"
    shown = {id(clip.replay): clip.replay for clip in clips}
    return f"{described(path)}: {what}, from {' and '.join(map(_score, shown.values()))}"


def _points(replay: Replay, tally: np.ndarray) -> list[Clip]:
    """Cut out the end of each rally after which `tally` rose."""
    scenes = Scene(*replay.scenes.T)
    ends = (np.flatnonzero(np.diff(scenes.right_points + scenes.left_points)) + 1).tolist()
    return [
        Clip(replay, range(max(end - _STEPS_BEFORE, serve), min(end + _STEPS_AFTER, len(tally))))
        for serve, end in pairwise([0, *ends])
        if tally[end] > tally[end - 1]
    ]


def _score(replay: Replay) -> str:
    last = Scene(*replay.scenes[-1])
    return f"{replay.right_name} {last.right_points:.0f} : {last.left_points:.0f} {replay.left_name}"


def _video(clips: Sequence[Clip], path: Path) -> Video:
    size = picture_size(_WIDTHS[path.suffix.lower()], clips[0].replay.network is not None)
    surface = pygame.Surface(size, depth=32, masks=(0xFF0000, 0xFF00, 0xFF, 0))
    painter = Painter()
    moments = [(replay, step) for replay, steps in clips for step in steps]

    def frames(sparse: bool) -> Iterator[Any]:
        for replay, step in moments[:: 1 + sparse * len(moments) // 40]:
            painter.paint(surface, replay, step)
            yield surface.get_buffer().raw

    return Video(frames, len(moments), size, "bgr0", 1 / DT)
