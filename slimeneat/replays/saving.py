"""Writing a game to a replay file, a GIF or an MP4, with no display."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import pygame

from slimeneat.errors import InputError
from slimeneat.files import check_new_file
from slimeneat.game.rules import DT
from slimeneat.replays.painter import Painter, picture_size
from slimeneat.replays.replay import Replay, save_replay
from slimeneat.replays.video import VIDEO_SUFFIXES, Film, save_video

_WIDTHS = {".gif": 720, ".mp4": 800}
_REPLAY_SUFFIXES = (".json", ".replay")


def check_destination(path: Path, suffixes: Sequence[str] = (*_REPLAY_SUFFIXES, *VIDEO_SUFFIXES)) -> None:
    """Before the game, so that none is played for nothing."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"cannot save {path}: the name should end in {', '.join(suffixes)}")
    check_new_file(path)


def save(replay: Replay, path: Path) -> None:
    if path.suffix.lower() in _REPLAY_SUFFIXES:
        save_replay(replay, path)
        return
    size = picture_size(_WIDTHS[path.suffix.lower()], replay.network is not None)
    surface, painter = pygame.Surface(size, depth=32, masks=(0xFF0000, 0xFF00, 0xFF, 0)), Painter()

    def frames(sparse: bool) -> Iterator[Any]:
        for step in range(0, len(replay.scenes), 1 + sparse * len(replay.scenes) // 40):
            painter.paint(surface, replay, step)
            yield surface.get_buffer()

    save_video(Film(frames, size, "bgr0", 1 / DT), path)
