"""Frames to a GIF or an MP4, through ffmpeg."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from slimeneat.files import replacing

VIDEO_SUFFIXES = (".gif", ".mp4")
_PIPE_BYTES = 2**20  # the most that Linux grants by default; ffmpeg then encodes while the next frame is drawn
_MP4 = (
    "-vf crop=trunc(iw/2)*2:trunc(ih/2)*2 -sws_flags area -pix_fmt yuv420p"  # which needs an even size
    " -c:v libx264 -preset ultrafast -crf 27 -threads 1 -movflags +faststart"
)


class Film(NamedTuple):
    frames: Callable[[bool], Iterator[Any]]  # buffers of pixels; given True, a sample of them will do
    size: tuple[int, int]
    pixel_format: str  # as ffmpeg names it
    rate: float


def save_video(film: Film, path: Path) -> None:
    with replacing(path.absolute()) as partial, tempfile.TemporaryDirectory() as folder:
        if path.suffix.lower() == ".mp4":
            encoder = _MP4.split()
        else:  # the palette comes from a first pass, since one pass would hold every frame in memory
            palette = str(Path(folder, "palette.png"))
            _encode(film, True, ["-vf", "palettegen=64", palette])
            encoder = ["-i", palette, "-lavfi", "paletteuse=dither=none:diff_mode=rectangle"]
        _encode(film, False, [*encoder, str(partial)])


def _encode(film: Film, sparse: bool, output: list[str]) -> None:
    from imageio_ffmpeg import get_ffmpeg_exe

    source = f"-f rawvideo -pix_fmt {film.pixel_format} -s {film.size[0]}x{film.size[1]} -r {film.rate:g} -i -"
    command = [get_ffmpeg_exe(), "-v", "error", *source.split(), *output]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, pipesize=_PIPE_BYTES) as ffmpeg:
        assert ffmpeg.stdin
        with suppress(BrokenPipeError):  # ffmpeg's own message says why
            for frame in film.frames(sparse):
                ffmpeg.stdin.write(frame)
                del frame  # a surface stays locked while its buffer is held
        _, complaint = ffmpeg.communicate()
    if ffmpeg.returncode:
        raise OSError(f"ffmpeg failed: {complaint.decode(errors='replace'):.200}")
