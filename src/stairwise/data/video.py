"""Reading and writing video files, frame-exactly."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from stairwise.data.frames import Frames, Size
from stairwise.errors import InputError

# Naming the containers keeps FFmpeg from following a playlist, disguised as a video, to other files.
_CONTAINERS = {"format_whitelist": "mov,mp4,matroska,webm,avi"}


class Video(Frames):
    """An episode's frames in a video file.

    The file's own whole-number timestamps decide which frames those are, so nothing drifts in a long file.

    Args:
        span: where the episode lies in a file that holds several, in seconds, with half a frame of margin
            taken off both ends. None means the whole file.
    """

    __slots__ = ("_span",)

    def __init__(self, file: Path, span: tuple[float, float] | None = None) -> None:
        super().__init__(file, span)
        self._span = span

    def count(self) -> int:
        with self.open() as container:
            return len(self._timestamps(container))

    def read(self, start: int, stop: int, size: Size | None = None) -> Iterator[np.ndarray]:
        height, width = size or (None, None)
        reformatter = VideoReformatter()
        with self.open() as container:
            stream = container.streams.video[0]
            # Episodes are decoded side by side, which beats threads inside one decoder.
            stream.codec_context.thread_count = 1
            wanted = self._timestamps(container)[start:stop]
            done = 0
            if len(wanted) == stop - start:
                container.seek(wanted[0], stream=stream)
                for frame in container.decode(stream):
                    if frame.pts is None or frame.pts < wanted[done]:
                        continue
                    if frame.pts > wanted[done] or frame.is_corrupt:
                        break
                    method = "AREA" if size else None
                    yield reformatter.reformat(frame, width, height, "rgb24", interpolation=method).to_ndarray()
                    done += 1
                    if done == len(wanted):
                        return
            raise InputError(f"frame {start + done} is missing or damaged")

    @contextmanager
    def open(self) -> Iterator[InputContainer]:
        try:
            with self.file.open("rb") as raw, av.open(raw, "r", container_options=_CONTAINERS) as container:
                if not container.streams.video:
                    raise InputError("holds no video")
                yield container
        except av.FFmpegError as error:
            raise InputError(f"cannot be decoded ({error.strerror})") from None

    def packets(self, container: InputContainer) -> Iterator[tuple[av.Packet, bool]]:
        """Packets in decoding order from the key frame before the episode, and whether each belongs to it."""
        stream = container.streams.video[0]
        low, high = -math.inf, math.inf
        if self._span and stream.time_base:
            low, high = (math.ceil(Fraction(seconds) / stream.time_base) for seconds in self._span)
            container.seek(max(int(low), 0), stream=stream)
        for packet in container.demux(stream):
            if packet.dts is not None and packet.dts >= high:
                return
            if packet.pts is not None:
                yield packet, low <= packet.pts < high and not packet.is_discard and not packet.is_corrupt

    def _timestamps(self, container: InputContainer) -> list[int]:
        return sorted(packet.pts or 0 for packet, belongs in self.packets(container) if belongs)


def frame_rate(fps: float) -> Fraction:
    return Fraction(fps).limit_denominator(1001)


def pixel_format(size: Size) -> str:
    """Full colour resolution for small images, where an object is a few pixels, and for odd sizes."""
    return "yuv444p" if min(size) < 128 or size[0] % 2 or size[1] % 2 else "yuv420p"


def encode(frames: Iterable[np.ndarray], path: Path, fps: float, size: Size) -> None:
    """Write RGB frames as H.264 in MP4. Like LeRobot's, every second frame is a key frame, for quick seeks."""
    quality = "14" if min(size) < 128 else "20"
    options = {"crf": quality, "preset": "superfast", "g": "2", "bf": "0", "threads": "1"}
    reformatter = VideoReformatter()
    with av.open(str(path), "w", format="mp4") as container:
        stream = container.add_stream("libx264", rate=frame_rate(fps), options=options)
        (stream.height, stream.width), stream.pix_fmt = size, pixel_format(size)
        for number, image in enumerate(frames):
            frame = reformatter.reformat(av.VideoFrame.from_ndarray(image, "rgb24"), format=stream.pix_fmt)
            frame.pts = number
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
