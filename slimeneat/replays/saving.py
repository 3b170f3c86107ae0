"""Writing a game to a replay file, a GIF or an MP4, with no display."""

import subprocess
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import pygame

from slimeneat.errors import InputError
from slimeneat.files import replacing
from slimeneat.game.rules import DT
from slimeneat.replays.painter import Painter, picture_size
from slimeneat.replays.replay import Replay, save_replay

_WIDTHS = {".gif": 720, ".mp4": 800}
_REPLAY_SUFFIXES = (".json", ".replay")


def check_destination(path: Path) -> None:
    """Before the game, so that none is played for nothing."""
    if path.suffix.lower() not in (*_REPLAY_SUFFIXES, *_WIDTHS):
        raise InputError(f"cannot save {path}: the name should end in {', '.join((*_REPLAY_SUFFIXES, *_WIDTHS))}")
    if path.exists():
        raise InputError(f"{path} already exists; choose another name")
    if not path.parent.is_dir():
        raise InputError(f"cannot save {path}: there is no folder {path.parent}")


def save(replay: Replay, path: Path) -> None:
    suffix, steps = path.suffix.lower(), range(len(replay.scenes))
    if suffix in _REPLAY_SUFFIXES:
        save_replay(replay, path)
        return
    with replacing(path.absolute()) as partial, tempfile.TemporaryDirectory() as folder:
        if suffix == ".mp4":
            encoder = ["-c:v", "libx264", "-preset", "ultrafast", "-pix_fmt", "yuv420p", "-movflags", "+faststart"]
        else:  # the palette comes from a first pass, since one pass would hold every frame in memory
            palette = str(Path(folder, "palette.png"))
            _encode(replay, steps[:: 1 + len(steps) // 40], _WIDTHS[suffix], ["-vf", "palettegen=64", palette])
            encoder = ["-i", palette, "-lavfi", "paletteuse=dither=none:diff_mode=rectangle"]
        _encode(replay, steps, _WIDTHS[suffix], [*encoder, str(partial)])


def _encode(replay: Replay, steps: Sequence[int], width: int, output: list[str]) -> None:
    from imageio_ffmpeg import get_ffmpeg_exe

    width, height = picture_size(width, replay.network is not None)
    frames = ["-f", "rawvideo", "-pix_fmt", "bgr0", "-s", f"{width}x{height}", "-r", f"{1 / DT:g}", "-i", "-"]
    surface, painter = pygame.Surface((width, height), depth=32, masks=(0xFF0000, 0xFF00, 0xFF, 0)), Painter()
    command = [get_ffmpeg_exe(), "-v", "error", *frames, *output]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE) as ffmpeg:
        assert ffmpeg.stdin
        with suppress(BrokenPipeError):  # ffmpeg's own message says why
            for step in steps:
                painter.paint(surface, replay, step)
                ffmpeg.stdin.write(surface.get_buffer())  # type: ignore[call-overload]
        _, complaint = ffmpeg.communicate()
    if ffmpeg.returncode:
        raise OSError(f"ffmpeg failed: {complaint.decode(errors='replace'):.200}")
