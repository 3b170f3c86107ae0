"""Saving a game with no display: as a replay file, or through ffmpeg as a GIF or an MP4."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pygame

from slimeneat.errors import InputError
from slimeneat.files import check_new_file, replacing
from slimeneat.replays.painter import Painter, picture_size
from slimeneat.replays.replay import Replay, save_replay
from slimeneat.sims.volleyball.rules import DT

VIDEO_SUFFIXES = (".gif", ".mp4")
_REPLAY_SUFFIXES = (".json", ".replay")
_WIDTHS = {".gif": 720, ".mp4": 800}
_PIPE_BYTES = 2**20  # the most that Linux grants by default; ffmpeg then encodes while the next frame is drawn
_MP4 = (
    "-vf crop=trunc(iw/2)*2:trunc(ih/2)*2 -sws_flags area -pix_fmt yuv420p"  # which needs an even size
    " -c:v libx264 -preset ultrafast -crf 27 -threads 1 -movflags +faststart"
)


class Video(NamedTuple):
    frames: Callable[[bool], Iterator[Any]]  # buffers of pixels; given True, a sample of them will do
    size: tuple[int, int]
    pixel_format: str  # as ffmpeg names it
    rate: float


def check_destination(path: Path, suffixes: Sequence[str] = (*_REPLAY_SUFFIXES, *VIDEO_SUFFIXES)) -> None:
    """Refuse a bad path before the game, so that none is played for nothing."""
    if path.suffix.lower() not in suffixes:
        raise InputError(f"cannot save {path}: the name should end in {', '.join(suffixes)}")
    check_new_file(path)


def save(replay: Replay, path: Path) -> None:
    if path.suffix.lower() in _REPLAY_SUFFIXES:
        save_replay(replay, path)
        return
    size = picture_size(_WIDTHS[path.suffix.lower()], replay.network is not None)
    surface = pygame.Surface(size, depth=32, masks=(0xFF0000, 0xFF00, 0xFF, 0))
    painter = Painter()

    def frames(sparse: bool) -> Iterator[Any]:
        for step in range(0, len(replay.scenes), 1 + sparse * len(replay.scenes) // 40):
            painter.paint(surface, replay, step)
            yield surface.get_buffer()

    save_video(Video(frames, size, "bgr0", 1 / DT), path)


def save_video(video: Video, path: Path) -> None:
    with replacing(path.absolute()) as partial, tempfile.TemporaryDirectory() as folder:
        if path.suffix.lower() == ".mp4":
            encoder = _MP4.split()
        else:  # the palette comes from a first pass, since one pass would hold every frame in memory
            palette = str(Path(folder, "palette.png"))
            _encode(video, True, ["-vf", "palettegen=64", palette])
            encoder = ["-i", palette, "-lavfi", "paletteuse=dither=none:diff_mode=rectangle"]
        _encode(video, False, [*encoder, str(partial)])


def _encode(video: Video, sparse: bool, output: list[str]) -> None:
    from imageio_ffmpeg import get_ffmpeg_exe

    source = f"-f rawvideo -pix_fmt {video.pixel_format} -s {video.size[0]}x{video.size[1]} -r {video.rate:g} -i -"
    command = [get_ffmpeg_exe(), "-v", "error", *source.split(), *output]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, pipesize=_PIPE_BYTES) as ffmpeg:
        assert ffmpeg.stdin
        with suppress(BrokenPipeError):  # ffmpeg's own message says why
            for frame in video.frames(sparse):
                ffmpeg.stdin.write(frame)
                del frame  # a surface stays locked while its buffer is held
        _, complaint = ffmpeg.communicate()
    if ffmpeg.returncode:
        raise OSError(f"ffmpeg failed: {complaint.decode(errors='replace'):.200}")
